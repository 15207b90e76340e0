//! How each kind of array becomes a monitor's newest frame.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;

use super::array::Span;
use super::display::NewFrame;
use super::feed::Feed;
use super::slot::FrameDesc;
use super::thread::{self, DisplayHandle};
use super::{MaskedArray, Monitor, Place, RawArray, SharedArray, host};
use crate::error::{Result, ensure, error};
use crate::viewer::arrays::{Arrangement, Content, Shaped};
use crate::viewer::scene::Scale;
use crate::viewer::{Style, View};
use crate::{Colormap, Element, ErrorKind, cuda};

/// Arranges a frame, and checks that its style suits each array.
fn arrange(view: View, arrays: &mut [Shaped], style: &Style) -> Result<Arrangement> {
    if matches!(view, View::Picture(_)) && style.colormap == Colormap::Labels {
        // A few label maps have the shape of a picture with channels. Only a list has a photograph beside its labels.
        let is_list = arrays.len() > 1;
        for Shaped { array, has_maps, .. } in &mut *arrays {
            *has_maps |= !(is_list && (array.element == Element::U8 || array.element.is_float()));
        }
    }
    let arrangement = Arrangement::new(view, arrays)?;
    let check = |numbers| Scale::new(style, numbers).map(drop);
    match &arrangement.content {
        Content::Pictures { grids, .. } => grids.iter().try_for_each(|grid| check(&grid.numbers)),
        Content::Points { values, .. } | Content::Volume(values) => check(values),
    }?;
    Ok(arrangement)
}

/// Refuses a stream that is capturing, ahead of a step that would invalidate the capture or lose the last frame. Any
/// other error comes again when the frame is published.
///
/// # Safety
/// The stream is alive.
unsafe fn refuse_capture(stream: CUstream) -> Result<()> {
    // SAFETY: the caller keeps the stream alive.
    match unsafe { cuda::check_not_capturing(stream) } {
        Err(error) if error.kind() == ErrorKind::Capturing => Err(error),
        _ => Ok(()),
    }
}

