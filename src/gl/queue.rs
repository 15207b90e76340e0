//! Waiting for the context, and freeing objects once both APIs have passed them.
//!
//! A resource may be dropped on any thread, and OpenGL may be called on one. So what is dropped waits for the
//! bridge's next call.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::device::GlContext;
use super::resource::is_registered;
use crate::bridge::loss::{LOOK_EVERY, Loss};
use crate::bridge::{DeletionQueue, Dropped, PendingDeletes};
use crate::cuda::{self, Event};
use crate::error::{ErrorKind, Result, ensure, retry};

/// A place in the context's commands.
struct Fence(*mut c_void, Arc<GlContext>);

// SAFETY: the handle is used only while its context is current.
unsafe impl Send for Fence {}

impl Fence {
    /// # Safety
    /// The context is current, here and in `is_passed`.
    unsafe fn new(api: &Arc<GlContext>) -> Self {
        // SAFETY: the caller has made the context current.
        Self(unsafe { (api.FenceSync)(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }, api.clone())
    }

    fn is_passed(&self, timeout: Duration) -> Result<bool> {
        let timeout = timeout.as_nanos() as u64;
        // SAFETY: the fence is alive, and `new` requires the context to be current here too.
        let state = unsafe { (self.1.ClientWaitSync)(self.0, glow::SYNC_FLUSH_COMMANDS_BIT, timeout) };
        self.1.check_not_reset()?;
        ensure!(state != glow::WAIT_FAILED, Driver, "glClientWaitSync failed";
            "turn on OpenGL's debug output to see why");
        Ok(state != glow::TIMEOUT_EXPIRED)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if self.1.is_current() {
            // SAFETY: the fence is this context's.
            unsafe { (self.1.DeleteSync)(self.0) }
        }
    }
}

pub struct Queue {
    pending_deletes: PendingDeletes,
    in_flight: Mutex<VecDeque<(Fence, Option<Event>, Dropped)>>,
    /// Registered resources that the GPU has passed. Unregistering one waits for every stream in the CUDA context,
    /// and can be done only on this thread. So they stay until a call that waits for as much anyway.
    to_unregister: Mutex<Dropped>,
    /// The ends of hand-offs that found no context current.
    deferred: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    timeout: Duration,
    pub(crate) loss: Loss,
    pub(crate) api: Arc<GlContext>,
}

impl Queue {
    pub(crate) fn new(api: GlContext, cuda: Option<Arc<cuda::Context>>, timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            pending_deletes: PendingDeletes::default(),
            in_flight: Mutex::default(),
            to_unregister: Mutex::default(),
            deferred: Mutex::default(),
            timeout,
            loss: Loss::new(cuda),
            api: Arc::new(api),
        })
    }

    fn note_loss<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.loss.note(error))
    }

    /// Checks that the commands so far have been taken. The context must be current.
    pub(crate) fn check_not_reset(&self) -> Result<()> {
        self.note_loss(self.api.check_not_reset())
    }

    /// Starts a call on the bridge: checks the context, and frees what the GPU has passed.
    pub(crate) fn begin_call(&self) -> Result<()> {
        self.api.check_current()?;
        self.run_deferred();
        self.loss.check().and_then(|()| self.check_not_reset())?;
        self.note_loss(self.free_passed())
    }

    /// The context must be current.
    fn free_passed(&self) -> Result<()> {
        self.pending_deletes.release_passed();
        if !self.pending_deletes.dropped.lock().is_empty() {
            let mut dropped = self.pending_deletes.dropped.lock();
            let event = self.loss.cuda.as_ref().map(|cuda| Event::behind(cuda, cuda)).transpose()?;
            // SAFETY: the context is current whenever the list is looked at.
            self.in_flight.lock().push_back((unsafe { Fence::new(&self.api) }, event, std::mem::take(&mut *dropped)));
        }
        let mut in_flight = self.in_flight.lock();
        while let Some((fence, event, _)) = in_flight.front()
            && event.as_ref().map_or(Ok(true), Event::is_passed)?
            && fence.is_passed(Duration::ZERO)?
        {
            let passed = in_flight.pop_front().into_iter().flat_map(|(.., dropped)| dropped);
            self.to_unregister.lock().extend(passed.filter(|object| is_registered(&**object)));
        }
        Ok(())
    }

    /// Has the next call on the bridge, or its drop, do something first.
    pub(crate) fn defer(&self, work: impl FnOnce() + Send + 'static) {
        self.deferred.lock().push(Box::new(work));
    }

    fn run_deferred(&self) {
        let deferred = std::mem::take(&mut *self.deferred.lock());
        for work in deferred {
            work();
        }
    }

    /// Unregisters every resource that was dropped, ahead of registering one that may have the same name.
    /// It follows `begin_call`, which has given a fence to all that was dropped.
    pub(crate) fn unregister_dropped(&self) -> Result<()> {
        let is_registered = |(.., dropped): &(_, _, Dropped)| dropped.iter().any(|object| is_registered(&**object));
        if self.in_flight.lock().iter().any(is_registered) {
            return self.finish();
        }
        self.to_unregister.lock().clear();
        Ok(())
    }

    /// Waits for the context's commands, if it is current.
    pub(crate) fn wait_for_gl(&self) -> Result<()> {
        if !self.api.is_current() {
            return Ok(());
        }
        // SAFETY: the context is current.
        let fence = unsafe { Fence::new(&self.api) };
        let start = Instant::now();
        while !self.note_loss(fence.is_passed(self.timeout.saturating_sub(start.elapsed()).min(LOOK_EVERY)))? {
            self.look_for_loss();
            self.loss.check()?;
            ensure!(start.elapsed() < self.timeout, Timeout,
                "OpenGL did not finish its commands within {:?}", self.timeout;
                "look for a kernel or shader that never ends, or raise Options::timeout");
        }
        Ok(())
    }

    /// Waits for both APIs, and frees all that was dropped.
    pub(crate) fn finish(&self) -> Result<()> {
        let mut all = std::mem::take(&mut *self.to_unregister.lock());
        all.extend(self.in_flight.lock().drain(..).flat_map(|(.., dropped)| dropped));
        all.append(&mut self.pending_deletes.dropped.lock());
        let stream = self.loss.cuda.iter().try_for_each(|cuda| cuda.enter().and_then(|_current| cuda.wait()));
        // A lost device runs nothing, so its objects may go. One that is only late keeps them.
        self.note_loss(stream).and_then(|()| self.wait_for_gl()).inspect_err(|error| {
            if error.kind() != ErrorKind::DeviceLost {
                self.pending_deletes.dropped.lock().append(&mut all);
            }
        })
    }
}

impl DeletionQueue for Queue {
    fn pending_deletes(&self) -> &PendingDeletes {
        &self.pending_deletes
    }

    fn check(&self) -> Result<()> {
        self.loss.check()
    }

    /// The host cannot signal OpenGL's semaphores, so a wait on either side stays.
    fn look_for_loss(&self) {
        if !self.loss.has_faulted() && self.api.is_current() {
            let _ = self.check_not_reset();
        }
    }

    fn close(self: &Arc<Self>) {
        self.run_deferred();
        self.pending_deletes.is_closed.store(true, Ordering::SeqCst);
        if !self.pending_deletes.is_leaked.load(Ordering::SeqCst)
            && let Err(error) = retry(|| self.pending_deletes.release_all().and_then(|()| self.finish()))
            && error.kind() != ErrorKind::DeviceLost
        {
            self.leak(&error);
        }
    }
}
