//! A monitor's side of whoever is watching: their input, its own widgets, and pages.

use std::ops::RangeInclusive;

use super::{Input, Monitor};
use crate::error::{Result, ensure};
use crate::viewer::Session;
use crate::viewer::open::USUAL_SIZE;
use crate::viewer::output::browser::Hub;

impl Monitor {
    /// The link that opens it in a browser, while it is served.
    pub fn link(&self) -> Option<&str> {
        self.server.as_ref().map(|server| server.link())
    }

    /// Whether someone can still watch a frame of it, in a window or a browser, and close it.
    pub fn is_live(&self) -> bool {
        self.has_window() || (self.server.is_some() && self.handle.is_some() && !self.was_closed())
    }

    /// Starts a session for a page in a notebook, whose messages you carry. While a cell runs, a notebook may pass on
    /// none of the page's, which then gets ten frames a second.
    pub fn open_session(&mut self) -> Result<Session> {
        self.check()?;
        ensure!(!self.was_closed(), OutOfTurn, "the viewer has been closed"; "make a new one");
        let hub = match &self.lasting.hub {
            Some(hub) => hub,
            None => {
                let hub = Hub::new(&self.options.title);
                if let Some(handle) = &self.handle {
                    let theirs = hub.clone();
                    handle.call(move |display| {
                        display.add_browser(theirs);
                        Ok(())
                    })?;
                }
                self.lasting.hub.insert(hub)
            }
        };
        Session::open(hub, true)
    }

    /// The camera, the cursor and the keys. This takes the key presses that are waiting, and waits for nothing.
    pub fn input(&mut self) -> Input {
        self.lasting.input.lock().take()
    }

    /// The size that its window or cell starts with, in logical points.
    pub fn size(&self) -> (u32, u32) {
        self.options.size.unwrap_or(USUAL_SIZE)
    }

    /// Says whether the next pictures are rendered from [`Input::camera`]. The mouse then moves that camera.
    pub fn set_rendering(&mut self, is_rendering: bool) {
        self.is_rendering = is_rendering;
    }

    /// As [`Viewer::set_caption`](crate::viewer::Viewer::set_caption). Snapshots and files do not have it.
    pub fn set_caption(&mut self, caption: &str) {
        self.lasting.panel.lock().set_caption(caption);
    }

    /// As [`Viewer::slider`](crate::viewer::Viewer::slider).
    pub fn slider(&mut self, label: &str, range: RangeInclusive<f64>, first: f64) -> Result<f64> {
        self.lasting.panel.lock().slider(label, range, first)
    }

    /// As [`Viewer::check_box`](crate::viewer::Viewer::check_box).
    pub fn check_box(&mut self, label: &str, first: bool) -> Result<bool> {
        self.lasting.panel.lock().check_box(label, first)
    }
}
