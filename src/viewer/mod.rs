//! A window on images, fields, points and volumes; or, with no display, the same frames in files.

mod frame;
mod input;
mod monitor;
mod output;
mod scene;
mod show;
mod snapshot;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub use raw_window_handle;
pub use winit;
pub use winit::event::MouseButton;
pub use winit::keyboard::{Key, NamedKey};

pub use self::frame::Tick;
pub use self::input::camera::{Camera, Lens};
use self::input::controls::Controls;
pub use self::input::controls::Event;
pub use self::monitor::{Layout, Monitor, MonitorOptions, Place, RawArray, SharedArray, View, packed_strides};
use self::output::files::Files;
pub use self::output::names::{check_out, follow_links, is_sequence};
use self::output::termination::Ending;
pub use self::output::window::has_display;
use self::output::window::present::Presenter;
pub use self::output::window::surface::WindowHandle;
use self::output::{Output, window};
use self::scene::Scene;
use self::scene::overlay::Overlay;
pub use self::scene::pipeline;
use self::scene::probe::{MOST_TEXEL_BYTES, Probe};
pub use self::show::Style;
pub use self::snapshot::Picture;
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Buffer, Fence, Image, Options};
use crate::{ImageDesc, Route};

/// The frames after which a loop ends that has no window for anyone to close.
const UNATTENDED_FRAMES: u64 = 300;

/// Settings for a viewer. The defaults of `out` and `frames` come from `CUGLASS_OUT` and `CUGLASS_FRAMES`.
#[derive(Clone, Debug)]
pub struct ViewerOptions {
    /// The window's title.
    pub title: String,
    /// The window's size in logical points, or the files' in pixels.
    pub size: (u32, u32),
    /// Draws to files and opens no window: a `.png` for the last frame, one with `%04d` in its name for each
    /// frame, or a `.mp4`, `.mkv`, `.mov`, `.webm` or `.gif` through ffmpeg. With no display, `cuglass.png`.
    pub out: Option<PathBuf>,
    /// Stops once this many frames have been shown. By default a window runs until it is closed, and files get 300.
    pub frames: Option<u64>,
    /// Where the screenshot key saves.
    pub screenshots: PathBuf,
}

impl Default for ViewerOptions {
    fn default() -> Self {
        Self {
            title: "cuglass".into(),
            size: (1280, 720),
            out: std::env::var_os("CUGLASS_OUT").filter(|out| !out.is_empty()).map(PathBuf::from),
            frames: std::env::var("CUGLASS_FRAMES").ok().and_then(|frames| frames.trim().parse().ok()),
            screenshots: PathBuf::new(),
        }
    }
}

/// Shows a frame for each turn of your loop: call [`Viewer::next_frame`], run your kernels, then one `show`.
///
/// | input | effect |
/// |---|---|
/// | wheel | zoom |
/// | right or middle drag | pan |
/// | left drag | orbit, in 3D; in 2D it is yours |
/// | Space, → | pause, step |
/// | S, H, R, Esc | screenshot, hide the overlay, reset the view, close |
pub struct Viewer {
    output: Output,
    scene: Scene,
    overlay: Overlay,
    screen: Image,
    /// What `show_array` converts into, or a snapshot is drawn in.
    converted: Option<Image>,
    /// The numbers of the texel under the cursor, which `show_array` copies out of its array.
    probed_numbers: Buffer<u8>,
    gpu: Bridge,
    options: ViewerOptions,
    controls: Controls,
    events: Vec<Event>,
    message: Option<String>,
    probe: Option<Probe>,
    /// Present while a still picture is yet to be saved.
    ending: Option<Ending>,
    route: Option<Route>,
    /// The end of each of the two frames in flight.
    in_flight: [Fence; 2],
    /// Calls of `show`, and those of them that were not hidden.
    shown: u64,
    drawn: u64,
    ticks: u64,
    time: f64,
    last_tick: Instant,
    seconds_a_frame: f32,
}

/// Opens a bridge with `open`, and warns if it has had to take the staged route.
fn open_bridge(open: fn(Options) -> Result<Bridge>, device: Option<usize>) -> Result<Bridge> {
    let gpu = open(Options { allow_staged: true, device, ..Default::default() })?;
    let report = gpu.report()?;
    if report.route == Route::Staged {
        log::warn!("every frame is copied through host memory, which is slow: {}", report.reason);
    }
    Ok(gpu)
}

/// Takes the kept image if it is as described, and otherwise makes one.
fn reuse(kept: &mut Option<Image>, gpu: &mut Bridge, desc: ImageDesc) -> Result<Image> {
    kept.take().filter(|image| *image.desc() == desc).map_or_else(|| gpu.image(desc), Ok)
}

impl Viewer {
    /// Opens the GPU and a window or, with no display, a file.
    pub fn new(title: &str) -> Result<Self> {
        Self::with_bridge(
            open_bridge(Bridge::headless_with, None)?,
            ViewerOptions { title: title.into(), ..Default::default() },
        )
    }

