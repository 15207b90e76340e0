//! Keeps cuglass's threads out of the CUDA driver while the process exits, since the driver frees its state then.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::RwLock;

use crate::error::{Result, error};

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

/// Starts a thread that makes its driver calls inside [`unless_exiting`].
///
/// The driver must be initialised: exit handlers run in reverse order, and ours has to run before the driver's.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    PROCESS.get_or_init(|| {
        atexit(shut_threads_out);
        std::process::id()
    });
    let started = std::thread::Builder::new().name(name.into()).spawn(body);
    started.map(drop).map_err(
        |cause| error!(OutOfMemory, "no thread can be started: {cause}"; "raise the limit that `ulimit -u` shows"),
    )
}

/// Makes driver calls on a thread from [`spawn`]. Once the process is exiting, this never returns.
pub(crate) fn unless_exiting<T>(calls: impl FnOnce() -> T) -> T {
    let _in_driver = IN_DRIVER.read();
    calls()
}
