//! Recording a sequence of kernels: in a submission of the bridge's, or in the user's command buffer.

use ash::vk;

use super::options::{Barriers, RecordOptions, check_layouts};
use super::texture_copy;
use crate::bridge::{self, Args, DeletionQueue, Plan, Resource, Step, Work};
use crate::error::{Result, ensure};
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::Device;
use crate::vulkan::queue::Queue;
use crate::vulkan::queue::barrier::{self, AMID_WORK, BarrierPoint, Surroundings};
use crate::vulkan::{Bridge, Kernel, OnVulkan, Pass, Vulkan};
use crate::{LaunchConfig, Route};

/// The most that `vkCmdUpdateBuffer` takes.
const MOST_BYTES_IN_AN_UPDATE: usize = 64 << 10;

/// Records steps of a plan, with barriers between them and any that are given around them.
///
/// # Safety
/// The command buffer is recording outside a render pass, and each kernel is sound with its arguments.
unsafe fn record(
    device: &Device,
    commands: vk::CommandBuffer,
    plan: &Plan<VulkanBackend>,
    steps: &[Step<VulkanBackend>],
    around: Option<([BarrierPoint; 2], Surroundings<'_>)>,
) {
    let uses = plan.uses(steps);
    // SAFETY: the caller vouches for the command buffer and the kernels. The plan has checked each step.
    unsafe {
        if let Some(([before, _], surroundings)) = around {
            barrier::record_in(device, commands, before, uses, surroundings);
        }
        for (position, step) in steps.iter().enumerate() {
            if position > 0 {
                barrier::record(device, commands, BarrierPoint::BetweenKernels, &[]);
            }
            record_step(device, commands, plan, step);
        }
        if let Some(([_, after], surroundings)) = around {
            barrier::record_in(device, commands, after, uses, surroundings);
        }
    }
}

/// # Safety
/// As for [`record`]. The step's images are in `GENERAL` layout.
unsafe fn record_step(
    device: &Device,
    commands: vk::CommandBuffer,
    plan: &Plan<VulkanBackend>,
    step: &Step<VulkanBackend>,
) {
    // SAFETY: the caller vouches for the command buffer and the kernel. The plan has checked a store's size and usage.
    unsafe {
        for (resource, binding) in plan.bindings(step) {
            texture_copy::refresh(commands, resource, binding);
        }
        match (&step.action.work, &step.action.module.recorded, plan.bindings(step).next()) {
            (Work::Launch { function, config, .. }, Some(module), _) => {
                module.recorded.launch(commands, *function, config, &plan.params(step));
            }
            (Work::Store, _, Some((Resource::Buffer(buffer), _))) => {
                barrier::record(device, commands, BarrierPoint::BeforeCopy, &[]);
                let pieces = plan.arg(step, 1).chunks(MOST_BYTES_IN_AN_UPDATE);
                for (offset, piece) in (0..).step_by(MOST_BYTES_IN_AN_UPDATE).zip(pieces) {
                    device.raw().cmd_update_buffer(commands, buffer.buffer.raw, offset, piece);
                }
                barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
            }
            _ => unreachable!("only launches of recorded kernels, and stores, are on the graphics side"),
        }
    }
}

/// Whether a plan shares memory with earlier passes that the caller cannot order with barriers of its own: a capture's
/// scratch, a conversion's range, or a module's variables.
fn has_memory_unknown_to_caller(plan: &Plan<VulkanBackend>) -> bool {
    plan.has_hidden_memory || plan.steps().iter().any(|step| step.action.module.cuda.accessor().is_some())
}

/// Makes steps of a plan into one submission.
///
/// # Safety
/// Each kernel is sound with its arguments.
pub(crate) unsafe fn submit(queue: &Queue, plan: &Plan<VulkanBackend>, steps: &[Step<VulkanBackend>]) -> Result<()> {
    let around = barrier::around_submission(queue, plan.uses(steps));
    queue.submit(|commands| {
        // SAFETY: the command buffer is recording, and the caller vouches for the kernels.
        unsafe { record(&queue.device, commands, plan, steps, Some((around, Surroundings::default()))) };
        Ok(())
    })
}

impl Kernel {
    /// Records a launch in your own command buffer, ordered after all that comes before it and before
    /// all that follows. Once an argument has been used, this allocates nothing and makes no driver object.
    ///
    /// A launch that cannot be recorded is refused. After any error, nothing has been recorded.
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
        queue.check()?;
        let mut plan = Plan::new();
        self.add_recorded(&mut plan, config, &args)?;
        // SAFETY: the caller vouches for the command buffer and the kernel.
        unsafe { record(&queue.device, commands, &plan, plan.steps(), Some((AMID_WORK, Surroundings::default()))) };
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
        // SAFETY: this function has the same contract.
        unsafe { self.record_with(commands, &RecordOptions::default(), build) }
    }

    /// [`Bridge::record`] for a render graph, which has its own barriers, layouts or queues.
    ///
    /// # Safety
    /// As for [`Kernel::record`], and the options are true of the command buffer. On another queue:
    /// - It runs after the bridge's submissions so far, which make and fill resources.
    /// - The bridge's queue waits for it before the next use or the drop of the kernels and their resources.
    /// - Passes for one family run in order with each other. A [`Converter`](crate::vulkan::Converter) counts as a resource.
    /// - An adopted resource is made for concurrent use, or that queue's family owns it.
    pub unsafe fn record_with(
        &mut self,
        commands: vk::CommandBuffer,
        options: &RecordOptions<'_>,
        build: impl FnOnce(&mut Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.collect()?;
        // SAFETY: this function has the same contract.
        unsafe { self.record_pass(commands, options, build) }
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
        options: &RecordOptions<'_>,
        build: impl FnOnce(&mut bridge::Pass<'_, A>) -> Result<()>,
    ) -> Result<()> {
        let device = &self.backend.queue.device;
        let other_family = options.queue_family.filter(|&family| family != device.host.queue_family);
        if let Some(family) = other_family {
            ensure!(device.shared_families.contains(&family), InvalidValue,
                "the bridge's resources are not made for queue family {family}";
                "list it among the other queue families when you attach");
        }
        let build = |pass: &mut bridge::Pass<'_, A>| {
            pass.other_queue_family = other_family;
            build(pass)
        };
        self.with_plan(true, build, |gpu, plan, _| {
            let around = match options.barriers {
                Barriers::Bridge(layouts) => {
                    check_layouts(layouts, plan.uses(plan.steps()))?;
                    Some((AMID_WORK, Surroundings { layouts, is_other_queue: other_family.is_some() }))
                }
                Barriers::Caller => None,
            };
            gpu.note_route(Route::Recorded);
            let device = &gpu.backend.queue.device;
            // SAFETY: the caller vouches for the command buffer, and `Pass::run` was promised sound kernels.
            unsafe {
                if around.is_none() && has_memory_unknown_to_caller(plan) {
                    barrier::record(device, commands, BarrierPoint::BetweenKernels, &[]);
                }
                record(device, commands, plan, plan.steps(), around);
            }
            Ok(())
        })
    }
}
