//! What goes into one `vkQueueSubmit`.

use ash::vk;
use smallvec::SmallVec;

use crate::error::Result;
use crate::vulkan::device::{Call, Device};

pub(super) type Few<T> = SmallVec<[T; 8]>;

/// A timeline semaphore and a value of it.
pub(crate) type TimelinePoint = (vk::Semaphore, u64);

/// Work of your own for the bridge to submit: the contents of a `VkSubmitInfo`, and its fence.
/// The value that goes with a binary semaphore is ignored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Submission<'a> {
    /// Command buffers.
    pub commands: &'a [vk::CommandBuffer],
    /// Semaphores to wait for, each with its value and the stages that wait.
    pub waits: &'a [(vk::Semaphore, u64, vk::PipelineStageFlags)],
    /// Semaphores to signal afterward, each with its value.
    pub signals: &'a [(vk::Semaphore, u64)],
    /// A fence to signal afterward, or null.
    pub fence: vk::Fence,
}

/// What goes with one of the bridge's command buffers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Batch<'a> {
    /// A point that CUDA, or another process, signals.
    pub wait: Option<TimelinePoint>,
    /// A point that CUDA, or another process, waits for.
    pub signal: Option<TimelinePoint>,
    /// The user's work. It is always empty under an external queue.
    pub then: Submission<'a>,
}

/// Submits the bridge's semaphores and command buffer, followed by the user's.
///
/// # Safety
/// No other thread is using the device's queue, and all that is named is valid for it.
pub(super) unsafe fn submit(
    device: &Device,
    waits: &[TimelinePoint],
    commands: Option<vk::CommandBuffer>,
    signals: &[TimelinePoint],
    then: Submission<'_>,
) -> Result<()> {
    let waits = waits.iter().map(|&(semaphore, value)| (semaphore, value, vk::PipelineStageFlags::ALL_COMMANDS));
    let (waits, wait_values, stages): (Few<_>, Few<_>, Few<_>) = waits.chain(then.waits.iter().copied()).collect();
    let (signals, signal_values): (Few<_>, Few<_>) = signals.iter().chain(then.signals).copied().unzip();
    let commands: Few<_> = commands.iter().chain(then.commands).copied().collect();
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(&wait_values)
        .signal_semaphore_values(&signal_values);
    let info = vk::SubmitInfo::default()
        .wait_dst_stage_mask(&stages)
        .wait_semaphores(&waits)
        .command_buffers(&commands)
        .signal_semaphores(&signals)
        .push_next(&mut values);
    // SAFETY: the caller has the queue to itself, and vouches for the handles.
    let submit = || unsafe { device.raw().queue_submit(device.host.queue, &[info], then.fence) };
    device.while_queue_is_locked(submit).call("vkQueueSubmit")
}
