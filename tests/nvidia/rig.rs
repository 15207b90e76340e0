//! Bridges on each API and route. Bind the first of the pair first, so that it is dropped last.

use std::sync::OnceLock;
use std::time::Duration;

use cuglass::Route;
use cuglass::bridge::{self, Api, Kernel};
use cuglass::vulkan::{Bridge, Host, LaunchExtension, Options, Requirements};
use support::device::{self, Driver, Validation};

use crate::nv_table;

pub const ARGUMENTS: &str = include_str!("../kernels/arguments.ptx");
pub const BASIC: &str = include_str!("../kernels/basic.ptx");
pub const FORMATS: &str = include_str!("../kernels/formats.ptx");
pub const FRAME: &str = include_str!("../kernels/frame.ptx");
pub const GRID: &str = include_str!("../kernels/grid.ptx");
pub const LATE: &str = include_str!("../kernels/late.ptx");
pub const LOAD: &str = include_str!("../kernels/load.ptx");
pub const MANY: &str = include_str!("../kernels/many.ptx");
pub const MIXED: &str = include_str!("../kernels/mixed.ptx");
pub const POINTERS: &str = include_str!("../kernels/pointers.ptx");
pub const TALK: &str = include_str!("../kernels/talk.ptx");
pub const VARIABLES: &str = include_str!("../kernels/variables.ptx");

pub fn options(route: Option<Route>) -> Options {
    Options { route, cache_dir: None, timeout: Duration::from_secs(20), ..Default::default() }
}

pub fn attach(host: Host, options: Options) -> cuglass::Result<Bridge> {
    // SAFETY: the host owns its objects, and each test uses its queue from one thread at a time.
    unsafe { Bridge::attach_with(host, device::stream(), options) }
}

/// Leaves a device only `VK_NVX_binary_import` to record with, or nothing.
fn with_nvx(recording: bool) -> impl FnOnce(Requirements) -> Requirements {
    move |mut all| {
        all.extensions.retain(|&name| name != LaunchExtension::Nv.name());
        if recording { all } else { Requirements::without_recording(all) }
    }
}

/// A new device, which can record or not.
pub fn host(validation: &Validation, recording: bool) -> Host {
    device::open(Driver::Nvidia, Some(validation), with_nvx(recording))
}

/// A bridge with its route pinned or not, on a shared device whose function tables `edit` may change.
pub fn open(route: Option<Route>, edit: impl FnOnce(&mut Host)) -> (Validation, Bridge) {
    let validation = Validation::default();
    let recording = matches!(route, None | Some(Route::Recorded));
    let name = if recording { "recording" } else { "lending" };
    let mut host = device::open_shared(name, Driver::Nvidia, &validation, with_nvx(recording));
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
    let host = device::open_shared("lavapipe", Driver::Lavapipe, &validation, |all| all);
    (validation, attach(host, Options { allow_staged: true, ..options(None) }).unwrap())
}

/// A wgpu bridge on a device that tests share.
pub fn on_wgpu(route: Option<Route>) -> (support::wgpu::Validation, cuglass::wgpu::Bridge) {
    static SHARED: OnceLock<(wgpu::Device, wgpu::Queue)> = OnceLock::new();
    let validation = support::wgpu::Validation;
    let (device, queue) = SHARED.get_or_init(|| support::wgpu::open(Driver::Nvidia, Some(&validation)));
    (validation, cuglass::wgpu::Bridge::attach_with(device, queue, device::stream(), options(route)).unwrap())
}

pub fn wgpu_recorded() -> (support::wgpu::Validation, cuglass::wgpu::Bridge) {
    on_wgpu(Some(Route::Recorded))
}

pub fn wgpu_lent() -> (support::wgpu::Validation, cuglass::wgpu::Bridge) {
    on_wgpu(Some(Route::Lent))
}

pub use crate::gl::{memory as gl_memory, registered as gl_registered, staged as gl_staged};

/// Sets an environment variable for the length of `work`.
pub fn with_variable<T>(name: &str, value: &str, work: impl FnOnce() -> T) -> T {
    // SAFETY: this lane runs on one thread, and the drivers have read their variables by now.
    unsafe { std::env::set_var(name, value) };
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    // SAFETY: this lane runs on one thread.
    unsafe { std::env::remove_var(name) };
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn kernel<A: Api>(gpu: &bridge::Bridge<A>, ptx: &str, name: &str) -> Kernel<A> {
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
