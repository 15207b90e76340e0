//! The resources and kernels that every bridge has.
//!
//! Each bridge's module names its own, as `vulkan::Image` or `gl::Image`, and adds its API's handles to them.

pub(crate) mod buffer;
pub(crate) mod graphics;
pub(crate) mod image;
pub(crate) mod loss;
pub(crate) mod module;
pub(crate) mod part;
mod pass;
mod retiring;
pub(crate) mod verbs;

pub use buffer::{Buffer, BufferArg};
pub(crate) use graphics::{Graphics, Lender, Link, get_or_make};
pub use image::{Image, ImageArg};
pub use module::{Kernel, Module};
pub use pass::Pass;
pub(crate) use retiring::{Bin, Dropped, Keeper, Retiring};
