//! The bridge's submissions.
//!
//! Submissions are numbered. A tracked one signals the progress timeline with its number, and can be waited for.

pub(crate) mod barrier;
mod batch;
mod commands;
mod deletion;
pub(crate) mod external;
pub(crate) mod lock;
mod loss;
mod sparse;
mod wait;

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;
use smallvec::SmallVec;

use self::batch::Few;
pub use self::batch::Submission;
pub(crate) use self::batch::{Batch, TimelinePoint};
use self::commands::CommandRing;
use self::deletion::InFlightDeletes;
use self::external::{BackPressure, ExternalQueue};
use self::loss::{Recovery, Signaller};
use super::device::{Call, Device, Owned};
use super::external::semaphore;
use super::heap::Heap;
use crate::bridge::{self, DeletionQueue, PendingDeletes};
use crate::cuda::{self, SemaphoreKind};
use crate::error::Result;

/// Submissions in flight before the next one waits.
const IN_FLIGHT: u64 = 32;
/// A signal idles the GPU for microseconds, so among untracked submissions only one in this many signals.
const SIGNAL_EVERY: u64 = 16;

/// An object that outlives its owner until the queue has passed it.
pub(crate) type DeferredDrop<T> = bridge::DeferredDrop<T, Queue>;

pub struct Queue {
    pub(crate) device: Arc<Device>,
    timeout: Duration,
    /// Present if another library owns the `VkQueue`.
    pub(crate) external_queue: Option<Arc<dyn ExternalQueue>>,
    state: Mutex<State>,
    progress: Owned<vk::Semaphore>,
    pending_deletes: PendingDeletes,
    pub(crate) recovery: Arc<Recovery>,
    /// Submissions give its empty blocks back.
    pub(crate) heap: OnceLock<Heap>,
}

/// Its lock also keeps the bridge's threads apart on the `VkQueue`.
struct State {
    /// The number of the last submission, and of the last that is known to have completed.
    submitted: u64,
    completed: u64,
    /// Waits not yet submitted. If their own batch fails they go with the next, so that CUDA is never overtaken.
    pending_waits: SmallVec<[TimelinePoint; 2]>,
    back_pressure: BackPressure,
    in_flight: InFlightDeletes,
    commands: CommandRing,
}

impl Queue {
    pub(crate) fn new(
        device: Arc<Device>,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        cuda: Option<Arc<cuda::Context>>,
        timeout: Duration,
    ) -> Result<Arc<Self>> {
        let state = State {
            submitted: 0,
            completed: 0,
            pending_waits: SmallVec::new(),
            back_pressure: BackPressure::default(),
            in_flight: InFlightDeletes::default(),
            commands: CommandRing::new(&device)?,
        };
        Ok(Arc::new(Self {
            progress: semaphore::create(&device, SemaphoreKind::Timeline, false, "cuglass progress")?,
            recovery: Recovery::new(device.raw(), cuda),
            device,
            timeout,
            external_queue,
            state: Mutex::new(state),
            pending_deletes: PendingDeletes::default(),
            heap: OnceLock::new(),
        }))
    }

    /// Submits what `record` records.
    pub(crate) fn submit(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.submit_with(Batch::default(), record)
    }

    /// Submits what `record` records, with semaphores and the user's work in the same batch.
    pub(crate) fn submit_with(
        &self,
        batch: Batch<'_>,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.enqueue(batch, false, Some(record)).map(drop)
    }

