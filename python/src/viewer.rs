//! `Viewer`.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cuglass::Element;
use cuglass::viewer::{self, Camera, Monitor, MonitorOptions, Style, View};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::buffer::Buffer;
use crate::import::{Imported, import, import_all};
use crate::input::Input;
use crate::libraries::loaded;
use crate::options::{self, Range};
use crate::picture::Picture;
use crate::report::released;
use crate::{loaders, notebook};

/// Every monitor, so that those still open at exit are closed while Python can still free their arrays.
static ALL: Mutex<Vec<Weak<Mutex<Monitor>>>> = Mutex::new(Vec::new());

#[pyfunction]
pub fn close_all(py: Python<'_>) -> PyResult<()> {
    let all = std::mem::take(&mut *ALL.lock());
    released(py, || {
        all.iter().filter_map(Weak::upgrade).map(|monitor| monitor.lock().close()).fold(Ok(()), Result::and)
    })
}

/// A window on the arrays of a loop, and with `serve` a page for browsers.
///
/// With `out`, the frames go to a picture, numbered PNGs or a video in place of the window.
#[pyclass(frozen, module = "cuglass")]
pub struct Viewer(Arc<Mutex<Monitor>>);

impl Viewer {
    pub fn open(py: Python<'_>, options: MonitorOptions) -> PyResult<Self> {
        loaders::supply(py)?;
        let monitor = Arc::new(Mutex::new(released(py, || Monitor::new(options))?));
        let mut all = ALL.lock();
        all.retain(|monitor| monitor.strong_count() > 0);
        all.push(Arc::downgrade(&monitor));
        Ok(Self(monitor))
    }

    pub fn downgrade(&self) -> Weak<Mutex<Monitor>> {
        Arc::downgrade(&self.0)
    }

    pub fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Monitor) -> cuglass::Result<T> + Send,
    ) -> PyResult<T> {
        released(py, || work(&mut self.0.lock()))
    }

    fn send(&self, array: &Bound<'_, PyAny>, view: View, style: Style, orbit: bool) -> PyResult<()> {
        if let Ok(buffer) = array.cast::<Buffer>() {
            let shared = &buffer.get().0;
            return self.with(array.py(), |monitor| {
                monitor.set_rendering(orbit);
                monitor.show_shared(shared, view, &style)
            });
        }
        self.send_imported(array.py(), import_all(array)?, view, style, orbit)
    }

    pub fn send_imported(
        &self,
        py: Python<'_>,
        mut arrays: Vec<Imported>,
        view: View,
        style: Style,
        orbit: bool,
    ) -> PyResult<()> {
        let owners = arrays.iter_mut().filter_map(|array| array.owner.take_if(|_| !array.is_stream_ordered));
        let kept = Some(Vec::from_iter(owners)).filter(|owners| !owners.is_empty());
        let arrays = &mut arrays;
        // SAFETY: an array's library vouches for the elements while their owner lives, which is for this call at
        // least. After that either the monitor has the owner, or the library frees them in the order of their stream.
        self.with(py, move |monitor| unsafe {
            monitor.set_rendering(orbit);
            let arrays = Vec::from_iter(arrays.iter().map(Imported::masked));
            monitor.show_all(&arrays, view, &style, kept.map(|owners| Box::new(owners) as _))
        })
    }
}

impl Drop for Viewer {
    /// Closing can wait for the GPU, and freeing an array can need the GIL.
    fn drop(&mut self) {
        Python::try_attach(|py| self.close(py).map_err(|error| error.write_unraisable(py, None)));
    }
}

#[pymethods]
impl Viewer {
    #[new]
    #[pyo3(signature = (title="cuglass", *, size=None, out=None, window=None, serve=None, fps=None))]
    fn new(
        py: Python<'_>,
        title: &str,
        size: Option<[u32; 2]>,
        out: Option<PathBuf>,
        window: Option<bool>,
        serve: Option<options::Serve>,
        fps: Option<f64>,
    ) -> PyResult<Self> {
        let usual = MonitorOptions::default();
        // A notebook shows the picture inline, so it needs no warning about the display.
        let may_open = viewer::has_display() || loaded(py, "ipykernel")?.is_none();
        let options = MonitorOptions {
            title: title.into(),
            size: size.map(Into::into),
            window: window.unwrap_or(out.is_none()) && may_open,
            window_with_files: window == Some(true) && out.is_some(),
            out: out.or(usual.out),
            serve: serve.map_or(usual.serve, options::Serve::place),
            fps,
            frames: usual.frames,
        };
        Self::open(py, options)
    }

    /// Shows a field of height × width through a colour map, or a picture with 2 to 4 channels. A batch, or more
    /// channels, make a grid. The arrays of a list are shown side by side.
    ///
    /// With `orbit`, the picture has been rendered from the camera of `input`, and the mouse moves that.
    #[pyo3(signature = (array, *, layout=None, range=None, log=false, colormap=None, orbit=false))]
    fn show(
        &self,
        array: &Bound<'_, PyAny>,
        layout: Option<&str>,
        range: Option<Range>,
        log: bool,
        colormap: Option<&str>,
        orbit: bool,
    ) -> PyResult<()> {
        self.send(array, options::picture(layout)?, options::style(range, log, colormap)?, orbit)
    }

