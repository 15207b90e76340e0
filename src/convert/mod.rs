//! Arrays of numbers as images, on any bridge. `kernels/convert.cu` does the work.
//!
//! | to convert | use |
//! |---|---|
//! | in order with the graphics work | [`Bridge::convert`](crate::bridge::Bridge::convert) |
//! | inside a pass of your own | [`Converter`] |
//! | inside a loan or a producer's closure, on any thread | [`StreamConverter`] |
//!
//! [`Bridge::gather`](crate::bridge::Bridge::gather) and [`Gatherer`] copy an array's numbers as they are.
//! [`Bridge::convert_video`](crate::bridge::Bridge::convert_video) and [`VideoConverter`] take frames of video.

mod array;
mod converter;
mod element;
mod gather;
mod job;
mod kernels;
mod mapping;
mod stream;
mod strided;
mod video;
mod video_frame;

pub use self::array::ArrayDesc;
pub use self::converter::Converter;
pub use self::element::Element;
pub use self::gather::Gatherer;
pub use self::mapping::{Mapping, ValueRange};
pub use self::stream::{CudaArray, StreamConverter};
pub use self::strided::Strided;
pub use self::video::VideoConverter;
pub use self::video_frame::{ChromaLocation, Plane, VideoDesc, VideoFormat, VideoMatrix, VideoRange};
