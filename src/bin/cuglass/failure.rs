//! The ways that the program fails, and their exit codes.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use cuglass::ErrorKind;

pub const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  the GPU or a driver failed
  2  bad options, files or kernel
  3  this machine lacks a GPU, a driver, NVRTC or a way to present";

#[derive(Debug)]
pub enum Failure {
    Gpu(String),
    Input(String),
    Machine(String),
}

impl Failure {
    /// A file that cannot be read or written. `verb` says which.
    pub fn file(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot {verb} {}: {cause}", path.display()))
    }

    pub fn parts(self) -> (u8, String) {
        match self {
            Self::Gpu(message) => (1, message),
            Self::Input(message) => (2, message),
            Self::Machine(message) => (3, message),
        }
    }

    pub fn report(self) -> ExitCode {
        let (code, message) = self.parts();
        eprintln!("error: {message}");
        code.into()
    }
}

impl From<cuglass::Error> for Failure {
    fn from(error: cuglass::Error) -> Self {
        use ErrorKind::*;
        let class = match error.kind() {
            NoDriver | NoCompiler | NoDevice | MissingRequirement | Window => Self::Machine,
            OutOfMemory | Timeout | DeviceLost | Driver | Other => Self::Gpu,
            _ => Self::Input,
        };
        class(error.to_string())
    }
}

/// Like `println!`, without the panic when the reader has gone away.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($format)*);
    }};
}

pub(crate) use say;
