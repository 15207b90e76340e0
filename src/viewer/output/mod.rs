//! Where finished frames go.

pub(crate) mod files;
pub(crate) mod sequence;
pub(crate) mod termination;
pub(crate) mod video;
pub(crate) mod window;
