//! Modules and kernels, each on its route.

use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::{CudaLink, DeferredDrop, Graphics};
use crate::error::{Result, ensure};
use crate::kernel;
use crate::kernel::args::{Resource, Value};
use crate::kernel::{Args, Argument, Function, Launch, Report, Route};
use crate::param::View;

pub(crate) type Plan<B> = kernel::Plan<Kernel<B>, Resource<B>>;

pub struct Loaded<B: Graphics> {
    pub(crate) recorded: B::Recorded,
    pub(crate) cuda: kernel::Module,
    pub(crate) link: CudaLink,
    pub(crate) report: Report,
}

/// Compiled kernels. All of a module's kernels take one route, since its globals exist once on each.
pub struct Module<B: Graphics>(pub(crate) Arc<DeferredDrop<Loaded<B>, B::Queue>>);

impl<B: Graphics> Module<B> {
    pub(crate) fn new(queue: &Arc<B::Queue>, loaded: Loaded<B>) -> Self {
        Self(Arc::new(DeferredDrop::new(queue, loaded)))
    }

    /// The kernel of this name. A C++ name needs no `extern "C"` unless it is overloaded or in a namespace.
    pub fn kernel(&self, name: &str) -> Result<Kernel<B>> {
        Ok(Kernel { index: self.0.cuda.find(name)?, module: self.clone() })
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.cuda.functions.iter().map(Function::name)
    }

    /// The route that its kernels take, and why.
    pub fn report(&self) -> &Report {
        &self.0.report
    }
}

impl<B: Graphics> Clone for Module<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<B: Graphics> std::fmt::Debug for Module<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.0.cuda.name).field(&self.0.report.route).finish()
    }
}

/// A `__global__` function. It keeps its module alive, and may be dropped at any time after the last
/// commands that use it have been submitted.
pub struct Kernel<B: Graphics> {
    pub(crate) module: Module<B>,
    pub(crate) index: usize,
}

impl<B: Graphics> Kernel<B> {
    /// Its name in the module.
    pub fn name(&self) -> &str {
        self.function().name()
    }

    /// Its module.
    pub fn module(&self) -> &Module<B> {
        &self.module
    }

    pub(crate) fn function(&self) -> &Function {
        &self.module.0.cuda.functions[self.index]
    }

    pub(crate) fn check_recordable(&self) -> Result<()> {
        let Report { route, reason } = self.module.report();
        ensure!(*route == Route::Recorded, RouteUnavailable, "kernel `{}` cannot be recorded: {reason}", self.name();
            "run it with `launch`, which takes the {route} route");
        Ok(())
    }

    /// Checks a launch of this kernel, and adds it to a plan with the handles of its route.
    pub(crate) fn add_to(&self, plan: &mut Plan<B>, config: LaunchConfig, args: impl Args<B>) -> Result<()> {
        let loaded = &self.module.0;
        self.function().check_shape(&config)?;
        self.function().check_cooperative_grid(&loaded.link.context, &config)?;
        args.with_values(|values| {
            self.function().check_args(values)?;
            let arguments = values.iter().zip(&self.function().param_sizes).map(|(value, &size)| match *value {
                Value::Bytes(bytes) => Ok(Argument::Bytes(bytes)),
                Value::Image(image, view, access) => {
                    let param = B::image_param(loaded, image.check_owner(&loaded.queue, "image")?, &view, size == 8)?;
                    let resource = Resource::Image(image.clone());
                    Ok(Argument::Resource { resource, access, view: View::Image(view), param })
                }
                Value::Buffer(buffer, view, access) => {
                    let param = B::buffer_param(loaded, buffer.check_owner(&loaded.queue, "buffer")?, &view)?;
                    let resource = Resource::Buffer(buffer.clone());
                    Ok(Argument::Resource { resource, access, view: View::Buffer(view), param })
                }
            });
            plan.push(self.clone(), config, arguments)
        })
    }
}

impl<B: Graphics> Clone for Kernel<B> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), index: self.index }
    }
}

impl<B: Graphics> std::fmt::Debug for Kernel<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).field(&self.module).finish()
    }
}

/// Launches steps of a plan on the bridge's stream.
///
/// # Safety
/// This is inside a hand-off of the steps' resources, and each step's kernel is sound.
pub(crate) unsafe fn launch<B: Graphics>(plan: &Plan<B>, steps: &[Launch<Kernel<B>>]) -> Result<()> {
    // SAFETY: promised by the caller. The hand-off makes the context current.
    steps.iter().try_for_each(|step| unsafe {
        step.kernel.function().launch(
            step.kernel.module.0.link.context.stream().cu_stream(),
            &step.config,
            &plan.params(step),
        )
    })
}
