//! How an array of numbers becomes a picture. `kernels/convert.cu` does the work.

#[cfg(feature = "vulkan")]
pub(crate) mod converter;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::LaunchConfig;

use crate::colormap::Colormap;
use crate::error::{Result, ensure};
use crate::format::{Format, Numeric, Packing};
use crate::shape::{ImageDesc, Shape};

pub(crate) const PTX: &str = include_str!("../../kernels/convert.ptx");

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
    fn in_kernels(self) -> Self {
        if self == Self::Bool { Self::U8 } else { self }
    }

    pub(crate) fn natural_top(self) -> f32 {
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

    /// The launch of a conversion kernel, in which a block takes a tile of 128 × 16 pixels.
    pub(crate) fn grid(&self) -> LaunchConfig {
        let grid_dim = (self.width.div_ceil(128), self.height.div_ceil(16), 1);
        LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 }
    }

    /// The size in bytes of one pixel's numbers.
    pub(crate) fn pixel_bytes(&self) -> usize {
        self.channels as usize * self.element.bytes()
    }

    /// The size in bytes of a copy of its numbers, with no gaps.
    pub(crate) fn packed_bytes(&self) -> usize {
        self.height as usize * self.width as usize * self.pixel_bytes()
    }

    /// The least and the greatest index of an element. The array must not be empty.
    pub(crate) fn reach(&self) -> (i128, i128) {
        let axes = [self.height, self.width, self.channels].into_iter().zip(self.strides);
        let (reaches, start) = (axes.map(|(size, stride)| i128::from(size - 1) * stride as i128), self.offset as i128);
        reaches.fold((start, start), |(first, last), reach| (first + reach.min(0), last + reach.max(0)))
    }
}

/// The values that map to black and to white, or to the ends of a colour map. Others are clamped.
/// Alpha always has its element's natural range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueRange {
    /// The range of the [`Element`].
    #[default]
    Natural,
    /// From the first value to the second, which may be the lower.
    Fixed(f64, f64),
    /// From the least to the greatest finite value in the colour channels, found on the GPU.
    Auto,
    /// No mapping: a float image gets the values as they are, NaN included, with no colour map.
    Raw,
}

impl ValueRange {
    /// The checked ends of a fixed range.
    pub(crate) fn exact(self) -> Result<Option<[f64; 2]>> {
        let Self::Fixed(low, high) = self else { return Ok(None) };
        ensure!(low.is_finite() && high.is_finite() && low != high, InvalidSize,
            "values cannot be mapped from {low} to {high}"; "give two finite numbers that differ, or let the range be found");
        Ok(Some([low, high]))
    }

    /// The checked ends of a fixed range, as precisely as an array of this type is compared with them.
    pub(crate) fn for_element(self, element: Element) -> Result<Option<[f64; 2]>> {
        match element {
            Element::F64 => self.exact(),
            _ => Ok(self.fixed()?.map(|ends| ends.map(f64::from))),
        }
    }

    /// The checked ends of a fixed range, for values that are read as `f32`.
    pub(crate) fn fixed(self) -> Result<Option<[f32; 2]>> {
        let Some(ends) = self.exact()? else { return Ok(None) };
        let [low, high] = ends.map(|end| end as f32);
        ensure!(low.is_finite() && high.is_finite() && low != high, InvalidSize,
            "32-bit floats cannot be mapped from {:?} to {:?}", ends[0], ends[1]; "shift or scale the values, or let the range be found");
        Ok(Some([low, high]))
    }
}

/// How an array's values become colours.
///
/// The colours are taken as ready for display, like a photograph's, and are stored as they are: an
/// `Rgba8Unorm` and an `Rgba8Srgb` image get the same bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// The values at the two ends.
    pub range: ValueRange,
    /// The colours for one channel.
    pub colormap: Colormap,
    /// The RGBA colour of a pixel that holds NaN. By default, magenta.
    pub nan: [u8; 4],
    /// Takes the values as linear light instead, so that an sRGB image encodes them. Colour maps ignore it.
    pub linear: bool,
}

impl Default for Mapping {
    fn default() -> Self {
        Self { range: ValueRange::Natural, colormap: Colormap::Grey, nan: [255, 0, 255, 255], linear: false }
    }
}

/// `Params` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ConvertParams {
    offset: i64,
    strides: [i64; 3],
    /// `range`, for an array of doubles.
    exact_range: [f64; 2],
    width: u32,
    height: u32,
    channels: u32,
    element: u32,
    range: [f32; 2],
    alpha_scale: f32,
    auto_range: u32,
    /// Where the colour map starts, or 0 for none.
    palette: u32,
    nan: [u8; 4],
    encode: u32,
    raw: u32,
}

impl ConvertParams {
    /// The array, with no mapping.
    pub fn of(array: &ArrayDesc) -> Self {
        let ArrayDesc { element, height, width, channels, offset, strides } = *array;
        let (offset, strides) = (offset as i64, strides.map(|stride| stride as i64));
        Self { offset, strides, width, height, channels, element: element.in_kernels() as u32, ..Self::zeroed() }
    }
}

