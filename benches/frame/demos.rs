//! Each demo's step, without the viewer, at its default size and at ten times that, beside its floor.

use std::time::Instant;

use clap::ValueEnum;
use cuglass::cudarc::driver::sys::CUdevice_attribute::*;
use cuglass::demos::{self, Name, Size, Workload};
use cuglass::viewer::Tick;

use crate::routes::Setup;
use crate::{Args, median, print_json};

/// The least that a step must do.
struct Floor {
    /// Bytes through memory, each read or written once.
    bytes: f64,
    /// Arithmetic instructions.
    operations: f64,
}

fn floor(name: Name, size: Size) -> Floor {
    let Workload { count, grid: (width, height) } = name.workload(size);
    let count = f64::from(count);
    let area = f64::from(width) * f64::from(height);
    let bytes = |bytes| Floor { bytes, operations: 0.0 };
    match name {
        // For each cell: 12 bytes for the curl, 20 to advect, 12 for the divergence, 46 in the V-cycle, 20 to
        // project, and 72 for its four texels of dye.
        Name::Fluid => bytes(area * 182.0),
        // For each pair: three subtractions, three multiplications, six multiply-adds and a root.
        Name::Nbody => Floor { bytes: 0.0, operations: 13.0 * count.powi(2) },
        // For each pixel: 12 bytes to draw, 21 for bloom, 18 to develop and 8 for the last pass; and 48 taps of about
        // 20 instructions.
        Name::Postprocess => Floor { bytes: area * 59.0, operations: area * 48.0 * 20.0 },
        // The volume, of two bytes a voxel, is written, read for its levels and read to be drawn.
        Name::Volume => bytes(count.powi(3) * 2.0 * 24.0 / 7.0 + area * 4.0),
        // For each cell: 32 bytes to evolve, 96 in the FFT's two passes, 40 to assemble and 27 for the levels.
        Name::Ocean => bytes(count.powi(2) * 195.0 + area * 8.0),
        // For each cell: 16 bytes in each of 20 steps, and 20 to show it.
        Name::Reaction => bytes(area * 340.0),
    }
}

pub fn run(setup: &Setup, args: &Args) {
    let all = Name::value_variants().iter().flat_map(|&name| [(name, 1.0, ""), (name, 10.0, "-x10")]);
    let cases: Vec<_> = all
        .map(|(name, scale, suffix)| (format!("demo/{name:?}{suffix}").to_lowercase(), name, scale))
        .filter(|case| args.wants(&case.0))
        .collect();
    if cases.is_empty() {
        return;
    }
    // The card's peak rates, in bytes and in single-precision instructions a microsecond.
    let attribute = |which| f64::from(setup.stream.context().attribute(which).unwrap());
    let bytes_rate =
        attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 4e3;
    let operations_rate =
        attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * 0.128;
    if !args.json {
        println!("\n{:<24}{:>12}{:>12}{:>12}", "case", "µs", "floor µs", "over floor");
    }
    let mut gpu = setup.attach(None);
    for (case, name, scale) in cases {
        let size = Size { width: 1280, height: 720, scale };
        let mut demo = match demos::start(name, &mut gpu, size) {
            Ok(demo) => demo,
            Err(error) => {
                eprintln!("{case} cannot run: {error}");
                continue;
            }
        };
        let mut tick = Tick::default();
        tick.advance = true;
        tick.camera = demo.camera();
        let mut time = |steps: u32| {
            let start = Instant::now();
            for _ in 0..steps {
                tick.time += 1.0 / 60.0;
                demo.step(&mut gpu, &tick).unwrap();
            }
            gpu.wait().unwrap();
            start.elapsed().as_secs_f64() * 1e6 / f64::from(steps)
        };
        let latency = (time(1), time(1)).1;
        let us = median(&mut [(); 3].map(|()| time((50_000.0 / latency).clamp(1.0, 200.0) as u32)));
        let Floor { bytes, operations } = floor(name, size);
        let floor = (bytes / bytes_rate).max(operations / operations_rate);
        if args.json {
            print_json(&case, (1280, 720), us, latency, 0);
        } else {
            println!("{case:<24}{us:>12.0}{floor:>12.0}{:>12.1}", us / floor);
        }
    }
}
