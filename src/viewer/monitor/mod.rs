//! A viewer that runs on a thread of its own, for programs whose loop is not about drawing.

mod array;
mod canvas;
mod feed;
mod host;
mod live;
mod shared;
mod thread;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use array::{Layout, Place, RawArray, View};
pub use shared::SharedArray;

use self::canvas::{Recipe, Room};
use self::feed::Feed;
use self::live::{Delivery, Live};
use self::thread::Remote;
use super::files::{self, Files};
use super::{Camera, Picture, Style, ViewerOptions};
use crate::cuda::Marker;
use crate::error::{Result, ensure, error};
use crate::{Element, ImageDesc};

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
    /// Whether to open a window, where there is a display and `out` is not set.
    pub window: bool,
}

impl Default for MonitorOptions {
    fn default() -> Self {
        let ViewerOptions { title, out, frames, .. } = Default::default();
        Self { title, size: None, out, frames, window: true }
    }
}

/// Shows the arrays of other libraries, from a display thread that all monitors share.
///
/// A window shows the newest complete frame, up to 60 times a second, and answers whatever the caller is doing.
/// A video or numbered PNGs get every frame, so each is waited for. The GPU is opened by the first array.
/// A process with a monitor's window cannot also open a [`Viewer`](super::Viewer)'s own.
pub struct Monitor {
    feed: Option<Feed>,
    /// What must last until a place in a feed's stream.
    held: VecDeque<(Marker, Box<dyn Send>)>,
    remote: Option<Arc<Remote>>,
    files: Option<Files>,
    camera: Option<Camera>,
    /// The room of the last array from the host.
    host_room: Option<Room>,
    options: MonitorOptions,
    frames: u64,
    closed: bool,
}

impl Monitor {
    /// Checks the options. Nothing is opened yet.
    pub fn new(options: MonitorOptions) -> Result<Self> {
        options.size.iter().try_for_each(|&(width, height)| ImageDesc::rgba8(width, height).check())?;
        options.out.iter().try_for_each(|out| files::check_out(out))?;
        let (feed, held, remote, files, camera, host_room) = Default::default();
        Ok(Self { feed, held, remote, files, camera, host_room, options, frames: 0, closed: false })
    }

    /// Whether it is still open: neither `close` nor the user has closed it, and it wants more frames.
    pub fn is_open(&self) -> bool {
        !self.closed
            && self.options.frames.is_none_or(|most| self.frames < most)
            && !self.remote.as_ref().is_some_and(|remote| remote.inbox.was_closed.load(Ordering::Relaxed))
    }

