//! The bridge between CUDA and OpenGL.
//!
//! Row `y` of an image in a kernel is row `y` in OpenGL: row 0 is at `t = 0`, the bottom of a framebuffer.

mod attach;
pub(crate) mod backend;
mod device;
mod external;
mod frames;
mod handoff;
mod queue;
mod resource;

pub use self::attach::{Options, Sharing, cuda_device};
use self::backend::GlBackend;
pub use self::device::current::get_proc_address;
use crate::bridge::{self, Api, Sealed};

/// OpenGL, as the [`Api`] of a bridge.
#[derive(Debug)]
pub struct OpenGl;

impl Sealed for OpenGl {
    type Backend = GlBackend;
}

impl Api for OpenGl {}

/// Joins an OpenGL context to a CUDA stream. Most of its calls are those of [every bridge](bridge::Bridge).
///
/// The context must be current for each call. No call changes its bindings, pixel store or pending error.
/// The bridge stays on its thread, as the context does:
///
/// ```compile_fail,E0277
/// fn send(gpu: cuglass::gl::Bridge) {
///     std::thread::spawn(move || drop(gpu));
/// }
/// ```
///
/// OpenGL cannot record kernels:
///
/// ```compile_fail,E0599
/// unsafe fn record(kernel: cuglass::gl::Kernel, commands: cuglass::ash::vk::CommandBuffer, grid: cuglass::LaunchConfig) {
///     kernel.record(commands, grid, ());
/// }
/// ```
pub type Bridge = bridge::Bridge<OpenGl>;
/// A texture or renderbuffer that kernels and OpenGL both use.
pub type Image = bridge::Image<OpenGl>;
/// An array that kernels and OpenGL both use, at any binding.
pub type Buffer<T> = bridge::Buffer<T, OpenGl>;
/// Compiled kernels, for an OpenGL bridge.
pub type Module = bridge::Module<OpenGl>;
/// A `__global__` function, for an OpenGL bridge.
pub type Kernel = bridge::Kernel<OpenGl>;
/// A `__constant__` or `__device__` variable, for an OpenGL bridge.
pub type Variable<T> = bridge::Variable<T, OpenGl>;
/// A sequence of kernels, for an OpenGL bridge.
pub type Pass<'a> = bridge::Pass<'a, OpenGl>;
/// Conversions inside a pass of your own, for an OpenGL bridge.
pub type Converter = crate::convert::Converter<OpenGl>;
