//! What happens when one side is lost: its signals never come, so the host gives them to the other.

use ash::vk;
use smallvec::SmallVec;

use super::gpu::Gpu;
use super::queue::{Batch, Point};
use super::semaphore;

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
