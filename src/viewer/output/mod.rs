//! Where finished frames go.

pub(crate) mod files;
pub(crate) mod names;
pub(crate) mod png;
mod sequence;
pub(crate) mod termination;
mod video;
pub(crate) mod window;

use std::sync::Arc;

use self::files::Files;
use self::window::present::Presenter;

pub(crate) enum Output {
    /// With the viewer's own window, unless the user's loop brings the events.
    Window(Box<Presenter>, Option<Arc<winit::window::Window>>),
    Files(Files),
    /// Frames are not drawn: the viewer has finished, or only takes snapshots.
    Nowhere,
}

impl Output {
    pub fn is_window(&self) -> bool {
        matches!(self, Self::Window(..))
    }
}
