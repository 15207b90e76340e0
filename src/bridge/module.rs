//! Loading modules, and giving each of their kernels a route.

use std::sync::{Arc, OnceLock};

use super::{Api, Backend, Bridge, BufferRef, CudaLink, DeferredDrop, DeletionQueue, Kernel};
use crate::error::Result;
use crate::kernel::{self, Function, choose_route, first_cause};
use crate::{ModuleOptions, Reason, Report, Route, Source};

pub struct Loaded<B: Backend> {
    /// Present if any kernel is recorded.
    pub(crate) recorded: Option<B::RawModule>,
    pub(crate) cuda: kernel::Module,
    pub(crate) link: Arc<CudaLink>,
    /// Whether its kernels may take no other route than their own.
    pub(crate) is_pinned: bool,
    /// One for each of its functions.
    pub(crate) reports: Vec<Report>,
    slowest: Report,
}

pub(crate) type ModuleRef<B> = Arc<DeferredDrop<Loaded<B>, <B as Backend>::Queue>>;

/// Compiled kernels, and their variables.
pub struct Module<A: Api> {
    pub(crate) inner: ModuleRef<A::Backend>,
    /// The buffer through which variables on the graphics side are lent, made when first needed.
    pub(super) transit: Arc<OnceLock<BufferRef<A::Backend>>>,
}

impl<A: Api> Module<A> {
    /// The kernel with this symbol or C++ name, such as `blur`, `fx::blur<float>` or `blur(int*)`. The name needs only
    /// as much as tells the kernel from the others.
    pub fn kernel(&self, name: &str) -> Result<Kernel<A>> {
        Ok(Kernel { index: self.inner.cuda.find_kernel(name)?, module: self.clone() })
    }

    /// The symbols of its kernels, sorted.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.inner.cuda.kernels().iter().map(Function::name)
    }

    /// The names of its kernels as their source spells them, sorted. [`Module::kernel`] takes each.
    pub fn readable_names(&self) -> Vec<String> {
        kernel::distinct_names(self.kernel_names())
    }

    /// The slowest route that any of its kernels takes, and why.
    pub fn report(&self) -> &Report {
        &self.inner.slowest
    }
}

impl<A: Api> Clone for Module<A> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), transit: self.transit.clone() }
    }
}

impl<A: Api> std::fmt::Debug for Module<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.inner.cuda.name).field(&self.report().route).finish()
    }
}

fn obstacle_to_any(module: &kernel::Module) -> Option<Reason> {
    first_cause(module.functions.iter().filter_map(|function| function.obstacle.as_ref())).cloned()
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
        let obstacle = obstacle_to_any(&cuda).filter(|_| may_record);
        let (recorded, usual) = choose_route(&options.name, pinned, link.route(), || match &obstacle {
            Some(obstacle) if pinned.is_some() => Err(obstacle.clone()),
            _ => backend.record_module(&mut cuda),
        })?;

        let report_for = |obstacle: Option<&Reason>| match obstacle.filter(|_| may_record) {
            Some(obstacle) => Report { route: link.route(), reason: obstacle.clone() },
            None => usual.clone(),
        };
        let reports = cuda.functions.iter().map(|function| report_for(function.obstacle.as_ref())).collect();
        let slowest = report_for(obstacle.as_ref());
        let loaded = Loaded { recorded, cuda, link, is_pinned: pinned.is_some(), reports, slowest };
        Ok(Module { inner: Arc::new(DeferredDrop::new(backend.queue(), loaded)), transit: Arc::default() })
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
