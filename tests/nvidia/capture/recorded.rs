//! What is recorded, and gives the same bytes where it is lent.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuglass::ash::vk;
use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::cudarc::driver::{PushKernelArg, sys};
use cuglass::{Error, ErrorKind, Format, ImageDesc, Route, Sampling, bytemuck, vulkan};
use support::host_code::{Arguments, HostCode};
use support::plain::{self, PlainImage};
use support::{random_bytes, refused, same};

use super::{COUNT, Sums, host_code};
use crate::intercept::{self, HEAP_ALLOCATIONS, OBJECTS_MADE};
use crate::rig::{self, BASIC, FORMATS, FRAME, kernel};

on!(every_api: ordinary_launches, a_frame_of_thrust_and_cub, sorts_and_scans, textures_and_surfaces);
on!([recorded, lent, gl_memory]: kernels_that_the_driver_api_loaded);
on!([recorded, lent, gl_registered]: a_failure_or_a_panic_leaves_the_bridge_usable);

fn ordinary_launches<A: Api>(gpu: &mut Bridge<A>) {
    let usual = gpu.report().unwrap().route;
    let mut sums = Sums::new(gpu);
    let in_kernels = ["plain", "dynamic_shared", "fork_and_join"].map(|name| (name, host_code(name)));
    for (name, code) in in_kernels.into_iter().chain([("per thread", HostCode::load("per_thread", "add"))]) {
        for number in 1..=3 {
            let (report, calls) = sums.add(gpu, code, number);
            assert_eq!((report.route, calls), (usual, 1), "{name}: {report}");
        }
        sums.check(gpu, name);
    }
}

/// The resources of the frame in tests/host/frame.cu.
struct Frame<A: Api> {
    code: HostCode,
    image: Image<A>,
    values: Buffer<u32, A>,
    scene: Buffer<u64, A>,
}

impl<A: Api> Frame<A> {
    fn new(gpu: &mut Bridge<A>) -> Self {
        Self {
            code: HostCode::load("frame", "frame"),
            image: Image::new(gpu, ImageDesc::rgba8(333, 77)).unwrap(),
            values: Buffer::new(gpu, COUNT as usize + 1).unwrap(),
            scene: Buffer::new(gpu, 1).unwrap(),
        }
    }

    fn add_to(&mut self, pass: &mut cuglass::bridge::Pass<'_, A>, number: u32) -> cuglass::Result<()> {
        let resources = (self.image.overwrite(), &mut self.values, &mut self.scene);
        // SAFETY: these are the code's arguments. The memsets store a pointer to the end of the values in the scene.
        unsafe {
            pass.capture(resources, |stream, (image, values, scene)| {
                let greatest = values.raw() + 4 * u64::from(COUNT);
                sys::cuMemsetD32Async(scene.raw(), greatest as u32, 1, stream.cu_stream()).result()?;
                sys::cuMemsetD32Async(scene.raw() + 4, (greatest >> 32) as u32, 1, stream.cu_stream()).result()?;
                let arguments = Arguments {
                    data: values.raw(),
                    other: scene.raw(),
                    surface: image.surface(0)?.raw(),
                    count: COUNT,
                    width: 333,
                    height: 77,
                    number,
                    ..Default::default()
                };
                self.code.in_capture(stream, arguments)
            })
        }
    }

    #[track_caller]
    fn check(&self, gpu: &mut Bridge<A>, number: u32) {
        same(&gpu.read_image::<u32>(&self.image).unwrap(), &[number; 333 * 77], number);
    }
}

fn a_frame_of_thrust_and_cub<A: Api>(gpu: &mut Bridge<A>) {
    let mut frame = Frame::new(gpu);
    for number in [7, 0xdead_beef, 1] {
        assert_eq!(gpu.launch(|pass| frame.add_to(pass, number)).unwrap().route, gpu.report().unwrap().route);
        frame.check(gpu, number);
    }
}

/// The first value of the exclusive scan. Unlike 0, it could be taken for a pointer.
const FIRST_SUM: u32 = 0x1234_5678;

/// The sum before each key, and then that of them all.
fn running_sums(first: u32, keys: &[u32]) -> Vec<u32> {
    let mut sums = vec![first];
    keys.iter().for_each(|&key| sums.push(key.wrapping_add(sums[sums.len() - 1])));
    sums
}

