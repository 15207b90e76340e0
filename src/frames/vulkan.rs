//! Frames on the Vulkan bridge.

use ash::vk;

use super::{Display, Frame, Ring, RingTurn, uses};
use crate::bridge::{Graphics, subresource};
use crate::error::Result;
use crate::kernel::args::{Use, Uses};
use crate::vulkan::handoff::Timelines;
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::{Batch, Queue, barrier};
use crate::vulkan::{Bridge, Submission};

impl Display for Bridge {
    /// Counting from 0, fill `n` raises the one from CUDA to `n + 1`, and draw `n` the other to `n + 2`.
    type RingSync = Timelines;
    /// The number of a submission.
    type Fence = u64;

    fn open(&mut self, slots: &[Uses<Self>]) -> Result<Option<Timelines>> {
        if !self.link()?.shares_memory {
            return Ok(None);
        }
        let timelines = Timelines::new(&self.queue, self.link()?)?;
        let signal = Some((timelines.pairs[0].vulkan.raw, 1));
        for (position, slot) in (1..).zip(slots) {
            let batch = Batch { signal: signal.filter(|_| position == slots.len()), ..Default::default() };
            barrier::submit(&self.queue, BarrierPoint::Release, slot, batch)?;
        }
        Ok(Some(timelines))
    }

    fn before_fill(sync: &mut Timelines, turn: RingTurn) -> Result<()> {
        sync.pairs[0].cuda.wait(turn.previous_frame + 1)
    }

    fn after_fill(sync: &mut Timelines, turn: RingTurn) -> Result<()> {
        sync.signal_from_cuda(turn.frame)
    }

    fn swap(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<u64> {
        let shared = self.link()?.shares_memory;
        if !shared {
            subresource::stage_out(self, new, true)?;
        }
        // SAFETY: the command buffer is recording, and the frames are this bridge's.
        self.queue.submit_tracked(|commands| unsafe {
            if shared {
                barrier::record(&self.queue.device, commands, BarrierPoint::Release, old);
                barrier::record(&self.queue.device, commands, BarrierPoint::Acquire, new);
            }
            Ok(())
        })
    }

    fn has_passed(queue: &Queue, fence: &u64) -> Result<bool> {
        queue.has_passed(*fence)
    }

    fn finish(&mut self) -> Result<()> {
        self.queue.finish()
    }

    fn note_frame(&mut self) {
        if let Ok(route) = self.link().map(|link| link.route()) {
            self.note_route(route);
        }
    }
}

impl<F: Frame<Bridge>> Ring<F, Bridge> {
    /// Submits the commands that use the oldest filled slot, and gives the slot back to CUDA right behind them.
    /// `record` gets a command buffer, the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw(
        &mut self,
        gpu: &mut Bridge,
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
        gpu: &mut Bridge,
        then: Submission<'_>,
        record: impl FnOnce(vk::CommandBuffer, usize, &F) -> Result<()>,
    ) -> Result<()> {
        self.draw_with(gpu, |gpu, sync, slot, turn| {
            let (pairs, uses) = (sync.map(|timelines| &timelines.pairs), uses([slot]));
            let batch = Batch {
                wait: pairs.map(|pairs| (pairs[1].vulkan.raw, turn.frame)),
                signal: pairs.map(|pairs| (pairs[0].vulkan.raw, turn.frame + 1)),
                then,
            };
            gpu.queue.submit_with(batch, |commands| {
                // SAFETY: the command buffer is recording, and the slot is this bridge's.
                let transfer =
                    |step| pairs.map(|_| unsafe { barrier::record(&gpu.queue.device, commands, step, &uses) });
                transfer(BarrierPoint::Acquire);
                record(commands, turn.slot, slot)?;
                transfer(BarrierPoint::Release);
                Ok(())
            })
        })
    }
}
