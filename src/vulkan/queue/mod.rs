//! The bridge's submissions, and freeing objects once the GPU has passed them.
//!
//! Submissions are numbered, and some raise a timeline to their number. A dropped object is tied to the
//! next one, whose signal follows all earlier work on the queue, the user's included. CUDA needs no account of its own, since
//! the queue waits for the end of every hand-off.

pub(crate) mod barrier;
pub(crate) mod deletion;
pub(crate) mod external;
pub(crate) mod loss;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ash::vk;
use parking_lot::Mutex;
use smallvec::SmallVec;

use self::external::ExternalQueue;
use self::loss::{Recovery, Signaller};
use super::device::{Call, Device, Owned};
use super::external::semaphore;
use crate::bridge::loss::LOOK_EVERY;
use crate::bridge::{Dropped, PendingDeletes};
use crate::cuda::{self, SemaphoreKind};
use crate::error::{Result, ensure};

/// Submissions in flight before the next one waits.
const DEPTH: usize = 32;
/// A signal idles the GPU for microseconds, so a submission that nobody waits for raises the timeline
/// only this often.
const SIGNAL_EVERY: u64 = 16;

/// A wait polls for this long, since waking from a sleep takes longer than a small copy.
const SPIN: Duration = Duration::from_micros(300);

type Few<T> = SmallVec<[T; 8]>;

/// A timeline semaphore and a value of it.
pub(crate) type TimelinePoint = (vk::Semaphore, u64);

/// Work of your own for the bridge to submit: the contents of a `VkSubmitInfo`, and its fence.
/// The value that goes with a binary semaphore is ignored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Submission<'a> {
    /// Command buffers.
    pub commands: &'a [vk::CommandBuffer],
    /// Semaphores to wait for, each with its value and the stages that wait.
    pub waits: &'a [(vk::Semaphore, u64, vk::PipelineStageFlags)],
    /// Semaphores to signal afterward, each with its value.
    pub signals: &'a [(vk::Semaphore, u64)],
    /// A fence to signal afterward, or null.
    pub fence: vk::Fence,
}

/// What goes with one of the bridge's command buffers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Batch<'a> {
    pub wait: Option<TimelinePoint>,
    pub signal: Option<TimelinePoint>,
    pub then: Submission<'a>,
}

pub struct Queue {
    pub(crate) device: Arc<Device>,
    pub timeout: Duration,
    pub(crate) external_queue: Option<Arc<dyn ExternalQueue>>,
    state: Mutex<State>,
    progress: Owned<vk::Semaphore>,
    pending_deletes: PendingDeletes,
    pub(crate) recovery: Arc<Recovery>,
}

struct State {
    commands: Vec<vk::CommandBuffer>,
    /// Whether the next command buffer was begun and never submitted.
    abandoned: bool,
    /// Waits not yet submitted. If their own batch fails they go with the next, so that CUDA is never overtaken.
    pending_waits: SmallVec<[TimelinePoint; 2]>,
    /// Under a delegate: submissions that raise the timeline for back-pressure, and have not been waited for.
    milestones: VecDeque<u64>,
    submitted: u64,
    completed: u64,
    retired: VecDeque<(u64, Dropped)>,
    _pool: Owned<vk::CommandPool>,
}

