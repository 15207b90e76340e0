//! What the user does, and the view that results.

pub(crate) mod camera;
pub(crate) mod controls;
pub(crate) mod keys;
pub(crate) mod panel;
