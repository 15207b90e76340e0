//! TIFF files. The `tiff` crate decodes each strip or tile, and this file says what its samples mean.
//!
//! The `image` crate's own reader takes few of the kinds that scanners, microscopes and NumPy write.

use std::io::{Read, Seek};

use image::metadata::Orientation;
use image::{DynamicImage, Rgba, Rgba32FImage, RgbaImage};
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, SampleFormat, Tag};
use tiff::{ColorType, TiffError};

use super::read::{Decoded, Depth, MAX_BYTES, Problem, check_size, to_bytes, unpremultiply};

const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

fn unsupported(feature: impl std::fmt::Display) -> Problem {
    Problem::Other(format!(
        "this TIFF cannot be decoded: {feature}\nhelp: convert it first, as ImageMagick does with `magick \
         in.tif out.png`"
    ))
}

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(feature) => unsupported(feature),
            TiffError::LimitsExceeded => Self::TooLarge,
            error => Self::Other(error.to_string()),
        }
    }
}

/// What a pixel's samples stand for, apart from alpha.
#[derive(Clone, Copy, PartialEq)]
enum Model {
    Grey,
    Rgb,
    Cmyk,
    YCbCr,
}

impl Model {
    fn samples(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb | Self::YCbCr => 3,
            Self::Cmyk => 4,
        }
    }

    fn to_rgb(self, samples: &[f32]) -> [f32; 3] {
        match self {
            Self::Grey => [samples[0]; 3],
            Self::Rgb => [samples[0], samples[1], samples[2]],
            Self::Cmyk => [0, 1, 2].map(|ink| (1.0 - samples[ink]) * (1.0 - samples[3])),
            Self::YCbCr => {
                let [luma, blue, red] = [samples[0], samples[1] - 128.0 / 255.0, samples[2] - 128.0 / 255.0];
                [luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue]
            }
        }
    }
}

/// Whether a tag of fractions is missing or has its usual values.
fn is_usual(decoder: &mut Decoder<impl Read + Seek>, tag: Tag, usual: &[f32]) -> Result<bool, Problem> {
    let Some(Value::List(values)) = decoder.find_tag(tag)? else { return Ok(true) };
    Ok(values.into_iter().zip(usual).all(|(value, usual)| match value {
        Value::Rational(above, below) => (above as f32 / below as f32 - usual).abs() < 1e-3,
        _ => false,
    }))
}

fn model(decoder: &mut Decoder<impl Read + Seek>, first_extra: Option<ExtraSamples>) -> Result<Model, Problem> {
    let photometric = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)?;
    if photometric == Some(PhotometricInterpretation::RGBPalette.to_u16()) {
        return Err(unsupported("it has a palette"));
    }
    let has_alpha = first_extra.is_some_and(|extra| extra != ExtraSamples::Unspecified);
    match decoder.colortype()? {
        ColorType::Gray(_) => Ok(Model::Grey),
        ColorType::Multiband { num_samples: 2, .. } if has_alpha => Ok(Model::Grey),
        ColorType::Multiband { num_samples, .. } => {
            Err(unsupported(format_args!("it has {num_samples} bands that are not colours")))
        }
        ColorType::RGB(_) | ColorType::RGBA(_) => Ok(Model::Rgb),
        ColorType::CMYK(_) | ColorType::CMYKA(_) => Ok(Model::Cmyk),
        ColorType::YCbCr(8) => {
            let is_jpeg = decoder.find_tag_unsigned(Tag::Compression)? == Some(CompressionMethod::ModernJPEG.to_u16());
            let has_usual_weights = is_usual(decoder, YCBCR_COEFFICIENTS, &[0.299, 0.587, 0.114])?;
            let has_full_range = is_usual(decoder, REFERENCE_BLACK_WHITE, &[0.0, 255.0, 128.0, 255.0, 128.0, 255.0])?;
            match is_jpeg || has_usual_weights && has_full_range {
                true => Ok(Model::YCbCr),
                false => Err(unsupported("its YCbCr has weights or a range of its own")),
            }
        }
        other => Err(unsupported(format_args!("its colours are {other:?}"))),
    }
}

/// Reads `to.len()` samples from the start of a row, which is `start` bytes into a strip or tile. Unsigned samples of
/// up to 16 bits run from 0 to 1. Others have no white, and keep their values.
fn read_row(chunk: &DecodingResult, bits: usize, start: usize, to: &mut [f32]) {
    fn widen<T: Copy>(all: &[T], start: usize, to: &mut [f32], convert: impl Fn(T) -> f32) {
        to.iter_mut().zip(&all[start / size_of::<T>()..]).for_each(|(to, &sample)| *to = convert(sample));
    }
    match chunk {
        DecodingResult::U8(bytes) if bits < 8 => {
            let white = (1 << bits) - 1;
            for (index, to) in to.iter_mut().enumerate() {
                let byte = bytes[start + index * bits / 8];
                *to = f32::from(byte >> (8 - bits - index * bits % 8) & white) / f32::from(white);
            }
        }
        DecodingResult::U8(all) => widen(all, start, to, |sample| f32::from(sample) / 255.0),
        DecodingResult::U16(all) => widen(all, start, to, |sample| f32::from(sample) / 65535.0),
        DecodingResult::U32(all) => widen(all, start, to, |sample| sample as f32),
        DecodingResult::U64(all) => widen(all, start, to, |sample| sample as f32),
        DecodingResult::I8(all) => widen(all, start, to, f32::from),
        DecodingResult::I16(all) => widen(all, start, to, f32::from),
        DecodingResult::I32(all) => widen(all, start, to, |sample| sample as f32),
        DecodingResult::I64(all) => widen(all, start, to, |sample| sample as f32),
        DecodingResult::F16(all) => widen(all, start, to, f32::from),
        DecodingResult::F32(all) => widen(all, start, to, |sample| sample),
        DecodingResult::F64(all) => widen(all, start, to, |sample| sample as f32),
    }
}

