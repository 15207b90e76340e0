//! The viewer in the window of a program that has its own event loop.

use std::error::Error;
use std::sync::Arc;

use cuglass::ImageDesc;
use cuglass::viewer::winit::application::ApplicationHandler;
use cuglass::viewer::winit::event::WindowEvent;
use cuglass::viewer::winit::event_loop::{ActiveEventLoop, EventLoop};
use cuglass::viewer::winit::window::{Window, WindowId};
use cuglass::viewer::{Event, Viewer, ViewerOptions};
use cuglass::vulkan::{Bridge, Image};

#[derive(Default)]
struct App {
    open: Option<(Viewer, Image, Arc<Window>)>,
    failure: Option<Box<dyn Error>>,
}

fn open(event_loop: &ActiveEventLoop) -> Result<(Viewer, Image, Arc<Window>), Box<dyn Error>> {
    let window = Arc::new(event_loop.create_window(Window::default_attributes())?);
    let mut gpu = Bridge::headless()?;
    let mut image = gpu.image(ImageDesc::rgba8(2, 1))?;
    gpu.write_image(&mut image, &[[255u8, 120, 0, 255], [0, 120, 255, 255]])?;
    let options = ViewerOptions { size: window.inner_size().into(), ..Default::default() };
    let mut viewer = Viewer::for_window(gpu, window.clone(), options)?;
    viewer.handle(Event::Scale(window.scale_factor() as f32));
    Ok((viewer, image, window))
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.open = open(event_loop).map_err(|error| self.failure = Some(error)).ok();
        if self.open.is_none() {
            event_loop.exit();
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some((viewer, image, window)) = &mut self.open else { return };
        if let Some(event) = Event::from_winit(&event) {
            viewer.handle(event);
        }
        if event == WindowEvent::RedrawRequested {
            let shown = viewer.next_frame().and_then(|tick| tick.map(|_| viewer.show(image)).transpose());
            if !matches!(shown, Ok(Some(()))) {
                self.open = None;
                self.failure = shown.err().map(Into::into);
                return event_loop.exit();
            }
        }
        window.request_redraw();
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut app = App::default();
    EventLoop::new()?.run_app(&mut app)?;
    app.failure.map_or(Ok(()), Err)
}
