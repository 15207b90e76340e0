//! Arrays as the viewer shows them.
//!
//! A frame is a buffer with a copy of its arrays' own numbers. The shaders find the range and make the colours, so that
//! work is done only for frames that are drawn, and in one place for arrays from the host and from CUDA.

mod arrangement;
mod content;
mod shape;

pub(crate) use self::arrangement::{Arrangement, Limits, reuse_numbers, suits};
pub(crate) use self::content::{Content, Grid, Numbers, read_number};
pub(crate) use self::shape::Shaped;
pub use self::shape::{Layout, View, packed_strides};
