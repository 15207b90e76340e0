//! CUDA kernels that write straight into what Vulkan draws, with no trip through the host.

#![cfg_attr(not(feature = "vulkan"), allow(dead_code, unused_imports))]

mod convert;
pub mod cuda;
mod error;
mod format;
mod kernel;
mod param;
mod platform;
mod sampling;
mod shape;
#[cfg(feature = "vulkan")]
pub mod vulkan;

pub use convert::{ArrayDesc, Colormap, Element, Mapping, ValueRange};
pub use cudarc::driver::LaunchConfig;
pub use error::{Error, ErrorKind, Result};
pub use format::{Format, Numeric, Packing};
pub use kernel::{
    Arg, Args, HEADER, Lend, ModuleOptions, Overwrite, ReadOnly, Reason, Report, Route, Source, compiler_version,
};
pub use sampling::{Address, Filter, Sampling};
pub use shape::{ImageDesc, Region, Rows, Shape};
pub use {ash, bytemuck, cudarc};
