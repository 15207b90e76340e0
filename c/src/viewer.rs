//! The viewer.

use std::ffi::c_char;
use std::sync::Arc;

use cuglass::viewer::{PointBlend, Style, Viewer, ViewerOptions};
use cuglass::{ArrayDesc, Colormap, Element, Result, ValueRange};
use parking_lot::Mutex;

use crate::arguments::{choice, path, reference, returning, text};
use crate::bridge::{CuglassBridge, CuglassOptions, Owner};
use crate::buffer::CuglassBuffer;
use crate::exit;
use crate::handles::{self, Object};
use crate::image::CuglassImage;
use crate::input::{CuglassCamera, CuglassEvent, CuglassTick};
use crate::status::{CuglassStatus, status_of};

/// Settings for a viewer. Zero or null is the default of each.
#[repr(C)]
pub struct CuglassViewerOptions {
    pub title: *const c_char,
    /// The window's size in logical points, or the files' in pixels. By default, 1280 by 720.
    pub width: u32,
    pub height: u32,
    /// Draws to files and opens no window: a `.png`, one with `%04d` in its name for each frame, or a video. By default,
    /// what `CUGLASS_OUT` names; or with no display, `cuglass.png`.
    pub out: *const c_char,
    /// Stops after this many frames. By default, `CUGLASS_FRAMES`; or in files, 300.
    pub frames: u64,
    /// Settings for its bridge. With none, the staged route is allowed.
    pub bridge: *const CuglassOptions,
    /// Serves the frames to browsers too, and prints the link: "auto", a port, or an address with a port. By default,
    /// what `CUGLASS_SERVE` says.
    pub serve: *const c_char,
    /// Opens the window beside the files of `out`.
    pub window_with_files: bool,
    /// The frames in a second of a video. By default, 60.
    pub fps: f64,
}

#[repr(C)]
pub enum CuglassColormap {
    Viridis = 0,
    Grey = 1,
    Magma = 2,
    Inferno = 3,
    Turbo = 4,
    RedBlue = 5,
    Labels = 6,
    Flow = 7,
}

/// How values become colours. Zero is the default of each field, and a null pointer stands for all the defaults.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CuglassStyle {
    /// A `CuglassColormap`.
    pub colormap: u32,
    /// The values at the ends of the colour map. If both are 0, they are found in each frame, as is one that is NaN.
    pub low: f64,
    pub high: f64,
    /// Whether the scale is logarithmic.
    pub log: bool,
    pub hide_color_bar: bool,
    /// The brightness of a point, or the density of a volume at the top of its range. By default, 4.
    pub strength: f32,
    /// The width of a point, in logical points. By default, 3.
    pub point_size: f32,
    /// A `CuglassPointBlend`.
    pub point_blend: u32,
}

/// What a pixel shows where points overlap: the mean of their colours, the sum of their light, or the nearest.
#[repr(C)]
pub enum CuglassPointBlend {
    Mean = 0,
    Additive = 1,
    Opaque = 2,
}

/// The type of an array's numbers.
#[repr(C)]
pub enum CuglassElement {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    Bf16 = 3,
    U8 = 4,
    U16 = 5,
    Bool = 6,
    I32 = 7,
    U32 = 8,
    Complex64 = 9,
}

/// Pixels at the start of a buffer, row after row.
#[repr(C)]
pub struct CuglassArrayDesc {
    /// A `CuglassElement`.
    pub element: u32,
    pub width: u32,
    pub height: u32,
    /// The numbers in a pixel: 1 for a field, or 2 to 4 for colours. 0 stands for 1.
    pub channels: u32,
    /// The numbers from one row to the next. 0 stands for rows with no gap.
    pub row_stride: u32,
}

/// Shows images, fields, points and volumes: in a window, in a browser, or in files.
pub struct CuglassViewer {
    bridge: Arc<CuglassBridge>,
    /// The handle of that bridge.
    bridge_handle: usize,
    events: Mutex<Vec<CuglassEvent>>,
}

impl Object for CuglassViewer {
    const NAME: &str = "viewer";
}

