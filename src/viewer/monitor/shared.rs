//! An array that Vulkan draws from, and that another library borrows with no copy.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use parking_lot::Mutex;

use super::thread::{self, DisplayHandle};
use crate::error::{Error, Result, ensure, error};
use crate::viewer::packed_strides;
use crate::vulkan::{Buffer, Vulkan};
use crate::{Element, LoanList};

type Loan = crate::Loan<Vulkan, LoanList<Vulkan>>;

/// A packed array in memory that a [`Monitor`](super::Monitor) draws from. CUDA code may use it between
/// [`SharedArray::lend`] and [`SharedArray::give_back`]. The memory lasts as long as this value.
pub struct SharedArray {
    element: Element,
    shape: Vec<usize>,
    device: usize,
    /// Present while the array is lent. It is locked for the length of a hand-off.
    loan: Mutex<Option<Loan>>,
    /// The buffer, in the form that a loan takes.
    to_lend: LoanList<Vulkan>,
    pub(super) buffer: Arc<Buffer<u32>>,
    pub(super) handle: Arc<DisplayHandle>,
}

fn not_lent() -> Error {
    error!(OutOfTurn, "the array is not lent"; "lend it first")
}

impl SharedArray {
    pub(super) fn new(handle: Arc<DisplayHandle>, element: Element, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().fold(element.bytes(), |bytes, &size| bytes.saturating_mul(size));
        let (mut buffer, device) = handle.call(move |display| {
            let gpu = display.viewer.gpu();
            let mut buffer = gpu.buffer::<u32>(bytes.div_ceil(4))?;
            // CUDA maps the memory now, so that a failure comes here and not in the first frame.
            gpu.lend(&mut buffer, |_, _| Ok(()))?;
            Ok((buffer, gpu.cuda_device()?.ordinal))
        })?;
        let mut to_lend = LoanList::new();
        to_lend.push(&mut buffer);
        let buffer = Arc::new(buffer);
        Ok(Self { element, shape: shape.into(), device, loan: Mutex::new(None), to_lend, buffer, handle })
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
        packed_strides(&self.shape)
    }

    /// The number of its CUDA device.
    pub fn device(&self) -> usize {
        self.device
    }

    /// Hands the array to CUDA, for later work on these streams. The GPU keeps the order.
    ///
    /// # Safety
    /// The streams are alive, and in the device's primary context. Each that uses the array is passed to
    /// [`SharedArray::give_back`], or has finished with it before it is dropped.
    pub unsafe fn lend(&self, streams: &[CUstream]) -> Result<()> {
        thread::check_not_forked()?;
        let mut held = self.loan.lock();
        ensure!(held.is_none(), OutOfTurn, "the array is already lent"; "give it back first");
        let to_lend = self.to_lend.clone();
        let loan = self.handle.call(move |display| {
            let gpu = display.viewer.gpu();
            let stream = gpu.stream()?.clone();
            gpu.begin_loan(&stream, to_lend)
        })?;
        // SAFETY: the caller vouches for the streams, and passes them to `give_back`, which joins them.
        if let Err(error) = streams.iter().try_for_each(|&stream| unsafe { loan.fork(stream) }) {
            let _ = self.end_loan(loan);
            return Err(error);
        }
        *held = Some(loan);
        Ok(())
    }

    /// The device address, for later work on one more stream. It is an error unless the array is lent.
    ///
    /// # Safety
    /// The stream is as [`SharedArray::lend`] requires.
    pub unsafe fn address_on(&self, stream: Option<CUstream>) -> Result<usize> {
        thread::check_not_forked()?;
        let held = self.loan.lock();
        let loan = held.as_ref().ok_or_else(not_lent)?;
        if let Some(stream) = stream {
            // SAFETY: the caller vouches for the stream, and passes it to `give_back`, which joins it.
            unsafe { loan.fork(stream) }?;
        }
        Ok(loan.lent()?.buffer_mut::<u32>(0)?.raw() as usize)
    }

    /// Takes the array back, after the work so far on these streams.
    ///
    /// # Safety
    /// The streams are alive, and in the device's primary context. No other stream is using the array, and none will
    /// until it is next lent.
    pub unsafe fn give_back(&self, streams: &[CUstream]) -> Result<()> {
        thread::check_not_forked()?;
        let mut held = self.loan.lock();
        let loan = held.take().ok_or_else(not_lent)?;
        // SAFETY: the caller vouches for the streams.
        let joined = streams.iter().try_for_each(|&stream| unsafe { loan.join(stream) });
        joined.and(self.end_loan(loan))
    }

    fn end_loan(&self, loan: Loan) -> Result<()> {
        self.handle.call(move |display| display.viewer.gpu().end_loan(loan))
    }
}

impl Drop for SharedArray {
    fn drop(&mut self) {
        if thread::is_forked() {
            std::mem::forget((self.buffer.clone(), self.loan.get_mut().take()));
        } else if self.loan.get_mut().is_some() {
            // SAFETY: the default stream is always alive, and it follows every stream that is not non-blocking.
            let _ = unsafe { self.give_back(&[std::ptr::null_mut()]) };
        }
    }
}
