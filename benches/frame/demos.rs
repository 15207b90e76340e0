//! Each demo's step, without the viewer, at its default size and at ten times that, beside its floor.

use std::time::Instant;

use clap::ValueEnum;
use cuglass::cudarc::driver::sys::CUdevice_attribute::*;
use cuglass::viewer::Tick;

use crate::routes::Setup;
use crate::support::demos::{self, Name, Size};
use crate::{Args, median, print_json};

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
        let mut demo = match demos::start(name, &mut gpu, Size { width: 1280, height: 720, scale }) {
            Ok(demo) => demo,
            Err(error) => {
                eprintln!("{case} cannot run: {error}");
                continue;
            }
        };
        let mut tick = Tick::default();
        (tick.advance, tick.camera) = (true, demo.camera());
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
        let floor = (demo.floor().bytes as f64 / bytes_rate).max(demo.floor().operations / operations_rate);
        if args.json {
            print_json(&case, (1280, 720), us, latency, 0);
        } else {
            println!("{case:<24}{us:>12.0}{floor:>12.0}{:>12.1}", us / floor);
        }
    }
}