impl CuglassViewer {
    fn with<R>(&self, work: impl FnOnce(&mut Viewer) -> Result<R>) -> Result<R> {
        self.bridge.state.with(|state| match &mut state.owner {
            Owner::Viewer(viewer) => work(viewer),
            _ => unreachable!("a viewer's bridge is its own"),
        })
    }
}

fn with_viewer<R>(viewer: *const CuglassViewer, work: impl FnOnce(&mut Viewer) -> Result<R>) -> Result<R> {
    handles::get(viewer)?.with(work)
}

/// Completes a viewer's files.
fn finish(viewer: &mut Viewer) -> Result<()> {
    viewer.handle(cuglass::viewer::Event::Close);
    viewer.next_frame().map(drop)
}

/// Completes the files of this thread's viewers. There is no caller to give a failure to, so it is logged.
pub(crate) fn finish_all() {
    let finish_or_log = |viewer: &mut Viewer| finish(viewer).inspect_err(|error| log::error!("{error}"));
    for viewer in handles::all::<CuglassViewer>() {
        status_of(|| viewer.with(finish_or_log));
    }
}

impl CuglassViewerOptions {
    /// # Safety
    /// Its pointers are null or valid.
    unsafe fn open(&self) -> Result<Viewer> {
        let usual = ViewerOptions::default();
        let or_usual = |given: u32, usual: u32| if given == 0 { usual } else { given };
        // SAFETY: the caller vouches for the pointers.
        unsafe {
            let options = ViewerOptions {
                title: if self.title.is_null() { usual.title } else { text(self.title, "title")?.into() },
                size: (or_usual(self.width, usual.size.0), or_usual(self.height, usual.size.1)),
                out: if self.out.is_null() { usual.out } else { Some(path(self.out, "out")?) },
                frames: Some(self.frames).filter(|&frames| frames > 0).or(usual.frames),
                serve: if self.serve.is_null() { usual.serve } else { Some(text(self.serve, "serve")?.into()) },
                window_with_files: self.window_with_files,
                fps: Some(self.fps).filter(|&fps| fps != 0.0),
                ..usual
            };
            let mut for_bridge = CuglassOptions::read(self.bridge);
            for_bridge.allow_staged |= self.bridge.is_null();
            let gpu = for_bridge.open_headless()?;
            if let Ok(cuglass::Report { route: cuglass::Route::Staged, reason, .. }) = gpu.report() {
                log::warn!("every frame is copied through host memory, which is slow: {reason}");
            }
            Viewer::with_bridge(gpu, options)
        }
    }
}

impl CuglassStyle {
    /// # Safety
    /// The pointer is null or valid.
    unsafe fn read(style: *const Self) -> Result<Style> {
        let colormaps = [
            (CuglassColormap::Viridis as u32, Colormap::Viridis),
            (CuglassColormap::Grey as u32, Colormap::Grey),
            (CuglassColormap::Magma as u32, Colormap::Magma),
            (CuglassColormap::Inferno as u32, Colormap::Inferno),
            (CuglassColormap::Turbo as u32, Colormap::Turbo),
            (CuglassColormap::RedBlue as u32, Colormap::RedBlue),
            (CuglassColormap::Labels as u32, Colormap::Labels),
            (CuglassColormap::Flow as u32, Colormap::Flow),
        ];
        let blends = [
            (CuglassPointBlend::Mean as u32, PointBlend::Mean),
            (CuglassPointBlend::Additive as u32, PointBlend::Additive),
            (CuglassPointBlend::Opaque as u32, PointBlend::Opaque),
        ];
        // SAFETY: the caller vouches for a pointer that is not null.
        let style = unsafe { style.as_ref() }.copied().unwrap_or_default();
        let usual = Style::default();
        let or_usual = |given: f32, usual: f32| if given == 0.0 { usual } else { given };
        let given = |end: f64| Some(end).filter(|end| !end.is_nan());
        Ok(Style {
            range: if style.low == 0.0 && style.high == 0.0 {
                usual.range
            } else {
                ValueRange::Open(given(style.low), given(style.high))
            },
            log: style.log,
            colormap: choice(style.colormap, &colormaps, "CuglassColormap")?,
            point_blend: choice(style.point_blend, &blends, "CuglassPointBlend")?,
            color_bar: !style.hide_color_bar,
            strength: or_usual(style.strength, usual.strength),
            point_size: or_usual(style.point_size, usual.point_size),
            ..usual
        })
    }
}

