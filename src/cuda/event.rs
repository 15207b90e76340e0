//! CUDA events.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUstream};

use super::driver::{check_ready, cu, cu_get};
use super::{Context, Owned, check_not_capturing};
use crate::error::Result;

/// A place in a stream. Asking about it changes no current context and disturbs no graph capture.
pub struct Event(Owned<sys::CUevent>);

impl Event {
    /// An event that counts as passed until it is recorded.
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let _current = context.enter()?;
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the event is new, and one may be destroyed while it is pending.
        Ok(Self(unsafe { Owned::new(context, cu_get!(cuEventCreate(flags))?, sys::cuEventDestroy_v2) }))
    }

    /// An event behind the work so far on the stream of `on`, which is the same CUDA context.
    pub(crate) fn behind(context: &Arc<Context>, on: &Context) -> Result<Self> {
        let _current = context.enter()?;
        let event = Self::new(context)?;
        on.check_not_capturing()?;
        event.record(on)?;
        Ok(event)
    }

    /// Moves the event behind the work so far on a stream of its context, which must be current.
    pub(crate) fn record(&self, on: &Context) -> Result<()> {
        // SAFETY: the event and the stream are alive, and the driver checks their contexts.
        unsafe { cu!(cuEventRecord(self.0.raw, on.stream().cu_stream())) }
    }

    /// Makes later work on one stream wait for the work so far on another. This moves the event.
    ///
    /// # Safety
    /// Both streams are alive, and in the event's context.
    pub(crate) unsafe fn order(&self, first: CUstream, then: CUstream) -> Result<()> {
        let _current = self.0.context.enter()?;
        // SAFETY: the caller vouches for the streams, and the context is current.
        unsafe {
            check_not_capturing(first)?;
            cu!(cuEventRecord(self.0.raw, first))?;
            self.precede(then)
        }
    }

    /// Makes later work on a stream wait for the event, where it is now.
    ///
    /// # Safety
    /// The stream is alive, and in the event's context, which is current.
    pub(crate) unsafe fn precede(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller vouches for the stream and the context.
        unsafe {
            check_not_capturing(stream)?;
            cu!(cuStreamWaitEvent(stream, self.0.raw, 0))
        }
    }

    /// Whether the stream has passed it. This never waits.
    pub fn is_passed(&self) -> Result<bool> {
        let _current = self.0.context.enter_relaxed()?;
        // SAFETY: the event is alive.
        check_ready("cuEventQuery", unsafe { sys::cuEventQuery(self.0.raw) })
    }

    /// Waits until the stream has passed it, for no longer than the bridge's timeout.
    pub fn wait(&self) -> Result<()> {
        self.0.context.poll_until(|| self.is_passed())
    }
}