/// A checked conversion: its kernels and their parameters.
pub(crate) struct Job {
    pub params: ConvertParams,
    pub grid: LaunchConfig,
    pub find_range: Option<String>,
    pub convert: String,
}

impl Job {
    /// The array lies in `bytes` of memory at `address`.
    pub fn new(array: &ArrayDesc, address: u64, bytes: usize, image: &ImageDesc, mapping: &Mapping) -> Result<Self> {
        let ArrayDesc { element, height, width, channels, .. } = *array;
        let format = image.format;
        ensure!(image.shape == Shape::D2 && !format.is_integer(), UnsupportedFormat,
            "an array cannot become a {:?} image in {format:?}", image.shape; "use a 2D image in a normalised or float format");
        ensure!((1..=4).contains(&channels), InvalidSize, "a pixel cannot have {channels} channels";
            "give 1 to 4; if the channels come first, describe the array with ArrayDesc::chw");
        ensure!((width, height) == (image.width, image.height), InvalidSize,
            "the array is {width} wide and {height} high, and the image {} and {}", image.width, image.height;
            "make the image the size of the array; ArrayDesc takes the height first");
        ensure!(address.is_multiple_of(element.bytes() as u64), InvalidSize, "the memory is not aligned for {element:?}";
            "start it at a multiple of {} bytes", element.bytes());
        let (first, last) = array.reach();
        let len = bytes / element.bytes();
        ensure!(first >= 0 && last < len as i128, OutOfBounds,
            "the array runs from element {first} to {last}, and the memory has {len} of {element:?}";
            "check the element type and the offset, and give strides in elements, not bytes");
        let range = mapping.range.for_element(element)?.unwrap_or([0.0, element.natural_top().into()]);

        let raw = mapping.range == ValueRange::Raw;
        ensure!(!raw || format.numeric() == Numeric::Float, UnsupportedFormat, "raw values do not fit in {format:?}";
            "use a float image, or give a range");
        let palette = if channels == 1 { mapping.colormap as u32 * 256 } else { 0 };
        let encode = mapping.linear && palette == 0 && format.numeric() == Numeric::Srgb;
        let four_bytes = format.without_srgb() == Format::Rgba8Unorm || format.packing() == Packing::Bgra;
        let prefix = format!("{:?}", element.in_kernels()).to_lowercase();
        let convert = match element {
            Element::F64 => "from_doubles".into(),
            _ if four_bytes && !encode => format!("{prefix}x{channels}"),
            _ => "any_format".into(),
        };
        let params = ConvertParams {
            exact_range: range,
            range: range.map(|end| end as f32),
            alpha_scale: 1.0 / element.natural_top(),
            auto_range: (mapping.range == ValueRange::Auto).into(),
            palette,
            nan: mapping.nan,
            encode: encode.into(),
            raw: raw.into(),
            ..ConvertParams::of(array)
        };
        Ok(Self {
            params,
            grid: array.grid(),
            find_range: (mapping.range == ValueRange::Auto).then(|| format!("{prefix}_range")),
            convert,
        })
    }
}

/// The words that the range kernels fill: two keys of floats, and then two of doubles.
pub(crate) const FOUND_WORDS: usize = 6;

/// Reads what the range kernels leave: the keys of the negated least and of the greatest value.
pub(crate) fn decode_range(keys: &[u32]) -> Option<[f32; 2]> {
    let value = |key: u32| f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key });
    match *keys {
        [low, high, ..] if high != 0 => Some([-value(low), value(high)]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn every_job_names_kernels_that_exist() {
        use Element::*;
        let mapping = Mapping { range: ValueRange::Auto, ..Default::default() };
        for element in [U8, U16, F16, Bf16, F32, F64, Bool] {
            for channels in 1..=4 {
                for format in [Format::Bgra8Srgb, Format::R16Float] {
                    let array = ArrayDesc::hwc(element, 1, 1, channels);
                    let job = Job::new(&array, 0, 32, &ImageDesc::new(format, 1, 1), &mapping).unwrap();
                    for name in [job.convert, job.find_range.unwrap()] {
                        assert!(PTX.contains(&format!(".entry {name}(")), "{name}");
                    }
                }
            }
        }
    }

    #[test]
    fn an_array_is_taken_exactly_when_every_element_is_in_its_memory() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let (height, width, channels, len) = (rng.u32(1..4), rng.u32(1..4), rng.u32(1..5), rng.isize(1..40));
            let (offset, strides) = (rng.isize(0..30), [rng.isize(-6..7), rng.isize(-6..7), rng.isize(-3..4)]);
            let array = ArrayDesc::hwc(Element::U16, height, width, channels).with_strides(offset as usize, strides);
            let index = |i: u32| {
                [i / channels / width, i / channels % width, i % channels]
                    .into_iter()
                    .zip(strides)
                    .map(|(at, by)| at as isize * by)
            };
            let inside = (0..height * width * channels).all(|i| (0..len).contains(&(offset + index(i).sum::<isize>())));
            let job = Job::new(&array, 0, len as usize * 2 + 1, &ImageDesc::rgba8(width, height), &Mapping::default());
            assert_eq!(job.err().map(|error| error.kind()), (!inside).then_some(ErrorKind::OutOfBounds));
        }
    }
}
