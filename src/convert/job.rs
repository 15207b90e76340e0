//! A checked conversion: which kernels of `kernels/convert.cu` it takes, and their arguments.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::LaunchConfig;

use super::kernels::OwnKernels;
use super::{ArrayDesc, Element, Mapping, ValueRange};
use crate::bridge::{Api, Kernel, Module, Value};
use crate::error::{Result, ensure};
use crate::kernel::Access;
use crate::{ImageDesc, Numeric, Shape};

pub(super) struct Convert;

impl OwnKernels for Convert {
    const NAME: &str = "the conversion";
    const PTX: &str = include_str!("../../kernels/convert.ptx");
}

/// The words that the range kernels fill: two keys of floats, and then two of doubles.
pub(super) const FOUND_WORDS: usize = 6;

/// `Params` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ConvertParams {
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
    /// Whether the low and the high end are the ones that were found.
    finds: [u8; 2],
    is_centred: u16,
    /// Where the colour map starts, or 0 for none.
    palette: u32,
    nan: [u8; 4],
    encode: u32,
    raw: u32,
}

/// The kernel that finds an element's range, and those that turn 1 to 4 channels of it into four bytes.
fn kernels_for(element: Element) -> (&'static str, [&'static str; 4]) {
    match element {
        Element::U8 | Element::Bool => ("u8_range", ["u8x1", "u8x2", "u8x3", "u8x4"]),
        Element::U16 => ("u16_range", ["u16x1", "u16x2", "u16x3", "u16x4"]),
        Element::F16 => ("f16_range", ["f16x1", "f16x2", "f16x3", "f16x4"]),
        Element::Bf16 => ("bf16_range", ["bf16x1", "bf16x2", "bf16x3", "bf16x4"]),
        Element::F32 => ("f32_range", ["f32x1", "f32x2", "f32x3", "f32x4"]),
        _ => ("range_of_doubles", ["from_doubles"; 4]),
    }
}

/// Runs or plans one launch, whose arguments are those that its kernel declares.
pub(super) type Launcher<'a, A> =
    &'a mut dyn FnMut(&Kernel<A>, LaunchConfig, &[Value<'_, <A as crate::bridge::Sealed>::Backend>]) -> Result<()>;

/// The memory that a conversion's kernels take.
pub(super) struct Operands<'a, A: Api> {
    pub array: Value<'a, A::Backend>,
    pub image: Value<'a, A::Backend>,
    pub palettes: Value<'a, A::Backend>,
    /// Gives the [`FOUND_WORDS`] for the range, for one kind of access.
    pub found: &'a dyn Fn(Access) -> Value<'a, A::Backend>,
}

pub(super) struct Job {
    params: ConvertParams,
    grid: LaunchConfig,
    find_range: Option<&'static str>,
    convert: &'static str,
}

impl Job {
    /// `memory` has the addresses that the array lies within.
    pub fn new(array: &ArrayDesc, memory: &Range<u64>, image: &ImageDesc, mapping: &Mapping) -> Result<Self> {
        let ArrayDesc { element, height, width, channels, offset, strides } = *array;
        let format = image.format;
        ensure!(image.shape == Shape::D2 && !format.is_integer(), UnsupportedFormat,
            "an array cannot become a {:?} image in {format:?}", image.shape;
            "use a 2D image in a normalised or float format");
        ensure!((width, height) == (image.width, image.height), InvalidSize,
            "the array is {width} wide and {height} high, and the image {} and {}", image.width, image.height;
            "make the image the size of the array; ArrayDesc takes the height first");
        array.check(memory)?;
        let ends = mapping.range.ends_for(element)?;
        let range = ends.map(Option::unwrap_or_default);
        let is_raw = mapping.range == ValueRange::Raw;
        ensure!(!is_raw || format.numeric() == Numeric::Float, UnsupportedFormat, "raw values do not fit in {format:?}";
            "use a float image, or give a range");
        let palette = if channels == 1 { mapping.colormap as u32 * 256 } else { 0 };
        let encodes = mapping.linear && palette == 0 && format.numeric() == Numeric::Srgb;
        let (find_range, by_channels) = kernels_for(element);
        let has_own_kernel = element.is_read_as_double() || format.has_four_bytes() && !encodes;
        let params = ConvertParams {
            offset: offset as i64,
            strides: strides.map(|stride| stride as i64),
            exact_range: range,
            width,
            height,
            channels,
            element: element.in_kernels() as u32,
            range: range.map(|end| end as f32),
            alpha_scale: 1.0 / element.natural_top(),
            finds: ends.map(|end| end.is_none().into()),
            is_centred: (mapping.range == ValueRange::Centred).into(),
            palette,
            nan: mapping.nan,
            encode: encodes.into(),
            raw: is_raw.into(),
        };
        Ok(Self {
            params,
            grid: array.grid(),
            find_range: ends.contains(&None).then_some(find_range),
            convert: if has_own_kernel { by_channels[channels as usize - 1] } else { "any_format" },
        })
    }

