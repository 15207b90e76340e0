//! Textures and buffers of the OpenGL context that is current, for moderngl, pyglet and PyOpenGL.

mod buffer;
mod texture;

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use cuglass::convert::Strided;
use cuglass::cuda::Restore;
use cuglass::cudarc::driver::sys::CUstream;
use cuglass::cudarc::driver::{CudaEvent, CudaSlice, CudaStream};
use cuglass::gl::{self, Bridge, OpenGl, Options, Sharing};
use cuglass::viewer::packed_strides;
use cuglass::{Element, Error, ErrorKind, LentList, LoanList, Result};
use parking_lot::Mutex;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

pub use self::buffer::GlBuffer;
pub use self::texture::GlTexture;
use crate::import::{Imported, import};
use crate::libraries::{library_of, loaded};
use crate::options::name_of;

/// One adopted object, with a bridge of its own and whatever else its kind needs.
struct Adopted<T> {
    extra: T,
    object: LoanList<OpenGl>,
    /// The last array whose library would not keep it for a stream, with the end of the work on it.
    in_use: Option<(CudaEvent, Box<dyn Send>)>,
    gpu: Bridge,
}

/// An object that only the thread which made it can reach, though Python may pass it to any.
struct OnThread<T> {
    thread: ThreadId,
    /// `None` once it is closed.
    adopted: ManuallyDrop<Mutex<Option<Adopted<T>>>>,
}

// SAFETY: the contents are used and dropped only on the thread that made them.
unsafe impl<T> Send for OnThread<T> {}
// SAFETY: the contents are used and dropped only on the thread that made them.
unsafe impl<T> Sync for OnThread<T> {}

impl<T> OnThread<T> {
    /// Attaches to the current context. `adopt` puts the object in the list, and gives the rest of its state.
    fn new(adopt: impl FnOnce(&mut Bridge, &mut LoanList<OpenGl>) -> Result<T>) -> Result<Self> {
        let options = Options { sharing: Some(Sharing::Registered), ..Default::default() };
        // SAFETY: the loader is the current context's. The manual asks that an object is closed before its context is
        // destroyed or its name is deleted. Every slice is used on this one stream, so none needs cudarc's events.
        let mut gpu = unsafe {
            let stream = gl::cuda_device(gl::get_proc_address)?.new_stream()?;
            stream.context().disable_event_tracking();
            Bridge::attach_with(gl::get_proc_address, stream, options)
        }?;
        let mut object = LoanList::new();
        let extra = adopt(&mut gpu, &mut object)?;
        let adopted = Adopted { extra, object, in_use: None, gpu };
        Ok(Self { thread: thread::current().id(), adopted: ManuallyDrop::new(Mutex::new(Some(adopted))) })
    }

    fn lock(&self) -> Result<parking_lot::MutexGuard<'_, Option<Adopted<T>>>> {
        match thread::current().id() == self.thread {
            true => Ok(self.adopted.lock()),
            false => Err(Error::new(
                ErrorKind::NoContext,
                "the object was made on another thread",
                "use it on that thread, with its OpenGL context current",
            )),
        }
    }

    fn with<R>(&self, work: impl FnOnce(&mut Adopted<T>) -> Result<R>) -> Result<R> {
        let closed = || Error::new(ErrorKind::OutOfTurn, "the object has been closed", "make a new one from its name");
        let _restore = Restore::current()?;
        work(self.lock()?.as_mut().ok_or_else(closed)?)
    }

    /// Gives the object up, so that OpenGL may reallocate or delete it.
    fn close(&self) -> Result<()> {
        let _restore = Restore::current()?;
        self.lock()?.take();
        Ok(())
    }
}

impl<T> Drop for OnThread<T> {
    /// On another thread, the registration is left to go with the context.
    fn drop(&mut self) {
        if thread::current().id() == self.thread {
            let _restore = Restore::current();
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.adopted) };
        }
    }
}

impl<T> Adopted<T> {
    /// Waits until the last array that is kept has been read or written.
    fn release_array(&mut self) -> Result<()> {
        if let Some((done, _)) = &self.in_use {
            done.synchronize()?;
        }
        self.in_use = None;
        Ok(())
    }

