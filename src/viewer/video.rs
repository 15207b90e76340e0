//! Frames as a video, through ffmpeg.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::error::{Result, error};

/// The longest that ffmpeg may take over a frame, or over the end of the file.
const PATIENCE: Duration = Duration::from_secs(600);

#[cfg(unix)]
type Input = std::os::unix::net::UnixStream;
#[cfg(windows)]
type Input = io::PipeWriter;

/// Dropping it stops ffmpeg, and leaves no file.
pub(super) struct Video {
    ffmpeg: Child,
    input: Option<Input>,
    /// The file that is written until the video is complete.
    partial: PathBuf,
}

/// A socket ends when it is shut down. A pipe would stay open for as long as any forked child had it.
/// In its own process group, ffmpeg outlives a Ctrl-C, so that the video can still be completed.
#[cfg(unix)]
fn connect(ffmpeg: &mut Command) -> io::Result<Input> {
    let (ours, theirs) = Input::pair()?;
    std::os::unix::process::CommandExt::process_group(ffmpeg, 0).stdin(std::os::fd::OwnedFd::from(theirs));
    ours.set_write_timeout(Some(PATIENCE)).map(|()| ours)
}

#[cfg(windows)]
fn connect(ffmpeg: &mut Command) -> io::Result<Input> {
    let (theirs, ours) = io::pipe()?;
    ffmpeg.stdin(theirs);
    Ok(ours)
}

impl Video {
    /// `kind` is the file's extension.
    pub fn start(path: &Path, kind: &str, (width, height): (u32, u32)) -> Result<Self> {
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
        let started = connect(ffmpeg.stdout(Stdio::null()).stderr(Stdio::piped()))
            .and_then(|input| Ok(Self { ffmpeg: ffmpeg.spawn()?, input: Some(input), partial }));
        started.map_err(|cause| {
            error!(Output, "a video needs ffmpeg, which cannot be started: {cause}"; "install it, or write numbered pictures such as frame-%04d.png")
        })
    }

    pub fn add(&mut self, texels: &[[u8; 4]]) -> io::Result<()> {
        self.input.iter_mut().try_for_each(|input| input.write_all(texels.as_flattened()))
    }

    /// Completes the file, and moves it to `path`.
    pub fn finish(mut self, path: &Path) -> io::Result<()> {
        #[cfg(unix)]
        self.input.iter().for_each(|input| drop(input.shutdown(std::net::Shutdown::Write)));
        self.input = None;
        let start = Instant::now();
        let status = loop {
            match self.ffmpeg.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(2)),
                None => return Err(io::Error::other(format!("ffmpeg did not finish within {PATIENCE:?}"))),
            }
        };
        if status.success() {
            return std::fs::rename(&self.partial, path);
        }
        let mut log = Vec::new();
        self.ffmpeg.stderr.iter_mut().try_for_each(|errors| errors.read_to_end(&mut log).map(drop))?;
        Err(io::Error::other(format!("ffmpeg failed: {}", String::from_utf8_lossy(&log).trim_end())))
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        let _ = (self.ffmpeg.kill(), self.ffmpeg.wait(), std::fs::remove_file(&self.partial));
    }
}
