//! The user's stream and context.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, CudaStream, sys};

use super::Owned;
use super::capture::{CAPTURE, Relaxed, check_not_capturing, is_capturing};
use super::deletion::FreeQueue;
use super::driver::{self, DeviceInfo, check_ready, cu, cu_get};
use crate::error::{ErrorKind, Result, ensure, finally, retry};

/// The longest that the host waits for the GPU, where no options say otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A stream, and through it a context. No method leaves the thread's current context changed.
pub struct Context {
    stream: ManuallyDrop<Arc<CudaStream>>,
    pub device: Arc<DeviceInfo>,
    /// The longest that the host waits for the stream.
    pub timeout: Duration,
    pub(super) deletions: Arc<FreeQueue>,
}

impl Context {
    pub fn new(stream: Arc<CudaStream>, timeout: Duration) -> Result<Arc<Self>> {
        let device = Arc::new(DeviceInfo::of(stream.context().ordinal())?);
        let deletions = FreeQueue::of(stream.context(), timeout);
        Ok(Arc::new(Self { stream: ManuallyDrop::new(stream), device, timeout, deletions }))
    }

    /// [`Context::new`] for a bridge, whose drops must not wait. The first in a context waits for that context's work.
    pub fn for_bridge(stream: Arc<CudaStream>, timeout: Duration) -> Result<Arc<Self>> {
        let context = Self::new(stream, timeout)?;
        let current = context.enter_relaxed()?;
        context.deletions.prepare();
        drop(current);
        Ok(context)
    }

    /// The same context with another of its streams.
    pub fn with_stream(&self, stream: Arc<CudaStream>) -> Result<Self> {
        self.check_owns(&stream, "stream")?;
        Ok(Self {
            stream: ManuallyDrop::new(stream),
            device: self.device.clone(),
            timeout: self.timeout,
            deletions: self.deletions.clone(),
        })
    }

    /// The same context with each thread's default stream. In a primary context, cudarc keeps no track of slices on that
    /// stream. That takes a second `CudaContext` value, which no other kind of context can have.
    pub fn untracked_per_thread_stream(&self) -> Result<Self> {
        let _restore = Restore::current()?;
        let own = self.stream.context();
        if !own.is_primary() {
            return self.with_stream(own.per_thread_stream());
        }
        let second = CudaContext::new(own.ordinal())?;
        // SAFETY: it has made no slice, and serves only captures, in which nothing runs.
        unsafe { second.disable_event_tracking() };
        self.with_stream(second.per_thread_stream())
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Makes the context current until the guard drops.
    pub fn enter(&self) -> Result<Restore> {
        let restore = Restore::current()?;
        let own = self.stream.context().cu_ctx();
        if restore.previous != own {
            // SAFETY: the stream keeps its context alive.
            unsafe { cu!(cuCtxSetCurrent(own)) }?;
        }
        Ok(restore)
    }

    /// [`Context::enter`] for calls that allocate, free or query, which would invalidate a capture on any stream.
    pub fn enter_relaxed(&self) -> Result<(Relaxed, Restore)> {
        let restore = self.enter()?;
        Ok((Relaxed::begin(), restore))
    }

    /// Frees all that waits in the deletion queue. This waits for the work on every stream of the context.
    pub fn free_dropped(&self) -> Result<()> {
        self.deletions.flush(self.timeout)
    }

    /// Unloads the modules that have been dropped, ahead of loading another. The context must be current.
    pub fn unload_dropped_modules(&self) {
        self.deletions.unload_modules();
    }

    /// Checks that a stream is in this context. `what` names it, or the memory on it, in the error.
    fn check_owns(&self, stream: &CudaStream, what: &str) -> Result<()> {
        ensure!(stream.context().cu_ctx() == self.stream.context().cu_ctx(), ForeignResource,
            "the {what} belongs to another CUDA context"; "make it in the context of the bridge's stream");
        Ok(())
    }

    /// Orders this stream after the one that some memory lives on, and that one after this when the guard
    /// drops. cudarc does as much only between streams that were made from one `CudaContext` value.
    pub fn borrow_from(&self, theirs: &Arc<CudaStream>) -> Result<Borrowed<'_>> {
        self.check_owns(theirs, "CUDA memory")?;
        let theirs = (theirs.cu_stream() != self.stream.cu_stream()).then(|| theirs.clone());
        if let Some(theirs) = &theirs {
            self.stream.join(theirs)?;
        }
        Ok(Borrowed { own: &self.stream, theirs })
    }

    /// Waits for the stream before something that it may be using is freed. Says whether it is idle.
    pub fn wait_idle(&self) -> bool {
        let waited = retry(|| self.enter()).and_then(|_current| self.wait());
        waited.err().is_none_or(|error| error.kind() == ErrorKind::DeviceLost)
    }

