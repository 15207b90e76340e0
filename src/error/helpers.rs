//! Making errors, and going on after one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{ErrorKind, Result};

/// Tries a step up to three times. It is for steps whose failure would strand a wait or leak an object, and which a
/// moment's shortage can fail.
pub(crate) fn retry<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..2 {
        match step() {
            Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Driver) => {}
            done => return done,
        }
    }
    step()
}

/// Runs `work` and then, after an error or a panic too, `clean_up`, which is told whether the work succeeded.
/// A failure of the work is reported ahead of one in cleaning up.
pub(crate) fn finally<S, T>(
    mut state: S,
    work: impl FnOnce(&mut S) -> Result<T>,
    clean_up: impl FnOnce(S, bool) -> Result<()>,
) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut state)));
    let cleaned = clean_up(state, matches!(outcome, Ok(Ok(_))));
    let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    cleaned.map(|()| value)
}

/// Builds an error from a kind, a problem and a remedy. Both texts are format strings.
macro_rules! error {
    ($kind:ident, $($problem:expr),+; $($remedy:expr),+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($problem),+), format!($($remedy),+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use ensure;
pub(crate) use error;
