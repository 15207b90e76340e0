//! The deletion queue for CUDA objects that cannot be freed without stopping the program.
//!
//! Freeing memory, an array or a semaphore waits for all the work in the context, on every stream, and until it
//! returns no thread can launch a kernel. So such objects are collected here, and freed together when there are many.
//!
//! A thread does that, at a moment when the context is idle if it can find one. CUDA's calls for finding one
//! invalidate any graph that is being captured. Unloading a module also waits for the whole context, and disturbs
//! neither launches nor captures, so the queue keeps a few empty modules to unload.

use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUmodule};
use parking_lot::Mutex;

use super::capture::{Relaxed, relax_capture_mode};
use super::context::Restore;
use super::driver::{cu, cu_get};
use super::exit::{self, unless_exiting};
use crate::error::{Result, ensure, retry};

/// The queue is flushed when it holds this much memory, or this many objects.
const MOST_BYTES: u64 = 256 << 20;
const MOST_OBJECTS: usize = 1024;
/// How often a flush waits for the context before it gives up on finding it idle.
const EMPTY_MODULES: usize = 3;
/// A context counts as idle if its work ends within this time.
const IDLE_WITHIN: Duration = Duration::from_millis(2);

/// Frees one object in the current context.
pub(super) type Free = Box<dyn FnOnce() + Send>;

struct Module(CUmodule);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}

impl Module {
    /// The module's context must be current.
    fn unload(self) {
        // SAFETY: the queue is the module's only owner, and is given only modules that the GPU has finished with.
        unsafe { sys::cuModuleUnload(self.0) };
    }
}

#[derive(Default)]
struct State {
    /// In the order in which they were dropped, which puts a mapping before its memory.
    objects: Vec<Free>,
    dropped_modules: Vec<Module>,
    empty_modules: Vec<Module>,
    bytes: u64,
    is_flush_started: bool,
}

/// What the queue and its threads share. Dropping it frees all that is left.
struct Backlog {
    context: ManuallyDrop<Arc<CudaContext>>,
    state: Mutex<State>,
    /// Held for the length of a flush.
    flushing: Mutex<()>,
}

impl Backlog {
    fn make_current(&self) -> Result<()> {
        // SAFETY: the backlog keeps the context alive.
        retry(|| unsafe { cu!(cuCtxSetCurrent(self.context.cu_ctx())) })
    }

    /// Waits for the context's work, up to a few times if more keeps coming. Says whether it found the context idle.
    fn wait_for_idle(&self) -> bool {
        loop {
            let Some(module) = self.state.lock().empty_modules.pop() else { return false };
            let start = Instant::now();
            unless_exiting(|| module.unload());
            if start.elapsed() < IDLE_WITHIN {
                return true;
            }
        }
    }

    /// Empties the queue, and returns the calls that free what it held.
    fn take(&self) -> Vec<Free> {
        let mut state = self.state.lock();
        state.bytes = 0;
        state.is_flush_started = false;
        let mut frees = std::mem::take(&mut state.objects);
        for module in state.dropped_modules.drain(..) {
            frees.push(Box::new(|| module.unload()));
        }
        frees
    }

    fn load_empty_modules(&self) {
        const PTX: &std::ffi::CStr = c".version 6.0\n.target sm_50\n.address_size 64\n";
        while self.state.lock().empty_modules.len() < EMPTY_MODULES {
            // SAFETY: the text is PTX, and ends in NUL.
            let Ok(module) = (unsafe { cu_get!(cuModuleLoadData(PTX.as_ptr().cast())) }) else { return };
            self.state.lock().empty_modules.push(Module(module));
        }
    }

    /// The body of a flush's thread. It sends on `found_idle` if it finds the context idle.
    fn flush(&self, found_idle: &Sender<()>, is_last: bool) {
        let _flushing = self.flushing.lock();
        let _ = unless_exiting(|| {
            relax_capture_mode()?;
            self.make_current()
        });
        if self.wait_for_idle() {
            let _ = found_idle.send(());
        }
        for free in self.take() {
            unless_exiting(free);
        }
        if !is_last {
            unless_exiting(|| self.load_empty_modules());
        }
    }

    /// Flushes on a thread. The channel gets a message if the context is found idle, and closes at the end.
    fn start_flush(self: Arc<Self>, is_last: bool) -> Result<Receiver<()>> {
        let (found_idle, progress) = mpsc::channel();
        let flush = move || {
            self.flush(&found_idle, is_last);
            unless_exiting(|| drop(self));
            drop(found_idle);
        };
        exit::spawn("cuglass free", flush).map(|()| progress)
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        let _restore = retry(Restore::current);
        let _relaxed = Relaxed::begin();
        if self.make_current().is_ok() {
            self.take().into_iter().for_each(|free| free());
            self.state.get_mut().empty_modules.drain(..).for_each(Module::unload);
        }
        // SAFETY: the field is not used again. cudarc's destructor makes the context current, which `_restore` undoes.
        unsafe { ManuallyDrop::drop(&mut self.context) }
    }
}

