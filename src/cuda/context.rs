//! The user's stream and context, and the driver objects that live in them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUresult};

use super::driver::{self, DeviceInfo, check, cu, cu_get};
use crate::error::{Result, ensure};

const CAPTURE: &str =
    "end the capture first; in Rust, begin and end it inside one `lend` closure, and launch the graph inside one";

/// A stream, and through it a context. No method leaves the thread's current context changed.
pub struct Context {
    stream: ManuallyDrop<Arc<CudaStream>>,
    pub device: DeviceInfo,
}

impl Context {
    pub fn new(stream: Arc<CudaStream>) -> Result<Arc<Self>> {
        let device = DeviceInfo::of(stream.context().ordinal())?;
        Ok(Arc::new(Self { stream: ManuallyDrop::new(stream), device }))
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

    /// Checks that cudarc memory on this stream is in the same context.
    pub fn check_owns(&self, stream: &CudaStream) -> Result<()> {
        ensure!(stream.context().cu_ctx() == self.stream.context().cu_ctx(), ForeignResource,
            "the CUDA memory belongs to another context"; "allocate it on the bridge's stream, or in that stream's context");
        Ok(())
    }

    /// Orders this stream after the one that some memory lives on, and that one after this when the guard
    /// drops. cudarc does as much only between streams that were made from one `CudaContext` value.
    pub fn borrow_from(&self, theirs: &Arc<CudaStream>) -> Result<Borrowed<'_>> {
        self.check_owns(theirs)?;
        let theirs = (theirs.cu_stream() != self.stream.cu_stream()).then(|| theirs.clone());
        theirs.iter().try_for_each(|theirs| self.stream.join(theirs))?;
        Ok(Borrowed { own: &self.stream, theirs })
    }

    /// Waits for the stream before something that it may be using is freed. Says whether it is idle.
    pub fn settle(&self) -> bool {
        let waited = self.enter().and_then(|_current| self.wait(Duration::from_secs(60)));
        !waited.is_err_and(|error| error.kind() == crate::ErrorKind::Timeout)
    }

    /// Pins host memory, for faster copies. CUDA cannot pin every driver's mappings; copies are then still right.
    ///
    /// # Safety
    /// The range is mapped until the result is dropped.
    pub(crate) unsafe fn pin(self: &Arc<Self>, pointer: *mut c_void, size: usize) -> Option<Owned<*mut c_void>> {
        let _current = self.enter().ok()?;
        // SAFETY: promised by the caller.
        unsafe {
            cu!(cuMemHostRegister_v2(pointer, size, 0)).inspect_err(|error| log::info!("{}", error.problem())).ok()?;
            Some(Owned::new(self, pointer, sys::cuMemHostUnregister))
        }
    }

    pub fn attribute(&self, which: sys::CUdevice_attribute) -> Result<u32> {
        driver::attribute(self.stream.context().cu_device(), which)
    }

