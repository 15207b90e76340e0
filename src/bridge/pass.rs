//! A sequence of kernels: building it, and running each on its route.

use std::ops::Range;

use cudarc::driver::LaunchConfig;

use super::pack::Target;
use super::{Api, Args, Backend, Bridge, DeletionQueue, Kernel, LendContext, Plan, Resource, Step, Use, Uses, Work};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Side;
use crate::{Reason, Report, Route, cuda};

/// A sequence of kernels, each of which sees all that the earlier ones wrote.
pub struct Pass<'a, A: Api> {
    pub(super) gpu: &'a mut Bridge<A>,
    pub(crate) plan: &'a mut Plan<A::Backend>,
    pub(super) recorded_only: bool,
    /// The family of the queue that it is recorded for, unless that is the bridge's.
    pub(crate) other_queue_family: Option<u32>,
    /// The slowest route of the steps that a lent capture has already made it run.
    slowest_so_far: Option<Report>,
}

/// Whether an error comes from what one route lacks, and not from a mistake that would fail on any.
pub(super) fn depends_on_route(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::RouteUnavailable | ErrorKind::MissingUsage | ErrorKind::MissingRequirement)
}

/// The error of work that was refused for recording, and then failed to be lent.
pub(super) fn on_neither_route(refusal: &Error, error: Error) -> Error {
    match depends_on_route(&error) {
        true => Error::new(error.kind(), format!("{}, and {}", refusal.problem(), error.problem()), error.remedy()),
        false => error,
    }
}

/// The slowest route of a plan's launches and of other work.
fn slowest<B: Backend>(plan: &Plan<B>, others: impl IntoIterator<Item = Report>) -> Option<Report> {
    let reports = plan.steps().iter().filter_map(|step| step.action.report());
    reports.chain(others).max_by_key(|report| report.route)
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
                lent.map_err(|error| on_neither_route(&refusal, error))
            }
            added => added,
        }
    }

    /// Runs the steps so far, and then `work` in a hand-off of these resources, which the last steps share if they are
    /// lent too. `report` is that of the work. The plan is empty afterwards, whatever fails.
    pub(super) fn run_now(
        &mut self,
        context: &LendContext<A>,
        uses: &[Use<A::Backend>],
        report: Report,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Self { gpu, plan, slowest_so_far, .. } = self;
        Resource::check_all_at_rest(plan.uses(plan.steps()), &context.queue)?;
        *slowest_so_far = slowest(plan, [report].into_iter().chain(slowest_so_far.take()));
        let first_lent =
            plan.steps().iter().rposition(|step| step.action.side == Side::Graphics).map_or(0, |last| last + 1);
        let lent = first_lent..plan.steps().len();
        let uses: Uses<_> = plan.uses(&plan.steps()[lent.clone()]).iter().chain(uses).cloned().collect();
        let ran = gpu.run_steps(plan, first_lent).and_then(|()| {
            gpu.with_handoff(context, &uses, || {
                // SAFETY: the context is current, the resources are lent, and `Pass::run` was promised sound kernels.
                unsafe { queue_steps(context, plan, lent) }?;
                plan.values.commit();
                work()
            })
        });
        plan.clear();
        ran
    }
}

impl<A: Api> Bridge<A> {
    /// Runs kernels after the graphics work so far, and before later graphics work.
    ///
    /// Each is recorded if it and its arguments can be, and lent if not; neighbours that are lent share one
    /// hand-off. Nothing runs until `build` has returned, and nothing at all if it fails, unless a
    /// [capture](Pass::capture) has been lent. The report gives the slowest route taken.
    pub fn launch(&mut self, build: impl FnOnce(&mut Pass<'_, A>) -> Result<()>) -> Result<Report> {
        self.with_plan(false, build, |gpu, plan, slowest_so_far| {
            Resource::check_all_at_rest(plan.uses(plan.steps()), gpu.backend.queue())?;
            gpu.run_steps(plan, plan.steps().len())?;
            slowest(plan, slowest_so_far).map_or_else(|| gpu.report(), Ok)
        })
    }

    /// Has `build` fill a plan, and `run` run it. With `recorded_only`, kernels on other routes are refused.
    /// `run` also gets the slowest route of what has already run.
    pub(crate) fn with_plan<T>(
        &mut self,
        recorded_only: bool,
        build: impl FnOnce(&mut Pass<'_, A>) -> Result<()>,
        run: impl FnOnce(&mut Self, &mut Plan<A::Backend>, Option<Report>) -> Result<T>,
    ) -> Result<T> {
        self.backend.queue().check()?;
        let mut plan = self.spare_plan.take().unwrap_or_else(|| Box::new(Plan::new()));
        let mut pass =
            Pass { gpu: self, plan: &mut plan, recorded_only, other_queue_family: None, slowest_so_far: None };
        let built = build(&mut pass);
        let Pass { slowest_so_far, .. } = pass;
        let result = built.and_then(|()| run(self, &mut plan, slowest_so_far));
        if result.is_ok() {
            plan.values.commit();
        }
        plan.clear();
        self.spare_plan = Some(plan);
        self.backend.queue().check_loss_on_error(result)
    }

    /// Cuts the first `count` steps of a plan into runs on one side. A recorded run is one submission, and any other is
    /// one hand-off. Their resources are at rest.
    fn run_steps(&mut self, plan: &mut Plan<A::Backend>, count: usize) -> Result<()> {
        let mut start = 0;
        while let Some(first) = plan.steps()[..count].get(start) {
            let side = first.action.side;
            let same_side = plan.steps()[start..count].iter().take_while(|next| next.action.side == side);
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
        Ok(())
    }

    fn run_on_stream(&mut self, plan: &mut Plan<A::Backend>, run: Range<usize>) -> Result<()> {
        let context = self.lend_context(None)?;
        let _current = context.cuda().enter()?;
        // Only the stream uses a variable that CUDA holds, so writing to one needs no hand-off.
        if plan.steps()[run.clone()].iter().all(|step| matches!(step.action.work, Work::Write(_))) {
            context.cuda().check_not_capturing()?;
            // SAFETY: the context is current, and these steps have neither resources nor kernels.
            return unsafe { queue_steps(&context, plan, run) };
        }
        self.begin_handoff(&context, plan.uses(&plan.steps()[run.clone()]))?;
        // SAFETY: the context is current, the resources are lent, and `Pass::run` was promised sound kernels.
        let queued = unsafe { queue_steps(&context, plan, run.clone()) };
        let ended = self.end_handoff(&context, plan.uses(&plan.steps()[run]), queued.is_ok());
        queued.and(ended)
    }
}

/// # Safety
/// As for [`queue_step`], for each step of the run.
unsafe fn queue_steps<A: Api>(context: &LendContext<A>, plan: &mut Plan<A::Backend>, run: Range<usize>) -> Result<()> {
    if A::Backend::MAPS_AT_HANDOFF && !plan.uses(&plan.steps()[run.clone()]).is_empty() {
        plan.resolve(|resource, view| resource.cuda_param(&context.link, view))?;
    }
    // SAFETY: this function has the same contract.
    plan.steps()[run].iter().try_for_each(|step| unsafe { queue_step(context.cuda(), plan, step) })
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
