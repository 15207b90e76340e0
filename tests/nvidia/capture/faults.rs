//! Each driver call of a capture, of a variable and of a buffer's address fails in turn. All of it is simulated.

use boundary::fail_each_call;
use cuglass::vulkan::Bridge;
use cuglass::{Result, Route};
use support::threads;

use super::lent::prove_refusal;
use super::{Sums, add, host_code};
use crate::faults::{Bench, on_routes};
use crate::rig::{POINTERS, VARIABLES, kernel, launch};

on_routes!(each_call_of_a_capture, each_call_for_variables, each_call_for_addresses);

fn sweep(bench: &Bench, gpu: &mut Bridge, work: impl Fn(&mut Bridge) -> Result<()>) {
    fail_each_call(&bench.watch, gpu, work, |gpu| gpu.trim().unwrap());
}

fn each_call_of_a_capture(route: Route) {
    let code = host_code("fork_and_join");
    let bench = Bench::new(route);
    sweep(&bench, &mut bench.attach(&bench.stream).unwrap(), |gpu| {
        let mut data = gpu.buffer_from(&[1u32, 2, 3, 4])?;
        let mut other = gpu.buffer::<u32>(4)?;
        gpu.launch(|pass| add(pass, code, (&mut data, &mut other), 10).map(drop))?;
        gpu.read_buffer(&data).map(|data| assert_eq!(data, [11, 12, 13, 14]))
    });
}

fn each_call_for_variables(route: Route) {
    let bench = Bench::new(route);
    sweep(&bench, &mut bench.attach(&bench.stream).unwrap(), |gpu| {
        let module = gpu.module(VARIABLES)?;
        let count = module.kernel("count")?;
        let counter = module.variable::<u32>("counter")?;
        let table = module.variable::<u32>("table")?;
        gpu.write_variable(&counter, &[4])?;
        gpu.launch(|pass| {
            pass.set_range(&table, 2999, &[2])?;
            // SAFETY: the kernel takes no arguments.
            unsafe { pass.run(&count, threads(1), ()) }
        })?;
        gpu.read_variable(&counter).map(|counter| assert_eq!(counter, [42]))
    });
}

/// The kernel stores an address and follows none, so a wrong one cannot fault.
fn each_call_for_addresses(route: Route) {
    let bench = Bench::new(route);
    let mut gpu = bench.attach(&bench.stream).unwrap();
    let point_at = kernel(&gpu, POINTERS, "point_at");
    sweep(&bench, &mut gpu, |gpu| {
        let mut in_shared_block = gpu.buffer::<[u64; 2]>(1)?;
        let in_own_block = gpu.buffer::<[u64; 2]>(1 << 17)?;
        launch!(gpu, point_at, threads(1), (&mut in_shared_block, &in_own_block))?;
        let address = in_own_block.address(gpu)?;
        gpu.read_buffer(&in_shared_block).map(|node| assert_eq!(node, [[address, 0]]))
    });
}

gpu_tests! {
    /// The launch is refused, so nothing that points to CUDA's own memory is submitted.
    fn a_pointer_that_cuda_fails_to_place_is_not_recorded() {
        let code = host_code("address_as_number");
        let bench = Bench::new(Route::Recorded);
        let mut gpu = bench.attach(&bench.stream).unwrap();
        let mut sums = Sums::new(&mut gpu);
        let ((), has_failed) = bench.watch.fail("cuPointerGetAttribute", || {
            prove_refusal(&mut gpu, "memory that only CUDA has", |pass| sums.add_to(pass, code, 1).map(drop));
        });
        assert!(has_failed);
    }
}
