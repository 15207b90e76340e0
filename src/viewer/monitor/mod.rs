//! A viewer that runs on a thread of its own, for programs whose loop is not about drawing.

mod array;
mod display;
mod feed;
mod host;
mod in_use;
mod shared;
mod slot;
mod source;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};
use std::time::Instant;

pub use array::{Layout, Place, RawArray, View};
use cudarc::driver::sys::CUstream;
pub use shared::SharedArray;

use self::array::ArraySpan;
use self::display::{Display, NewFrame};
use self::feed::Feed;
use self::in_use::ArraysInUse;
use self::slot::{Capacity, FrameDesc, ProbeCopy};
use self::thread::{DisplayHandle, PACE};
use super::output::files;
use super::output::sequence::Sequence;
use super::output::termination::{Cause, Hook};
use super::{Camera, Picture, Style, UNATTENDED_FRAMES, ViewerOptions};
use crate::error::{Result, ensure, error};
use crate::{Element, ErrorKind, ImageDesc, cuda};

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
    /// Whether to open a window, where there is a display and `out` is not set. If one is wanted and none opens, nobody
    /// can close it, so the monitor is no longer open after 300 frames, unless `frames` is set.
    pub window: bool,
}

impl Default for MonitorOptions {
    fn default() -> Self {
        let ViewerOptions { title, out, frames, .. } = Default::default();
        Self { title, size: None, out, frames, window: true }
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
    sequence: Option<Sequence>,
    /// Saves a still picture if a signal ends the process.
    on_signal: Option<Hook>,
    camera: Option<Camera>,
    /// The room of the last array from the host.
    host_capacity: Option<Capacity>,
    options: MonitorOptions,
    frames: u64,
    shown_at: Option<Instant>,
    closed: bool,
    unattended_warning: Once,
}

impl Monitor {
    /// Checks the options. Nothing is opened yet.
    pub fn new(mut options: MonitorOptions) -> Result<Self> {
        options.size.iter().try_for_each(|&(width, height)| ImageDesc::rgba8(width, height).check())?;
        options.out = options.out.as_deref().map(files::resolve_out).transpose()?;
        Ok(Self {
            feed: None,
            in_use: ArraysInUse::default(),
            handle: None,
            sequence: None,
            on_signal: None,
            camera: None,
            host_capacity: None,
            options,
            frames: 0,
            shown_at: None,
            closed: false,
            unattended_warning: Once::new(),
        })
    }

