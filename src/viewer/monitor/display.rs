//! What a monitor has on the display thread: its viewer, and the frame that is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::feed::Feed;
use super::slot::{FrameDesc, Slot};
use super::source::{Source, sample_points};
use super::thread::PACE;
use super::{Input, MonitorOptions};
use crate::convert::Gatherer;
use crate::cuda;
use crate::error::{Error, Result, ensure, error};
use crate::frames::Consumer;
use crate::viewer::arrays::{Arrangement, Content, reuse_numbers};
use crate::viewer::input::camera::Framing;
use crate::viewer::input::panel::Panel;
use crate::viewer::open::open_bridge;
use crate::viewer::output::Outputs;
use crate::viewer::output::browser::{Browser, Hub};
use crate::viewer::scene::Subject;
use crate::viewer::{Camera, Picture, Style, Tick, Viewer, ViewerOptions};
use crate::vulkan::{Bridge, Buffer};

/// A window is drawn at least this often, in case the window system has lost its contents.
const REFRESH: Duration = Duration::from_millis(250);

pub(super) enum NewFrame {
    Host(FrameDesc, Vec<u32>),
    Feed(Consumer<Slot>),
}

/// What a monitor and its display share, so that showing an array never waits for the display.
#[derive(Default)]
pub(super) struct Mailbox {
    pub new_frame: Mutex<Option<NewFrame>>,
    pub error: Mutex<Option<Error>>,
    pub has_window: AtomicBool,
    pub was_closed: AtomicBool,
    pub is_rendering: AtomicBool,
    /// Whether a page is watching and the last turn had nothing to draw, so that a new frame need not wait for the next.
    pub is_idle: AtomicBool,
    /// The memory of an earlier frame from the host, for the next.
    pub spare: Mutex<Vec<u32>>,
}

/// What a monitor keeps from one display to the next.
#[derive(Clone)]
pub(super) struct Lasting {
    pub panel: Arc<Mutex<Panel>>,
    pub input: Arc<Mutex<Input>>,
    /// Present once it is served, or a notebook has shown it.
    pub hub: Option<Arc<Hub>>,
}

pub(super) struct Display {
    source: Option<Source>,
    pub viewer: Viewer,
    mailbox: Arc<Mailbox>,
    input: Arc<Mutex<Input>>,
    /// That of the panel, as it was last drawn.
    revision: u64,
    camera_is_set: bool,
    /// Draws still wanted. Labels lag by two frames, so an event needs three.
    draws_wanted: u8,
    drawn_at: Instant,
    /// When a frame was shown that is to be drawn as soon as it is complete.
    pub awaited_since: Option<Instant>,
}

impl Display {
    pub fn open(
        options: &MonitorOptions,
        device: Option<usize>,
        mailbox: Arc<Mailbox>,
        lasting: Lasting,
    ) -> Result<Self> {
        let mut gpu = match device {
            Some(device) => {
                // Otherwise this thread's allocations and waits would break a graph that the program is capturing.
                cuda::relax_capture_mode()?;
                open_bridge(Bridge::headless_for_lending, Some(device))?
            }
            None => Bridge::headless_without_cuda(None)?,
        };
        // Loading kernels waits for all the work in the context, so no later frame should have to.
        device.map(|_| Gatherer::new(&mut gpu)).transpose()?;
        let usual = ViewerOptions { title: options.title.clone(), out: None, frames: None, ..Default::default() };
        let viewer_options = ViewerOptions { size: options.size.unwrap_or(usual.size), ..usual };
        let wants_window = options.window && (options.out.is_none() || options.window_with_files);
        let mut outputs = Outputs { browser: lasting.hub.map(Browser::new), ..Default::default() };
        let controls = Viewer::add_window(&mut gpu, &mut outputs, &viewer_options, wants_window)?;
        if wants_window && !outputs.is_live() {
            log::warn!(
                "there is no display, so nothing is shown: to watch in a browser, serve the viewer or set \
                 CUGLASS_SERVE=1; or else save the picture, or name a file with CUGLASS_OUT"
            );
        }
        let mut viewer = Viewer::assemble(gpu, viewer_options, outputs, controls)?;
        viewer.panel = lasting.panel;
        let display = Self {
            source: None,
            viewer,
            mailbox,
            input: lasting.input,
            revision: 0,
            camera_is_set: false,
            draws_wanted: 0,
            drawn_at: Instant::now(),
            awaited_since: None,
        };
        let has_window = display.viewer.outputs.window.is_some();
        display.mailbox.has_window.store(has_window, Ordering::Relaxed);
        Ok(display)
    }

