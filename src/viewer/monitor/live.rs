//! A monitor's other half, on the display thread: its viewer, and the frame that is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MonitorOptions;
use super::canvas::{Canvas, Recipe, Room, Store};
use super::feed::Feed;
use super::shared::Loanable;
use super::thread::PACE;
use crate::error::{Error, Result, ensure, error};
use crate::frames::Consumer;
use crate::shared::Graphics;
use crate::viewer::readings::as_stored;
use crate::viewer::scene::Subject;
use crate::viewer::{Camera, Output, Picture, Style, Viewer, ViewerOptions, open_bridge};
use crate::vulkan::{Bridge, Buffer, Module};
use crate::{ArrayDesc, ImageDesc, convert, cuda};

/// A window is drawn at least this often, in case the window system has lost its contents.
const REFRESH: Duration = Duration::from_millis(250);

pub(super) enum Delivery {
    Host(Recipe, Vec<u32>),
    Feed(Consumer<Canvas>),
}

/// What the two halves share, so that showing an array never waits for the display.
#[derive(Default)]
pub(super) struct Inbox {
    pub delivery: Mutex<Option<Delivery>>,
    pub error: Mutex<Option<Error>>,
    pub has_window: AtomicBool,
    pub was_closed: AtomicBool,
}

enum Source {
    Own(Canvas),
    Feed(Consumer<Canvas>),
    Points { buffer: Arc<Loanable>, desc: ArrayDesc, style: Style },
}

pub(super) struct Live {
    source: Option<Source>,
    kernels: Option<Module>,
    pub viewer: Viewer,
    inbox: Arc<Inbox>,
    camera_is_set: bool,
    /// Draws still wanted. Labels lag by two frames, so an event needs three.
    owed: u8,
    drawn_at: Instant,
}

impl Source {
    /// `None` before the first frame, and while the points are lent.
    fn subject(&self) -> Option<(Subject<'_>, Style)> {
        match self {
            Self::Own(canvas) => Some(canvas.subject()),
            Self::Feed(consumer) => consumer.shown().map(Canvas::subject),
            Self::Points { buffer, desc, style } => (!buffer.is_lent()).then(|| {
                (Subject::Points { buffer: buffer.words.raw(), count: desc.width, floats: desc.channels }, *style)
            }),
        }
    }

    /// Some of the points, from all over the list.
    fn sample(&self, gpu: &mut Bridge, count: usize, floats: usize) -> Result<Vec<[f32; 3]>> {
        let read = |gpu: &mut Bridge, rows: std::ops::Range<usize>| -> Result<Vec<f32>> {
            let points =
                |points: &Buffer<[f32; 4]>, gpu: &mut Bridge| Ok(gpu.read_range(points, rows.clone())?.concat());
            match self {
                Self::Own(Canvas { store: Store::Points(own), .. }) => points(own, gpu),
                Self::Feed(consumer) if let Some(Canvas { store: Store::Points(fed), .. }) = consumer.shown() => {
                    points(fed, gpu)
                }
                Self::Points { buffer, .. } => gpu.read_range(&buffer.words, rows.start * floats..rows.end * floats),
                _ => Ok(Vec::new()),
            }
        };
        let starts = (0..count).step_by(count.div_ceil(32).max(4096));
        let parts = starts.map(|start| read(gpu, start..count.min(start + 4096))).collect::<Result<Vec<_>>>()?;
        Ok(parts.concat().chunks(floats).map(|row| [row[0], row[1], row[2]]).collect())
    }
}

impl Live {
    pub fn open(options: &MonitorOptions, device: Option<usize>, inbox: Arc<Inbox>) -> Result<Self> {
        if device.is_some() {
            // Otherwise this thread's allocations and waits would break a graph that the program is capturing.
            cuda::devices()?;
            cuda::Relaxed::for_good();
        }
        let gpu = device.map_or_else(Bridge::headless_without_cuda, |device| open_bridge(Some(device)))?;
        let usual = ViewerOptions { title: options.title.clone(), out: None, frames: None, ..Default::default() };
        let viewer_options = ViewerOptions { size: options.size.unwrap_or(usual.size), ..usual };
        let wants_window = options.window && options.out.is_none();
        let viewer = Viewer::open(gpu, wants_window, viewer_options, |_| {
            if wants_window {
                log::warn!(
                    "there is no display, so nothing is shown: save the picture, or name a file with CUGLASS_OUT"
                );
            }
            Ok(Output::Nowhere)
        })?;
        let live = Self {
            source: None,
            kernels: None,
            viewer,
            inbox,
            camera_is_set: false,
            owed: 0,
            drawn_at: Instant::now(),
        };
        live.inbox.has_window.store(live.has_window(), Ordering::Relaxed);
        Ok(live)
    }

    pub fn has_window(&self) -> bool {
        matches!(self.viewer.output, Output::Window(..))
    }

    /// Closes the window and frees the frames. The bridge stays, for shared arrays.
    pub fn close(&mut self) -> Result<()> {
        (self.source, *self.inbox.delivery.lock()) = (None, None);
        self.close_window()
    }

    /// Checks that the device can hold a frame, before the host works on it.
    pub fn check_room(&mut self, room: Room) -> Result<()> {
        let gpu = self.viewer.gpu();
        let most = gpu.queue.gpu.properties.limits.max_image_dimension2_d;
        match room {
            Room::Image(ImageDesc { width, height, .. }) if width.max(height) > most => Err(error!(InvalidSize,
                "an array of {height} × {width} is too large for {}", gpu.vulkan_device().name; "keep each side within {most}")),
            Room::Image(_) => Ok(()),
            Room::Points(count) => Viewer::check_point_count(gpu, count as usize, size_of::<[f32; 4]>()),
        }
    }

