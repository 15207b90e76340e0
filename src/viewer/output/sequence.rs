//! Every frame in files: numbered PNGs or a video, encoded in the background.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::names;
use super::names::{Pattern, unwritable};
use super::termination::{Cause, Hook};
use super::video::Video;
use crate::error::Result;
use crate::parallel::CORES;

/// Numbered pictures in flight, each on a thread.
const MOST_ENCODERS: usize = 8;

struct Pictures {
    pattern: Pattern,
    count: u64,
    /// Those that are being encoded, oldest first.
    pending: VecDeque<JoinHandle<Result<()>>>,
}

impl Pictures {
    fn add(&mut self, size: (u32, u32), texels: Vec<[u8; 4]>) -> Result<()> {
        let path = self.pattern.path(self.count);
        self.count += 1;
        let own = path.clone();
        let started = std::thread::Builder::new().spawn(move || super::still::save(&own, size, &texels));
        self.pending.push_back(started.map_err(|cause| unwritable(&path, cause))?);
        self.wait_for_all_but(MOST_ENCODERS.min(*CORES))
    }

    /// Returns the first error among the pictures that it waits for.
    fn wait_for_all_but(&mut self, newest: usize) -> Result<()> {
        let oldest = self.pending.drain(..self.pending.len().saturating_sub(newest));
        let panicked = |_| Err(unwritable(&self.pattern.path(0), "the encoder panicked"));
        oldest.map(|thread| thread.join().unwrap_or_else(panicked)).fold(Ok(()), Result::and)
    }
}

enum Encoder {
    Pictures(Pictures),
    /// A video before its first frame. Until then, an earlier file of its name is not touched.
    Unstarted,
    Video(Video),
    Finished,
}

impl Encoder {
    fn finish(&mut self, path: &Path) -> Result<()> {
        match std::mem::replace(self, Self::Finished) {
            Self::Pictures(mut pictures) => pictures.wait_for_all_but(0),
            Self::Video(video) => video.finish().map_err(|cause| unwritable(path, cause)),
            Self::Unstarted | Self::Finished => Ok(()),
        }
    }
}

/// The files are completed by `finish`, by the drop, or as the process ends.
pub(crate) struct Sequence {
    path: PathBuf,
    size: (u32, u32),
    fps: Option<f64>,
    encoder: Arc<Mutex<Encoder>>,
    _at_end: Hook,
}

impl Sequence {
    /// `path` comes from [`names::resolve_out`], and stands for many frames.
    pub fn start(path: &Path, size: (u32, u32), fps: Option<f64>) -> Self {
        let encoder = Arc::new(Mutex::new(match Pattern::parse(path) {
            Some(pattern) => Encoder::Pictures(Pictures { pattern, count: 0, pending: VecDeque::new() }),
            None => Encoder::Unstarted,
        }));
        let shared = encoder.clone();
        let named = path.to_owned();
        let at_end = Hook::new(move |cause| {
            let mut encoder = shared.lock();
            if let Err(error) = encoder.finish(&named) {
                log::error!("{error}");
            }
            // The program's next frame then waits for the signal to take effect, and reports no error of its own.
            if cause == Cause::Signal {
                std::mem::forget(encoder);
            }
        });
        Self { path: path.into(), size, fps, encoder, _at_end: at_end }
    }

    pub fn add(&self, texels: Vec<[u8; 4]>) -> Result<()> {
        let mut encoder = self.encoder.lock();
        if let Encoder::Unstarted = *encoder {
            let target = names::follow_links(&self.path).map_err(|cause| unwritable(&self.path, cause))?;
            *encoder = Encoder::Video(Video::start(&target, &names::extension(&self.path), self.size, self.fps)?);
        }
        match &mut *encoder {
            Encoder::Pictures(pictures) => pictures.add(self.size, texels),
            Encoder::Video(video) => match video.add(&texels) {
                Ok(()) => Ok(()),
                // If ffmpeg has stopped, its own message says why.
                Err(cause) => encoder.finish(&self.path).and(Err(unwritable(&self.path, cause))),
            },
            Encoder::Unstarted | Encoder::Finished => Err(unwritable(&self.path, "ffmpeg has stopped")),
        }
    }

    pub fn finish(&self) -> Result<()> {
        self.encoder.lock().finish(&self.path)
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::error!("{error}");
        }
    }
}
