//! Loading modules for recording.

use std::path::Path;
use std::sync::Arc;

use super::cache::{self, CacheUse};
use super::recorder::{RecordedModule, Recorder};
use crate::bridge::Module;
use crate::error::Result;
use crate::kernel::{self, Reason};
use crate::vulkan::OnVulkan;

/// What a recorded module has in Vulkan.
pub struct RawModule {
    pub(crate) recorded: RecordedModule,
    cache_use: CacheUse,
}

impl RawModule {
    /// Gives Vulkan the PTX of a module that CUDA has loaded, and holds its kernels to Vulkan's largest grid.
    pub(crate) fn load(
        recorder: &Arc<Recorder>,
        cache_dir: Option<&Path>,
        module: &mut kernel::Module,
    ) -> Result<Self, Reason> {
        let ptx = module.recordable.as_ref().map_err(Reason::clone)?;
        let (recorded, cache_use) =
            cache::load(recorder, cache_dir, module, ptx).map_err(|error| Reason::Refused(error.problem().into()))?;
        for function in &mut module.functions {
            function.limit_grid(recorder.device.properties.limits.max_compute_work_group_count);
        }
        Ok(Self { recorded, cache_use })
    }
}

impl<A: OnVulkan> Module<A> {
    /// What the module cache did for it.
    pub fn cache_use(&self) -> &CacheUse {
        self.inner.recorded.as_ref().map_or(&CacheUse::Unused, |raw| &raw.cache_use)
    }
}
