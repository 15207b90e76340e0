//! The program in a window under Xvfb, where only lavapipe can present.

use std::process::{Child, Stdio};

use support::display::{Display, eventually};
use support::program;

/// The program, killed if the test fails.
struct Running(Child, std::path::PathBuf);

impl Running {
    fn start(display: &Display, folder: &std::path::Path, args: &str) -> Self {
        let mut command = program::command();
        let log = folder.join("log");
        command.current_dir(folder).args(args.split(' ')).env("DISPLAY", &display.name).env_remove("WAYLAND_DISPLAY");
        Self(command.stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(), log)
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.1).unwrap()
    }

    fn close(&mut self, display: &Display, title: &str) {
        assert!(display.xdotool(&format!("search --name {title} windowfocus")) && display.xdotool("key Escape"));
        eventually("the program ends", || self.0.try_wait().unwrap().is_some());
        assert!(self.0.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
        eprintln!("{}", self.log());
    }
}

gpu_tests! {
    fn the_mouse_stirs_the_fluid_under_xvfb_with_lavapipe() {
        let display = Display::start();
        let folder = tempfile::tempdir().unwrap();
        let mut running = Running::start(&display, folder.path(), "--size 640x360");
        eventually("a window opens", || display.xdotool("search --name fluid"));
        display.xdotool("mousemove 320 180 mousedown 1");
        eventually("the mouse leaves white dye", || display.pixel(320, 180).iter().all(|&channel| channel > 240));
        running.close(&display, "fluid");
        assert!(running.log().matches("warning").count() <= 1, "{}", running.log());
    }

    fn a_window_opens_without_glx_under_xvfb_with_lavapipe() {
        let display = Display::start_with(&["-extension", "GLX"]);
        let folder = tempfile::tempdir().unwrap();
        let mut running = Running::start(&display, folder.path(), "--size 640x360");
        eventually("the fluid is shown", || (0..640).any(|x| display.pixel(x, 180) != [0; 3]));
        running.close(&display, "fluid");
    }

    fn a_saved_kernel_is_reloaded_under_xvfb_with_lavapipe() {
        let display = Display::start();
        let folder = tempfile::tempdir().unwrap();
        let save = |parameters: &str, colour: &str| {
            let text = format!(
                "#include <cuglass.cuh>\n__global__ void k(cuglass::Surface out, {parameters}) {{ out.store(cuglass::pixel(), make_float4({colour}, 1)); }}"
            );
            std::fs::write(folder.path().join("k.cu"), text).unwrap();
        };
        let right = "cuglass::Texture in, float time";
        save(right, "1, 0, 0");
        let mut running = Running::start(&display, folder.path(), "run k.cu --size 640x360");
        eventually("the kernel is shown", || display.pixel(600, 100) == [255, 0, 0]);
        for (parameters, colour, words) in [(right, "oops", "k.cu(2)"), ("int n", "0, 0, 1", "takes 2 arguments")] {
            save(parameters, colour);
            eventually("the mistake is reported and shown", || {
                running.log().contains(words) && display.pixel(12, 345)[0] < 200
            });
            assert_eq!(display.pixel(600, 100), [255, 0, 0]);
        }
        save(right, "0, 1, 0");
        eventually("the new kernel replaces the log", || display.pixel(12, 345) == [0, 255, 0]);
        running.close(&display, "k.cu");
    }
}
