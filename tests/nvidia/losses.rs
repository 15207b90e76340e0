//! Each side is lost at many points. All of it is simulated.

use std::time::Duration;

use boundary::{self, Fault, Watch};
use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::vulkan::Host;
use cuglass::{ErrorKind, ImageDesc, Result, Route, gl};
use support::gl::Context;
use support::{device, refused};

use crate::faults::{Bench, on_routes, use_everything_on_gl};
use crate::rig::BASIC;

/// Checks that every kind of call reports a loss.
fn all_is_lost<A: Api>(gpu: &mut Bridge<A>, kept: &mut Buffer<u32, A>) {
    let lost = |outcome: Result<()>| refused(outcome, ErrorKind::DeviceLost, "");
    lost(gpu.lend(&mut *kept, |_, _| Ok(())).and(gpu.wait()));
    lost(gpu.wait());
    lost(Image::new(gpu, ImageDesc::rgba8(1, 1)).map(drop));
    lost(gpu.module(BASIC).map(drop));
    lost(gpu.read_buffer(kept).map(drop));
    lost(gpu.launch(|_| Ok(())).map(drop));
}

/// Loses a side after so many calls. Says whether there were that many.
fn lose(bench: &Bench, fault: Fault, after: usize) -> bool {
    let mut gpu = bench.attach(&bench.stream).unwrap();
    let module = gpu.module(BASIC).unwrap();
    let mut kept = gpu.buffer::<u32>(1).unwrap();
    let work = move || {
        let outcome = bench.use_everything(&mut gpu, &module);
        if !bench.watch.has_struck() {
            outcome.unwrap();
            return false;
        }
        if fault == Fault::CudaLostBeforeSignal {
            refused(outcome.and(gpu.wait()), ErrorKind::DeviceLost, "");
        }
        all_is_lost(&mut gpu, &mut kept);
        assert!(!bench.watch.is_stranded());
        true
    };
    // The drops go after the check, and a loss may strike them too.
    bench.watch.run(fault, after, bench.idle(), work).0
}

/// Has `lose` strike at every so many calls, and checks that nothing is left.
fn lose_at_intervals(watch: &Watch, faults: [Fault; 2], interval: usize, lose: impl Fn(Fault, usize) -> bool) {
    lose(Fault::Once, usize::MAX);
    let before = watch.census();
    for fault in faults {
        let points = (0..).step_by(interval).take_while(|&after| lose(fault, after));
        let count =
            points.inspect(|after| assert_eq!(watch.census_back_to(&before), before, "{fault:?} at {after}")).count();
        println!("{fault:?} at {count} points");
        assert!(count > 5);
    }
}

fn either_side_is_lost(route: Route) {
    let bench = Bench::new(route);
    lose_at_intervals(&bench.watch, [Fault::VulkanLost, Fault::CudaLost], 19, |fault, after| {
        lose(&bench, fault, after)
    });
}

fn either_side_is_lost_on_gl(sharing: gl::Sharing) {
    let context = Context::nvidia(true);
    let stream = device::stream();
    let side = device::stream();
    let options = gl::Options { sharing: Some(sharing), timeout: Duration::from_secs(10), allow_staged: false };
    let watch = Watch::start();
    lose_at_intervals(&watch, [Fault::GlLost, Fault::CudaLost], 37, |fault, after| {
        let loader = boundary::around(context.loader());
        // SAFETY: the loader is the current context's.
        let mut gpu = unsafe { gl::Bridge::attach_with(loader, stream.clone(), options.clone()) }.unwrap();
        let module = gpu.module(BASIC).unwrap();
        let mut kept = gpu.buffer::<u32>(1).unwrap();
        let in_gl = context.idle();
        let in_cuda = stream.context().clone();
        let watch = &watch;
        let side = &side;
        let work = move || {
            let outcome = use_everything_on_gl(&mut gpu, &module, side);
            if !watch.has_struck() {
                outcome.unwrap();
                return false;
            }
            all_is_lost(&mut gpu, &mut kept);
            true
        };
        watch.run(fault, after, move || in_cuda.synchronize().map(|()| in_gl()).unwrap(), work).0
    });
}

on_routes!(either_side_is_lost);

gpu_tests! {
    fn a_fault_in_lent_work_frees_the_queue_that_waits_for_it() {
        let bench = Bench::new(Route::Lent);
        lose(&bench, Fault::Once, usize::MAX);
        let before = bench.watch.census();
        assert!(lose(&bench, Fault::CudaLostBeforeSignal, 0));
        // Debian 12's layer takes the queue's wait for a signal.
        bench.validation.forgive("any pending signal operation (0)");
        assert_eq!(bench.watch.census_back_to(&before), before);
    }

    fn a_fault_in_lent_work_ends_the_users_own_wait() {
        let bench = Bench::new(Route::Lent);
        let mut gpu = bench.attach(&bench.stream).unwrap();
        let mut buffer = gpu.buffer::<u32>(1).unwrap();
        let Host { device, queue, .. } = &bench.host;
        // SAFETY: this thread has the queue. The fence is destroyed only once it has been signalled.
        let work = move || unsafe {
            let fence = device.create_fence(&Default::default(), None).unwrap();
            let _ = gpu.lend(&mut buffer, |_, _| Ok(()));
            device.queue_submit(*queue, &[], fence).unwrap();
            device.wait_for_fences(&[fence], true, 5_000_000_000).map(|()| device.destroy_fence(fence, None))
        };
        let (waited, struck) = bench.watch.run(Fault::CudaLostBeforeSignal, 0, bench.idle(), work);
        assert_eq!((waited, struck.is_some()), (Ok(()), true));
        bench.validation.forgive("any pending signal operation (0)");
    }

    fn either_side_is_lost_on_gl_memory() {
        either_side_is_lost_on_gl(gl::Sharing::Memory);
    }

    fn either_side_is_lost_on_gl_registered() {
        either_side_is_lost_on_gl(gl::Sharing::Registered);
    }

    fn either_side_is_lost_on_gl_staged() {
        either_side_is_lost_on_gl(gl::Sharing::Staged);
    }
}
