//! How each kind of array becomes a monitor's newest frame.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::CUstream;

use super::array::ArraySpan;
use super::display::NewFrame;
use super::feed::Feed;
use super::slot::{Capacity, FrameDesc, ProbeCopy};
use super::thread::{self, DisplayHandle, PACE};
use super::{Monitor, Place, RawArray, SharedArray, View, host};
use crate::error::{Result, ensure};
use crate::viewer::Style;
use crate::{Element, ErrorKind, cuda};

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
        let span = array.span(view)?;
        let frame_desc = FrameDesc::new(&span.desc, view, style)?;
        // SAFETY: the caller vouches for the array, its stream and its owner.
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
        ensure!(matches!((array.place, mask.place), (Place::Host, Place::Host)), InvalidValue,
            "only an array on the host can have a mask"; "put NaN where the mask is set");
        ensure!(mask.element == Element::Bool && mask.shape == array.shape, InvalidSize,
            "an array of shape {:?} cannot have a mask of {:?} and shape {:?}", array.shape, mask.element, mask.shape;
            "give a mask of Bool, in the array's shape");
        let span = array.span(view)?;
        let frame_desc = FrameDesc::new(&span.desc, view, style)?;
        // SAFETY: the caller vouches for the array and the mask.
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
        // The numbers stay on the host, so the slot needs no capacity for them.
        let frame_desc = FrameDesc { capacity: frame_desc.capacity, ..self.for_probe(frame_desc) };
        // SAFETY: the caller vouches for the array and the mask.
        let frame = unsafe { host::gather(array, mask, &frame_desc) }?;
        self.feed = None;
        drop(handle.mailbox.new_frame.lock().replace(NewFrame::Host(frame_desc, frame)));
        Ok(())
    }

    /// # Safety
    /// The array, its stream and its owner are as [`Monitor::show`] requires.
    unsafe fn show_cuda(
        &mut self,
        array: &ArraySpan,
        frame_desc: FrameDesc,
        device: usize,
        stream: CUstream,
        owner: Option<Box<dyn Send>>,
    ) -> Result<()> {
        if self.device().is_none() {
            thread::check_not_forked()?;
            // SAFETY: the caller keeps the stream alive.
            unsafe { refuse_capture(stream) }?;
        }
        let handle = self.handle(Some(device))?;
        let frame_desc = self.for_probe(frame_desc);
        let feed = match self.feed.take_if(|feed| feed.capacity.holds(frame_desc.capacity)) {
            Some(feed) => feed,
            None => {
                // SAFETY: the caller keeps the stream alive.
                unsafe { refuse_capture(stream) }?;
                self.larger_feed(&handle, frame_desc)?
            }
        };
        let feed = self.feed.insert(feed);
        // SAFETY: the caller vouches for the array and the stream. The feed is in that device's primary context.
        let published = unsafe { feed.publish(array, &frame_desc, stream) };
        if let Some(owner) = owner {
            match feed.event() {
                Ok(read) => self.in_use.add(read, feed.id, array.address..array.address + array.bytes, owner),
                // Nothing tells when the array has been read.
                Err(error) => {
                    std::mem::forget(owner);
                    return published.and(Err(error));
                }
            }
        }
        published
    }

    /// Starts a feed for a frame that the last one cannot hold.
    fn larger_feed(&self, handle: &DisplayHandle, frame_desc: FrameDesc) -> Result<Feed> {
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
        })
    }

    /// Has a frame keep its array's numbers for the probe. In a loop that is faster than the display, it keeps only
    /// those under the cursor.
    fn for_probe(&self, frame_desc: FrameDesc) -> FrameDesc {
        // A page may open after the last frame.
        let may_be_probed = self.has_window() || self.lasting.hub.is_some();
        let Some(handle) = self.handle.as_ref().filter(|_| may_be_probed) else { return frame_desc };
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

    /// Makes an array of zeros that the monitor draws with no copy, on the monitor's CUDA device or this one.
    pub fn shared_array(&mut self, element: Element, shape: &[usize], device: Option<usize>) -> Result<SharedArray> {
        SharedArray::new(self.handle(device.or(self.device()).or(Some(0)))?, element, shape)
    }

    /// Makes a shared array the newest frame. Points, which must be `f32`, are drawn from it until the next frame.
    pub fn show_shared(&mut self, array: &SharedArray, view: View, style: &Style) -> Result<()> {
        let desc = view.describe(array.element(), array.shape(), &array.strides())?;
        let handle = self.handle(None)?;
        ensure!(Arc::ptr_eq(&handle, &array.handle), ForeignResource, "the array belongs to another viewer";
            "show it there");
        ensure!(view != View::Points || desc.element == Element::F32, UnsupportedFormat,
            "shared points cannot be {:?}", desc.element; "make them 32-bit floats");
        let frame_desc = self.for_probe(FrameDesc::new(&desc, view, style)?);
        let buffer = array.buffer.clone();
        handle.call(move |display| display.show_shared(buffer, desc, frame_desc))?;
        self.feed = None;
        self.end_frame()
    }
}
