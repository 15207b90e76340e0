//! Keeping out of the way of the user's graph captures.

use std::marker::PhantomData;

use cudarc::driver::sys::{self, CUstreamCaptureMode as CaptureMode};

use super::driver;
use crate::error::{Result, ensure};

pub(super) const CAPTURE: &str =
    "end the capture first; in Rust, begin and end it inside one `lend` closure, and launch the graph inside one";

/// While this lives, the thread's allocations and queries invalidate no graph capture. The driver must be loaded.
pub struct Relaxed {
    previous: CaptureMode,
    _this_thread: PhantomData<*const ()>,
}

impl Relaxed {
    pub fn begin() -> Self {
        let mut mode = CaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call only swaps the value.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        Self { previous: mode, _this_thread: PhantomData }
    }
}

/// Keeps this thread's allocations and queries, from now on, from invalidating a graph that another thread is
/// capturing. It is for a thread that shows or saves frames beside the program's own CUDA work.
pub fn relax_capture_mode() -> Result<()> {
    driver::load()?;
    std::mem::forget(Relaxed::begin());
    Ok(())
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: the call only swaps the value.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.previous) };
    }
}

/// # Safety
/// The stream is alive.
pub(super) unsafe fn is_capturing(stream: sys::CUstream) -> Result<bool> {
    let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the caller keeps the stream alive, and the call only writes the status.
    let result = unsafe { sys::cuStreamIsCapturing(stream, &mut status) };
    // The default stream gives this while a stream that synchronises with it is capturing.
    if result == sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT {
        return Ok(true);
    }
    driver::check("cuStreamIsCapturing", result)?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Fails with [`Capturing`](crate::ErrorKind::Capturing) if the stream is capturing a graph. The capture goes on
/// undisturbed.
///
/// # Safety
/// The stream is alive.
pub unsafe fn check_not_capturing(stream: sys::CUstream) -> Result<()> {
    driver::load()?;
    // SAFETY: the caller keeps the stream alive.
    ensure!(!unsafe { is_capturing(stream) }?, Capturing, "the stream is capturing a graph"; "{CAPTURE}");
    Ok(())
}
