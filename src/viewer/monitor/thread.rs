//! The display thread. winit allows a process one event loop, so one thread has the windows of all monitors.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::display::{Display, Mailbox};
use crate::error::{Error, Result, ensure, error};
use crate::viewer::arrays::Limits;

/// The time between two turns of a window. Drawing more often would take the GPU from the producer.
pub(super) const PACE: Duration = Duration::from_micros(16_667);
/// Above the limits of the waits that a job can hold, so that those report first.
const TIMEOUT: Duration = Duration::from_secs(300);

type Displays = HashMap<u64, Display>;
type Job = Box<dyn FnOnce(&mut Displays) + Send>;

/// The id of the process that started the thread, and the way to send it jobs.
static THREAD: OnceLock<Result<(u32, Sender<Job>)>> = OnceLock::new();

/// Whether this process is a fork of one that had the thread. The drivers' state is then not its own.
pub(super) fn is_forked() -> bool {
    matches!(THREAD.get(), Some(Ok((process, _))) if *process != std::process::id())
}

pub(super) fn check_not_forked() -> Result<()> {
    ensure!(!is_forked(), Forked, "this process was forked from one that had shown an array";
        "show from the parent, or start processes by spawning them");
    Ok(())
}

/// Starts the thread, so that a later fork is known for one.
pub(super) fn note_process() -> Result<()> {
    call(|_| Ok(()))
}

fn run(jobs: Receiver<Job>) {
    let mut displays = Displays::new();
    let mut next = Instant::now();
    loop {
        // Nothing wakes this thread when CUDA completes a frame, so it looks, at ever longer intervals.
        let awaited = displays.values().filter_map(|display| display.awaited_since);
        let look_at = awaited.map(|since| Instant::now() + since.elapsed() / 4).fold(next, Instant::min);
        let first = match displays.values().any(Display::is_live) {
            true => jobs.recv_timeout(look_at.saturating_duration_since(Instant::now())).ok(),
            false => jobs.recv().ok(),
        };
        // A panic, which its hook has reported, fails the one call that it was in.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            if let Some(job) = first {
                job(&mut displays);
            }
            displays.values_mut().for_each(Display::look_for_frame);
            if Instant::now() >= next {
                next = (next + PACE).max(Instant::now());
                displays.values_mut().for_each(Display::turn);
            }
        }));
    }
}

/// Runs a job on the thread, and waits for its result.
fn call<T: Send + 'static>(job: impl FnOnce(&mut Displays) -> Result<T> + Send + 'static) -> Result<T> {
    check_not_forked()?;
    let start = || {
        let (sender, jobs) = mpsc::channel();
        std::thread::Builder::new().name("cuglass display".into()).spawn(|| run(jobs)).map_err(Error::other)?;
        Ok((std::process::id(), sender))
    };
    let (_, jobs) = THREAD.get_or_init(start).as_ref().map_err(Error::clone)?;
    let (reply, result) = mpsc::channel();
    let _ = jobs.send(Box::new(move |displays| drop(reply.send(job(displays)))));
    result.recv_timeout(TIMEOUT).map_err(|cause| error!(Timeout, "the display thread did not answer: {cause}"; ""))?
}

/// A [`Display`] on the thread, which lasts as long as this does.
pub(super) struct DisplayHandle {
    id: u64,
    pub mailbox: Arc<Mailbox>,
    /// The CUDA device, if CUDA has been opened.
    pub device: Option<usize>,
    pub limits: Limits,
}

impl DisplayHandle {
    pub fn open(
        device: Option<usize>,
        open: impl FnOnce(Arc<Mailbox>) -> Result<Display> + Send + 'static,
    ) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        let mailbox = Arc::<Mailbox>::default();
        let theirs = mailbox.clone();
        let limits = call(move |displays| {
            let display = open(theirs)?;
            let limits = display.viewer.scene.limits.clone();
            displays.insert(id, display);
            Ok(limits)
        })?;
        Ok(Self { id, mailbox, device, limits })
    }

    /// Tells an idle display of a new frame, and does not wait.
    pub fn wake(&self) {
        let id = self.id;
        if self.mailbox.is_idle.swap(false, Ordering::Relaxed)
            && let Some(Ok((_, jobs))) = THREAD.get()
        {
            let _ =
                jobs.send(Box::new(move |displays| displays.get_mut(&id).into_iter().for_each(Display::await_frame)));
        }
    }

    pub fn call<T: Send + 'static>(&self, job: impl FnOnce(&mut Display) -> Result<T> + Send + 'static) -> Result<T> {
        let id = self.id;
        call(move |displays| job(displays.get_mut(&id).expect("only the drop removes it")))
    }
}

impl Drop for DisplayHandle {
    fn drop(&mut self) {
        let id = self.id;
        if call(move |displays| Ok(displays.remove(&id).is_some())).is_err() {
            std::mem::forget(self.mailbox.clone());
        }
    }
}
