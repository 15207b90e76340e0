//! The third lane: CUDA and Vulkan together on an NVIDIA GPU, under the validation layer.
//!
//! Tests named `lavapipe` or `llvmpipe` stage from CUDA on the GPU to Mesa's software driver.
//! Those in `long` want the GPU to themselves, for a minute or two.
//! Every test is ignored by default. Where there is a GPU, `scripts/nvidia-lane` runs them in several processes, each
//! on one thread: they destroy devices of their own, which NVIDIA's driver cannot do beside recording on another.

/// Declares tests that are ignored without a GPU.
macro_rules! gpu_tests {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)+) => {$(
        #[test]
        #[ignore = "needs an NVIDIA GPU"]
        $(#[$attribute])*
        fn $name() $body
    )+};
}

/// Declares a test for each of the listed functions in `rig`, from a function that takes the bridge that it gives.
macro_rules! on {
    ($ways:tt: $($test:ident),+) => {$(on!(@ $ways $test);)+};
    (@ every_way $test:ident) => { on!(@ [recorded, recorded_nv, lent, staged, lavapipe] $test); };
    (@ every_api $test:ident) => {
        on!(@ [recorded, lent, staged, wgpu_recorded, wgpu_lent, gl_memory, gl_registered, gl_staged] $test);
    };
    (@ [$($way:ident),+] $test:ident) => {
        mod $test {
            gpu_tests! {$(
                fn $way() {
                    let (_validation, mut gpu) = $crate::rig::$way();
                    super::$test(&mut gpu);
                }
            )+}
        }
    };
}

mod addresses;
mod adoption;
mod arguments;
mod bad_input;
mod bare_textures;
mod bytes;
#[cfg(unix)]
mod c_api;
mod capture;
mod compilers;
mod conversion;
mod copies;
mod demos;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod drops;
mod engines;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod faults;
mod format_check;
mod formats;
mod frames;
mod gl;
#[cfg(unix)]
mod handles;
mod intercept;
mod lending;
mod lists;
mod loads;
mod loans;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod long;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod losses;
mod model;
mod monitor;
mod nv_table;
mod on_stream;
#[cfg(unix)]
mod processes;
mod program;
mod race;
mod recording;
mod render_graph;
mod rig;
mod routing;
mod sampling;
mod streams;
mod texels;
mod variables;
mod video;
mod wgpu;
#[cfg(unix)]
mod windows;

/// Tests run in the order of their names.
mod z_last {
    gpu_tests! {
        fn nothing_is_left_on_the_shared_devices() {
            support::device::close_shared();
        }
    }
}
