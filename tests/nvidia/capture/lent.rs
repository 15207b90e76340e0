//! Each reason to lend. A refusal is first proved in a pass that is then abandoned, so that a check which has gone
//! wrong submits nothing.

use cuglass::bridge::Pass;
use cuglass::cudarc::driver::PushKernelArg;
use cuglass::vulkan::{Bridge, Vulkan};
use cuglass::{Error, ErrorKind, Reason, Report, Result, Route};
use support::host_code::{self, Arguments, HostCode};
use support::{refused, same, threads};

use super::{COUNT, Sums, host_code};
use crate::adoption::Pool;
use crate::rig::{self, BASIC};

/// Checks that a bridge that must record refuses some work, with these words.
#[track_caller]
pub(super) fn prove_refusal(pinned: &mut Bridge, words: &str, build: impl FnOnce(&mut Pass<'_, Vulkan>) -> Result<()>) {
    let abandoned = pinned.launch(|pass| build(pass).and(Err(Error::other("it would have been recorded"))));
    refused(abandoned, ErrorKind::RouteUnavailable, words);
}

#[track_caller]
fn assert_lent(report: &Report, words: &str) {
    let has_words = matches!(&report.reason, Reason::Capture(why) if why.contains(words));
    assert!(report.route == Route::Lent && has_words, "expected {words:?}, got {report}");
}

/// Checks that the code is refused, and then lent with the right result. It is tried only in its first frame.
fn check_lent(code: HostCode, words: &str, factor: u32) {
    {
        let (_validation, mut pinned) = rig::recorded();
        let mut sums = Sums::new(&mut pinned);
        prove_refusal(&mut pinned, words, |pass| sums.add_to(pass, code, 1).map(drop));
        sums.check(&mut pinned, "after a refusal");
    }
    let (_validation, mut gpu) = rig::unpinned();
    let mut sums = Sums::new(&mut gpu);
    for (number, expected_calls) in [(10, 2), (200, 1), (3000, 1)] {
        let (report, calls) = sums.add(&mut gpu, code, number);
        assert_lent(&report, words);
        assert_eq!(calls, expected_calls);
    }
    sums.total *= factor;
    sums.check(&mut gpu, words);
}

macro_rules! reasons {
    ($($function:ident: $words:expr;)+) => {
        gpu_tests! {$(
            fn $function() {
                check_lent(host_code(stringify!($function)), $words, 1);
            }
        )+}
    };
}

const FORBIDDEN_CALL: &str = "allocates, synchronises or uses the legacy default stream";

reasons! {
    device_pointer: "parameter 2 of `scale` points to memory that only CUDA has";
    managed_pointer: "parameter 2 of `scale` points to memory that only CUDA has";
    pinned_pointer: "parameter 2 of `scale` points to memory that only CUDA has";
    pointer_in_struct: "parameter 2 of `scale_by_last` points to memory that only CUDA has";
    shifted_pointer: "parameter 2 of `scale_by_shifted` points to host memory or an address with no memory";
    texture_of_cuda: "parameter 2 of `scale_by_texel` is a texture object that only CUDA has";
    texture_in_memory: "`scale_by_stored` has a texture or surface object that is not at a fixed place";
    constant_variable: "`scale_by_constant` uses `constant_factor`, which host code may have set";
    device_variable: "`scale_by_variable` uses `device_factor`, which host code may have set";
    prints: "`add_aloud` cannot be recorded: the kernel uses printf";
    much_shared: "`add_through_shared` would use 61440 bytes of shared memory";
    cooperative: "`add` uses a cooperative launch";
    clusters: "`add` uses thread block clusters";
    default_stream: FORBIDDEN_CALL;
    synchronises: FORBIDDEN_CALL;
    synchronises_device: FORBIDDEN_CALL;
    allocates: FORBIDDEN_CALL;
    reads_back: FORBIDDEN_CALL;
    allocates_on_stream: "a stream-ordered allocation";
    uploads: "a copy reads";
    copies_from_cuda: "a copy reads memory that only CUDA has";
    copies_from_array: "a copy uses an array that only CUDA has";
    sets_cuda_memory: "a memset writes to memory that only CUDA has";
    host_function: "a host function";
    open_fork: "forks a stream that does not join again";
}

gpu_tests! {
    fn thrusts_defaults() {
        let (_validation, mut gpu) = rig::unpinned();
        let mut sums = Sums::new(&mut gpu);
        gpu.write_buffer(&mut sums.data, 0, &Vec::from_iter((0..COUNT).rev())).unwrap();
        assert_lent(&sums.add(&mut gpu, HostCode::load("algorithms", "plain_sort"), 0).0, FORBIDDEN_CALL);
        sums.check(&mut gpu, "sorted");
    }

    fn a_buffer_that_is_not_listed() {
        let code = host_code("other_in_struct");
        let (_validation, mut pinned) = rig::recorded();
        let mut sums = Sums::new(&mut pinned);
        let other = sums.other.address(&pinned).unwrap();
        let words = "parameter 2 of `scale_by_last` points to memory of the bridge's that is outside";
        // SAFETY: nothing runs.
        prove_refusal(&mut pinned, words, |pass| unsafe {
            pass.capture(&mut sums.data, |stream, data| {
                code.in_capture(stream, Arguments { data: data.raw(), other, count: COUNT, ..Default::default() })
            })
        });
        // SAFETY: nothing runs.
        prove_refusal(&mut pinned, "parameter 1 of `scale_by_last` points to host memory or an address", |pass| unsafe {
            pass.capture((), |stream, ()| code.in_capture(stream, Arguments { data: 64, count: 1, ..Default::default() }))
        });
        sums.add(&mut pinned, code, 4);
        sums.check(&mut pinned, "once it is listed");
    }

    fn an_adopted_buffer() {
        let (_validation, mut gpu) = rig::unpinned();
        let code = host_code("plain");
        let pool = Pool::new(gpu.host(), cuglass::ash::vk::ImageLayout::GENERAL);
        // SAFETY: these describe the pool, which is dropped after the GPU has been waited for.
        let mut buffer = unsafe {
            let memory = gpu.adopt_memory(pool.memory, Pool::SIZE, false);
            gpu.adopt_buffer::<u32>(pool.buffer, &Pool::buffer_info(), Some((&memory, Pool::BUFFER_AT))).unwrap()
        };
        gpu.write_buffer(&mut buffer, 0, &[1; 1000]).unwrap();
        // SAFETY: this is the code's buffer, and the assertion keeps it from being recorded.
        let report = gpu.launch(|pass| unsafe {
            pass.capture(&mut buffer, |stream, data| {
                assert_eq!(stream.route(), Route::Lent);
                code.in_capture(stream, Arguments { data: data.raw(), count: 1000, number: 2, ..Default::default() })
            })
        });
        assert_lent(&report.unwrap(), "has another address when it is recorded");
        same(&gpu.read_buffer(&buffer).unwrap(), &[3; 1000], "the buffer");
        drop(buffer);
        gpu.trim().unwrap();
    }

    fn libraries_with_kernels_of_one_name() {
        let (_validation, mut gpu) = rig::recorded();
        let mut sums = Sums::new(&mut gpu);
        // A new build takes the place of the last, as it does in a program that reloads a plug-in.
        for (name, factor) in [("twin_1", 1), ("twin_2", 2), ("twin_1", 1)] {
            let library = host_code::library(name);
            // SAFETY: the library outlives the call.
            sums.add(&mut gpu, unsafe { HostCode::find(&library, "add") }, 10);
            sums.total += 10 * (factor - 1);
            sums.check(&mut gpu, name);
        }
        check_lent(HostCode::load("no_ptx", "add"), "`twin` was built without PTX", 1);
        // Its machine code is for a later architecture than its PTX.
        check_lent(HostCode::load("other_ptx", "add"), "`twin` was built without PTX", 1);
        check_lent(HostCode::load("twin_2", "add"), "two different kernels are named `twin`", 2);
    }

    fn a_kernel_that_was_loaded_at_run_time_until_its_ptx_is_given() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.stream().unwrap().context().load_module(BASIC.into()).unwrap();
        let scale_add = module.load_function("scale_add").unwrap();
        let mut sums = Sums::new(&mut gpu);
        let grid = sums.data.grid();
        // SAFETY: these are the kernel's arguments.
        let mut add_one = |gpu: &mut Bridge| unsafe {
            gpu.launch(|pass| {
                pass.capture((&mut sums.data, sums.other.read_only()), |stream, (data, ones)| {
                    stream.launch_builder(&scale_add).arg(&data).arg(&ones).arg(&1u32).launch(grid)?;
                    Ok(())
                })
            })
        };
        assert_lent(&add_one(&mut gpu).unwrap(), "add_capture_code");
        gpu.add_capture_code("basic", BASIC).unwrap();
        assert_eq!(add_one(&mut gpu).unwrap().route, Route::Recorded);
        sums.total = 2;
        sums.check(&mut gpu, "the sums");
    }

    fn code_that_sets_itself_up_in_its_first_frame_is_recorded_later() {
        let (_validation, mut gpu) = rig::unpinned();
        let mut sums = Sums::new(&mut gpu);
        sums.add(&mut gpu, host_code("allocates"), 1);
        let plain = host_code("plain");
        let routes = Vec::from_iter((0..20).map(|_| sums.add(&mut gpu, plain, 1).0.route));
        assert_eq!(routes, [&[Route::Lent; 16][..], &[Route::Recorded; 4]].concat());
        sums.check(&mut gpu, "the sums");
    }

    fn record_refuses_what_launch_would_lend() {
        let code = host_code("device_pointer");
        for (open, words) in [(rig::unpinned as fn() -> _, "only CUDA has"), (rig::lent, "the route is pinned")] {
            let (_validation, mut gpu) = open();
            let mut sums = Sums::new(&mut gpu);
            support::plain::run_now(&gpu.host().clone(), |commands| {
                let abandoned = |pass: &mut Pass<'_, Vulkan>| sums.add_to(pass, code, 1).and(Err(Error::other("recorded")));
                // SAFETY: the command buffer is recording, and the pass fails.
                refused(unsafe { gpu.record(commands, abandoned) }, ErrorKind::RouteUnavailable, words);
            });
            sums.check(&mut gpu, words);
        }
    }

    fn a_resource_of_another_bridge_or_on_loan_is_an_error() {
        let code = host_code("plain");
        let (_validation, mut gpu) = rig::unpinned();
        let mut other = rig::attach(gpu.host().clone(), rig::options(None)).unwrap();
        let mut sums = Sums::new(&mut gpu);
        refused(other.launch(|pass| sums.add_to(pass, code, 1).map(drop)), ErrorKind::ForeignResource, "another bridge");
        let mut list = cuglass::LoanList::new();
        list.push(&mut sums.other);
        let loan = gpu.begin_loan(&gpu.stream().unwrap().clone(), list).unwrap();
        refused(gpu.launch(|pass| sums.add_to(pass, code, 1).map(drop)), ErrorKind::OutOfTurn, "lent to CUDA");
        gpu.end_loan(loan).unwrap();
        sums.check(&mut gpu, "nothing ran");
    }
}

