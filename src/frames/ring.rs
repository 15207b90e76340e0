//! A ring of frames, all of which are drawn.

use std::sync::Arc;

use ash::vk;
use cudarc::driver::CudaStream;

use super::{Frame, check_bridge, uses};
use crate::error::{Result, ensure};
use crate::vulkan::barrier::{self, Step};
use crate::vulkan::handoff::Timelines;
use crate::vulkan::link::Lender;
use crate::vulkan::queue::Batch;
use crate::vulkan::{Bridge, Submission};

const MOST_SLOTS: usize = 64;

/// Frames that CUDA fills and Vulkan draws, in order.
///
/// CUDA holds each slot from one draw to the next, so it can fill several while Vulkan waits, and they
/// share one switch between the two. That raises throughput and leaves latency as it is.
/// Dropping a ring waits for the stream.
pub struct Ring<F: Frame> {
    slots: Vec<F>,
    lender: Lender,
    /// Absent on the staged route. Fill `n` raises the one from CUDA to `n`, and draw `n` the other to `n + 1`.
    timelines: Option<Timelines>,
    filled: u64,
    drawn: u64,
}

impl<F: Frame> Ring<F> {
    /// Makes a ring of 1 to 64 frames. Three give most of the gain.
    pub fn new(gpu: &mut Bridge, slots: usize, make: impl FnMut(&mut Bridge) -> Result<F>) -> Result<Self> {
        ensure!((1..=MOST_SLOTS).contains(&slots), InvalidSize, "a ring cannot have {slots} slots"; "give it 1 to {MOST_SLOTS}");
        let (slots, lender) = (super::make(gpu, slots, make)?, gpu.lender()?);
        let timelines = lender.link.shared.then(|| Timelines::new(&lender.queue, &lender.link)).transpose()?;
        if let Some(Timelines { pairs, .. }) = &timelines {
            let signal = Some((pairs[0].vulkan.raw, 1));
            barrier::submit(&lender.queue, Step::Release, &uses(&slots), Batch { signal, ..Default::default() })?;
        }
        Ok(Self { slots, lender, timelines, filled: 0, drawn: 0 })
    }

    /// The frames, for making descriptors and framebuffers. Commands may use one only inside [`Ring::draw`].
    pub fn slots(&self) -> &[F] {
        &self.slots
    }

    /// How many frames are filled and not yet drawn.
    pub fn pending(&self) -> usize {
        (self.filled - self.drawn) as usize
    }

    /// Lends the next slot to the bridge's stream, as `lend` does. If `work` fails, the slot stays unfilled.
    pub fn fill<T>(
        &mut self,
        gpu: &mut Bridge,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lender, gpu)?;
        let count = self.slots.len() as u64;
        ensure!(self.filled - self.drawn < count, OutOfBounds, "all {count} slots of the ring are filled"; "draw one first");
        let (slot, context) = (&self.slots[(self.filled % count) as usize], &self.lender.context);
        let lent = slot.lent(&self.lender)?;
        let work = || work(context.stream(), lent);
        let value = match &self.timelines {
            None => gpu.hand_off(&uses([slot]), None, work)?,
            Some(Timelines { pairs, .. }) => {
                gpu.note_route(self.lender.link.route());
                let last_drawn = (self.filled + 1).saturating_sub(count);
                let signal =
                    |_: &mut (), succeeded| if succeeded { pairs[1].cuda.signal(self.filled + 1) } else { Ok(()) };
                context.bracket(&mut (), |_| pairs[0].cuda.wait(last_drawn + 1), work, signal)?
            }
        };
        self.filled += 1;
        Ok(value)
    }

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

    /// [`Ring::draw`] with your own semaphores and fence, and command buffers to follow, in the same batch.
    ///
    /// # Safety
    /// `then` is valid for `vkQueueSubmit` on the bridge's queue, and its commands use no slot.
    pub unsafe fn draw_and_submit(
        &mut self,
        gpu: &mut Bridge,
        then: Submission<'_>,
        record: impl FnOnce(vk::CommandBuffer, usize, &F) -> Result<()>,
    ) -> Result<()> {
        check_bridge(&self.lender, gpu)?;
        ensure!(self.pending() > 0, OutOfBounds, "no slot of the ring is filled"; "fill one first");
        let (index, number) = ((self.drawn % self.slots.len() as u64) as usize, self.drawn + 1);
        let (slot, pairs) = (&self.slots[index], self.timelines.as_ref().map(|timelines| &timelines.pairs));
        let batch = Batch {
            wait: pairs.map(|pairs| (pairs[1].vulkan.raw, number)),
            signal: pairs.map(|pairs| (pairs[0].vulkan.raw, number + 1)),
            then,
        };
        let uses = uses([slot]);
        gpu.queue.submit_with(batch, |commands| {
            // SAFETY: the command buffer is recording, and the slot is this bridge's.
            let transfer = |step| pairs.map(|_| unsafe { barrier::record(&gpu.queue.gpu, commands, step, &uses) });
            transfer(Step::Acquire);
            record(commands, index, slot)?;
            transfer(Step::Release);
            Ok(())
        })?;
        self.drawn = number;
        Ok(())
    }
}

impl<F: Frame> Drop for Ring<F> {
    fn drop(&mut self) {
        // The queue never waits for a fill that is not drawn, so it cannot tell when the slots are free.
        if !self.lender.context.settle() {
            std::mem::forget((std::mem::take(&mut self.slots), self.timelines.take()));
        }
    }
}
