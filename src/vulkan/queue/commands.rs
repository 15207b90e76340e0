//! The bridge's command buffers, which take turns.

use std::sync::Arc;

use ash::vk;

use super::{IN_FLIGHT, SIGNAL_EVERY};
use crate::error::Result;
use crate::vulkan::device::{Call, Device, Owned};

/// It must be idle when it is dropped.
pub(super) struct CommandRing {
    buffers: Vec<vk::CommandBuffer>,
    /// Whether the next command buffer was begun and never submitted.
    needs_reset: bool,
    pool: Owned<vk::CommandPool>,
}

/// The submission that must have completed before submission `number` reuses a command buffer.
///
/// It is rounded up to one that signals the progress timeline. Any later value would do for the driver, but older
/// validation layers stall on a wait for one that is never signalled exactly.
pub(super) fn must_complete_before(number: u64) -> u64 {
    number.saturating_sub(IN_FLIGHT).next_multiple_of(SIGNAL_EVERY)
}

impl CommandRing {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER | vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(device.host.queue_family);
        // SAFETY: the family is the device's, and the ring is dropped only when idle.
        let pool =
            unsafe { Owned::new(device, device.raw().create_command_pool(&info, None).call("vkCreateCommandPool")?) };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(IN_FLIGHT as u32);
        // SAFETY: the pool is new, and frees the buffers with itself.
        let buffers = unsafe { device.raw().allocate_command_buffers(&info) }.call("vkAllocateCommandBuffers")?;
        Ok(Self { buffers, needs_reset: false, pool })
    }

    /// Begins the command buffer of submission `number`.
    ///
    /// # Safety
    /// Submission [`must_complete_before`] that number has completed.
    pub unsafe fn begin(&mut self, number: u64) -> Result<vk::CommandBuffer> {
        let device = self.pool.device.raw();
        let commands = self.buffers[(number % IN_FLIGHT) as usize];
        if std::mem::replace(&mut self.needs_reset, true) {
            // SAFETY: the command buffer is idle, and `&mut self` guards its pool.
            unsafe { device.reset_command_buffer(commands, Default::default()) }.call("vkResetCommandBuffer")?;
        }
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the command buffer is idle and not recording, and `&mut self` guards its pool.
        unsafe { device.begin_command_buffer(commands, &info) }.call("vkBeginCommandBuffer")?;
        Ok(commands)
    }

    /// Notes that the command buffer that was last begun has been submitted.
    pub fn note_submitted(&mut self) {
        self.needs_reset = false;
    }
}

#[test]
fn a_command_buffer_is_reused_only_behind_a_signal_that_has_been_submitted() {
    for number in 1..200u64 {
        let awaited = must_complete_before(number);
        assert!(awaited < number && awaited + IN_FLIGHT >= number && awaited.is_multiple_of(SIGNAL_EVERY), "{number}");
    }
}
