//! `Picture`.

use std::path::PathBuf;

use cuglass::viewer;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::report::released;

/// A frame in host memory. A notebook shows it inline, and `numpy.asarray` gives its RGBA bytes.
#[pyclass(frozen, module = "cuglass")]
pub struct Picture(pub viewer::Picture);

#[pymethods]
impl Picture {
    /// Its width and height.
    #[getter]
    fn size(&self) -> (u32, u32) {
        self.0.size()
    }

    /// Writes a PNG or a JPEG file.
    pub fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        released(py, || self.0.save(path))
    }

    pub fn _repr_png_(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        released(py, || self.0.to_png())
    }

    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        let (width, height) = self.0.size();
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (height, width, 4))?;
        // NumPy keeps this object for as long as the read-only array.
        interface.set_item("data", (self.0.texels().as_ptr().expose_provenance(), true))?;
        Ok(interface)
    }
}
