//! Picture files, and their way to and from the GPU.
//!
//! Integer pictures are taken to have the sRGB curve and float pictures to be linear. Kernels see linear light.

mod read;
mod tiff;

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use cuglass::vulkan::{Bridge, Image};
use cuglass::{Format, ImageDesc};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::tiff::TiffEncoder;
use image::codecs::webp::WebPEncoder;
use image::{ColorType, DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, ImageResult};

use crate::failure::Failure;

pub const MAX_SIDE: u32 = 32768;

pub struct Picture {
    /// RGBA, as 8-bit sRGB or as linear floats.
    pixels: DynamicImage,
    /// The ICC profile of the file, which says what its red, green and blue are.
    pub profile: Option<Vec<u8>>,
}

fn to_linear(v: f32) -> f32 {
    if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) }
}

fn to_srgb(v: f32) -> f32 {
    if v <= 0.0031308 { v * 12.92 } else { 1.055 * v.powf(1.0 / 2.4) - 0.055 }
}

/// Converts to floats, and applies a curve to the colour channels.
fn curved(pixels: DynamicImage, curve: impl Fn(f32) -> f32) -> DynamicImage {
    let mut floats = pixels.into_rgba32f();
    floats.pixels_mut().for_each(|pixel| pixel.0[..3].iter_mut().for_each(|v| *v = curve(*v)));
    floats.into()
}

impl Picture {
    pub fn black() -> Self {
        Self { pixels: DynamicImage::new_rgb8(1, 1).into_rgba8().into(), profile: None }
    }

    pub fn size(&self) -> (u32, u32) {
        (self.pixels.width(), self.pixels.height())
    }

    fn is_float(&self) -> bool {
        self.pixels.color() == ColorType::Rgba32F
    }

    pub fn upload(&self, gpu: &mut Bridge) -> cuglass::Result<Image> {
        let format = if self.is_float() { Format::Rgba32Float } else { Format::Rgba8Srgb };
        let mut image = gpu.image(ImageDesc::new(format, self.pixels.width(), self.pixels.height()))?;
        gpu.write_image(&mut image, self.pixels.as_bytes())?;
        Ok(image)
    }

    /// Reads back an `Rgba8Srgb` or `Rgba32Float` image.
    pub fn download(gpu: &mut Bridge, image: &Image, profile: Option<Vec<u8>>) -> cuglass::Result<Self> {
        let ImageDesc { format, width, height, .. } = *image.desc();
        let pixels = match format {
            Format::Rgba32Float => {
                ImageBuffer::from_raw(width, height, gpu.read_image(image)?).map(DynamicImage::ImageRgba32F)
            }
            _ => ImageBuffer::from_raw(width, height, gpu.read_image(image)?).map(DynamicImage::ImageRgba8),
        };
        Ok(Self { pixels: pixels.expect("an image reads back four channels for each texel"), profile })
    }
}

/// A file to be written, whose format and folder have been checked.
pub struct OutputFile {
    path: PathBuf,
    format: ImageFormat,
}

impl OutputFile {
    pub fn check(path: &Path) -> Result<Self, Failure> {
        use ImageFormat::*;
        let known = |format: &_| matches!(format, Png | Jpeg | Tiff | WebP | Bmp | Tga | Hdr | OpenExr);
        let format = ImageFormat::from_path(path).ok().filter(known);
        let format = format.ok_or_else(|| {
            Failure::file("write", path, "its name must end in .png, .jpg, .tif, .webp, .bmp, .tga, .hdr or .exr")
        })?;
        let target = cuglass::viewer::follow_links(path).map_err(|cause| Failure::file("write", path, cause))?;
        let output = Self { path: target, format };
        AtomicWriteFile::open(&output.path)
            .and_then(AtomicWriteFile::discard)
            .map_err(|cause| Failure::file("write", path, cause))?;
        Ok(output)
    }

    fn is_float(&self) -> bool {
        matches!(self.format, ImageFormat::Hdr | ImageFormat::OpenExr)
    }

    fn has_16_bits(&self) -> bool {
        matches!(self.format, ImageFormat::Png | ImageFormat::Tiff)
    }

    pub fn keeps_more_than_8_bits(&self, input: &Picture) -> bool {
        self.is_float() || (self.has_16_bits() && input.is_float())
    }

    /// Replaces the file whole, or not at all.
    pub fn save(&self, picture: Picture) -> Result<(), Failure> {
        let failure = |cause: &dyn std::fmt::Display| Failure::file("write", &self.path, cause);
        let opaque = match &picture.pixels {
            // Half a step of 16 bits: filtering can leave an alpha of one a rounding error short.
            DynamicImage::ImageRgba32F(pixels) => pixels.pixels().all(|pixel| pixel[3] >= 1.0 - 0.5 / 65535.0),
            pixels => pixels.as_bytes().chunks(4).all(|pixel| pixel[3] == u8::MAX),
        };
        if !opaque && matches!(self.format, ImageFormat::Jpeg | ImageFormat::Hdr) {
            return Err(failure(
                &"the picture has transparent parts, which that format would lose\nhelp: use .png or .exr",
            ));
        }
        let deep = self.has_16_bits() && picture.is_float();
        let pixels = match (picture.is_float(), self.is_float()) {
            (true, false) => curved(picture.pixels, |v| to_srgb(if v.is_nan() { 0.0 } else { v })),
            (false, true) => curved(picture.pixels, to_linear),
            _ => picture.pixels,
        };
        let pixels: DynamicImage = match (self.is_float(), deep, opaque) {
            (true, _, true) => pixels.into_rgb32f().into(),
            (true, _, false) => pixels,
            (_, true, true) => pixels.into_rgb16().into(),
            (_, true, false) => pixels.into_rgba16().into(),
            (_, _, true) => pixels.into_rgb8().into(),
            (_, _, false) => pixels.into_rgba8().into(),
        };
        let mut file = BufWriter::new(AtomicWriteFile::open(&self.path).map_err(|cause| failure(&cause))?);
        let written = match self.format {
            ImageFormat::Png => encode(&pixels, picture.profile, PngEncoder::new(&mut file)),
            ImageFormat::Jpeg => encode(&pixels, picture.profile, JpegEncoder::new_with_quality(&mut file, 95)),
            ImageFormat::Tiff => encode(&pixels, picture.profile, TiffEncoder::new(&mut file)),
            ImageFormat::WebP => encode(&pixels, picture.profile, WebPEncoder::new_lossless(&mut file)),
            format => pixels.write_to(&mut file, format),
        };
        written.map_err(|cause| failure(&cause))?;
        file.into_inner().map_err(|cause| failure(cause.error()))?.commit().map_err(|cause| failure(&cause))
    }
}

fn encode(pixels: &DynamicImage, profile: Option<Vec<u8>>, mut encoder: impl ImageEncoder) -> ImageResult<()> {
    if let Some(profile) = profile {
        encoder.set_icc_profile(profile).map_err(image::ImageError::Unsupported)?;
    }
    pixels.write_with_encoder(encoder)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod tiff_tests;
