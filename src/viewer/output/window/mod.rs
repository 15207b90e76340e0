//! The viewer's own window.
//!
//! winit allows a process one event loop. It is kept by the thread that first opens a window, and pumped
//! from the user's loop, so that windows can close and open again.

pub(crate) mod present;
pub(crate) mod surface;
mod swapchain;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use winit::application::ApplicationHandler;
use winit::error::EventLoopError;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::platform::pump_events::EventLoopExtPumpEvents;
use winit::window::{Window, WindowAttributes, WindowId};

use crate::error::{Result, error};
use crate::viewer::Event;

#[derive(Default)]
struct Windows {
    wanted: Option<WindowAttributes>,
    made: Option<Result<Arc<Window>, winit::error::OsError>>,
    /// The events that each open window has not yet taken.
    queues: HashMap<WindowId, (Weak<Window>, Vec<Event>)>,
}

impl ApplicationHandler for Windows {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if let Some(attributes) = self.wanted.take() {
            let made = event_loop.create_window(attributes).map(Arc::new);
            self.queues.extend(made.iter().map(|window| (window.id(), (Arc::downgrade(window), Vec::new()))));
            self.made = Some(made);
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        if let Some((_, queue)) = self.queues.get_mut(&id) {
            queue.extend(Event::from_winit(&event));
        }
    }
}

thread_local!(static LOOP: RefCell<Option<(EventLoop<()>, Windows)>> = const { RefCell::new(None) });

/// Whether the environment names a display at all.
pub fn has_display() -> bool {
    cfg!(windows) || is_set("WAYLAND_DISPLAY") || is_set("DISPLAY")
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// `None` if the display does not answer.
fn start() -> Result<Option<EventLoop<()>>> {
    static UNREACHABLE: AtomicBool = AtomicBool::new(false);
    if UNREACHABLE.load(Ordering::Relaxed) {
        return Ok(None);
    }
    let mut builder = EventLoop::builder();
    #[cfg(windows)]
    winit::platform::windows::EventLoopBuilderExtWindows::with_any_thread(&mut builder, true);
    #[cfg(unix)]
    {
        winit::platform::x11::EventLoopBuilderExtX11::with_any_thread(&mut builder, true);
        // winit panics without this library.
        let keyboard = if is_set("WAYLAND_DISPLAY") { "libxkbcommon.so.0" } else { "libxkbcommon-x11.so.0" };
        // SAFETY: the library has no initialiser with preconditions.
        unsafe { libloading::Library::new(keyboard) }.map_err(|_| {
            error!(Window, "a window needs {keyboard}, which was not found";
                "install it (libxkbcommon-x11-0 on Debian and Ubuntu)")
        })?;
    }
    match builder.build() {
        Ok(event_loop) => Ok(Some(event_loop)),
        Err(EventLoopError::RecreationAttempt) => {
            Err(error!(Window, "this process already has an event loop, on another thread or of its own";
            "open every viewer on one thread, or give your own window to Viewer::for_window"))
        }
        Err(cause) => {
            log::warn!("the display cannot be opened, so there is no window: {cause}");
            UNREACHABLE.store(true, Ordering::Relaxed);
            Ok(None)
        }
    }
}

/// Opens a window of this size in logical points, or gives `None` where there is no display.
pub(crate) fn open(title: &str, (width, height): (u32, u32)) -> Result<Option<Arc<Window>>> {
    LOOP.with_borrow_mut(|state| {
        if state.is_none() && has_display() {
            *state = start()?.map(|event_loop| (event_loop, Windows::default()));
        }
        let Some((event_loop, windows)) = state else { return Ok(None) };
        windows.wanted = Some(
            Window::default_attributes().with_title(title).with_inner_size(winit::dpi::LogicalSize::new(width, height)),
        );
        event_loop.pump_app_events(Some(Duration::ZERO), windows);
        let made = windows
            .made
            .take()
            .ok_or_else(|| "the display has gone".to_owned())
            .and_then(|made| made.map_err(|e| e.to_string()));
        made.map(Some).map_err(
            |cause| error!(Window, "a window cannot be opened: {cause}"; "set ViewerOptions::out to draw to a file"),
        )
    })
}

/// Waits up to `timeout` for events, and returns one window's. With no window, it lets closed ones go.
pub(crate) fn pump(window: Option<&Window>, timeout: Duration) -> Vec<Event> {
    let pump = |state: &RefCell<Option<(EventLoop<()>, Windows)>>| {
        let mut state = state.borrow_mut();
        let (event_loop, windows) = state.as_mut()?;
        windows.queues.retain(|_, (window, _)| window.strong_count() > 0);
        match event_loop.pump_app_events(Some(timeout), windows) {
            winit::platform::pump_events::PumpStatus::Exit(_) => Some(vec![Event::Close]),
            _ => Some(std::mem::take(&mut windows.queues.get_mut(&window?.id())?.1)),
        }
    };
    LOOP.try_with(pump).ok().flatten().unwrap_or_default()
}

/// The time between two refreshes of the window's monitor or, before it is on one, of the fastest.
pub(crate) fn refresh_interval(window: &Window) -> Option<Duration> {
    let own = window.current_monitor().and_then(|monitor| monitor.refresh_rate_millihertz());
    let fastest = || window.available_monitors().filter_map(|monitor| monitor.refresh_rate_millihertz()).max();
    Duration::from_secs(1000).checked_div(own.or_else(fastest)?)
}
