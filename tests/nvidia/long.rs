//! A soak, and the largest sizes and counts.

use boundary::Watch;
use cuglass::ash::vk;
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::vulkan::{Bridge, Kernel};
use cuglass::{Format, ImageDesc, ModuleOptions, Region, Route, Sampling};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use support::device::{self, Driver};
use support::shaders::{self, spirv};
use support::{same, threads};

use crate::capture;
use crate::rig::{self, BASIC, FRAME, VARIABLES, launch};

/// A kernel when recorded, and when lent.
fn on_both_routes(gpu: &Bridge, ptx: &str, name: &str) -> [Kernel; 2] {
    [Route::Recorded, Route::Lent].map(|route| {
        gpu.module_with(ptx, &ModuleOptions { route: Some(route), ..Default::default() }).unwrap().kernel(name).unwrap()
    })
}

/// The GPU's and this process's memory in use, in KiB.
fn memory(gpu: &Bridge) -> [i64; 2] {
    gpu.stream().unwrap().context().bind_to_thread().unwrap();
    let (free, total) = cuglass::cudarc::driver::result::mem_get_info().unwrap();
    let pages: i64 = std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    [(total - free) as i64 >> 10, pages * 4]
}

/// The drivers' allocators keep a little. A leak of a few bytes a frame, or 1 KiB a new resource, is more.
#[track_caller]
fn check_growth(before: [i64; 2], after: [i64; 2]) {
    println!("GPU and host memory went from {before:?} to {after:?} KiB");
    assert!(after[0] - before[0] <= 4096 && after[1] - before[1] <= 4096);
}