    /// Whether it takes turns.
    pub fn is_live(&self) -> bool {
        self.viewer.is_live()
    }

    pub fn add_browser(&mut self, hub: Arc<Hub>) {
        self.viewer.outputs.browser = Some(Browser::new(hub));
    }

    /// Closes the window and frees the frames. The bridge stays, for shared arrays.
    pub fn close(&mut self) -> Result<()> {
        // A page keeps the last frame.
        if self.viewer.outputs.has_client() {
            self.viewer.wait_for_gpu().map(|()| self.turn()).unwrap_or_default();
            let Viewer { outputs, gpu, screen, .. } = &mut self.viewer;
            let _ = outputs.browser.as_mut().map(|browser| browser.offer(gpu, screen));
        }
        self.source = None;
        *self.mailbox.new_frame.lock() = None;
        *self.mailbox.spare.lock() = Vec::new();
        self.close_window()
    }

    fn close_window(&mut self) -> Result<()> {
        self.mailbox.was_closed.store(true, Ordering::Relaxed);
        self.mailbox.has_window.store(false, Ordering::Relaxed);
        if let Some(browser) = &self.viewer.outputs.browser {
            browser.hub.end();
        }
        self.viewer.finish()
    }

    pub fn set_camera(&mut self, camera: Camera) {
        self.viewer.set_camera(camera);
        self.input.lock().camera = camera;
        self.camera_is_set = true;
        self.draws_wanted = 1;
    }

    /// Starts an exchange, and puts its consumer in the mailbox.
    pub fn feed(&mut self, capacity: usize, is_live: bool) -> Result<Feed> {
        let (feed, consumer) = Feed::new(self.viewer.gpu(), capacity, is_live)?;
        *self.mailbox.new_frame.lock() = Some(NewFrame::Feed(consumer));
        // Unless the picture is paused, the last frame is not drawn again, and its memory can go.
        if !self.viewer.controls.paused {
            self.source = None;
        }
        Ok(feed)
    }

    pub fn show_shared(&mut self, buffer: Arc<Buffer<u32>>, arrangement: Arrangement, style: Style) -> Result<()> {
        ensure!(!buffer.is_lent(), OutOfTurn, "the array is lent"; "give it back first");
        let Arrangement { copies, content, bytes } = arrangement;
        let are_points = matches!(content, Content::Points { .. });
        let frame_desc = FrameDesc { content, style };
        self.mailbox.new_frame.lock().take();
        if !are_points {
            return self.fill(frame_desc, bytes, |gpu, numbers| gpu.gather(&*buffer, &copies[0].0, numbers).map(drop));
        }
        self.set_source(Source::Shared(buffer, frame_desc));
        // The points may be lent again by the next turn.
        if self.drawn_at.elapsed() >= PACE {
            self.turn();
        }
        Ok(())
    }

    /// Fills a buffer of the display's own with a frame of this size, and shows it.
    fn fill(
        &mut self,
        frame_desc: FrameDesc,
        bytes: usize,
        write: impl FnOnce(&mut Bridge, &mut Buffer<u32>) -> Result<()>,
    ) -> Result<()> {
        let kept = match self.source.take() {
            Some(Source::Own(numbers, _)) => Some(numbers),
            _ => None,
        };
        let mut numbers = reuse_numbers(kept, self.viewer.gpu(), bytes)?;
        write(self.viewer.gpu(), &mut numbers)?;
        self.set_source(Source::Own(numbers, frame_desc));
        Ok(())
    }

    fn set_source(&mut self, source: Source) {
        self.source = Some(source);
        self.draws_wanted = self.draws_wanted.max(1);
    }

    /// Moves on to the newest complete frame.
    pub fn advance(&mut self) -> Result<()> {
        let new_frame = self.mailbox.new_frame.lock().take();
        match new_frame {
            Some(NewFrame::Feed(consumer)) => self.source = Some(Source::Feed(consumer)),
            Some(NewFrame::Host(frame_desc, words)) => {
                self.fill(frame_desc, 4 * words.len(), |gpu, numbers| gpu.write_buffer(numbers, 0, &words))?;
                *self.mailbox.spare.lock() = words;
            }
            None => {}
        }
        if let Some(Source::Feed(consumer)) = &mut self.source {
            let before = consumer.number();
            consumer.latest(self.viewer.gpu())?;
            if consumer.number() != before {
                self.draws_wanted = self.draws_wanted.max(1);
            }
        }
        self.fit_camera()
    }

