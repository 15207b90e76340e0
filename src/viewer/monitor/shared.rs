//! An array that Vulkan draws from, and that another library borrows with no copy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::CUstream;
use parking_lot::{Mutex, MutexGuard};

use super::thread::{self, DisplayHandle};
use crate::Element;
use crate::bridge::Graphics;
use crate::cuda::{Context, Event};
use crate::error::{Result, ensure};
use crate::kernel::args::{Access, Resource, Use};
use crate::vulkan::{Bridge, Buffer};

pub(super) struct SharedBuffer {
    pub words: Buffer<u32>,
    /// Changed only on the display thread.
    lent: AtomicBool,
}

impl SharedBuffer {
    pub fn is_lent(&self) -> bool {
        self.lent.load(Ordering::Relaxed)
    }

    /// One half of a hand-off.
    fn set_lent(&self, gpu: &mut Bridge, lent: bool) -> Result<()> {
        let uses: [Use<Bridge>; 1] = [(Resource::Buffer(self.words.inner.clone()), Access::ReadWrite)];
        let _current = gpu.link()?.context.enter()?;
        let done = if lent { gpu.give(&uses) } else { gpu.take_back(&uses, true, None) };
        self.lent.store(lent && done.is_ok(), Ordering::Relaxed);
        done
    }
}

/// A packed array in memory that a [`Monitor`](super::Monitor) draws from. CUDA code may use it between
/// [`SharedArray::lend`] and [`SharedArray::give_back`]. The memory lasts as long as this value.
pub struct SharedArray {
    element: Element,
    shape: Vec<usize>,
    address: usize,
    /// Locked for the length of a hand-off.
    order_event: Mutex<Event>,
    context: Arc<Context>,
    pub(super) buffer: Arc<SharedBuffer>,
    pub(super) handle: Arc<DisplayHandle>,
}

impl SharedArray {
    pub(super) fn new(handle: Arc<DisplayHandle>, element: Element, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().fold(element.bytes(), |bytes, &size| bytes.saturating_mul(size));
        let (words, address, context) = handle.call(move |display| {
            let gpu = display.viewer.gpu();
            let (words, link) = (gpu.buffer::<u32>(bytes.div_ceil(4))?, gpu.link()?);
            let address = words.inner.cuda(link)?.address() as usize;
            Ok((words, address, link.context.clone()))
        })?;
        let (buffer, order_event) =
            (Arc::new(SharedBuffer { words, lent: false.into() }), Mutex::new(Event::new(&context)?));
        Ok(Self { element, shape: shape.into(), address, order_event, context, buffer, handle })
    }

    /// The type of its numbers.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its length along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Elements from one index to the next, along each axis.
    pub fn strides(&self) -> Vec<isize> {
        (1..=self.shape.len()).map(|axis| self.shape[axis..].iter().product::<usize>() as isize).collect()
    }

    /// The number of its CUDA device.
    pub fn device(&self) -> usize {
        self.context.device.ordinal
    }

    /// Hands the array to CUDA, for later work on these streams. The GPU keeps the order.
    ///
    /// # Safety
    /// The streams are alive, and in the device's primary context.
    pub unsafe fn lend(&self, streams: &[CUstream]) -> Result<()> {
        let (order_event, buffer) = (self.order_event.lock(), self.buffer.clone());
        ensure!(!buffer.is_lent(), RouteUnavailable, "the array is already lent"; "give it back first");
        self.handle.call(move |display| buffer.set_lent(display.viewer.gpu(), true))?;
        // SAFETY: promised by the caller.
        let joined = streams.iter().try_for_each(|&theirs| unsafe { order_event.order(self.own_stream(), theirs) });
        joined.inspect_err(|_| drop(self.take_back()))
    }

    /// The device address, for later work on one more stream. It is an error unless the array is lent.
    ///
    /// # Safety
    /// As for [`SharedArray::lend`].
    pub unsafe fn address_on(&self, stream: Option<CUstream>) -> Result<usize> {
        let order_event = self.lock_lent()?;
        // SAFETY: promised by the caller.
        stream.map_or(Ok(()), |theirs| unsafe { order_event.order(self.own_stream(), theirs) }).map(|()| self.address)
    }

    /// Takes the array back, after the work so far on these streams.
    ///
    /// # Safety
    /// As for [`SharedArray::lend`]. No other stream is using the array, and none will until it is next lent.
    pub unsafe fn give_back(&self, streams: &[CUstream]) -> Result<()> {
        let order_event = self.lock_lent()?;
        // SAFETY: promised by the caller.
        let joined = streams.iter().try_for_each(|&theirs| unsafe { order_event.order(theirs, self.own_stream()) });
        joined.and(self.take_back())
    }

    fn lock_lent(&self) -> Result<MutexGuard<'_, Event>> {
        thread::check_not_forked()?;
        let order_event = self.order_event.lock();
        ensure!(self.buffer.is_lent(), RouteUnavailable, "the array is not lent"; "lend it first");
        Ok(order_event)
    }

    fn own_stream(&self) -> CUstream {
        self.context.stream().cu_stream()
    }

    fn take_back(&self) -> Result<()> {
        let buffer = self.buffer.clone();
        self.handle.call(move |display| buffer.set_lent(display.viewer.gpu(), false))
    }
}

impl Drop for SharedArray {
    fn drop(&mut self) {
        if thread::is_forked() {
            std::mem::forget(self.buffer.clone());
        } else if self.buffer.is_lent() {
            // SAFETY: the default stream is always alive, and it follows every stream that is not non-blocking.
            let _ = unsafe { self.give_back(&[std::ptr::null_mut()]) };
        }
    }
}
