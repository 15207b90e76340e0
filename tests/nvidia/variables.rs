//! `__constant__` and `__device__` variables, on every route.

use cuglass::bridge::{Api, Bridge, Buffer};
use cuglass::{Error, ErrorKind, LaunchConfig, Route, vulkan};
use support::{device, random_bytes, refused, same, threads};

use crate::intercept::{self, HEAP_ALLOCATIONS, SUBMISSIONS};
use crate::rig::{self, MIXED, VARIABLES, launch};

on!(every_api: variables_change_in_order_with_launches, large_variables_keep_their_bytes);
on!([recorded_nv]: variables_change_in_order_with_launches_through_nv);

fn variables_change_in_order_with_launches_through_nv(gpu: &mut vulkan::Bridge) {
    variables_change_in_order_with_launches(gpu);
}

fn variables_change_in_order_with_launches<A: Api>(gpu: &mut Bridge<A>) {
    let module = gpu.module(VARIABLES).unwrap();
    let [weigh, count] = ["weigh", "count"].map(|name| module.kernel(name).unwrap());
    let weights = module.variable::<f32>("weights").unwrap();
    let bias = module.variable::<i32>("bias").unwrap();
    let [counter, table, unused] = ["fx::counter", "table", "unused"].map(|name| module.variable::<u32>(name).unwrap());
    let out = Buffer::<f32, A>::new(gpu, 9).unwrap();
    assert_eq!(gpu.read_variable(&weights).unwrap(), [1.0, 2.0, 3.0]);
    assert_eq!([&counter, &unused].map(|variable| gpu.read_variable(variable).unwrap()), [[5], [9]]);

    // SAFETY: these are the kernels' arguments, with an element for each thread.
    let report = gpu.launch(|pass| unsafe {
        pass.run(&weigh, threads(3), (out.range(0..3).writable(),))?;
        pass.set(&weights, &[4.0, 5.0, 6.0])?;
        pass.set(&bias, &[1])?;
        pass.set_range(&table, 2999, &[1])?;
        pass.run(&count, threads(1), ())?;
        pass.run(&weigh, threads(3), (out.range(3..6).writable(),))?;
        pass.set_range(&weights, 1, &[0.5])?;
        pass.set(&bias, &[2])?;
        pass.set_range(&table, 2999, &[2])?;
        pass.run(&count, threads(1), ())?;
        pass.run(&weigh, threads(3), (out.range(6..).writable(),))?;
        pass.set(&unused, &[3])
    });
    assert_eq!(report.unwrap().route, gpu.report().unwrap().route);
    assert_eq!(gpu.read_buffer(&out).unwrap(), [1.0, 2.0, 3.0, 5.0, 6.0, 7.0, 6.0, 2.5, 8.0]);
    assert_eq!([&counter, &unused].map(|variable| gpu.read_variable(variable).unwrap()), [[512], [3]]);

    let abandoned = gpu.launch(|pass| {
        pass.set(&weights, &[0.0; 3])?;
        pass.set(&counter, &[0])?;
        Err(Error::other("never mind"))
    });
    refused(abandoned, ErrorKind::Other, "never mind");
    assert_eq!(gpu.read_variable(&weights).unwrap(), [4.0, 0.5, 6.0]);
    assert_eq!(gpu.read_variable(&counter).unwrap(), [512]);

    // No frame waits for the one before.
    let frames = Buffer::<f32, A>::new(gpu, 40).unwrap();
    for frame in 0..40 {
        gpu.write_variable(&weights, &[frame as f32; 3]).unwrap();
        gpu.write_variable(&bias, &[frame as i32 * 100]).unwrap();
        launch!(gpu, weigh, threads(1), (frames.range(frame..=frame).writable(),)).unwrap();
    }
    same(&gpu.read_buffer(&frames).unwrap(), &Vec::from_iter((0..40).map(|frame| frame as f32 * 101.0)), "frames");
}

