//! Buffers in Vulkan.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;

use super::raw_buffer::BufferCore;
use crate::bridge;
use crate::bridge::buffer::byte_size;
use crate::error::Result;
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::Step;
use crate::vulkan::queue::external::Kept;
use crate::vulkan::queue::{Retiring, barrier, external};

pub(crate) type SharedBuffer = Arc<Retiring<BufferCore>>;

/// An array that kernels and Vulkan both use: as vertices, indices, indirect commands, uniforms or storage.
pub type Buffer<T> = bridge::Buffer<T, Bridge>;

impl<T: Pod> Buffer<T> {
    /// The Vulkan buffer, for your own commands. Submit none of them from inside a `lend` of it.
    pub fn raw(&self) -> vk::Buffer {
        self.core.buffer.raw
    }
}

impl Bridge {
    /// Makes a buffer of `len` elements, filled with zero bytes.
    pub fn buffer<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let size = byte_size::<T>(len)?;
        let core = self.allocating(|bridge| BufferCore::new(&bridge.queue.gpu, size, bridge.origin()))?;
        self.zeroed_buffer(core)
    }

    /// Makes a buffer that another library also has, and that library's share.
    ///
    /// # Safety
    /// The library drops its share only when its own work on the buffer is done.
    pub(crate) unsafe fn shared_buffer<T: Pod>(&mut self, size: u64) -> Result<(Buffer<T>, Arc<Kept<vk::Buffer>>)> {
        let mut core = self.allocating(|bridge| BufferCore::new(&bridge.queue.gpu, size, bridge.origin()))?;
        // SAFETY: promised by the caller.
        let kept = unsafe { external::keep(&mut core.buffer, &core.memory) };
        core.companion = Some(Box::new(kept.clone()));
        Ok((self.zeroed_buffer(core)?, kept))
    }

    fn zeroed_buffer<T: Pod>(&mut self, core: BufferCore) -> Result<Buffer<T>> {
        let (size, buffer, gpu) = (core.size, Buffer::new(&self.queue, core), &self.queue.gpu);
        // SAFETY: the buffer is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            // In pieces whose sizes fit in 32 bits, since a buffer may be larger than the driver promises to take.
            for start in (0..size).step_by(1 << 31) {
                gpu.device().cmd_fill_buffer(
                    commands,
                    buffer.raw(),
                    start,
                    (size - start).min(1 << 31).next_multiple_of(4),
                    0,
                );
            }
            barrier::record(gpu, commands, Step::AfterCopy, &[]);
            Ok(())
        })?;
        Ok(buffer)
    }
}
