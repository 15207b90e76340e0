//! Captures of few and of many nodes, and the first in a process.

use cuglass::Route;
use cuglass::vulkan::{Bridge, Buffer};
use support::host_code::{Arguments, HostCode};

use super::{compare, microseconds};
use crate::Args;
use crate::routes::Setup;

/// Names libraries to load before a first capture, in the form of `PATH`.
const OTHER_LIBRARIES: &str = "CUGLASS_BENCH_LIBRARIES";

fn capture_chain(gpu: &mut Bridge, chain: HostCode, counter: &mut Buffer<u32>, nodes: u32) {
    // SAFETY: this is the code's buffer.
    let report = gpu.launch(|pass| unsafe {
        pass.capture(counter, |stream, counter| {
            chain.in_capture(stream, Arguments { data: counter.raw(), number: nodes, ..Default::default() })
        })
    });
    assert_eq!(report.unwrap().route, Route::Recorded);
}

fn lend_chain(gpu: &mut Bridge, chain: HostCode, counter: &mut Buffer<u32>, nodes: u32) {
    // SAFETY: the context is current, and this is the code's buffer.
    gpu.lend(counter, |stream, counter| unsafe {
        chain.on_stream(stream.cu_stream(), 0, Arguments { data: counter.raw(), number: nodes, ..Default::default() })
    })
    .unwrap();
}

/// The time of each of several calls in a row, on a bridge of their own.
fn chain_of(setup: &Setup, nodes: u32, call: fn(&mut Bridge, HostCode, &mut Buffer<u32>, u32)) -> impl FnMut() -> f64 {
    const CALLS: u32 = 20;
    let chain = HostCode::load("frame", "chain");
    let mut gpu = setup.attach(None);
    let mut counter = gpu.buffer(1).unwrap();
    move || {
        gpu.write_buffer(&mut counter, 0, &[0]).unwrap();
        gpu.wait().unwrap();
        let all = microseconds(|| {
            (0..CALLS).for_each(|_| call(&mut gpu, chain, &mut counter, nodes));
            gpu.wait().unwrap();
        });
        assert_eq!(gpu.read_buffer(&counter).unwrap(), [CALLS * nodes]);
        all / f64::from(CALLS)
    }
}

/// What a new process does: it prints the time of its first capture of a kernel, or of its first loan.
pub fn as_child(is_captured: bool) {
    for path in std::env::var_os(OTHER_LIBRARIES).iter().flat_map(std::env::split_paths) {
        // SAFETY: whoever runs the benchmark vouches for the library.
        std::mem::forget(unsafe { libloading::Library::new(&path) }.unwrap());
    }
    let chain = HostCode::load("frame", "chain");
    let mut gpu = Bridge::headless().unwrap();
    let mut counter = gpu.buffer(1).unwrap();
    let call = if is_captured { capture_chain } else { lend_chain };
    let time = microseconds(|| {
        call(&mut gpu, chain, &mut counter, 1);
        gpu.wait().unwrap();
    });
    print!("{time}");
}

pub fn run(setup: &Setup, args: &Args) {
    if args.wants("ops/capture-nodes") {
        for nodes in [1, 10, 1000] {
            let ours = chain_of(setup, nodes, capture_chain);
            compare(args, "ops/capture-nodes", (nodes, 1), ours, chain_of(setup, nodes, lend_chain));
        }
    }
    let in_child = super::start_up::time_child;
    compare(args, "ops/capture-first", (1, 1), || in_child("capture"), || in_child("lend"));
}
