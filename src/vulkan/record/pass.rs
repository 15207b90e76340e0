//! Running a sequence of kernels.

use ash::vk;

use crate::bridge;
use crate::bridge::api::check_at_rest;
use crate::bridge::{DeletionQueue, Graphics, module};
use crate::error::Result;
use crate::kernel::{Launch, Report, Route};
use crate::vulkan::device::Device;
use crate::vulkan::queue::barrier;
use crate::vulkan::{Bridge, Kernel};

/// A sequence of kernels, for a Vulkan bridge.
pub type Pass<'a> = bridge::Pass<'a, Bridge>;

type Plan = module::Plan<Bridge>;

/// Records steps of a plan, with barriers between them and these two around them.
///
/// # Safety
/// The command buffer is recording outside a render pass, and each step's kernel is sound.
pub(crate) unsafe fn record(
    device: &Device,
    commands: vk::CommandBuffer,
    plan: &Plan,
    steps: &[Launch<Kernel>],
    [before, after]: [barrier::BarrierPoint; 2],
) {
    let uses = plan.uses(steps);
    // SAFETY: promised by the caller. The plan has checked each step.
    unsafe {
        barrier::record(device, commands, before, uses);
        for (position, step) in steps.iter().enumerate() {
            if position > 0 {
                barrier::record(device, commands, barrier::BarrierPoint::BetweenKernels, &[]);
            }
            if let Some(module) = &step.kernel.module.0.recorded.module {
                module.launch(commands, step.kernel.index, &step.config, &plan.params(step));
            }
        }
        barrier::record(device, commands, after, uses);
    }
}

impl Bridge {
    /// Runs kernels after everything already submitted to the queue, and before everything submitted later.
    ///
    /// Each is recorded if its module can be, and lent if not. Nothing runs until `build` has returned,
    /// and nothing at all if it fails. The report gives the slowest route taken.
    pub fn launch(&mut self, build: impl FnOnce(&mut Pass<'_>) -> Result<()>) -> Result<Report> {
        self.with_plan(false, build, |bridge, plan| {
            check_at_rest(&bridge.queue, plan.uses(plan.launches()))?;
            let route = |step: &Launch<Kernel>| step.kernel.module.report().route;
            for steps in plan.launches().chunk_by(|a, b| route(a) == route(b)) {
                bridge.run_steps(plan, steps, route(&steps[0]))?;
            }
            match plan.launches().iter().max_by_key(|step| route(step)) {
                Some(slowest) => Ok(slowest.kernel.module.report().clone()),
                None => bridge.report(),
            }
        })
    }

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
        // SAFETY: the caller's promises are the same.
        unsafe { self.record_only(commands, build) }
    }

    /// [`Bridge::record`] for a caller that cannot have the bridge submit at this moment.
    ///
    /// # Safety
    /// As for [`Kernel::record`].
    pub(crate) unsafe fn record_only(
        &mut self,
        commands: vk::CommandBuffer,
        build: impl FnOnce(&mut Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.with_plan(true, build, |bridge, plan| {
            bridge.note_route(Route::Recorded);
            // SAFETY: promised by the caller, here and to `Pass::run`.
            unsafe { record(&bridge.queue.device, commands, plan, plan.launches(), barrier::AMID_WORK) };
            Ok(())
        })
    }

    fn with_plan<T>(
        &mut self,
        recorded_only: bool,
        build: impl FnOnce(&mut Pass<'_>) -> Result<()>,
        run: impl FnOnce(&mut Self, &Plan) -> Result<T>,
    ) -> Result<T> {
        self.queue.check()?;
        let mut plan = self.spare_plan.take().unwrap_or_else(|| Box::new(Plan::new()));
        let result =
            build(&mut Pass { plan: &mut plan, queue: &self.queue, recorded_only }).and_then(|()| run(self, &plan));
        plan.clear();
        self.spare_plan = Some(plan);
        self.queue.check_loss_on_error(result)
    }

    fn run_steps(&mut self, plan: &Plan, steps: &[Launch<Kernel>], route: Route) -> Result<()> {
        if route == Route::Recorded {
            let around = barrier::around_submission(&self.queue, plan.uses(steps));
            return self.queue.submit(|commands| {
                // SAFETY: the command buffer is recording, and `Pass::run` was promised the rest.
                unsafe { record(&self.queue.device, commands, plan, steps, around) };
                Ok(())
            });
        }
        // SAFETY: this is the hand-off, and `Pass::run` was promised the rest.
        self.handoff(plan.uses(steps), || unsafe { module::launch(plan, steps) })
    }
}
