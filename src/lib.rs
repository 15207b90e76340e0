//! CUDA kernels that write straight into what Vulkan, wgpu or OpenGL draws, with no trip through the host.
//!
//! Start at `viewer::Viewer` for a window, or at the `Bridge` in `vulkan`, `wgpu` or `gl` for your own renderer. Each
//! of those modules has a cargo feature of its name. A bridge makes images, buffers and kernels, and runs kernels
//! in three ways:
//!
//! | verb | what it does | for |
//! |---|---|---|
//! | `launch` | runs kernels, and [captured](bridge::Pass::capture) host code, in order with the graphics work, on the fastest route | most uses |
//! | `record` | puts a kernel in your command buffer | a step between two render passes; not on OpenGL |
//! | `lend` | hands resources to a CUDA stream and back | any CUDA code, such as cudarc's or cuBLAS |
//!
//! All three are one generic type, [`bridge::Bridge`], whose page has the calls that they share.
//!
//! [`ash`], [`cudarc`] and [`bytemuck`] are re-exported, so that your versions match.

// With no bridge, only the compiler and the low-level imports are reachable.
#![cfg_attr(not(feature = "vulkan"), allow(dead_code, unused_imports))]

pub mod bridge;
mod colormap;
pub mod convert;
pub mod cuda;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod demos;
mod error;
mod format;
#[cfg(feature = "vulkan")]
pub mod frames;
#[cfg(feature = "gl")]
pub mod gl;
mod kernel;
mod parallel;
mod param;
mod platform;
mod sampling;
mod shape;
#[cfg(feature = "viewer")]
pub mod viewer;
#[cfg(feature = "vulkan")]
pub mod vulkan;
#[cfg(feature = "wgpu")]
pub mod wgpu;

pub use ash;
pub use bytemuck;
pub use cudarc;
pub use cudarc::driver::LaunchConfig;
#[cfg(feature = "gl")]
pub use glow;

pub use self::bridge::{
    Api, Arg, ArgList, Args, CaptureStream, Lend, LentList, Loan, LoanList, Overwrite, Reaching, ReadOnly, Struct,
};
pub use self::colormap::Colormap;
pub use self::convert::{ArrayDesc, Element, Mapping, ValueRange};
pub use self::error::{Error, ErrorKind, Result};
pub use self::format::{Format, Numeric, Packing};
pub use self::kernel::{HEADER, ModuleOptions, Reason, Report, Route, Source, compiler_version};
pub use self::sampling::{Address, Filter, Sampling};
pub use self::shape::{ImageDesc, Region, Rows, Shape};

/// Compiles the code in the manual.
#[cfg(all(doctest, feature = "cli", feature = "wgpu"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/routes.md")]
#[doc = include_str!("../docs/porting.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/compilers.md")]
#[doc = include_str!("../docs/formats.md")]
#[doc = include_str!("../docs/video.md")]
#[doc = include_str!("../docs/sharing.md")]
#[doc = include_str!("../docs/frames.md")]
#[doc = include_str!("../docs/viewer.md")]
#[doc = include_str!("../docs/opengl.md")]
#[doc = include_str!("../docs/wgpu.md")]
struct Manual;