/// On an idle context a flush takes no longer than freeing on this thread would, so this waits for it. Memory is then
/// back when the caller returns. On a busy context the flush is left to itself.
fn wait_if_idle(progress: &Receiver<()>, timeout: Duration) {
    if progress.recv_timeout(IDLE_WITHIN).is_ok() {
        let _ = progress.recv_timeout(timeout);
    }
}

/// The deletion queue of one CUDA context. Dropping it starts the last flush.
pub(super) struct FreeQueue {
    backlog: ManuallyDrop<Arc<Backlog>>,
    /// The shortest timeout among the queue's users.
    timeout: Mutex<Duration>,
}

impl FreeQueue {
    /// The queue that all of cuglass shares in this context.
    pub fn of(context: &Arc<CudaContext>, timeout: Duration) -> Arc<Self> {
        static QUEUES: Mutex<Vec<(usize, Weak<FreeQueue>)>> = Mutex::new(Vec::new());
        let key = context.cu_ctx().addr();
        let mut queues = QUEUES.lock();
        queues.retain(|(_, queue)| queue.strong_count() > 0);
        let known = queues.iter().filter(|(known, _)| *known == key).find_map(|(_, queue)| queue.upgrade());
        if let Some(queue) = known {
            let mut shortest = queue.timeout.lock();
            *shortest = timeout.min(*shortest);
            drop(shortest);
            return queue;
        }
        let backlog =
            Backlog { context: ManuallyDrop::new(context.clone()), state: Mutex::default(), flushing: Mutex::new(()) };
        let queue = Arc::new(Self { backlog: ManuallyDrop::new(Arc::new(backlog)), timeout: Mutex::new(timeout) });
        queues.push((key, Arc::downgrade(&queue)));
        queue
    }

    /// Loads the empty modules, which waits for the context's work. The context must be current.
    pub fn prepare(&self) {
        if !self.backlog.state.lock().is_flush_started {
            self.backlog.load_empty_modules();
        }
    }

    /// Adds an object that holds this much memory.
    pub fn push(&self, free: Free, bytes: u64) {
        let mut state = self.backlog.state.lock();
        state.objects.push(free);
        state.bytes += bytes;
        let is_full = state.bytes >= MOST_BYTES || state.objects.len() >= MOST_OBJECTS;
        if !is_full || state.is_flush_started {
            return;
        }
        state.is_flush_started = true;
        drop(state);
        let timeout = *self.timeout.lock();
        match Arc::clone(&self.backlog).start_flush(false) {
            Ok(progress) => wait_if_idle(&progress, timeout),
            // The next object tries again.
            Err(_) => self.backlog.state.lock().is_flush_started = false,
        }
    }

    /// Adds a module.
    ///
    /// # Safety
    /// The module is this context's, nothing else unloads it, and the GPU has finished with it.
    pub unsafe fn push_module(&self, module: CUmodule) {
        self.backlog.state.lock().dropped_modules.push(Module(module));
    }

    /// Unloads the dropped modules. It is for a caller that is about to load one, and so waits for the context anyway.
    /// The context must be current.
    pub fn unload_modules(&self) {
        let modules = std::mem::take(&mut self.backlog.state.lock().dropped_modules);
        modules.into_iter().for_each(Module::unload);
    }

    /// Frees all that the queue holds, which waits for the context's work.
    pub fn flush(&self, timeout: Duration) -> Result<()> {
        let state = self.backlog.state.lock();
        let is_empty = state.objects.is_empty() && state.dropped_modules.is_empty();
        drop(state);
        if is_empty && !self.backlog.flushing.is_locked() {
            return Ok(());
        }
        let start = Instant::now();
        let progress = Arc::clone(&self.backlog).start_flush(false)?;
        loop {
            let outcome = progress.recv_timeout(timeout.saturating_sub(start.elapsed()));
            ensure!(outcome != Err(RecvTimeoutError::Timeout), Timeout,
                "CUDA frees memory only between kernels, and its streams were busy for {timeout:?}";
                "look for a kernel that never ends, or raise Options::timeout");
            if outcome.is_err() {
                return Ok(());
            }
        }
    }
}

impl Drop for FreeQueue {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let backlog = unsafe { ManuallyDrop::take(&mut self.backlog) };
        // If no thread starts, the backlog is dropped, and so freed, on this one.
        if let Ok(progress) = backlog.start_flush(true) {
            wait_if_idle(&progress, *self.timeout.get_mut());
        }
    }
}
