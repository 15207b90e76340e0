//! The CUDA Array Interface, version 3, by which Numba and others describe an array.

use cuglass::Element;
use cuglass::viewer::packed_strides;
use pyo3::exceptions::{PyAttributeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::buffer::Lendable;
use crate::import::{Imported, wrong_type};
use crate::libraries::DEFAULT_STREAM;
use crate::report::released;

/// Each element's kind and size, which follow the byte order in a `typestr`. There is none for `Bf16`.
const TYPES: [(Element, &str); 14] = [
    (Element::Bool, "b1"),
    (Element::U8, "u1"),
    (Element::I8, "i1"),
    (Element::U16, "u2"),
    (Element::I16, "i2"),
    (Element::U32, "u4"),
    (Element::I32, "i4"),
    (Element::U64, "u8"),
    (Element::I64, "i8"),
    (Element::F16, "f2"),
    (Element::F32, "f4"),
    (Element::F64, "f8"),
    (Element::Complex64, "c8"),
    (Element::Complex128, "c16"),
];

/// A stream as this interface and DLPack name it. For them, 1 is the default stream.
pub fn stream_number(stream: usize) -> usize {
    if stream == DEFAULT_STREAM { 1 } else { stream }
}

fn invalid(problem: &str) -> PyErr {
    PyValueError::new_err(format!("the array's __cuda_array_interface__ {problem}"))
}

/// Takes an array by its `__cuda_array_interface__`.
pub fn import(array: &Bound<'_, PyAny>, description: &Bound<'_, PyAny>) -> PyResult<Imported> {
    let description = description.cast::<PyDict>()?;
    let optional = |key: &str| Ok::<_, PyErr>(description.get_item(key)?.filter(|value| !value.is_none()));
    let required = |key: &str| optional(key)?.ok_or_else(|| invalid(&format!("has no {key}")));
    if optional("mask")?.is_some() {
        return Err(invalid("has a mask, which cannot be shown\nhelp: put NaN where the mask hides a value"));
    }
    let typestr: String = required("typestr")?.extract()?;
    let known = TYPES.into_iter().find(|(_, name)| typestr.strip_prefix(['<', '|', '=']) == Some(name));
    let (element, _) = known.ok_or_else(|| wrong_type(array))?;
    let shape: Vec<usize> = required("shape")?.extract()?;
    let size = element.bytes() as isize;
    let strides = match optional("strides")?.map(|strides| strides.extract::<Vec<isize>>()).transpose()? {
        Some(bytes) if bytes.iter().all(|stride| stride % size == 0) => {
            bytes.iter().map(|stride| stride / size).collect()
        }
        Some(_) => return Err(invalid("has strides that are not whole elements\nhelp: copy the array")),
        None => packed_strides(&shape),
    };
    let (address, _is_read_only): (usize, Bound<'_, PyAny>) = required("data")?.extract()?;
    let stream = optional("stream")?.map_or(Ok(DEFAULT_STREAM), |stream| stream.extract())?;
    let stream = if stream == stream_number(DEFAULT_STREAM) { DEFAULT_STREAM } else { stream };
    // An empty array has no memory, and so no device.
    let cuda = match shape.contains(&0) {
        true => None,
        false => Some((released(array.py(), || cuglass::cuda::device_of(address as u64))?, stream)),
    };
    let owner = Box::new(array.clone().unbind());
    Ok(Imported { cuda, is_stream_ordered: false, address, element, shape, strides, owner: Some(owner), mask: None })
}

/// Describes a lent array, which is ready on the default stream.
pub fn describe<'py>(py: Python<'py>, array: &dyn Lendable) -> PyResult<Bound<'py, PyDict>> {
    let Some((_, name)) = TYPES.into_iter().find(|(element, _)| *element == array.element()) else {
        return Err(PyAttributeError::new_err("__cuda_array_interface__ has no bfloat16\nhelp: use from_dlpack"));
    };
    // SAFETY: no stream is passed.
    let address = released(py, || unsafe { array.address_on(None) })?;
    let byte_order = if array.element().bytes() == 1 { '|' } else { '<' };
    let description = PyDict::new(py);
    description.set_item("version", 3)?;
    description.set_item("shape", PyTuple::new(py, array.shape())?)?;
    description.set_item("typestr", format!("{byte_order}{name}"))?;
    description.set_item("data", (address, false))?;
    description.set_item("strides", py.None())?;
    description.set_item("stream", stream_number(DEFAULT_STREAM))?;
    Ok(description)
}
