//! Completing files when the process is told to end, or exits without dropping its viewer.
//!
//! On Unix, SIGTERM, SIGINT and SIGHUP are caught only where they would otherwise kill the process, and they still
//! do once the files are complete. A program that handles one itself is left alone.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::Mutex;

/// Why the process is ending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A signal, while the program's threads go on running.
    #[cfg_attr(windows, allow(dead_code))]
    Signal,
    /// A call of `exit`.
    Exit,
}

type Callback = dyn Fn(Cause) + Send + Sync;

static CALLBACKS: Mutex<Vec<Weak<Callback>>> = Mutex::new(Vec::new());
/// The process that registered the first callback. A forked child must not complete its parent's files.
static PROCESS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// A callback that runs before the process ends, unless this has been dropped by then.
pub(crate) struct Hook(#[expect(dead_code, reason = "it is only kept")] Arc<Callback>);

impl Hook {
    pub fn new(callback: impl Fn(Cause) + Send + Sync + 'static) -> Self {
        static START: Once = Once::new();
        START.call_once(|| {
            PROCESS.store(std::process::id(), Ordering::Relaxed);
            atexit(on_exit);
        });
        #[cfg(unix)]
        signals::catch();
        let callback: Arc<Callback> = Arc::new(callback);
        let mut callbacks = CALLBACKS.lock();
        callbacks.retain(|callback| callback.strong_count() > 0);
        callbacks.push(Arc::downgrade(&callback));
        Self(callback)
    }
}

fn is_own_process() -> bool {
    PROCESS.load(Ordering::Relaxed) == std::process::id()
}

fn run_callbacks(cause: Cause) {
    let callbacks = std::mem::take(&mut *CALLBACKS.lock());
    callbacks.iter().filter_map(Weak::upgrade).for_each(|callback| callback(cause));
}

extern "C" fn on_exit() {
    if is_own_process() {
        run_callbacks(Cause::Exit);
    }
}

/// Lets a frame loop learn of a signal, and holds the process's end back for a moment while the loop saves its frame.
pub(crate) struct Ending {
    is_signalled: Arc<AtomicBool>,
    is_saving: Arc<AtomicBool>,
    /// Dropping it lets the callback return.
    saved: Sender<()>,
    _hook: Hook,
}

impl Ending {
    /// The longest that a signal waits for the loop to start saving.
    const TIMEOUT: Duration = Duration::from_secs(5);

    pub fn watch() -> Self {
        let is_signalled = Arc::new(AtomicBool::new(false));
        let (saved, is_saved) = mpsc::channel();
        let is_saved = Mutex::new(is_saved);
        let is_saving = Arc::new(AtomicBool::new(false));
        let flags = (is_signalled.clone(), is_saving.clone());
        let hook = Hook::new(move |cause| {
            if cause == Cause::Signal {
                let (is_signalled, is_saving) = &flags;
                is_signalled.store(true, Ordering::Relaxed);
                let _ = is_saved.lock().recv_timeout(Self::TIMEOUT);
                if is_saving.load(Ordering::Relaxed) {
                    let _ = is_saved.lock().recv();
                }
            }
        });
        Self { is_signalled, is_saving, saved, _hook: hook }
    }

    pub fn is_signalled(&self) -> bool {
        self.is_signalled.load(Ordering::Relaxed)
    }

    /// From here on a signal waits until this is dropped, for as long as any signal is held back.
    pub fn start_saving(&self) {
        self.is_saving.store(true, Ordering::Relaxed);
    }

    /// Waits for the signal to end the process.
    pub fn let_process_end(self) -> ! {
        drop(self.saved);
        loop {
            std::thread::park();
        }
    }
}

#[cfg(unix)]
mod signals {
    use std::ffi::c_int;
    use std::io::Read;
    use std::os::fd::IntoRawFd;
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicI32, Ordering};
    use std::time::Duration;

    use super::{Cause, is_own_process, run_callbacks};

    /// The longest that a signal is held back. Job schedulers usually allow 30 seconds.
    const TIMEOUT: Duration = Duration::from_secs(25);

    /// The pipe through which the handler wakes the thread.
    static WAKE: AtomicI32 = AtomicI32::new(-1);

    fn handler_of(signal: c_int) -> libc::sighandler_t {
        // SAFETY: zero bytes are a valid `sigaction`, and with no new action the call only reads the current one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        }
    }

    fn own_handler() -> libc::sighandler_t {
        on_signal as extern "C" fn(c_int) as libc::sighandler_t
    }

    /// Ends the process as the signal would have. This makes only calls that a signal handler may.
    fn die(signal: c_int) -> ! {
        // SAFETY: the set is emptied before it is used, and the other calls take only numbers.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, signal);
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
            libc::raise(signal);
            // The first process in a container is not killed by its own signals.
            libc::_exit(128 + signal)
        }
    }

    extern "C" fn on_signal(signal: c_int) {
        // Some libraries call the handler that theirs has replaced. The signal is then the program's business.
        if handler_of(signal) != own_handler() {
            return;
        }
        if !is_own_process() {
            die(signal);
        }
        let number = signal as u8;
        // SAFETY: the pipe is never closed, and one byte is read from the pointer.
        unsafe { libc::write(WAKE.load(Ordering::Relaxed), (&raw const number).cast(), 1) };
    }

    fn start_thread() -> std::io::Result<()> {
        let (mut reader, writer) = std::io::pipe()?;
        WAKE.store(writer.into_raw_fd(), Ordering::Relaxed);
        let wait = move || {
            let mut number = [0];
            if reader.read_exact(&mut number).is_err() {
                return;
            }
            let signal = c_int::from(number[0]);
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(TIMEOUT);
                die(signal);
            });
            run_callbacks(Cause::Signal);
            die(signal);
        };
        std::thread::Builder::new().name("cuglass signals".into()).spawn(wait).map(drop)
    }

    /// Catches each of the signals that is about to kill the process unhandled.
    pub fn catch() {
        static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| start_thread().is_ok());
        for signal in super::SIGNALS {
            if *HAS_THREAD && handler_of(signal) == libc::SIG_DFL {
                // SAFETY: zero bytes are a valid `sigaction`, and the handler makes only calls that a handler may.
                unsafe {
                    let mut action: libc::sigaction = std::mem::zeroed();
                    action.sa_sigaction = own_handler();
                    action.sa_flags = libc::SA_RESTART;
                    libc::sigaction(signal, &action, std::ptr::null_mut());
                }
            }
        }
    }
}

/// The signals by which users and job schedulers ask a process to end.
#[cfg(unix)]
const SIGNALS: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

/// Runs `start` with those signals blocked on this thread. A child process that it starts keeps them blocked.
#[cfg(unix)]
pub(crate) fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: each set is filled before it is read.
    unsafe {
        let mut blocked = std::mem::zeroed();
        let mut previous = std::mem::zeroed();
        libc::sigemptyset(&mut blocked);
        for signal in SIGNALS {
            libc::sigaddset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
        started
    }
}
