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

/// Declares a test for each of the listed `Way`s, from a function that takes the way and a bridge on it.
macro_rules! on {
    ($ways:tt: $($test:ident),+) => {$(on!(@ $ways $test);)+};
    (@ every_way $test:ident) => { on!(@ [recorded, recorded_nv, lent, staged, lavapipe] $test); };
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

#[path = "../support/mod.rs"]
mod support;

mod adoption;
mod bad_input;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "../support/boundary.rs"]
mod boundary;
mod bytes;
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
mod loads;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod long;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod losses;
mod model;
mod nv_table;
#[cfg(unix)]
mod processes;
mod program;
mod race;
mod recording;
mod rig;
mod routing;
mod sampling;
mod streams;
mod texels;
#[cfg(feature = "wgpu")]
mod wgpu;
#[cfg(unix)]
mod windows;
