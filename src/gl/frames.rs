//! Ordering the slots of a ring, and of the latest-frame exchange.

use super::backend::GlBackend;
use super::external::semaphore::{BinarySemaphorePair, Names};
use crate::bridge::{Backend, RingTurn, Use, Uses, staged};
use crate::cuda;
use crate::error::{Result, retry};

/// A pair of semaphores for each slot.
pub struct RingSemaphores(Vec<BinarySemaphorePair>);

impl RingSemaphores {
    /// Releases every slot to CUDA, if all are in memory objects. A registered slot gains nothing from a ring, since
    /// mapping it makes CUDA wait for all earlier OpenGL work.
    pub(super) fn open(backend: &GlBackend, slots: &[Uses<GlBackend>]) -> Result<Option<Self>> {
        backend.queue.begin_call()?;
        if slots.iter().any(|slot| Names::in_memory_objects(slot).len() < slot.len()) {
            return Ok(None);
        }
        let mut pairs = Vec::new();
        for slot in slots {
            let pair = backend.memory_objects()?.new_semaphores()?;
            pair.release(&Names::in_memory_objects(slot))?;
            pairs.push(pair);
        }
        Ok(Some(Self(pairs)))
    }

    pub(super) fn of(&self, turn: RingTurn) -> &BinarySemaphorePair {
        &self.0[turn.slot]
    }
}

impl GlBackend {
    /// Has `draw` issue its commands between a slot's return from CUDA and its next release.
    pub(crate) fn draw_slot<T>(
        &self,
        sync: Option<&RingSemaphores>,
        turn: RingTurn,
        slot: &[Use<Self>],
        draw: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.check_handoff(slot)?;
        let Some(sync) = sync else { return draw() };
        sync.of(turn).acquire(slot)?;
        let value = draw()?;
        self.queue.begin_call()?;
        self.order_shader_stores();
        sync.of(turn).release(&Names::in_memory_objects(slot))?;
        Ok(value)
    }
}

/// Acquires `new` and releases `old`, and returns an event behind both. The bridge's own stream does the waiting and
/// the signalling, so the producer's is never held up.
pub(super) fn swap(backend: &mut GlBackend, old: &[Use<GlBackend>], new: &[Use<GlBackend>]) -> Result<cuda::Event> {
    backend.check_handoff(old)?;
    backend.check_handoff(new)?;
    let link = backend.link()?.clone();
    let _current = link.context.enter()?;
    link.context.check_not_capturing()?;
    if !link.shares_memory {
        staged::copy_from_cuda(backend, new, true)?;
    } else if let Err(error) = backend.acquire(&link, new).and_then(|()| backend.release(old)) {
        // The producer now gets the new frame again, so CUDA must have it.
        let _ = retry(|| backend.release(new));
        return Err(error);
    }
    cuda::Event::behind(&link.context, &link.context)
}
