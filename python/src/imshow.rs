//! `imshow`.

use cuglass::viewer::{self, MonitorOptions};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::import::import_all;
use crate::libraries::loaded;
use crate::options::{self, Range};
use crate::picture::Picture;
use crate::viewer::Viewer;

/// What `imshow` draws with when it has no window, since opening a GPU takes far longer than drawing.
static SPARE: Mutex<Option<Viewer>> = Mutex::new(None);

/// Shows an array in a window, until that is closed, and returns its picture.
///
/// In a notebook, or with no display, there is no window. The other arguments are those of `Viewer.show`.
#[pyfunction]
#[pyo3(signature = (array, *, layout=None, range=None, log=false, colormap=None, title="cuglass"))]
pub fn imshow(
    array: &Bound<'_, PyAny>,
    layout: Option<&str>,
    range: Option<Range>,
    log: bool,
    colormap: Option<&str>,
    title: &str,
) -> PyResult<Picture> {
    let py = array.py();
    let mut usual = MonitorOptions { title: title.into(), ..Default::default() };
    let window = loaded(py, "ipykernel")?.is_none();
    usual.serve.take_if(|_| !window);
    let is_plain = !(window && viewer::has_display()) && usual.out.is_none() && usual.serve.is_none();
    let spare = SPARE.lock().take_if(|_| is_plain);
    let arrays = import_all(array)?;
    let spare_device =
        spare.as_ref().map(|spare| spare.with(py, |monitor| Ok(monitor.device()))).transpose()?.flatten();
    let fits =
        arrays.first().and_then(|first| first.cuda).zip(spare_device).is_none_or(|((needed, _), own)| needed == own);
    let viewer = spare.filter(|_| fits).map_or_else(|| Viewer::open(py, MonitorOptions { window, ..usual }), Ok)?;
    viewer.send_imported(py, arrays, options::picture(layout)?, options::style(range, log, colormap)?, false)?;
    let picture = viewer.picture(py, None)?;
    viewer.wait(py, None)?;
    match is_plain {
        true => {
            // Dropping a viewer releases the GIL, so that must not happen under the lock.
            let _displaced = SPARE.lock().replace(viewer);
        }
        false => viewer.close(py)?,
    }
    Ok(picture)
}
