//! Buffers in Vulkan.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;

use super::raw_buffer::RawBuffer;
use crate::bridge;
use crate::bridge::buffer::byte_size;
use crate::error::Result;
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::external::CoOwned;
use crate::vulkan::queue::{DeferredDrop, barrier, external};

pub(crate) type SharedBuffer = Arc<DeferredDrop<RawBuffer>>;

/// An array that kernels and Vulkan both use: as vertices, indices, indirect commands, uniforms or storage.
pub type Buffer<T> = bridge::Buffer<T, Bridge>;

impl<T: Pod> Buffer<T> {
    /// The Vulkan buffer, for your own commands. Submit none of them from inside a `lend` of it.
    pub fn raw(&self) -> vk::Buffer {
        self.inner.buffer.raw
    }
}

impl Bridge {
    /// Makes a buffer of `len` elements, filled with zero bytes.
    pub fn buffer<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let size = byte_size::<T>(len)?;
        let core = self.allocating(|bridge| RawBuffer::new(&bridge.queue.device, size, bridge.origin()))?;
        self.zeroed_buffer(core)
    }

    /// Makes a buffer that another library also has, and that library's share.
    ///
    /// # Safety
    /// The library drops its share only when its own work on the buffer is done.
    pub(crate) unsafe fn shared_buffer<T: Pod>(&mut self, size: u64) -> Result<(Buffer<T>, Arc<CoOwned<vk::Buffer>>)> {
        let mut core = self.allocating(|bridge| RawBuffer::new(&bridge.queue.device, size, bridge.origin()))?;
        // SAFETY: promised by the caller.
        let kept = unsafe { external::keep(&mut core.buffer, &core.memory) };
        core.external_owner = Some(Box::new(kept.clone()));
        Ok((self.zeroed_buffer(core)?, kept))
    }

    fn zeroed_buffer<T: Pod>(&mut self, core: RawBuffer) -> Result<Buffer<T>> {
        let (size, buffer, device) = (core.size, Buffer::new(&self.queue, core), &self.queue.device);
        // SAFETY: the buffer is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            // In pieces whose sizes fit in 32 bits, since a buffer may be larger than the driver promises to take.
            for start in (0..size).step_by(1 << 31) {
                device.raw().cmd_fill_buffer(
                    commands,
                    buffer.raw(),
                    start,
                    (size - start).min(1 << 31).next_multiple_of(4),
                    0,
                );
            }
            barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
            Ok(())
        })?;
        Ok(buffer)
    }
}
