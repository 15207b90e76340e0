//! The names that frames can be saved under.

use std::io;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::{still, video};
use crate::error::{Error, Result, ensure, error};

pub(crate) fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!(Output, "cannot write {}: {cause}", path.display(); "")
}

/// The file that a write to `path` reaches, as an absolute path. Links are followed, also to a file that does not
/// exist yet, so that replacing the result keeps them. Only a regular file may be replaced.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else {
            let is_special = path.metadata().is_ok_and(|found| !found.is_file());
            return if is_special { Err(io::Error::other("it is a folder, a device or a pipe")) } else { Ok(path) };
        };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("it is a link that leads back to itself"))
}

/// The name of a PNG file for each frame.
pub(crate) struct Pattern {
    folder: PathBuf,
    before: String,
    digits: usize,
    after: String,
}

impl Pattern {
    /// Finds `%0Nd` in the name of a PNG, where N is one digit, or `%d` right before its extension. Any other percent
    /// sign is part of the name.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|_| extension(path) == "png")?;
        name.match_indices('%').find_map(|(start, _)| {
            let (digits, after) = match name.as_bytes()[start..] {
                [_, b'0', count @ b'1'..=b'9', b'd', ..] => (usize::from(count - b'0'), start + 4),
                [_, b'd', b'.', _, _, _] => (1, start + 2),
                _ => return None,
            };
            Some(Self {
                folder: path.with_file_name(""),
                before: name[..start].into(),
                digits,
                after: name[after..].into(),
            })
        })
    }

    pub fn path(&self, index: u64) -> PathBuf {
        let Self { folder, before, digits, after } = self;
        folder.join(format!("{before}{index:0digits$}{after}"))
    }
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_video(path: &Path) -> bool {
    video::extensions().contains(&&*extension(path))
}

/// Whether a name stands for many frames: numbered PNGs or a video.
pub fn is_sequence(path: &Path) -> bool {
    Pattern::parse(path).is_some() || is_video(path)
}

/// Checks that a name suits [`ViewerOptions::out`](crate::viewer::ViewerOptions::out), and can be written.
pub fn check_out(path: &Path) -> Result<()> {
    ensure!(still::is_still(path) || is_video(path), Output, "cannot write {}", path.display();
        "its name must end in .png, with %04d in it for a file a frame, or in .jpg, .{}",
        video::extensions().join(", ."));
    let trial = follow_links(path).and_then(AtomicWriteFile::open).and_then(AtomicWriteFile::discard);
    trial.map_err(|cause| unwritable(path, cause))?;
    if is_video(path) {
        video::find_ffmpeg()?;
    }
    Ok(())
}

/// Checks a name for [`ViewerOptions::out`](crate::viewer::ViewerOptions::out), and makes it absolute, since the
/// program may change its folder before the file is written.
pub(crate) fn resolve_out(path: &Path) -> Result<PathBuf> {
    check_out(path)?;
    std::path::absolute(path).map_err(|cause| unwritable(path, cause))
}

#[test]
fn only_the_manuals_patterns_number_files() {
    let seventh = |name: &str| Pattern::parse(Path::new(name)).map(|pattern| pattern.path(7));
    for (name, numbered) in
        [("a/f-%04d.png", "a/f-0007.png"), ("%d.PNG", "7.PNG"), ("50%done é%02d_left.png", "50%done é07_left.png")]
    {
        assert_eq!(seventh(name), Some(numbered.into()));
    }
    for name in
        ["50%done.png", "my%20dog.png", "%4d.png", "%00d.png", "100%.png", "%04d/a.png", "a%04d.mp4", "%d.x.png"]
    {
        assert_eq!(seventh(name), None, "{name}");
    }
}
