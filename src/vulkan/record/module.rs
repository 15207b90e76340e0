//! Loading modules for recording, and recording one kernel.

use ash::vk;
use cudarc::driver::LaunchConfig;

use super::cache::CacheUse;
use super::recorder::RecordedModule;
use super::{cache, pass};
use crate::bridge::module::{Loaded, Plan};
use crate::bridge::{DeletionQueue, Graphics};
use crate::error::Result;
use crate::kernel::{Args, ModuleOptions, Reason, Route, choose_route};
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::AMID_WORK;
use crate::{bridge, kernel};

/// What a module has in Vulkan.
pub struct Recorded {
    pub(crate) module: Option<RecordedModule>,
    cache: CacheUse,
}

/// Compiled kernels, for a Vulkan bridge.
pub type Module = bridge::Module<Bridge>;

/// A `__global__` function, for a Vulkan bridge.
pub type Kernel = bridge::Kernel<Bridge>;

impl Module {
    /// What the module cache did for it.
    pub fn cache_use(&self) -> &CacheUse {
        &self.0.recorded.cache
    }
}

impl Kernel {
    /// Records a launch in your own command buffer, ordered after all that comes before it and before
    /// all that follows. Once an argument has been used, this allocates nothing and makes no driver object.
    ///
    /// A module that is not on the recorded route is refused. After any error, nothing has been recorded.
    ///
    /// # Safety
    /// - `commands` is recording outside a render pass, and will be submitted to the bridge's queue.
    /// - The kernel and its resources live until that submission, or the last of several.
    /// - As for [`Pass::run`](crate::vulkan::Pass::run).
    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        config: LaunchConfig,
        args: impl Args<Bridge>,
    ) -> Result<()> {
        self.check_recordable().and_then(|()| self.module.0.queue.check())?;
        let mut plan = Plan::new();
        self.add_to(&mut plan, config, args)?;
        // SAFETY: promised by the caller.
        unsafe { pass::record(&self.module.0.queue.device, commands, &plan, plan.launches(), AMID_WORK) };
        Ok(())
    }
}

impl Bridge {
    /// Loads one of the library's own modules.
    pub(crate) fn own_module(&self, ptx: &str, name: &str, route: Option<Route>) -> Result<Module> {
        self.module_with(ptx, &ModuleOptions { name: name.into(), route, ..Default::default() })
    }

    /// [`Bridge::module`] with options.
    pub fn module_with(&self, code: impl AsRef<[u8]>, options: &ModuleOptions) -> Result<Module> {
        let (link, name) = (self.link()?.clone(), &options.name);
        let pinned = options.route.or(self.options.route);
        let may_record = Route::may_record(pinned) && self.recorder.is_ok();
        let mut cuda =
            self.queue.check_loss_on_error(kernel::Module::load(&link.context, code.as_ref(), options, may_record))?;
        let (recorded, report) = choose_route(name, pinned, link.route(), || {
            let recorder = self.recorder.clone()?;
            let ptx = cuda.recordable.as_ref().map_err(Reason::clone)?;
            cache::load(&recorder, self.options.cache_dir.as_deref(), &cuda, ptx)
                .map_err(|error| Reason::Refused(error.problem().into()))
        })?;
        if recorded.is_some() {
            let most = self.queue.device.properties.limits.max_compute_work_group_count;
            cuda.functions.iter_mut().for_each(|function| function.limit_grid(most));
        }
        let (recorded, cache) = recorded.unzip();
        let cache = cache.unwrap_or(CacheUse::Unused);
        Ok(Module::new(&self.queue, Loaded { recorded: Recorded { module: recorded, cache }, cuda, link, report }))
    }
}
