//! Modules and kernels, each on its route.

use std::sync::Arc;

use bytemuck::Zeroable;
use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUstream;

use super::{Api, Args, Backend, Bridge, CudaLink, DeferredDrop, DeletionQueue, Resource, Value};
use crate::error::{Result, ensure, error};
use crate::kernel::{self, Argument, Function, choose_route};
use crate::param::{Param, View};
use crate::{ModuleOptions, Report, Route, Source};

pub(crate) type Plan<B> = kernel::Plan<KernelRef<B>, Resource<B>>;

pub struct Loaded<B: Backend> {
    /// Present on the recorded route.
    pub(crate) recorded: Option<B::RawModule>,
    pub(crate) cuda: kernel::Module,
    pub(crate) link: Arc<CudaLink>,
    pub(crate) report: Report,
}

type ModuleRef<B> = Arc<DeferredDrop<Loaded<B>, <B as Backend>::Queue>>;

/// Compiled kernels. All of a module's kernels take one route, since its globals exist once on each.
pub struct Module<A: Api> {
    pub(crate) inner: ModuleRef<A::Backend>,
}

impl<A: Api> Module<A> {
    /// The kernel of this name. A C++ name needs no `extern "C"` unless it is overloaded or in a namespace.
    pub fn kernel(&self, name: &str) -> Result<Kernel<A>> {
        Ok(Kernel { index: self.inner.cuda.find(name)?, module: self.clone() })
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.inner.cuda.functions.iter().map(Function::name)
    }

    /// The route that its kernels take, and why.
    pub fn report(&self) -> &Report {
        &self.inner.report
    }
}

impl<A: Api> Clone for Module<A> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone() }
    }
}

impl<A: Api> std::fmt::Debug for Module<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.inner.cuda.name).field(&self.report().route).finish()
    }
}

/// A kernel, as a plan holds it.
pub struct KernelRef<B: Backend> {
    pub(crate) module: ModuleRef<B>,
    pub(crate) index: usize,
}

impl<B: Backend> KernelRef<B> {
    pub(crate) fn function(&self) -> &Function {
        &self.module.cuda.functions[self.index]
    }
}

/// A `__global__` function. It keeps its module alive, and may be dropped at any time after the last
/// commands that use it have been submitted.
pub struct Kernel<A: Api> {
    module: Module<A>,
    index: usize,
}

impl<A: Api> Kernel<A> {
    /// Its name in the module.
    pub fn name(&self) -> &str {
        self.function().name()
    }

    /// Its module.
    pub fn module(&self) -> &Module<A> {
        &self.module
    }

    /// Checks a launch, and queues it on a stream with no hand-off. It is for the inside of a loan or of a producer's
    /// closure, on any thread. Its arguments are values, and references to what the loan has given.
    ///
    /// A recorded module is refused, since its globals are in the graphics API.
    ///
    /// # Safety
    /// - The stream is alive and in the bridge's context.
    /// - What was lent is still lent, to this stream or to one that is ordered with it.
    /// - Each argument has its parameter's type, and the kernel ends and stays within its memory.
    pub unsafe fn launch_on(&self, stream: CUstream, config: LaunchConfig, args: impl Args<A>) -> Result<()> {
        let Loaded { recorded, link, .. } = &**self.module.inner;
        ensure!(recorded.is_none(), RouteUnavailable,
            "kernel `{}` is recorded, and cannot run on a stream", self.name();
            "load its module with ModuleOptions::route set to Route::Lent");
        self.check(&config, &args)?;
        let arguments = args.values().map(|value| match value {
            Value::Bytes(bytes) => Ok(Argument::<()>::Bytes(bytes)),
            Value::Lent(param, _) => Ok(Argument::Bytes(bytemuck::bytes_of(param))),
            Value::Image(..) | Value::Buffer(..) => Err(error!(InvalidValue,
                "kernel `{}` was given an image or a buffer that is not lent", self.name();
                "pass what the loan gives for it, or run the kernel with `launch`")),
        });
        let mut plan = kernel::Plan::new();
        plan.push((), config, arguments)?;
        let _current = link.context.enter()?;
        // SAFETY: the context is current and the arguments have been checked. The caller vouches for the rest.
        unsafe { self.function().launch(stream, &config, &plan.params(&plan.launches()[0])) }
    }

    fn function(&self) -> &Function {
        &self.module.inner.cuda.functions[self.index]
    }

