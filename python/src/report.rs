//! The library's errors and log, as Python's exceptions and warnings.

use std::ffi::CString;

use cuglass::ErrorKind;
use parking_lot::Mutex;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyRuntimeWarning, PyTimeoutError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    cuglass,
    Error,
    PyRuntimeError,
    "A driver, a window or a file failed, or a call came out of turn."
);

fn raise(error: cuglass::Error) -> PyErr {
    let text = error.to_string();
    match error.kind() {
        ErrorKind::InvalidSize
        | ErrorKind::InvalidValue
        | ErrorKind::Misaligned
        | ErrorKind::OutOfBounds
        | ErrorKind::ForeignResource => PyValueError::new_err(text),
        ErrorKind::UnsupportedFormat => PyTypeError::new_err(text),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
        ErrorKind::Timeout => PyTimeoutError::new_err(text),
        _ => Error::new_err(text),
    }
}

/// Warnings wait here for the next call, since the threads that log must not take the GIL.
struct Pending(Mutex<Vec<String>>);

static PENDING: Pending = Pending(Mutex::new(Vec::new()));

impl log::Log for Pending {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("cuglass")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.lock().push(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

pub fn collect_logs() {
    if log::set_logger(&PENDING).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

/// Runs library code with the GIL released, then gives its warnings and its error.
pub fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> cuglass::Result<T> + Send) -> PyResult<T> {
    let result = py.detach(work);
    let warnings = std::mem::take(&mut *PENDING.0.lock());
    for warning in warnings {
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(warning)?, 1)?;
    }
    result.map_err(raise)
}