/// Runs a function of tests/host/algorithms.cu on random keys. Gives them, and what it leaves in its two buffers.
fn run_algorithm<A: Api>(gpu: &mut Bridge<A>, code: HostCode, count: u32) -> [Vec<u32>; 3] {
    let keys: Vec<u32> = bytemuck::pod_collect_to_vec(&random_bytes(count.into(), 4 * count as usize));
    let mut data = gpu.buffer_from(&keys).unwrap();
    let mut other = Buffer::<u32, A>::new(gpu, keys.len()).unwrap();
    let report = gpu.launch(|pass| super::add(pass, code, (&mut data, &mut other), FIRST_SUM).map(drop));
    assert_eq!(report.unwrap().route, gpu.report().unwrap().route);
    [keys, gpu.read_buffer(&data).unwrap(), gpu.read_buffer(&other).unwrap()]
}

fn check_algorithms<A: Api>(gpu: &mut Bridge<A>, library: &str) {
    for count in [1, 1000, 300_001, 5000] {
        let [mut keys, sorted, sums] = run_algorithm(gpu, HostCode::load(library, "sort_and_scan"), count);
        keys.sort_unstable();
        same(&sorted, &keys, count);
        same(&sums, &running_sums(0, &keys)[1..], count);

        let [unsorted, _, sums] = run_algorithm(gpu, HostCode::load(library, "exclusive_scan"), count);
        same(&sums, &running_sums(FIRST_SUM, &unsorted)[..sums.len()], count);

        let [_, descending, _] = run_algorithm(gpu, HostCode::load(library, "merge_sort"), count);
        keys.reverse();
        same(&descending, &keys, count);
    }
}

fn sorts_and_scans<A: Api>(gpu: &mut Bridge<A>) {
    // On a stream, CUB's merge sort races on a GPU that has dependent launch, unless it was built for one.
    let would_race = gpu.report().unwrap().route != Route::Recorded && gpu.cuda_device().unwrap().architecture >= 90;
    check_algorithms(gpu, if would_race { "algorithms_90" } else { "algorithms" });
}

/// Writes 5 more than each texel of a new image to another, through a struct of bare handles. Gives what is expected.
fn add_to_texels<A: Api>(gpu: &mut Bridge<A>, to: &mut Image<A>) -> Vec<u32> {
    let code = host_code("texture_to_surface");
    let texels = Vec::from_iter(0..333 * 77);
    let mut from = Image::new(gpu, ImageDesc::new(Format::R32Uint, 333, 77)).unwrap();
    gpu.write_image(&mut from, &texels).unwrap();
    // SAFETY: both images have this size, and texels of four bytes.
    let report = gpu.launch(|pass| unsafe {
        pass.capture((to, from.read_only()), |stream, (to, from)| {
            let surface = to.surface(0)?.raw();
            let texture = from.texture(Sampling::NEAREST.in_texels())?.raw();
            let arguments = Arguments { surface, texture, width: 333, height: 77, number: 5, ..Default::default() };
            code.in_capture(stream, arguments)
        })
    });
    assert_eq!(report.unwrap().route, gpu.report().unwrap().route);
    texels.iter().map(|texel| texel + 5).collect()
}

fn textures_and_surfaces<A: Api>(gpu: &mut Bridge<A>) {
    let mut to = Image::new(gpu, ImageDesc::new(Format::R32Uint, 333, 77)).unwrap();
    let expected = add_to_texels(gpu, &mut to);
    same(&gpu.read_image(&to).unwrap(), &expected, "texels");
}

