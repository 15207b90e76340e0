//! Arrays of numbers in linear memory.

use std::ops::Range;

use cudarc::driver::LaunchConfig;

use crate::error::{Result, ensure};

/// The type of an array's numbers. The kernels know these by value, and take `Bool` for `U8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// `u8`, whose natural range is 0 to 255.
    U8 = 0,
    /// `u16`, whose natural range is 0 to 65,535.
    U16 = 1,
    /// IEEE half precision. The natural range of every float is 0 to 1.
    F16 = 2,
    /// The upper half of an `f32`.
    Bf16 = 3,
    /// `f32`.
    F32 = 4,
    /// `f64`, which keeps its detail at any offset and scale.
    F64 = 5,
    /// A byte that is 0 or 1.
    Bool,
}

impl Element {
    /// Its size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::Bool => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type as the kernels know it, by name and by value.
    pub(super) fn in_kernels(self) -> Self {
        if self == Self::Bool { Self::U8 } else { self }
    }

    /// The value that stands for full brightness: the top of its natural range.
    pub fn natural_top(self) -> f32 {
        match self {
            Self::U8 => 255.0,
            Self::U16 => 65535.0,
            _ => 1.0,
        }
    }
}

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

    /// The part of the array that has this size and starts at this row and column. Like any other, it is checked
    /// against its memory when it is used.
    pub const fn crop(self, top: u32, left: u32, height: u32, width: u32) -> Self {
        let down = (top as isize).wrapping_mul(self.strides[0]);
        let across = (left as isize).wrapping_mul(self.strides[1]);
        Self { height, width, offset: self.offset.wrapping_add_signed(down.wrapping_add(across)), ..self }
    }

    /// The launch of a conversion kernel, in which a block takes a tile of 128 × 16 pixels.
    pub(crate) fn grid(&self) -> LaunchConfig {
        let grid_dim = (self.width.div_ceil(128), self.height.div_ceil(16), 1);
        LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 }
    }

    /// The size in bytes of one pixel's numbers.
    pub fn pixel_bytes(&self) -> usize {
        self.channels as usize * self.element.bytes()
    }

    /// The size in bytes of a copy of its numbers, with no gaps.
    pub fn packed_bytes(&self) -> usize {
        (self.height as usize * self.width as usize).saturating_mul(self.pixel_bytes())
    }

    /// The least and the greatest index of an element. Those of an empty array mean nothing.
    pub fn index_bounds(&self) -> (i128, i128) {
        let mut least = self.offset as i128;
        let mut greatest = least;
        for (size, stride) in [self.height, self.width, self.channels].into_iter().zip(self.strides) {
            let to_last = i128::from(size.saturating_sub(1)) * stride as i128;
            least += to_last.min(0);
            greatest += to_last.max(0);
        }
        (least, greatest)
    }

    /// Checks that the array has pixels of 1 to 4 channels, and lies within the memory at these addresses.
    pub(super) fn check(&self, memory: &Range<u64>) -> Result<()> {
        let Self { element, height, width, channels, .. } = *self;
        ensure!((1..=4).contains(&channels), InvalidSize, "a pixel cannot have {channels} channels";
            "give 1 to 4; if the channels come first, describe the array with ArrayDesc::chw");
        ensure!(height > 0 && width > 0, InvalidSize, "an array of {height} × {width} is empty"; "give it a pixel");
        ensure!(memory.start.is_multiple_of(element.bytes() as u64), Misaligned,
            "the memory is not aligned for {element:?}"; "start it at a multiple of {} bytes", element.bytes());
        let (first, last) = self.index_bounds();
        let len = memory.end.saturating_sub(memory.start) / element.bytes() as u64;
        ensure!(first >= 0 && last < len.into(), OutOfBounds,
            "the array runs from element {first} to {last}, and the memory has {len} of {element:?}";
            "check the element type and the offset, and give strides in elements, not bytes");
        Ok(())
    }
}
