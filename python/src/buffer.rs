//! A shared buffer, and its loan to an array library.

use std::sync::Arc;

use cuglass::Element;
use cuglass::cudarc::driver::sys::CUstream;
use cuglass::viewer::SharedArray;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::{CudaStreamRequest, ExportRequest};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::interface;
use crate::libraries::{DEFAULT_STREAM, current_streams};
use crate::options::{ELEMENTS, data_type};
use crate::report::released;

/// A packed array that graphics owns, with the calls of [`SharedArray`] for lending it.
pub trait Lendable: Send + Sync {
    fn element(&self) -> Element;
    fn shape(&self) -> &[usize];
    fn device(&self) -> usize;
    /// # Safety
    /// As for [`SharedArray::lend`].
    unsafe fn lend(&self, streams: &[CUstream]) -> cuglass::Result<()>;
    /// # Safety
    /// As for [`SharedArray::address_on`].
    unsafe fn address_on(&self, stream: Option<CUstream>) -> cuglass::Result<usize>;
    /// # Safety
    /// As for [`SharedArray::give_back`].
    unsafe fn give_back(&self, streams: &[CUstream]) -> cuglass::Result<()>;
}

impl Lendable for SharedArray {
    fn element(&self) -> Element {
        self.element()
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn device(&self) -> usize {
        self.device()
    }

    unsafe fn lend(&self, streams: &[CUstream]) -> cuglass::Result<()> {
        // SAFETY: this function has the same contract.
        unsafe { self.lend(streams) }
    }

    unsafe fn address_on(&self, stream: Option<CUstream>) -> cuglass::Result<usize> {
        // SAFETY: this function has the same contract.
        unsafe { self.address_on(stream) }
    }

    unsafe fn give_back(&self, streams: &[CUstream]) -> cuglass::Result<()> {
        // SAFETY: this function has the same contract.
        unsafe { self.give_back(streams) }
    }
}

/// Memory that a viewer draws from with no copy. `Viewer.buffer` makes one.
#[pyclass(frozen, module = "cuglass")]
pub struct Buffer(pub Arc<SharedArray>);

#[pymethods]
impl Buffer {
    /// Its length along each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// For a `with` block, in which any library's `from_dlpack`, or Numba's `as_cuda_array`, gives the buffer as an
    /// array.
    fn lend(&self) -> Loan {
        Loan(self.0.clone())
    }
}

/// A buffer, for the length of a `with` block. Work on it goes on the streams that are current at the block's ends.
#[pyclass(frozen, module = "cuglass")]
pub struct Loan(pub Arc<dyn Lendable>);

impl Loan {
    fn on_current_streams(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&[CUstream]) -> cuglass::Result<()> + Send,
    ) -> PyResult<()> {
        let streams = current_streams(py, self.0.device())?;
        released(py, || call(&Vec::from_iter(streams.into_iter().map(|stream| stream as CUstream))))
    }

    fn export<M: ManagedTensorBase>(&self, address: usize) -> PyResult<Managed<M>> {
        let shape: Vec<_> = self.0.shape().iter().map(|&size| size as i64).collect();
        let mut tensor = Dynamic::compact(&shape[..])
            .initialize_as::<M>(Box::new(self.0.clone()))
            .map_err(|cause| PyBufferError::new_err(cause.to_string()))?;
        tensor.set_device(DLDevice::cuda(self.0.device() as i32)).set_data(address as _);
        for (element, _, code) in ELEMENTS.into_iter().filter(|(element, ..)| *element == self.0.element()) {
            tensor.set_dtype(data_type(element, code));
        }
        // SAFETY: the tensor describes the array, and keeps it alive.
        Ok(unsafe { tensor.finish() })
    }
}

#[pymethods]
impl Loan {
    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        let loan = this.get();
        // SAFETY: a library keeps its current stream alive, and in the primary context.
        loan.on_current_streams(this.py(), |streams| unsafe { loan.0.lend(streams) })?;
        Ok(this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: Bound<'_, PyTuple>) -> PyResult<()> {
        // SAFETY: the streams are the frameworks' current ones, which are alive. A later use of a viewer's buffer can
        // only tear a frame, since its memory stays. The manual forbids one of an OpenGL buffer.
        self.on_current_streams(py, |streams| unsafe { self.0.give_back(streams) })
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        interface::describe(py, &*self.0)
    }

    fn __dlpack_device__(&self) -> (u32, usize) {
        (DLDeviceType::CUDA.0, self.0.device())
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(stream.as_ref(), max_version, dl_device, copy)?;
        let stream = match request.cuda_stream()? {
            CudaStreamRequest::NoSync => None,
            CudaStreamRequest::Omitted | CudaStreamRequest::LegacyDefault => Some(DEFAULT_STREAM),
            CudaStreamRequest::PerThreadDefault => Some(2),
            CudaStreamRequest::Pointer(stream) => Some(stream),
        };
        // SAFETY: DLPack has the consumer name a live stream on the array's device.
        let address = released(py, || unsafe { self.0.address_on(stream.map(|stream| stream as CUstream)) })?;
        let device = DLDevice::cuda(self.0.device() as i32);
        request.export_zero_copy(py, device, DlpackFlags::empty(), || self.export(address), || self.export(address))
    }
}
