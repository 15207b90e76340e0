//! A monitor's other half, on the display thread: its viewer, and the frame that is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MonitorOptions;
use super::canvas::{Canvas, Recipe, Room, Store, point_words};
use super::feed::Feed;
use super::host::HostFrame;
use super::shared::Loanable;
use super::source::Source;
use super::thread::PACE;
use crate::error::{Error, Result, ensure, error};
use crate::frames::Consumer;
use crate::viewer::input::camera::Framing;
use crate::viewer::scene::readings::as_stored;
use crate::viewer::{Camera, Output, Picture, Viewer, ViewerOptions, open_bridge};
use crate::vulkan::Bridge;
use crate::{ArrayDesc, ImageDesc, cuda};

/// A window is drawn at least this often, in case the window system has lost its contents.
const REFRESH: Duration = Duration::from_millis(250);

pub(super) enum Delivery {
    Host(Recipe, HostFrame),
    Feed(Consumer<Canvas>),
}

/// What the two halves share, so that showing an array never waits for the display.
#[derive(Default)]
pub(super) struct Inbox {
    pub delivery: Mutex<Option<Delivery>>,
    pub error: Mutex<Option<Error>>,
    pub has_window: AtomicBool,
    pub was_closed: AtomicBool,
    /// The texel under the cursor.
    pub probed: Mutex<Option<[i32; 2]>>,
}

pub(super) struct Live {
    source: Option<Source>,
    pub viewer: Viewer,
    inbox: Arc<Inbox>,
    camera_is_set: bool,
    /// Draws still wanted. Labels lag by two frames, so an event needs three.
    owed: u8,
    drawn_at: Instant,
    /// When an exchange last gave a new frame.
    advanced_at: Instant,
}

impl Live {
    pub fn open(options: &MonitorOptions, device: Option<usize>, inbox: Arc<Inbox>) -> Result<Self> {
        if device.is_some() {
            // Otherwise this thread's allocations and waits would break a graph that the program is capturing.
            cuda::devices()?;
            cuda::Relaxed::for_good();
        }
        let gpu = match device {
            Some(device) => {
                let mut gpu = open_bridge(Bridge::headless_for_lending, Some(device))?;
                // Loading kernels waits for all the work in the context, so no later frame should have to.
                gpu.with_converter(true, |_, _| Ok(()))?;
                gpu
            }
            None => Bridge::headless_without_cuda()?,
        };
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
            viewer,
            inbox,
            camera_is_set: false,
            owed: 0,
            drawn_at: Instant::now(),
            advanced_at: Instant::now(),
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
            Room::Image(ImageDesc { width, height, .. }, _) if width.max(height) > most => Err(error!(InvalidSize,
                "an array of {height} × {width} is too large for {}", gpu.vulkan_device().name; "keep each side within {most}")),
            Room::Image(..) => Ok(()),
            Room::Points { count, has_doubles } => {
                Viewer::check_point_count(gpu, count as usize, point_words(has_doubles) * 4)
            }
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
        let (feed, consumer) = Feed::new(self.viewer.gpu(), recipe)?;
        *self.inbox.delivery.lock() = Some(Delivery::Feed(consumer));
        Ok(feed)
    }

    pub fn show_shared(&mut self, buffer: Arc<Loanable>, desc: ArrayDesc, recipe: Recipe) -> Result<()> {
        ensure!(!buffer.is_lent(), RouteUnavailable, "the array is lent"; "give it back first");
        self.inbox.delivery.lock().take();
        match recipe.room {
            Room::Image(..) => self.fill(recipe, None, |gpu, store| match store {
                Store::Image(image, numbers) => {
                    let part = recipe.part_to_keep();
                    let packing = part.as_ref().zip(numbers.as_mut());
                    gpu.convert_and_pack(&buffer.words, &as_stored(&desc), image, &recipe.mapping, packing).map(drop)
                }
                Store::Points(_) => unreachable!("`fill` gives the room that the recipe needs"),
            })?,
            Room::Points { count, .. } => {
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
    fn fill(
        &mut self,
        recipe: Recipe,
        host_numbers: Option<Vec<u8>>,
        write: impl FnOnce(&mut Bridge, &mut Store) -> Result<()>,
    ) -> Result<()> {
        let mut canvas = match self.source.take() {
            Some(Source::Own(canvas, _)) if canvas.room.holds(recipe.room) => canvas,
            _ => Canvas::new(self.viewer.gpu(), recipe)?,
        };
        write(self.viewer.gpu(), &mut canvas.store)?;
        *canvas.recipe.get_mut() = recipe;
        (self.source, self.owed) = (Some(Source::Own(canvas, host_numbers)), self.owed.max(1));
        Ok(())
    }

    /// Moves on to the newest complete frame.
    pub fn advance(&mut self) -> Result<()> {
        let delivery = self.inbox.delivery.lock().take();
        match delivery {
            Some(Delivery::Feed(consumer)) => self.source = Some(Source::Feed(consumer)),
            Some(Delivery::Host(recipe, HostFrame { words, numbers })) => {
                self.fill(recipe, numbers, |gpu, store| match store {
                    Store::Image(image, _) => gpu.write_image(image, &words),
                    Store::Points(points) => gpu.write_buffer(points, 0, &words),
                })?
            }
            None => {}
        }
        if let Some(Source::Feed(consumer)) = &mut self.source {
            let before = consumer.number();
            consumer.latest(self.viewer.gpu())?;
            if consumer.number() != before {
                self.owed = self.owed.max(1);
                self.advanced_at = Instant::now();
            }
        }
        if let Some(source) = self.source.as_ref().filter(|_| !self.camera_is_set)
            && let Some(framing) = Framing::around(&source.sample_points(self.viewer.gpu())?)
        {
            self.set_camera(Camera::default());
            self.viewer.controls.framing = framing;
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
        let is_moving = self.advanced_at.elapsed() < REFRESH;
        self.owed = if tick.events.is_empty() { self.owed } else { 3 };
        if let Some(source) = &self.source
            && let Some((subject, style)) = source.subject()
            && (self.owed > 0 || self.drawn_at.elapsed() > REFRESH)
        {
            (self.owed, self.drawn_at) = (self.owed.saturating_sub(1), Instant::now());
            self.viewer.controls.aim_at(&subject);
            let texel = self.viewer.controls.probed_texel();
            *self.inbox.probed.lock() = texel;
            let probe = source.probe(texel, is_moving);
            self.viewer.show_subject(&subject, &style, probe)?;
        }
        Ok(true)
    }

    /// The newest complete frame, with no overlay: at this size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        // An exchange gives a new frame only once the one before last is back.
        self.viewer.gpu().queue.finish()?;
        self.advance()?;
        let (subject, style) = self.source.as_ref().and_then(Source::subject).ok_or_else(
            || error!(Output, "there is no frame to take"; "show an array first, and give a shared one back"),
        )?;
        self.viewer.snapshot(&subject, &style, size)
    }
}
