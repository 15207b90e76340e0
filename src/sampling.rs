//! How a kernel reads a texture.

use crate::error::{Result, ensure};
use crate::format::{Format, Numeric, Packing};

/// How texels, or mip levels, are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest one is taken.
    Nearest,
    /// Neighbours are blended, with 8-bit weights.
    Linear,
}

/// What a coordinate outside the image reads. The kernel header knows these by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// The texel at the edge.
    Clamp = 0,
    /// The image, repeated.
    Wrap = 1,
    /// The image, repeated with every other copy reversed.
    Mirror = 2,
    /// [`Sampling::border`].
    Border = 3,
}

/// The settings of a texture object. Start from [`Sampling::LINEAR`] or [`Sampling::NEAREST`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// The filter within a mip level.
    pub filter: Filter,
    /// The filter between mip levels.
    pub mip_filter: Filter,
    /// The address mode along x, y and z. Cube maps ignore it and filter across faces.
    pub address: [Address; 3],
    /// The red, green, blue and alpha that [`Address::Border`] reads.
    pub border: [f32; 4],
    /// Whether coordinates run from 0 to 1. If not, they count texels of level 0.
    pub normalized: bool,
    /// Whether an sRGB format is decoded to linear light before it is filtered.
    pub decode_srgb: bool,
    /// Whether a normalised format gives its integers as they are, as under `cudaReadModeElementType`.
    pub read_elements: bool,
    /// Added to the level of detail: −15 to 15.
    pub mip_bias: f32,
    /// The least and greatest level of detail.
    pub mip_clamp: [f32; 2],
    /// The greatest ratio of anisotropic filtering: 1 (off) to 16.
    pub anisotropy: u32,
}

impl Sampling {
    /// No filtering, with normalised coordinates that clamp at the edges.
    pub const NEAREST: Self = Self {
        filter: Filter::Nearest,
        mip_filter: Filter::Nearest,
        address: [Address::Clamp; 3],
        border: [0.0; 4],
        normalized: true,
        decode_srgb: true,
        read_elements: false,
        mip_bias: 0.0,
        mip_clamp: [0.0, 15.0],
        anisotropy: 1,
    };

    /// Linear filtering within and between levels, with normalised coordinates that clamp at the edges.
    pub const LINEAR: Self = Self { filter: Filter::Linear, mip_filter: Filter::Linear, ..Self::NEAREST };

    /// The same sampling with one address mode along every axis.
    pub const fn with_address(self, address: Address) -> Self {
        Self { address: [address; 3], ..self }
    }

    /// The same sampling with a border of this colour.
    pub const fn with_border(self, border: [f32; 4]) -> Self {
        Self { border, ..self.with_address(Address::Border) }
    }

    /// The same sampling with coordinates that count texels, as is CUDA's default.
    pub const fn in_texels(self) -> Self {
        Self { normalized: false, ..self }
    }

    /// The same sampling with the integers of a normalised format read as they are, as is CUDA's default.
    /// They cannot be filtered.
    pub const fn as_elements(self) -> Self {
        Self { read_elements: true, ..self }
    }

    /// The same sampling for a 1D image. CUDA samples that at y = 0, where it would blend in half of a border.
    pub(crate) fn along_x_only(self) -> Self {
        Self { address: [self.address[0], Address::Clamp, Address::Clamp], ..self }
    }

    /// What a kernel reads from a texture of this format.
    pub(crate) fn numeric(&self, format: Format) -> Numeric {
        match format.numeric() {
            Numeric::Unorm | Numeric::Srgb if self.read_elements => Numeric::Uint,
            Numeric::Snorm if self.read_elements => Numeric::Sint,
            numeric => numeric,
        }
    }

    pub(crate) fn reads_integers(&self, format: Format) -> bool {
        matches!(self.numeric(format), Numeric::Uint | Numeric::Sint)
    }

