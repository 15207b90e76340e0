//! The two ways in which CUDA shares OpenGL's memory: memory objects with semaphores, and registration.

pub(crate) mod memory;
pub(crate) mod registered;
pub(crate) mod semaphore;