    /// The error of a kernel that has faulted, after which the stream runs nothing. This disturbs no capture.
    pub fn fault(&self) -> Option<crate::Error> {
        let _current = self.enter().ok();
        let asked = self.check_not_capturing().and_then(|()| self.is_idle());
        asked.err().filter(|error| error.kind() == ErrorKind::DeviceLost)
    }

    fn is_idle(&self) -> Result<bool> {
        let _relaxed = Relaxed::begin();
        // SAFETY: the stream is alive.
        check_ready("cuStreamQuery", unsafe { sys::cuStreamQuery(self.stream.cu_stream()) })
    }

    /// Pins host memory, for faster copies. CUDA cannot pin every driver's mappings; copies are then still right.
    ///
    /// # Safety
    /// The range is mapped until the result is dropped.
    pub(crate) unsafe fn pin(self: &Arc<Self>, pointer: *mut c_void, size: usize) -> Option<Owned<*mut c_void>> {
        let _current = self.enter_relaxed().ok()?;
        // SAFETY: the context is current, and the caller keeps the range mapped until it is unregistered.
        unsafe {
            cu!(cuMemHostRegister_v2(pointer, size, 0)).inspect_err(|error| log::info!("{}", error.problem())).ok()?;
            Some(Owned::new(self, pointer, sys::cuMemHostUnregister))
        }
    }

    pub fn attribute(&self, which: sys::CUdevice_attribute) -> Result<u32> {
        driver::attribute(self.stream.context().cu_device(), which)
    }

    /// Runs a user's `work` on the stream, between `before` and `after`. Once `before` has succeeded `after` always
    /// runs, and is told whether `work` succeeded too. The context is current for all three.
    pub fn run_user_work<T>(
        &self,
        before: impl FnOnce() -> Result<()>,
        work: impl FnOnce() -> Result<T>,
        after: impl FnOnce(bool) -> Result<()>,
    ) -> Result<T> {
        let _current = self.enter()?;
        self.check_not_capturing()?;
        before()?;
        finally((), |()| work(), |(), succeeded| self.after_user_work(succeeded, after))
    }

    /// Runs `finish` once a user's code has had the stream. That code may have made another context current, or left
    /// a capture open, which counts as a failure.
    pub fn after_user_work(&self, succeeded: bool, finish: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        let _current = retry(|| self.enter());
        // SAFETY: `self` keeps the stream alive.
        let left_capturing = retry(|| unsafe { is_capturing(self.stream.cu_stream()) }).unwrap_or(false);
        if left_capturing {
            self.abandon_capture();
        }
        let finished = finish(succeeded && !left_capturing);
        ensure!(!left_capturing, Capturing, "the loan ended with the stream capturing a graph"; "{CAPTURE}");
        finished
    }

    /// A capture would take in semaphore calls without running them, and the queue would wait for ever.
    /// The context must be current.
    pub fn check_not_capturing(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { check_not_capturing(self.stream.cu_stream()) }
    }

    fn abandon_capture(&self) {
        let mut graph = std::ptr::null_mut();
        // SAFETY: the stream is alive, and nobody else has seen the graph. An invalidated capture
        // ends too, with an error and no graph.
        unsafe {
            if cu!(cuStreamEndCapture(self.stream.cu_stream(), &mut graph)).is_ok() {
                sys::cuGraphDestroy(graph);
            }
        }
    }

    /// Waits for the stream's work. The context must be current.
    pub fn wait(&self) -> Result<()> {
        self.poll_until(|| self.is_idle())
    }

    /// CUDA's own waits have no time limit, so this polls: busily at first, as they do.
    pub(super) fn poll_until(&self, is_done: impl Fn() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !retry(&is_done)? {
            let waited = start.elapsed();
            ensure!(waited < self.timeout, Timeout, "the CUDA stream did not finish its work within {:?}", self.timeout;
                "look for a kernel that never ends, or raise Options::timeout");
            if waited > Duration::from_millis(5) {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // cudarc's destructors make their context current.
        let _restore = retry(Restore::current);
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.stream) }
    }
}

/// See [`Context::borrow_from`].
pub struct Borrowed<'a> {
    own: &'a CudaStream,
    theirs: Option<Arc<CudaStream>>,
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if let Some(theirs) = &self.theirs {
            theirs.context().record_err(theirs.join(self.own));
        }
    }
}

/// Puts the thread's current CUDA context back when dropped. cudarc's calls make their own context current, and leave it so.
pub struct Restore {
    previous: sys::CUcontext,
    _this_thread: PhantomData<*const ()>,
}

impl Restore {
    /// Notes which context is current, if any.
    pub fn current() -> Result<Self> {
        super::driver::load()?;
        // SAFETY: the call only writes its result.
        Ok(Self { previous: unsafe { cu_get!(cuCtxGetCurrent()) }?, _this_thread: PhantomData })
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: this context, or none, was current on this thread before.
        unsafe {
            if cu_get!(cuCtxGetCurrent()).ok() != Some(self.previous) {
                let _ = retry(|| cu!(cuCtxSetCurrent(self.previous)));
            }
        }
    }
}