    /// Whether it has a window on the screen.
    pub fn has_window(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.inbox.has_window.load(Ordering::Relaxed))
    }

    /// The CUDA device that it is on, if it has opened one.
    pub fn device(&self) -> Option<usize> {
        self.remote.as_ref()?.device
    }

    /// Returns the error that closed the window, once.
    pub fn check(&self) -> Result<()> {
        thread::check_not_forked()?;
        self.remote.as_ref().and_then(|remote| remote.inbox.error.lock().take()).map_or(Ok(()), Err)
    }

    /// The other half, on this CUDA device if one is named.
    fn remote(&mut self, device: Option<usize>) -> Result<Arc<Remote>> {
        self.check()?;
        ensure!(!self.closed, Output, "the viewer has been closed"; "make a new one");
        match (&self.remote, self.device().zip(device)) {
            (_, Some((own, asked))) if own != asked => {
                Err(error!(ForeignResource, "the array is on CUDA device {asked}, and the viewer on device {own}";
                    "move the array, or make a viewer for each device"))
            }
            (Some(remote), _) if remote.device.is_some() || device.is_none() => Ok(remote.clone()),
            _ => {
                let (options, camera) = (
                    MonitorOptions { window: self.options.window && self.is_open(), ..self.options.clone() },
                    self.camera,
                );
                let was_closed = !self.is_open();
                let remote = Remote::open(device, move |inbox| {
                    inbox.was_closed.store(was_closed, Ordering::Relaxed);
                    let mut live = Live::open(&options, device, inbox)?;
                    camera.into_iter().for_each(|camera| live.set_camera(camera));
                    Ok(live)
                })?;
                Ok(self.remote.insert(Arc::new(remote)).clone())
            }
        }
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
        let spanned = array.spanned(view)?;
        let recipe = Recipe::new(&spanned.desc, view, style)?;
        match array.place {
            Place::Host => {
                let remote = self.remote(None)?;
                if self.host_room != Some(recipe.room) {
                    remote.call(move |live| live.check_room(recipe.room))?;
                    self.host_room = Some(recipe.room);
                }
                // SAFETY: promised by the caller.
                let words = unsafe { host::gather(&spanned, &recipe) }?;
                self.retire_feed()?;
                drop(remote.inbox.delivery.lock().replace(Delivery::Host(recipe, words)));
            }
            Place::Cuda { device, stream } => {
                let remote = self.remote(Some(device))?;
                let feed = match self.feed.take_if(|feed| feed.room.holds(recipe.room)) {
                    Some(feed) => feed,
                    None => {
                        // A list of points that has grown is likely to grow again.
                        let room = match (self.feed.as_ref().map(|feed| feed.room), recipe.room) {
                            (Some(Room::Points(_)), Room::Points(count)) => Room::Points(count + count / 2),
                            (_, room) => room,
                        };
                        remote.call(move |live| {
                            let room = live.check_room(room).map_or(recipe.room, |()| room);
                            live.feed(Recipe { room, ..recipe })
                        })?
                    }
                };
                self.retire_feed()?;
                let feed = self.feed.insert(feed);
                // SAFETY: promised by the caller. The feed is in that device's primary context.
                let published = unsafe { feed.publish(&spanned, &recipe, stream) };
                if let Some(owner) = owner {
                    self.held.push_back((feed.mark()?, owner));
                }
                published?;
            }
        }
        self.end_frame()
    }

    /// Gives up the feed, which is dropped only once that needs no wait.
    fn retire_feed(&mut self) -> Result<()> {
        if let Some(old) = self.feed.take() {
            self.held.push_back((old.mark()?, Box::new(old)));
        }
        Ok(())
    }

    fn end_frame(&mut self) -> Result<()> {
        while self.held.front().map_or(Ok(false), |(marker, _)| marker.is_passed())? {
            self.held.pop_front();
        }
        self.frames += 1;
        match self.options.out.clone() {
            Some(out) if files::is_sequence(&out) && self.options.frames.is_none_or(|most| self.frames <= most) => {
                self.write_frame(&out)
            }
            _ => Ok(()),
        }
    }

    fn write_frame(&mut self, out: &Path) -> Result<()> {
        let picture = self.snapshot(self.files.as_ref().map(|files| files.size).or(self.options.size))?;
        let files = self.files.take().map_or_else(|| Files::new(out, picture.size()), Ok)?;
        self.files.insert(files).add(self.frames - 1, picture.texels)
    }

    /// Makes an array of zeros that the monitor draws with no copy, on the monitor's CUDA device or this one.
    pub fn shared_array(&mut self, element: Element, shape: &[usize], device: Option<usize>) -> Result<SharedArray> {
        SharedArray::new(self.remote(device.or(self.device()).or(Some(0)))?, element, shape)
    }

    /// Makes a shared array the newest frame. Points, which must be `f32`, are drawn from it until the next frame.
    pub fn show_shared(&mut self, array: &SharedArray, view: View, style: &Style) -> Result<()> {
        let (desc, remote) = (view.describe(array.element(), array.shape(), &array.strides())?, self.remote(None)?);
        ensure!(Arc::ptr_eq(&remote, &array.remote), ForeignResource, "the array belongs to another viewer"; "show it there");
        ensure!(view != View::Points || desc.element == Element::F32, UnsupportedFormat,
            "shared points cannot be {:?}", desc.element; "make them 32-bit floats");
        let (recipe, buffer) = (Recipe::new(&desc, view, style)?, array.buffer.clone());
        remote.call(move |live| live.show_shared(buffer, desc, recipe))?;
        self.retire_feed()?;
        self.end_frame()
    }

    /// Places the camera for points. Until then, it is fitted to the first that are shown.
    pub fn set_camera(&mut self, camera: Camera) -> Result<()> {
        self.camera = Some(camera);
        self.remote.iter().try_for_each(|remote| {
            remote.call(move |live| {
                live.set_camera(camera);
                Ok(())
            })
        })
    }

    /// Waits for the last frame, and gives it with no overlay: fitted to a size, or else at its own.
    pub fn snapshot(&mut self, size: Option<(u32, u32)>) -> Result<Picture> {
        ensure!(self.frames > 0, Output, "there is no frame to take"; "show an array first");
        let remote = self.remote(None)?;
        self.feed.iter().try_for_each(Feed::wait)?;
        remote.call(move |live| live.snapshot(size))
    }

    /// Closes the window or completes the files, and frees the frames. Shared arrays stay valid.
    pub fn close(&mut self) -> Result<()> {
        if thread::is_forked() {
            std::mem::forget((self.feed.take(), std::mem::take(&mut self.held), self.remote.take(), self.files.take()));
            return Ok(());
        }
        let written = match (self.options.out.take(), &mut self.files) {
            (_, Some(files)) => files.finish(),
            (Some(out), None) if self.frames > 0 && !files::is_sequence(&out) => {
                self.snapshot(self.options.size).and_then(|picture| picture.save(out))
            }
            _ => Ok(()),
        };
        // Dropping a feed waits for its stream, after which nothing needs to be held.
        (self.closed, self.feed) = (true, None);
        self.held.drain(..).rev().for_each(drop);
        written.and(self.remote.take().map_or(Ok(()), |remote| remote.call(Live::close)))
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::error!("{error}");
        }
    }
}
