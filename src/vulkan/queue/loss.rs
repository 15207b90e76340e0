//! What happens when one side is lost: its signals never come, so the host gives them to the other.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use ash::vk;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::TimelinePoint;
use crate::bridge::loss::{LOOK_EVERY, Loss};
use crate::cuda;
use crate::cuda::exit::unless_exiting;
use crate::cuda::{Event, exit};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signaller {
    Cuda,
    Vulkan,
}

/// A point of a shared timeline that one side is to signal.
struct PendingSignal {
    /// The last submission that names the timeline.
    submission: u64,
    point: TimelinePoint,
    signaller: Signaller,
}

/// Notes a loss, and gives the signals that the lost side owed.
pub(crate) struct Recovery {
    pub loss: Loss,
    /// Used only for a pending signal, whose semaphore, and so whose device, is alive.
    device: ash::Device,
    pending: Mutex<SmallVec<[PendingSignal; 4]>>,
    /// The place in the stream behind its last signal. It is set when the watching thread starts.
    last_signal: OnceLock<Event>,
    /// Whether the watching thread has yet to see the stream pass that place.
    is_signal_unseen: AtomicBool,
}

impl Recovery {
    pub fn new(device: &ash::Device, cuda: Option<Arc<cuda::Context>>) -> Arc<Self> {
        Arc::new(Self {
            loss: Loss::new(cuda),
            device: device.clone(),
            pending: Mutex::default(),
            last_signal: OnceLock::new(),
            is_signal_unseen: false.into(),
        })
    }

    /// Notes a point of a shared timeline that a submission waits for or signals.
    pub fn expect(&self, submission: u64, point: TimelinePoint, signaller: Signaller) {
        let mut pending = self.pending.lock();
        pending.retain(|known| known.point.0 != point.0);
        pending.push(PendingSignal { submission, point, signaller });
    }

    /// Asks CUDA whether a kernel has faulted. If one has, the queue stops waiting for the stream.
    pub fn look_for_fault(&self) {
        if self.loss.has_faulted() {
            self.signal_for(Signaller::Cuda);
        }
    }

    /// Must be called before anything that these submissions used is freed.
    pub fn forget_up_to(&self, submission: u64) {
        self.pending.lock().retain(|signal| signal.submission > submission);
    }

    /// Gives the signals of a side that will give no more.
    pub fn signal_for(&self, lost: Signaller) {
        let mut pending = self.pending.lock();
        for signal in pending.iter().filter(|signal| signal.signaller == lost) {
            let (timeline, value) = signal.point;
            let info = vk::SemaphoreSignalInfo::default().semaphore(timeline).value(value);
            // SAFETY: the timeline is alive until it is forgotten, which takes the lock. It is raised only if it is
            // lower, and nothing else will raise it.
            unsafe {
                if !self.device.get_semaphore_counter_value(timeline).is_ok_and(|reached| reached >= value) {
                    let _ = self.device.signal_semaphore(&info);
                }
            }
        }
        pending.retain(|signal| signal.signaller != lost);
    }

    /// Starts a thread that frees the queue after a lent kernel has faulted. The user may by then be in a Vulkan wait
    /// of their own, and make no further call on the bridge.
    pub fn watch(self: &Arc<Self>, context: &Arc<cuda::Context>) -> Result<()> {
        if self.last_signal.get().is_some() {
            return Ok(());
        }
        let _ = self.last_signal.set(Event::new(context)?);
        let watched = Arc::downgrade(self);
        exit::spawn("cuglass watch", move || Self::run(&watched))
    }

    /// Tells the watching thread that a signal has just been queued on the stream. The context must be current.
    pub fn note_cuda_signal(&self) {
        if let Some((event, context)) = self.last_signal.get().zip(self.loss.cuda.as_ref()) {
            // If this fails because of a fault, the thread's query fails in the same way.
            let _ = event.record(context);
            self.is_signal_unseen.store(true, Ordering::Release);
        }
    }

    fn run(watched: &Weak<Self>) {
        loop {
            std::thread::sleep(LOOK_EVERY);
            let is_alive = unless_exiting(|| watched.upgrade().inspect(|this| this.look_at_stream()).is_some());
            if !is_alive {
                return;
            }
        }
    }

    fn look_at_stream(&self) {
        let Some(event) = self.last_signal.get() else { return };
        if !self.is_signal_unseen.swap(false, Ordering::Acquire) {
            return;
        }
        let asked = event.is_passed();
        if asked.as_ref().is_err_and(|error| self.loss.note(error)) {
            self.signal_for(Signaller::Cuda);
        }
        if !matches!(asked, Ok(true)) {
            self.is_signal_unseen.store(true, Ordering::Release);
        }
    }
}