    pub(crate) fn check_recordable(&self) -> Result<()> {
        let Report { route, reason } = self.module.report();
        ensure!(*route == Route::Recorded, RouteUnavailable, "kernel `{}` cannot be recorded: {reason}", self.name();
            "run it with `launch`, which takes the {route} route");
        Ok(())
    }

    /// Checks a launch's shape, and its arguments' number and sizes.
    fn check(&self, config: &LaunchConfig, args: &impl Args<A>) -> Result<()> {
        let function = self.function();
        function.check_shape(config)?;
        function.check_cooperative_grid(&self.module.inner.link.context, config)?;
        function.check_args(args.values().map(|value| value.kind()))
    }

    /// Checks a launch, and adds it to a plan with the handles of its route.
    pub(crate) fn add_to(&self, plan: &mut Plan<A::Backend>, config: LaunchConfig, args: impl Args<A>) -> Result<()> {
        self.check(&config, &args)?;
        let arguments = args.values().zip(&self.function().param_sizes).map(|(value, &size)| {
            let (resource, view, access) = match value {
                Value::Bytes(bytes) => return Ok(Argument::Bytes(bytes)),
                Value::Image(image, view, access) => (Resource::Image(image.clone()), View::Image(view), access),
                Value::Buffer(buffer, view, access) => (Resource::Buffer(buffer.clone()), View::Buffer(view), access),
                Value::Lent(..) => {
                    return Err(error!(InvalidValue, "kernel `{}` was given what a loan gave, in a pass", self.name();
                        "pass the image or buffer itself, or run the kernel with `launch_on`"));
                }
            };
            let param = self.param(&resource, &view, size == size_of::<u64>())?;
            Ok(Argument::Resource { resource, access, view, param })
        });
        plan.push(KernelRef { module: self.module.inner.clone(), index: self.index }, config, arguments)
    }

    /// A resource as a parameter on the kernel's route. A `bare` one is the handle alone.
    fn param(&self, resource: &Resource<A::Backend>, view: &View, bare: bool) -> Result<Param> {
        let module = &self.module.inner;
        resource.check_not_lent(&module.queue)?;
        if let Some(recorded) = &module.recorded {
            return A::Backend::recorded_param(recorded, resource, view, bare);
        }
        if !A::Backend::MAPS_AT_HANDOFF {
            return resource.cuda_param(&module.link, view);
        }
        // The launch looks the parameter up once the resource is mapped.
        if let (Resource::Image(image), View::Image(view)) = (resource, view) {
            view.check(A::Backend::image_desc(image))?;
        }
        Ok(Param::zeroed())
    }
}

impl<A: Api> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), index: self.index }
    }
}

impl<A: Api> std::fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).field(&self.module).finish()
    }
}

impl<A: Api> Bridge<A> {
    /// Loads a module from the contents of a PTX, cubin or fatbin file.
    pub fn module(&self, code: impl AsRef<[u8]>) -> Result<Module<A>> {
        self.module_with(code, &ModuleOptions::default())
    }

    /// [`Bridge::module`] with options.
    pub fn module_with(&self, code: impl AsRef<[u8]>, options: &ModuleOptions) -> Result<Module<A>> {
        let backend = &self.backend;
        let link = backend.link()?.clone();
        let pinned = options.route.or(backend.pinned_route());
        let may_record = Route::may_record(pinned) && backend.can_record().is_ok();
        let loaded = kernel::Module::load(&link.context, code.as_ref(), options, may_record);
        let mut cuda = backend.queue().check_loss_on_error(loaded)?;
        let (recorded, report) =
            choose_route(&options.name, pinned, link.route(), || backend.record_module(&mut cuda))?;
        let loaded = Loaded { recorded, cuda, link, report };
        Ok(Module { inner: Arc::new(DeferredDrop::new(backend.queue(), loaded)) })
    }

    /// Compiles CUDA C++ for this GPU with NVRTC, and loads it.
    pub fn compile(&self, source: &Source) -> Result<Module<A>> {
        let options = ModuleOptions { name: source.name().into(), ..Default::default() };
        source.load(self.cuda_device()?.architecture, |ptx| self.module_with(ptx, &options))
    }

    /// Loads one of the library's own modules.
    pub(crate) fn own_module(&self, ptx: &str, name: &str, route: Option<Route>) -> Result<Module<A>> {
        self.module_with(ptx, &ModuleOptions { name: name.into(), route, ..Default::default() })
    }
}
