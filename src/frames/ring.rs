//! A ring of frames, all of which are drawn.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::CudaStream;

use super::{Display, Frame, check_bridge, uses};
use crate::error::{Result, ensure};
use crate::kernel::args::Resource;
use crate::shared::{Keeper, Lender};

const MOST_SLOTS: usize = 64;

/// Frames that CUDA fills and the renderer draws, in order.
///
/// CUDA holds each slot from one draw to the next, so it can fill several while the renderer waits, and they
/// share one switch between the two. That raises throughput and leaves latency as it is.
pub struct Ring<F: Frame<B>, B: Display = crate::vulkan::Bridge> {
    slots: Vec<F>,
    lender: Lender<B>,
    gates: Option<B::Gates>,
    filled: u64,
    drawn: u64,
}

impl<F: Frame<B>, B: Display> Ring<F, B> {
    /// Makes a ring of 1 to 64 frames. Three give most of the gain.
    pub fn new(gpu: &mut B, slots: usize, make: impl FnMut(&mut B) -> Result<F>) -> Result<Self> {
        ensure!((1..=MOST_SLOTS).contains(&slots), InvalidSize, "a ring cannot have {slots} slots"; "give it 1 to {MOST_SLOTS}");
        let (slots, lender) = (super::make(gpu, slots, make)?, gpu.lender()?);
        let gates = gpu.open(&Vec::from_iter(slots.iter().map(|slot| uses([slot]))))?;
        for (resource, _) in uses(&slots) {
            match resource {
                Resource::Image(image) => image.is_in_ring.store(true, Ordering::Relaxed),
                Resource::Buffer(buffer) => buffer.is_in_ring.store(true, Ordering::Relaxed),
            }
        }
        Ok(Self { slots, lender, gates, filled: 0, drawn: 0 })
    }

    /// The frames, for making descriptors and framebuffers. Commands may use one only inside `draw`,
    /// so the bridge's own reads, copies and launches refuse them.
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
        gpu: &mut B,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lender, gpu)?;
        let count = self.slots.len() as u64;
        ensure!(self.filled - self.drawn < count, OutOfBounds, "all {count} slots of the ring are filled"; "draw one first");
        let (fill, lender) = (self.filled, &self.lender);
        let slot = &self.slots[(fill % count) as usize];
        let work = || work(lender.context.stream(), slot.lent(lender)?);
        let value = match &mut self.gates {
            None => gpu.hand_off(&uses([slot]), work)?,
            Some(gates) => {
                gpu.note_frame();
                let after =
                    |gates: &mut _, succeeded| if succeeded { B::after_fill(gates, fill, count) } else { Ok(()) };
                let before = |gates: &mut _| B::before_fill(gates, fill, count);
                lender.queue.watched(lender.context.bracket(gates, before, work, after))?
            }
        };
        self.filled += 1;
        Ok(value)
    }

    /// Has `draw` use the oldest filled slot. It also gets the gates, the slot's index and the number of the draw.
    pub(super) fn draw_with<T>(
        &mut self,
        gpu: &mut B,
        draw: impl FnOnce(&mut B, Option<&mut B::Gates>, &F, usize, u64) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lender, gpu)?;
        ensure!(self.pending() > 0, OutOfBounds, "no slot of the ring is filled"; "fill one first");
        let index = (self.drawn % self.slots.len() as u64) as usize;
        let value = draw(gpu, self.gates.as_mut(), &self.slots[index], index, self.drawn)?;
        self.drawn += 1;
        Ok(value)
    }
}

impl<F: Frame<B>, B: Display> Drop for Ring<F, B> {
    fn drop(&mut self) {
        // The queue never waits for a fill that is not drawn, so it cannot tell when the slots are free.
        let slots = std::mem::take(&mut self.slots);
        self.lender.queue.retire_behind(&self.lender.context, Box::new((slots, self.gates.take())));
    }
}
