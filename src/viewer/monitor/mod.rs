//! A viewer that runs on a thread of its own, for programs whose loop is not about drawing.

mod array;
mod display;
mod feed;
mod host;
mod in_use;
mod input;
mod live;
mod shared;
mod show;
mod slot;
mod source;
mod thread;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

pub use self::array::{MaskedArray, Place, RawArray};
use self::display::{Display, Lasting};
use self::feed::Feed;
use self::in_use::ArraysInUse;
pub use self::input::Input;
pub use self::shared::SharedArray;
use self::thread::DisplayHandle;
use super::open::{UNATTENDED_FRAMES, USUAL_SIZE};
use super::output::browser::Server;
use super::output::files::Files;
use super::output::termination::{Cause, Hook};
use super::{Camera, Picture, ViewerOptions};
use crate::ImageDesc;
use crate::error::{Result, ensure, error};

/// Settings for a monitor.
#[derive(Clone, Debug)]
pub struct MonitorOptions {
    /// The window's title.
    pub title: String,
    /// The window's size in logical points, or the files' in pixels. By default, files have the first array's.
    pub size: Option<(u32, u32)>,
    /// As [`ViewerOptions::out`], but with no display and no name here, nothing is written.
    pub out: Option<PathBuf>,
    /// After this many frames the monitor is no longer open, and files get no more. By default, `CUGLASS_FRAMES`.
    pub frames: Option<u64>,
    /// Whether to open a window, where there is a display and `out` is not set. If one is wanted and none opens, and
    /// it is not served, nobody can close it. The monitor is then no longer open after 300 frames, unless `frames` is set.
    pub window: bool,
    /// Opens that window even if `out` is set.
    pub window_with_files: bool,
    /// The frames in a second of a video. By default 60, and in a GIF 50.
    pub fps: Option<f64>,
    /// As [`ViewerOptions::serve`].
    pub serve: Option<String>,
}

impl Default for MonitorOptions {
    fn default() -> Self {
        let ViewerOptions { title, out, frames, serve, .. } = Default::default();
        Self { title, size: None, out, frames, window: true, window_with_files: false, fps: None, serve }
    }
}

/// Has the newest complete frame saved before a signal ends the process.
fn save_on_signal(handle: &Arc<DisplayHandle>, path: PathBuf, size: Option<(u32, u32)>) -> Hook {
    let handle = Arc::downgrade(handle);
    Hook::new(move |cause| {
        if let Some(handle) = handle.upgrade().filter(|_| cause == Cause::Signal)
            && let Err(error) =
                handle.call(move |display| display.snapshot(size)).and_then(|picture| picture.save(&path))
        {
            log::error!("{error}");
        }
    })
}

/// Shows the arrays of other libraries, from a display thread that all monitors share.
///
/// A window shows the newest complete frame, up to 60 times a second, and answers whatever the caller is doing.
/// A video or numbered PNGs get every frame, so each is waited for. The GPU is opened by the first array.
/// A process with a monitor's window cannot also open a [`Viewer`](super::Viewer)'s own.
pub struct Monitor {
    feed: Option<Feed>,
    in_use: ArraysInUse,
    handle: Option<Arc<DisplayHandle>>,
    files: Option<Files>,
    server: Option<Server>,
    lasting: Lasting,
    is_rendering: bool,
    /// Saves a still picture if a signal ends the process.
    on_signal: Option<Hook>,
    camera: Option<Camera>,
    options: MonitorOptions,
    frames: u64,
    closed: bool,
    unattended_warning: Once,
}

impl Monitor {
    /// Checks the options, and starts any server. Nothing else is opened yet.
    pub fn new(options: MonitorOptions) -> Result<Self> {
        if let Some((width, height)) = options.size {
            ImageDesc::rgba8(width, height).check()?;
        }
        let files = options.out.as_deref().map(|out| Files::open(out, options.size, options.fps)).transpose()?;
        let start = |place| thread::note_process().and_then(|()| Server::start(place, &options.title));
        let server = options.serve.as_deref().map(start).transpose()?;
        let input = Input { size: options.size.unwrap_or(USUAL_SIZE), ..Default::default() };
        let hub = server.as_ref().map(|server| server.hub().clone());
        Ok(Self {
            lasting: Lasting { panel: Arc::default(), input: Arc::new(input.into()), hub },
            server,
            is_rendering: false,
            feed: None,
            in_use: ArraysInUse::default(),
            handle: None,
            files,
            on_signal: None,
            camera: None,
            options,
            frames: 0,
            closed: false,
            unattended_warning: Once::new(),
        })
    }

    /// Whether it is still open: neither `close` nor the user has closed it, and it wants more frames.
    pub fn is_open(&self) -> bool {
        if !self.wants_frames() {
            return false;
        }
        let is_unattended =
            self.options.window && self.options.frames.is_none() && !self.has_window() && self.lasting.hub.is_none();
        if is_unattended && self.frames >= UNATTENDED_FRAMES {
            self.unattended_warning.call_once(|| {
                log::warn!(
                    "there is no window to close, so the viewer counts as closed after {UNATTENDED_FRAMES} frames: \
                    ask for no window to keep it open, or set CUGLASS_FRAMES"
                );
            });
            return false;
        }
        true
    }

