//! Frames as a video, through ffmpeg.
//!
//! ffmpeg writes under the video's own name, and completes the file when its input ends. It is out of reach of the
//! signals that end this process, so the frames so far survive however that happens.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, error};

/// The longest that ffmpeg may take over a frame, or over the end of the file.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Each extension, with ffmpeg's name for its container.
const CONTAINERS: [(&str, &str); 5] =
    [("mp4", "mp4"), ("mkv", "matroska"), ("mov", "mov"), ("webm", "webm"), ("gif", "gif")];

/// The extensions of videos.
pub(super) fn extensions() -> [&'static str; 5] {
    CONTAINERS.map(|(extension, _)| extension)
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    error!(Output, "a video needs ffmpeg, which cannot be started: {cause}";
        "install it, or write numbered pictures such as frame-%04d.png")
}

pub(super) fn find_ffmpeg() -> Result<PathBuf> {
    which::which("ffmpeg").map_err(|_| cannot_start("it is not on the PATH"))
}

#[cfg(unix)]
type Input = std::os::unix::net::UnixStream;
#[cfg(windows)]
type Input = io::PipeWriter;

/// A socket ends when it is shut down. A pipe would stay open for as long as any forked child had it.
#[cfg(unix)]
fn spawn(ffmpeg: &mut Command) -> io::Result<(Child, Input)> {
    let (ours, theirs) = Input::pair()?;
    ours.set_write_timeout(Some(TIMEOUT))?;
    std::os::unix::process::CommandExt::process_group(ffmpeg, 0).stdin(std::os::fd::OwnedFd::from(theirs));
    // A job scheduler signals every process of the job, and ffmpeg would then drop the frames that it has not read.
    Ok((super::termination::with_signals_blocked(|| ffmpeg.spawn())?, ours))
}

#[cfg(windows)]
fn spawn(ffmpeg: &mut Command) -> io::Result<(Child, Input)> {
    /// In a group of its own, a process does not get Ctrl-C.
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    let (theirs, ours) = io::pipe()?;
    std::os::windows::process::CommandExt::creation_flags(ffmpeg, CREATE_NEW_PROCESS_GROUP).stdin(theirs);
    Ok((ffmpeg.spawn()?, ours))
}

/// The file that a video goes to. An earlier one of that name is kept aside until ffmpeg has begun to write, and
/// comes back if it never does.
struct Destination {
    path: PathBuf,
    earlier: Option<PathBuf>,
}

impl Destination {
    fn prepare(path: &Path) -> io::Result<Self> {
        let mut destination = Self { path: path.into(), earlier: None };
        if let Ok(earlier) = path.metadata() {
            let name = OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".old".as_ref()]);
            let aside = path.with_file_name(name);
            fs::rename(path, &aside)?;
            destination.earlier = Some(aside);
            File::create(path)?.set_permissions(earlier.permissions())?;
        }
        Ok(destination)
    }

    fn is_begun(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > 0)
    }

    fn forget_earlier_once_begun(&mut self) {
        if self.earlier.is_some() && self.is_begun() {
            let _ = self.earlier.take().map(fs::remove_file);
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.forget_earlier_once_begun();
        let _ = match &self.earlier {
            Some(earlier) => fs::rename(earlier, &self.path),
            None if self.is_begun() => Ok(()),
            None => fs::remove_file(&self.path),
        };
    }
}

/// Dropping it stops ffmpeg where it is.
pub(super) struct Video {
    ffmpeg: Child,
    input: Option<Input>,
    has_frames: bool,
    destination: Destination,
}

impl Video {
    /// `path` is absolute and is no link, and `extension` is one of [`extensions`].
    pub fn start(path: &Path, extension: &str, (width, height): (u32, u32)) -> Result<Self> {
        let (rate, filters) = match extension {
            // A GIF counts hundredths of a second, and players slow down any frame that lasts under two.
            "gif" => ("50", "-vf split[a][b];[a]palettegen=stats_mode=single[colours];[b][colours]paletteuse=new=1"),
            // Players expect even sides, and guess at colours that are not labelled.
            _ => (
                "60",
                "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p",
            ),
        };
        let container = CONTAINERS.iter().find(|(known, _)| *known == extension).map_or(extension, |(_, name)| name);
        let mut ffmpeg = Command::new(find_ffmpeg()?);
        ffmpeg.args("-y -loglevel error -f rawvideo -pix_fmt rgb0".split(' '));
        ffmpeg.args(["-r", rate, "-s", &format!("{width}x{height}"), "-i", "-"]);
        ffmpeg.args(filters.split(' '));
        // With the container and the protocol named, nothing in the file's name has a meaning for ffmpeg.
        ffmpeg.args(["-f", container]).arg(OsString::from_iter(["file:".as_ref(), path.as_os_str()]));
        let destination = Destination::prepare(path).map_err(|cause| super::files::unwritable(path, cause))?;
        let (ffmpeg, input) = spawn(ffmpeg.stdout(Stdio::null()).stderr(Stdio::piped())).map_err(cannot_start)?;
        Ok(Self { ffmpeg, input: Some(input), has_frames: false, destination })
    }

    pub fn add(&mut self, texels: &[[u8; 4]]) -> io::Result<()> {
        self.has_frames = true;
        self.destination.forget_earlier_once_begun();
        self.input.iter_mut().try_for_each(|input| input.write_all(texels.as_flattened()))
    }

    /// Completes the file. A video with no frames leaves none.
    pub fn finish(mut self) -> io::Result<()> {
        if !self.has_frames {
            return Ok(());
        }
        #[cfg(unix)]
        self.input.iter().for_each(|input| drop(input.shutdown(std::net::Shutdown::Write)));
        self.input = None;
        let start = Instant::now();
        let status = loop {
            match self.ffmpeg.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_millis(2)),
                None => return Err(io::Error::other(format!("ffmpeg did not finish within {TIMEOUT:?}"))),
            }
        };
        if status.success() {
            return Ok(());
        }
        let mut log = Vec::new();
        self.ffmpeg.stderr.iter_mut().try_for_each(|errors| errors.read_to_end(&mut log).map(drop))?;
        Err(io::Error::other(format!("ffmpeg failed: {}", String::from_utf8_lossy(&log).trim_end())))
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        let _ = self.ffmpeg.kill();
        let _ = self.ffmpeg.wait();
    }
}
