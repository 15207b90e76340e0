//! A viewer's settings, and opening its outputs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::input::controls::Controls;
use super::output::browser::{Browser, Server};
use super::output::files::Files;
use super::output::termination::Ending;
use super::output::window::present::Presenter;
use super::output::{Outputs, Pacer, USUAL_REFRESH, Window, window};
use super::scene::Scene;
use super::scene::overlay::Overlay;
use super::{Viewer, WindowHandle};
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Options};
use crate::{ImageDesc, Route};

pub(super) const USUAL_SIZE: (u32, u32) = (1280, 720);
/// The frames after which a loop ends that has no window for anyone to close.
pub(super) const UNATTENDED_FRAMES: u64 = 300;

/// Settings for a viewer. The defaults of `out`, `frames` and `serve` come from `CUGLASS_OUT`, `CUGLASS_FRAMES` and
/// `CUGLASS_SERVE`.
#[derive(Clone, Debug)]
pub struct ViewerOptions {
    /// The window's title.
    pub title: String,
    /// The window's size in logical points, or the files' in pixels.
    pub size: (u32, u32),
    /// Draws to files in place of a window: a `.png` or `.jpg` for the last frame, a `.png` with `%04d` in its name for
    /// each frame, or a `.mp4`, `.mkv`, `.mov`, `.webm` or `.gif` through ffmpeg. With no window or browser, `cuglass.png`.
    pub out: Option<PathBuf>,
    /// Stops once this many frames have been shown. By default a window or a browser runs until it is closed, and
    /// files alone get 300.
    pub frames: Option<u64>,
    /// Opens the window beside the files of `out`.
    pub window_with_files: bool,
    /// The frames in a second of a video, and of a file's [`Tick::time`](super::Tick::time). By default 60, and a GIF
    /// plays them at 50.
    pub fps: Option<f64>,
    /// Serves the frames to browsers too, and prints the link: `auto` for a free port on loopback, a port, or an address
    /// with a port.
    pub serve: Option<String>,
    /// Where the screenshot key saves.
    pub screenshots: PathBuf,
}

impl Default for ViewerOptions {
    fn default() -> Self {
        Self {
            title: "cuglass".into(),
            size: USUAL_SIZE,
            out: std::env::var_os("CUGLASS_OUT").filter(|out| !out.is_empty()).map(PathBuf::from),
            frames: std::env::var("CUGLASS_FRAMES").ok().and_then(|frames| frames.trim().parse().ok()),
            window_with_files: false,
            fps: None,
            serve: std::env::var("CUGLASS_SERVE")
                .ok()
                .filter(|place| !["", "0", "false"].contains(&&*place.trim().to_lowercase())),
            screenshots: PathBuf::new(),
        }
    }
}

/// Opens a bridge with `open`, and warns if it has had to take the staged route.
pub(super) fn open_bridge(open: fn(Options) -> Result<Bridge>, device: Option<usize>) -> Result<Bridge> {
    let gpu = open(Options { allow_staged: true, device, ..Default::default() })?;
    let report = gpu.report()?;
    if report.route == Route::Staged {
        log::warn!("every frame is copied through host memory, which is slow: {}", report.reason);
    }
    Ok(gpu)
}

impl ViewerOptions {
    fn check(&self) -> Result<()> {
        ensure!(self.frames != Some(0), InvalidValue, "a viewer cannot run for 0 frames"; "ask for at least one");
        ImageDesc::rgba8(self.size.0, self.size.1).check()
    }

    fn open_files(&self) -> Result<Option<Files>> {
        self.out.as_deref().map(|out| Files::open(out, Some(self.size), self.fps)).transpose()
    }

    /// The files and the browser that it names.
    fn open_outputs(&self) -> Result<Outputs> {
        let files = self.open_files()?;
        let server = self.serve.as_deref().map(|place| Server::start(place, &self.title)).transpose()?;
        let browser = server.as_ref().map(|server| Browser::new(server.hub().clone()));
        Ok(Outputs { window: None, files, server, browser })
    }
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
    pub fn with_bridge(mut gpu: Bridge, mut options: ViewerOptions) -> Result<Self> {
        options.check()?;
        let mut outputs = options.open_outputs()?;
        let wants_window = options.out.is_none() || options.window_with_files;
        let controls = Self::add_window(&mut gpu, &mut outputs, &options, wants_window)?;
        if !outputs.is_live() {
            options.frames.get_or_insert(UNATTENDED_FRAMES);
            if options.out.is_none() {
                options.out = Some("cuglass.png".into());
                outputs.files = options.open_files()?;
                log::warn!(
                    "there is no display, so the last frame is saved as cuglass.png: to watch in a browser, set \
                     CUGLASS_SERVE=1"
                );
            }
        }
        Self::assemble(gpu, options, outputs, controls)
    }

    /// Opens a window if one is wanted and there is a display. Gives the controls of a view of that size.
    pub(super) fn add_window(
        gpu: &mut Bridge,
        outputs: &mut Outputs,
        options: &ViewerOptions,
        is_wanted: bool,
    ) -> Result<Controls> {
        let Some(own) = is_wanted.then(|| window::open(&options.title, options.size)).transpose()?.flatten() else {
            return Ok(Controls::new(options.size, 1.0));
        };
        let controls = Controls::new(own.inner_size().into(), own.scale_factor() as f32);
        let presenter = Presenter::new(gpu, &(own.clone() as _), controls.size, window::refresh_interval(&own))?;
        outputs.window = Some(Window { presenter: presenter.into(), own: Some(own) });
        Ok(controls)
    }

    /// A viewer in your own window, whose size in pixels is `options.size`. Your event loop passes on what
    /// happens with [`Viewer::handle`]. `options.out` is used only with `options.window_with_files`.
    pub fn for_window(mut gpu: Bridge, window: Arc<dyn WindowHandle>, mut options: ViewerOptions) -> Result<Self> {
        options.out.take_if(|_| !options.window_with_files);
        let mut outputs = options.open_outputs()?;
        outputs.window =
            Some(Window { presenter: Presenter::new(&mut gpu, &window, options.size, None)?.into(), own: None });
        let controls = Controls::new(options.size, 1.0);
        Self::assemble(gpu, options, outputs, controls)
    }

    pub(super) fn assemble(
        mut gpu: Bridge,
        options: ViewerOptions,
        outputs: Outputs,
        controls: Controls,
    ) -> Result<Self> {
        let screen = gpu.image(ImageDesc::rgba8(controls.size.0, controls.size.1))?;
        let scene = Scene::new(&mut gpu)?;
        // SAFETY: the drops of the screen and the sampler are deferred, so they outlive the GPU's use of them.
        let overlay = unsafe { Overlay::new(&mut gpu, &screen, scene.sampler.raw()) }?;
        let saves_still = outputs.files.as_ref().is_some_and(|files| files.still_path().is_some());
        Ok(Self {
            ending: saves_still.then(Ending::watch),
            probe: None,
            pacer: outputs.server.is_some().then(|| Pacer::new(USUAL_REFRESH)),
            outputs,
            scene,
            overlay,
            screen,
            numbers: None,
            snapshot_target: None,
            gpu,
            options,
            controls,
            panel: Arc::default(),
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
            shown_rate: 60.0,
        })
    }
}
