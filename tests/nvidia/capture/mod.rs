//! Host code in a pass. Most of the code is in tests/host.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod faults;
mod lent;
mod memory;
mod model;
mod recorded;

use cuglass::bridge::{Api, Bridge, Buffer, Pass};
use cuglass::{Report, Result};
use support::host_code::{Arguments, HostCode};

const COUNT: u32 = 10_007;

/// Captures code that takes two buffers and works on all of the first. Gives how often it was called.
#[track_caller]
pub fn add<A: Api>(
    pass: &mut Pass<'_, A>,
    code: HostCode,
    buffers: (&mut Buffer<u32, A>, &mut Buffer<u32, A>),
    number: u32,
) -> Result<u32> {
    let count = buffers.0.len() as u32;
    let mut calls = 0;
    // SAFETY: these are the code's buffers.
    unsafe {
        pass.capture(buffers, |stream, (data, other)| {
            calls += 1;
            let arguments = Arguments { data: data.raw(), other: other.raw(), count, number, ..Default::default() };
            code.in_capture(stream, arguments)
        })
    }?;
    Ok(calls)
}

/// The buffers of the host code that adds a number to each element.
struct Sums<A: Api> {
    data: Buffer<u32, A>,
    /// It starts filled with ones.
    other: Buffer<u32, A>,
    total: u32,
}

impl<A: Api> Sums<A> {
    fn new(gpu: &mut Bridge<A>) -> Self {
        let data = gpu.buffer_from(&Vec::from_iter(0..COUNT)).unwrap();
        Self { data, other: gpu.buffer_from(&[1; COUNT as usize]).unwrap(), total: 0 }
    }

    /// Adds the code to a pass, and gives how often it was called.
    fn add_to(&mut self, pass: &mut Pass<'_, A>, code: HostCode, number: u32) -> Result<u32> {
        add(pass, code, (&mut self.data, &mut self.other), number)
    }

    /// Launches the code, and gives the report and how often the code was called.
    fn add(&mut self, gpu: &mut Bridge<A>, code: HostCode, number: u32) -> (Report, u32) {
        let mut calls = 0;
        let report = gpu.launch(|pass| self.add_to(pass, code, number).map(|count| calls = count)).unwrap();
        self.total += number;
        (report, calls)
    }

    #[track_caller]
    fn check(&self, gpu: &mut Bridge<A>, what: &str) {
        let expected = Vec::from_iter((0..COUNT).map(|index| index + self.total));
        support::same(&gpu.read_buffer(&self.data).unwrap(), &expected, what);
    }
}

/// A function of tests/host/kernels.cu, with all that it needs of CUDA's own set up.
pub fn host_code(name: &str) -> HostCode {
    let stream = support::device::stream();
    stream.context().bind_to_thread().unwrap();
    // SAFETY: the context is current, and this function uses no argument.
    unsafe { HostCode::load("kernels", "set_up").on_stream(stream.cu_stream(), 0, Arguments::default()) }.unwrap();
    HostCode::load("kernels", name)
}
