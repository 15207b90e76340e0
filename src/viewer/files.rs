//! Frames as files: one PNG, numbered PNGs, or a video.

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use atomic_write_file::AtomicWriteFile;
use image::ImageEncoder;

use crate::error::{Error, Result, ensure, error};

const VIDEOS: [&str; 5] = ["mp4", "mkv", "mov", "webm", "gif"];

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!(Output, "cannot write {}: {cause}", path.display(); "")
}

/// Replaces a file, whole or not at all, with a PNG of opaque RGBA texels.
pub(super) fn save_png(path: &Path, (width, height): (u32, u32), texels: &[[u8; 4]]) -> Result<()> {
    let rgb: Vec<[u8; 3]> = texels.iter().map(|&[r, g, b, _]| [r, g, b]).collect();
    let save = || -> Result<(), Box<dyn std::error::Error>> {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        image::codecs::png::PngEncoder::new(&mut file).write_image(
            rgb.as_flattened(),
            width,
            height,
            image::ExtendedColorType::Rgb8,
        )?;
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
    size: (u32, u32),
    /// ffmpeg, and the file that it writes until the video is complete.
    video: Option<(Child, PathBuf)>,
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
        let video = (kind != "png").then(|| start_ffmpeg(path, &kind, size)).transpose()?;
        Ok(Self { path: path.into(), size, video })
    }

    /// Adds a frame to a sequence.
    pub fn add(&mut self, index: u64, texels: &[[u8; 4]]) -> Result<()> {
        match self.video.as_mut().and_then(|(ffmpeg, _)| ffmpeg.stdin.as_mut()) {
            // If ffmpeg has stopped, its own message says why.
            Some(pipe) => pipe
                .write_all(texels.as_flattened())
                .or_else(|cause| self.finish_video().and(Err(unwritable(&self.path, cause)))),
            None => save_png(&numbered(&self.path, index).unwrap_or(self.path.clone()), self.size, texels),
        }
    }

    /// Completes the video, if there is one, and puts it in its place.
    pub fn finish_video(&mut self) -> Result<()> {
        let Some((ffmpeg, partial)) = self.video.take() else { return Ok(()) };
        let finished = ffmpeg.wait_with_output().and_then(|output| match output.status.success() {
            true => std::fs::rename(&partial, &self.path),
            false => Err(std::io::Error::other(format!(
                "ffmpeg failed: {}",
                String::from_utf8_lossy(&output.stderr).trim_end()
            ))),
        });
        let _ = std::fs::remove_file(partial);
        finished.map_err(|cause| unwritable(&self.path, cause))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if let Some((mut ffmpeg, partial)) = self.video.take() {
            let _ = (ffmpeg.kill(), ffmpeg.wait(), std::fs::remove_file(partial));
        }
    }
}

fn start_ffmpeg(path: &Path, kind: &str, (width, height): (u32, u32)) -> Result<(Child, PathBuf)> {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), format!(".{}.{kind}", std::process::id()).as_ref()]);
    let partial = path.with_file_name(name);
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg
        .args("-y -loglevel error -f rawvideo -pix_fmt rgb0 -r 60 -s".split(' '))
        .arg(format!("{width}x{height}"))
        .args(["-i", "-"]);
    ffmpeg.args(match kind {
        "gif" => "-r 30".split(' '),
        // Players expect even sides, and guess at colours that are not labelled.
        _ => "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p"
            .split(' '),
    });
    // The prefix keeps a name with a dash or a colon from being read as an option or a protocol.
    ffmpeg.arg(OsString::from_iter(["file:".as_ref(), partial.as_os_str()]));
    let child = ffmpeg.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().map_err(|cause| {
        error!(Output, "a video needs ffmpeg, which cannot be started: {cause}"; "install it, or write numbered pictures such as frame-%04d.png")
    })?;
    Ok((child, partial))
}