    /// Runs a user's `work` with the context current, between `before` and `after`. Once `before` has
    /// succeeded `after` always runs, and is told whether `work` succeeded too.
    pub fn bracket<S, T>(
        &self,
        state: &mut S,
        before: impl FnOnce(&mut S) -> Result<()>,
        work: impl FnOnce() -> Result<T>,
        after: impl FnOnce(&mut S, bool) -> Result<()>,
    ) -> Result<T> {
        let _current = self.enter()?;
        self.check_not_capturing()?;
        before(state)?;
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let _again = self.enter();
        // SAFETY: the stream is alive.
        let left_capturing = unsafe { is_capturing(self.stream.cu_stream()) }.unwrap_or(false);
        if left_capturing {
            self.abandon_capture();
        }
        let ended = after(state, matches!(outcome, Ok(Ok(_))) && !left_capturing);
        let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        ensure!(!left_capturing, RouteUnavailable, "the `lend` closure left the stream capturing a graph"; "{CAPTURE}");
        ended.map(|()| value)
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
    pub fn wait(&self, limit: Duration) -> Result<()> {
        // CUDA's own waits have no time limit, so this polls: busily at first, as they do.
        let start = Instant::now();
        loop {
            // SAFETY: the stream is alive.
            match unsafe { sys::cuStreamQuery(self.stream.cu_stream()) } {
                CUresult::CUDA_ERROR_NOT_READY => {}
                result => return check("cuStreamQuery", result),
            }
            let waited = start.elapsed();
            ensure!(waited < limit, Timeout, "the CUDA stream did not finish its work within {limit:?}";
                "look for a kernel that never ends, or raise Options::timeout");
            if waited > Duration::from_millis(5) {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }
}

/// # Safety
/// The stream is alive.
unsafe fn is_capturing(stream: sys::CUstream) -> Result<bool> {
    let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: promised by the caller. The call only writes the status.
    unsafe { cu!(cuStreamIsCapturing(stream, &mut status)) }?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// # Safety
/// The stream is alive.
unsafe fn check_not_capturing(stream: sys::CUstream) -> Result<()> {
    // SAFETY: promised by the caller.
    ensure!(!unsafe { is_capturing(stream) }?, RouteUnavailable, "the stream is capturing a graph"; "{CAPTURE}");
    Ok(())
}

impl Drop for Context {
    fn drop(&mut self) {
        // cudarc's destructors make their context current.
        let _restore = Restore::current();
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
        self.theirs.iter().for_each(|theirs| theirs.context().record_err(theirs.join(self.own)));
    }
}

/// Puts the thread's current context back when dropped.
pub struct Restore {
    previous: sys::CUcontext,
    _this_thread: PhantomData<*const ()>,
}

impl Restore {
    /// The driver must be loaded.
    pub fn current() -> Result<Self> {
        // SAFETY: the call only writes its result.
        Ok(Self { previous: unsafe { cu_get!(cuCtxGetCurrent()) }?, _this_thread: PhantomData })
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: this context, or none, was current on this thread before.
        unsafe {
            if cu_get!(cuCtxGetCurrent()).ok() != Some(self.previous) {
                sys::cuCtxSetCurrent(self.previous);
            }
        }
    }
}

/// A driver object that is destroyed, in its context, when dropped.
pub(crate) struct Owned<T: Copy> {
    pub raw: T,
    pub context: Arc<Context>,
    destroy: unsafe fn(T) -> CUresult,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: as for `Send`; the driver locks for itself.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// # Safety
    /// - `raw` was made in `context`, and `destroy` is the call that frees it.
    /// - Nothing else frees it, and the GPU is done with it when this is dropped.
    pub unsafe fn new(context: &Arc<Context>, raw: T, destroy: unsafe fn(T) -> CUresult) -> Self {
        Self { raw, context: context.clone(), destroy }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: promised to `new`.
            unsafe { (self.destroy)(self.raw) };
        }
    }
}

/// A place in a stream, which the host can ask about without waiting.
pub struct Marker(Owned<sys::CUevent>);

impl Marker {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let _current = context.enter()?;
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the event is new, and one may be destroyed while it is pending.
        Ok(Self(unsafe { Owned::new(context, cu_get!(cuEventCreate(flags))?, sys::cuEventDestroy_v2) }))
    }

    /// A marker at the end of the stream's work so far.
    pub fn now(context: &Arc<Context>) -> Result<Self> {
        let (_current, marker) = (context.enter()?, Self::new(context)?);
        context.check_not_capturing()?;
        marker.set().map(|()| marker)
    }

    /// Moves the marker to the end of the stream's work so far. The context must be current.
    pub fn set(&self) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { cu!(cuEventRecord(self.0.raw, self.0.context.stream.cu_stream())) }
    }

    /// Makes later work on one stream wait for the work so far on another. This moves the marker.
    ///
    /// # Safety
    /// Both streams are alive, and in the marker's context.
    pub unsafe fn order(&self, first: sys::CUstream, then: sys::CUstream) -> Result<()> {
        let _current = self.0.context.enter()?;
        // SAFETY: promised by the caller.
        unsafe {
            check_not_capturing(first).and(check_not_capturing(then))?;
            cu!(cuEventRecord(self.0.raw, first))?;
            cu!(cuStreamWaitEvent(then, self.0.raw, 0))
        }
    }

    pub fn is_passed(&self) -> Result<bool> {
        let _current = self.0.context.enter()?;
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(self.0.raw) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            result => check("cuEventQuery", result).map(|()| true),
        }
    }
}