impl CuglassArrayDesc {
    fn to_rust(&self) -> Result<ArrayDesc> {
        let elements = [
            (CuglassElement::F32 as u32, Element::F32),
            (CuglassElement::F64 as u32, Element::F64),
            (CuglassElement::F16 as u32, Element::F16),
            (CuglassElement::Bf16 as u32, Element::Bf16),
            (CuglassElement::U8 as u32, Element::U8),
            (CuglassElement::U16 as u32, Element::U16),
            (CuglassElement::Bool as u32, Element::Bool),
            (CuglassElement::I32 as u32, Element::I32),
            (CuglassElement::U32 as u32, Element::U32),
            (CuglassElement::Complex64 as u32, Element::Complex64),
        ];
        let element = choice(self.element, &elements, "CuglassElement")?;
        let mut desc = ArrayDesc::hwc(element, self.height, self.width, self.channels.max(1));
        if self.row_stride != 0 {
            desc.strides[0] = self.row_stride as isize;
        }
        Ok(desc)
    }
}

/// Opens a GPU and a window or, with no display, a file. All of a process's viewers are opened on one thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_open(
    options: *const CuglassViewerOptions,
    result: *mut *mut CuglassViewer,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let bridge = CuglassBridge::new(Owner::Viewer(reference(options, "options")?.open()?.into()));
            let bridge_handle = handles::insert::<CuglassBridge>(bridge.clone()).addr();
            Ok(handles::insert(CuglassViewer { bridge, bridge_handle, events: Mutex::default() }))
        })
    }
}

/// Closes the window or completes the files, and destroys the viewer with its bridge. If the files cannot be completed,
/// that is reported, and the viewer is destroyed all the same.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_viewer_destroy(viewer: *mut CuglassViewer) -> CuglassStatus {
    exit::destroying(viewer, || {
        let owner = handles::get(viewer)?.bridge.close(|_| Ok(()))?;
        let bridge_handle = handles::remove(viewer)?.bridge_handle;
        handles::remove(std::ptr::without_provenance::<CuglassBridge>(bridge_handle))?;
        let Owner::Viewer(mut closing) = owner else { unreachable!("a viewer's bridge is its own") };
        finish(&mut closing)
    })
}

/// The bridge for your images, buffers and kernels. The viewer owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_bridge(
    viewer: *mut CuglassViewer,
    result: *mut *mut CuglassBridge,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || Ok(std::ptr::without_provenance_mut(handles::get(viewer)?.bridge_handle))) }
}

/// Starts a frame. Run your kernels, and end it with one of the calls that show.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_next_frame(
    viewer: *mut CuglassViewer,
    result: *mut CuglassTick,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe {
        returning(result, || {
            let tick = with_viewer(viewer, Viewer::next_frame)?;
            Ok(CuglassTick::new(tick, &mut handles::get(viewer)?.events.lock()))
        })
    }
}

/// Shows an image. sRGB and float formats hold linear light; others are shown as they are stored.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_viewer_show(viewer: *mut CuglassViewer, image: *mut CuglassImage) -> CuglassStatus {
    status_of(|| with_viewer(viewer, |viewer| CuglassImage::with(image, |image| viewer.show(image))))
}

/// Shows an image that you have rendered from the tick's camera. The mouse moves that camera.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_viewer_show_rendering(viewer: *mut CuglassViewer, image: *mut CuglassImage) -> CuglassStatus {
    status_of(|| with_viewer(viewer, |viewer| CuglassImage::with(image, |image| viewer.show_rendering(image))))
}

