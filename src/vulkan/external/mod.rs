//! What is shared beyond the device: with CUDA, with another graphics API, or with another process.

#[cfg(feature = "gl")]
pub(crate) mod allocator;
#[cfg(feature = "wgpu")]
pub(crate) mod co_owned;
pub(crate) mod export;
pub(crate) mod owner;
pub(crate) mod semaphore;
pub(crate) mod ticket;
