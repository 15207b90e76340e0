//! Bridges on each route. Bind the `Validation` first, so that it is dropped last.

use std::time::Duration;

use cuglass::Route;
use cuglass::vulkan::{Bridge, Host, Kernel, LaunchExtension, Options, Requirements};

use crate::nv_table;
use crate::support::device::{self, Driver, Validation};

pub const BASIC: &str = include_str!("../kernels/basic.ptx");
pub const FORMATS: &str = include_str!("../kernels/formats.ptx");
pub const FRAME: &str = include_str!("../kernels/frame.ptx");
pub const GRID: &str = include_str!("../kernels/grid.ptx");
pub const LATE: &str = include_str!("../kernels/late.ptx");
pub const LOAD: &str = include_str!("../kernels/load.ptx");
pub const TALK: &str = include_str!("../kernels/talk.ptx");

pub fn options(route: Option<Route>) -> Options {
    Options { route, cache_dir: None, timeout: Duration::from_secs(20), ..Default::default() }
}

pub fn attach(host: Host, options: Options) -> cuglass::Result<Bridge> {
    // SAFETY: the host owns its objects, and each test uses its queue from one thread at a time.
    unsafe { Bridge::attach_with(host, device::stream(), options) }
}

/// A device that has only `VK_NVX_binary_import` to record with, or nothing.
pub fn host(validation: &Validation, recording: bool) -> Host {
    device::open(Driver::Nvidia, Some(validation), |mut all| {
        all.extensions.retain(|&name| name != LaunchExtension::Nv.name());
        if recording { all } else { Requirements::without_recording(all) }
    })
}

/// A bridge with its route pinned or not, on a host that `edit` may change.
pub fn open(route: Option<Route>, edit: impl FnOnce(&mut Host)) -> (Validation, Bridge) {
    let validation = Validation::default();
    let mut host = host(&validation, matches!(route, None | Some(Route::Recorded)));
    edit(&mut host);
    (validation, attach(host, options(route)).unwrap())
}

pub fn unpinned() -> (Validation, Bridge) {
    open(None, |_| ())
}

pub fn recorded() -> (Validation, Bridge) {
    open(Some(Route::Recorded), |_| ())
}

/// Recorded through the NV code, whose calls are checked and passed on to NVX.
pub fn recorded_nv() -> ((nv_table::Audit, Validation), Bridge) {
    let (validation, gpu) = open(Some(Route::Recorded), nv_table::install);
    assert_eq!(gpu.launch_extension(), Some(LaunchExtension::Nv));
    ((nv_table::Audit, validation), gpu)
}

pub fn lent() -> (Validation, Bridge) {
    open(Some(Route::Lent), |_| ())
}

pub fn staged() -> (Validation, Bridge) {
    open(Some(Route::Staged), |_| ())
}

/// Staged because the two devices differ.
pub fn lavapipe() -> (Validation, Bridge) {
    let validation = Validation::default();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    (validation, attach(host, Options { allow_staged: true, ..options(None) }).unwrap())
}

/// Sets an environment variable for the length of `work`.
pub fn with_variable<T>(name: &str, value: &str, work: impl FnOnce() -> T) -> T {
    // SAFETY: this lane runs on one thread, and the drivers have read their variables by now.
    unsafe { std::env::set_var(name, value) };
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    // SAFETY: as above.
    unsafe { std::env::remove_var(name) };
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn kernel(gpu: &Bridge, ptx: &str, name: &str) -> Kernel {
    gpu.module(ptx).unwrap().kernel(name).unwrap()
}

/// Launches one kernel of the tests' own.
macro_rules! launch {
    ($gpu:expr, $kernel:expr, $config:expr, $args:expr) => {{
        let config = $config;
        // SAFETY: each test passes the arguments that its kernel declares, or ones that are refused.
        $gpu.launch(|pass| unsafe { pass.run(&$kernel, config, $args) })
    }};
}

pub(crate) use launch;
