//! The second lane: the Vulkan half, on Mesa's software driver and under the validation layer.

mod adoption;
mod browser;
mod monitor;
mod resources;
mod viewer;

use cuglass::vulkan::{Bridge, Options};
use support::device::{self, Driver, Validation};

/// A bridge with no CUDA. Bind the validation first, so that it is dropped last.
fn bridge() -> (Validation, Bridge) {
    let validation = Validation::default();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    // SAFETY: the host owns its objects, and nothing else has the queue.
    (validation, unsafe { Bridge::without_cuda(host, Options::default()) }.unwrap())
}