    /// Submits what `record` records, and returns a number to `wait` for.
    pub(crate) fn submit_tracked(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<u64> {
        self.enqueue(Batch::default(), true, Some(record))
    }

    /// Returns a number to `wait` for, behind all that has been submitted.
    pub(crate) fn mark(&self) -> Result<u64> {
        self.enqueue(Batch::default(), true, None::<fn(_) -> _>)
    }

    /// Submits a batch, and returns its number, which is one to `wait` for only if `tracked`.
    pub(crate) fn enqueue(
        &self,
        batch: Batch<'_>,
        tracked: bool,
        record: Option<impl FnOnce(vk::CommandBuffer) -> Result<()>>,
    ) -> Result<u64> {
        self.check()?;
        self.pending_deletes.release_passed();
        let state = &mut *self.state.lock();
        let number = state.submitted + 1;
        if let Some(wait) = batch.wait {
            // CUDA's signal has been issued, so it is noted even if this batch fails.
            self.recovery.expect(number, wait, Signaller::Cuda);
            if !state.pending_waits.contains(&wait) {
                state.pending_waits.push(wait);
            }
        }
        self.unbind_retired(state);
        match &self.external_queue {
            None => self.submit_directly(state, &batch, tracked, record)?,
            Some(external) if self.is_closed() && external.check().is_err() => {
                self.signal_behind_closed_queue(state, &batch, tracked)?;
            }
            Some(external) => self.submit_externally(&**external, state, &batch, tracked, record)?,
        }
        if let Some(signal) = batch.signal {
            self.recovery.expect(number, signal, Signaller::Vulkan);
        }
        state.submitted = number;
        state.pending_waits.clear();
        self.free_passed(state);
        Ok(number)
    }

    /// Fills one of the bridge's own command buffers, and submits it to the raw queue.
    fn submit_directly(
        &self,
        state: &mut State,
        batch: &Batch<'_>,
        tracked: bool,
        record: Option<impl FnOnce(vk::CommandBuffer) -> Result<()>>,
    ) -> Result<()> {
        let number = state.submitted + 1;
        self.wait_locked(state, commands::must_complete_before(number), "an earlier submission")?;
        // SAFETY: that submission has just been waited for.
        let commands = self.note_loss(unsafe { state.commands.begin(number) })?;
        if let Some(record) = record {
            record(commands)?;
        }
        // SAFETY: the command buffer is recording, and the state's lock guards its pool.
        unsafe { self.device.raw().end_command_buffer(commands) }.call("vkEndCommandBuffer")?;
        let signals = self.signals(state, batch, tracked || number.is_multiple_of(SIGNAL_EVERY));
        self.submit_raw(state, Some(commands), &signals, batch)?;
        state.commands.note_submitted();
        Ok(())
    }

    /// What the next submission signals. All that has been dropped so far is tied to it, which makes it tracked.
    fn signals(&self, state: &mut State, batch: &Batch<'_>, tracked: bool) -> Few<TimelinePoint> {
        let number = state.submitted + 1;
        let dropped = std::mem::take(&mut *self.pending_deletes.dropped.lock());
        let frees_objects = state.in_flight.tie_to(number, dropped);
        let progress = (tracked || frees_objects).then_some((self.progress.raw, number));
        batch.signal.into_iter().chain(progress).collect()
    }

    fn submit_raw(
        &self,
        state: &mut State,
        commands: Option<vk::CommandBuffer>,
        signals: &[TimelinePoint],
        batch: &Batch<'_>,
    ) -> Result<()> {
        // SAFETY: `attach` grants the use of the queue, and the state's lock keeps the bridge's threads apart.
        // The user's part comes only from `unsafe` calls that vouch for it.
        self.note_loss(unsafe { batch::submit(&self.device, &state.pending_waits, commands, signals, batch.then) })
    }

    fn is_closed(&self) -> bool {
        self.pending_deletes.is_closed.load(Ordering::Relaxed)
    }

    fn check_external_queue(&self) -> Result<()> {
        self.external_queue.as_ref().map_or(Ok(()), |external| external.check())
    }

    /// Passes on the result of a Vulkan call. If the device is lost, CUDA stops waiting for it.
    fn note_loss<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| self.recovery.loss.note(error)) {
            self.recovery.signal_for(Signaller::Vulkan);
        }
        result
    }
}
