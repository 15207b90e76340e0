//! Kernels, and the checks of a launch.

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUstream;

use super::pack::Target;
use super::{Api, Args, Module, Plan};
use crate::error::{Result, ensure, error};
use crate::kernel::{Function, Side};
use crate::{Report, Route};

/// A `__global__` function. It keeps its module alive, and may be dropped at any time after the last
/// commands that use it have been submitted.
pub struct Kernel<A: Api> {
    pub(super) module: Module<A>,
    pub(super) index: usize,
}

impl<A: Api> Kernel<A> {
    /// Its symbol.
    pub fn name(&self) -> &str {
        self.function().name()
    }

    /// Its module.
    pub fn module(&self) -> &Module<A> {
        &self.module
    }

    /// The route that it takes, and why. A launch whose arguments cannot be recorded is lent all the same.
    pub fn report(&self) -> &Report {
        &self.module.inner.reports[self.index]
    }

    /// Checks a launch, and queues it on a stream with no hand-off. It is for the inside of a loan or of a producer's
    /// closure, on any thread. Its arguments are values, and references to what the loan has given.
    ///
    /// A recorded kernel that uses a `__device__` variable is refused, since the graphics API holds that.
    ///
    /// # Safety
    /// - The stream is alive and in the bridge's context.
    /// - What was lent is still lent, to this stream or to one that is ordered with it.
    /// - Each argument has its parameter's type, and the kernel ends and stays within its memory.
    pub unsafe fn launch_on(&self, stream: CUstream, config: LaunchConfig, args: impl Args<A>) -> Result<()> {
        let module = &self.module.inner;
        let function = self.function();
        if let Some(variable) =
            function.variables.iter().find(|variable| module.side_of(variable) == Some(Side::Graphics))
        {
            return Err(error!(RouteUnavailable,
                "kernel `{}` is recorded, so no stream can reach `{}`", function.readable(), variable.readable();
                "load its module with ModuleOptions::route set to Route::Lent"));
        }
        self.check(&config, &args)?;
        let mut plan = Plan::new();
        self.add_to(&mut plan, config, &args, Target::Loan, None)?;
        let _current = module.link.context.enter()?;
        // SAFETY: the context is current and the arguments have been checked. The caller vouches for the rest.
        unsafe { function.launch(stream, &config, &plan.params(&plan.steps()[0])) }
    }

    pub(super) fn function(&self) -> &Function {
        &self.module.inner.cuda.functions[self.index]
    }

    /// Checks a launch's shape, and its arguments' number, sizes and types.
    pub(super) fn check(&self, config: &LaunchConfig, args: &impl Args<A>) -> Result<()> {
        let function = self.function();
        function.check_shape(config)?;
        function.check_cooperative_grid(&self.module.inner.link.context, config)?;
        function.check_args(args.values().map(|value| value.kind()))
    }

    /// Checks a launch, and adds it to a plan on the recorded route. If this fails, the plan is as it was.
    pub(crate) fn add_recorded(
        &self,
        plan: &mut Plan<A::Backend>,
        config: LaunchConfig,
        args: &impl Args<A>,
    ) -> Result<()> {
        let Report { route, reason } = self.report();
        ensure!(*route == Route::Recorded, RouteUnavailable,
            "kernel `{}` cannot be recorded: {reason}", self.function().readable();
            "run it with `launch`, which takes the {route} route");
        self.check(&config, args)?;
        self.function().check_recorded_shape(&config)?;
        self.add_to(plan, config, args, Target::Recording, None)
    }
}

impl<A: Api> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), index: self.index }
    }
}

impl<A: Api> std::fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kernel").field(&self.function().readable()).field(&self.report().route).finish()
    }
}