fn large_variables_keep_their_bytes<A: Api>(gpu: &mut Bridge<A>) {
    let module = gpu.module(VARIABLES).unwrap();
    let look_up = module.kernel("look_up").unwrap();
    let table = module.variable::<u32>("table").unwrap();
    let history = module.variable::<u8>("history").unwrap();
    let mut out = Buffer::<u32, A>::new(gpu, table.len()).unwrap();
    assert_eq!(gpu.read_variable(&table).unwrap()[..2], [7, 0]);
    let words: Vec<u32> = cuglass::bytemuck::pod_collect_to_vec(&random_bytes(1, 12000));
    gpu.write_variable(&table, &words).unwrap();
    launch!(gpu, look_up, out.grid(), (&mut out,)).unwrap();
    same(&gpu.read_buffer(&out).unwrap(), &words, "the table");

    let bytes = random_bytes(2, 9000);
    gpu.launch(|pass| pass.set_range(&history, 1001, &bytes)).unwrap();
    same(&gpu.read_variable(&history).unwrap(), &[&[0; 1001], &bytes[..]].concat(), "the history");
}

gpu_tests! {
    fn a_recorded_kernels_variables_are_lent_with_a_launch_that_cannot_be_recorded() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.module(VARIABLES).unwrap();
        let count = module.kernel("count").unwrap();
        let [table, counter] = ["table", "counter"].map(|name| module.variable::<u32>(name).unwrap());
        let history = module.variable::<u8>("history").unwrap();
        let greedy = LaunchConfig { shared_mem_bytes: 49 << 10, ..threads(1) };
        // SAFETY: the kernel takes no arguments.
        let report = gpu.launch(|pass| unsafe {
            pass.set_range(&history, 0, &[3])?;
            for (digit, config) in (1..).zip([threads(1), greedy, greedy, threads(1)]) {
                pass.set_range(&table, 2999, &[digit])?;
                pass.run(&count, config, ())?;
            }
            Ok(())
        });
        let report = report.unwrap().to_string();
        assert!(report.starts_with("lent") && report.contains("shared memory"), "{report}");
        assert_eq!(gpu.read_variable(&counter).unwrap(), [51234]);
        assert_eq!(gpu.read_variable(&history).unwrap()[10000], 12);
        // SAFETY: the launch is refused.
        let on_stream = unsafe { count.launch_on(device::stream().cu_stream(), threads(1), ()) };
        refused(on_stream, ErrorKind::RouteUnavailable, "no stream can reach");
    }

    fn a_lent_kernel_takes_along_only_those_that_share_a_variable() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.module(MIXED).unwrap();
        let [talk, listen, keep_apart] = ["talk", "listen", "keep_apart"].map(|name| module.kernel(name).unwrap());
        let [gain, spoken] = ["gain", "spoken"].map(|name| module.variable::<u32>(name).unwrap());
        assert_eq!(module.report(), talk.report());
        assert_eq!(
            listen.report().to_string(),
            "lent (the kernel shares `spoken` with `talk`, which cannot be recorded)"
        );
        let out = gpu.buffer::<u32>(2).unwrap();
        gpu.write_variable(&gain, &[20]).unwrap();
        assert_eq!(launch!(gpu, keep_apart, threads(1), (out.range(..).writable(),)).unwrap().route, Route::Recorded);
        // SAFETY: these are the kernels' arguments.
        let launched = gpu.launch(|pass| unsafe {
            pass.set(&spoken, &[100])?;
            pass.run(&talk, threads(1), ())?;
            pass.set(&gain, &[3])?;
            pass.run(&keep_apart, threads(1), (out.range(..1).writable(),))?;
            pass.run(&talk, threads(1), ())?;
            pass.run(&listen, threads(1), (out.range(1..).writable(),))
        });
        assert_eq!(launched.unwrap().route, Route::Lent);
        assert_eq!(gpu.read_buffer(&out).unwrap(), [23, 123]);
        // SAFETY: the step is refused before the command buffer is used.
        let recorded = unsafe { gpu.record(Default::default(), |pass| pass.set(&spoken, &[0])) };
        refused(recorded, ErrorKind::RouteUnavailable, "write_variable");
    }

    fn a_command_buffer_keeps_the_constants_that_it_was_recorded_with() {
        let (_validation, mut gpu) = rig::recorded();
        let module = gpu.module(VARIABLES).unwrap();
        let weigh = module.kernel("weigh").unwrap();
        let weights = module.variable::<f32>("weights").unwrap();
        let mut out = gpu.buffer::<f32>(3).unwrap();
        let host = gpu.host().clone();
        // SAFETY: the command buffer is recording, and these are the kernel's arguments.
        unsafe {
            support::plain::run_now(&host, |commands| {
                let recorded = gpu.record(commands, |pass| {
                    pass.set(&weights, &[7.0, 8.0, 9.0])?;
                    pass.run(&weigh, threads(3), (&mut out,))
                });
                recorded.unwrap();
                gpu.write_variable(&weights, &[0.0; 3]).unwrap();
            });
        }
        assert_eq!(gpu.read_buffer(&out).unwrap(), [7.0, 8.0, 9.0]);
    }

    fn a_steady_frame_that_sets_variables_allocates_nothing() {
        let (_validation, mut gpu) = rig::recorded();
        let module = gpu.module(VARIABLES).unwrap();
        let weigh = module.kernel("weigh").unwrap();
        let weights = module.variable::<f32>("weights").unwrap();
        let bias = module.variable::<i32>("bias").unwrap();
        let mut out = gpu.buffer::<f32>(1).unwrap();
        let mut frame = |number: i32| {
            // SAFETY: this is the kernel's argument.
            let launched = gpu.launch(|pass| unsafe {
                pass.set(&weights, &[number as f32; 3])?;
                pass.set(&bias, &[number])?;
                pass.run(&weigh, threads(1), (&mut out,))
            });
            launched.unwrap();
        };
        (0..100).for_each(&mut frame);
        let warm = HEAP_ALLOCATIONS.get();
        (100..200).for_each(&mut frame);
        assert_eq!(HEAP_ALLOCATIONS.get(), warm);
        assert_eq!(gpu.read_buffer(&out).unwrap(), [398.0]);
    }

    fn machine_code_has_variables_too() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.module(include_bytes!("../binaries/gain-no-ptx.fatbin")).unwrap();
        let [gain, total] = ["gain", "total"].map(|name| module.variable::<u32>(name).unwrap());
        gpu.write_variable(&gain, &[6]).unwrap();
        launch!(gpu, module.kernel("add").unwrap(), threads(1), ()).unwrap();
        assert_eq!(gpu.read_variable(&total).unwrap(), [106]);
        refused(module.variable::<u32>("gian"), ErrorKind::NoSuchVariable, "cuobjdump");
    }

    fn each_mistake_has_its_own_error_and_submits_nothing() {
        let (_other_validation, mut other) = rig::lent();
        let (_validation, mut gpu) = rig::open(None, intercept::install);
        let module = gpu.module(VARIABLES).unwrap();
        let table = module.variable::<u32>("table").unwrap();
        let submitted = SUBMISSIONS.get();
        let known = "bias, fx::counter, history, table, unused, weights";
        refused(module.variable::<f32>("weight"), ErrorKind::NoSuchVariable, known);
        refused(module.variable::<f64>("weights"), ErrorKind::InvalidSize, "has 12 bytes");
        refused(module.variable::<()>("weights"), ErrorKind::InvalidSize, "has 12 bytes");
        refused(module.variable::<f32>("bias"), ErrorKind::WrongType, "is an integer");
        refused(gpu.write_variable(&table, &[1, 2]), ErrorKind::InvalidSize, "which has 3000");
        refused(gpu.launch(|pass| pass.set_range(&table, 2999, &[1, 2])), ErrorKind::OutOfBounds, "2999..3001");
        refused(other.write_variable(&table, &[0; 3000]), ErrorKind::ForeignResource, "variable");
        refused(other.read_variable(&table), ErrorKind::ForeignResource, "variable");
        assert_eq!(SUBMISSIONS.get(), submitted);
    }
}
