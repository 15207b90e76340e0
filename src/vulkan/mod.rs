//! The bridge between CUDA and Vulkan.

mod barrier;
mod bridge;
mod buffer;
mod buffer_core;
mod cache;
mod devices;
mod gpu;
mod handoff;
mod headless;
mod host;
mod image;
mod image_core;
mod image_views;
mod link;
mod memory;
mod module;
mod pass;
mod queue;
mod recorder;
mod requirements;
mod semaphore;
mod staging;
mod trial;

pub use bridge::{Bridge, Options};
pub use buffer::Buffer;
pub use cache::CacheUse;
pub use devices::{DeviceInfo, devices, pair};
pub use host::Host;
pub use image::{Image, ImageArg};
pub use module::{Kernel, Module};
pub use pass::Pass;
pub use recorder::LaunchExtension;
pub use requirements::Requirements;
