//! Ordering the slots of a ring, and of the latest-frame exchange.

use std::sync::Arc;

use ash::vk;

use super::backend::VulkanBackend;
use super::handoff::TimelinePair;
use super::queue::barrier::{self, BarrierPoint};
use super::queue::{Batch, Queue, Submission};
use crate::bridge::{Backend, CudaLink, RingTurn, Use, Uses, staged};
use crate::error::Result;

/// The timeline from CUDA holds the number of the last frame that was filled. The one to CUDA holds one more than the
/// number of the last that was drawn, so that its first value can stand for the release of the empty slots.
pub struct RingTimelines(TimelinePair);

impl RingTimelines {
    /// Releases every slot to CUDA.
    pub(crate) fn open(queue: &Arc<Queue>, link: &CudaLink, slots: &[Uses<VulkanBackend>]) -> Result<Self> {
        // SAFETY: a ring draws a frame only after its fill, and refills a slot only after its draw, counting upward.
        let pair = unsafe { TimelinePair::new(queue, link) }?;
        for (position, slot) in (1..).zip(slots) {
            let signal = (position == slots.len()).then(|| pair.towards_cuda(1));
            barrier::submit(queue, BarrierPoint::Release, slot, Batch { signal, ..Default::default() })?;
        }
        Ok(Self(pair))
    }

    pub(crate) fn begin_fill(&self, turn: RingTurn) -> Result<()> {
        self.0.wait_on_stream(turn.previous_frame + 1)
    }

    pub(crate) fn end_fill(&self, turn: RingTurn) -> Result<()> {
        self.0.signal_on_stream(turn.frame)
    }

    /// Submits what `record` records, between the slot's return from CUDA and its next release, all in one batch.
    pub(crate) fn submit_draw(
        &self,
        turn: RingTurn,
        slot: &[Use<VulkanBackend>],
        then: Submission<'_>,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        let queue = self.0.queue();
        let wait = Some(self.0.back_from_cuda(turn.frame));
        let signal = Some(self.0.towards_cuda(turn.frame + 1));
        // SAFETY: the command buffer is recording outside a render pass, and the slot is this queue's.
        queue.submit_with(Batch { wait, signal, then }, |commands| unsafe {
            barrier::record(&queue.device, commands, BarrierPoint::Acquire, slot);
            record(commands)?;
            barrier::record(&queue.device, commands, BarrierPoint::Release, slot);
            Ok(())
        })
    }

    /// Has `submit` submit a draw by other means, between the slot's return from CUDA and its next release.
    #[cfg(feature = "wgpu")]
    pub(crate) fn around_draw(
        &self,
        turn: RingTurn,
        slot: &[Use<VulkanBackend>],
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let queue = self.0.queue();
        let wait = Some(self.0.back_from_cuda(turn.frame));
        barrier::submit(queue, BarrierPoint::Acquire, slot, Batch { wait, ..Default::default() })?;
        let submitted = submit();
        // After a failure the draw comes again, so the slot is released and CUDA is not told.
        let signal = submitted.is_ok().then(|| self.0.towards_cuda(turn.frame + 1));
        let released = barrier::submit(queue, BarrierPoint::Release, slot, Batch { signal, ..Default::default() });
        submitted.and(released)
    }
}

/// Releases `old` and acquires `new`, and returns the number of the submission that does so. No semaphore is needed,
/// since each side takes a slot only once the host has seen the other's work complete.
pub(super) fn swap(backend: &mut VulkanBackend, old: &[Use<VulkanBackend>], new: &[Use<VulkanBackend>]) -> Result<u64> {
    if !backend.link()?.shares_memory {
        staged::copy_from_cuda(backend, new, true)?;
        return backend.queue.mark();
    }
    let queue = &backend.queue;
    // SAFETY: the command buffer is recording, and the frames are this queue's.
    queue.submit_tracked(|commands| unsafe {
        barrier::record(&queue.device, commands, BarrierPoint::Release, old);
        barrier::record(&queue.device, commands, BarrierPoint::Acquire, new);
        Ok(())
    })
}
