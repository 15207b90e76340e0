//! Windows on Wayland, under a headless weston and on lavapipe. It is one test, since a process has one event loop.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::{Child, Command, Stdio};

use boundary::Watch;
use cuglass::ImageDesc;
use cuglass::viewer::{Event, Viewer, ViewerOptions};
use cuglass::vulkan::Image;
use support::device::{self, Validation};
use support::display::eventually;

/// A compositor that fills its screen with the newest window, and so hides the others.
struct Weston {
    server: Child,
    folder: tempfile::TempDir,
}

impl Weston {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut weston = Command::new("timeout");
        // If a presentation blocks, the end of the compositor ends it, and closes the window.
        weston
            .args("90 weston --no-config --backend=headless-backend.so --use-pixman --shell=kiosk-shell.so".split(' '));
        weston.args("--socket=wayland-0 --width=320 --height=240".split(' '));
        let server = weston.env("XDG_RUNTIME_DIR", folder.path()).stderr(Stdio::null()).spawn().unwrap();
        let this = Self { server, folder };
        eventually("weston starts", || this.folder.path().join("wayland-0").exists());
        this
    }
}

impl Drop for Weston {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.server),
            rustix::process::Signal::TERM,
        );
        let _ = self.server.wait();
    }
}

struct Window {
    picture: Image,
    viewer: Viewer,
}

impl Window {
    fn open(validation: &Validation) -> Self {
        let options = ViewerOptions { size: (200, 100), out: None, frames: None, ..Default::default() };
        let mut viewer = Viewer::with_bridge(device::presenting_bridge(validation, true), options).unwrap();
        assert_eq!(viewer.out(), None, "no window was opened");
        Self { picture: viewer.gpu().image(ImageDesc::rgba8(4, 3)).unwrap(), viewer }
    }

    fn frame(&mut self) -> cuglass::Result<()> {
        self.viewer.next_frame()?.expect("the window is open");
        self.viewer.show(&self.picture)
    }

    fn size_of_last_frame(&mut self) -> (u32, u32) {
        let file = tempfile::NamedTempFile::with_suffix(".png").unwrap();
        self.viewer.save(file.path()).unwrap();
        image::image_dimensions(file.path()).unwrap()
    }
}

/// Fails each call in a frame that follows a resize. That frame is skipped, and the next reaches the window.
fn fail_each_swapchain_call(watch: &Watch, window: &mut Window) {
    let calls = "vkGetPhysicalDeviceSurfacePresentModesKHR vkGetPhysicalDeviceSurfaceFormatsKHR \
        vkGetPhysicalDeviceSurfaceCapabilitiesKHR vkCreateFence vkCreateSwapchainKHR vkGetSwapchainImagesKHR \
        vkCreateSemaphore vkAcquireNextImageKHR vkWaitForFences vkQueuePresentKHR";
    for call in calls.split_whitespace() {
        window.viewer.handle(Event::Resized(100, 100));
        window.frame().unwrap();
        window.viewer.handle(Event::Resized(320, 240));
        for call in [call, "vkQueuePresentKHR"] {
            let (outcome, was_called) = watch.fail(call, || window.frame());
            assert!(outcome.is_ok() && was_called, "{call}: {outcome:?}");
        }
    }
}

#[test]
#[ignore = "needs weston, which scripts/test installs"]
fn a_window_goes_on_when_resized_or_hidden_and_when_its_swapchain_fails() {
    let weston = Weston::start();
    // SAFETY: no other thread has started.
    unsafe {
        std::env::set_var("XDG_RUNTIME_DIR", weston.folder.path());
        std::env::set_var("WAYLAND_DISPLAY", "wayland-0");
        std::env::remove_var("DISPLAY");
    }
    let watch = Watch::start();
    let validation = Validation::default();
    let mut first = Window::open(&validation);
    eventually("the compositor resizes it", || first.frame().is_ok() && first.size_of_last_frame() == (320, 240));
    fail_each_swapchain_call(&watch, &mut first);

    // This hides the first window.
    let mut second = Window::open(&validation);
    for _ in 0..30 {
        second.frame().unwrap();
        first.frame().unwrap();
    }
    assert_eq!(first.size_of_last_frame(), (320, 240));
}
