//! Calling back into the user's code.

use std::ffi::{CStr, c_char, c_int, c_void};

use cuglass::Result;
use cuglass::cudarc::driver::sys::{CUstream, CUstream_st};

use crate::loan::CuglassLoan;
use crate::pass::CuglassPass;
use crate::status::{CuglassStatus, take_last_error};

/// Queues CUDA work on `stream`. `loan` gives the resources, on this thread and until it returns.
pub type CuglassWork =
    Option<unsafe extern "C" fn(stream: *mut CUstream_st, loan: *mut CuglassLoan, user: *mut c_void) -> c_int>;

/// Adds steps to `pass`, which lasts until it returns.
pub type CuglassBuild = Option<unsafe extern "C" fn(pass: *mut CuglassPass, user: *mut c_void) -> c_int>;

type OnException = unsafe extern "C" fn(*mut c_void, *const c_char);

/// cbindgen:ignore
mod in_cpp {
    use super::*;

    #[expect(improper_ctypes, reason = "C sees the handles as opaque")]
    unsafe extern "C" {
        pub fn cuglass_internal_call_work(
            work: CuglassWork,
            stream: CUstream,
            loan: *mut CuglassLoan,
            user: *mut c_void,
            on_exception: OnException,
            context: *mut c_void,
        ) -> c_int;

        pub fn cuglass_internal_call_build(
            build: CuglassBuild,
            pass: *mut CuglassPass,
            user: *mut c_void,
            on_exception: OnException,
            context: *mut c_void,
        ) -> c_int;
    }
}

pub(crate) fn check_given<F>(callback: Option<F>, name: &str) -> Result<()> {
    callback.map(drop).ok_or_else(|| CuglassStatus::NullPointer.error(format!("`{name}` is null")))
}

/// The outcome of a callback, which `call` runs through callback.cpp.
fn outcome(call: impl FnOnce(OnException, *mut c_void) -> c_int) -> Result<()> {
    unsafe extern "C" fn keep(thrown: *mut c_void, message: *const c_char) {
        // SAFETY: the first is the variable below, and the second is a C string.
        unsafe { *thrown.cast::<Option<String>>() = Some(CStr::from_ptr(message).to_string_lossy().into()) };
    }
    let mut thrown: Option<String> = None;
    take_last_error();
    let returned = call(keep, (&raw mut thrown).cast());
    match (thrown, returned) {
        (Some(message), _) => {
            Err(CuglassStatus::Exception.error(format!("the callback threw an exception: {message}")))
        }
        (None, 0) => Ok(()),
        // A callback that returns the status of a call of its own passes on that call's error.
        (None, _) => Err(take_last_error()
            .filter(|error| CuglassStatus::of(error) as c_int == returned)
            .unwrap_or_else(|| CuglassStatus::Callback.error(format!("the callback returned {returned}")))),
    }
}

/// # Safety
/// The callback is not null, and takes this `user`.
pub(crate) unsafe fn call_work(
    work: CuglassWork,
    stream: CUstream,
    loan: *mut CuglassLoan,
    user: *mut c_void,
) -> Result<()> {
    // SAFETY: the caller vouches for the callback.
    outcome(|keep, thrown| unsafe { in_cpp::cuglass_internal_call_work(work, stream, loan, user, keep, thrown) })
}

/// # Safety
/// The callback is not null, and takes this `user`.
pub(crate) unsafe fn call_build(build: CuglassBuild, pass: *mut CuglassPass, user: *mut c_void) -> Result<()> {
    // SAFETY: the caller vouches for the callback.
    outcome(|keep, thrown| unsafe { in_cpp::cuglass_internal_call_build(build, pass, user, keep, thrown) })
}
