//! An array that Vulkan draws from, and that another library borrows with no copy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::CUstream;
use parking_lot::{Mutex, MutexGuard};

use super::thread::{self, Remote};
use crate::Element;
use crate::bridge::Graphics;
use crate::cuda::{Context, Marker};
use crate::error::{Result, ensure};
use crate::kernel::args::{Access, Resource, Use};
use crate::vulkan::{Bridge, Buffer};

pub(super) struct Loanable {
    pub words: Buffer<u32>,
    /// Changed only on the display thread.
    lent: AtomicBool,
}

impl Loanable {
    pub fn is_lent(&self) -> bool {
        self.lent.load(Ordering::Relaxed)
    }

    /// One half of a hand-off.
    fn set_lent(&self, gpu: &mut Bridge, lent: bool) -> Result<()> {
        let uses: [Use<Bridge>; 1] = [(Resource::Buffer(self.words.core.clone()), Access::ReadWrite)];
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
    joint: Mutex<Marker>,
    context: Arc<Context>,
    pub(super) buffer: Arc<Loanable>,
    pub(super) remote: Arc<Remote>,
}

impl SharedArray {
    pub(super) fn new(remote: Arc<Remote>, element: Element, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().fold(element.bytes(), |bytes, &size| bytes.saturating_mul(size));
        let (words, address, context) = remote.call(move |live| {
            let gpu = live.viewer.gpu();
            let (words, link) = (gpu.buffer::<u32>(bytes.div_ceil(4))?, gpu.link()?);
            let address = words.core.cuda(link)?.address() as usize;
            Ok((words, address, link.context.clone()))
        })?;
        let (buffer, joint) = (Arc::new(Loanable { words, lent: false.into() }), Mutex::new(Marker::new(&context)?));
        Ok(Self { element, shape: shape.into(), address, joint, context, buffer, remote })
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
        let (joint, buffer) = (self.joint.lock(), self.buffer.clone());
        ensure!(!buffer.is_lent(), RouteUnavailable, "the array is already lent"; "give it back first");
        self.remote.call(move |live| buffer.set_lent(live.viewer.gpu(), true))?;
        // SAFETY: promised by the caller.
        let joined = streams.iter().try_for_each(|&theirs| unsafe { joint.order(self.own_stream(), theirs) });
        joined.inspect_err(|_| drop(self.take_back()))
    }

    /// The device address, for later work on one more stream. It is an error unless the array is lent.
    ///
    /// # Safety
    /// As for [`SharedArray::lend`].
    pub unsafe fn address_on(&self, stream: Option<CUstream>) -> Result<usize> {
        let joint = self.lock_lent()?;
        // SAFETY: promised by the caller.
        stream.map_or(Ok(()), |theirs| unsafe { joint.order(self.own_stream(), theirs) }).map(|()| self.address)
    }

    /// Takes the array back, after the work so far on these streams.
    ///
    /// # Safety
    /// As for [`SharedArray::lend`]. No other stream is using the array, and none will until it is next lent.
    pub unsafe fn give_back(&self, streams: &[CUstream]) -> Result<()> {
        let joint = self.lock_lent()?;
        // SAFETY: promised by the caller.
        let joined = streams.iter().try_for_each(|&theirs| unsafe { joint.order(theirs, self.own_stream()) });
        joined.and(self.take_back())
    }

    fn lock_lent(&self) -> Result<MutexGuard<'_, Marker>> {
        thread::check_not_forked()?;
        let joint = self.joint.lock();
        ensure!(self.buffer.is_lent(), RouteUnavailable, "the array is not lent"; "lend it first");
        Ok(joint)
    }

    fn own_stream(&self) -> CUstream {
        self.context.stream().cu_stream()
    }

    fn take_back(&self) -> Result<()> {
        let buffer = self.buffer.clone();
        self.remote.call(move |live| buffer.set_lent(live.viewer.gpu(), false))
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
