//! PNG and JPEG files.

use std::io::{BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use image::ImageEncoder;

use super::jpeg;
use super::names::{extension, follow_links, unwritable};
use crate::error::{Result, ensure};

const JPEG_QUALITY: u8 = 95;

/// Whether a name is that of a PNG or a JPEG.
pub(crate) fn is_still(path: &Path) -> bool {
    ["png", "jpg", "jpeg"].contains(&&*extension(path))
}

/// Encodes RGBA texels, with no alpha channel if all are opaque.
pub(crate) fn encode_png(to: impl Write, (width, height): (u32, u32), texels: &[[u8; 4]]) -> image::ImageResult<()> {
    let encoder = image::codecs::png::PngEncoder::new(to);
    if texels.iter().any(|texel| texel[3] < 255) {
        return encoder.write_image(texels.as_flattened(), width, height, image::ExtendedColorType::Rgba8);
    }
    let rgb: Vec<[u8; 3]> = texels.iter().map(|&[r, g, b, _]| [r, g, b]).collect();
    encoder.write_image(rgb.as_flattened(), width, height, image::ExtendedColorType::Rgb8)
}

/// Replaces a file, whole or not at all, with a picture in the format of its extension.
pub(crate) fn save(path: &Path, size: (u32, u32), texels: &[[u8; 4]]) -> Result<()> {
    ensure!(is_still(path), Output, "cannot write {}", path.display(); "its name must end in .png or .jpg");
    let save = || -> Result<(), Box<dyn std::error::Error>> {
        let mut file = BufWriter::new(AtomicWriteFile::open(follow_links(path)?)?);
        match extension(path) == "png" {
            true => encode_png(&mut file, size, texels)?,
            false => jpeg::encode(&mut file, size, texels, JPEG_QUALITY)?,
        }
        Ok(file.into_inner().map_err(|error| error.into_error())?.commit()?)
    };
    save().map_err(|cause| unwritable(path, cause))
}
