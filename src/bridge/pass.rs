//! A sequence of kernels: building it, and running each on its route.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::{Api, Args, Backend, Bridge, DeletionQueue, Kernel, Plan, Resource};
use crate::error::Result;
use crate::{Report, Route};

/// A sequence of kernels, each of which sees all that the earlier ones wrote.
pub struct Pass<'a, A: Api> {
    plan: &'a mut Plan<A::Backend>,
    queue: &'a Arc<<A::Backend as Backend>::Queue>,
    recorded_only: bool,
}

impl<A: Api> Pass<'_, A> {
    /// Checks a launch and adds it to the pass. See [`Args`] for the arguments.
    ///
    /// ```
    /// # use cuglass::{Result, LaunchConfig, cudarc::driver::CudaSlice, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, step: Kernel, grid: LaunchConfig, mut buffer: Buffer<f32>, mut slice: CudaSlice<f32>) -> Result<()> {
    /// gpu.launch(|pass| unsafe { pass.run(&step, grid, (&mut buffer, 0.5f32)) })?;
    /// # Ok(()) }
    /// ```
    ///
    /// Memory that only CUDA knows has no address in Vulkan, so it is no argument:
    ///
    /// ```compile_fail,E0277
    /// # use cuglass::{Result, LaunchConfig, cudarc::driver::CudaSlice, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, step: Kernel, grid: LaunchConfig, mut buffer: Buffer<f32>, mut slice: CudaSlice<f32>) -> Result<()> {
    /// gpu.launch(|pass| unsafe { pass.run(&step, grid, (&mut slice, 0.5f32)) })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    /// - Each argument has its parameter's type. Only their number and sizes can be checked.
    /// - The kernel ends, stays within its buffers, and writes to none that was passed as `&buffer`.
    /// - It follows no pointer or handle that is not itself an argument, since these differ by route.
    pub unsafe fn run(&mut self, kernel: &Kernel<A>, config: LaunchConfig, args: impl Args<A>) -> Result<()> {
        kernel.module().inner.check_owner(self.queue, "kernel")?;
        if self.recorded_only {
            kernel.check_recordable()?;
        }
        kernel.add_to(self.plan, config, args)
    }
}

impl<A: Api> Bridge<A> {
    /// Runs kernels after the graphics work so far, and before later graphics work.
    ///
    /// Each is recorded if its module can be, and lent if not; neighbours that are lent share one hand-off. Nothing
    /// runs until `build` has returned, and nothing at all if it fails. The report gives the slowest route taken.
    pub fn launch(&mut self, build: impl FnOnce(&mut Pass<'_, A>) -> Result<()>) -> Result<Report> {
        self.with_plan(false, build, Self::run_plan)
    }

    /// Has `build` fill a plan, and `run` run it. With `recorded_only`, kernels on other routes are refused.
    pub(crate) fn with_plan<T>(
        &mut self,
        recorded_only: bool,
        build: impl FnOnce(&mut Pass<'_, A>) -> Result<()>,
        run: impl FnOnce(&mut Self, &mut Plan<A::Backend>) -> Result<T>,
    ) -> Result<T> {
        self.backend.queue().check()?;
        let mut plan = self.spare_plan.take().unwrap_or_else(|| Box::new(Plan::new()));
        let built = build(&mut Pass { plan: &mut plan, queue: self.backend.queue(), recorded_only });
        let result = built.and_then(|()| run(self, &mut plan));
        plan.clear();
        self.spare_plan = Some(plan);
        self.backend.queue().check_loss_on_error(result)
    }

    /// Cuts a plan into runs on one route. A recorded run is one submission, and any other is one hand-off.
    fn run_plan(&mut self, plan: &mut Plan<A::Backend>) -> Result<Report> {
        Resource::check_all_at_rest(plan.uses(plan.launches()), self.backend.queue())?;
        let mut start = 0;
        while let Some(first) = plan.launches().get(start) {
            let route = first.kernel.module.report.route;
            let same_route =
                plan.launches()[start..].iter().take_while(|next| next.kernel.module.report.route == route);
            let run = start..start + same_route.count();
            start = run.end;
            if route == Route::Recorded {
                self.note_route(route);
                // SAFETY: `Pass::run` was promised that each kernel is sound.
                unsafe { self.backend.submit_recorded(plan, &plan.launches()[run]) }?;
            } else {
                self.run_on_stream(plan, run)?;
            }
        }
        let reports = plan.launches().iter().map(|launch| &launch.kernel.module.report);
        match reports.max_by_key(|report| report.route) {
            Some(slowest) => Ok(slowest.clone()),
            None => self.report(),
        }
    }

    fn run_on_stream(&mut self, plan: &mut Plan<A::Backend>, run: Range<usize>) -> Result<()> {
        let context = self.lend_context(None)?;
        let _current = context.cuda().enter()?;
        self.begin_handoff(&context, plan.uses(&plan.launches()[run.clone()]))?;
        let resolved = match A::Backend::MAPS_AT_HANDOFF {
            true => plan.resolve(|resource, view| resource.cuda_param(&context.link, view)),
            false => Ok(()),
        };
        let launches = &plan.launches()[run];
        let stream = context.cuda().stream().cu_stream();
        let launched = resolved.and_then(|()| {
            launches.iter().try_for_each(|launch| {
                // SAFETY: the context is current, the resources are lent, and `Pass::run` was promised a sound kernel.
                unsafe { launch.kernel.function().launch(stream, &launch.config, &plan.params(launch)) }
            })
        });
        let ended = self.end_handoff(&context, plan.uses(launches), launched.is_ok());
        launched.and(ended)
    }
}