impl Queue {
    pub(crate) fn new(
        device: Arc<Device>,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        cuda: Option<Arc<cuda::Context>>,
        timeout: Duration,
    ) -> Result<Arc<Self>> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER | vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(device.host.queue_family);
        // SAFETY: the family is the device's. The pool is destroyed only after `drain` has emptied the queue.
        let (pool, commands) = unsafe {
            let pool = Owned::new(&device, device.raw().create_command_pool(&info, None).call("vkCreateCommandPool")?);
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(DEPTH as u32);
            (pool, device.raw().allocate_command_buffers(&info).call("vkAllocateCommandBuffers")?)
        };
        let progress = semaphore::create(&device, SemaphoreKind::Timeline, false, "cuglass progress")?;
        let state = State {
            commands,
            abandoned: false,
            pending_waits: SmallVec::new(),
            milestones: VecDeque::new(),
            submitted: 0,
            completed: 0,
            retired: VecDeque::new(),
            _pool: pool,
        };
        Ok(Arc::new(Self {
            recovery: Recovery::new(device.raw(), cuda),
            device,
            timeout,
            external_queue,
            state: Mutex::new(state),
            progress,
            pending_deletes: PendingDeletes::default(),
        }))
    }

    /// Fails once either side has been lost. Only the clearing up after the bridge goes on from there.
    pub(crate) fn check(&self) -> Result<()> {
        if self.pending_deletes.is_closed.load(Ordering::Relaxed) {
            Ok(())
        } else {
            self.recovery.loss.check().and(self.check_external_queue())
        }
    }

    fn check_external_queue(&self) -> Result<()> {
        self.external_queue.as_ref().map_or(Ok(()), |external_queue| external_queue.check())
    }

    /// If a kernel has faulted, the queue stops waiting for the stream.
    fn look_at_cuda(&self) {
        if self.recovery.loss.has_faulted() {
            self.recovery.signal_for(Signaller::Cuda);
        }
    }

    /// Checks that the user's own work can go with a submission.
    pub(crate) fn check_takes(&self, then: &Submission<'_>) -> Result<()> {
        let is_empty =
            then.commands.len() + then.waits.len() + then.signals.len() == 0 && then.fence == vk::Fence::null();
        ensure!(is_empty || self.external_queue.is_none(), RouteUnavailable, "this bridge's queue belongs to wgpu"; "submit your own work through wgpu");
        Ok(())
    }

    fn note_loss<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| self.recovery.loss.note(error)) {
            self.recovery.signal_for(Signaller::Vulkan);
        }
        result
    }

    /// Submits what `record` records.
    pub(crate) fn submit(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.submit_with(Batch::default(), record)
    }

    /// Like `submit`, with semaphores and the user's work in the same batch.
    pub(crate) fn submit_with(
        &self,
        batch: Batch<'_>,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.enqueue(batch, false, Some(record)).map(drop)
    }

    /// Like `submit`, and returns a number to `wait` for.
    pub(crate) fn submit_tracked(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<u64> {
        self.enqueue(Batch::default(), true, Some(record))
    }

    /// Returns a number to `wait` for, behind all that has been submitted.
    pub(crate) fn mark(&self) -> Result<u64> {
        self.enqueue(Batch::default(), true, None::<fn(_) -> _>)
    }

    /// The general form: the number is one to `wait` for only if `tracked`.
    pub(crate) fn enqueue(
        &self,
        batch: Batch<'_>,
        tracked: bool,
        mut record: Option<impl FnOnce(vk::CommandBuffer) -> Result<()>>,
    ) -> Result<u64> {
        self.check().and_then(|()| self.check_takes(&batch.then))?;
        self.pending_deletes.release_passed();
        let state = &mut *self.state.lock();
        let number = state.submitted + 1;
        state.pending_waits.extend(batch.wait.filter(|wait| !state.pending_waits.contains(wait)));
        self.recovery.expect(number, &Batch { signal: None, ..batch });
        // Called once the commands are recorded: what has been dropped by then goes with this submission.
        let signals = |state: &mut State, periodic: bool| {
            let dropped = std::mem::take(&mut *self.pending_deletes.dropped.lock());
            if !dropped.is_empty() {
                state.retired.push_back((number, dropped));
            }
            let retires = state.retired.back().is_some_and(|(last, _)| *last == number);
            let progress = (tracked || periodic || retires).then_some((self.progress.raw, number));
            Few::from_iter(batch.signal.into_iter().chain(progress))
        };
        match &self.external_queue {
            // Its owner submits nothing more, and what it has submitted may still be running.
            Some(external_queue)
                if self.pending_deletes.is_closed.load(Ordering::Relaxed) && external_queue.check().is_err() =>
            {
                let (signals, _alone) = (signals(state, false), super::record::recorder::DRIVER.write());
                let submitted = self.submit_raw(&state.pending_waits, None, &signals, batch.then);
                self.note_loss(submitted)?;
            }
            Some(external_queue) => {
                let is_milestone = self.pace_external_queue(state, number)?;
                let signals = signals(state, is_milestone);
                let has_commands = record.is_some();
                let mut record = |commands| record.take().map_or(Ok(()), |record| record(commands));
                // A delegate may fail after it has submitted, and may give up a device that is still running.
                state.submitted = number;
                if let Err(error) =
                    external_queue.submit(&state.pending_waits, has_commands.then_some(&mut record), &signals)
                {
                    let retired = state.retired.pop_back_if(|(last, _)| *last == number);
                    self.pending_deletes.dropped.lock().extend(retired.into_iter().flat_map(|(_, dropped)| dropped));
                    let _ = self.note_loss(semaphore::value(&self.device, self.progress.raw));
                    return Err(error);
                }
                if is_milestone {
                    state.milestones.push_back(number);
                }
            }
            None => {
                let commands =
                    self.record(state, number, |commands| record.map_or(Ok(()), |record| record(commands)))?;
                let signals = signals(state, number.is_multiple_of(SIGNAL_EVERY));
                let submitted = self.submit_raw(&state.pending_waits, Some(commands), &signals, batch.then);
                self.note_loss(submitted)?;
            }
        }
        self.recovery.expect(number, &batch);
        (state.submitted, state.abandoned) = (number, false);
        state.pending_waits.clear();
        self.free_passed(state);
        Ok(number)
    }

    /// Waits while a delegate has too many submissions in flight, since each holds host memory. Says whether
    /// submission `number` must raise the timeline. A delegate's submissions can fail, so no fixed number does.
    fn pace_external_queue(&self, state: &mut State, number: u64) -> Result<bool> {
        if let Some(&oldest) = state.milestones.front()
            && number - oldest >= DEPTH as u64
        {
            self.wait_locked(state, oldest, "an earlier submission")?;
            state.milestones.pop_front();
        }
        Ok(number - state.milestones.back().unwrap_or(&0) >= SIGNAL_EVERY)
    }

    /// Fills the command buffer of submission `number`.
    fn record(
        &self,
        state: &mut State,
        number: u64,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<vk::CommandBuffer> {
        let device = self.device.raw();
        // Any value would do, but older validation layers stall on a wait for one that is never signalled exactly.
        self.wait_locked(
            state,
            number.saturating_sub(DEPTH as u64).next_multiple_of(SIGNAL_EVERY),
            "an earlier submission",
        )?;
        let commands = state.commands[number as usize % DEPTH];
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: this command buffer's last submission has completed, and the lock guards its pool.
        unsafe {
            if std::mem::replace(&mut state.abandoned, true) {
                self.note_loss(device.reset_command_buffer(commands, Default::default()).call("vkResetCommandBuffer"))?;
            }
            self.note_loss(device.begin_command_buffer(commands, &begin).call("vkBeginCommandBuffer"))?;
            record(commands)?;
            device.end_command_buffer(commands).call("vkEndCommandBuffer")?;
        }
        Ok(commands)
    }

    /// The state must be locked.
    fn submit_raw(
        &self,
        waits: &[TimelinePoint],
        commands: Option<vk::CommandBuffer>,
        signals: &[TimelinePoint],
        then: Submission<'_>,
    ) -> Result<()> {
        let waits = waits.iter().map(|&(semaphore, value)| (semaphore, value, vk::PipelineStageFlags::ALL_COMMANDS));
        let (waits, wait_values, stages): (Few<_>, Few<_>, Few<_>) = waits.chain(then.waits.iter().copied()).collect();
        let (signals, signal_values): (Few<_>, Few<_>) = signals.iter().chain(then.signals).copied().unzip();
        let commands: Few<_> = commands.iter().chain(then.commands).copied().collect();
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let info = vk::SubmitInfo::default()
            .wait_dst_stage_mask(&stages)
            .wait_semaphores(&waits)
            .command_buffers(&commands)
            .signal_semaphores(&signals)
            .push_next(&mut values);
        // SAFETY: `attach` grants the use of the queue, and the lock keeps the bridge's threads apart.
        // The user's part comes only from `unsafe` calls that vouch for it.
        unsafe { self.device.raw().queue_submit(self.device.host.queue, &[info], then.fence) }.call("vkQueueSubmit")
    }

    /// Waits for a submission. `what` names it in the error.
    pub(crate) fn wait(&self, number: u64, what: &str) -> Result<()> {
        let (state, start) = (&mut *self.state.lock(), Instant::now());
        while state.completed < number && start.elapsed() < SPIN && self.has_passed(number).is_ok_and(|passed| !passed)
        {
        }
        self.wait_locked(state, number, what)?;
        self.free_passed(state);
        self.check()
    }

    /// Whether a tracked submission has completed. This takes no lock, and never waits.
    pub(crate) fn has_passed(&self, number: u64) -> Result<bool> {
        self.check()?;
        Ok(semaphore::value(&self.device, self.progress.raw)? >= number)
    }

    /// Waits for everything on the queue, and frees all that was dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        self.wait(self.mark()?, "the work on its queue")
    }

    /// Frees what the GPU has passed, and starts the same for what was dropped since the last submission.
    pub(crate) fn collect(&self) -> Result<()> {
        self.pending_deletes.release_passed();
        if !self.pending_deletes.dropped.lock().is_empty() {
            self.mark()?;
        }
        self.free_passed(&mut self.state.lock());
        self.check()
    }

    /// Makes calls on the raw queue, apart from the bridge's own on other threads.
    pub(crate) fn with_raw<T>(&self, calls: impl FnOnce(vk::Queue) -> T) -> T {
        let _state = self.state.lock();
        calls(self.device.host.queue)
    }

    fn wait_locked(&self, state: &mut State, number: u64, what: &str) -> Result<()> {
        let mut start = None;
        while state.completed < number {
            let left = self.timeout.saturating_sub(start.get_or_insert_with(Instant::now).elapsed());
            let waited = semaphore::wait(&self.device, (self.progress.raw, number), left.min(LOOK_EVERY));
            match self.note_loss(waited)? {
                Some(reached) => state.completed = reached,
                None => {
                    self.look_at_cuda();
                    self.check()?;
                    ensure!(left > LOOK_EVERY, Timeout, "the Vulkan device did not finish {what} within {:?}", self.timeout;
                        "look for a kernel or shader that never ends, or raise Options::timeout");
                }
            }
        }
        Ok(())
    }

    fn free_passed(&self, state: &mut State) {
        if !state.retired.is_empty() {
            state.completed = semaphore::value(&self.device, self.progress.raw).unwrap_or(state.completed);
            self.recovery.forget_up_to(state.completed);
            let passed = state.retired.partition_point(|(number, _)| *number <= state.completed);
            state.retired.drain(..passed);
        }
    }
}

/// An object that outlives its owner until the queue has passed it.
pub(crate) type DeferredDrop<T> = crate::bridge::DeferredDrop<T, Queue>;
