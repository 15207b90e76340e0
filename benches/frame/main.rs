//! The cost of a frame on each route, beside hand-written baselines. docs/performance.md has the method.

mod bandwidth;
mod baselines;
mod demos;
mod existing;
mod gl;
mod kernels;
mod operations;
mod renderer;
mod routes;
mod video;
mod watching;
mod wgpu;

use std::time::Instant;

use clap::Parser;
use support::device::{self, Driver};

const SIZES: [(u32, u32); 3] = [(256, 256), (1920, 1080), (3840, 2160)];
const BATCHES: usize = 5;
const FRAMES_IN_A_BATCH: u32 = 200;
const LATENCY_SAMPLES: usize = 41;

#[derive(Parser)]
struct Args {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// Print a line of JSON for each case and size
    #[arg(long)]
    json: bool,
    /// Measure this size in place of the usual three
    #[arg(long, num_args = 2, value_names = ["WIDTH", "HEIGHT"])]
    size: Option<Vec<u32>>,
    /// Time this process's start, through cuglass or bare
    #[arg(long, hide = true)]
    start_up: Option<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Args {
    fn wants(&self, case: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| case.contains(filter))
    }

    fn sizes(&self, usual: &[(u32, u32)]) -> Vec<(u32, u32)> {
        self.size.as_ref().map_or(usual.to_vec(), |size| vec![(size[0], size[1])])
    }
}

fn print_json(case: &str, (width, height): (u32, u32), us: f64, latency: f64, wrong: u32) {
    println!(
        r#"{{"case":"{case}","width":{width},"height":{height},"us":{us:.2},"latency_us":{latency:.2},"wrong":{wrong}}}"#
    );
}

/// One way to make a frame.
trait Case {
    /// Fills the image with this number, and has the renderer draw it.
    fn frame(&mut self, number: u32);
    fn renderer(&mut self) -> &mut dyn Draws;
}

/// The draws that check the frames.
trait Draws {
    fn finish(&mut self);
    /// How many texels of another frame they all saw. A last draw, for a frame that never was, proves that
    /// the count works.
    fn wrong_texels(&mut self, last: u32) -> u32;
}

type Make = fn(&routes::Setup, u32, u32) -> Box<dyn Case>;

const CASES: &[(&str, Make)] = &[
    ("vulkan/raw-semaphores", baselines::raw_semaphores),
    ("vulkan/shader", baselines::shader),
    ("vulkan/record", routes::record),
    ("vulkan/record-replayed", routes::replayed),
    ("vulkan/launch", routes::launch),
    ("vulkan/lend", routes::lend),
    ("vulkan/lend-apart", routes::lend_apart),
    ("vulkan/lend-to", routes::lend_to),
    ("vulkan/lend-ring3", routes::ring),
    ("vulkan/staged", routes::staged),
    ("kernels/constant-lent", kernels::constant_lent),
    ("kernels/constant", kernels::constant),
    ("kernels/compiled-in", kernels::compiled_in),
    ("kernels/pointers", kernels::pointers),
    ("existing/raw-semaphores", existing::raw_semaphores),
    ("existing/capture", existing::capture),
    ("existing/capture-c", existing::capture_c),
    ("existing/capture-launch", existing::capture_launch),
    ("existing/lend", existing::lend),
    ("existing/capture-lent", existing::capture_lent),
    ("gl/raw-map", gl::raw_map::<1>),
    ("gl/registered", gl::registered::<1>),
    ("gl/memory", gl::memory::<1>),
    ("gl/memory-ring3", gl::ring),
    ("gl/raw-map-64", gl::raw_map::<64>),
    ("gl/registered-64", gl::registered::<64>),
    ("gl/memory-64", gl::memory::<64>),
    ("wgpu/shader", wgpu::shader),
    ("wgpu/launch", wgpu::launch),
    ("wgpu/record", wgpu::record),
    ("wgpu/lend", wgpu::lend),
];

struct Run {
    name: &'static str,
    case: Box<dyn Case>,
    number: u32,
    batches: Vec<f64>,
    latencies: Vec<f64>,
}

impl Run {
    /// Microseconds a frame, from an idle GPU to an idle GPU.
    fn time(&mut self, frames: u32) -> f64 {
        let start = Instant::now();
        for _ in 0..frames {
            self.number += 1;
            self.case.frame(self.number);
        }
        self.case.renderer().finish();
        start.elapsed().as_secs_f64() * 1e6 / f64::from(frames)
    }
}

fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn main() {
    let args = Args::parse();
    if let Some(kind) = &args.start_up {
        return operations::start_up::as_child(kind);
    }
    if let Err(error) = cuglass::cuda::devices() {
        eprintln!("error: {error}");
        std::process::exit(3);
    }
    let setup = routes::Setup::new(device::open(Driver::Nvidia, None, |all| all), device::stream());
    if !args.json {
        println!(
            "{}\n{:<24}{:>12}{:>10}{:>12}{:>10}{:>7}",
            setup.describe(),
            "case",
            "size",
            "µs",
            "latency µs",
            "speed-up",
            "wrong"
        );
    }
    let mut all_right = true;
    for (width, height) in args.sizes(&SIZES) {
        let is_small = (width, height) <= SIZES[0];
        let wanted = CASES.iter().filter(|(name, _)| args.wants(name) && (is_small || !name.ends_with("-64")));
        let wanted = wanted.filter(|(name, _)| existing::can_run(name));
        let start = |&(name, make): &(_, Make)| Run {
            name,
            case: make(&setup, width, height),
            number: 0,
            batches: vec![],
            latencies: vec![],
        };
        let mut runs: Vec<_> = wanted.map(start).collect();
        // Long enough for the clocks to rise.
        let warming = Instant::now();
        while !runs.is_empty() && warming.elapsed().as_millis() < 300 {
            runs.iter_mut().for_each(|run| _ = run.time(FRAMES_IN_A_BATCH));
        }
        for _ in 0..BATCHES {
            for run in &mut runs {
                // The case before may have left the GPU in the other context.
                run.time(8);
                let batch = run.time(FRAMES_IN_A_BATCH);
                run.batches.push(batch);
            }
        }
        for run in &mut runs {
            run.latencies = (0..LATENCY_SAMPLES).map(|_| run.time(1)).collect();
        }
        let mut first = std::collections::HashMap::new();
        for Run { name, case, number, batches, latencies } in &mut runs {
            let us = median(batches);
            let latency = median(latencies);
            let wrong = case.renderer().wrong_texels(*number);
            all_right &= wrong == 0;
            if args.json {
                print_json(name, (width, height), us, latency, wrong);
            } else {
                let size = format!("{width}×{height}");
                let speed_up = *first.entry(name.split('/').next()).or_insert(us) / us;
                println!("{name:<24}{size:>12}{us:>10.1}{latency:>12.1}{speed_up:>10.2}{wrong:>7}");
            }
        }
    }
    all_right &= bandwidth::run(&setup, &args);
    all_right &= watching::run(&setup, &args);
    video::run(&setup, &args);
    demos::run(&setup, &args);
    operations::run(&setup, &args);
    assert!(all_right, "a case gave wrong texels");
}
