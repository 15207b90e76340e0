//! The bridge between CUDA and Vulkan.

pub(crate) mod attach;
pub(crate) mod backend;
pub(crate) mod device;
pub(crate) mod external;
pub(crate) mod handoff;
pub(crate) mod queue;
pub(crate) mod record;
pub(crate) mod resource;

pub use queue::Submission;

pub use self::attach::{Bridge, Options};
pub use self::device::host::Host;
pub use self::device::list::{DeviceInfo, devices, pair};
pub use self::device::requirements::Requirements;
pub use self::external::export::{Exportable, Exported};
pub use self::external::semaphore::Semaphore;
pub use self::external::ticket::Ticket;
pub use self::record::cache::CacheUse;
pub use self::record::module::{Kernel, Module};
pub use self::record::pass::Pass;
pub use self::record::recorder::LaunchExtension;
pub use self::resource::adopt::{AdoptedMemory, CudaAllocation};
pub use self::resource::buffer::Buffer;
pub use self::resource::copy::{DeviceMemory, DeviceMemoryMut};
pub use self::resource::image::Image;
pub use crate::convert::converter::Converter;
