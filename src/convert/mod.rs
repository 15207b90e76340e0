//! Arrays of numbers as images, on any bridge. `kernels/convert.cu` does the work.
//!
//! | to convert | use |
//! |---|---|
//! | in order with the graphics work | [`Bridge::convert`](crate::bridge::Bridge::convert) |
//! | inside a pass of your own | [`Converter`] |
//! | inside a loan or a producer's closure, on any thread | [`StreamConverter`] |

mod array;
mod converter;
mod job;
mod mapping;
mod stream;

pub use self::array::{ArrayDesc, Element};
pub use self::converter::Converter;
pub use self::mapping::{Mapping, ValueRange};
pub use self::stream::{CudaArray, StreamConverter};
