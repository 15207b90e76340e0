//! Keeps cuglass's threads out of the CUDA driver while the process exits, since the driver frees its state then.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::RwLock;

/// The longest that the exit waits for a thread to leave the driver.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Threads take this to read. The exit takes it to write, and never gives it back.
static IN_DRIVER: RwLock<()> = RwLock::new(());
/// The process that has the threads. A forked child has none of them.
static PROCESS: OnceLock<u32> = OnceLock::new();

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

extern "C" fn shut_threads_out() {
    if PROCESS.get() == Some(&std::process::id()) {
        std::mem::forget(IN_DRIVER.try_write_for(TIMEOUT));
    }
}

/// Makes driver calls on a background thread. Once the process is exiting, this never returns.
///
/// The driver must be initialised: exit handlers run in reverse order, and ours has to run before the driver's.
pub(crate) fn unless_exiting<T>(calls: impl FnOnce() -> T) -> T {
    PROCESS.get_or_init(|| {
        atexit(shut_threads_out);
        std::process::id()
    });
    let _in_driver = IN_DRIVER.read();
    calls()
}
