//! A viewer as a notebook's live cell. widget.py carries a session's messages.

use std::ffi::CString;
use std::sync::Weak;

use cuglass::viewer::{self, Message, Monitor, PAGE_SCRIPT};
use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use crate::report::released;
use crate::viewer::Viewer;

#[pyclass(frozen, module = "cuglass")]
struct Session(viewer::Session);

#[pymethods]
impl Session {
    fn next_message(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match py.detach(|| self.0.next_message()) {
            Some(Message::Text(text)) => text.into_py_any(py),
            Some(Message::Binary(bytes)) => bytes.into_py_any(py),
            None => Ok(py.None()),
        }
    }

    fn receive(&self, py: Python<'_>, text: &str) -> PyResult<()> {
        released(py, || self.0.receive(text))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}

/// Opens sessions of a viewer. It does not keep that open, since Jupyter keeps a cell for good.
#[pyclass(frozen, module = "cuglass")]
struct Opener(Weak<Mutex<Monitor>>);

#[pymethods]
impl Opener {
    /// `None` if the viewer has been closed, or has all the clients that it can.
    fn __call__(&self, py: Python<'_>) -> PyResult<Option<Session>> {
        released(py, || Ok(self.0.upgrade().and_then(|monitor| monitor.lock().open_session().ok()).map(Session)))
    }
}

/// What IPython shows for a viewer. It adds a still picture to this, which is all that is left without anywidget.
pub fn mime_bundle(viewer: &Bound<'_, Viewer>) -> PyResult<Py<PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let py = viewer.py();
    let load = || {
        let source = CString::new(include_str!("../widget.py"))?;
        PyModule::from_code(py, &source, c"widget.py", c"cuglass_widget").map(Bound::unbind)
    };
    match MODULE.get_or_try_init(py, load) {
        Err(error) if error.is_instance_of::<PyImportError>(py) => PyDict::new(py).into_py_any(py),
        module => {
            let size = viewer.get().with(py, |monitor| Ok(monitor.size()))?;
            module?.call_method1(py, "mime_bundle", (Opener(viewer.get().downgrade()), PAGE_SCRIPT, size))
        }
    }
}
