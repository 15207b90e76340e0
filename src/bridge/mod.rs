//! The resources and kernels that every bridge has.
//!
//! Each bridge's module names its own, as `vulkan::Image` or `gl::Image`, and adds its API's handles to them.

pub(crate) mod api;
pub(crate) mod buffer;
pub(crate) mod deletion;
pub(crate) mod image;
pub(crate) mod loss;
pub(crate) mod module;
pub(crate) mod pass;
pub(crate) mod subresource;
pub(crate) mod verbs;

pub(crate) use self::api::{CudaLink, Graphics, LendContext, get_or_make};
pub use self::buffer::{Buffer, BufferArg};
pub(crate) use self::deletion::{DeferredDrop, DeletionQueue, Dropped, PendingDeletes};
pub use self::image::{Image, ImageArg};
pub use self::module::{Kernel, Module};
pub use self::pass::Pass;
