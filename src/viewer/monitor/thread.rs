//! The display thread. winit allows a process one event loop, so one thread has the windows of all monitors.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::live::{Inbox, Live};
use crate::error::{Error, Result, ensure, error};

/// The time between two turns of a window. Drawing more often would take the GPU from the producer.
pub(super) const PACE: Duration = Duration::from_micros(16_667);
/// Above the limits of the waits that a job can hold, so that those report first.
const PATIENCE: Duration = Duration::from_secs(300);

type Lives = HashMap<u64, Live>;
type Job = Box<dyn FnOnce(&mut Lives) + Send>;

/// With the process that started it.
static THREAD: OnceLock<Result<(u32, Sender<Job>)>> = OnceLock::new();

/// Whether this process is a fork of one that had the thread. The drivers' state is then not its own.
pub(super) fn is_forked() -> bool {
    matches!(THREAD.get(), Some(Ok((process, _))) if *process != std::process::id())
}

pub(super) fn check_not_forked() -> Result<()> {
    ensure!(!is_forked(), NoDevice, "this process was forked from one that had shown an array";
        "show from the parent, or start processes by spawning them");
    Ok(())
}

fn run(jobs: Receiver<Job>) {
    let (mut lives, mut next) = (Lives::new(), Instant::now());
    loop {
        let first = match lives.values().any(Live::has_window) {
            true => jobs.recv_timeout(next.saturating_duration_since(Instant::now())).ok(),
            false => jobs.recv().ok(),
        };
        // A panic, which its hook has reported, fails the one call that it was in.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            first.into_iter().for_each(|job| job(&mut lives));
            if Instant::now() >= next {
                next = (next + PACE).max(Instant::now());
                lives.values_mut().for_each(Live::turn);
            }
        }));
    }
}

/// Runs a job on the thread, and waits for its result.
fn call<T: Send + 'static>(job: impl FnOnce(&mut Lives) -> Result<T> + Send + 'static) -> Result<T> {
    check_not_forked()?;
    let start = || {
        let (sender, jobs) = mpsc::channel();
        std::thread::Builder::new().name("cuglass display".into()).spawn(|| run(jobs)).map_err(Error::other)?;
        Ok((std::process::id(), sender))
    };
    let ((_, jobs), (reply, result)) = (THREAD.get_or_init(start).as_ref().map_err(Error::clone)?, mpsc::channel());
    let _ = jobs.send(Box::new(move |lives| drop(reply.send(job(lives)))));
    result.recv_timeout(PATIENCE).map_err(|cause| error!(Timeout, "the display thread did not answer: {cause}"; ""))?
}

/// A [`Live`] on the thread, which lasts as long as this does.
pub(super) struct Remote {
    id: u64,
    pub inbox: Arc<Inbox>,
    /// The CUDA device, if CUDA has been opened.
    pub device: Option<usize>,
}

impl Remote {
    pub fn open(device: Option<usize>, open: impl FnOnce(Arc<Inbox>) -> Result<Live> + Send + 'static) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (id, inbox) = (COUNT.fetch_add(1, Ordering::Relaxed), Arc::<Inbox>::default());
        let theirs = inbox.clone();
        call(move |lives| open(theirs).map(|live| drop(lives.insert(id, live))))?;
        Ok(Self { id, inbox, device })
    }

    pub fn call<T: Send + 'static>(&self, job: impl FnOnce(&mut Live) -> Result<T> + Send + 'static) -> Result<T> {
        let id = self.id;
        call(move |lives| job(lives.get_mut(&id).expect("only the drop removes it")))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let id = self.id;
        if call(move |lives| Ok(lives.remove(&id).is_some())).is_err() {
            std::mem::forget(self.inbox.clone());
        }
    }
}
