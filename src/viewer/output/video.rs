//! Frames as a video, through ffmpeg.
//!
//! ffmpeg writes under the video's own name, and completes the file when its input ends. It is out of reach of the
//! signals that end this process, so the frames so far survive however that happens.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, ensure, error};

/// The longest that ffmpeg may take over a frame, or over the end of the file.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The frames a second of files, unless another rate is asked for.
pub(crate) const USUAL_FPS: f64 = 60.0;
/// A GIF counts hundredths of a second, and players slow down any frame that lasts under two.
const FASTEST_GIF: f64 = 50.0;

/// Checks a frame rate for a file with this extension.
pub(crate) fn check_fps(fps: f64, extension: &str) -> Result<()> {
    let most = if extension == "gif" { FASTEST_GIF } else { 1000.0 };
    ensure!((0.01..=most).contains(&fps), InvalidValue, "a .{extension} file cannot have {fps} frames a second";
        "give a rate from 0.01 to {most}");
    Ok(())
}

/// Each extension, with ffmpeg's name for its container.
const CONTAINERS: [(&str, &str); 5] =
    [("mp4", "mp4"), ("mkv", "matroska"), ("mov", "mov"), ("webm", "webm"), ("gif", "gif")];

/// The extensions of videos.
pub(crate) fn extensions() -> [&'static str; 5] {
    CONTAINERS.map(|(extension, _)| extension)
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    error!(Output, "a video needs ffmpeg, which cannot be started: {cause}";
        "install it, or write numbered pictures such as frame-%04d.png")
}

pub(crate) fn find_ffmpeg() -> Result<PathBuf> {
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
    file: File,
    earlier: Option<PathBuf>,
}

impl Destination {
    /// The file is always a new one, so of several writers to one name the last to start is left whole.
    fn prepare(path: &Path) -> io::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let suffix = format!(".{}-{}.old", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let aside = path.with_file_name(OsString::from_iter([
            ".".as_ref(),
            path.file_name().unwrap_or_default(),
            suffix.as_ref(),
        ]));
        let mut earlier = None;
        let file = loop {
            match File::create_new(path) {
                Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => match fs::rename(path, &aside) {
                    Ok(()) => earlier = Some(aside.clone()),
                    Err(gone) if gone.kind() == io::ErrorKind::NotFound => {}
                    Err(cause) => return Err(cause),
                },
                Err(cause) => return earlier.map_or(Ok(()), |earlier| fs::rename(earlier, path)).and(Err(cause)),
                Ok(file) => break file,
            }
        };
        let destination = Self { path: path.into(), file, earlier };
        if let Some(earlier) = &destination.earlier {
            destination.file.set_permissions(earlier.metadata()?.permissions())?;
        }
        Ok(destination)
    }

    /// What ffmpeg is to open, and its standard output. On Linux that is this very file, whatever becomes of its name.
    fn for_ffmpeg(&self) -> io::Result<(&Path, Stdio)> {
        match cfg!(target_os = "linux") {
            true => Ok((Path::new("/proc/self/fd/1"), self.file.try_clone()?.into())),
            false => Ok((&self.path, Stdio::null())),
        }
    }

    fn is_begun(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > 0)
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
pub(crate) struct Video {
    ffmpeg: Child,
    input: Option<Input>,
    destination: Destination,
}

impl Video {
    /// `path` is absolute and is no link, and `extension` is one of [`extensions`].
    pub fn start(path: &Path, extension: &str, (width, height): (u32, u32), fps: Option<f64>) -> Result<Self> {
        let (usual_rate, filters) = match extension {
            "gif" => {
                (FASTEST_GIF, "-vf split[a][b];[a]palettegen=stats_mode=single[colours];[b][colours]paletteuse=new=1")
            }
            // Players expect even sides, and guess at colours that are not labelled.
            _ => (
                USUAL_FPS,
                "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p",
            ),
        };
        let container = CONTAINERS.iter().find(|(known, _)| *known == extension).map_or(extension, |(_, name)| name);
        let mut ffmpeg = Command::new(find_ffmpeg()?);
        ffmpeg.args("-y -loglevel error -f rawvideo -pix_fmt rgb0".split(' '));
        ffmpeg.args(["-r", &fps.unwrap_or(usual_rate).to_string(), "-s", &format!("{width}x{height}"), "-i", "-"]);
        ffmpeg.args(filters.split(' '));
        let unwritable = |cause| super::names::unwritable(path, cause);
        let destination = Destination::prepare(path).map_err(unwritable)?;
        let (name, output) = destination.for_ffmpeg().map_err(unwritable)?;
        // With the container and the protocol named, nothing in the file's name has a meaning for ffmpeg.
        ffmpeg.args(["-f", container]).arg(OsString::from_iter(["file:".as_ref(), name.as_os_str()]));
        let (ffmpeg, input) = spawn(ffmpeg.stdout(output).stderr(Stdio::piped())).map_err(cannot_start)?;
        Ok(Self { ffmpeg, input: Some(input), destination })
    }

    pub fn add(&mut self, texels: &[[u8; 4]]) -> io::Result<()> {
        self.destination.forget_earlier_once_begun();
        self.input.iter_mut().try_for_each(|input| input.write_all(texels.as_flattened()))
    }

    /// Completes the file.
    pub fn finish(mut self) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(input) = &self.input {
            let _ = input.shutdown(std::net::Shutdown::Write);
        }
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