    /// A viewer on a bridge of yours. All the viewers of a process must be opened on one thread.
    pub fn with_bridge(gpu: Bridge, options: ViewerOptions) -> Result<Self> {
        Self::open(gpu, options.out.is_none(), options, |options| {
            options.frames.get_or_insert(UNATTENDED_FRAMES);
            let path = options.out.get_or_insert("cuglass.png".into());
            Files::open(path, Some(options.size)).map(Output::Files)
        })
    }

    /// Opens a window if one is wanted and there is a display, and `otherwise` another output.
    fn open(
        mut gpu: Bridge,
        wants_window: bool,
        mut options: ViewerOptions,
        otherwise: impl FnOnce(&mut ViewerOptions) -> Result<Output>,
    ) -> Result<Self> {
        ImageDesc::rgba8(options.size.0, options.size.1).check()?;
        ensure!(options.frames != Some(0), InvalidValue, "a viewer cannot run for 0 frames"; "ask for at least one");
        if let Some(window) = wants_window.then(|| window::open(&options.title, options.size)).transpose()?.flatten() {
            let controls = Controls::new(window.inner_size().into(), window.scale_factor() as f32);
            let presenter =
                Presenter::new(&mut gpu, &(window.clone() as _), controls.size, window::refresh_interval(&window))?;
            return Self::assemble(gpu, options, Output::Window(Box::new(presenter), Some(window)), controls);
        }
        let output = otherwise(&mut options)?;
        let controls = Controls::new(options.size, 1.0);
        Self::assemble(gpu, options, output, controls)
    }

    /// A viewer in your own window, whose size in pixels is `options.size`. Your event loop passes on what
    /// happens with [`Viewer::handle`]. `options.out` is not used.
    pub fn for_window(mut gpu: Bridge, window: Arc<dyn WindowHandle>, options: ViewerOptions) -> Result<Self> {
        let presenter = Presenter::new(&mut gpu, &window, options.size, None)?;
        let controls = Controls::new(options.size, 1.0);
        Self::assemble(gpu, options, Output::Window(Box::new(presenter), None), controls)
    }

    fn assemble(mut gpu: Bridge, options: ViewerOptions, output: Output, controls: Controls) -> Result<Self> {
        let screen = gpu.image(ImageDesc::rgba8(controls.size.0.max(1), controls.size.1.max(1)))?;
        let scene = Scene::new(&mut gpu)?;
        // SAFETY: the drops of the screen and the sampler are deferred, so they outlive the GPU's use of them.
        let overlay = unsafe { Overlay::new(&mut gpu, &screen, scene.sampler.raw()) }?;
        let saves_still = matches!(&output, Output::Files(files) if files.still_path().is_some());
        Ok(Self {
            ending: saves_still.then(Ending::watch),
            probed_numbers: gpu.buffer(MOST_TEXEL_BYTES)?,
            probe: None,
            output,
            scene,
            overlay,
            screen,
            converted: None,
            gpu,
            options,
            controls,
            events: Vec::new(),
            message: None,
            route: None,
            in_flight: Default::default(),
            shown: 0,
            drawn: 0,
            ticks: 0,
            time: 0.0,
            last_tick: Instant::now(),
            seconds_a_frame: 1.0 / 60.0,
        })
    }

    /// Safe code can put another bridge in the place that [`Viewer::gpu`] gives.
    fn check_bridge(&self) -> Result<()> {
        ensure!(self.screen.check_at_rest(&self.gpu).is_ok(), ForeignResource,
            "the viewer's bridge has been replaced"; "put it back, or make a new viewer with Viewer::with_bridge");
        Ok(())
    }

    /// Waits for all that has been submitted to the bridge's queue.
    fn wait_for_gpu(&mut self) -> Result<()> {
        let fence = self.gpu.fence()?;
        self.gpu.wait_for(fence)
    }

    /// The bridge, for your images, buffers and kernels.
    pub fn gpu(&mut self) -> &mut Bridge {
        &mut self.gpu
    }

    /// The file or pattern that frames go to, or `None` if they go to a window.
    pub fn out(&self) -> Option<&Path> {
        self.options.out.as_deref().filter(|_| !self.output.is_window())
    }

    /// The number of frames after which the viewer stops, if there is one.
    pub fn frames(&self) -> Option<u64> {
        self.options.frames
    }

    /// The slowest route that the last frame's kernels took.
    pub fn route(&self) -> Option<Route> {
        self.route
    }

    /// Places the camera, and makes that where the R key returns it.
    pub fn set_camera(&mut self, camera: Camera) {
        self.controls.camera = camera;
        self.controls.home = camera;
        self.controls.framing = Default::default();
    }

    /// Shows a text, such as a compiler's log, until it is replaced.
    pub fn set_message(&mut self, message: Option<String>) {
        self.message = message;
    }

    /// Takes an event, as if from the viewer's own window. A file keeps its size.
    pub fn handle(&mut self, event: Event) {
        if self.output.is_window() || !matches!(event, Event::Resized(..) | Event::Hidden(_)) {
            self.controls.apply(&event);
            self.events.push(event);
        }
    }

    /// Waits for the last frame that was shown, and saves it as a PNG.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        Picture::read(&mut self.gpu, &self.screen)?.save(path)
    }
}

impl Drop for Viewer {
    /// Completes the files, during a panic too.
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::error!("{error}");
        }
    }
}
