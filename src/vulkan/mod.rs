//! The bridge between CUDA and Vulkan.

mod attach;
pub(crate) mod backend;
pub(crate) mod device;
pub(crate) mod external;
mod frames;
mod handoff;
pub(crate) mod heap;
pub(crate) mod queue;
pub(crate) mod record;
pub(crate) mod resource;
mod submit;

pub use self::attach::Options;
use self::backend::VulkanBackend;
pub use self::device::Call;
pub use self::device::host::Host;
pub use self::device::list::{DeviceInfo, devices, pair};
pub use self::device::requirements::Requirements;
pub use self::external::export::{Exportable, Exported};
pub use self::external::semaphore::Semaphore;
pub use self::external::ticket::Ticket;
pub use self::queue::Submission;
pub use self::queue::lock::QueueLock;
pub use self::record::cache::CacheUse;
pub use self::record::options::{Barriers, ImageLayouts, RecordOptions};
pub use self::record::recorder::LaunchExtension;
pub use self::resource::adopt::{AdoptedMemory, CudaAllocation};
pub use self::resource::host_buffer::HostBuffer;
pub use self::submit::{DeferredDrop, Fence};
use crate::bridge::{self, Api, Sealed};
pub use crate::bridge::{DeviceMemory, DeviceMemoryMut};

/// Vulkan, as the [`Api`] of a bridge.
#[derive(Debug)]
pub struct Vulkan;

impl Sealed for Vulkan {
    type Backend = VulkanBackend;
}

impl Api for Vulkan {}

/// An [`Api`] whose device and resources are Vulkan's: [`Vulkan`] itself, and wgpu.
pub trait OnVulkan: Api<Backend = VulkanBackend> {}

impl OnVulkan for Vulkan {}

/// Joins a Vulkan queue to a CUDA stream. Most of its calls are those of [every bridge](bridge::Bridge).
pub type Bridge = bridge::Bridge<Vulkan>;
/// An image that kernels and Vulkan both use. It rests on the bridge's queue, in `GENERAL` layout unless it
/// was adopted in another.
pub type Image = bridge::Image<Vulkan>;
/// An array that kernels and Vulkan both use: as vertices, indices, indirect commands, uniforms or storage.
pub type Buffer<T> = bridge::Buffer<T, Vulkan>;
/// Compiled kernels, for a Vulkan bridge.
pub type Module = bridge::Module<Vulkan>;
/// A `__global__` function, for a Vulkan bridge.
pub type Kernel = bridge::Kernel<Vulkan>;
/// A `__constant__` or `__device__` variable, for a Vulkan bridge.
pub type Variable<T> = bridge::Variable<T, Vulkan>;
/// A sequence of kernels, for a Vulkan bridge.
pub type Pass<'a> = bridge::Pass<'a, Vulkan>;
/// Conversions inside a pass of your own, for a Vulkan bridge.
pub type Converter = crate::convert::Converter<Vulkan>;
