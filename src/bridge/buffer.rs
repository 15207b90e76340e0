//! Buffers, and the ways in which a kernel takes one.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;
use cudarc::driver::LaunchConfig;

use super::{Api, Arg, Backend, Bridge, BufferRef, Holder, Overwrite, ReadOnly, Value};
use crate::error::{Result, ensure};
use crate::kernel::Access;
use crate::param::BufferView;
use crate::{Format, ImageDesc, Sampling};

/// An array that kernels and the graphics API `A` both use: as vertices, indices, indirect commands, uniforms or
/// storage.
///
/// It may be dropped at any time, on any thread, after the last commands that use it have been submitted.
pub struct Buffer<T, A: Api> {
    pub(crate) inner: BufferRef<A::Backend>,
    _element: PhantomData<fn(T) -> T>,
}

/// The size in bytes of a new buffer.
pub(crate) fn byte_size<T>(len: usize) -> Result<u64> {
    ensure!(len > 0 && size_of::<T>() > 0, InvalidSize,
        "a buffer of {len} elements of {} bytes is empty", size_of::<T>(); "ask for at least one byte");
    Ok((len as u64).saturating_mul(size_of::<T>() as u64))
}

impl<T: Pod, A: Api> Buffer<T, A> {
    /// Makes a buffer of `len` elements, filled with zero bytes. This is `gpu.buffer(len)` for code that is generic
    /// over the API. Under wgpu, only kernels and the bridge's copies see the buffer.
    pub fn new(gpu: &mut Bridge<A>, len: usize) -> Result<Self> {
        gpu.backend.create_buffer(byte_size::<T>(len)?).map(Self::wrap)
    }

    pub(crate) fn wrap(inner: BufferRef<A::Backend>) -> Self {
        Self { inner, _element: PhantomData }
    }

    /// The number of elements, which is never zero.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        A::Backend::buffer_size(&self.inner) as usize / size_of::<T>()
    }

    /// Checks that it belongs to this bridge, and is neither lent nor a slot of a ring, as the bridge's own calls do.
    pub fn check_at_rest(&self, gpu: &Bridge<A>) -> Result<()> {
        self.inner.check_at_rest(gpu.backend.queue(), "buffer").map(drop)
    }

    /// Its address in kernels, for a pointer that is kept in a struct, a variable or another buffer. A launch that
    /// follows such a pointer names the buffer in a [`Reaching`](super::Reaching).
    pub fn address(&self, gpu: &Bridge<A>) -> Result<u64> {
        A::Backend::address(self.inner.check_owner(gpu.backend.queue(), "buffer")?, gpu.backend.link()?)
    }

    /// Whether a loan of it has begun and not ended.
    pub fn is_lent(&self) -> bool {
        self.inner.is_held_by(Holder::Cuda)
    }

    /// A launch with a thread for each element, rounded up to whole blocks.
    pub fn grid(&self) -> LaunchConfig {
        let blocks = self.len().div_ceil(256).try_into().unwrap_or(u32::MAX);
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }
    }

    /// Some of its elements, for a kernel to read. The launch checks that they are in bounds.
    pub fn range(&self, range: impl RangeBounds<usize>) -> BufferRange<'_, A> {
        let start = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        BufferRange { buffer: &self.inner, view: BufferView::Span { start, end, element_size: size_of::<T>() } }
    }

    /// The buffer as a kernel's linear texture, for `tex1Dfetch`.
    pub fn texture(&self, format: Format) -> BufferArg<'_, A> {
        BufferArg(Value::Buffer(&self.inner, BufferView::Linear(format), Access::Read))
    }

    /// The buffer as a kernel's 2D texture, with rows `pitch` bytes apart.
    pub fn pitched_texture(&self, desc: ImageDesc, pitch: usize, sampling: Sampling) -> BufferArg<'_, A> {
        BufferArg(Value::Buffer(&self.inner, BufferView::Pitched { desc, pitch, sampling }, Access::Read))
    }

    /// The buffer, to be lent for reading only.
    pub fn read_only(&mut self) -> ReadOnly<'_, Self> {
        ReadOnly(self)
    }

    /// The buffer, to be lent or passed to a kernel that writes all of it.
    pub fn overwrite(&mut self) -> Overwrite<'_, Self> {
        Overwrite(self)
    }

    pub(crate) fn span(&self, access: Access) -> Value<'_, A::Backend> {
        Value::Buffer(&self.inner, self.range(..).view, access)
    }
}

impl<T: Pod, A: Api> std::fmt::Debug for Buffer<T, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer([{}; {}])", std::any::type_name::<T>(), self.len())
    }
}

/// Some of a buffer's elements, as an argument that the kernel only reads.
pub struct BufferRange<'a, A: Api> {
    buffer: &'a BufferRef<A::Backend>,
    view: BufferView,
}

impl<'a, A: Api> BufferRange<'a, A> {
    /// The same elements, for the kernel to write too. The borrow stays shared, so one buffer can be both the input and
    /// the output of a launch.
    pub fn writable(self) -> BufferArg<'a, A> {
        BufferArg(Value::Buffer(self.buffer, self.view, Access::ReadWrite))
    }
}

impl<A: Api> Clone for BufferRange<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Api> Copy for BufferRange<'_, A> {}

impl<A: Api> Arg<A> for BufferRange<'_, A> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Buffer(self.buffer, self.view, Access::Read)
    }
}

/// A buffer as a kernel argument: a texture, a range to write, or the place of a struct.
pub struct BufferArg<'a, A: Api>(pub(super) Value<'a, A::Backend>);

impl<A: Api> Clone for BufferArg<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Api> Copy for BufferArg<'_, A> {}

impl<A: Api> Arg<A> for BufferArg<'_, A> {
    fn value(&self) -> Value<'_, A::Backend> {
        self.0
    }
}

impl<T: Pod, A: Api> Arg<A> for &Buffer<T, A> {
    fn value(&self) -> Value<'_, A::Backend> {
        self.span(Access::Read)
    }
}

impl<T: Pod, A: Api> Arg<A> for &mut Buffer<T, A> {
    fn value(&self) -> Value<'_, A::Backend> {
        self.span(Access::ReadWrite)
    }
}

impl<T: Pod, A: Api> Arg<A> for Overwrite<'_, Buffer<T, A>> {
    fn value(&self) -> Value<'_, A::Backend> {
        self.0.span(Access::Overwrite)
    }
}
