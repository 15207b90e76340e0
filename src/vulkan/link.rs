//! How a bridge reaches CUDA.

use std::sync::{Arc, OnceLock};

use super::queue::Queue;
use crate::Route;
use crate::cuda;
use crate::error::Result;

/// The remedy for what only the recorded route cannot do.
pub(super) const LEND_INSTEAD: &str = "load the module with ModuleOptions::route set to Route::Lent";

#[derive(Clone)]
pub(crate) struct Link {
    pub context: Arc<cuda::Context>,
    /// Whether CUDA maps the same memory. If not, it has copies.
    pub shared: bool,
}

impl Link {
    /// The route of kernels that run on the stream.
    pub fn route(&self) -> Route {
        if self.shared { Route::Lent } else { Route::Staged }
    }
}

/// A bridge's resources, as one stream in its context sees them.
pub struct Lender {
    pub(crate) queue: Arc<Queue>,
    pub(crate) link: Link,
    pub(crate) context: Arc<cuda::Context>,
}

/// The CUDA side of a resource is made on first use, so that one that is only recorded costs CUDA nothing.
pub(super) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
