//! Running the `cuglass` program.

use std::path::Path;
use std::process::Command;

pub struct Outcome {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
}

impl Outcome {
    #[track_caller]
    pub fn expect(&self, code: i32, words: &[&str]) {
        assert!(
            self.code == code && words.iter().all(|word| self.text.contains(word)),
            "exit {}:\n{}",
            self.code,
            self.text
        );
    }
}

/// The program: the one that `CUGLASS_PROGRAM` names, or else the one that Cargo built with the test.
pub fn command() -> Command {
    let in_target = || {
        let test = std::env::current_exe().unwrap();
        let profile = test.ancestors().nth(2).expect("Cargo keeps tests in a folder of their profile's");
        profile.join("cuglass").into()
    };
    Command::new(std::env::var_os("CUGLASS_PROGRAM").unwrap_or_else(in_target))
}

/// Runs the program in a folder, with no display and under the validation layer.
pub fn run(folder: &Path, args: &str, env: &[(&str, &str)]) -> Outcome {
    run_command(command(), folder, args, env)
}

/// [`run`] for any command.
pub fn run_command(mut command: Command, folder: &Path, args: &str, env: &[(&str, &str)]) -> Outcome {
    command.current_dir(folder).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").args(args.split_whitespace());
    let output =
        command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation").envs(env.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!text.contains("Validation Error") && !text.contains("panicked"), "{text}");
    Outcome { code: output.status.code().unwrap_or_else(|| panic!("killed by {}:\n{text}", output.status)), text }
}
