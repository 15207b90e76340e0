//! Drawing a ring's slot, which each API does with its own kind of commands.

use ash::vk;

use super::{Frame, Ring, uses_of};
use crate::error::Result;
use crate::vulkan::{self, Submission, Vulkan};

impl<F: Frame<Vulkan>> Ring<F, Vulkan> {
    /// Submits the commands that use the oldest filled slot, and gives the slot back to CUDA right behind them.
    /// `record` gets a command buffer, the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw(
        &mut self,
        gpu: &mut vulkan::Bridge,
        record: impl FnOnce(vk::CommandBuffer, usize, &F) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: an empty submission is valid.
        unsafe { self.draw_and_submit(gpu, Submission::default(), record) }
    }

    /// `draw` with your own semaphores and fence, and command buffers to follow, in the same batch.
    ///
    /// # Safety
    /// `then` is valid for `vkQueueSubmit` on the bridge's queue, and its commands use no slot.
    pub unsafe fn draw_and_submit(
        &mut self,
        gpu: &mut vulkan::Bridge,
        then: Submission<'_>,
        record: impl FnOnce(vk::CommandBuffer, usize, &F) -> Result<()>,
    ) -> Result<()> {
        self.draw_with(gpu, |sync, turn, slot| {
            let record = |commands| record(commands, turn.slot, slot);
            match sync {
                Some(sync) => sync.submit_draw(turn, &uses_of([slot]), then, record),
                None => gpu.backend.queue.submit_with(vulkan::queue::Batch { then, ..Default::default() }, record),
            }
        })
    }
}

#[cfg(feature = "gl")]
impl<F: Frame<crate::gl::OpenGl>> Ring<F, crate::gl::OpenGl> {
    /// Has `draw` issue the commands that use the oldest filled slot, and gives the slot back to CUDA right
    /// behind them. It gets the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw<T>(&mut self, gpu: &mut crate::gl::Bridge, draw: impl FnOnce(usize, &F) -> Result<T>) -> Result<T> {
        self.draw_with(gpu, |sync, turn, slot| {
            gpu.backend.draw_slot(sync, turn, &uses_of([slot]), || draw(turn.slot, slot))
        })
    }
}

#[cfg(feature = "wgpu")]
impl<F: Frame<crate::wgpu::Wgpu>> Ring<F, crate::wgpu::Wgpu> {
    /// Submits the commands that use the oldest filled slot, and gives the slot back to CUDA right behind them.
    /// `encode` gets an encoder, the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw(
        &mut self,
        gpu: &mut crate::wgpu::Bridge,
        encode: impl FnOnce(&mut wgpu::CommandEncoder, usize, &F) -> Result<()>,
    ) -> Result<()> {
        self.draw_with(gpu, |sync, turn, slot| {
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            encode(&mut encoder, turn.slot, slot)?;
            let commands = vec![encoder.finish()];
            let submit = || gpu.api.submitter.send(commands);
            match sync {
                Some(sync) => sync.around_draw(turn, &uses_of([slot]), submit),
                None => submit(),
            }
        })
    }
}
