//! JPEG, for files and for browsers.

use std::io::Write;

use jpeg_encoder::{ColorType, Encoder, EncodingError, SamplingFactor};

/// From this quality on, colour is kept for every texel, and not for every square of four.
const FULL_COLOUR_QUALITY: u8 = 90;

/// Encodes RGBA texels without their alpha.
pub(crate) fn encode(
    to: impl Write,
    (width, height): (u32, u32),
    texels: &[[u8; 4]],
    quality: u8,
) -> Result<(), EncodingError> {
    let too_large = |_| EncodingError::IoError(std::io::Error::other("a JPEG has at most 65,535 pixels along a side"));
    let mut encoder = Encoder::new(to, quality);
    encoder.set_sampling_factor(if quality < FULL_COLOUR_QUALITY {
        SamplingFactor::F_2_2
    } else {
        SamplingFactor::F_1_1
    });
    let width = width.try_into().map_err(too_large)?;
    let height = height.try_into().map_err(too_large)?;
    encoder.encode(texels.as_flattened(), width, height, ColorType::Rgba)
}
