//! An X server with no screen, driven by xdotool.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Display {
    server: Child,
    folder: tempfile::TempDir,
    /// The value for `DISPLAY`.
    pub name: String,
}

impl Display {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With more arguments for the server.
    pub fn start_with(args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Command::new("Xvfb");
        server.args("-displayfd 1 -screen 0 1280x720x24 -nolisten tcp -noreset -fbdir".split(' ')).arg(folder.path());
        server.args(args);
        std::env::var_os("XKB_CONFIG_ROOT").map(|keyboards| server.arg("-xkbdir").arg(keyboards));
        let mut server = server.stdout(Stdio::piped()).spawn().expect("Xvfb is installed");
        let mut number = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut number).unwrap();
        Self { server, folder, name: format!(":{}", number.trim()) }
    }

    /// Runs xdotool, and says whether it succeeded.
    pub fn xdotool(&self, args: &str) -> bool {
        Command::new("xdotool")
            .env("DISPLAY", &self.name)
            .args(args.split(' '))
            .output()
            .expect("xdotool is installed")
            .status
            .success()
    }

    /// The colour of a pixel on the screen.
    pub fn pixel(&self, x: usize, y: usize) -> [u8; 3] {
        let dump = std::fs::read(self.folder.path().join("Xvfb_screen0")).unwrap();
        let field = |index: usize| u32::from_be_bytes(dump[4 * index..][..4].try_into().unwrap()) as usize;
        let header = field(0);
        let row = field(12);
        let colours = field(19);
        let pixel = &dump[header + 12 * colours + y * row + 4 * x..];
        [pixel[2], pixel[1], pixel[0]]
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // Unlike `kill`, this lets the server remove its socket.
        let _ =
            (Command::new("sh").args(["-c", "kill $0", &self.server.id().to_string()]).status(), self.server.wait());
    }
}

/// Repeats a check until it holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(20), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