    /// Lends the object for work on an array. The bridge's stream runs that work in the order of the array's.
    fn lend_for(
        &mut self,
        array: &mut OnDevice,
        work: impl FnOnce(&Arc<CudaStream>, LentList<'_, OpenGl>, &T) -> Result<()>,
    ) -> Result<()> {
        self.release_array()?;
        let stream = self.gpu.stream()?.clone();
        let loan = self.gpu.begin_loan(&stream, self.object.clone())?;
        let theirs = array.stream as CUstream;
        // SAFETY: the array's library keeps its stream alive, on the device that has been checked. That stream only
        // waits, and does no work on the object.
        let worked = unsafe { loan.join(theirs) }.and_then(|()| {
            let worked = work(&stream, loan.lent()?, &self.extra);
            // SAFETY: as for the join.
            worked.and(unsafe { loan.fork(theirs) })
        });
        let ended = self.gpu.end_loan(loan);
        if let Some(owner) = array.imported.owner.take_if(|_| !array.imported.is_stream_ordered) {
            let owner = ManuallyDrop::new(owner);
            self.in_use = Some((stream.record_event(None)?, ManuallyDrop::into_inner(owner)));
        }
        worked.and(ended)
    }
}

impl<T> Drop for Adopted<T> {
    fn drop(&mut self) {
        if self.release_array().is_err() {
            std::mem::forget(self.in_use.take());
        }
    }
}

/// An array on an object's device.
struct OnDevice {
    imported: Imported,
    stream: usize,
}

impl OnDevice {
    fn new(array: &Bound<'_, PyAny>, device: usize) -> PyResult<Self> {
        let imported = import(array)?;
        match imported.cuda {
            Some((theirs, stream)) if theirs == device => Ok(Self { imported, stream }),
            _ => Err(PyValueError::new_err(format!(
                "the array is not on CUDA device {device}, which the OpenGL context draws on\nhelp: move it there"
            ))),
        }
    }

    /// The array that a read fills: the one that is given, or else a new one from PyTorch or CuPy.
    fn to_fill<'py>(
        py: Python<'py>,
        out: Option<Bound<'py, PyAny>>,
        (element, shape): (Element, &[usize]),
        device: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Self)> {
        let out = out.map_or_else(|| empty(py, element, shape, device), Ok)?;
        if library_of(&out, "jax", "Array")?.is_some() {
            return Err(PyTypeError::new_err("a JAX array cannot be written\nhelp: read into PyTorch's or CuPy's"));
        }
        let array = Self::new(&out, device)?;
        match array.imported.element == element && array.imported.shape == shape && array.is_packed() {
            true => Ok((out, array)),
            false => Err(array.mismatch(element, shape, ", with no gaps")),
        }
    }

    fn is_packed(&self) -> bool {
        let Imported { shape, strides, .. } = &self.imported;
        shape.iter().zip(strides).zip(packed_strides(shape)).all(|((&size, &own), packed)| size == 1 || own == packed)
    }

    /// The error for an array that should have had this type and shape.
    fn mismatch(&self, element: Element, shape: &[usize], more: &str) -> PyErr {
        let [own, wanted] = [self.imported.element, element].map(name_of);
        PyValueError::new_err(format!(
            "the array has {own} in the shape {:?}, and the OpenGL object {wanted} in {shape:?}\n\
             help: give an array of that type and shape{more}",
            self.imported.shape
        ))
    }

    /// The addresses that it lies within, and its place there. It has been checked against its object's shape, so its
    /// sizes fit, and with more than four axes it is a buffer's and has no gaps.
    fn locate(&self) -> (Range<u64>, Strided) {
        let Imported { address, element, shape, strides, .. } = &self.imported;
        let mut array = Strided { element: *element, offset: 0, shape: [1; 4], strides: [1; 4] };
        if shape.len() > 4 {
            array.shape[0] = shape.iter().product::<usize>() as u32;
        } else {
            for axis in 0..shape.len() {
                array.shape[axis] = shape[axis] as u32;
                array.strides[axis] = strides[axis];
            }
        }
        let memory = array.place_at(*address);
        (memory.start as u64..memory.end as u64, array)
    }
}

/// Calls `work` with memory that another library owns, as one of cudarc's slices.
///
/// # Safety
/// The memory is in the stream's context, and stays valid until the stream has passed that work.
unsafe fn as_slice(
    stream: &Arc<CudaStream>,
    memory: Range<u64>,
    work: impl FnOnce(&mut CudaSlice<u8>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller vouches for the memory, and the slice is never dropped, which would free it.
    let mut slice =
        ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(memory.start, (memory.end - memory.start) as usize) });
    let worked = work(&mut slice);
    ManuallyDrop::into_inner(slice).leak();
    worked
}

fn empty<'py>(py: Python<'py>, element: Element, shape: &[usize], device: usize) -> PyResult<Bound<'py, PyAny>> {
    let shape = (PyTuple::new(py, shape)?,);
    let options = PyDict::new(py);
    if let Some(torch) = loaded(py, "torch")? {
        options.set_item("dtype", torch.getattr(name_of(element))?)?;
        options.set_item("device", device)?;
        return torch.call_method("empty", shape, Some(&options));
    }
    let cupy = loaded(py, "cupy")?.ok_or_else(|| {
        PyTypeError::new_err("there is no library to make the array\nhelp: import PyTorch or CuPy, or give `out`")
    })?;
    options.set_item("dtype", name_of(element))?;
    cupy.call_method("empty", shape, Some(&options))
}