impl Monitor {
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
        // SAFETY: the caller vouches for the array, its stream and its owner.
        unsafe { self.show_all(&[MaskedArray { array: *array, mask: None }], view, style, owner) }
    }

    /// [`Monitor::show`] for pictures side by side, each with a range of its own, or for points and their colours.
    /// The arrays are all on the host, or all on one device and stream.
    ///
    /// # Safety
    /// Each array and mask is as [`Monitor::show`] requires.
    pub unsafe fn show_all(
        &mut self,
        arrays: &[MaskedArray<'_>],
        view: View,
        style: &Style,
        owner: Option<Box<dyn Send>>,
    ) -> Result<()> {
        let located = arrays.iter().enumerate().map(|(place, array)| array.locate(view, place));
        let (mut shaped, spans): (Vec<_>, Vec<_>) = located.collect::<Result<_>>()?;
        let arrangement = arrange(view, &mut shaped, style)?;
        let place = arrays[0].array.place;
        if let Some(other) = arrays.iter().map(|other| other.array.place).find(|&other| other != place) {
            return Err(error!(ForeignResource, "the arrays of a frame are in two places: {place:?} and {other:?}";
                "move them to one device, and use one stream"));
        }
        // SAFETY: the caller vouches for the arrays, their stream and their owner.
        unsafe {
            match place {
                Place::Host => self.show_host(arrays, &spans, view, arrangement, style),
                Place::Cuda { device, stream } => self.show_cuda(spans, arrangement, style, (device, stream), owner),
            }
        }?;
        self.end_frame()
    }

    /// # Safety
    /// Each element of the arrays and of their masks can be read.
    unsafe fn show_host(
        &mut self,
        arrays: &[MaskedArray<'_>],
        spans: &[Span],
        view: View,
        Arrangement { copies, content, bytes }: Arrangement,
        style: &Style,
    ) -> Result<()> {
        let handle = self.handle(None)?;
        handle.limits.check(&content, bytes)?;
        let mailbox = &handle.mailbox;
        let mut words = host::reuse_or_allocate(std::mem::take(&mut mailbox.spare.lock()), bytes)?;
        for (place, (array, destination)) in copies.iter().enumerate() {
            let to = &mut bytemuck::cast_slice_mut(&mut words)[*destination..];
            let address = spans[place].start;
            match arrays[place].mask.map(|mask| mask.locate(view, place)).transpose()? {
                // SAFETY: the caller vouches for the array and its mask.
                Some((mask, span)) => unsafe { host::gather_masked(address, array, (span.start, &mask.array), to) },
                // SAFETY: the caller vouches for the array.
                None => unsafe { host::gather(address, array, to) },
            }
        }
        self.feed = None;
        let overtaken = mailbox.new_frame.lock().replace(NewFrame::Host(FrameDesc { content, style: *style }, words));
        if let Some(NewFrame::Host(_, words)) = overtaken {
            *mailbox.spare.lock() = words;
        }
        Ok(())
    }

    /// # Safety
    /// The arrays, their stream and their owner are as [`Monitor::show`] requires.
    unsafe fn show_cuda(
        &mut self,
        spans: Vec<Span>,
        Arrangement { copies, content, bytes }: Arrangement,
        style: &Style,
        (device, stream): (usize, CUstream),
        owner: Option<Box<dyn Send>>,
    ) -> Result<()> {
        if self.device().is_none() {
            thread::check_not_forked()?;
            // SAFETY: the caller keeps the stream alive.
            unsafe { refuse_capture(stream) }?;
        }
        let handle = self.handle(Some(device))?;
        handle.limits.check(&content, bytes)?;
        // A signal has a frame taken while the program goes on showing, as a window does.
        let is_live = self.has_window() || self.lasting.hub.is_some() || self.on_signal.is_some();
        let feed = match self.feed.take_if(|feed| feed.serves(bytes, is_live)) {
            Some(feed) => feed,
            None => {
                // SAFETY: the caller keeps the stream alive.
                unsafe { refuse_capture(stream) }?;
                self.new_feed(&handle, &content, bytes, is_live)?
            }
        };
        let feed = self.feed.insert(feed);
        // SAFETY: the caller vouches for the arrays and the stream. The feed is in that device's primary context.
        let published = unsafe { feed.publish(&spans, &copies, FrameDesc { content, style: *style }, stream) };
        if let Some(owner) = owner {
            match feed.event() {
                Ok(read) => self.in_use.add(read, feed.id, spans, owner),
                // Nothing tells when the arrays have been read.
                Err(error) => {
                    std::mem::forget(owner);
                    return published.and(Err(error));
                }
            }
        }
        published
    }

    /// Starts a feed for a frame that the last one does not suit.
    fn new_feed(&self, handle: &DisplayHandle, content: &Content, bytes: usize, is_live: bool) -> Result<Feed> {
        // A list of points that has grown is likely to grow again.
        let has_grown = self.feed.as_ref().is_some_and(|feed| feed.capacity < bytes);
        let roomy = bytes + bytes / 8 * 4;
        let takes_room = has_grown && matches!(content, Content::Points { .. });
        let capacity = if takes_room && handle.limits.check(content, roomy).is_ok() { roomy } else { bytes };
        handle.call(move |display| display.feed(capacity, is_live))
    }

    /// Makes an array of zeros that the monitor draws with no copy, on the monitor's CUDA device or this one.
    pub fn shared_array(&mut self, element: Element, shape: &[usize], device: Option<usize>) -> Result<SharedArray> {
        SharedArray::new(self.handle(device.or(self.device()).or(Some(0)))?, element, shape)
    }

    /// Makes a shared array the newest frame. Points are drawn from it until the next frame.
    pub fn show_shared(&mut self, array: &SharedArray, view: View, style: &Style) -> Result<()> {
        let shaped = Shaped::of(view, 0, array.element(), array.shape(), &array.strides())?;
        let arrangement = arrange(view, &mut [shaped], style)?;
        let handle = self.handle(None)?;
        ensure!(Arc::ptr_eq(&handle, &array.handle), ForeignResource, "the array belongs to another viewer";
            "show it there");
        handle.limits.check(&arrangement.content, arrangement.bytes)?;
        let buffer = array.buffer.clone();
        let style = *style;
        handle.call(move |display| display.show_shared(buffer, arrangement, style))?;
        self.feed = None;
        self.end_frame()
    }
}