/// The kernel header's struct, which for a line differs between the routes, and arguments in one block.
fn kernels_that_the_driver_api_loaded<A: Api>(gpu: &mut Bridge<A>) {
    let context = gpu.stream().unwrap().context().clone();
    let store_all = context.load_module(FORMATS.into()).unwrap().load_function("store_all").unwrap();
    let fill = context.load_module(FRAME.into()).unwrap().load_function("fill").unwrap();
    gpu.add_capture_code("formats", FORMATS).unwrap();
    gpu.add_capture_code("frame", FRAME).unwrap();
    let mut line = Image::new(gpu, ImageDesc::line(Format::R32Uint, 256)).unwrap();
    let mut image = Image::new(gpu, ImageDesc::rgba8(32, 8)).unwrap();
    let mut values = gpu.buffer_from(&Vec::from_iter((9u32..265).map(|value| [value; 4]))).unwrap();
    // SAFETY: these are the kernels' arguments, and `extra` is laid out as `cuLaunchKernel` says.
    let report = gpu.launch(|pass| unsafe {
        pass.capture((&mut line, &mut image, values.read_only()), |stream, (line, image, values)| {
            stream.launch_builder(&store_all).arg(&line).arg(&values).arg(&0u32).launch(line.desc().grid(0))?;
            let mut packed = [image.surface(0)?.raw(), 32 | 8 << 32, 77];
            let mut size = 20usize;
            let key = std::ptr::without_provenance_mut;
            let mut extra = [key(1), packed.as_mut_ptr().cast(), key(2), (&raw mut size).cast(), key(0)];
            let none = std::ptr::null_mut();
            let raw = fill.cu_function();
            Ok(sys::cuLaunchKernel(raw, 1, 1, 1, 32, 8, 1, 0, stream.cu_stream(), none, extra.as_mut_ptr()).result()?)
        })
    });
    assert_eq!(report.unwrap().route, gpu.report().unwrap().route);
    same(&gpu.read_image(&line).unwrap(), &Vec::from_iter(9u32..265), "the line");
    same(&gpu.read_image(&image).unwrap(), &[77u32; 256], "the image");
}

fn a_failure_or_a_panic_leaves_the_bridge_usable<A: Api>(gpu: &mut Bridge<A>) {
    let code = host_code("plain");
    let mut sums = Sums::new(gpu);
    let mut calls = 0;
    for panics in [false, true] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: the closure queues nothing.
            gpu.launch(|pass| unsafe {
                pass.capture(&mut sums.data, |_, _| {
                    calls += 1;
                    assert!(!panics, "the user's code panics");
                    Err(Error::other("the user's own error"))
                })
            })
        }));
        match outcome {
            Ok(launched) => refused(launched, ErrorKind::Other, "the user's own error"),
            Err(_) => assert!(panics),
        }
        assert_eq!(sums.add(gpu, code, 1).0.route, gpu.report().unwrap().route);
    }
    assert_eq!(calls, 2);
    sums.check(gpu, "after both");
}

