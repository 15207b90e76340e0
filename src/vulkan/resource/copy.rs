//! Copies between a buffer and an image.

use ash::vk;

use crate::bridge::{BufferImageCopy, Resource};
use crate::cuda::Direction;
use crate::error::Result;
use crate::kernel::Access;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::queue::Queue;
use crate::vulkan::queue::barrier::{self, BarrierPoint};

/// Whether a recorded kernel can reach both ends, with the buffer aligned for the widest texel.
pub(crate) fn suits_kernel(copy: &BufferImageCopy<'_, VulkanBackend>) -> bool {
    let BufferImageCopy { buffer, image, region, .. } = copy;
    let is_aligned = buffer.address().is_ok() && buffer.misalignment() == 0;
    is_aligned && image.desc.check_surface(region.level).is_ok() && image.usage.contains(vk::ImageUsageFlags::STORAGE)
}

/// Submits the copy as a transfer command.
pub(crate) fn submit(queue: &Queue, copy: &BufferImageCopy<'_, VulkanBackend>) -> Result<()> {
    let &BufferImageCopy { direction, buffer, offset, image, region, .. } = copy;
    image.check_copy(direction)?;
    buffer.check_copy(if direction == Direction::In { Direction::Out } else { Direction::In })?;
    let regions = [image.copy(&region, offset as u64).buffer_row_length(copy.row_length())];
    let uses = [(Resource::Image(image.clone()), Access::ReadWrite)];
    let buffer = buffer.buffer.raw;
    let image = image.image.raw;
    let layout = vk::ImageLayout::GENERAL;
    let device = queue.device.raw();
    // SAFETY: the ranges and usages have been checked, and the command buffer is recording.
    queue.submit(|commands| unsafe {
        barrier::record(&queue.device, commands, BarrierPoint::BeforeCopy, &uses);
        match direction {
            Direction::In => device.cmd_copy_buffer_to_image(commands, buffer, image, layout, &regions),
            Direction::Out => device.cmd_copy_image_to_buffer(commands, image, layout, buffer, &regions),
        }
        barrier::record(&queue.device, commands, BarrierPoint::AfterCopy, &uses);
        Ok(())
    })
}
