//! Modules and kernels, each on its route.

use std::sync::Arc;

use ash::vk;
use cudarc::driver::LaunchConfig;

use super::cache::{self, CacheUse};
use super::link::Link;
use super::queue::Retiring;
use super::recorder::RecordedModule;
use super::{Bridge, pass};
use crate::error::{Result, ensure, error};
use crate::kernel::{self, Args, Function, ModuleOptions, Reason, Report, Route, Source};

pub(super) type Plan = kernel::Plan<Kernel, Bridge>;

pub(super) struct Loaded {
    pub recorded: Option<RecordedModule>,
    cuda: kernel::Module,
    link: Link,
    report: Report,
    cache: CacheUse,
}

/// Compiled kernels. All of a module's kernels take one route, since its globals exist once on each.
#[derive(Clone)]
pub struct Module(pub(super) Arc<Retiring<Loaded>>);

impl Module {
    /// The kernel of this name. A C++ name needs no `extern "C"` unless it is overloaded or in a namespace.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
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

    /// What the module cache did for it.
    pub fn cache_use(&self) -> &CacheUse {
        &self.0.cache
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.0.cuda.name).field(&self.0.report.route).finish()
    }
}

/// A `__global__` function. It keeps its module alive, and may be dropped at any time after the last
/// command buffer that uses it has been submitted.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) module: Module,
    pub(super) index: usize,
}

impl Kernel {
    /// Its name in the module.
    pub fn name(&self) -> &str {
        self.function().name()
    }

    /// Its module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Records a launch in your own command buffer, ordered after all that comes before it and before
    /// all that follows. Once an argument has been used, this allocates nothing and makes no driver object.
    ///
    /// A module that is not on the recorded route is refused. After any error, nothing has been recorded.
    ///
    /// # Safety
    /// - `commands` is recording outside a render pass, and will be submitted to the bridge's queue.
    /// - The kernel and its resources live until that submission, or the last of several.
    /// - As for [`Pass::run`](super::Pass::run).
    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        config: LaunchConfig,
        args: impl Args<Bridge>,
    ) -> Result<()> {
        self.check_recordable()?;
        let mut plan = Plan::new();
        self.add_to(&mut plan, config, args)?;
        // SAFETY: promised by the caller.
        unsafe { pass::record(&self.module.0.queue.gpu, commands, &plan, plan.steps()) };
        Ok(())
    }

    pub(super) fn function(&self) -> &Function {
        &self.module.0.cuda.functions[self.index]
    }

    pub(super) fn check_recordable(&self) -> Result<()> {
        let Report { route, reason } = self.module.report();
        ensure!(*route == Route::Recorded, RouteUnavailable, "kernel `{}` cannot be recorded: {reason}", self.name();
            "run it with `launch`, which takes the {route} route");
        Ok(())
    }

    /// Checks a launch of this kernel, and adds it to a plan with the handles of its route.
    pub(super) fn add_to(&self, plan: &mut Plan, config: LaunchConfig, args: impl Args<Bridge>) -> Result<()> {
        let loaded = &self.module.0;
        args.with_values(|values| {
            plan.push(
                self.clone(),
                self.function(),
                config,
                values,
                |image, view, bare| match (image.on(&loaded.queue, "image")?, &loaded.recorded) {
                    (image, Some(module)) => image.recorded_param(&module.recorder, view, bare),
                    (image, None) => image.cuda(&loaded.link)?.param(view),
                },
                |buffer, view| match (buffer.on(&loaded.queue, "buffer")?, &loaded.recorded) {
                    (buffer, Some(_)) => buffer.recorded_param(view),
                    (buffer, None) => buffer.cuda(&loaded.link)?.param(view),
                },
            )
        })
    }
}

impl Bridge {
    /// Loads a module from the contents of a PTX, cubin or fatbin file.
    pub fn module(&self, code: impl AsRef<[u8]>) -> Result<Module> {
        self.module_with(code, &ModuleOptions::default())
    }

    /// Compiles CUDA C++ for this GPU with NVRTC, and loads it.
    pub fn compile(&self, source: &Source) -> Result<Module> {
        let ptx = source.to_ptx(self.cuda_device()?.architecture)?;
        self.module_with(ptx, &ModuleOptions { name: source.name().into(), ..Default::default() })
    }

    /// [`Bridge::module`] with options.
    pub fn module_with(&self, code: impl AsRef<[u8]>, options: &ModuleOptions) -> Result<Module> {
        let (link, name) = (self.link()?.clone(), &options.name);
        let pinned = options.route.or(self.options.route);
        let recorder = match pinned {
            None | Some(Route::Recorded) => self.recorder.clone(),
            Some(route) => {
                ensure!(route == link.route(), RouteUnavailable, "{name} cannot take the {route} route";
                    "this bridge's stream takes the {} route; Options::route decides that", link.route());
                Err(Reason::Pinned)
            }
        };
        let mut cuda = kernel::Module::load(&link.context, code.as_ref(), options, recorder.is_ok())?;
        let recorded = recorder.and_then(|recorder| {
            let ptx = cuda.recordable.as_ref().map_err(Reason::clone)?;
            cache::load(&recorder, self.options.cache_dir.as_deref(), &cuda, ptx)
                .map_err(|error| Reason::Refused(error.problem().into()))
        });
        let (recorded, cache, report) = match recorded {
            Ok((recorded, cache)) => {
                let most = self.queue.gpu.properties.limits.max_compute_work_group_count;
                cuda.functions.iter_mut().for_each(|function| function.limit_grid(most));
                let reason = if pinned.is_some() { Reason::Pinned } else { Reason::Recordable };
                (Some(recorded), cache, Report { route: Route::Recorded, reason })
            }
            Err(reason) if pinned == Some(Route::Recorded) => {
                return Err(error!(RouteUnavailable, "{name} cannot be recorded: {reason}";
                    "leave its route unpinned, and it will be {}", link.route()));
            }
            Err(reason) => (None, CacheUse::Unused, Report { route: link.route(), reason }),
        };
        Ok(Module(Arc::new(Retiring::new(&self.queue, Loaded { recorded, cuda, link, report, cache }))))
    }
}