/// Shows the first channel of an image through a colour map. `style` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_show_field(
    viewer: *mut CuglassViewer,
    image: *mut CuglassImage,
    style: *const CuglassStyle,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let style = unsafe { CuglassStyle::read(style) }?;
        with_viewer(viewer, |viewer| CuglassImage::with(image, |image| viewer.show_field(image, &style)))
    })
}

/// Shows the first channel of a 3D image as a glowing cloud. `style` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_show_volume(
    viewer: *mut CuglassViewer,
    volume: *mut CuglassImage,
    style: *const CuglassStyle,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let style = unsafe { CuglassStyle::read(style) }?;
        with_viewer(viewer, |viewer| CuglassImage::with(volume, |volume| viewer.show_volume(volume, &style)))
    })
}

/// Shows an array in a buffer: as a field if it has one channel, and as colours if it has more. `style` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_show_array(
    viewer: *mut CuglassViewer,
    buffer: *mut CuglassBuffer,
    array: *const CuglassArrayDesc,
    style: *const CuglassStyle,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointers.
        let (array, style) = unsafe { (reference(array, "array")?.to_rust()?, CuglassStyle::read(style)?) };
        with_viewer(viewer, |viewer| CuglassBuffer::with(buffer, |buffer| viewer.show_array(&*buffer, &array, &style)))
    })
}

/// Shows a buffer of points, which lie `stride` bytes apart, as dots of light. A point starts with x, y and z as floats.
/// A fourth float, or failing that y, chooses its colour. `style` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_show_points(
    viewer: *mut CuglassViewer,
    points: *mut CuglassBuffer,
    stride: usize,
    style: *const CuglassStyle,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let style = unsafe { CuglassStyle::read(style) }?;
        with_viewer(viewer, |viewer| {
            CuglassBuffer::with(points, |points| viewer.show_points_apart(points, stride, &style))
        })
    })
}

/// Places the camera, and makes that where the R key returns it.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_viewer_set_camera(viewer: *mut CuglassViewer, camera: CuglassCamera) -> CuglassStatus {
    status_of(|| {
        with_viewer(viewer, |viewer| {
            viewer.set_camera(camera.into());
            Ok(())
        })
    })
}

/// Shows a text until it is replaced. A null `message` takes it away.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_set_message(
    viewer: *mut CuglassViewer,
    message: *const c_char,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let message = (!message.is_null()).then(|| unsafe { text(message, "message") }).transpose()?;
        with_viewer(viewer, |viewer| {
            viewer.set_message(message.map(String::from));
            Ok(())
        })
    })
}

/// Shows a line or a few under the picture, until they are replaced. An empty text shows nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_set_caption(
    viewer: *mut CuglassViewer,
    caption: *const c_char,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let caption = unsafe { text(caption, "caption") }?;
        with_viewer(viewer, |viewer| {
            viewer.set_caption(caption);
            Ok(())
        })
    })
}

/// The value of the slider with this label, from `low` to `high`. The first call makes it, at the value `first`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_slider(
    viewer: *mut CuglassViewer,
    label: *const c_char,
    low: f64,
    high: f64,
    first: f64,
    result: *mut f64,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || with_viewer(viewer, |viewer| viewer.slider(text(label, "label")?, low..=high, first)))
    }
}

/// The state of the check box with this label. The first call makes it, in the state `first`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_check_box(
    viewer: *mut CuglassViewer,
    label: *const c_char,
    first: bool,
    result: *mut bool,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe { returning(result, || with_viewer(viewer, |viewer| viewer.check_box(text(label, "label")?, first))) }
}

/// Takes an event, as if from the viewer's own window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_handle(
    viewer: *mut CuglassViewer,
    event: *const CuglassEvent,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let event = unsafe { reference(event, "event") }?.to_rust()?;
        with_viewer(viewer, |viewer| {
            viewer.handle(event);
            Ok(())
        })
    })
}

/// Waits for the last frame that was shown, and saves it as a PNG or a JPEG.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_viewer_save(viewer: *mut CuglassViewer, file: *const c_char) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let file = unsafe { path(file, "file") }?;
        with_viewer(viewer, |viewer| viewer.save(file))
    })
}
