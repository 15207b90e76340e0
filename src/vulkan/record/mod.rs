//! The recorded route: CUDA kernels in a Vulkan command buffer.

pub(crate) mod cache;
pub(crate) mod image_views;
pub(crate) mod module;
pub(crate) mod options;
pub(crate) mod pass;
pub(crate) mod recorder;
pub(crate) mod texture_copy;
pub(crate) mod trial;
