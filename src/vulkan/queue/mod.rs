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

use self::external::Delegate;
use self::loss::{Recovery, Side};
use super::device::{Call, Gpu, Owned};
use super::external::semaphore;
use crate::bridge::loss::LOOK_EVERY;
use crate::bridge::{Bin, Dropped};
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
pub(crate) type Point = (vk::Semaphore, u64);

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
    pub wait: Option<Point>,
    pub signal: Option<Point>,
    pub then: Submission<'a>,
}

pub struct Queue {
    pub(crate) gpu: Arc<Gpu>,
    pub timeout: Duration,
    pub(crate) delegate: Option<Arc<dyn Delegate>>,
    state: Mutex<State>,
    progress: Owned<vk::Semaphore>,
    bin: Bin,
    pub(crate) recovery: Arc<Recovery>,
}

struct State {
    commands: Vec<vk::CommandBuffer>,
    /// Whether the next command buffer was begun and never submitted.
    abandoned: bool,
    /// Waits not yet submitted. If their own batch fails they go with the next, so that CUDA is never overtaken.
    owed: SmallVec<[Point; 2]>,
    /// Under a delegate: submissions that raise the timeline for back-pressure, and have not been waited for.
    milestones: VecDeque<u64>,
    submitted: u64,
    completed: u64,
    retired: VecDeque<(u64, Dropped)>,
    _pool: Owned<vk::CommandPool>,
}

