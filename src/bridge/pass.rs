//! A sequence of kernels: building it, and running each on its route.

use std::ops::Range;

use cudarc::driver::LaunchConfig;

use super::pack::Target;
use super::{Api, Args, Backend, Bridge, DeletionQueue, Kernel, Plan, Resource, Step, Work};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Side;
use crate::{Reason, Report, Route, cuda};

/// A sequence of kernels, each of which sees all that the earlier ones wrote.
pub struct Pass<'a, A: Api> {
    pub(super) gpu: &'a mut Bridge<A>,
    pub(super) plan: &'a mut Plan<A::Backend>,
    pub(super) recorded_only: bool,
}

/// Whether an error comes from what one route lacks, and not from a mistake that would fail on any.
fn depends_on_route(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::RouteUnavailable | ErrorKind::MissingUsage | ErrorKind::MissingRequirement)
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
    /// - Each argument has its parameter's type. The checks see only sizes, and what a C++ name tells of types.
    /// - The kernel ends, stays within its buffers, and writes to none that was passed as `&buffer`.
    /// - A [`Reaching`](super::Reaching) names each buffer that it follows a stored pointer to, or stores a pointer to.
    /// - It uses no texture or surface object that is not an argument or a member of one, since these differ by route.
    pub unsafe fn run(&mut self, kernel: &Kernel<A>, config: LaunchConfig, args: impl Args<A>) -> Result<()> {
        let module = &kernel.module().inner;
        module.check_owner(self.gpu.backend.queue(), "kernel")?;
        if kernel.report().route != Route::Recorded && !self.recorded_only {
            kernel.check(&config, &args)?;
            return kernel.add_to(self.plan, config, &args, Target::Handoff, None);
        }
        match kernel.add_recorded(self.plan, config, &args) {
            Err(refusal) if depends_on_route(&refusal) && !module.is_pinned && !self.recorded_only => {
                let lent = self.lend_with_variables(kernel, config, &args, Reason::Launch(refusal.problem().into()));
                lent.map_err(|error| match depends_on_route(&error) {
                    true => Error::new(
                        error.kind(),
                        format!("{}, and {}", refusal.problem(), error.problem()),
                        error.remedy(),
                    ),
                    false => error,
                })
            }
            added => added,
        }
    }
}

impl<A: Api> Bridge<A> {
    /// Runs kernels after the graphics work so far, and before later graphics work.
    ///
    /// Each is recorded if it and its arguments can be, and lent if not; neighbours that are lent share one
    /// hand-off. Nothing runs until `build` has returned, and nothing at all if it fails. The report gives the slowest
    /// route taken.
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
        let built = build(&mut Pass { gpu: self, plan: &mut plan, recorded_only });
        let result = built.and_then(|()| run(self, &mut plan));
        if result.is_ok() {
            plan.values.commit();
        }
        plan.clear();
        self.spare_plan = Some(plan);
        self.backend.queue().check_loss_on_error(result)
    }

    /// Cuts a plan into runs on one side. A recorded run is one submission, and any other is one hand-off.
    fn run_plan(&mut self, plan: &mut Plan<A::Backend>) -> Result<Report> {
        Resource::check_all_at_rest(plan.uses(plan.steps()), self.backend.queue())?;
        let mut start = 0;
        while let Some(first) = plan.steps().get(start) {
            let side = first.action.side;
            let same_side = plan.steps()[start..].iter().take_while(|next| next.action.side == side);
            let run = start..start + same_side.count();
            start = run.end;
            if side == Side::Graphics {
                self.note_route(Route::Recorded);
                // SAFETY: `Pass::run` was promised that each kernel is sound.
                unsafe { self.backend.submit_recorded(plan, &plan.steps()[run]) }?;
            } else {
                self.run_on_stream(plan, run)?;
            }
        }
        let reports = plan.steps().iter().filter_map(|step| step.action.report());
        reports.max_by_key(|report| report.route).map_or_else(|| self.report(), Ok)
    }

    fn run_on_stream(&mut self, plan: &mut Plan<A::Backend>, run: Range<usize>) -> Result<()> {
        let context = self.lend_context(None)?;
        let _current = context.cuda().enter()?;
        let queue_all = |plan: &Plan<A::Backend>| {
            // SAFETY: the context is current, the resources are lent, and `Pass::run` was promised sound kernels.
            plan.steps()[run.clone()].iter().try_for_each(|step| unsafe { queue_step(context.cuda(), plan, step) })
        };
        // Only the stream uses a variable that CUDA holds, so writing to one needs no hand-off.
        if plan.steps()[run.clone()].iter().all(|step| matches!(step.action.work, Work::Write(_))) {
            context.cuda().check_not_capturing()?;
            return queue_all(plan);
        }
        self.begin_handoff(&context, plan.uses(&plan.steps()[run.clone()]))?;
        let resolved = match A::Backend::MAPS_AT_HANDOFF {
            true => plan.resolve(|resource, view| resource.cuda_param(&context.link, view)),
            false => Ok(()),
        };
        let queued = resolved.and_then(|()| queue_all(plan));
        let ended = self.end_handoff(&context, plan.uses(&plan.steps()[run.clone()]), queued.is_ok());
        queued.and(ended)
    }
}

/// # Safety
/// The context is current, the step's resources are lent to its stream, and a kernel is sound with its arguments.
unsafe fn queue_step<B: Backend>(context: &cuda::Context, plan: &Plan<B>, step: &Step<B>) -> Result<()> {
    // SAFETY: the caller vouches for the launch. The sizes of writes were checked as the plan was made.
    unsafe {
        match &step.action.work {
            Work::Launch { function, config, .. } => {
                let function = &step.action.module.cuda.functions[*function];
                function.launch(context.stream().cu_stream(), config, &plan.params(step))
            }
            Work::Store => cuda::write(context, bytemuck::pod_read_unaligned(plan.arg(step, 0)), plan.arg(step, 1)),
            Work::Write(address) => cuda::write(context, *address, plan.arg(step, 0)),
        }
    }
}
