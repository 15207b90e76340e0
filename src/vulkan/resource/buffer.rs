//! Making buffers, and their Vulkan handles.

use ash::vk;
use bytemuck::Pod;

use super::memory;
use super::raw_buffer::RawBuffer;
use crate::bridge::{self, Backend, BufferRef, Tracked};
use crate::error::Result;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::{Bridge, Buffer, OnVulkan};

/// A buffer may be larger than the driver promises to take, so it is filled in pieces whose sizes fit in 32 bits.
const MOST_BYTES_IN_A_FILL: u64 = 1 << 31;

impl<T: Pod, A: OnVulkan> bridge::Buffer<T, A> {
    /// The Vulkan buffer, for your own commands. Submit none of them while it is lent.
    pub fn raw(&self) -> vk::Buffer {
        self.inner.buffer.raw
    }

    /// What Vulkan may do with it.
    pub fn usage(&self) -> vk::BufferUsageFlags {
        self.inner.usage
    }
}

impl Bridge {
    /// Makes a buffer of `len` elements, filled with zero bytes.
    pub fn buffer<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len)
    }
}

impl VulkanBackend {
    /// Makes a buffer whose contents are undefined.
    pub(crate) fn allocate_buffer(&mut self, size: u64) -> Result<RawBuffer> {
        let device = self.queue.device.clone();
        memory::check_size(&device, size)?;
        self.allocate(|backend| {
            let heap = backend.queue.heap.get().filter(|_| backend.uses_heap);
            let in_heap = heap.map_or(Ok(None), |heap| heap.buffer(&backend.queue, size))?;
            in_heap.map_or_else(|| RawBuffer::new(&device, size, backend.origin()), Ok)
        })
    }

    /// A copy of a buffer, in memory of its own.
    pub(crate) fn copy_out_of_heap(&mut self, from: &RawBuffer) -> Result<BufferRef<Self>> {
        let raw = self.allocate(|backend| RawBuffer::new(&backend.queue.device, from.size, backend.origin()))?;
        let copy = Tracked::new(&self.queue, raw);
        let device = &self.queue.device;
        let regions = [vk::BufferCopy::default().size(from.size.next_multiple_of(4))];
        // SAFETY: both buffers have this size and transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::record(device, commands, BarrierPoint::BeforeCopy, &[]);
            device.raw().cmd_copy_buffer(commands, from.buffer.raw, copy.buffer.raw, &regions);
            barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
            Ok(())
        })?;
        Ok(copy)
    }

    /// Fills a new buffer with zeros.
    pub(crate) fn clear_new_buffer(&mut self, raw: RawBuffer) -> Result<BufferRef<Self>> {
        let buffer = Tracked::new(&self.queue, raw);
        if buffer.lease.as_ref().is_some_and(|lease| lease.starts_zeroed()) {
            return Ok(buffer);
        }
        let device = &self.queue.device;
        // SAFETY: the buffer is new, has transfer usage and ends on a whole word. The command buffer is recording.
        self.queue.submit(|commands| unsafe {
            for start in (0..buffer.size).step_by(MOST_BYTES_IN_A_FILL as usize) {
                let size = (buffer.size - start).min(MOST_BYTES_IN_A_FILL).next_multiple_of(4);
                device.raw().cmd_fill_buffer(commands, buffer.buffer.raw, start, size, 0);
            }
            barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
            Ok(())
        })?;
        Ok(buffer)
    }
}
