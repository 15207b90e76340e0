//! A window with an OpenGL context, through glutin, and a bridge attached to it.

use std::error::Error;

use cuglass::gl::Bridge;
use cuglass::viewer::winit::dpi::PhysicalSize;
use cuglass::viewer::winit::event::{Event, WindowEvent};
use cuglass::viewer::winit::event_loop::EventLoop;
use cuglass::viewer::winit::raw_window_handle::HasWindowHandle;
use cuglass::viewer::winit::window::Window;
use glutin::config::ConfigTemplateBuilder;
use glutin::context::ContextAttributesBuilder;
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin_winit::{DisplayBuilder, GlWindow};

pub const WIDTH: i32 = 1280;
pub const HEIGHT: i32 = 720;

/// `start` returns what draws a frame, from the time in seconds.
pub fn run<F: FnMut(&mut Bridge, f32) -> cuglass::Result<()>>(
    start: impl FnOnce(&mut Bridge) -> cuglass::Result<F>,
) -> Result<(), Box<dyn Error>> {
    let event_loop = EventLoop::new()?;
    let attributes =
        Window::default_attributes().with_inner_size(PhysicalSize::new(WIDTH, HEIGHT)).with_resizable(false);
    let (window, config) = DisplayBuilder::new().with_window_attributes(Some(attributes)).build(
        &event_loop,
        ConfigTemplateBuilder::new(),
        |configs| configs.min_by_key(|config| config.num_samples()).expect("the display has a configuration"),
    )?;
    let window = window.ok_or("no window")?;
    let display = config.display();
    let attributes = ContextAttributesBuilder::new().build(Some(window.window_handle()?.as_raw()));
    // SAFETY: the window outlives its surface and the context, and the context outlives the bridge.
    let (surface, context, mut gpu) = unsafe {
        let surface = display.create_window_surface(&config, &window.build_surface_attributes(Default::default())?)?;
        let context = display.create_context(&config, &attributes)?.make_current(&surface)?;
        let stream = cuglass::gl::cuda_device(|name| display.get_proc_address(name))?.new_stream()?;
        (surface, context, Bridge::attach(|name| display.get_proc_address(name), stream)?)
    };
    let mut frame = start(&mut gpu)?;
    let began = std::time::Instant::now();
    let mut outcome = Ok(());
    #[expect(deprecated, reason = "a closure is shorter than a handler")]
    event_loop.run(|event, event_loop| match event {
        Event::WindowEvent { event: WindowEvent::RedrawRequested, .. } if outcome.is_ok() => {
            outcome = frame(&mut gpu, began.elapsed().as_secs_f32())
                .and_then(|()| surface.swap_buffers(&context).map_err(cuglass::Error::other));
            if outcome.is_ok() { window.request_redraw() } else { event_loop.exit() }
        }
        Event::WindowEvent { event: WindowEvent::CloseRequested, .. } => event_loop.exit(),
        _ => {}
    })?;
    Ok(outcome?)
}
