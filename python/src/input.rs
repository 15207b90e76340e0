//! `Input`.

use cuglass::viewer;
use pyo3::prelude::*;

/// What the user is doing. Matrices are lists of rows. A camera has x to the right, y down and z forward, as in OpenCV.
#[pyclass(frozen, module = "cuglass")]
pub struct Input(pub viewer::Input);

#[pymethods]
impl Input {
    /// The camera's pose, 4 × 4.
    #[getter]
    fn camera_to_world(&self) -> [[f32; 4]; 4] {
        self.0.camera.camera_to_world()
    }

    /// The camera's view matrix, 4 × 4.
    #[getter]
    fn world_to_camera(&self) -> [[f32; 4]; 4] {
        self.0.camera.world_to_camera()
    }

    /// The 3 × 3 matrix from the camera's coordinates to the pixels of a picture of `size`.
    #[getter]
    fn intrinsics(&self) -> [[f32; 3]; 3] {
        self.0.camera.intrinsics(self.0.size.0, self.0.size.1)
    }

    /// The view's width and height in pixels.
    #[getter]
    fn size(&self) -> (u32, u32) {
        self.0.size
    }

    /// The cursor over the picture, from 0, 0 at its top left to 1, 1, or `None`.
    #[getter]
    fn pointer(&self) -> Option<(f32, f32)> {
        self.0.pointer.map(Into::into)
    }

    /// Whether the left button is down.
    #[getter]
    fn pressed(&self) -> bool {
        self.0.pressed
    }

    /// Whether the user has paused the picture.
    #[getter]
    fn paused(&self) -> bool {
        self.0.paused
    }

    /// The keys that are down, such as "w", "Space" and "ArrowLeft".
    #[getter]
    fn keys(&self) -> Vec<String> {
        self.0.keys.clone()
    }

    /// The keys that have gone down since the last call of `input`.
    #[getter]
    fn presses(&self) -> Vec<String> {
        self.0.presses.clone()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
