//! PTX from other compilers, launched as the manual's recipes say.

use cuglass::vulkan::{Bridge, Buffer, Kernel};
use cuglass::{ArgList, LaunchConfig, Report, Result};
use support::{same, threads};

use crate::rig::launch;

on!([recorded, lent]: tritons_ptx_runs, numbas_ptx_runs, slangs_ptx_runs);

const COUNT: usize = 1000;

/// Checks a kernel that adds three times `x` to `y`.
fn check(
    gpu: &mut Bridge,
    ptx: &str,
    run: impl Fn(&mut Bridge, &Kernel, &mut Buffer<f32>, &Buffer<f32>) -> Result<Report>,
) {
    let module = gpu.module(ptx).unwrap();
    let axpy = module.kernel("axpy").unwrap();
    let x = gpu.buffer_from(&Vec::from_iter((0..COUNT).map(|i| i as f32))).unwrap();
    let mut y = gpu.buffer_from(&[0.5f32; COUNT]).unwrap();
    assert_eq!(run(gpu, &axpy, &mut y, &x).unwrap().route, gpu.report().unwrap().route);
    same(&gpu.read_buffer(&y).unwrap(), &Vec::from_iter((0..COUNT).map(|i| 3.0 * i as f32 + 0.5)), "y");
}

fn blocks_of_128(elements_each: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: (COUNT.div_ceil(elements_each) as u32, 1, 1), ..threads(128) }
}

fn tritons_ptx_runs(gpu: &mut Bridge) {
    check(gpu, include_str!("../compilers/triton.ptx"), |gpu, axpy, y, x| {
        launch!(gpu, axpy, blocks_of_128(256), (y, x, 3f32, COUNT as i32, 0u64, 0u64))
    });
}

fn numbas_ptx_runs(gpu: &mut Bridge) {
    check(gpu, include_str!("../compilers/numba.ptx"), |gpu, axpy, y, x| {
        let mut args = ArgList::new();
        for array in [&*y, x] {
            args.push(0u64)
                .push(0u64)
                .push(COUNT)
                .push(4usize)
                .push(array.range(..).writable())
                .push(COUNT)
                .push(4usize);
        }
        args.push(3f32);
        launch!(gpu, axpy, blocks_of_128(128), &args)
    });
}

fn slangs_ptx_runs(gpu: &mut Bridge) {
    check(gpu, include_str!("../compilers/slang.ptx"), |gpu, axpy, y, x| {
        launch!(gpu, axpy, blocks_of_128(128), (y, x, 3f32))
    });
}
