//! Taking an array from another library, with the stream that it lives on.

use std::ffi::c_void;

use cuglass::Element;
use cuglass::viewer::{MaskedArray, Place, RawArray};
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportRequest, ImportedDlpack, StreamArg, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::buffer::Buffer;
use crate::interface;
use crate::libraries::{DEFAULT_STREAM, cupy_stream, jax_copy, library_of, torch_stream};
use crate::options::{ELEMENTS, data_type};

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
    pub address: usize,
    pub element: Element,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub owner: Option<Box<dyn Send>>,
    /// A NumPy array's mask.
    pub mask: Option<Box<Imported>>,
}

impl Imported {
    pub fn masked(&self) -> MaskedArray<'_> {
        MaskedArray { array: self.raw(), mask: self.mask.as_ref().map(|mask| mask.raw()) }
    }

    fn raw(&self) -> RawArray<'_> {
        let place = self.cuda.map_or(Place::Host, |(device, stream)| Place::Cuda { device, stream: stream as _ });
        RawArray { place, address: self.address, element: self.element, shape: &self.shape, strides: &self.strides }
    }
}

pub fn wrong_type(array: &Bound<'_, PyAny>) -> PyErr {
    let name = array.getattr("dtype").and_then(|name| name.str()).map_or("this type".into(), |name| name.to_string());
    let names = ELEMENTS.map(|(_, name, _)| name).join(", ");
    PyTypeError::new_err(format!("an array of {name} cannot be shown\nhelp: convert it to one of {names}"))
}

/// One array, or each of a list or tuple.
pub fn import_all(arrays: &Bound<'_, PyAny>) -> PyResult<Vec<Imported>> {
    match arrays.is_instance_of::<PyList>() || arrays.is_instance_of::<PyTuple>() {
        true => arrays.try_iter()?.map(|array| import(&array?)).collect(),
        false => Ok(vec![import(arrays)?]),
    }
}

pub fn import(array: &Bound<'_, PyAny>) -> PyResult<Imported> {
    let py = array.py();
    if let Some(masked) = library_of(array, "numpy.ma", "MaskedArray")? {
        let data = import_dlpack(&masked.call_method1("getdata", (array,))?)?;
        let mask = import_dlpack(&masked.call_method1("getmaskarray", (array,))?)?;
        return Ok(Imported { mask: Some(Box::new(mask)), ..data });
    }
    if array.hasattr(intern!(py, "__dlpack_device__"))? {
        return import_dlpack(array);
    }
    match array.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
        Some(description) => interface::import(array, &description),
        None if array.is_instance_of::<Buffer>() => Err(PyTypeError::new_err(
            "a buffer cannot be shown with other arrays, or by imshow\nhelp: give it alone to its viewer, or lend it \
             and show what from_dlpack gives",
        )),
        None => Err(PyTypeError::new_err(format!(
            "an object of type {} is not an array\nhelp: pass one from PyTorch, CuPy, JAX or NumPy, or any other with \
             __dlpack__ or __cuda_array_interface__",
            array.get_type().name()?
        ))),
    }
}

/// Has an array's library export it, for reading on this stream or on the host.
fn export(array: &Bound<'_, PyAny>, request: ImportRequest<'_>, stream: Option<usize>) -> PyResult<ImportedDlpack> {
    let py = array.py();
    match request.import(stream.map(Stream).as_ref().map(|stream| stream as _), None) {
        // NumPy exports nothing in the other byte order or at uneven strides, and before 2.1 nothing read-only.
        Err(error) if error.is_instance_of::<PyBufferError>(py) && library_of(array, "numpy", "ndarray")?.is_some() => {
            let native = array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
            let copy = array.call_method1("astype", (native,))?;
            from_dlpack(copy.as_borrowed(), None, None).map_err(|_| wrong_type(array))
        }
        // Before DLPack 1.0, `__dlpack__` took only a stream.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            let arguments = PyDict::new(py);
            arguments.set_item("stream", stream.map(interface::stream_number))?;
            from_dlpack(array.call_method("__dlpack__", (), Some(&arguments))?.as_borrowed(), None, None)
        }
        exported => exported,
    }
}

fn import_dlpack(array: &Bound<'_, PyAny>) -> PyResult<Imported> {
    let py = array.py();
    let torch = library_of(array, "torch", "Tensor")?;
    let mut array = array.clone();
    if torch.is_some() {
        // DLPack carries neither a gradient nor a pending negation or conjugation.
        if array.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
            array = array.call_method0(intern!(py, "detach"))?;
        }
        array = array.call_method0(intern!(py, "resolve_neg"))?.call_method0(intern!(py, "resolve_conj"))?;
        let device = array.getattr(intern!(py, "device"))?;
        if !matches!(&*device.getattr(intern!(py, "type"))?.extract::<String>()?, "cpu" | "cuda") {
            return Err(wrong_device(device));
        }
    }
    let mut request = ImportRequest::new(array.as_borrowed())?;
    let DLDevice { device_type, device_id } = request.device()?;
    let device = device_id as usize;
    let mut is_stream_ordered = false;
    let stream = match (device_type, &torch) {
        (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => None,
        (DLDeviceType::CUDA, Some(torch)) => {
            let (stream, handle) = torch_stream(torch, device)?;
            // This matters where the tensor was allocated on another stream. It does nothing for memory from outside
            // PyTorch's allocator, which is the memory that cannot be resized.
            array.call_method1(intern!(py, "record_stream"), (&stream,))?;
            let storage = array.call_method0(intern!(py, "untyped_storage"))?;
            is_stream_ordered = storage.call_method0(intern!(py, "resizable"))?.is_truthy()?;
            Some(handle)
        }
        (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, _) => match library_of(&array, "cupy", "ndarray")? {
            Some(cupy) => Some(cupy_stream(&cupy, device)?),
            None => {
                // JAX refuses to donate an array that is exported, so the GPU reads a copy.
                if let Some(jax) = library_of(&array, "jax", "Array")? {
                    array = jax_copy(&jax, &array)?;
                    request = ImportRequest::new(array.as_borrowed())?;
                }
                Some(DEFAULT_STREAM)
            }
        },
        _ => return Err(wrong_device(format_args!("DLPack device type {}", device_type.0))),
    };
    let tensor = export(&array, request, stream)?;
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
        owner: Some(Box::new(tensor.into_deleter())),
        mask: None,
    })
}

fn wrong_device(device: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("an array on {device} cannot be shown\nhelp: move it to a CUDA device or the CPU"))
}
