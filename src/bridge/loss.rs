//! The first loss of either side, which every later call reports.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::cuda;
use crate::error::{Error, ErrorKind, Result};

/// A wait for the graphics work that lasts this long asks whether CUDA has faulted.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Loss {
    pub cuda: Option<Arc<cuda::Context>>,
    error: OnceLock<Error>,
}

impl Loss {
    pub fn new(cuda: Option<Arc<cuda::Context>>) -> Self {
        Self { cuda, error: OnceLock::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    /// Takes note of an error from either driver. Says whether it is a loss.
    pub fn note(&self, error: &Error) -> bool {
        let is_loss = error.kind() == ErrorKind::DeviceLost;
        if is_loss {
            self.error.get_or_init(|| error.clone());
        }
        is_loss
    }

    /// Asks CUDA whether a kernel has faulted, and takes note of that.
    pub fn has_faulted(&self) -> bool {
        self.cuda.as_ref().and_then(|cuda| cuda.fault()).is_some_and(|error| self.note(&error))
    }
}
