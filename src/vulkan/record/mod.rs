//! The recorded route: CUDA kernels in a Vulkan command buffer.

pub(crate) mod cache;
pub(crate) mod image_views;
pub(crate) mod module;
pub(crate) mod pass;
pub(crate) mod recorder;
pub(crate) mod trial;

/// The remedy for what only the recorded route cannot do.
pub(crate) const LEND_INSTEAD: &str = "load the module with ModuleOptions::route set to Route::Lent";
