//! What happens when one side is lost: its signals never come, so the host gives them to the other.

use std::sync::{Arc, OnceLock};

use ash::vk;
use smallvec::SmallVec;

use super::gpu::Gpu;
use super::queue::{Batch, Point};
use super::semaphore;
use crate::cuda;
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Cuda,
    Vulkan,
}

/// For each shared timeline in use: the last submission that names it, its point there, and who signals it.
#[derive(Default)]
pub(super) struct Promises(SmallVec<[(u64, Point, Side); 4]>);

impl Promises {
    pub fn add(&mut self, number: u64, batch: &Batch<'_>) {
        for (point, side) in batch.wait.zip(Some(Side::Cuda)).into_iter().chain(batch.signal.zip(Some(Side::Vulkan))) {
            self.0.retain(|(_, (known, _), _)| *known != point.0);
            self.0.push((number, point, side));
        }
    }

    /// Must be called before anything that these submissions used is freed.
    pub fn forget_up_to(&mut self, completed: u64) {
        self.0.retain(|(number, ..)| *number > completed);
    }

    /// Gives the signals of a side that will give no more.
    pub fn keep_for(&mut self, gpu: &Gpu, lost: Side) {
        for &(_, (timeline, value), _) in self.0.iter().filter(|(.., side)| *side == lost) {
            if !semaphore::value(gpu, timeline).is_ok_and(|reached| reached >= value) {
                let info = vk::SemaphoreSignalInfo::default().semaphore(timeline).value(value);
                // SAFETY: the timeline is alive and lower, and nothing else will raise it.
                let _ = unsafe { gpu.device().signal_semaphore(&info) };
            }
        }
        self.0.retain(|(.., side)| *side != lost);
    }
}

/// The first loss of either side, which every later call reports.
pub(super) struct Loss {
    pub cuda: Option<Arc<cuda::Context>>,
    error: OnceLock<Error>,
}

impl Loss {
    pub fn new(cuda: Option<Arc<cuda::Context>>) -> Self {
        Self { cuda, error: OnceLock::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    /// Takes note of an error from one side's driver.
    pub fn note(&self, gpu: &Gpu, promises: &mut Promises, side: Side, error: &Error) {
        if error.kind() == ErrorKind::DeviceLost {
            self.error.get_or_init(|| error.clone());
            promises.keep_for(gpu, side);
        }
    }

    /// Asks CUDA whether a kernel has faulted.
    pub fn look(&self, gpu: &Gpu, promises: &mut Promises) {
        self.cuda.iter().filter_map(|cuda| cuda.fault()).for_each(|error| self.note(gpu, promises, Side::Cuda, &error));
    }
}
