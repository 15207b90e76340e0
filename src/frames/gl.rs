//! Frames on the OpenGL bridge.

use super::{Display, Frame, Ring, RingTurn, uses};
use crate::bridge::{Graphics, subresource};
use crate::cuda::Event;
use crate::error::{Result, retry};
use crate::gl::Bridge;
use crate::gl::external::semaphore::{BinarySemaphorePair, names};
use crate::gl::queue::Queue;
use crate::kernel::args::{Use, Uses};

impl Display for Bridge {
    /// One for each slot, if all are in memory objects. MappedView makes CUDA wait for all earlier OpenGL work.
    type RingSync = Vec<BinarySemaphorePair>;
    /// The place in the bridge's stream after which the frames are CUDA's.
    type Fence = Event;

    fn open(&mut self, slots: &[Uses<Self>]) -> Result<Option<Vec<BinarySemaphorePair>>> {
        self.queue().begin_call()?;
        if slots.iter().any(|slot| names(slot).iter().map(|names| names.len()).sum::<usize>() < slot.len()) {
            return Ok(None);
        }
        let semaphores = |slot: &Uses<Self>| {
            self.objects()?
                .new_semaphores()
                .and_then(|semaphores| semaphores.release(&names(slot)).map(|()| semaphores))
        };
        slots.iter().map(semaphores).collect::<Result<_>>().map(Some)
    }

    fn before_fill(sync: &mut Vec<BinarySemaphorePair>, turn: RingTurn) -> Result<()> {
        sync[turn.slot].enter()
    }

    fn after_fill(sync: &mut Vec<BinarySemaphorePair>, turn: RingTurn) -> Result<()> {
        sync[turn.slot].leave()
    }

    /// The bridge's own stream does the waiting and the signalling, so the producer's is never held up.
    fn swap(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<Event> {
        self.check(old).and_then(|()| self.check(new))?;
        let link = self.link()?.clone();
        let _current = link.context.enter()?;
        link.context.check_not_capturing()?;
        match link.shares_memory {
            true => {
                // After a failure the producer gets the new frames again, so CUDA must have them.
                let swapped = self.take_back(new).and_then(|()| self.give(old));
                swapped.inspect_err(|_| _ = retry(|| self.give(new)))?
            }
            false => subresource::stage_out(self, new, true)?,
        }
        Event::now(&link.context)
    }

    fn has_passed(_: &Queue, fence: &Event) -> Result<bool> {
        fence.is_passed()
    }

    fn finish(&mut self) -> Result<()> {
        self.queue().begin_call()?;
        self.queue().finish()
    }
}

impl<F: Frame<Bridge>> Ring<F, Bridge> {
    /// Has `draw` issue the commands that use the oldest filled slot, and gives the slot back to CUDA right
    /// behind them. It gets the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw<T>(&mut self, gpu: &mut Bridge, draw: impl FnOnce(usize, &F) -> Result<T>) -> Result<T> {
        self.draw_with(gpu, |gpu, sync, slot, RingTurn { slot: index, .. }| {
            let uses = uses([slot]);
            gpu.check(&uses)?;
            let Some(sync) = sync else { return draw(index, slot) };
            sync[index].acquire(&uses)?;
            let value = draw(index, slot)?;
            gpu.queue().begin_call()?;
            gpu.order_shader_stores();
            sync[index].release(&names(&uses)).map(|()| value)
        })
    }
}
