//! The C API. Each public item becomes part of `include/cuglass.h`, with its comment.

mod status;

mod bridge;
mod buffer;
mod image;
mod kernel;
mod lent;
mod loan;
mod pass;
mod video;

mod gl;
mod render_graph;
mod requirements;
mod vulkan;

mod input;
mod viewer;

mod arguments;
mod callback;
mod exclusive;
/// cbindgen:ignore
mod exit;
mod handles;
mod logger;
/// cbindgen:ignore
mod vulkan_handles;

/// cbindgen:ignore
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;
