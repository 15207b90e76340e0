//! The `cuglass` module for Python: argument handling around `cuglass::viewer::Monitor`.
//!
//! A monitor is locked only while the GIL is released, and the display thread never takes the GIL.

mod buffer;
mod gl;
mod import;
mod imshow;
mod input;
mod interface;
mod libraries;
mod loaders;
mod notebook;
mod options;
mod picture;
mod report;
mod viewer;

/// Shows CUDA arrays from PyTorch, CuPy and JAX with no trip through the host, and NumPy arrays too.
#[pyo3::pymodule]
mod cuglass {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::buffer::{Buffer, Loan};
    #[pymodule_export]
    use crate::gl::{GlBuffer, GlTexture};
    #[pymodule_export]
    use crate::input::Input;
    #[pymodule_export]
    use crate::report::Error;
    #[pymodule_export]
    use crate::viewer::Viewer;
    #[pymodule_export]
    use crate::{imshow::imshow, picture::Picture};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::report::collect_logs();
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        let close_all = wrap_pyfunction!(crate::viewer::close_all, module)?;
        module.py().import("atexit")?.call_method1("register", (close_all,)).map(drop)
    }
}
