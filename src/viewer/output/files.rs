//! Frames in files: the last one as a PNG, or each one as a numbered PNG or in a video.

use std::path::{Path, PathBuf};

use super::sequence::Sequence;
use super::{names, video};
use crate::error::Result;
use crate::parallel;
use crate::viewer::Picture;

/// The file output of a viewer or a monitor. It asks for a frame's picture only if it will write it, and passes the
/// size that it needs, or `None` for the frame's own.
pub(crate) struct Files {
    /// Absolute, since the program may change its folder before a file is written.
    path: PathBuf,
    size: Option<(u32, u32)>,
    fps: Option<f64>,
    takes_every_frame: bool,
    /// Started by the first frame, if every one is taken.
    sequence: Option<Sequence>,
    has_frame: bool,
}

impl Files {
    /// Checks that the name can be written. With no size, a sequence has that of its first frame.
    pub fn open(path: &Path, size: Option<(u32, u32)>, fps: Option<f64>) -> Result<Self> {
        fps.map(|fps| video::check_fps(fps, &names::extension(path))).transpose()?;
        let path = names::resolve_out(path)?;
        Ok(Self { takes_every_frame: names::is_sequence(&path), path, size, fps, sequence: None, has_frame: false })
    }

    /// The file that only the last frame goes to, or `None` if every frame is written.
    pub fn still_path(&self) -> Option<&Path> {
        (!self.takes_every_frame).then_some(&self.path)
    }

    /// Takes note of a new frame, and writes it if every frame is written.
    pub fn add_frame(&mut self, picture: impl FnOnce(Option<(u32, u32)>) -> Result<Picture>) -> Result<()> {
        self.has_frame = true;
        if !self.takes_every_frame {
            return Ok(());
        }
        let picture = picture(self.size)?;
        let size = *self.size.insert(picture.size());
        self.sequence.get_or_insert_with(|| Sequence::start(&self.path, size, self.fps)).add(picture.into_texels())
    }

    /// Completes a sequence, or saves the last frame.
    pub fn finish(self, last_picture: impl FnOnce(Option<(u32, u32)>) -> Result<Picture>) -> Result<()> {
        match &self.sequence {
            Some(sequence) => sequence.finish(),
            None if self.has_frame && !self.takes_every_frame => {
                let picture = last_picture(self.size)?;
                // Naming the temporary file takes a thread-local, which is gone when a static viewer is destroyed.
                parallel::join(|| (), || picture.save(&self.path)).1
            }
            None => Ok(()),
        }
    }
}