    /// Checks all that does not depend on the route.
    pub(crate) fn check(&self, format: Format) -> Result<()> {
        let blends = self.filter == Filter::Linear || self.mip_filter == Filter::Linear || self.anisotropy > 1;
        ensure!(!(blends && format.is_integer()), InvalidSampling,
            "{format:?} holds integers, which cannot be filtered";
            "use Sampling::NEAREST, or a normalised or float format");
        let is_reinterpreted = self.numeric(format) != format.numeric();
        ensure!(!(blends && is_reinterpreted), InvalidSampling,
            "the elements of {format:?} are integers, which cannot be filtered"; "use Sampling::NEAREST.as_elements()");
        let has_elements = format.is_in_cuda() && !matches!(format.packing(), Packing::Packed | Packing::Block);
        ensure!(!is_reinterpreted || has_elements, InvalidSampling,
            "the channels of {format:?} are not whole elements"; "read them as normalised floats");
        let repeats = self.address.iter().any(|mode| matches!(mode, Address::Wrap | Address::Mirror));
        ensure!(self.normalized || !(repeats || self.anisotropy > 1), InvalidSampling,
            "coordinates in texels cannot wrap, mirror or be filtered anisotropically"; "use normalised coordinates");
        ensure!((1..=16).contains(&self.anisotropy), InvalidSampling,
            "an anisotropy of {} is out of range", self.anisotropy; "use 1 to 16");
        ensure!(self.mip_bias.abs() <= 15.0, InvalidSampling,
            "a mip bias of {} is out of range", self.mip_bias; "use −15 to 15");
        let [least, greatest] = self.mip_clamp;
        ensure!(0.0 <= least && least <= greatest, InvalidSampling,
            "the mip clamp {least} to {greatest} is not a range of levels"; "start at 0 or more, and end no lower");
        ensure!(!self.border.iter().any(|channel| channel.is_nan()), InvalidSampling,
            "the border colour holds NaN"; "use numbers");
        let compressed_srgb = format.packing() == Packing::Block && format.numeric() == Numeric::Srgb;
        ensure!(self.decode_srgb || !compressed_srgb, InvalidSampling,
            "{format:?} is always decoded"; "store the blocks in the Unorm format to read them raw");
        Ok(())
    }

    /// The border colour as both APIs take it: floats or integers, in the order of the format's memory.
    pub(crate) fn border_bits(&self, format: Format) -> [u32; 4] {
        let [red, green, blue, alpha] = self.border;
        let ordered = if format.packing() == Packing::Bgra { [blue, green, red, alpha] } else { self.border };
        ordered.map(|channel| match self.numeric(format) {
            Numeric::Uint => channel as u32,
            Numeric::Sint => (channel as i32).cast_unsigned(),
            _ => channel.to_bits(),
        })
    }
}

#[test]
fn each_sampling_that_cannot_work_is_refused_by_its_cause() {
    let plain = Sampling::NEAREST;
    for (sampling, format, words) in [
        (Sampling::LINEAR, Format::R32Uint, "cannot be filtered"),
        (Sampling::LINEAR.as_elements(), Format::R8Snorm, "are integers"),
        (plain.as_elements(), Format::Rgb10a2Unorm, "not whole elements"),
        (plain.in_texels().with_address(Address::Wrap), Format::R8Unorm, "cannot wrap"),
        (Sampling { anisotropy: 17, ..plain }, Format::R8Unorm, "anisotropy of 17"),
        (Sampling { mip_bias: f32::NAN, ..plain }, Format::R8Unorm, "mip bias"),
        (Sampling { mip_clamp: [2.0, 1.0], ..plain }, Format::R8Unorm, "mip clamp"),
        (plain.with_border([f32::NAN; 4]), Format::R8Unorm, "border"),
        (Sampling { decode_srgb: false, ..plain }, Format::Bc1Srgb, "always decoded"),
    ] {
        assert!(sampling.check(format).unwrap_err().problem().contains(words), "{words}");
        plain.check(format).unwrap();
    }
}
