//! Shared buffers.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use cudarc::driver::LaunchConfig;

use super::Bridge;
use super::barrier::{self, Step};
use super::buffer_core::BufferCore;
use super::link::Lender;
use super::queue::Retiring;
use super::staging::{Part, zeroed_vec};
use crate::cuda::{LentBuffer, LentBufferMut};
use crate::error::{Result, ensure};
use crate::kernel::args::{Access, Arg, Resource, Uses, Value};
use crate::kernel::{Lend, Overwrite, ReadOnly};
use crate::param::BufferView;
use crate::{Format, ImageDesc, Sampling};

pub(super) type SharedBuffer = Arc<Retiring<BufferCore>>;

/// An array that kernels and Vulkan both use: as vertices, indices, indirect commands, uniforms or storage.
///
/// It may be dropped at any time after the last command buffer that uses it has been submitted.
pub struct Buffer<T> {
    pub(crate) core: SharedBuffer,
    _element: PhantomData<fn(T) -> T>,
}

/// The size in bytes of a new buffer.
pub(super) fn byte_size<T>(len: usize) -> Result<u64> {
    ensure!(len > 0 && size_of::<T>() > 0, InvalidSize,
        "a buffer of {len} elements of {} bytes is empty", size_of::<T>(); "ask for at least one byte");
    Ok((len as u64).saturating_mul(size_of::<T>() as u64))
}

impl<T: Pod> Buffer<T> {
    pub(super) fn new(bridge: &Bridge, core: BufferCore) -> Self {
        Self { core: Arc::new(Retiring::new(&bridge.queue, core)), _element: PhantomData }
    }

    /// The number of elements, which is never zero.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.core.size as usize / size_of::<T>()
    }

    /// A launch with a thread for each element, rounded up to whole blocks.
    pub fn grid(&self) -> LaunchConfig {
        let blocks = self.len().div_ceil(256).try_into().unwrap_or(u32::MAX);
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }
    }

    /// The Vulkan buffer, for your own commands. Submit none of them from inside a `lend` of it.
    pub fn raw(&self) -> vk::Buffer {
        self.core.buffer.raw
    }

    /// The buffer as a kernel's linear texture, for `tex1Dfetch`. A recorded kernel cannot take one.
    pub fn texture(&self, format: Format) -> BufferArg<'_> {
        BufferArg(&self.core, BufferView::Linear(format))
    }

    /// The buffer as a kernel's 2D texture, with rows `pitch` bytes apart. A recorded kernel cannot take one.
    pub fn pitched_texture(&self, desc: ImageDesc, pitch: usize, sampling: Sampling) -> BufferArg<'_> {
        BufferArg(&self.core, BufferView::Pitched { desc, pitch, sampling })
    }

    /// The buffer, to be lent for reading only.
    pub fn read_only(&mut self) -> ReadOnly<'_, Self> {
        ReadOnly(self)
    }

    /// The buffer, to be lent or passed to a kernel that writes all of it.
    pub fn overwrite(&mut self) -> Overwrite<'_, Self> {
        Overwrite(self)
    }

    fn span(&self, access: Access) -> Value<'_, Bridge> {
        Value::Buffer(&self.core, BufferView::Span(self.len()), access)
    }

    /// Checks a range of elements.
    fn part(&self, bridge: &Bridge, range: Range<usize>) -> Result<Part<'_>> {
        self.core.on(&bridge.queue, "buffer")?;
        ensure!(range.start <= range.end && range.end <= self.len(), OutOfBounds,
            "elements {range:?} are not all in the buffer"; "keep within 0..{}", self.len());
        Ok(Part::Buffer(&self.core, (range.start * size_of::<T>()) as u64, range.len() * size_of::<T>()))
    }
}

impl<T: Pod> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer([{}; {}])", std::any::type_name::<T>(), self.len())
    }
}

