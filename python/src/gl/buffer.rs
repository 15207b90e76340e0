//! A buffer of the user's context.

use std::sync::Arc;

use cuglass::convert::Gatherer;
use cuglass::cudarc::driver::sys::CUstream;
use cuglass::gl::OpenGl;
use cuglass::{Element, Error, ErrorKind, LoanList, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{OnDevice, OnThread, as_slice};
use crate::buffer::{Lendable, Loan};
use crate::options::{self, name_of};
use crate::report::released;

#[derive(Default)]
struct State {
    /// Present inside a `with` block.
    loan: Option<cuglass::Loan<OpenGl, LoanList<OpenGl>>>,
    /// Loaded by the first write that needs it.
    gatherer: Option<Gatherer<OpenGl>>,
}

struct Array {
    adopted: OnThread<State>,
    element: Element,
    shape: Vec<usize>,
    device: usize,
}

fn not_lent() -> Error {
    Error::new(ErrorKind::OutOfTurn, "the buffer is not lent", "use it inside `with buffer.lend()`")
}

impl Lendable for Array {
    fn element(&self) -> Element {
        self.element
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn device(&self) -> usize {
        self.device
    }

    unsafe fn lend(&self, streams: &[CUstream]) -> Result<()> {
        self.adopted.with(|adopted| {
            let stream = adopted.gpu.stream()?.clone();
            let loan = adopted.gpu.begin_loan(&stream, adopted.object.clone())?;
            // SAFETY: the caller vouches for the streams, and passes them to `give_back`, which joins them.
            if let Err(error) = streams.iter().try_for_each(|&stream| unsafe { loan.fork(stream) }) {
                let _ = adopted.gpu.end_loan(loan);
                return Err(error);
            }
            adopted.extra.loan = Some(loan);
            Ok(())
        })
    }

    unsafe fn address_on(&self, stream: Option<CUstream>) -> Result<usize> {
        self.adopted.with(|adopted| {
            let loan = adopted.extra.loan.as_ref().ok_or_else(not_lent)?;
            // SAFETY: the caller vouches for the stream, and passes it to `give_back`, which joins it.
            stream.map(|stream| unsafe { loan.fork(stream) }).transpose()?;
            Ok(loan.lent()?.buffer_mut::<u8>(0)?.raw() as usize)
        })
    }

    unsafe fn give_back(&self, streams: &[CUstream]) -> Result<()> {
        self.adopted.with(|adopted| {
            let loan = adopted.extra.loan.take().ok_or_else(not_lent)?;
            // SAFETY: the caller vouches for the streams.
            let joined = streams.iter().try_for_each(|&stream| unsafe { loan.join(stream) });
            joined.and(adopted.gpu.end_loan(loan))
        })
    }
}

/// A buffer of the current OpenGL context, by its name, as an array of `dtype`, which is float32 unless it is given.
///
/// With no `shape`, it is one row of all the whole numbers that fit. Close it before the buffer is resized or deleted.
#[pyclass(frozen, module = "cuglass")]
pub struct GlBuffer(Arc<Array>);

#[pymethods]
impl GlBuffer {
    #[new]
    #[pyo3(signature = (name, shape=None, dtype=None))]
    fn new(py: Python<'_>, name: u32, shape: Option<Vec<usize>>, dtype: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let element = dtype.map_or(Ok(Element::F32), options::element)?;
        let mut found = (0, 0);
        let adopted = released(py, || {
            OnThread::new(|gpu, object| {
                // SAFETY: the manual asks for one object for a name, which is closed before that is deleted.
                let mut buffer = unsafe { gpu.adopt_buffer::<u8>(name) }?;
                found = (buffer.len() / element.bytes(), gpu.cuda_device()?.ordinal);
                object.push(&mut buffer);
                Ok(State::default())
            })
        })?;
        let (room, device) = found;
        let shape = shape.unwrap_or_else(|| vec![room]);
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        if !(1..=room).contains(&count) {
            return Err(PyValueError::new_err(format!(
                "the buffer has room for {room} of {}, and cannot have the shape {shape:?}\n\
                 help: check the dtype, and give a shape of 1 to {room} numbers",
                name_of(element)
            )));
        }
        Ok(Self(Arc::new(Array { adopted, element, shape, device })))
    }

    /// Its length along each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.shape)
    }

    /// The name of its numbers' type.
    #[getter]
    fn dtype(&self) -> &'static str {
        name_of(self.0.element)
    }

    /// Copies it to `out`, or to a new array of PyTorch's or else CuPy's, and gives that.
    #[pyo3(signature = (out=None))]
    fn read<'py>(&self, py: Python<'py>, out: Option<Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        let Array { adopted, element, shape, device } = &*self.0;
        let (out, mut array) = OnDevice::to_fill(py, out, (*element, shape), *device)?;
        let (memory, _) = array.locate();
        let array = &mut array;
        released(py, || {
            adopted.with(|adopted| {
                // SAFETY: the array is on this device, and `lend_for` keeps it until the stream has passed the copy.
                // The shape was checked against the buffer's size.
                adopted.lend_for(array, |stream, lent, _| unsafe {
                    let bytes = (memory.end - memory.start) as usize;
                    let from = lent.buffer::<u8>(0)?.raw();
                    as_slice(stream, from..from + bytes as u64, |from| {
                        as_slice(stream, memory, |to| Ok(stream.memcpy_dtod(from, to)?))
                    })
                })
            })
        })?;
        Ok(out)
    }

    /// Copies an array of its type and shape to it. Up to four axes can have any strides.
    fn write(&self, array: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = array.py();
        let Array { adopted, element, shape, device } = &*self.0;
        let mut array = OnDevice::new(array, *device)?;
        if array.imported.element != *element || array.imported.shape != *shape || shape.len() > 4 && !array.is_packed()
        {
            return Err(array.mismatch(*element, shape, ""));
        }
        let (memory, strided) = array.locate();
        let array = &mut array;
        released(py, || {
            adopted.with(|adopted| {
                if adopted.extra.gatherer.is_none() {
                    adopted.extra.gatherer = Some(Gatherer::new(&mut adopted.gpu)?);
                }
                // SAFETY: the array is on this device, and `lend_for` keeps it until the stream has passed the copy.
                // The buffer is lent to that stream.
                adopted.lend_for(array, |stream, lent, state| unsafe {
                    let gatherer = state.gatherer.as_ref().expect("it has just been loaded");
                    gatherer.gather(stream.cu_stream(), memory, &strided, &lent.buffer_mut::<u8>(0)?, 0)
                })
            })
        })
    }

    /// For a `with` block, in which any library's `from_dlpack` gives the buffer itself as an array. That array must
    /// not be used after the block.
    fn lend(&self) -> Loan {
        Loan(self.0.clone())
    }

    /// Gives the buffer up. Its context must be current, and no array that was lent from it may be left.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let remedy = "delete the loan, and each array that was made from it";
        released(py, || match Arc::strong_count(&self.0) {
            1 => self.0.adopted.close(),
            _ => Err(Error::new(ErrorKind::OutOfTurn, "an array still has the buffer's memory", remedy)),
        })
    }
}