/// Calls `put` with the position and the samples of each pixel.
fn for_each_pixel(
    decoder: &mut Decoder<impl Read + Seek>,
    mut put: impl FnMut(u32, u32, &[f32]),
) -> Result<(), Problem> {
    let (width, height) = decoder.dimensions()?;
    let color = decoder.colortype()?;
    let bits = usize::from(color.bit_depth());
    let samples = usize::from(color.num_samples());
    let planes = decoder.image_buffer_layout()?.planes;
    let samples_in_plane = samples / planes;
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let across = width.div_ceil(chunk_width);
    let chunks_in_plane = across * height.div_ceil(chunk_height);
    // With room for a tile's padding, the crate decodes the tile in one piece. Row by row, it fails on some.
    let row_bytes = (chunk_width as usize * samples_in_plane * bits).div_ceil(8);
    let mut chunks: Vec<_> = (0..planes).map(|_| DecodingResult::U8(Vec::new())).collect();
    let mut plane_row = Vec::new();
    let mut row = Vec::new();
    for index in 0..chunks_in_plane {
        for (plane, chunk) in (0..).zip(&mut chunks) {
            decoder.read_chunk_to_buffer(chunk, plane * chunks_in_plane + index, row_bytes)?;
        }
        let left = index % across * chunk_width;
        let top = index / across * chunk_height;
        let columns = chunk_width.min(width - left) as usize;
        plane_row.resize(columns, 0.0);
        row.resize(columns * samples, 0.0);
        for y in 0..chunk_height.min(height - top) {
            let start = y as usize * row_bytes;
            if let [chunk] = &chunks[..] {
                read_row(chunk, bits, start, &mut row);
            } else {
                for (plane, chunk) in chunks.iter().enumerate() {
                    read_row(chunk, bits, start, &mut plane_row);
                    row.chunks_exact_mut(samples).zip(&plane_row).for_each(|(pixel, &sample)| pixel[plane] = sample);
                }
            }
            (left..).zip(row.chunks_exact(samples)).for_each(|(x, pixel)| put(x, top + y, pixel));
        }
    }
    Ok(())
}

/// Decodes the first picture in a file.
pub fn decode(file: impl Read + Seek) -> Result<Decoded, Problem> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = MAX_BYTES as usize;
    limits.intermediate_buffer_size = MAX_BYTES as usize;
    let mut decoder = Decoder::new(file)?.with_limits(limits);
    let (width, height) = decoder.dimensions()?;
    let extras = decoder.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.unwrap_or_default();
    let first_extra = extras.first().copied().and_then(ExtraSamples::from_u16);
    let model = model(&mut decoder, first_extra)?;
    let depth = match (decoder.image_buffer_layout()?.sample_format, decoder.colortype()?.bit_depth()) {
        (SampleFormat::Uint, 1 | 2 | 4 | 8) => Depth::Bytes,
        (SampleFormat::Uint, 16) => Depth::Words,
        (SampleFormat::Uint | SampleFormat::Int | SampleFormat::IEEEFP, 8 | 16 | 32 | 64) => Depth::Floats,
        (_, bits) => return Err(unsupported(format_args!("its samples have {bits} bits, or are complex"))),
    };
    check_size(width, height, depth)?;
    let to_rgba = |samples: &[f32]| {
        let [red, green, blue] = model.to_rgb(samples);
        let rgba = [red, green, blue, samples.get(model.samples()).copied().unwrap_or(1.0)];
        if first_extra == Some(ExtraSamples::AssociatedAlpha) { unpremultiply(rgba) } else { rgba }
    };
    let pixels: DynamicImage = if depth == Depth::Bytes {
        let mut pixels = RgbaImage::new(width, height);
        for_each_pixel(&mut decoder, |x, y, samples| {
            pixels[(x, y)] = Rgba(to_bytes(to_rgba(samples)));
        })?;
        pixels.into()
    } else {
        let mut pixels = Rgba32FImage::new(width, height);
        for_each_pixel(&mut decoder, |x, y, samples| pixels[(x, y)] = Rgba(to_rgba(samples)))?;
        pixels.into()
    };
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().and_then(Orientation::from_exif);
    let profile = decoder.find_tag(Tag::IccProfile)?.map(Value::into_u8_vec).transpose()?;
    Ok(Decoded { pixels, depth, orientation: orientation.unwrap_or(Orientation::NoTransforms), profile })
}