gpu_tests! {
    /// The first frame after each resize is lent, and the others recorded. The layer would take minutes.
    fn a_million_frames_and_ten_thousand_resizes_leave_nothing() {
        let watch = Watch::start();
        let mut gpu = rig::attach(device::open(Driver::Nvidia, None, |all| all), rig::options(None)).unwrap();
        let [recorded, lent] = on_both_routes(&gpu, FRAME, "fill");
        let device = gpu.host().device.clone();
        let wrong = gpu.buffer::<u32>(1).unwrap();
        let screen = gpu.image(ImageDesc::rgba8(128, 128)).unwrap();
        let target = Target {
            view: screen.view().unwrap(),
            format: vk::Format::R8G8B8A8_UNORM,
            width: 128,
            height: 128,
            depth: None,
        };
        let bindings =
            |image: &cuglass::vulkan::Image| [Binding::Sampled(image.view().unwrap()), Binding::Buffer(wrong.raw())];
        // SAFETY: these are the shader's bindings, and each image is bound before it is drawn.
        let mut check =
            unsafe { Pipeline::draw(&device, &spirv(shaders::CHECK), &bindings(&screen), target, Raster::Fill) }
                .unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        // Draws a hundred frames at each of these sizes, expecting each frame's number plus `skew`.
        let mut run = |gpu: &mut Bridge, resizes: u32, skew: u32| {
            for resize in 0..resizes {
                let width = rng.u32(1..700);
                let height = rng.u32(1..400);
                let mut image = gpu.image(ImageDesc::rgba8(width, height)).unwrap();
                gpu.wait().unwrap();
                // SAFETY: the GPU is idle.
                unsafe { check.bind(0, &bindings(&image)) };
                launch!(gpu, lent, image.grid(), (image.overwrite(), width, height, resize * 100)).unwrap();
                for number in resize * 100..resize * 100 + 100 {
                    // SAFETY: the command buffer is recording, and these are the kernel's arguments.
                    gpu.submit(|commands| unsafe {
                        if number % 100 > 0 {
                            recorded.record(commands, image.grid(), (image.overwrite(), width, height, number))?;
                        }
                        check.fill(commands, &[number + skew, 0]);
                        Ok(())
                    })
                    .unwrap();
                }
            }
            gpu.trim().unwrap();
            (gpu.read_buffer(&wrong).unwrap()[0], watch.census(), memory(gpu))
        };
        let (_, census, before) = run(&mut gpu, 500, 0);
        let (wrong, census_after, after) = run(&mut gpu, 10_000, 0);
        assert_eq!((wrong, census_after), (0, census));
        check_growth(before, after);
        assert_eq!(run(&mut gpu, 1, 1).0, 100 * 128 * 128);
    }

    /// Every tenth frame has new buffers, of which some have a block to themselves.
    fn two_hundred_thousand_captures_with_variables_and_new_buffers_leave_nothing() {
        let watch = Watch::start();
        let mut gpu = rig::attach(device::open(Driver::Nvidia, None, |all| all), rig::options(None)).unwrap();
        let code = capture::host_code("fork_and_join");
        let module = gpu.module(VARIABLES).unwrap();
        let look_up = module.kernel("look_up").unwrap();
        let table = module.variable::<u32>("table").unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        let mut run = |gpu: &mut Bridge, rounds: u32| {
            for round in 0..rounds {
                let len = rng.usize(3000..if round % 20 == 0 { 1_000_000 } else { 100_000 });
                let [mut data, mut other] = [(); 2].map(|()| gpu.buffer::<u32>(len).unwrap());
                for frame in 0..10 {
                    let launched = gpu.launch(|pass| {
                        pass.set_range(&table, 0, &[round + frame])?;
                        // SAFETY: the buffer is as long as the table.
                        unsafe { pass.run(&look_up, threads(1), (&mut data,)) }?;
                        capture::add(pass, code, (&mut data, &mut other), 3).map(drop)
                    });
                    assert_eq!(launched.unwrap().route, Route::Recorded);
                }
                assert_eq!(gpu.read_range(&data, 0..2).unwrap(), [round + 12, 30]);
            }
            gpu.trim().unwrap();
            (watch.census(), memory(gpu))
        };
        let (census, before) = run(&mut gpu, 1000);
        let (census_after, after) = run(&mut gpu, 20_000);
        assert_eq!(census_after, census);
        check_growth(before, after);
    }

    fn a_buffer_of_six_gib() {
        let (validation, mut gpu) = rig::unpinned();
        let len = 6 << 28;
        let cycle = [1u32, 2, 3, 4, 5, 6, 7];
        let mut words = gpu.buffer::<u32>(len).unwrap();
        let from = gpu.buffer_from(&cycle).unwrap();
        // The layer's advice, not a rule: past that limit an allocation may fail, which is then an error.
        validation.forgive("is larger than maxMemoryAllocationSize");
        for kernel in on_both_routes(&gpu, BASIC, "scale_add").iter().rev() {
            launch!(gpu, kernel, words.grid(), (&mut words, &from, 10u32)).unwrap();
        }
        gpu.write_buffer(&mut words, len - 1, &[0]).unwrap();
        for start in [0, (1 << 29) - 500, (1 << 30) - 500, len - 1000] {
            let expected: Vec<_> =
                (start..start + 1000).map(|i| if i == len - 1 { 0 } else { cycle[i % 7] * 11 }).collect();
            same(&gpu.read_range(&words, start..start + 1000).unwrap(), &expected, start);
        }
    }

    fn an_image_of_16384_squared() {
        let (_validation, mut gpu) = rig::unpinned();
        let mut image = gpu.image(ImageDesc::new(Format::R32Uint, 16384, 16384)).unwrap();
        gpu.write_region(&mut image, Region { level: 0, origin: [16383, 16383, 0], extent: [1; 3] }, &[1u32]).unwrap();
        for kernel in on_both_routes(&gpu, BASIC, "scramble") {
            launch!(gpu, kernel, image.grid(), (&mut image, 0u32)).unwrap();
        }
        let expected = |i: u32| (i % 16384 + i / 16384 * 1000) * 4 + if i == (1 << 28) - 1 { 9 } else { 0 };
        assert!(gpu.read_image::<u32>(&image).unwrap().into_iter().eq((0..1 << 28).map(expected)));
    }

    fn ten_thousand_live_resources_need_no_descriptors() {
        let (_validation, mut gpu) = rig::unpinned();
        let usual = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(1024), ..usual }).unwrap();
        let [_, scramble] = on_both_routes(&gpu, BASIC, "scramble");
        let [fetch, _] = on_both_routes(&gpu, BASIC, "fetch");
        let mut make =
            |_| (gpu.image(ImageDesc::new(Format::R32Float, 1, 1)).unwrap(), gpu.buffer::<[u32; 4]>(1).unwrap());
        let mut all: Vec<_> = (0..5000).map(&mut make).collect();
        gpu.lend(Vec::from_iter(all.iter_mut().map(|(_, out)| out)), |_, _| Ok(())).unwrap();
        // SAFETY: these are the kernels' arguments.
        gpu.launch(|pass| unsafe {
            (0u32..)
                .zip(&mut all)
                .try_for_each(|(key, (image, _))| pass.run(&scramble, image.grid(), (image, key as f32)))?;
            all.iter_mut().try_for_each(|(image, out)| {
                pass.run(&fetch, image.grid(), (out, image.texture(Sampling::NEAREST.in_texels()), 1, 1))
            })
        })
        .unwrap();
        for (key, (_, out)) in (0u32..).zip(&all) {
            assert_eq!(gpu.read_buffer(out).unwrap()[0][0], (key as f32).to_bits());
        }
        setrlimit(Resource::Nofile, usual).unwrap();
    }
}
