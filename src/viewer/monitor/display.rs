//! What a monitor has on the display thread: its viewer, and the frame that is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MonitorOptions;
use super::feed::Feed;
use super::host::HostFrame;
use super::slot::{Capacity, FrameDesc, Slot, Storage, point_words};
use super::source::Source;
use super::thread::PACE;
use crate::convert::StreamConverter;
use crate::error::{Error, Result, ensure, error};
use crate::frames::Consumer;
use crate::viewer::input::camera::Framing;
use crate::viewer::scene::readings::as_stored;
use crate::viewer::{Camera, Output, Picture, Viewer, ViewerOptions, open_bridge};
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
    /// The texel under the cursor.
    pub probed: Mutex<Option<[i32; 2]>>,
}

pub(super) struct Display {
    source: Option<Source>,
    /// Present if CUDA has been opened.
    converter: Option<StreamConverter<Vulkan>>,
    pub viewer: Viewer,
    mailbox: Arc<Mailbox>,
    camera_is_set: bool,
    /// Draws still wanted. Labels lag by two frames, so an event needs three.
    draws_wanted: u8,
    drawn_at: Instant,
    /// When an exchange last gave a new frame.
    advanced_at: Instant,
}

impl Display {
    pub fn open(options: &MonitorOptions, device: Option<usize>, mailbox: Arc<Mailbox>) -> Result<Self> {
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
        let wants_window = options.window && options.out.is_none();
        let viewer = Viewer::open(gpu, wants_window, viewer_options, |_| {
            if wants_window {
                log::warn!(
                    "there is no display, so nothing is shown: save the picture, or name a file with CUGLASS_OUT"
                );
            }
            Ok(Output::Nowhere)
        })?;
        let display = Self {
            source: None,
            converter,
            viewer,
            mailbox,
            camera_is_set: false,
            draws_wanted: 0,
            drawn_at: Instant::now(),
            advanced_at: Instant::now(),
        };
        display.mailbox.has_window.store(display.has_window(), Ordering::Relaxed);
        Ok(display)
    }

    pub fn has_window(&self) -> bool {
        self.viewer.output.is_window()
    }

    /// Closes the window and frees the frames. The bridge stays, for shared arrays.
    pub fn close(&mut self) -> Result<()> {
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
        self.viewer.finish()
    }

    pub fn set_camera(&mut self, camera: Camera) {
        self.viewer.set_camera(camera);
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
        }
        Ok(())
    }

    /// Takes the window's events, and draws if anything has changed. An error closes the window.
    pub fn turn(&mut self) {
        if !self.has_window() {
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

    /// Says whether the window is still open.
    fn try_turn(&mut self) -> Result<bool> {
        let Some(tick) = self.viewer.next_frame()? else { return Ok(false) };
        if tick.advance {
            self.advance()?;
        }
        let is_moving = self.advanced_at.elapsed() < REFRESH;
        if !tick.events.is_empty() {
            self.draws_wanted = 3;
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
