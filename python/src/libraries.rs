//! The array libraries that the program has imported, and their current streams.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The default stream, which every stream follows unless it is non-blocking.
pub const DEFAULT_STREAM: usize = 0;

/// A module, if the program has imported it.
pub fn loaded<'py>(py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    let modules = py.import(intern!(py, "sys"))?.getattr(intern!(py, "modules"))?;
    Ok(modules.cast::<PyDict>()?.get_item(name)?.filter(|module| !module.is_none()))
}

/// A library, if the array is of its class.
pub fn library_of<'py>(array: &Bound<'py, PyAny>, name: &str, class: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    match loaded(array.py(), name)? {
        Some(library) if array.is_instance(&library.getattr(class)?)? => Ok(Some(library)),
        _ => Ok(None),
    }
}

pub fn torch_stream<'py>(torch: &Bound<'py, PyAny>, device: usize) -> PyResult<Bound<'py, PyAny>> {
    torch.getattr(intern!(torch.py(), "cuda"))?.call_method1(intern!(torch.py(), "current_stream"), (device,))
}

pub fn cupy_stream(cupy: &Bound<'_, PyAny>, device: usize) -> PyResult<usize> {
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
