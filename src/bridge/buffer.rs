//! Buffers, as kernel arguments and as things to lend.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::LaunchConfig;

use super::subresource::Subresource;
use super::{DeferredDrop, Graphics, LendContext};
use crate::cuda::{LentBuffer, LentBufferMut};
use crate::error::{Result, ensure};
use crate::kernel::args::{Access, Arg, Resource, Uses, Value};
use crate::kernel::{Lend, Overwrite, ReadOnly};
use crate::param::BufferView;
use crate::{Format, ImageDesc, Sampling};

/// An array that kernels and the graphics API of bridge `B` both use: as vertices, indices, indirect commands,
/// uniforms or storage.
///
/// It may be dropped at any time, on any thread, after the last commands that use it have been submitted.
pub struct Buffer<T, B: Graphics> {
    pub(crate) inner: Arc<B::Buffer>,
    _element: PhantomData<fn(T) -> T>,
}

/// The size in bytes of a new buffer.
pub(crate) fn byte_size<T>(len: usize) -> Result<u64> {
    ensure!(len > 0 && size_of::<T>() > 0, InvalidSize,
        "a buffer of {len} elements of {} bytes is empty", size_of::<T>(); "ask for at least one byte");
    Ok((len as u64).saturating_mul(size_of::<T>() as u64))
}

impl<T: Pod, B: Graphics> Buffer<T, B> {
    pub(crate) fn new(queue: &Arc<B::Queue>, core: B::RawBuffer) -> Self {
        Self { inner: Arc::new(DeferredDrop::new(queue, core)), _element: PhantomData }
    }

    /// The number of elements, which is never zero.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        B::size(&self.inner) as usize / size_of::<T>()
    }

    /// A launch with a thread for each element, rounded up to whole blocks.
    pub fn grid(&self) -> LaunchConfig {
        let blocks = self.len().div_ceil(256).try_into().unwrap_or(u32::MAX);
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }
    }

    /// The buffer as a kernel's linear texture, for `tex1Dfetch`. A recorded kernel cannot take one.
    pub fn texture(&self, format: Format) -> BufferArg<'_, B> {
        BufferArg(&self.inner, BufferView::Linear(format))
    }

    /// The buffer as a kernel's 2D texture, with rows `pitch` bytes apart. A recorded kernel cannot take one.
    pub fn pitched_texture(&self, desc: ImageDesc, pitch: usize, sampling: Sampling) -> BufferArg<'_, B> {
        BufferArg(&self.inner, BufferView::Pitched { desc, pitch, sampling })
    }

    /// The buffer, to be lent for reading only.
    pub fn read_only(&mut self) -> ReadOnly<'_, Self> {
        ReadOnly(self)
    }

    /// The buffer, to be lent or passed to a kernel that writes all of it.
    pub fn overwrite(&mut self) -> Overwrite<'_, Self> {
        Overwrite(self)
    }

    fn span(&self, access: Access) -> Value<'_, B> {
        Value::Buffer(&self.inner, BufferView::Span(self.len()), access)
    }

    /// Checks a range of elements.
    pub(crate) fn part(&self, bridge: &B, range: Range<usize>) -> Result<Subresource<'_, B>> {
        self.inner.check_at_rest(bridge.queue(), "buffer")?;
        ensure!(range.start <= range.end && range.end <= self.len(), OutOfBounds,
            "elements {range:?} are not all in the buffer"; "keep within 0..{}", self.len());
        Ok(Subresource::Buffer(&self.inner, (range.start * size_of::<T>()) as u64, range.len() * size_of::<T>()))
    }
}

impl<T: Pod, B: Graphics> std::fmt::Debug for Buffer<T, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer([{}; {}])", std::any::type_name::<T>(), self.len())
    }
}

/// A buffer read as a texture, as a kernel argument.
pub struct BufferArg<'a, B: Graphics>(&'a Arc<B::Buffer>, BufferView);

impl<B: Graphics> Clone for BufferArg<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Graphics> Copy for BufferArg<'_, B> {}

impl<B: Graphics> Arg<B> for BufferArg<'_, B> {
    fn value(&self) -> Value<'_, B> {
        Value::Buffer(self.0, self.1, Access::Read)
    }
}

impl<T: Pod, B: Graphics> Arg<B> for &Buffer<T, B> {
    fn value(&self) -> Value<'_, B> {
        self.span(Access::Read)
    }
}

impl<T: Pod, B: Graphics> Arg<B> for &mut Buffer<T, B> {
    fn value(&self) -> Value<'_, B> {
        self.span(Access::ReadWrite)
    }
}

impl<T: Pod, B: Graphics> Arg<B> for Overwrite<'_, Buffer<T, B>> {
    fn value(&self) -> Value<'_, B> {
        self.0.span(Access::Overwrite)
    }
}

macro_rules! lend {
    ($($type:ty $(, $field:tt)?: $access:ident, $lent:ident, $wrap:expr;)+) => {$(
        impl<T: Pod, B: Graphics> Lend<B> for $type {
            type Lent<'a> = $lent<'a, T>;
            type Held = Arc<B::Buffer>;

            fn hold(self, uses: &mut Uses<B>) -> Self::Held {
                uses.push((Resource::Buffer(self$(.$field)?.inner.clone()), Access::$access));
                self$(.$field)?.inner.clone()
            }

            fn view<'a>(held: &'a Self::Held, lend_context: &'a LendContext<B>) -> Result<$lent<'a, T>> {
                let memory = B::linear(held.check_owner(&lend_context.queue, "buffer")?, &lend_context.link)?;
                Ok($wrap(LentBuffer::new(memory, &lend_context.context, B::size(held) as usize / size_of::<T>())))
            }
        }
    )+};
}

lend! {
    &mut Buffer<T, B>: ReadWrite, LentBufferMut, LentBufferMut;
    Overwrite<'_, Buffer<T, B>>, 0: Overwrite, LentBufferMut, LentBufferMut;
    ReadOnly<'_, Buffer<T, B>>, 0: Read, LentBuffer, std::convert::identity;
}
