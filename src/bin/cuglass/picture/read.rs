//! Decoding a picture file.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::panic;
use std::path::Path;
use std::sync::Once;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::{MAX_SIDE, Picture, curved, tiff, to_linear};
use crate::failure::Failure;

/// The most that a picture may take as RGBA, which is more than it takes as its file describes it.
pub const MAX_BYTES: u64 = 4 << 30;

pub enum Problem {
    TooLarge,
    Other(String),
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<ImageError> for Problem {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Limits(_) => Self::TooLarge,
            ImageError::Unsupported(cause) => Self::Other(format!(
                "{cause}\nhelp: PNG, JPEG, TIFF, WebP, BMP, GIF, TGA, PNM, HDR and OpenEXR can be read; ImageMagick \
                 converts others with `magick INPUT out.png`"
            )),
            error => Self::Other(error.to_string()),
        }
    }
}

/// What a file holds for each channel.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Up to 8 bits, with the sRGB curve.
    Bytes,
    /// 16 bits, with the sRGB curve.
    Words,
    /// Numbers that are taken as they are.
    Floats,
}

/// A picture as its file has it.
pub struct Decoded {
    pub pixels: DynamicImage,
    pub depth: Depth,
    pub orientation: Orientation,
    pub profile: Option<Vec<u8>>,
}

pub fn check_size(width: u32, height: u32, depth: Depth) -> Result<(), Problem> {
    let pixel_bytes = if depth == Depth::Bytes { 4 } else { 16 };
    let fits = width.max(height) <= MAX_SIDE && u64::from(width) * u64::from(height) * pixel_bytes <= MAX_BYTES;
    if fits { Ok(()) } else { Err(Problem::TooLarge) }
}

/// Divides colours that have been multiplied by their alpha.
pub fn unpremultiply([red, green, blue, alpha]: [f32; 4]) -> [f32; 4] {
    let divisor = if alpha > 0.0 { alpha } else { 1.0 };
    [red / divisor, green / divisor, blue / divisor, alpha]
}

/// Rounds colours from 0 to 1 into bytes.
pub fn to_bytes(rgba: [f32; 4]) -> [u8; 4] {
    rgba.map(|value| (value * 255.0 + 0.5) as u8)
}

/// The byte in a TGA file's extension area that says what its fourth channel holds.
fn tga_attributes_type(mut file: File) -> io::Result<Option<u8>> {
    const OFFSET_IN_EXTENSION: u64 = 494;
    let mut footer = [0; 26];
    file.seek(SeekFrom::End(-26))?;
    file.read_exact(&mut footer)?;
    let extension = u32::from_le_bytes([footer[0], footer[1], footer[2], footer[3]]);
    if extension == 0 || !footer.ends_with(b"TRUEVISION-XFILE.\0") {
        return Ok(None);
    }
    let mut attributes_type = [0];
    file.seek(SeekFrom::Start(u64::from(extension) + OFFSET_IN_EXTENSION))?;
    file.read_exact(&mut attributes_type)?;
    Ok(Some(attributes_type[0]))
}

/// The `image` crate takes a TGA file's fourth channel for straight alpha, whatever the file says.
fn with_tga_alpha(pixels: DynamicImage, path: &Path) -> DynamicImage {
    const NO_ALPHA: u8 = 0;
    const IGNORED: u8 = 1;
    const PREMULTIPLIED: u8 = 4;
    let mut pixels = pixels.into_rgba8();
    match File::open(path).and_then(tga_attributes_type) {
        Ok(Some(NO_ALPHA | IGNORED)) => pixels.pixels_mut().for_each(|pixel| pixel[3] = u8::MAX),
        Ok(Some(PREMULTIPLIED)) => pixels.pixels_mut().for_each(|pixel| {
            pixel.0 = to_bytes(unpremultiply(pixel.0.map(|byte| f32::from(byte) / 255.0)));
        }),
        _ => {}
    }
    pixels.into()
}

fn decode_other(mut reader: ImageReader<BufReader<File>>, path: &Path) -> Result<Decoded, Problem> {
    let mut limits = Limits::default();
    limits.max_image_width = Some(MAX_SIDE);
    limits.max_image_height = Some(MAX_SIDE);
    limits.max_alloc = Some(MAX_BYTES);
    reader.limits(limits);
    let is_tga = reader.format() == Some(ImageFormat::Tga);
    let mut decoder = reader.into_decoder()?;
    let color = decoder.color_type();
    let depth = match color.bytes_per_pixel() / color.channel_count() {
        1 => Depth::Bytes,
        2 => Depth::Words,
        _ => Depth::Floats,
    };
    let (width, height) = decoder.dimensions();
    check_size(width, height, depth)?;
    // Many programs put a JPEG's marker before the Exif data of a WebP or PNG file too.
    let exif = decoder.exif_metadata()?.unwrap_or_default();
    let orientation = Orientation::from_exif_chunk(exif.strip_prefix(b"Exif\0\0").unwrap_or(&exif));
    let profile = decoder.icc_profile()?;
    let pixels = DynamicImage::from_decoder(decoder)?;
    let pixels = if is_tga { with_tga_alpha(pixels, path) } else { pixels };
    Ok(Decoded { pixels, depth, orientation: orientation.unwrap_or(Orientation::NoTransforms), profile })
}

fn decode(path: &Path) -> Result<Picture, Problem> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    let Decoded { mut pixels, depth, orientation, profile } = match reader.format() {
        Some(ImageFormat::Tiff) => tiff::decode(reader.into_inner())?,
        _ => decode_other(reader, path)?,
    };
    pixels.apply_orientation(orientation);
    // The result is RGB, which a profile for grey or CMYK would not describe.
    let profile = profile.filter(|profile| profile.get(16..20) == Some(b"RGB "));
    Ok(match depth {
        Depth::Bytes => Picture { pixels: pixels.into_rgba8().into(), profile },
        Depth::Words => {
            let table: Vec<_> = (0..=u16::MAX).map(|v| to_linear(f32::from(v) / 65535.0)).collect();
            Picture { pixels: curved(pixels, |v| table[usize::from((v * 65535.0 + 0.5) as u16)]), profile }
        }
        Depth::Floats => Picture { pixels: pixels.into_rgba32f().into(), profile: None },
    })
}

/// Decoders panic on some damaged files. That is reported as the file's fault, and not printed as a crash.
fn decode_catching_panics(path: &Path) -> Result<Picture, Problem> {
    thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_DECODING.get() {
                usual(info);
            }
        }));
    });
    IS_DECODING.set(true);
    let decoded = panic::catch_unwind(|| decode(path));
    IS_DECODING.set(false);
    decoded.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Problem::Other(format!(
            "it may be damaged, since its decoder failed: {}",
            cause.unwrap_or("no cause given")
        )))
    })
}

impl Picture {
    /// Reads a picture, and turns it upright.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        decode_catching_panics(path).map_err(|problem| match problem {
            Problem::TooLarge => Failure::file(
                "read",
                path,
                format_args!(
                    "it is over {MAX_SIDE} pixels on a side, or over {} GiB at 4 bytes a pixel, or 16 if it has \
                 more than 8 bits",
                    MAX_BYTES >> 30
                ),
            ),
            Problem::Other(cause) => Failure::file("read", path, cause),
        })
    }
}