gpu_tests! {
    fn dependent_launches_are_recorded_in_order() {
        let (_validation, mut gpu) = rig::recorded();
        assert!(gpu.cuda_device().unwrap().architecture >= 90, "this test needs compute capability 9.0");
        check_algorithms(&mut gpu, "algorithms_90");
    }

    fn numbers_that_spell_an_address_in_the_heap_are_no_pointer() {
        let (_validation, mut gpu) = rig::recorded();
        let code = host_code("numbers_like_an_address");
        let mut sums = Sums::new(&mut gpu);
        let other = sums.other.address(&gpu).unwrap();
        // SAFETY: the code reads only `data`.
        gpu.launch(|pass| unsafe {
            pass.capture(&mut sums.data, |stream, data| {
                code.in_capture(stream, Arguments { data: data.raw(), other, count: COUNT, number: 3, ..Default::default() })
            })
        })
        .unwrap();
        sums.total = 3;
        sums.check(&mut gpu, "the sums");
    }

    fn an_image_that_cuda_cannot_import_is_recorded() {
        let (_validation, mut gpu) = rig::unpinned();
        let info = plain::rgba8(333, 77);
        let layout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
        let own = PlainImage::new(gpu.host(), info, false, layout);
        // SAFETY: the image is as described, and is dropped after the read has waited for the GPU.
        let mut image = unsafe { gpu.adopt_image(own.raw, &info, layout, None) }.unwrap();
        let expected = add_to_texels(&mut gpu, &mut image);
        same(&gpu.read_image(&image).unwrap(), &expected, "texels");

        let code = host_code("synchronises");
        let mut sums = Sums::new(&mut gpu);
        // SAFETY: this is the code's buffer.
        let launched = gpu.launch(|pass| unsafe {
            pass.capture((&mut image, &mut sums.data), |stream, (_, data)| {
                code.in_capture(stream, Arguments { data: data.raw(), count: COUNT, number: 1, ..Default::default() })
            })
        });
        refused(launched, ErrorKind::MissingUsage, "synchronises");
        sums.check(&mut gpu, "nothing ran");
        drop(image);
        gpu.wait().unwrap();
    }

    fn a_command_buffer_keeps_its_kernels_and_scratch_through_a_trim() {
        let (_validation, mut gpu) = rig::unpinned();
        let mut frame = Frame::new(&mut gpu);
        let host = gpu.host().clone();
        plain::run_now(&host, |commands| {
            // SAFETY: the command buffer is recording, and the resources outlive its submission.
            unsafe { gpu.record(commands, |pass| frame.add_to(pass, 42)) }.unwrap();
            run_algorithm(&mut gpu, HostCode::load("algorithms", "sort_and_scan"), 500_000);
            gpu.add_capture_code("basic", BASIC).unwrap();
            gpu.trim().unwrap();
            frame.check(&mut gpu, 0);
        });
        frame.check(&mut gpu, 42);
    }

    fn wgpu_records_a_capture() {
        let (_validation, mut gpu) = rig::wgpu_recorded();
        let mut frame = Frame::new(&mut gpu);
        // SAFETY: the commands are submitted at once, while the resources are alive.
        let commands = unsafe { gpu.record(|pass| frame.add_to(pass, 42)) }.unwrap();
        gpu.queue().submit(commands);
        frame.check(&mut gpu, 42);
    }

    fn captures_and_kernels_keep_their_order_on_any_mix_of_routes() {
        let (_validation, mut gpu) = rig::unpinned();
        let scale_add = kernel(&gpu, BASIC, "scale_add");
        let lent = cuglass::ModuleOptions { route: Some(Route::Lent), ..Default::default() };
        let lent_scale_add = gpu.module_with(BASIC, &lent).unwrap().kernel("scale_add").unwrap();
        let codes = [host_code("plain"), host_code("device_pointer")];
        let mut sums = Sums::new(&mut gpu);
        let mut expected = Vec::from_iter(0..COUNT);
        let mut rng = fastrand::Rng::with_seed(14);
        for _ in 0..40 {
            let steps = Vec::from_iter((0..rng.usize(1..7)).map(|_| rng.usize(..4)));
            let report = gpu.launch(|pass: &mut vulkan::Pass<'_>| {
                steps.iter().try_for_each(|&step| {
                    let Sums { data, other, .. } = &mut sums;
                    // SAFETY: these are the arguments of the kernel and of the code.
                    unsafe {
                        match step {
                            0 | 1 => pass.capture_keyed(step as u64, data, |stream, data| {
                                let arguments = Arguments { data: data.raw(), count: COUNT, number: 5, ..Default::default() };
                                codes[step].in_capture(stream, arguments)
                            }),
                            2 => pass.run(&scale_add, data.grid(), (data, &*other, 3u32)),
                            _ => pass.run(&lent_scale_add, data.grid(), (data, &*other, 3u32)),
                        }
                    }
                })
            });
            let is_any_lent = steps.iter().any(|step| step % 2 == 1);
            assert_eq!(report.unwrap().route, if is_any_lent { Route::Lent } else { Route::Recorded });
            for step in steps {
                let (factor, added) = if step < 2 { (1, 5) } else { (3, 1) };
                expected.iter_mut().for_each(|value| *value = value.wrapping_mul(factor).wrapping_add(added));
            }
        }
        same(&gpu.read_buffer(&sums.data).unwrap(), &expected, "the sums");
    }

    fn a_steady_frame_makes_no_object_and_no_allocation() {
        let (_validation, mut gpu) = rig::open(None, intercept::install);
        let mut frame = Frame::new(&mut gpu);
        let mut frames = |count| {
            for number in 0..count {
                assert_eq!(gpu.launch(|pass| frame.add_to(pass, number)).unwrap().route, Route::Recorded);
                gpu.wait().unwrap();
            }
            (OBJECTS_MADE.get(), HEAP_ALLOCATIONS.get())
        };
        assert_eq!(frames(20), frames(50));
    }
}
