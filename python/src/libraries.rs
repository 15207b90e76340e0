//! The array libraries that the program has imported, and their current streams.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

/// The default stream, which every stream follows unless it is non-blocking.
pub const DEFAULT_STREAM: usize = 0;
/// PyTorch has about a hundred streams on a device, and a program can bring any number of its own.
const MOST_KNOWN_STREAMS: usize = 1024;

/// A module, if the program has imported it.
pub fn loaded<'py>(py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    Ok(MODULES.import(py, "sys", "modules")?.get_item(name)?.filter(|module| !module.is_none()))
}

/// A library, if the array is of its class.
pub fn library_of<'py>(array: &Bound<'py, PyAny>, name: &str, class: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    match loaded(array.py(), name)? {
        Some(library) if array.is_instance(&library.getattr(class)?)? => Ok(Some(library)),
        _ => Ok(None),
    }
}

/// A copy of a JAX array. A jitted function is dispatched in a third of the time of the array's own method.
pub fn jax_copy<'py>(jax: &Bound<'py, PyAny>, array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static COPY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let jit = || jax.call_method1("jit", (jax.getattr("numpy")?.getattr("copy")?,)).map(Bound::unbind);
    COPY.get_or_try_init(jax.py(), jit)?.bind(jax.py()).call1((array,))
}

/// PyTorch's current stream, as its own object and as CUDA's handle.
pub fn torch_stream<'py>(torch: &Bound<'py, PyAny>, device: usize) -> PyResult<(Bound<'py, PyAny>, usize)> {
    // Making the object takes several microseconds, so there is one for each device and handle.
    static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = torch.py();
    let known = KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
    // This is the call that Triton makes. A build of PyTorch without it takes the slower way.
    if let Some(current_handle) =
        torch.getattr(intern!(py, "_C"))?.getattr_opt(intern!(py, "_cuda_getCurrentRawStream"))?
    {
        let handle: usize = current_handle.call1((device,))?.extract()?;
        if let Some(stream) = known.get_item((device, handle))? {
            return Ok((stream, handle));
        }
    }
    let stream = torch.getattr(intern!(py, "cuda"))?.call_method1(intern!(py, "current_stream"), (device,))?;
    let handle: usize = stream.getattr(intern!(py, "cuda_stream"))?.extract()?;
    if known.len() >= MOST_KNOWN_STREAMS {
        known.clear();
    }
    known.set_item((device, handle), &stream)?;
    Ok((stream, handle))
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
        streams.push(torch_stream(&torch, device)?.1);
    }
    streams.extend(loaded(py, "cupy")?.map(|cupy| cupy_stream(&cupy, device)).transpose()?);
    streams.dedup();
    Ok(streams)
}