    pub fn finds_range(&self) -> bool {
        self.find_range.is_some()
    }

    /// Passes the job's launches to `launch`, in order. `module` is that of [`Convert`].
    pub fn run<A: Api>(&self, module: &Module<A>, operands: Operands<'_, A>, launch: Launcher<'_, A>) -> Result<()> {
        let Operands { array, image, palettes, found } = operands;
        let params = Value::Bytes(bytemuck::bytes_of(&self.params));
        if let Some(find_range) = self.find_range {
            let each_word =
                LaunchConfig { grid_dim: (1, 1, 1), block_dim: (FOUND_WORDS as u32, 1, 1), shared_mem_bytes: 0 };
            launch(&module.kernel("forget_range")?, each_word, &[found(Access::Overwrite)])?;
            launch(&module.kernel(find_range)?, self.grid, &[array, params, found(Access::ReadWrite)])?;
        }
        launch(&module.kernel(self.convert)?, self.grid, &[array, params, found(Access::Read), palettes, image])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, Format};

    #[test]
    fn every_job_names_kernels_that_exist() {
        use Element::*;
        let mapping = Mapping { range: ValueRange::Auto, ..Default::default() };
        for element in [U8, U16, F16, Bf16, F32, F64, Bool, I8, U64, Complex64] {
            for channels in 1..=4 {
                for format in [Format::Bgra8Srgb, Format::R16Float] {
                    let array = ArrayDesc::hwc(element, 1, 1, channels);
                    let job = Job::new(&array, &(0..32), &ImageDesc::new(format, 1, 1), &mapping).unwrap();
                    for name in [job.convert, job.find_range.unwrap()] {
                        assert!(Convert::PTX.contains(&format!(".entry {name}(")), "{name}");
                    }
                }
            }
        }
    }

    #[test]
    fn an_array_is_taken_exactly_when_every_element_is_in_its_memory() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let height = rng.u32(1..4);
            let width = rng.u32(1..4);
            let channels = rng.u32(1..5);
            let len = rng.isize(1..40);
            let offset = rng.isize(0..30);
            let strides = [rng.isize(-6..7), rng.isize(-6..7), rng.isize(-3..4)];
            let array = ArrayDesc::hwc(Element::U16, height, width, channels).with_strides(offset as usize, strides);
            let index = |i: u32| {
                [i / channels / width, i / channels % width, i % channels]
                    .into_iter()
                    .zip(strides)
                    .map(|(at, by)| at as isize * by)
            };
            let inside = (0..height * width * channels).all(|i| (0..len).contains(&(offset + index(i).sum::<isize>())));
            let job = Job::new(&array, &(0..len as u64 * 2 + 1), &ImageDesc::rgba8(width, height), &Mapping::default());
            assert_eq!(job.err().map(|error| error.kind()), (!inside).then_some(ErrorKind::OutOfBounds));
        }
    }
}