    /// Shows rows of x, y or x, y, z as points. A value after z, or red, green and blue after either, give the colour,
    /// as can `colors`. Failing those, y does.
    #[pyo3(signature = (
        xyz, colors=None, *, range=None, log=false, colormap=None, size=3.0, brightness=4.0, blend="mean"
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn points(
        &self,
        xyz: &Bound<'_, PyAny>,
        colors: Option<&Bound<'_, PyAny>>,
        range: Option<Range>,
        log: bool,
        colormap: Option<&str>,
        size: f32,
        brightness: f32,
        blend: &str,
    ) -> PyResult<()> {
        positive(&[("size", size), ("brightness", brightness)])?;
        let point_blend = options::point_blend(blend)?;
        let style = options::style(range, log, colormap)?;
        let style = Style { point_size: size, strength: brightness, point_blend, ..style };
        match colors {
            Some(colors) => {
                self.send_imported(xyz.py(), vec![import(xyz)?, import(colors)?], View::Points, style, false)
            }
            None => self.send(xyz, View::Points, style, false),
        }
    }

    /// Shows a field of depth × height × width as a glowing cloud, which is densest at the top of the range.
    #[pyo3(signature = (array, *, range=None, log=false, colormap=None, density=4.0))]
    fn volume(
        &self,
        array: &Bound<'_, PyAny>,
        range: Option<Range>,
        log: bool,
        colormap: Option<&str>,
        density: f32,
    ) -> PyResult<()> {
        positive(&[("density", density)])?;
        self.send(array, View::Volume, Style { strength: density, ..options::style(range, log, colormap)? }, false)
    }

    /// Places the camera, with angles in radians. Until then, it is fitted to the first points that are shown.
    #[pyo3(signature = (target, distance, *, yaw=0.6, pitch=0.4))]
    fn set_camera(&self, py: Python<'_>, target: [f32; 3], distance: f32, yaw: f32, pitch: f32) -> PyResult<()> {
        positive(&[("distance", distance)])?;
        self.with(py, |monitor| monitor.set_camera(Camera { target, distance, yaw, pitch, ..Default::default() }))
    }

    /// The camera, the size of the view, the pointer and the keys, as they are now.
    fn input(&self, py: Python<'_>) -> PyResult<Input> {
        self.with(py, |monitor| monitor.check().map(|()| Input(monitor.input())))
    }

    /// Shows a line or a few under the picture, until they are replaced.
    fn caption(&self, py: Python<'_>, text: &str) -> PyResult<()> {
        self.with(py, |monitor| monitor.check().map(|()| monitor.set_caption(text)))
    }

    /// The value of the slider with this label. The first call makes it, at `value` or else at `low`.
    #[pyo3(signature = (label, low=0.0, high=1.0, value=None))]
    fn slider(&self, py: Python<'_>, label: &str, low: f64, high: f64, value: Option<f64>) -> PyResult<f64> {
        self.with(py, |monitor| monitor.check().and_then(|()| monitor.slider(label, low..=high, value.unwrap_or(low))))
    }

    /// The state of the check box with this label. The first call makes it, in the state `value`.
    #[pyo3(signature = (label, value=false))]
    fn checkbox(&self, py: Python<'_>, label: &str, value: bool) -> PyResult<bool> {
        self.with(py, |monitor| monitor.check().and_then(|()| monitor.check_box(label, value)))
    }

    /// The link that opens it in a browser, while it is served.
    #[getter]
    fn link(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |monitor| Ok(monitor.link().map(String::from)))
    }

    /// A live cell, where anywidget is installed.
    #[pyo3(signature = (**_options))]
    fn _repr_mimebundle_(this: &Bound<'_, Self>, _options: Option<&Bound<'_, PyDict>>) -> PyResult<Py<PyAny>> {
        notebook::mime_bundle(this)
    }

    /// Makes a buffer of zeros that `show`, `points` and `volume` take. Its type is float32 unless `dtype` is given.
    #[pyo3(signature = (shape, dtype=None, *, device=None))]
    fn buffer(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        dtype: Option<&Bound<'_, PyAny>>,
        device: Option<usize>,
    ) -> PyResult<Buffer> {
        let element = dtype.map_or(Ok(Element::F32), options::element)?;
        Ok(Buffer(Arc::new(self.with(py, |monitor| monitor.shared_array(element, &shape, device))?)))
    }

    /// Waits for the last frame, and gives it at its own size or fitted to this width and height.
    #[pyo3(signature = (size=None))]
    pub fn picture(&self, py: Python<'_>, size: Option<[u32; 2]>) -> PyResult<Picture> {
        self.with(py, |monitor| monitor.snapshot(size.map(Into::into))).map(Picture)
    }

    /// Waits for the last frame, and writes it as a PNG or a JPEG at its own size.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.picture(py, None)?.save(py, path)
    }

    /// `None`, which a notebook takes for no picture, before the first frame.
    fn _repr_png_(&self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        self.picture(py, None).ok().map(|picture| picture._repr_png_(py)).transpose()
    }

    /// False once the user or `close` has closed it, or after 300 frames if it wanted a window and has none.
    #[getter]
    fn is_open(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |monitor| monitor.check().map(|()| monitor.is_open()))
    }

    /// Waits until the user closes it, or for this many seconds. With no window or browser it returns at once.
    #[pyo3(signature = (timeout=None))]
    pub fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let start = Instant::now();
        while self.with(py, |monitor| monitor.check().map(|()| monitor.is_live()))?
            && timeout.is_none_or(|seconds| start.elapsed().as_secs_f64() < seconds)
        {
            py.detach(|| std::thread::sleep(Duration::from_millis(10)));
            py.check_signals()?;
        }
        Ok(())
    }

    /// Closes the window, or completes the files.
    pub fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, Monitor::close)
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }
}

fn positive(arguments: &[(&str, f32)]) -> PyResult<()> {
    match arguments.iter().find(|(_, value)| !(value.is_finite() && *value > 0.0)) {
        Some((name, value)) => {
            Err(PyValueError::new_err(format!("{name} cannot be {value}\nhelp: give a number above 0")))
        }
        None => Ok(()),
    }
}