    /// Whether it is still open: neither `close` nor the user has closed it, and it wants more frames.
    pub fn is_open(&self) -> bool {
        if !self.wants_frames() {
            return false;
        }
        let is_unattended = self.options.window && self.options.frames.is_none() && !self.has_window();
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
        !self.closed
            && self.options.frames.is_none_or(|most| self.frames < most)
            && !self.handle.as_ref().is_some_and(|handle| handle.mailbox.was_closed.load(Ordering::Relaxed))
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

    /// The other half, on this CUDA device if one is named.
    fn handle(&mut self, device: Option<usize>) -> Result<Arc<DisplayHandle>> {
        self.check()?;
        ensure!(!self.closed, Output, "the viewer has been closed"; "make a new one");
        match (&self.handle, self.device().zip(device)) {
            (_, Some((own, asked))) if own != asked => {
                Err(error!(ForeignResource, "the array is on CUDA device {asked}, and the viewer on device {own}";
                    "move the array, or make a viewer for each device"))
            }
            (Some(handle), _) if handle.device.is_some() || device.is_none() => Ok(handle.clone()),
            _ => {
                let (options, camera) = (
                    MonitorOptions { window: self.options.window && self.wants_frames(), ..self.options.clone() },
                    self.camera,
                );
                let was_closed = !self.wants_frames();
                let handle = DisplayHandle::open(device, move |mailbox| {
                    mailbox.was_closed.store(was_closed, Ordering::Relaxed);
                    let mut display = Display::open(&options, device, mailbox)?;
                    camera.into_iter().for_each(|camera| display.set_camera(camera));
                    Ok(display)
                })?;
                let handle = self.handle.insert(Arc::new(handle)).clone();
                self.on_signal = self.still_path().map(|path| save_on_signal(&handle, path, self.options.size));
                Ok(handle)
            }
        }
    }

    /// The PNG that the last frame goes to, if there is one.
    fn still_path(&self) -> Option<PathBuf> {
        self.options.out.clone().filter(|out| !files::is_sequence(out))
    }

    /// Makes an array the newest frame. A CUDA array is read after the work so far on its stream and before the
    /// later work, and the host does not wait. `owner` is dropped once the array has been read.
    ///
    /// # Safety
    /// - Each element of the array can be read, and no other thread or stream is writing it.
    /// - A CUDA array's stream is alive. The array stays valid while `owner` lives or, with no owner, until its
    ///   stream has passed this point.
    pub unsafe fn show(
        &mut self,
        array: &RawArray<'_>,
        view: View,
        style: &Style,
        owner: Option<Box<dyn Send>>,
    ) -> Result<()> {
        let span = array.span(view)?;
        let frame_desc = FrameDesc::new(&span.desc, view, style)?;
        // SAFETY: promised by the caller.
        unsafe {
            match array.place {
                Place::Host => self.show_host(&span, None, frame_desc),
                Place::Cuda { device, stream } => self.show_cuda(&span, frame_desc, device, stream, owner),
            }
        }?;
        self.end_frame()
    }

    /// [`Monitor::show`] for an array on the host with a mask: an array of [`Element::Bool`] that has the same shape.
    /// Where the mask is set, the array is shown as if it held NaN.
    ///
    /// # Safety
    /// Each element of both arrays can be read, and no other thread is writing it.
    pub unsafe fn show_masked(
        &mut self,
        array: &RawArray<'_>,
        mask: &RawArray<'_>,
        view: View,
        style: &Style,
    ) -> Result<()> {
        ensure!(matches!((array.place, mask.place), (Place::Host, Place::Host)), ForeignResource,
            "only an array on the host can have a mask"; "put NaN where the mask is set");
        ensure!(mask.element == Element::Bool && mask.shape == array.shape, InvalidSize,
            "an array of shape {:?} cannot have a mask of {:?} and shape {:?}", array.shape, mask.element, mask.shape;
            "give a mask of Bool, in the array's shape");
        let span = array.span(view)?;
        let frame_desc = FrameDesc::new(&span.desc, view, style)?;
        // SAFETY: promised by the caller.
        unsafe { self.show_host(&span, Some(&mask.span(view)?), frame_desc) }?;
        self.end_frame()
    }

    /// # Safety
    /// Each element of the array and of the mask can be read.
    unsafe fn show_host(&mut self, array: &ArraySpan, mask: Option<&ArraySpan>, frame_desc: FrameDesc) -> Result<()> {
        let handle = self.handle(None)?;
        if self.host_capacity != Some(frame_desc.capacity) {
            handle.call(move |display| display.check_capacity(frame_desc.capacity))?;
            self.host_capacity = Some(frame_desc.capacity);
        }
        // The numbers stay on the host, so the canvas needs no room for them.
        let frame_desc = FrameDesc { capacity: frame_desc.capacity, ..self.for_probe(frame_desc) };
        // SAFETY: promised by the caller.
        let frame = unsafe { host::gather(array, mask, &frame_desc) }?;
        self.feed = None;
        drop(handle.mailbox.new_frame.lock().replace(NewFrame::Host(frame_desc, frame)));
        Ok(())
    }

    /// # Safety
    /// As for [`Monitor::show`].
    unsafe fn show_cuda(
        &mut self,
        array: &ArraySpan,
        frame_desc: FrameDesc,
        device: usize,
        stream: CUstream,
        owner: Option<Box<dyn Send>>,
    ) -> Result<()> {
        // Opening the GPU would invalidate a capture, and a new feed would replace the last frame with none. So both
        // check first. Any other error comes again when the frame is published.
        // SAFETY: the caller keeps the stream alive.
        let refuse_capture = || match unsafe { cuda::check_not_capturing(stream) } {
            Err(error) if error.kind() == ErrorKind::RouteUnavailable => Err(error),
            _ => Ok(()),
        };
        if self.device().is_none() {
            thread::check_not_forked()?;
            cuda::devices()?;
            refuse_capture()?;
        }
        let handle = self.handle(Some(device))?;
        let frame_desc = self.for_probe(frame_desc);
        let feed = match self.feed.take_if(|feed| feed.capacity.holds(frame_desc.capacity)) {
            Some(feed) => feed,
            None => {
                refuse_capture()?;
                // A list of points that has grown is likely to grow again.
                let capacity = match (self.feed.as_ref().map(|feed| feed.capacity), frame_desc.capacity) {
                    (Some(Capacity::Points { .. }), Capacity::Points { count, has_doubles }) => {
                        Capacity::Points { count: count + count / 2, has_doubles }
                    }
                    (_, capacity) => capacity,
                };
                handle.call(move |display| {
                    let capacity = display.check_capacity(capacity).map_or(frame_desc.capacity, |()| capacity);
                    display.feed(FrameDesc { capacity, ..frame_desc })
                })?
            }
        };
        let feed = self.feed.insert(feed);
        // SAFETY: promised by the caller. The feed is in that device's primary context.
        let published = unsafe { feed.publish(array, &frame_desc, stream) };
        if let Some(owner) = owner {
            match feed.mark() {
                Ok(read) => self.in_use.add(read, array.address..array.address + array.bytes, owner),
                // Nothing tells when the array has been read.
                Err(error) => {
                    std::mem::forget(owner);
                    return published.and(Err(error));
                }
            }
        }
        published
    }

    /// Has a frame keep its array's numbers for the probe. In a loop that is faster than the display, it keeps only
    /// those under the cursor.
    fn for_probe(&self, frame_desc: FrameDesc) -> FrameDesc {
        let Some(handle) = self.handle.as_ref().filter(|_| self.has_window()) else { return frame_desc };
        let now = Instant::now();
        if self.shown_at.is_none_or(|shown_at| now - shown_at >= PACE) {
            return frame_desc.keeping(ProbeCopy::All);
        }
        let probed = *handle.mailbox.probed.lock();
        frame_desc.keeping(probed.map_or(ProbeCopy::Nothing, |at| ProbeCopy::Texel {
            at,
            copied_at: now,
            is_own: true,
        }))
    }

    fn end_frame(&mut self) -> Result<()> {
        self.in_use.release()?;
        self.frames += 1;
        self.shown_at = Some(Instant::now());
        match self.options.out.clone() {
            Some(out) if files::is_sequence(&out) && self.options.frames.is_none_or(|most| self.frames <= most) => {
                self.write_frame(&out)
            }
            _ => Ok(()),
        }
    }

    fn write_frame(&mut self, out: &Path) -> Result<()> {
        let picture = self.snapshot(self.sequence.as_ref().map(|sequence| sequence.size).or(self.options.size))?;
        self.sequence.get_or_insert_with(|| Sequence::start(out, picture.size())).add(picture.texels)
    }

    /// Makes an array of zeros that the monitor draws with no copy, on the monitor's CUDA device or this one.
    pub fn shared_array(&mut self, element: Element, shape: &[usize], device: Option<usize>) -> Result<SharedArray> {
        SharedArray::new(self.handle(device.or(self.device()).or(Some(0)))?, element, shape)
    }

    /// Makes a shared array the newest frame. Points, which must be `f32`, are drawn from it until the next frame.
    pub fn show_shared(&mut self, array: &SharedArray, view: View, style: &Style) -> Result<()> {
        let (desc, handle) = (view.describe(array.element(), array.shape(), &array.strides())?, self.handle(None)?);
        ensure!(Arc::ptr_eq(&handle, &array.handle), ForeignResource, "the array belongs to another viewer"; "show it there");
        ensure!(view != View::Points || desc.element == Element::F32, UnsupportedFormat,
            "shared points cannot be {:?}", desc.element; "make them 32-bit floats");
        let (frame_desc, buffer) = (self.for_probe(FrameDesc::new(&desc, view, style)?), array.buffer.clone());
        handle.call(move |display| display.show_shared(buffer, desc, frame_desc))?;
        self.feed = None;
        self.end_frame()
    }

    /// Places the camera for points. Until then, it is fitted to the first that are shown.
    pub fn set_camera(&mut self, camera: Camera) -> Result<()> {
        self.camera = Some(camera);
        self.handle.iter().try_for_each(|handle| {
            handle.call(move |display| {
                display.set_camera(camera);
                Ok(())
            })
        })
    }

    /// Waits for the last frame, and gives it with no overlay: fitted to a size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        ensure!(self.frames > 0, Output, "there is no frame to take"; "show an array first");
        let handle = self.handle(None)?;
        self.feed.iter().try_for_each(Feed::wait)?;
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
                self.sequence.take(),
            ));
            return Ok(());
        }
        let written = match (self.sequence.take(), self.still_path()) {
            (Some(sequence), _) => sequence.finish(),
            (None, Some(path)) if self.frames > 0 => {
                self.snapshot(self.options.size).and_then(|picture| picture.save(path))
            }
            _ => Ok(()),
        };
        self.closed = true;
        self.options.out = None;
        self.on_signal = None;
        self.feed = None;
        self.in_use = ArraysInUse::default();
        written.and(self.handle.take().map_or(Ok(()), |handle| handle.call(Display::close)))
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::error!("{error}");
        }
    }
}
