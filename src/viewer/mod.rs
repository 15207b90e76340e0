//! Images, fields, points and volumes: in a window, in a browser, or in files.

mod arrays;
mod frame;
mod input;
mod monitor;
mod open;
mod output;
mod scene;
mod show;
mod snapshot;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
pub use raw_window_handle;
pub use winit;
pub use winit::event::MouseButton;
pub use winit::keyboard::{Key, NamedKey};

pub use self::arrays::{Layout, View, packed_strides};
pub use self::frame::Tick;
pub use self::input::camera::{Camera, Lens};
use self::input::controls::Controls;
pub use self::input::controls::Event;
pub use self::input::keys::{key_named, name_of_key};
use self::input::panel::Panel;
pub use self::monitor::{Input, MaskedArray, Monitor, MonitorOptions, Place, RawArray, SharedArray};
pub use self::open::ViewerOptions;
pub use self::output::browser::{Message, PAGE_SCRIPT, Session};
pub use self::output::names::{check_out, follow_links, is_sequence};
use self::output::termination::Ending;
pub use self::output::window::has_display;
pub use self::output::window::surface::WindowHandle;
use self::output::{Outputs, Pacer};
use self::scene::overlay::Overlay;
pub use self::scene::pipeline;
use self::scene::{Probe, Scene};
pub use self::show::{PointBlend, Style};
pub use self::snapshot::Picture;
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Buffer, Fence, Image};
use crate::{ImageDesc, Route};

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
    outputs: Outputs,
    /// Paces the loop when no window does. A monitor's thread has its own.
    pacer: Option<Pacer>,
    scene: Scene,
    overlay: Overlay,
    screen: Image,
    /// What `show_array` copies its numbers to.
    numbers: Option<Buffer<u32>>,
    snapshot_target: Option<Image>,
    gpu: Bridge,
    options: ViewerOptions,
    controls: Controls,
    /// A monitor shares it with the program's thread.
    panel: Arc<Mutex<Panel>>,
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
    /// The frame rate in the overlay.
    shown_rate: f32,
}

/// Takes the kept image if it is as described, and otherwise makes one.
fn reuse(kept: &mut Option<Image>, gpu: &mut Bridge, desc: ImageDesc) -> Result<Image> {
    kept.take().filter(|image| *image.desc() == desc).map_or_else(|| gpu.image(desc), Ok)
}

impl Viewer {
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

    /// The file or pattern that frames go to, if there is one.
    pub fn out(&self) -> Option<&Path> {
        self.options.out.as_deref()
    }

    /// The link that opens it in a browser, while it is served.
    pub fn link(&self) -> Option<&str> {
        self.outputs.server.as_ref().map(|server| server.link())
    }

    /// Whether it has a window or is served.
    pub fn is_live(&self) -> bool {
        self.outputs.is_live()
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

    /// Shows a line or a few under the picture, until they are replaced. An empty text shows nothing.
    pub fn set_caption(&mut self, caption: &str) {
        self.panel.lock().set_caption(caption);
    }

    /// The value of the slider with this label. The first call makes it, at the value `first`.
    pub fn slider(&mut self, label: &str, range: RangeInclusive<f64>, first: f64) -> Result<f64> {
        self.panel.lock().slider(label, range, first)
    }

    /// The state of the check box with this label. The first call makes it, in the state `first`.
    pub fn check_box(&mut self, label: &str, first: bool) -> Result<bool> {
        self.panel.lock().check_box(label, first)
    }

    /// Takes an event, as if from the viewer's own window. A file keeps its size.
    pub fn handle(&mut self, event: Event) {
        if !self.outputs.is_live() && matches!(event, Event::Resized(..) | Event::Hidden(_)) {
            return;
        }
        let cursor = if let Event::Cursor(cursor) = event { cursor } else { self.controls.cursor };
        let shows_panel = self.outputs.is_live() && self.controls.overlay;
        let on_panel = cursor.filter(|_| shows_panel).map(|at| at.map(|pixels| pixels / self.controls.scale).into());
        if !self.panel.lock().handle(&event, on_panel) {
            self.controls.apply(&event);
            self.events.push(event);
        }
    }

    /// Waits for the last frame that was shown, and saves it as a PNG or a JPEG.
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
