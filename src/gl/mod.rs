//! The bridge between CUDA and OpenGL.
//!
//! Row `y` of an image in a kernel is row `y` in OpenGL: row 0 is at `t = 0`, the bottom of a framebuffer.

mod adopt;
mod api;
mod bridge;
mod create;
mod current;
pub(crate) mod gate;
mod graphics;
pub(crate) mod handoff;
mod headless;
mod memory;
pub(crate) mod queue;
mod registered;
mod resource;
mod storage;
mod transfer;

pub use bridge::{Bridge, Options, Sharing, cuda_device};
pub use resource::{Buffer, Image};

/// Compiled kernels, for an OpenGL bridge.
pub type Module = crate::shared::Module<Bridge>;
/// A `__global__` function, for an OpenGL bridge.
pub type Kernel = crate::shared::Kernel<Bridge>;
/// A sequence of kernels, for an OpenGL bridge.
pub type Pass<'a> = crate::shared::Pass<'a, Bridge>;
