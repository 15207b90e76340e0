//! The bridge between CUDA and OpenGL.
//!
//! Row `y` of an image in a kernel is row `y` in OpenGL: row 0 is at `t = 0`, the bottom of a framebuffer.

pub(crate) mod attach;
pub(crate) mod backend;
pub(crate) mod device;
pub(crate) mod external;
pub(crate) mod handoff;
pub(crate) mod queue;
pub(crate) mod resource;

pub use resource::{Buffer, Image};

pub use self::attach::{Bridge, Options, Sharing, cuda_device};

/// Compiled kernels, for an OpenGL bridge.
pub type Module = crate::bridge::Module<Bridge>;
/// A `__global__` function, for an OpenGL bridge.
pub type Kernel = crate::bridge::Kernel<Bridge>;
/// A sequence of kernels, for an OpenGL bridge.
pub type Pass<'a> = crate::bridge::Pass<'a, Bridge>;
