//! A ring of frames, all of which are drawn.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::cursor::Cursor;
use super::{Frame, check_bridge, make_frames, uses_of};
use crate::bridge::{Api, Backend, Bridge, DeletionQueue, Holder, LendContext, Resource, RingTurn};
use crate::error::Result;
use crate::vulkan::Vulkan;

type RingSync<A> = <<A as crate::bridge::Sealed>::Backend as Backend>::RingSync;

/// Frames that CUDA fills and the renderer draws, in order.
///
/// CUDA holds each slot from one draw to the next, so it can fill several while the renderer waits, and they
/// share one switch between the two. That raises throughput and leaves latency as it is.
pub struct Ring<F: Frame<A>, A: Api = Vulkan> {
    slots: Vec<F>,
    context: LendContext<A>,
    /// With `None`, graphics holds the slots, and each fill is a whole hand-off.
    sync: Option<RingSync<A>>,
    cursor: Cursor,
}

impl<F: Frame<A>, A: Api> Ring<F, A> {
    /// Makes a ring of 1 to 64 frames. Three give most of the gain.
    pub fn new(gpu: &mut Bridge<A>, slots: usize, make: impl FnMut(&mut Bridge<A>) -> Result<F>) -> Result<Self> {
        let cursor = Cursor::new(slots)?;
        let slots = make_frames(gpu, slots, make)?;
        let context = gpu.lend_context(None)?;
        let sync = gpu.backend.open_ring(&Vec::from_iter(slots.iter().map(|slot| uses_of([slot]))))?;
        Resource::set_holder_of_all(&uses_of(&slots), Holder::Ring);
        Ok(Self { slots, context, sync, cursor })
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
        gpu: &mut Bridge<A>,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        let context = &self.context;
        check_bridge(context, gpu)?;
        self.cursor.fill(|turn| {
            let slot = &self.slots[turn.slot];
            let work = || work(context.cuda().stream(), slot.lent(context)?);
            let Some(sync) = &self.sync else { return gpu.with_handoff(context, &uses_of([slot]), work) };
            gpu.note_route(context.link.route());
            let filled = context.cuda().run_user_work(
                || A::Backend::begin_fill(sync, turn),
                work,
                |succeeded| if succeeded { A::Backend::end_fill(sync, turn) } else { Ok(()) },
            );
            context.queue.check_loss_on_error(filled)
        })
    }

    /// Has `draw` use the oldest filled slot. If it fails, the slot stays filled.
    pub(super) fn draw_with<T>(
        &mut self,
        gpu: &Bridge<A>,
        draw: impl FnOnce(Option<&RingSync<A>>, RingTurn, &F) -> Result<T>,
    ) -> Result<T> {
        check_bridge(&self.context, gpu)?;
        self.cursor.draw(|turn| draw(self.sync.as_ref(), turn, &self.slots[turn.slot]))
    }
}

impl<F: Frame<A>, A: Api> Drop for Ring<F, A> {
    fn drop(&mut self) {
        // The queue never waits for a fill that is not drawn, so only the stream can tell when the slots are free.
        let slots = std::mem::take(&mut self.slots);
        self.context.defer_drop(Box::new((slots, self.sync.take())));
    }
}