    fn close_window(&mut self) -> Result<()> {
        self.inbox.was_closed.store(true, Ordering::Relaxed);
        self.inbox.has_window.store(false, Ordering::Relaxed);
        self.viewer.finish()
    }

    pub fn set_camera(&mut self, camera: Camera) {
        self.viewer.set_camera(camera);
        (self.camera_is_set, self.owed) = (true, 1);
    }

    /// Starts an exchange, and puts its consumer in the inbox.
    pub fn feed(&mut self, recipe: Recipe) -> Result<Feed> {
        let gpu = self.viewer.gpu();
        let route = Some(gpu.link()?.route());
        let kernels = self.kernels.take().map_or_else(|| gpu.own_module(convert::PTX, "the conversion", route), Ok)?;
        let (feed, consumer) = Feed::new(gpu, self.kernels.insert(kernels).clone(), recipe)?;
        *self.inbox.delivery.lock() = Some(Delivery::Feed(consumer));
        Ok(feed)
    }

    pub fn show_shared(&mut self, buffer: Arc<Loanable>, desc: ArrayDesc, recipe: Recipe) -> Result<()> {
        ensure!(!buffer.is_lent(), RouteUnavailable, "the array is lent"; "give it back first");
        self.inbox.delivery.lock().take();
        match recipe.room {
            Room::Image(_) => self.fill(recipe, |gpu, store| match store {
                Store::Image(image) => gpu.convert(&buffer.words, &as_stored(&desc), image, &recipe.mapping).map(drop),
                Store::Points(_) => unreachable!("`fill` gives the room that the recipe needs"),
            })?,
            Room::Points(count) => {
                Viewer::check_point_count(self.viewer.gpu(), count as usize, desc.channels as usize * 4)?;
                (self.source, self.owed) =
                    (Some(Source::Points { buffer, desc, style: recipe.style }), self.owed.max(1));
                // The points may be lent again by the next turn.
                if self.drawn_at.elapsed() >= PACE {
                    self.turn();
                }
            }
        }
        Ok(())
    }

    /// Fills a canvas of this half's own, and shows it.
    fn fill(&mut self, recipe: Recipe, write: impl FnOnce(&mut Bridge, &mut Store) -> Result<()>) -> Result<()> {
        let mut canvas = match self.source.take() {
            Some(Source::Own(canvas)) if canvas.room().holds(recipe.room) => canvas,
            _ => Canvas::new(self.viewer.gpu(), recipe)?,
        };
        write(self.viewer.gpu(), &mut canvas.store)?;
        *canvas.recipe.get_mut() = recipe;
        (self.source, self.owed) = (Some(Source::Own(canvas)), self.owed.max(1));
        Ok(())
    }

    /// Moves on to the newest complete frame.
    pub fn advance(&mut self) -> Result<()> {
        let delivery = self.inbox.delivery.lock().take();
        match delivery {
            Some(Delivery::Feed(consumer)) => self.source = Some(Source::Feed(consumer)),
            Some(Delivery::Host(recipe, words)) => self.fill(recipe, |gpu, store| match store {
                Store::Image(image) => gpu.write_image(image, &words),
                Store::Points(points) => gpu.write_buffer(points, 0, bytemuck::cast_slice(&words)),
            })?,
            None => {}
        }
        if let Some(Source::Feed(consumer)) = &mut self.source {
            let before = consumer.number();
            consumer.latest(self.viewer.gpu())?;
            self.owed = self.owed.max((consumer.number() != before).into());
        }
        if let Some(source) = self.source.as_ref().filter(|_| !self.camera_is_set)
            && let Some((Subject::Points { count, floats, .. }, _)) = source.subject()
            && let Some(camera) = Camera::around(&source.sample(self.viewer.gpu(), count as usize, floats as usize)?)
        {
            self.set_camera(camera);
        }
        Ok(())
    }

    /// Takes the window's events, and draws if anything has changed. An error closes the window.
    pub fn turn(&mut self) {
        if self.has_window()
            && !self.try_turn().map_err(|error| *self.inbox.error.lock() = Some(error)).unwrap_or(false)
        {
            let _ = self.close_window();
        }
    }

    /// Says whether the window is still open.
    fn try_turn(&mut self) -> Result<bool> {
        let Some(tick) = self.viewer.next_frame()? else { return Ok(false) };
        if tick.advance {
            self.advance()?;
        }
        self.owed = if tick.events.is_empty() { self.owed } else { 3 };
        if let Some((subject, style)) = self.source.as_ref().and_then(Source::subject)
            && (self.owed > 0 || self.drawn_at.elapsed() > REFRESH)
        {
            (self.owed, self.drawn_at) = (self.owed.saturating_sub(1), Instant::now());
            self.viewer.show_subject(&subject, &style)?;
        }
        Ok(true)
    }

    /// The newest complete frame, with no overlay: at this size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        // An exchange gives a new frame only once the one before last is back.
        self.viewer.gpu().wait()?;
        self.advance()?;
        let (subject, style) = self.source.as_ref().and_then(Source::subject).ok_or_else(
            || error!(Output, "there is no frame to take"; "show an array first, and give a shared one back"),
        )?;
        self.viewer.snapshot(&subject, &style, size)
    }
}
