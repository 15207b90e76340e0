//! Ordering changes to the heap's sparse bindings with submissions.

use ash::vk;

use super::{Queue, State, TimelinePoint};
use crate::error::Result;

impl State {
    /// Has the next submission wait for a change to the bindings, which follows all earlier ones.
    fn wait_for_bindings(&mut self, change: TimelinePoint) {
        self.pending_waits.retain(|(timeline, _)| *timeline != change.0);
        self.pending_waits.push(change);
    }
}

impl Queue {
    /// The queue on which the bridge may bind sparse memory, if there is one.
    pub(crate) fn binding_queue(&self) -> Option<vk::Queue> {
        self.external_queue.as_ref().map_or(Some(self.device.host.queue), |external| external.binding_queue())
    }

    /// Calls `bind` while no other thread submits. The next submission waits for the point that it gives.
    pub(crate) fn bind_sparse(&self, bind: impl FnOnce() -> Result<TimelinePoint>) -> Result<()> {
        let state = &mut *self.state.lock();
        state.wait_for_bindings(self.note_loss(bind())?);
        Ok(())
    }

    /// Has the next submission free the heap's empty blocks. If they cannot be unbound now, a later one will.
    pub(super) fn unbind_retired(&self, state: &mut State) {
        let Some(heap) = self.heap.get() else { return };
        // SAFETY: the state's lock is held, and the blocks are kept until the queue has passed the wait.
        if let Ok(Some((unbound, blocks))) = self.note_loss(unsafe { heap.unbind_retired() }) {
            state.wait_for_bindings(unbound);
            self.pending_deletes.dropped.lock().extend(blocks);
        }
    }

    /// Whether blocks have become empty since the last submission.
    pub(super) fn has_retired_blocks(&self) -> bool {
        self.heap.get().is_some_and(|heap| heap.has_retired())
    }
}