    /// Fits the camera to the first points that are shown, unless the user has placed it.
    fn fit_camera(&mut self) -> Result<()> {
        let frame = self.source.as_ref().filter(|_| !self.camera_is_set).and_then(Source::frame);
        let Some((numbers, FrameDesc { content, .. })) = frame else { return Ok(()) };
        let Some(framing) = Framing::around(&sample_points(self.viewer.gpu(), numbers, &content)?) else {
            return Ok(());
        };
        let camera = match content {
            // Points in a plane are seen face on.
            Content::Points { positions, .. } if positions.shape[3] == 2 => {
                Camera { yaw: 0.0, pitch: 0.0, ..Default::default() }
            }
            _ => Camera::default(),
        };
        self.set_camera(camera);
        self.viewer.controls.framing = framing;
        self.input.lock().camera = framing.in_world(&camera);
        Ok(())
    }

    /// Takes the window's events, and draws if anything has changed. An error closes the window.
    pub fn turn(&mut self) {
        self.awaited_since = None;
        if !self.is_live() {
            return;
        }
        let drawn_at = self.drawn_at;
        let is_open = self.try_turn().unwrap_or_else(|error| {
            *self.mailbox.error.lock() = Some(error);
            false
        });
        if !is_open {
            let _ = self.close_window();
        }
        let is_idle = self.drawn_at == drawn_at && self.viewer.outputs.has_client();
        self.mailbox.is_idle.store(is_idle, Ordering::Relaxed);
    }

    /// Has the frame that has just been shown drawn as soon as it is complete.
    pub fn await_frame(&mut self) {
        self.awaited_since = (!self.viewer.controls.paused).then(Instant::now);
    }

    /// Takes a turn ahead of its time, if the awaited frame is complete.
    pub fn look_for_frame(&mut self) {
        // An error comes again in the turn, which reports it.
        if self.awaited_since.is_some() && (self.advance().is_err() || self.draws_wanted > 0) {
            self.turn();
        }
    }

    fn note_input(&self, tick: &Tick) {
        let controls = &self.viewer.controls;
        let input = &mut *self.input.lock();
        input.camera = controls.framing.in_world(&controls.camera);
        input.size = controls.size;
        input.pointer = tick.pointer;
        input.pressed = tick.pressed;
        input.paused = controls.paused;
        input.note_keys(&tick.events);
    }

    /// Says whether the window is still open.
    fn try_turn(&mut self) -> Result<bool> {
        let Some(tick) = self.viewer.next_frame()? else { return Ok(false) };
        let is_watched = self.viewer.outputs.window.is_some() || self.viewer.outputs.has_client();
        self.viewer.controls.is_rendering = self.mailbox.is_rendering.load(Ordering::Relaxed);
        self.note_input(&tick);
        if !is_watched {
            self.viewer.outputs.browser.iter_mut().for_each(Browser::forget_frame);
            self.draws_wanted = self.draws_wanted.max(1);
            return Ok(true);
        }
        if tick.advance {
            self.advance()?;
        }
        if !tick.events.is_empty() {
            self.draws_wanted = 3;
        }
        let revision = self.viewer.panel.lock().revision;
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.draws_wanted = self.draws_wanted.max(1);
        }
        if (self.draws_wanted > 0 || self.drawn_at.elapsed() > REFRESH)
            && let Some((numbers, FrameDesc { content, style })) = self.source.as_ref().and_then(Source::frame)
        {
            self.draws_wanted = self.draws_wanted.saturating_sub(1);
            self.drawn_at = Instant::now();
            self.viewer.show_subject(&Subject::in_buffer(numbers, &content), &style)?;
        }
        Ok(true)
    }

    /// The newest complete frame, with no overlay: at this size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        // An exchange gives a new frame only once the one before last is back.
        self.viewer.wait_for_gpu()?;
        self.advance()?;
        // One of two slots takes no further frame until the last is back too, even if the picture is refused.
        self.viewer.wait_for_gpu()?;
        let (numbers, FrameDesc { content, style }) = self.source.as_ref().and_then(Source::frame).ok_or_else(
            || error!(OutOfTurn, "there is no frame to take"; "show an array first, and give a shared one back"),
        )?;
        self.viewer.snapshot(&Subject::in_buffer(numbers, &content), &style, size)
    }
}
