//! A ring of frames, all of which are drawn.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::CudaStream;

use super::cursor::Cursor;
use super::{Display, Frame, RingTurn, check_bridge, uses};
use crate::bridge::{Keeper, Lender};
use crate::error::Result;
use crate::kernel::args::Resource;

/// Frames that CUDA fills and the renderer draws, in order.
///
/// CUDA holds each slot from one draw to the next, so it can fill several while the renderer waits, and they
/// share one switch between the two. That raises throughput and leaves latency as it is.
pub struct Ring<F: Frame<B>, B: Display = crate::vulkan::Bridge> {
    slots: Vec<F>,
    lender: Lender<B>,
    gates: Option<B::Gates>,
    cursor: Cursor,
}

impl<F: Frame<B>, B: Display> Ring<F, B> {
    /// Makes a ring of 1 to 64 frames. Three give most of the gain.
    pub fn new(gpu: &mut B, slots: usize, make: impl FnMut(&mut B) -> Result<F>) -> Result<Self> {
        let cursor = Cursor::new(slots)?;
        let (slots, lender) = (super::make(gpu, slots, make)?, gpu.lender()?);
        let gates = gpu.open(&Vec::from_iter(slots.iter().map(|slot| uses([slot]))))?;
        for (resource, _) in uses(&slots) {
            match resource {
                Resource::Image(image) => image.is_in_ring.store(true, Ordering::Relaxed),
                Resource::Buffer(buffer) => buffer.is_in_ring.store(true, Ordering::Relaxed),
            }
        }
        Ok(Self { slots, lender, gates, cursor })
    }

    /// The frames, for making descriptors and framebuffers. Commands may use one only inside `draw`,
    /// so the bridge's own reads, copies and launches refuse them.
    pub fn slots(&self) -> &[F] {
        &self.slots
    }

    /// How many frames are filled and not yet drawn.
    pub fn pending(&self) -> usize {
        self.cursor.pending()
    }

    /// Lends the next slot to the bridge's stream, as `lend` does. If `work` fails, the slot stays unfilled.
    pub fn fill<T>(
        &mut self,
        gpu: &mut B,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lender, gpu)?;
        let lender = &self.lender;
        self.cursor.fill(|turn| {
            let slot = &self.slots[turn.slot];
            let work = || work(lender.context.stream(), slot.lent(lender)?);
            let Some(gates) = &mut self.gates else { return gpu.hand_off(&uses([slot]), work) };
            gpu.note_frame();
            let after = |gates: &mut _, succeeded| if succeeded { B::after_fill(gates, turn) } else { Ok(()) };
            lender.queue.watched(lender.context.bracket(gates, |gates| B::before_fill(gates, turn), work, after))
        })
    }

    /// Has `draw` use the oldest filled slot.
    pub(super) fn draw_with<T>(
        &mut self,
        gpu: &mut B,
        draw: impl FnOnce(&mut B, Option<&mut B::Gates>, &F, RingTurn) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lender, gpu)?;
        self.cursor.draw(|turn| draw(gpu, self.gates.as_mut(), &self.slots[turn.slot], turn))
    }
}

impl<F: Frame<B>, B: Display> Drop for Ring<F, B> {
    fn drop(&mut self) {
        // The queue never waits for a fill that is not drawn, so it cannot tell when the slots are free.
        let slots = std::mem::take(&mut self.slots);
        self.lender.queue.retire_behind(&self.lender.context, Box::new((slots, self.gates.take())));
    }
}
