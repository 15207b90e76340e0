//! Recording a sequence of kernels: in a submission of the bridge's, or in the user's command buffer.

use ash::vk;

use crate::bridge::{self, Args, DeletionQueue, KernelRef, Plan};
use crate::error::Result;
use crate::kernel::Launch;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::Device;
use crate::vulkan::queue::Queue;
use crate::vulkan::queue::barrier::{self, AMID_WORK, BarrierPoint};
use crate::vulkan::{Bridge, Kernel, OnVulkan, Pass, Vulkan};
use crate::{LaunchConfig, Route};

/// Records launches of a plan, with barriers between them and these two around them.
///
/// # Safety
/// The command buffer is recording outside a render pass, and each kernel is sound with its arguments.
unsafe fn record(
    device: &Device,
    commands: vk::CommandBuffer,
    plan: &Plan<VulkanBackend>,
    launches: &[Launch<KernelRef<VulkanBackend>>],
    [before, after]: [BarrierPoint; 2],
) {
    let uses = plan.uses(launches);
    // SAFETY: the caller vouches for the command buffer and the kernels. The plan has checked each launch.
    unsafe {
        barrier::record(device, commands, before, uses);
        for (position, launch) in launches.iter().enumerate() {
            if position > 0 {
                barrier::record(device, commands, BarrierPoint::BetweenKernels, &[]);
            }
            if let Some(module) = &launch.kernel.module.recorded {
                module.recorded.launch(commands, launch.kernel.index, &launch.config, &plan.params(launch));
            }
        }
        barrier::record(device, commands, after, uses);
    }
}

/// Makes launches of a plan into one submission.
///
/// # Safety
/// Each kernel is sound with its arguments.
pub(crate) unsafe fn submit(
    queue: &Queue,
    plan: &Plan<VulkanBackend>,
    launches: &[Launch<KernelRef<VulkanBackend>>],
) -> Result<()> {
    let around = barrier::around_submission(queue, plan.uses(launches));
    queue.submit(|commands| {
        // SAFETY: the command buffer is recording, and the caller vouches for the kernels.
        unsafe { record(&queue.device, commands, plan, launches, around) };
        Ok(())
    })
}

impl Kernel {
    /// Records a launch in your own command buffer, ordered after all that comes before it and before
    /// all that follows. Once an argument has been used, this allocates nothing and makes no driver object.
    ///
    /// A module that is not on the recorded route is refused. After any error, nothing has been recorded.
    ///
    /// # Safety
    /// - `commands` is recording outside a render pass, and will be submitted to the bridge's queue.
    /// - The kernel and its resources live until that submission, or the last of several.
    /// - As for [`Pass::run`].
    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        config: LaunchConfig,
        args: impl Args<Vulkan>,
    ) -> Result<()> {
        let queue = &self.module().inner.queue;
        self.check_recordable()?;
        queue.check()?;
        let mut plan = Plan::new();
        self.add_to(&mut plan, config, args)?;
        // SAFETY: the caller vouches for the command buffer and the kernel.
        unsafe { record(&queue.device, commands, &plan, plan.launches(), AMID_WORK) };
        Ok(())
    }
}

impl Bridge {
    /// Like [`Kernel::record`] for several kernels, with cheaper barriers between them.
    ///
    /// # Safety
    /// As for [`Kernel::record`].
    pub unsafe fn record(
        &mut self,
        commands: vk::CommandBuffer,
        build: impl FnOnce(&mut Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.collect()?;
        // SAFETY: this function has the same contract.
        unsafe { self.record_pass(commands, build) }
    }
}

impl<A: OnVulkan> bridge::Bridge<A> {
    /// Records a pass in a command buffer, and submits nothing.
    ///
    /// # Safety
    /// As for [`Kernel::record`].
    pub(crate) unsafe fn record_pass(
        &mut self,
        commands: vk::CommandBuffer,
        build: impl FnOnce(&mut bridge::Pass<'_, A>) -> Result<()>,
    ) -> Result<()> {
        self.with_plan(true, build, |gpu, plan| {
            gpu.note_route(Route::Recorded);
            // SAFETY: the caller vouches for the command buffer, and `Pass::run` was promised sound kernels.
            unsafe { record(&gpu.backend.queue.device, commands, plan, plan.launches(), AMID_WORK) };
            Ok(())
        })
    }
}
