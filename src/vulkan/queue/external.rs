//! Submitting through a library that owns the queue, such as wgpu.

use std::collections::VecDeque;

use ash::vk;

use super::{Batch, IN_FLIGHT, Queue, SIGNAL_EVERY, State, TimelinePoint};
use crate::error::Result;
use crate::vulkan::external::semaphore;
use crate::vulkan::record::recorder::DRIVER;

/// Records the commands of one submission.
pub(crate) type RecordCommands<'a> = &'a mut dyn FnMut(vk::CommandBuffer) -> Result<()>;

/// Submits the bridge's commands, in place of the raw queue.
pub(crate) trait ExternalQueue: Send + Sync {
    /// Each submission sees all that earlier ones wrote, with no barrier.
    fn submit(
        &self,
        waits: &[TimelinePoint],
        record: Option<RecordCommands<'_>>,
        signals: &[TimelinePoint],
    ) -> Result<()>;

    /// A queue of the same family that the other library does not use, for binding sparse memory.
    fn binding_queue(&self) -> Option<vk::Queue>;

    /// Fails once a submission has found its device closed for good.
    fn check(&self) -> Result<()>;
}

/// Bounds an external queue's submissions in flight, since each holds host memory. Any of them can fail, so the ones
/// that signal the progress timeline cannot be fixed in advance.
#[derive(Default)]
pub(super) struct BackPressure {
    /// The submissions that signalled for this purpose and have not been waited for, oldest first.
    signalled: VecDeque<u64>,
}

impl BackPressure {
    /// The submission that must complete before submission `number`, if there is one.
    fn must_complete_before(&self, number: u64) -> Option<u64> {
        self.signalled.front().copied().filter(|oldest| number - oldest >= IN_FLIGHT)
    }

    fn must_signal(&self, number: u64) -> bool {
        number - self.signalled.back().unwrap_or(&0) >= SIGNAL_EVERY
    }
}

impl Queue {
    pub(super) fn submit_externally(
        &self,
        external: &dyn ExternalQueue,
        state: &mut State,
        batch: &Batch<'_>,
        tracked: bool,
        mut record: Option<impl FnOnce(vk::CommandBuffer) -> Result<()>>,
    ) -> Result<()> {
        let number = state.submitted + 1;
        if let Some(oldest) = state.back_pressure.must_complete_before(number) {
            self.wait_locked(state, oldest, "an earlier submission")?;
            state.back_pressure.signalled.pop_front();
        }
        let must_signal = state.back_pressure.must_signal(number);
        let signals = self.signals(state, batch, tracked || must_signal);
        let has_commands = record.is_some();
        let mut record_once = |commands| record.take().map_or(Ok(()), |record| record(commands));
        // The other library may fail after it has submitted, so the number is used up either way.
        state.submitted = number;
        if let Err(error) = external.submit(&state.pending_waits, has_commands.then_some(&mut record_once), &signals) {
            self.pending_deletes.dropped.lock().extend(state.in_flight.take_back(number));
            // It may also give up a device that is still running, so only the driver can say whether that is lost.
            let _ = self.note_loss(semaphore::value(&self.device, self.progress.raw));
            return Err(error);
        }
        if must_signal {
            state.back_pressure.signalled.push_back(number);
        }
        Ok(())
    }

    /// Signals on the raw queue, once the other library has given its device up. That library submits nothing more,
    /// but its earlier work may still be running, and what was dropped has to wait for that.
    pub(super) fn signal_behind_closed_queue(&self, state: &mut State, batch: &Batch<'_>, tracked: bool) -> Result<()> {
        let signals = self.signals(state, batch, tracked);
        // Several bridges may share the device, and each has only its own lock on the queue.
        let _one_bridge_at_a_time = DRIVER.write();
        self.submit_raw(state, None, &signals, batch)
    }
}

#[test]
fn submissions_in_flight_stay_bounded_when_some_fail() {
    let mut rng = fastrand::Rng::with_seed(9);
    let mut pressure = BackPressure::default();
    let mut completed = 0;
    for number in 1..2000 {
        if let Some(oldest) = pressure.must_complete_before(number) {
            completed = oldest;
            pressure.signalled.pop_front();
        }
        let succeeds = number % 5 == 0 || rng.bool();
        if pressure.must_signal(number) && succeeds {
            pressure.signalled.push_back(number);
        }
        assert!(number - completed <= IN_FLIGHT + SIGNAL_EVERY + 5, "{number} is far ahead of {completed}");
    }
}
