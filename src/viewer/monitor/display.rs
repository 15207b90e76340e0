//! What a monitor has on the display thread: its viewer, and the frame that is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::feed::Feed;
use super::host::HostFrame;
use super::slot::{Capacity, FrameDesc, Slot, Storage, point_words};
use super::source::Source;
use super::thread::PACE;
use super::{Input, MonitorOptions};
use crate::convert::StreamConverter;
use crate::error::{Error, Result, ensure, error};
use crate::frames::Consumer;
use crate::viewer::input::camera::Framing;
use crate::viewer::input::panel::Panel;
use crate::viewer::open::open_bridge;
use crate::viewer::output::Outputs;
use crate::viewer::output::browser::{Browser, Hub};
use crate::viewer::scene::readings::as_stored;
use crate::viewer::{Camera, Picture, Tick, Viewer, ViewerOptions};
use crate::vulkan::{Bridge, Buffer, Vulkan};
use crate::{ArrayDesc, ImageDesc, cuda};

/// A window is drawn at least this often, in case the window system has lost its contents.
const REFRESH: Duration = Duration::from_millis(250);

pub(super) enum NewFrame {
    Host(FrameDesc, HostFrame),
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
    /// The texel under the cursor.
    pub probed: Mutex<Option<[i32; 2]>>,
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
    /// Present if CUDA has been opened.
    converter: Option<StreamConverter<Vulkan>>,
    pub viewer: Viewer,
    mailbox: Arc<Mailbox>,
    input: Arc<Mutex<Input>>,
    /// That of the panel, as it was last drawn.
    revision: u64,
    camera_is_set: bool,
    /// Draws still wanted. Labels lag by two frames, so an event needs three.
    draws_wanted: u8,
    drawn_at: Instant,
    /// When an exchange last gave a new frame.
    advanced_at: Instant,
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
        let converter = device.map(|_| StreamConverter::new(&mut gpu)).transpose()?;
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
            converter,
            viewer,
            mailbox,
            input: lasting.input,
            revision: 0,
            camera_is_set: false,
            draws_wanted: 0,
            drawn_at: Instant::now(),
            advanced_at: Instant::now(),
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
        if self.viewer.outputs.browser.as_ref().is_some_and(|browser| browser.hub.is_watched()) {
            self.viewer.wait_for_gpu().map(|()| self.turn()).unwrap_or_default();
            let Viewer { outputs, gpu, screen, .. } = &mut self.viewer;
            let _ = outputs.browser.as_mut().map(|browser| browser.offer(gpu, screen));
        }
        self.source = None;
        *self.mailbox.new_frame.lock() = None;
        self.close_window()
    }

    /// Checks that the device can hold a frame, before the host works on it.
    pub fn check_capacity(&mut self, capacity: Capacity) -> Result<()> {
        let gpu = self.viewer.gpu();
        let most = gpu.vulkan_properties().limits.max_image_dimension2_d;
        match capacity {
            Capacity::Image(ImageDesc { width, height, .. }, _) if width.max(height) > most => Err(error!(InvalidSize,
                "an array of {height} × {width} is too large for {}", gpu.vulkan_device().name;
                "keep each side within {most}")),
            Capacity::Image(..) => Ok(()),
            Capacity::Points { count, has_doubles } => {
                Viewer::check_point_count(gpu, count as usize, point_words(has_doubles) * 4)
            }
        }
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
    pub fn feed(&mut self, frame_desc: FrameDesc) -> Result<Feed> {
        let converter = self.converter.clone().expect("an array in CUDA memory has opened CUDA");
        let (feed, consumer) = Feed::new(self.viewer.gpu(), converter, frame_desc)?;
        *self.mailbox.new_frame.lock() = Some(NewFrame::Feed(consumer));
        Ok(feed)
    }

    pub fn show_shared(&mut self, buffer: Arc<Buffer<u32>>, desc: ArrayDesc, frame_desc: FrameDesc) -> Result<()> {
        ensure!(!buffer.is_lent(), OutOfTurn, "the array is lent"; "give it back first");
        self.mailbox.new_frame.lock().take();
        match frame_desc.capacity {
            Capacity::Image(..) => self.fill(frame_desc, None, |gpu, storage| match storage {
                Storage::Image(image, numbers) => {
                    let part = frame_desc.part_to_keep();
                    let packing = part.as_ref().zip(numbers.as_mut());
                    gpu.convert_and_pack(&*buffer, &as_stored(&desc), image, &frame_desc.mapping, packing).map(drop)
                }
                Storage::Points(_) => unreachable!("`fill` gives the storage that the frame needs"),
            })?,
            Capacity::Points { count, .. } => {
                Viewer::check_point_count(self.viewer.gpu(), count as usize, desc.channels as usize * 4)?;
                self.set_source(Source::Points { buffer, desc, style: frame_desc.style });
                // The points may be lent again by the next turn.
                if self.drawn_at.elapsed() >= PACE {
                    self.turn();
                }
            }
        }
        Ok(())
    }

    /// Fills a slot of the display's own, and shows it.
    fn fill(
        &mut self,
        frame_desc: FrameDesc,
        host_numbers: Option<Vec<u8>>,
        write: impl FnOnce(&mut Bridge, &mut Storage) -> Result<()>,
    ) -> Result<()> {
        let mut slot = match self.source.take() {
            Some(Source::Own(slot, _)) if slot.capacity.holds(frame_desc.capacity) => slot,
            _ => Slot::new(self.viewer.gpu(), frame_desc)?,
        };
        write(self.viewer.gpu(), &mut slot.storage)?;
        *slot.frame_desc.get_mut() = frame_desc;
        self.set_source(Source::Own(slot, host_numbers));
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
            Some(NewFrame::Host(frame_desc, HostFrame { words, numbers })) => {
                self.fill(frame_desc, numbers, |gpu, storage| match storage {
                    Storage::Image(image, _) => gpu.write_image(image, &words),
                    Storage::Points(points) => gpu.write_buffer(points, 0, &words),
                })?
            }
            None => {}
        }
        if let Some(Source::Feed(consumer)) = &mut self.source {
            let before = consumer.number();
            consumer.latest(self.viewer.gpu())?;
            if consumer.number() != before {
                self.draws_wanted = self.draws_wanted.max(1);
                self.advanced_at = Instant::now();
            }
        }
        if let Some(source) = self.source.as_ref().filter(|_| !self.camera_is_set)
            && let Some(framing) = Framing::around(&source.sample_points(self.viewer.gpu())?)
        {
            self.set_camera(Camera::default());
            self.viewer.controls.framing = framing;
            self.input.lock().camera = framing.in_world(&Camera::default());
        }
        Ok(())
    }

    /// Takes the window's events, and draws if anything has changed. An error closes the window.
    pub fn turn(&mut self) {
        if !self.is_live() {
            return;
        }
        let is_open = self.try_turn().unwrap_or_else(|error| {
            *self.mailbox.error.lock() = Some(error);
            false
        });
        if !is_open {
            let _ = self.close_window();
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
        let outputs = &self.viewer.outputs;
        let is_watched =
            outputs.window.is_some() || outputs.browser.as_ref().is_some_and(|browser| browser.hub.is_watched());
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
        let is_moving = self.advanced_at.elapsed() < REFRESH;
        if !tick.events.is_empty() {
            self.draws_wanted = 3;
        }
        let revision = self.viewer.panel.lock().revision;
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.draws_wanted = self.draws_wanted.max(1);
        }
        if let Some(source) = &self.source
            && let Some((subject, style)) = source.subject()
            && (self.draws_wanted > 0 || self.drawn_at.elapsed() > REFRESH)
        {
            self.draws_wanted = self.draws_wanted.saturating_sub(1);
            self.drawn_at = Instant::now();
            self.viewer.controls.aim_at(&subject);
            let texel = self.viewer.controls.probed_texel();
            *self.mailbox.probed.lock() = texel;
            let probe = source.probe(texel, is_moving);
            self.viewer.show_subject(&subject, &style, probe)?;
        }
        Ok(true)
    }

    /// The newest complete frame, with no overlay: at this size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        // An exchange gives a new frame only once the one before last is back.
        self.viewer.wait_for_gpu()?;
        self.advance()?;
        let (subject, style) = self.source.as_ref().and_then(Source::subject).ok_or_else(
            || error!(OutOfTurn, "there is no frame to take"; "show an array first, and give a shared one back"),
        )?;
        self.viewer.snapshot(&subject, &style, size)
    }
}