/// Code on the legacy default stream is ordered with the graphics work on every bridge that lends.
fn the_default_stream_is_ordered<A: cuglass::Api>(gpu: &mut cuglass::bridge::Bridge<A>) {
    let code = host_code("default_stream");
    let mut sums = Sums::new(gpu);
    for number in 0..200 {
        gpu.write_buffer(&mut sums.data, 0, &Vec::from_iter(0..COUNT)).unwrap();
        sums.total = 0;
        sums.add(gpu, code, number);
        sums.check(gpu, "the sums");
    }
}

on!([lent, staged, gl_memory, gl_registered]: the_default_stream_is_ordered);

gpu_tests! {
    fn an_error_that_cudarc_has_kept_from_an_attempt_does_not_fail_the_loan() {
        let (_validation, mut gpu) = rig::unpinned();
        let context = gpu.stream().unwrap().context().clone();
        let mut words = gpu.buffer_from(&[7u32; 4]).unwrap();
        // SAFETY: the memset is of the whole buffer, on the given stream.
        let report = gpu.launch(|pass| unsafe {
            pass.capture(&mut words, |stream, mut words| {
                if stream.route() == Route::Recorded {
                    context.record_err(stream.synchronize());
                }
                Ok(stream.memset_zeros(&mut words)?)
            })
        });
        assert_lent(&report.unwrap(), FORBIDDEN_CALL);
        assert_eq!(gpu.read_buffer(&words).unwrap(), [0; 4]);
    }

    /// cudarc has recorded the events of one slice, and not yet those of the other.
    fn a_launch_on_cudarcs_own_slices_is_lent_in_every_frame() {
        let (_validation, mut gpu) = rig::unpinned();
        let own = gpu.stream().unwrap().clone();
        let tally = crate::lending::function(&gpu, BASIC, "_Z5tallyPj");
        let mut unused = gpu.buffer::<u32>(1).unwrap();
        // SAFETY: the kernel writes the slice before anything reads it.
        let slices = [unsafe { own.alloc::<u32>(1) }.unwrap(), own.alloc_zeros(1).unwrap()];
        let mut launches = 0;
        for (key, mut slice) in (0..).zip(slices) {
            for _ in 0..3 {
                // SAFETY: this is the kernel's argument.
                let report = gpu.launch(|pass| unsafe {
                    pass.capture_keyed(key, &mut unused, |stream, _| {
                        Ok(stream.launch_builder(&tally).arg(&mut slice).launch(threads(1)).map(drop)?)
                    })
                });
                launches += 1;
                assert_eq!(report.unwrap().route, Route::Lent);
                assert_eq!(own.clone_dtoh(&slice).unwrap(), [launches]);
            }
        }
    }
}
