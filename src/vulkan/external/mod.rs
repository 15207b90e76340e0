//! What is shared beyond the device: with CUDA, with another graphics API, or with another process.

#[cfg(feature = "gl")]
pub(crate) mod allocator;
pub(crate) mod export;
pub(crate) mod semaphore;
pub(crate) mod ticket;
