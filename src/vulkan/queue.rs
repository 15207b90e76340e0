//! The bridge's submissions, and freeing objects once the GPU has passed them.
//!
//! Submissions are numbered, and some raise a timeline to their number. A dropped object is tied to the
//! next one, whose signal follows all earlier work on the queue, the user's included. CUDA needs no account of its own, since
//! the queue waits for the end of every hand-off.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::gpu::{Call, Gpu, Owned};
use super::semaphore;
use crate::cuda::SemaphoreKind;
use crate::error::{ErrorKind, Result, error};

/// Submissions in flight before the next one waits.
const DEPTH: usize = 32;
/// A signal idles the GPU for microseconds, so a submission that nobody waits for raises the timeline
/// only this often.
const SIGNAL_EVERY: u64 = 16;

type Dropped = Vec<Box<dyn Send>>;

/// A timeline semaphore and a value of it.
pub(crate) type Point = (vk::Semaphore, u64);

pub(crate) struct Queue {
    pub gpu: Arc<Gpu>,
    pub timeout: Duration,
    state: Mutex<State>,
    dropped: Mutex<Dropped>,
    /// Set when the bridge is gone, so that no later submission will free what is dropped.
    orphaned: AtomicBool,
}

struct State {
    commands: Vec<vk::CommandBuffer>,
    /// Whether the next command buffer was begun and never submitted.
    abandoned: bool,
    submitted: u64,
    completed: u64,
    retired: VecDeque<(u64, Dropped)>,
    progress: Owned<vk::Semaphore>,
    _pool: Owned<vk::CommandPool>,
}

impl Queue {
    pub fn new(gpu: Arc<Gpu>, timeout: Duration) -> Result<Arc<Self>> {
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
            submitted: 0,
            completed: 0,
            retired: VecDeque::new(),
            progress,
            _pool: pool,
        };
        Ok(Arc::new(Self { gpu, timeout, state: Mutex::new(state), dropped: Mutex::default(), orphaned: false.into() }))
    }

    /// Submits what `record` records.
    pub fn submit(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.submit_between(None, None, record)
    }

    /// Like `submit`, after one point of a timeline and before another.
    pub fn submit_between(
        &self,
        wait: Option<Point>,
        signal: Option<Point>,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.enqueue(wait, signal, false, record).map(drop)
    }

    /// Like `submit`, and returns a number to `wait` for.
    pub fn submit_tracked(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<u64> {
        self.enqueue(None, None, true, record)
    }

    fn enqueue(
        &self,
        wait: Option<Point>,
        signal: Option<Point>,
        tracked: bool,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<u64> {
        let device = self.gpu.device();
        let state = &mut *self.state.lock();
        let number = state.submitted + 1;
        self.reach(state, number.saturating_sub(DEPTH as u64), "an earlier submission")?;
        let commands = [state.commands[number as usize % DEPTH]];
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: this command buffer's last submission has completed, and the lock guards its pool.
        unsafe {
            if std::mem::replace(&mut state.abandoned, true) {
                device.reset_command_buffer(commands[0], Default::default()).call("vkResetCommandBuffer")?;
            }
            device.begin_command_buffer(commands[0], &begin).call("vkBeginCommandBuffer")?;
            record(commands[0])?;
            device.end_command_buffer(commands[0]).call("vkEndCommandBuffer")?;
        }

        let dropped = std::mem::take(&mut *self.dropped.lock());
        let tracked = tracked || !dropped.is_empty() || number.is_multiple_of(SIGNAL_EVERY);
        if !dropped.is_empty() {
            state.retired.push_back((number, dropped));
        }
        type Few<T> = SmallVec<[T; 2]>;
        let (waits, wait_values): (Few<_>, Few<_>) = wait.into_iter().unzip();
        let (signals, signal_values): (Few<_>, Few<_>) =
            signal.into_iter().chain(tracked.then_some((state.progress.raw, number))).unzip();
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let info = vk::SubmitInfo::default()
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
            .wait_semaphores(&waits)
            .command_buffers(&commands)
            .signal_semaphores(&signals)
            .push_next(&mut values);
        // SAFETY: `attach` grants the use of the queue, and the lock keeps the bridge's threads apart.
        unsafe { device.queue_submit(self.gpu.host.queue, &[info], vk::Fence::null()) }.call("vkQueueSubmit")?;
        (state.submitted, state.abandoned) = (number, false);
        self.free_passed(state);
        Ok(number)
    }

    /// Waits for a submission. `what` names it in the error.
    pub fn wait(&self, number: u64, what: &str) -> Result<()> {
        let state = &mut *self.state.lock();
        self.reach(state, number, what)?;
        self.free_passed(state);
        Ok(())
    }

    /// Waits for everything on the queue, and frees all that was dropped.
    pub fn finish(&self) -> Result<()> {
        self.wait(self.submit_tracked(|_| Ok(()))?, "the work on its queue")
    }

    /// Frees what the GPU has passed, and starts the same for what was dropped since the last submission.
    pub fn collect(&self) -> Result<()> {
        if !self.dropped.lock().is_empty() {
            self.submit(|_| Ok(()))?;
        }
        self.wait(0, "")
    }

    fn reach(&self, state: &mut State, number: u64, what: &str) -> Result<()> {
        if state.completed < number {
            let reached = semaphore::wait(&self.gpu, (state.progress.raw, number), self.timeout)?;
            state.completed = reached.ok_or_else(|| {
                error!(Timeout, "the Vulkan device did not finish {what} within {:?}", self.timeout;
                    "look for a kernel or shader that never ends, or raise Options::timeout")
            })?;
        }
        Ok(())
    }

    fn free_passed(&self, state: &mut State) {
        if !state.retired.is_empty() {
            state.completed = semaphore::value(&self.gpu, state.progress.raw).unwrap_or(state.completed);
            let passed = state.retired.partition_point(|(number, _)| *number <= state.completed);
            state.retired.drain(..passed);
        }
    }

    /// Called as the bridge goes. From then on, dropping an object waits for the GPU.
    pub fn orphan(self: &Arc<Self>) {
        self.orphaned.store(true, Ordering::SeqCst);
        // A lost device runs nothing, so its objects may go. One that is only late keeps them all for ever.
        if let Err(error) = self.finish()
            && error.kind() != ErrorKind::DeviceLost
        {
            log::error!("leaking GPU objects that may be in use: {error}");
            std::mem::forget(self.clone());
        }
    }
}

/// An object that outlives its owner until the queue has passed it.
pub struct Retiring<T: Send + 'static> {
    object: ManuallyDrop<T>,
    pub(crate) queue: Arc<Queue>,
}

impl<T: Send + 'static> Retiring<T> {
    /// The object must hold no `Retiring` itself.
    pub(crate) fn new(queue: &Arc<Queue>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), queue: queue.clone() }
    }

    /// Checks that the object belongs to this queue's bridge. `what` names it in the error.
    pub(crate) fn on(&self, queue: &Arc<Queue>, what: &str) -> Result<&T> {
        match Arc::ptr_eq(&self.queue, queue) {
            true => Ok(self),
            false => Err(error!(ForeignResource, "the {what} belongs to another bridge";
                "make kernels, images and buffers on the bridge that uses them")),
        }
    }
}

impl<T: Send + 'static> Deref for Retiring<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Send + 'static> Drop for Retiring<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let object = unsafe { ManuallyDrop::take(&mut self.object) };
        self.queue.dropped.lock().push(Box::new(object));
        if self.queue.orphaned.load(Ordering::SeqCst) {
            self.queue.orphan();
        }
    }
}
