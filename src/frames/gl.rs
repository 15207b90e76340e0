//! Frames on the OpenGL bridge.

use super::{Display, Frame, Ring, RingTurn, uses};
use crate::bridge::{Graphics, subresource};
use crate::cuda::Marker;
use crate::error::{Result, persist};
use crate::gl::Bridge;
use crate::gl::external::semaphore::{Gate, names};
use crate::gl::queue::Queue;
use crate::kernel::args::{Use, Uses};

impl Display for Bridge {
    /// One for each slot, if all are in memory objects. Mapping makes CUDA wait for all earlier OpenGL work.
    type Gates = Vec<Gate>;
    /// The place in the bridge's stream after which the frames are CUDA's.
    type Receipt = Marker;

    fn open(&mut self, slots: &[Uses<Self>]) -> Result<Option<Vec<Gate>>> {
        self.queue().enter()?;
        if slots.iter().any(|slot| names(slot).iter().map(|names| names.len()).sum::<usize>() < slot.len()) {
            return Ok(None);
        }
        let gate =
            |slot: &Uses<Self>| self.objects()?.new_gate().and_then(|gate| gate.release(&names(slot)).map(|()| gate));
        slots.iter().map(gate).collect::<Result<_>>().map(Some)
    }

    fn before_fill(gates: &mut Vec<Gate>, turn: RingTurn) -> Result<()> {
        gates[turn.slot].enter()
    }

    fn after_fill(gates: &mut Vec<Gate>, turn: RingTurn) -> Result<()> {
        gates[turn.slot].leave()
    }

    /// The bridge's own stream does the waiting and the signalling, so the producer's is never held up.
    fn swap(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<Marker> {
        self.check(old).and_then(|()| self.check(new))?;
        let link = self.link()?.clone();
        let _current = link.context.enter()?;
        link.context.check_not_capturing()?;
        match link.shared {
            true => {
                // After a failure the producer gets the new frames again, so CUDA must have them.
                let swapped = self.take_back(new).and_then(|()| self.give(old));
                swapped.inspect_err(|_| _ = persist(|| self.give(new)))?
            }
            false => subresource::stage_out(self, new, true)?,
        }
        Marker::now(&link.context)
    }

    fn has_passed(_: &Queue, receipt: &Marker) -> Result<bool> {
        receipt.is_passed()
    }

    fn finish(&mut self) -> Result<()> {
        self.queue().enter()?;
        self.queue().finish()
    }
}

impl<F: Frame<Bridge>> Ring<F, Bridge> {
    /// Has `draw` issue the commands that use the oldest filled slot, and gives the slot back to CUDA right
    /// behind them. It gets the slot's index and its frame. If it fails, the slot stays filled.
    pub fn draw<T>(&mut self, gpu: &mut Bridge, draw: impl FnOnce(usize, &F) -> Result<T>) -> Result<T> {
        self.draw_with(gpu, |gpu, gates, slot, RingTurn { slot: index, .. }| {
            let uses = uses([slot]);
            gpu.check(&uses)?;
            let Some(gates) = gates else { return draw(index, slot) };
            gates[index].acquire(&uses)?;
            let value = draw(index, slot)?;
            gpu.queue().enter()?;
            gpu.order_shader_stores();
            gates[index].release(&names(&uses)).map(|()| value)
        })
    }
}