    fn wants_frames(&self) -> bool {
        !self.was_closed() && self.options.frames.is_none_or(|most| self.frames < most)
    }

    fn was_closed(&self) -> bool {
        self.closed || self.handle.as_ref().is_some_and(|handle| handle.mailbox.was_closed.load(Ordering::Relaxed))
    }

    /// Whether it has a window on the screen.
    pub fn has_window(&self) -> bool {
        self.handle.as_ref().is_some_and(|handle| handle.mailbox.has_window.load(Ordering::Relaxed))
    }

    /// The CUDA device that it is on, if it has opened one.
    pub fn device(&self) -> Option<usize> {
        self.handle.as_ref()?.device
    }

    /// Returns the error that closed the window, once.
    pub fn check(&self) -> Result<()> {
        thread::check_not_forked()?;
        self.handle.as_ref().and_then(|handle| handle.mailbox.error.lock().take()).map_or(Ok(()), Err)
    }

    /// The display, which is opened when first needed, on this CUDA device if one is named.
    fn handle(&mut self, device: Option<usize>) -> Result<Arc<DisplayHandle>> {
        self.check()?;
        ensure!(!self.closed, OutOfTurn, "the viewer has been closed"; "make a new one");
        match (&self.handle, self.device().zip(device)) {
            (_, Some((own, asked))) if own != asked => {
                Err(error!(ForeignResource, "the array is on CUDA device {asked}, and the viewer on device {own}";
                    "move the array, or make a viewer for each device"))
            }
            (Some(handle), _) if handle.device.is_some() || device.is_none() => Ok(handle.clone()),
            _ => self.open_display(device),
        }
    }

    fn open_display(&mut self, device: Option<usize>) -> Result<Arc<DisplayHandle>> {
        let was_closed = !self.wants_frames();
        let options = MonitorOptions { window: self.options.window && !was_closed, ..self.options.clone() };
        let camera = self.camera;
        let lasting = Lasting { hub: self.lasting.hub.clone().filter(|_| !was_closed), ..self.lasting.clone() };
        let handle = DisplayHandle::open(device, move |mailbox| {
            mailbox.was_closed.store(was_closed, Ordering::Relaxed);
            let mut display = Display::open(&options, device, mailbox, lasting)?;
            if let Some(camera) = camera {
                display.set_camera(camera);
            }
            Ok(display)
        })?;
        let handle = self.handle.insert(Arc::new(handle)).clone();
        let still_path = self.files.as_ref().and_then(Files::still_path);
        self.on_signal = still_path.map(|path| save_on_signal(&handle, path.into(), self.options.size));
        Ok(handle)
    }

    /// Counts the frame that has just been shown, and passes it to the files.
    fn end_frame(&mut self) -> Result<()> {
        self.in_use.release()?;
        if let Some(handle) = &self.handle {
            handle.mailbox.is_rendering.store(self.is_rendering, Ordering::Relaxed);
            handle.wake();
        }
        self.frames += 1;
        let is_wanted = self.options.frames.is_none_or(|most| self.frames <= most);
        let Some(mut files) = self.files.take_if(|_| is_wanted) else {
            return Ok(());
        };
        let added = files.add_frame(|size| self.snapshot(size));
        self.files = Some(files);
        added
    }

    /// Places the camera for points and renderings. Until then, it is fitted to the first points that are shown.
    pub fn set_camera(&mut self, camera: Camera) -> Result<()> {
        self.lasting.input.lock().camera = camera;
        self.camera = Some(camera);
        let Some(handle) = &self.handle else { return Ok(()) };
        handle.call(move |display| {
            display.set_camera(camera);
            Ok(())
        })
    }

    /// Waits for the last frame, and gives it with no overlay: fitted to a size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        ensure!(self.frames > 0, OutOfTurn, "there is no frame to take"; "show an array first");
        let handle = self.handle(None)?;
        if let Some(feed) = &self.feed {
            feed.event()?.wait()?;
        }
        self.in_use.release()?;
        handle.call(move |display| display.snapshot(size))
    }

    /// Closes the window or completes the files, and frees the frames. Shared arrays stay valid.
    pub fn close(&mut self) -> Result<()> {
        if thread::is_forked() {
            std::mem::forget((
                self.feed.take(),
                std::mem::take(&mut self.in_use),
                self.handle.take(),
                self.files.take(),
                self.server.take(),
            ));
            return Ok(());
        }
        let written = self.files.take().map_or(Ok(()), |files| files.finish(|size| self.snapshot(size)));
        self.closed = true;
        self.on_signal = None;
        // A page is sent the last frame, once that is complete.
        if self.lasting.hub.as_ref().is_some_and(|hub| hub.is_watched()) {
            let _ = self.feed.as_ref().map(|feed| feed.event().and_then(|event| event.wait()));
        }
        self.feed = None;
        self.in_use = ArraysInUse::default();
        let closed = self.handle.take().map_or(Ok(()), |handle| handle.call(Display::close));
        self.lasting.hub.take().inspect(|hub| hub.end());
        self.server = None;
        written.and(closed)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::error!("{error}");
        }
    }
}
