//! A ring of frames, all of which are drawn.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::CudaStream;

use super::cursor::Cursor;
use super::{Display, Frame, RingTurn, check_bridge, uses};
use crate::bridge::{DeletionQueue, LendContext};
use crate::error::Result;
use crate::kernel::args::Resource;

/// Frames that CUDA fills and the renderer draws, in order.
///
/// CUDA holds each slot from one draw to the next, so it can fill several while the renderer waits, and they
/// share one switch between the two. That raises throughput and leaves latency as it is.
pub struct Ring<F: Frame<B>, B: Display = crate::vulkan::Bridge> {
    slots: Vec<F>,
    lend_context: LendContext<B>,
    sync: Option<B::RingSync>,
    cursor: Cursor,
}

impl<F: Frame<B>, B: Display> Ring<F, B> {
    /// Makes a ring of 1 to 64 frames. Three give most of the gain.
    pub fn new(gpu: &mut B, slots: usize, make: impl FnMut(&mut B) -> Result<F>) -> Result<Self> {
        let cursor = Cursor::new(slots)?;
        let (slots, lend_context) = (super::make(gpu, slots, make)?, gpu.lend_context()?);
        let sync = gpu.open(&Vec::from_iter(slots.iter().map(|slot| uses([slot]))))?;
        for (resource, _) in uses(&slots) {
            match resource {
                Resource::Image(image) => image.is_in_ring.store(true, Ordering::Relaxed),
                Resource::Buffer(buffer) => buffer.is_in_ring.store(true, Ordering::Relaxed),
            }
        }
        Ok(Self { slots, lend_context, sync, cursor })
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
        check_bridge(&self.lend_context, gpu)?;
        let lend_context = &self.lend_context;
        self.cursor.fill(|turn| {
            let slot = &self.slots[turn.slot];
            let work = || work(lend_context.context.stream(), slot.lent(lend_context)?);
            let Some(sync) = &mut self.sync else { return gpu.handoff(&uses([slot]), work) };
            gpu.note_frame();
            let after = |sync: &mut _, succeeded| if succeeded { B::after_fill(sync, turn) } else { Ok(()) };
            lend_context.queue.check_loss_on_error(lend_context.context.with_handoff(
                sync,
                |sync| B::before_fill(sync, turn),
                work,
                after,
            ))
        })
    }

    /// Has `draw` use the oldest filled slot.
    pub(super) fn draw_with<T>(
        &mut self,
        gpu: &mut B,
        draw: impl FnOnce(&mut B, Option<&mut B::RingSync>, &F, RingTurn) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.lend_context, gpu)?;
        self.cursor.draw(|turn| draw(gpu, self.sync.as_mut(), &self.slots[turn.slot], turn))
    }
}

impl<F: Frame<B>, B: Display> Drop for Ring<F, B> {
    fn drop(&mut self) {
        // The queue never waits for a fill that is not drawn, so it cannot tell when the slots are free.
        let slots = std::mem::take(&mut self.slots);
        self.lend_context.queue.defer_drop_behind(&self.lend_context.context, Box::new((slots, self.sync.take())));
    }
}
