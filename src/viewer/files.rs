//! Frames as files: one PNG, numbered PNGs, or a video.

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use atomic_write_file::AtomicWriteFile;
use image::ImageEncoder;

use super::video::Video;
use crate::error::{Error, Result, ensure, error};

const VIDEOS: [&str; 5] = ["mp4", "mkv", "mov", "webm", "gif"];
/// Numbered pictures in flight, each on a thread.
const MOST_ENCODERS: usize = 8;

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!(Output, "cannot write {}: {cause}", path.display(); "")
}

/// Encodes RGBA texels, with no alpha channel if all are opaque.
pub(super) fn encode_png(to: impl Write, (width, height): (u32, u32), texels: &[[u8; 4]]) -> image::ImageResult<()> {
    let encoder = image::codecs::png::PngEncoder::new(to);
    if texels.iter().any(|texel| texel[3] < 255) {
        return encoder.write_image(texels.as_flattened(), width, height, image::ExtendedColorType::Rgba8);
    }
    let rgb: Vec<[u8; 3]> = texels.iter().map(|&[r, g, b, _]| [r, g, b]).collect();
    encoder.write_image(rgb.as_flattened(), width, height, image::ExtendedColorType::Rgb8)
}

/// Replaces a file, whole or not at all, with a PNG.
pub(super) fn save_png(path: &Path, size: (u32, u32), texels: &[[u8; 4]]) -> Result<()> {
    ensure!(extension(path) == "png", Output, "cannot write {}", path.display(); "its name must end in .png");
    let save = || -> Result<(), Box<dyn std::error::Error>> {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        encode_png(&mut file, size, texels)?;
        Ok(file.into_inner().map_err(|error| error.into_error())?.commit()?)
    };
    save().map_err(|cause| unwritable(path, cause))
}

/// The name for a frame, if the file's name has a `%d` or a `%04d`.
fn numbered(pattern: &Path, index: u64) -> Option<PathBuf> {
    let (before, rest) = pattern.file_name()?.to_str()?.split_once('%')?;
    let (digits, after) = rest.split_once('d')?;
    let width = if digits.is_empty() { 0 } else { digits.parse::<u8>().ok()?.into() };
    Some(pattern.with_file_name(format!("{before}{index:0width$}{after}")))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a name stands for many frames: numbered PNGs or a video.
pub fn is_sequence(path: &Path) -> bool {
    numbered(path, 0).is_some() || VIDEOS.contains(&&*extension(path))
}

pub(super) struct Files {
    pub path: PathBuf,
    pub size: (u32, u32),
    video: Option<Video>,
    /// Numbered pictures that are being encoded, oldest first.
    pending: VecDeque<JoinHandle<Result<()>>>,
}

/// Checks that a name suits [`ViewerOptions::out`](super::ViewerOptions::out), and can be written.
pub fn check_out(path: &Path) -> Result<()> {
    let kind = extension(path);
    ensure!(kind == "png" || VIDEOS.contains(&&*kind), Output, "cannot write {}", path.display();
        "its name must end in .png, with %04d in it for a file a frame, or in .{}", VIDEOS.join(", ."));
    ensure!(!path.is_dir(), Output, "cannot write {}: it is a folder", path.display(); "");
    AtomicWriteFile::open(path).and_then(AtomicWriteFile::discard).map_err(|cause| unwritable(path, cause))
}

impl Files {
    pub fn new(path: &Path, size: (u32, u32)) -> Result<Self> {
        check_out(path)?;
        let kind = extension(path);
        let video = (kind != "png").then(|| Video::start(path, &kind, size)).transpose()?;
        Ok(Self { path: path.into(), size, video, pending: VecDeque::new() })
    }

    /// Adds a frame to a sequence.
    pub fn add(&mut self, index: u64, texels: Vec<[u8; 4]>) -> Result<()> {
        match self.video.as_mut().map(|video| video.add(&texels)) {
            // If ffmpeg has stopped, its own message says why.
            Some(added) => added.or_else(|cause| self.finish().and(Err(unwritable(&self.path, cause)))),
            None => {
                let path = numbered(&self.path, index).filter(|path| extension(path) == "png");
                let path = path.ok_or_else(|| unwritable(&self.path, "ffmpeg has stopped"))?;
                // The thread may start after the program has changed its folder.
                let (path, size) = (std::path::absolute(&path).map_err(|cause| unwritable(&path, cause))?, self.size);
                let started = std::thread::Builder::new().spawn(move || save_png(&path, size, &texels));
                self.pending.push_back(started.map_err(|cause| unwritable(&self.path, cause))?);
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                self.wait_for_all_but(cores.min(MOST_ENCODERS))
            }
        }
    }

    /// Returns the first error among the pictures that it waits for.
    fn wait_for_all_but(&mut self, newest: usize) -> Result<()> {
        let oldest = self.pending.drain(..self.pending.len().saturating_sub(newest));
        let saved = Vec::from_iter(
            oldest.map(|thread| thread.join().unwrap_or_else(|_| Err(unwritable(&self.path, "the encoder panicked")))),
        );
        saved.into_iter().collect()
    }

    /// Completes the numbered pictures, or the video, and puts them in their places.
    pub fn finish(&mut self) -> Result<()> {
        self.wait_for_all_but(0)?;
        self.video
            .take()
            .map_or(Ok(()), |video| video.finish(&self.path))
            .map_err(|cause| unwritable(&self.path, cause))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if let Err(error) = self.wait_for_all_but(0) {
            log::error!("{error}");
        }
    }
}
