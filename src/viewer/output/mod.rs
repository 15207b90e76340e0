//! Where finished frames go.

pub(crate) mod browser;
pub(crate) mod files;
mod jpeg;
pub(crate) mod names;
mod sequence;
pub(crate) mod still;
pub(crate) mod termination;
pub(crate) mod video;
pub(crate) mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::browser::{Browser, Server};
use self::files::Files;
use self::window::present::Presenter;

/// The time between two frames, where no monitor says otherwise.
pub(crate) const USUAL_REFRESH: Duration = Duration::from_micros(16_667);

pub(crate) struct Window {
    pub presenter: Box<Presenter>,
    /// The viewer's own window, unless the user's loop brings the events.
    pub own: Option<Arc<winit::window::Window>>,
}

/// Any of these can run together. With none, frames are not drawn: the viewer has finished, or only takes snapshots.
#[derive(Default)]
pub(crate) struct Outputs {
    pub window: Option<Window>,
    pub files: Option<Files>,
    /// What serves `browser`, unless a monitor does. It is dropped first, so that clients still get the last frame.
    pub server: Option<Server>,
    pub browser: Option<Browser>,
}

impl Outputs {
    /// Whether someone can watch the frames as they come, and close the viewer.
    pub fn is_live(&self) -> bool {
        self.window.is_some() || self.browser.is_some()
    }

    /// Whether a page is open.
    pub fn has_client(&self) -> bool {
        self.browser.as_ref().is_some_and(|browser| browser.hub.is_watched())
    }
}

/// Holds a loop to a rate, where no vertical blank does.
pub(crate) struct Pacer {
    interval: Duration,
    due: Instant,
}

impl Pacer {
    pub fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() }
    }

    pub fn wait(&mut self) {
        std::thread::sleep(self.due.saturating_duration_since(Instant::now()));
        self.due = (self.due + self.interval).max(Instant::now());
    }
}
