//! The host's waits for the progress timeline.

use std::time::{Duration, Instant};

use super::{Queue, State};
use crate::bridge::DeletionQueue;
use crate::bridge::loss::LOOK_EVERY;
use crate::error::{Result, ensure};
use crate::vulkan::external::semaphore;

/// A wait polls for this long, since waking from a sleep takes longer than a small copy.
const SPIN: Duration = Duration::from_micros(300);

impl Queue {
    /// Whether a tracked submission has completed. This takes no lock, and never waits.
    pub(crate) fn has_passed(&self, number: u64) -> Result<bool> {
        self.check()?;
        Ok(semaphore::value(&self.device, self.progress.raw)? >= number)
    }

    /// Waits for a tracked submission. `what` names it in the error.
    pub(crate) fn wait(&self, number: u64, what: &str) -> Result<()> {
        let state = &mut *self.state.lock();
        let start = Instant::now();
        while state.completed < number && start.elapsed() < SPIN && matches!(self.has_passed(number), Ok(false)) {
            std::hint::spin_loop();
        }
        self.wait_locked(state, number, what)?;
        self.free_passed(state);
        self.check()
    }

    /// Waits for everything on the queue, and frees all that was dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        self.wait(self.mark()?, "the work on its queue")?;
        if self.has_retired_blocks() {
            self.wait(self.mark()?, "unbinding memory")?;
        }
        Ok(())
    }

    /// Sleeps until a submission has completed, and looks for a fault in CUDA now and then.
    pub(super) fn wait_locked(&self, state: &mut State, number: u64, what: &str) -> Result<()> {
        if state.completed >= number {
            return Ok(());
        }
        let start = Instant::now();
        loop {
            let left = self.timeout.saturating_sub(start.elapsed());
            let waited = semaphore::wait(&self.device, (self.progress.raw, number), left.min(LOOK_EVERY));
            if let Some(reached) = self.note_loss(waited)? {
                state.completed = reached;
                return Ok(());
            }
            self.look_for_loss();
            self.check()?;
            ensure!(left > LOOK_EVERY, Timeout, "the Vulkan device did not finish {what} within {:?}", self.timeout;
                "look for a kernel or shader that never ends, or raise Options::timeout");
        }
    }
}
