//! Taking an array through DLPack, with the stream that it lives on.

use std::ffi::c_void;

use cuglass::Element;
use cuglass::viewer::{Place, RawArray};
use dlpark::AllocationDeleter;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportRequest, StreamArg};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::options::{ELEMENTS, data_type};

/// The default stream, which every stream follows unless it is non-blocking.
pub const DEFAULT_STREAM: usize = 0;

/// A module, if the program has imported it.
pub fn loaded<'py>(py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    let modules = py.import(intern!(py, "sys"))?.getattr(intern!(py, "modules"))?;
    Ok(modules.cast::<PyDict>()?.get_item(name)?.filter(|module| !module.is_none()))
}

/// A library, if the array is of its class.
fn library_of<'py>(array: &Bound<'py, PyAny>, name: &str, class: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    match loaded(array.py(), name)? {
        Some(library) if array.is_instance(&library.getattr(class)?)? => Ok(Some(library)),
        _ => Ok(None),
    }
}

fn torch_stream<'py>(torch: &Bound<'py, PyAny>, device: usize) -> PyResult<Bound<'py, PyAny>> {
    torch.getattr(intern!(torch.py(), "cuda"))?.call_method1(intern!(torch.py(), "current_stream"), (device,))
}

fn cupy_stream(cupy: &Bound<'_, PyAny>, device: usize) -> PyResult<usize> {
    cupy.getattr("cuda")?.call_method1("get_current_stream", (device,))?.getattr("ptr")?.extract()
}

/// The default stream, and the current one of each library that the program uses.
pub fn current_streams(py: Python<'_>, device: usize) -> PyResult<Vec<usize>> {
    let mut streams = vec![DEFAULT_STREAM];
    if let Some(torch) = loaded(py, "torch")?
        && torch.getattr("cuda")?.call_method0("is_available")?.is_truthy()?
    {
        streams.push(torch_stream(&torch, device)?.getattr("cuda_stream")?.extract()?);
    }
    streams.extend(loaded(py, "cupy")?.map(|cupy| cupy_stream(&cupy, device)).transpose()?);
    streams.dedup();
    Ok(streams)
}

struct Stream(usize);

// SAFETY: the stream is the default one, or the current one of the array's own library.
unsafe impl DlpackStream for Stream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(self.0 as *mut c_void))
    }

    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        Ok(producer as usize == self.0)
    }
}

/// An array, kept alive by `owner`.
pub struct Imported {
    /// The CUDA device and stream, or `None` on the host.
    pub cuda: Option<(usize, usize)>,
    /// Whether its library frees memory in the order of that stream, so that it need not be kept.
    pub is_stream_ordered: bool,
    address: usize,
    element: Element,
    shape: Vec<usize>,
    strides: Vec<isize>,
    pub owner: Option<AllocationDeleter>,
}

impl Imported {
    pub fn raw(&self) -> RawArray<'_> {
        let place = self.cuda.map_or(Place::Host, |(device, stream)| Place::Cuda { device, stream: stream as _ });
        RawArray { place, address: self.address, element: self.element, shape: &self.shape, strides: &self.strides }
    }
}

fn wrong_type(array: &Bound<'_, PyAny>) -> PyErr {
    let name = array.getattr("dtype").and_then(|name| name.str()).map_or("this type".into(), |name| name.to_string());
    let names = ELEMENTS.map(|(_, name, _)| name).join(", ");
    PyTypeError::new_err(format!("an array of {name} cannot be shown\nhelp: convert it to one of {names}"))
}

pub fn import(array: &Bound<'_, PyAny>) -> PyResult<Imported> {
    let py = array.py();
    if !array.hasattr(intern!(py, "__dlpack_device__"))? {
        return Err(PyTypeError::new_err(format!(
            "an object of type {} is not an array\nhelp: pass one from PyTorch, CuPy, JAX or NumPy, or any other with __dlpack__",
            array.get_type().name()?
        )));
    }
    let (torch, mut array) = (library_of(array, "torch", "Tensor")?, array.clone());
    if torch.is_some() {
        // DLPack carries neither a gradient nor a pending negation.
        array = array.call_method0(intern!(py, "detach"))?.call_method0(intern!(py, "resolve_neg"))?;
        let device = array.getattr(intern!(py, "device"))?;
        if !matches!(&*device.getattr(intern!(py, "type"))?.extract::<String>()?, "cpu" | "cuda") {
            return Err(wrong_device(device));
        }
    }
    let request = ImportRequest::new(array.as_borrowed())?;
    let DLDevice { device_type, device_id } = request.device()?;
    let (device, mut is_stream_ordered) = (device_id as usize, true);
    let stream = match (device_type, &torch) {
        (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => None,
        (DLDeviceType::CUDA, Some(torch)) => {
            let stream = torch_stream(torch, device)?;
            // This matters where the tensor was allocated on another stream.
            array.call_method1(intern!(py, "record_stream"), (&stream,))?;
            Some(stream.getattr(intern!(py, "cuda_stream"))?.extract()?)
        }
        (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, _) => {
            let cupy = library_of(&array, "cupy", "ndarray")?;
            is_stream_ordered = cupy.is_some();
            Some(cupy.map_or(Ok(DEFAULT_STREAM), |cupy| cupy_stream(&cupy, device))?)
        }
        _ => return Err(wrong_device(format_args!("DLPack device type {}", device_type.0))),
    };
    let tensor = match request.import(stream.map(Stream).as_ref().map(|stream| stream as _), None) {
        // NumPy exports nothing in the other byte order or at uneven strides, and before 2.1 nothing read-only.
        Err(error)
            if error.is_instance_of::<PyBufferError>(py) && library_of(&array, "numpy", "ndarray")?.is_some() =>
        {
            let native = array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
            let copy = array.call_method1("astype", (native,))?;
            dlpark::python::from_dlpack(copy.as_borrowed(), None, None).map_err(|_| wrong_type(&array))?
        }
        imported => imported?,
    };
    let invalid =
        |cause: dlpark::tensor::Error| PyValueError::new_err(format!("the array is not valid DLPack: {cause}"));
    let view = tensor.validate().map_err(invalid)?;
    let known = ELEMENTS.into_iter().find(|&(element, _, code)| view.dtype().matches(data_type(element, code)));
    let element = known.ok_or_else(|| wrong_type(&array))?.0;
    // CuPy 14 divides a negative stride by the element's size as if both were unsigned. This undoes that.
    let signed = |&stride: &i64| (stride as isize).wrapping_mul(element.bytes() as isize) / element.bytes() as isize;
    Ok(Imported {
        cuda: stream.map(|stream| (device, stream)),
        is_stream_ordered,
        address: view.data_ptr().expose_provenance() + view.byte_offset() as usize,
        element,
        shape: view.shape().iter().map(|&size| size as usize).collect(),
        strides: view.strides_or_compact().map_err(invalid)?.iter().map(signed).collect(),
        owner: Some(tensor.into_deleter()),
    })
}

fn wrong_device(device: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("an array on {device} cannot be shown\nhelp: move it to a CUDA device or the CPU"))
}