impl Queue {
    pub(crate) fn new(
        gpu: Arc<Gpu>,
        delegate: Option<Arc<dyn Delegate>>,
        cuda: Option<Arc<cuda::Context>>,
        timeout: Duration,
    ) -> Result<Arc<Self>> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER | vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(gpu.host.queue_family);
        // SAFETY: the family is the device's. The pool is destroyed only after `drain` has emptied the queue.
        let (pool, commands) = unsafe {
            let pool = Owned::new(&gpu, gpu.device().create_command_pool(&info, None).call("vkCreateCommandPool")?);
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(DEPTH as u32);
            (pool, gpu.device().allocate_command_buffers(&info).call("vkAllocateCommandBuffers")?)
        };
        let progress = semaphore::create(&gpu, SemaphoreKind::Timeline, false, "cuglass progress")?;
        let state = State {
            commands,
            abandoned: false,
            owed: SmallVec::new(),
            milestones: VecDeque::new(),
            submitted: 0,
            completed: 0,
            retired: VecDeque::new(),
            _pool: pool,
        };
        Ok(Arc::new(Self {
            recovery: Recovery::new(gpu.device(), cuda),
            gpu,
            timeout,
            delegate,
            state: Mutex::new(state),
            progress,
            bin: Bin::default(),
        }))
    }

    /// Fails once either side has been lost. Only the clearing up after the bridge goes on from there.
    pub(crate) fn check(&self) -> Result<()> {
        if self.bin.orphaned.load(Ordering::Relaxed) {
            Ok(())
        } else {
            self.recovery.loss.check().and(self.check_delegate())
        }
    }

    fn check_delegate(&self) -> Result<()> {
        self.delegate.as_ref().map_or(Ok(()), |delegate| delegate.check())
    }

    /// If a kernel has faulted, the queue stops waiting for the stream.
    fn look_at_cuda(&self) {
        if self.recovery.loss.has_faulted() {
            self.recovery.signal_for(Side::Cuda);
        }
    }

    /// Checks that the user's own work can go with a submission.
    pub(crate) fn check_takes(&self, then: &Submission<'_>) -> Result<()> {
        let is_empty =
            then.commands.len() + then.waits.len() + then.signals.len() == 0 && then.fence == vk::Fence::null();
        ensure!(is_empty || self.delegate.is_none(), RouteUnavailable, "this bridge's queue belongs to wgpu"; "submit your own work through wgpu");
        Ok(())
    }

    fn noted<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| self.recovery.loss.note(error)) {
            self.recovery.signal_for(Side::Vulkan);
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
        self.bin.release_passed();
        let state = &mut *self.state.lock();
        let number = state.submitted + 1;
        state.owed.extend(batch.wait.filter(|wait| !state.owed.contains(wait)));
        self.recovery.expect(number, &Batch { signal: None, ..batch });
        // Called once the commands are recorded: what has been dropped by then goes with this submission.
        let signals = |state: &mut State, periodic: bool| {
            let dropped = std::mem::take(&mut *self.bin.dropped.lock());
            if !dropped.is_empty() {
                state.retired.push_back((number, dropped));
            }
            let retires = state.retired.back().is_some_and(|(last, _)| *last == number);
            let progress = (tracked || periodic || retires).then_some((self.progress.raw, number));
            Few::from_iter(batch.signal.into_iter().chain(progress))
        };
        match &self.delegate {
            // Its owner submits nothing more, and what it has submitted may still be running.
            Some(delegate) if self.bin.orphaned.load(Ordering::Relaxed) && delegate.check().is_err() => {
                let (signals, _alone) = (signals(state, false), super::record::recorder::DRIVER.write());
                let submitted = self.submit_raw(&state.owed, None, &signals, batch.then);
                self.noted(submitted)?;
            }
            Some(delegate) => {
                let is_milestone = self.pace_delegate(state, number)?;
                let signals = signals(state, is_milestone);
                let has_commands = record.is_some();
                let mut record = |commands| record.take().map_or(Ok(()), |record| record(commands));
                // A delegate may fail after it has submitted, and may give up a device that is still running.
                state.submitted = number;
                if let Err(error) = delegate.submit(&state.owed, has_commands.then_some(&mut record), &signals) {
                    let retired = state.retired.pop_back_if(|(last, _)| *last == number);
                    self.bin.dropped.lock().extend(retired.into_iter().flat_map(|(_, dropped)| dropped));
                    let _ = self.noted(semaphore::value(&self.gpu, self.progress.raw));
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
                let submitted = self.submit_raw(&state.owed, Some(commands), &signals, batch.then);
                self.noted(submitted)?;
            }
        }
        self.recovery.expect(number, &batch);
        (state.submitted, state.abandoned) = (number, false);
        state.owed.clear();
        self.free_passed(state);
        Ok(number)
    }

    /// Waits while a delegate has too many submissions in flight, since each holds host memory. Says whether
    /// submission `number` must raise the timeline. A delegate's submissions can fail, so no fixed number does.
    fn pace_delegate(&self, state: &mut State, number: u64) -> Result<bool> {
        if let Some(&oldest) = state.milestones.front()
            && number - oldest >= DEPTH as u64
        {
            self.reach(state, oldest, "an earlier submission")?;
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
        let device = self.gpu.device();
        // Any value would do, but older validation layers stall on a wait for one that is never signalled exactly.
        self.reach(state, number.saturating_sub(DEPTH as u64).next_multiple_of(SIGNAL_EVERY), "an earlier submission")?;
        let commands = state.commands[number as usize % DEPTH];
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: this command buffer's last submission has completed, and the lock guards its pool.
        unsafe {
            if std::mem::replace(&mut state.abandoned, true) {
                self.noted(device.reset_command_buffer(commands, Default::default()).call("vkResetCommandBuffer"))?;
            }
            self.noted(device.begin_command_buffer(commands, &begin).call("vkBeginCommandBuffer"))?;
            record(commands)?;
            device.end_command_buffer(commands).call("vkEndCommandBuffer")?;
        }
        Ok(commands)
    }

    /// The state must be locked.
    fn submit_raw(
        &self,
        waits: &[Point],
        commands: Option<vk::CommandBuffer>,
        signals: &[Point],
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
        unsafe { self.gpu.device().queue_submit(self.gpu.host.queue, &[info], then.fence) }.call("vkQueueSubmit")
    }

    /// Waits for a submission. `what` names it in the error.
    pub(crate) fn wait(&self, number: u64, what: &str) -> Result<()> {
        let (state, start) = (&mut *self.state.lock(), Instant::now());
        while state.completed < number && start.elapsed() < SPIN && self.has_passed(number).is_ok_and(|passed| !passed)
        {
        }
        self.reach(state, number, what)?;
        self.free_passed(state);
        self.check()
    }

    /// Whether a tracked submission has completed. This takes no lock, and never waits.
    pub(crate) fn has_passed(&self, number: u64) -> Result<bool> {
        self.check()?;
        Ok(semaphore::value(&self.gpu, self.progress.raw)? >= number)
    }

    /// Waits for everything on the queue, and frees all that was dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        self.wait(self.mark()?, "the work on its queue")
    }

    /// Frees what the GPU has passed, and starts the same for what was dropped since the last submission.
    pub(crate) fn collect(&self) -> Result<()> {
        self.bin.release_passed();
        if !self.bin.dropped.lock().is_empty() {
            self.mark()?;
        }
        self.free_passed(&mut self.state.lock());
        self.check()
    }

    /// Makes calls on the raw queue, apart from the bridge's own on other threads.
    pub(crate) fn with_raw<T>(&self, calls: impl FnOnce(vk::Queue) -> T) -> T {
        let _state = self.state.lock();
        calls(self.gpu.host.queue)
    }

    fn reach(&self, state: &mut State, number: u64, what: &str) -> Result<()> {
        let mut start = None;
        while state.completed < number {
            let left = self.timeout.saturating_sub(start.get_or_insert_with(Instant::now).elapsed());
            let waited = semaphore::wait(&self.gpu, (self.progress.raw, number), left.min(LOOK_EVERY));
            match self.noted(waited)? {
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
            state.completed = semaphore::value(&self.gpu, self.progress.raw).unwrap_or(state.completed);
            self.recovery.forget_up_to(state.completed);
            let passed = state.retired.partition_point(|(number, _)| *number <= state.completed);
            state.retired.drain(..passed);
        }
    }
}

/// An object that outlives its owner until the queue has passed it.
pub(crate) type Retiring<T> = crate::bridge::Retiring<T, Queue>;
