//! What becomes of the objects that are still alive when the process exits.
//!
//! Exit handlers and C++ destructors run in reverse order. A global is registered before cuglass loads Vulkan's drivers
//! and layers, so it is destroyed after they have shut down, when a call into them can crash or hang.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cuglass::Result;

use crate::status::{CuglassStatus, status_of};

/// The process that loaded the drivers. A forked child must leave its viewers alone.
static PROCESS: OnceLock<u32> = OnceLock::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

extern "C" fn before_drivers_shut_down() {
    IS_EXITING.store(true, Ordering::SeqCst);
}

/// Completes the files of a thread's viewers when that thread ends, or calls `exit`. Saving a frame uses the GPU, and
/// only a thread's own destructors run before all exit handlers: a layer adds more of those as it goes.
struct FinishViewers;

impl Drop for FinishViewers {
    fn drop(&mut self) {
        if PROCESS.get() == Some(&std::process::id()) {
            crate::viewer::finish_all();
        }
    }
}

/// Is called once cuglass has opened a device of its own, so that its handler runs before those of the drivers.
pub(crate) fn register_handler() {
    thread_local!(static AT_THREAD_END: FinishViewers = const { FinishViewers });
    // The first use on a thread registers the destructor. This fails only if the thread is already ending.
    let _ = AT_THREAD_END.try_with(|_| ());
    PROCESS.get_or_init(|| {
        atexit(before_drivers_shut_down);
        std::process::id()
    });
}

/// Runs the body of a function that destroys an object. If the drivers may have shut down, the object is left to the
/// operating system instead.
pub(crate) fn destroying<T>(handle: *const T, body: impl FnOnce() -> Result<()>) -> CuglassStatus {
    match handle.is_null() || IS_EXITING.load(Ordering::SeqCst) {
        true => CuglassStatus::Ok,
        false => status_of(body),
    }
}
