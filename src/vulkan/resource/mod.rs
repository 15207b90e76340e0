//! Images and buffers: making, adopting and copying them, and their memory.

pub(crate) mod adopt;
pub(crate) mod buffer;
pub(crate) mod copy;
pub(crate) mod host_buffer;
pub(crate) mod image;
pub(crate) mod memory;
pub(crate) mod raw_buffer;
pub(crate) mod raw_image;
pub(crate) mod transfer;
