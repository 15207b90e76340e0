//! A frame on its way to host memory, which any thread can wait for.

use std::time::Duration;

use ash::vk;
use parking_lot::RwLock;

use crate::error::Result;
use crate::viewer::pipeline::wait_for_writes;
use crate::vulkan::{Bridge, Call, DeferredDrop, HostBuffer, Image, Submission};

/// It must be idle when it is dropped.
struct Fence {
    device: ash::Device,
    raw: vk::Fence,
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the fence is this value's own, and its drop has been deferred past its last submission.
        unsafe { self.device.destroy_fence(self.raw, None) };
    }
}

struct Memory {
    buffer: HostBuffer,
    /// The address of the buffer's bytes.
    mapping: usize,
    copied: DeferredDrop<Fence>,
}

pub(super) struct Download {
    pub size: (u32, u32),
    /// Absent once the viewer has gone, or a copy has failed to start.
    memory: RwLock<Option<Memory>>,
    timeout: Duration,
}

impl Memory {
    fn wait(&self, timeout: Duration) -> bool {
        let Fence { device, raw } = &*self.copied;
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the fence is alive, and is reset only under the lock that the caller holds.
        unsafe { device.wait_for_fences(&[*raw], true, nanoseconds) }.is_ok()
    }
}

impl Download {
    pub fn new(gpu: &mut Bridge, size: (u32, u32)) -> Result<Self> {
        let mut buffer = gpu.host_buffer(4 * size.0 as usize * size.1 as usize)?;
        let device = gpu.host().device.clone();
        let info = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
        // SAFETY: the GPU has never had the buffer, and the fence's drop is deferred.
        let (mapping, raw) = unsafe {
            (buffer.bytes().as_ptr().expose_provenance(), device.create_fence(&info, None).call("vkCreateFence")?)
        };
        let memory = Memory { buffer, mapping, copied: gpu.defer_drop(Fence { device, raw }) };
        Ok(Self { size, memory: RwLock::new(Some(memory)), timeout: gpu.timeout() })
    }

    /// This never waits.
    pub fn is_complete(&self) -> bool {
        self.memory.read().as_ref().is_none_or(|memory| memory.wait(Duration::ZERO))
    }

    /// Submits a copy of a screen of its size. Its last copy is complete, and the screen's drawing ended in a barrier.
    pub fn start(&self, gpu: &mut Bridge, screen: &Image) -> Result<()> {
        let slot = &mut *self.memory.write();
        let Some(memory) = slot.take() else { return Ok(()) };
        let Fence { device, raw: fence } = &*memory.copied;
        let colour = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
        let extent = vk::Extent3D { width: self.size.0, height: self.size.1, depth: 1 };
        let regions = [vk::BufferImageCopy::default().image_subresource(colour).image_extent(extent)];
        // SAFETY: the fence is idle, the buffer has the screen's size, and the lock keeps readers away from both.
        unsafe {
            device.reset_fences(&[*fence]).call("vkResetFences")?;
            gpu.submit_with(Submission { fence: *fence, ..Default::default() }, |commands| {
                let layout = vk::ImageLayout::GENERAL;
                device.cmd_copy_image_to_buffer(commands, screen.raw(), layout, memory.buffer.raw(), &regions);
                wait_for_writes(device, commands, vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
                Ok(())
            })?;
        }
        *slot = Some(memory);
        Ok(())
    }

    /// Waits for the copy, and calls `work` with its RGBA texels. `None` if it will never be complete.
    pub fn read<T>(&self, work: impl FnOnce(&[[u8; 4]]) -> T) -> Option<T> {
        let slot = self.memory.read();
        let memory = slot.as_ref().filter(|memory| memory.wait(self.timeout))?;
        let count = self.size.0 as usize * self.size.1 as usize;
        // SAFETY: the copy is complete and visible to the host, and the lock keeps the buffer mapped and unchanged.
        Some(work(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(memory.mapping), count) }))
    }

    /// Waits for those who are reading it, and drops its memory.
    pub fn release(&self) {
        *self.memory.write() = None;
    }
}