/// A buffer read as a texture, as a kernel argument.
#[derive(Clone, Copy)]
pub struct BufferArg<'a>(&'a SharedBuffer, BufferView);

impl Arg<Bridge> for BufferArg<'_> {
    fn value(&self) -> Value<'_, Bridge> {
        Value::Buffer(self.0, self.1, Access::Read)
    }
}

impl<T: Pod> Arg<Bridge> for &Buffer<T> {
    fn value(&self) -> Value<'_, Bridge> {
        self.span(Access::Read)
    }
}

impl<T: Pod> Arg<Bridge> for &mut Buffer<T> {
    fn value(&self) -> Value<'_, Bridge> {
        self.span(Access::ReadWrite)
    }
}

impl<T: Pod> Arg<Bridge> for Overwrite<'_, Buffer<T>> {
    fn value(&self) -> Value<'_, Bridge> {
        self.0.span(Access::Overwrite)
    }
}

macro_rules! lend {
    ($($type:ty $(, $field:tt)?: $access:ident, $lent:ident, $wrap:expr;)+) => {$(
        impl<T: Pod> Lend<Bridge> for $type {
            type Lent<'a> = $lent<'a, T>;
            type Held = SharedBuffer;

            fn hold(self, uses: &mut Uses<Bridge>) -> SharedBuffer {
                uses.push((Resource::Buffer(self$(.$field)?.core.clone()), Access::$access));
                self$(.$field)?.core.clone()
            }

            fn view<'a>(held: &'a SharedBuffer, lender: &'a Lender) -> Result<$lent<'a, T>> {
                let memory = held.on(&lender.queue, "buffer")?.cuda(&lender.link)?;
                Ok($wrap(LentBuffer::new(memory, &lender.context, held.size as usize / size_of::<T>())))
            }
        }
    )+};
}

lend! {
    &mut Buffer<T>: ReadWrite, LentBufferMut, LentBufferMut;
    Overwrite<'_, Buffer<T>>, 0: Overwrite, LentBufferMut, LentBufferMut;
    ReadOnly<'_, Buffer<T>>, 0: Read, LentBuffer, std::convert::identity;
}

impl Bridge {
    /// Makes a buffer of `len` elements, filled with zero bytes.
    pub fn buffer<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let size = byte_size::<T>(len)?;
        let core = self.allocating(|bridge| BufferCore::new(&bridge.queue.gpu, size, bridge.origin()))?;
        let (buffer, gpu) = (Buffer::new(self, core), &self.queue.gpu);
        // SAFETY: the buffer is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            gpu.device().cmd_fill_buffer(commands, buffer.raw(), 0, size.next_multiple_of(4), 0);
            barrier::record(gpu, commands, Step::AfterCopy, &[]);
            Ok(())
        })?;
        Ok(buffer)
    }

    /// Makes a buffer that holds a copy of `elements`.
    pub fn buffer_from<T: Pod>(&mut self, elements: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.buffer(elements.len())?;
        self.write_buffer(&mut buffer, 0, elements)?;
        Ok(buffer)
    }

    /// Writes elements from index `first` on, in order with the work on the queue.
    pub fn write_buffer<T: Pod>(&mut self, buffer: &mut Buffer<T>, first: usize, elements: &[T]) -> Result<()> {
        let part = buffer.part(self, first..first.saturating_add(elements.len()))?;
        self.staging.write(part, bytemuck::cast_slice(elements))
    }

    /// Waits for the work on the queue, and reads a buffer.
    pub fn read_buffer<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        self.read_range(buffer, 0..buffer.len())
    }

    /// Waits for the work on the queue, and reads some of a buffer's elements.
    pub fn read_range<T: Pod>(&mut self, buffer: &Buffer<T>, range: Range<usize>) -> Result<Vec<T>> {
        let part = buffer.part(self, range.clone())?;
        let mut elements = zeroed_vec(range.len())?;
        self.staging.read(part, bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }
}
