//! Arrays of numbers in linear memory.

use std::ops::Range;

use cudarc::driver::LaunchConfig;

use super::{Element, Strided};
use crate::error::{Result, ensure};

/// An array of pixels in linear memory.
///
/// One channel goes through a colour map. Two are red and green, three are RGB, and four are RGBA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayDesc {
    /// The type of its numbers.
    pub element: Element,
    /// Rows.
    pub height: u32,
    /// Pixels in a row.
    pub width: u32,
    /// Numbers in a pixel: 1 to 4.
    pub channels: u32,
    /// The index of the first channel of the top left pixel.
    pub offset: usize,
    /// Elements from one row, pixel and channel to the next. They may be zero or negative.
    pub strides: [isize; 3],
}

impl ArrayDesc {
    /// A packed array of height × width.
    pub const fn hw(element: Element, height: u32, width: u32) -> Self {
        Self::hwc(element, height, width, 1)
    }

    /// A packed array of height × width × channels.
    pub const fn hwc(element: Element, height: u32, width: u32, channels: u32) -> Self {
        let strides = [(width as isize).saturating_mul(channels as isize), channels as isize, 1];
        Self { element, height, width, channels, offset: 0, strides }
    }

    /// A packed array of channels × height × width.
    pub const fn chw(element: Element, channels: u32, height: u32, width: u32) -> Self {
        Self::hwc(element, height, width, channels)
            .with_strides(0, [width as isize, 1, (width as isize).saturating_mul(height as isize)])
    }

    /// The same pixels at another offset and strides: a crop, a flip or a transposition, for instance.
    pub const fn with_strides(self, offset: usize, strides: [isize; 3]) -> Self {
        Self { offset, strides, ..self }
    }

    /// The launch of a conversion kernel, in which a block takes a tile of 128 × 16 pixels.
    pub(crate) fn grid(&self) -> LaunchConfig {
        let grid_dim = (self.width.div_ceil(128), self.height.div_ceil(16), 1);
        LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 }
    }

    /// The same array, with the axes 1, height, width and channels.
    pub const fn strided(&self) -> Strided {
        let Self { element, height, width, channels, offset, strides: [row, pixel, channel] } = *self;
        Strided { element, offset, shape: [1, height, width, channels], strides: [0, row, pixel, channel] }
    }

    /// Checks that the array has pixels of 1 to 4 channels, and lies within the memory at these addresses.
    pub(super) fn check(&self, memory: &Range<u64>) -> Result<()> {
        let Self { height, width, channels, .. } = *self;
        ensure!((1..=4).contains(&channels), InvalidSize, "a pixel cannot have {channels} channels";
            "give 1 to 4; if the channels come first, describe the array with ArrayDesc::chw");
        ensure!(height > 0 && width > 0, InvalidSize, "an array of {height} × {width} is empty"; "give it a pixel");
        self.strided().check(memory)
    }
}
