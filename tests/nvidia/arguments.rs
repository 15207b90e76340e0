//! Ranges, structs and C++ names.

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::{ErrorKind, Format, ImageDesc, LaunchConfig, Route, Sampling, Source, Struct};
use support::{refused, same, threads};

use crate::intercept::{self, HEAP_ALLOCATIONS, SUBMISSIONS};
use crate::rig::{self, ARGUMENTS, kernel, launch};

on!(every_api:
    ranges_of_one_buffer_are_input_and_output,
    a_struct_holds_buffers_textures_and_surfaces,
    a_table_of_surfaces_is_reached_through_a_pointer
);

fn row<A: Api>(gpu: &mut Bridge<A>, texels: &[u32]) -> Image<A> {
    let mut image = Image::new(gpu, ImageDesc::new(Format::R32Uint, texels.len() as u32, 1)).unwrap();
    gpu.write_image(&mut image, texels).unwrap();
    image
}

fn ranges_of_one_buffer_are_input_and_output<A: Api>(gpu: &mut Bridge<A>) {
    let scale = kernel(gpu, ARGUMENTS, "fx::scale<int>");
    let values = gpu.buffer_from(&[1, 2, 3, 4, 5, 6, 7]).unwrap();
    // The kernel has more threads than the range has elements, and keeps to the span's size.
    launch!(gpu, scale, threads(32), (values.range(4..6).writable(), values.range(1..), 10, true)).unwrap();
    launch!(gpu, scale, threads(32), (values.range(..).writable(), &values, -1, false)).unwrap();
    assert_eq!(gpu.read_buffer(&values).unwrap(), [-1, -2, -3, -4, -21, -31, -7]);
}

fn a_struct_holds_buffers_textures_and_surfaces<A: Api>(gpu: &mut Bridge<A>) {
    let compose = kernel(gpu, ARGUMENTS, "compose");
    let mut out = Buffer::<u32, A>::new(gpu, 4).unwrap();
    let offsets = gpu.buffer_from(&[0, 100u32, 200]).unwrap();
    let source = row(gpu, &[1, 2, 3, 4]);
    let mut targets = [(); 2].map(|()| row(gpu, &[0; 4]));
    let mut scene = Struct::zeroed(56);
    scene.set(0, 3).unwrap().set(8, &mut out).unwrap();
    scene.set(16, source.texture(Sampling::NEAREST.in_texels())).unwrap();
    scene.set(24, &Struct::array(&mut targets).unwrap()).unwrap();
    scene.set_sized(40, offsets.range(1..)).unwrap();
    drop((source, offsets));
    assert_eq!(launch!(gpu, compose, threads(4), (&scene,)).unwrap().route, gpu.report().unwrap().route);
    assert_eq!(gpu.read_buffer(&out).unwrap(), [101, 202, 103, 0]);
    assert_eq!(targets.map(|target| gpu.read_image::<u32>(&target).unwrap()), [[101, 202, 103, 0], [102, 203, 104, 0]]);
}

fn a_table_of_surfaces_is_reached_through_a_pointer<A: Api>(gpu: &mut Bridge<A>) {
    let number_surfaces = kernel(gpu, ARGUMENTS, "number_surfaces");
    let images = [(); 3].map(|()| row(gpu, &[0]));
    let mut room = Buffer::<u64, A>::new(gpu, 2).unwrap();
    let tables = [[0, 1], [2, 0]].map(|table| Struct::array(table.map(|index| images[index].surface(0))).unwrap());
    let two_blocks = LaunchConfig { grid_dim: (2, 1, 1), ..threads(1) };
    // SAFETY: these are the kernel's arguments, with a surface for each block.
    let report = gpu.launch(|pass| unsafe {
        pass.run(&number_surfaces, two_blocks, (tables[0].stored_in(&mut room), 10u32))?;
        pass.run(&number_surfaces, two_blocks, (tables[1].stored_in(&mut room), 20u32))
    });
    assert_eq!(report.unwrap().route, gpu.report().unwrap().route);
    assert_eq!(images.map(|image| gpu.read_image::<u32>(&image).unwrap()[0]), [21, 11, 20]);
}

gpu_tests! {
    fn a_struct_that_is_set_again_in_each_frame_allocates_nothing() {
        let (_validation, mut gpu) = rig::recorded();
        let clear = kernel(&gpu, ARGUMENTS, "clear");
        let pixels = gpu.buffer::<u32>(200).unwrap();
        let mut picture = Struct::new(&[0u32, 0, 0, 3]);
        let mut frame = |number: usize| {
            picture.set(0, pixels.range(number..).writable()).unwrap().set(8, number as i32).unwrap();
            launch!(gpu, clear, threads(1), (&picture,)).unwrap();
        };
        (0..100).for_each(&mut frame);
        let warm = HEAP_ALLOCATIONS.get();
        (100..200).for_each(&mut frame);
        assert_eq!(HEAP_ALLOCATIONS.get(), warm);
        same(&gpu.read_buffer(&pixels).unwrap(), &Vec::from_iter((0..600).step_by(3)), "pixels");
    }

    fn a_template_is_found_by_the_name_that_it_was_asked_for() {
        let (_validation, mut gpu) = rig::unpinned();
        let text = "#include <stdint.h>
            namespace fx { template <class T, int N = 4> __global__ void fill(T* out) { out[threadIdx.x] = N; } }";
        let source = Source::new("k.cu", text).instantiate("fx::fill<uint16_t>").instantiate("fx::fill<float, 2>");
        let module = gpu.compile(&source).unwrap();
        let mut out = gpu.buffer::<u16>(2).unwrap();
        let report = launch!(gpu, module.kernel("fx::fill<uint16_t>").unwrap(), threads(2), (&mut out,)).unwrap();
        assert_eq!((report.route, gpu.read_buffer(&out).unwrap()), (Route::Recorded, vec![4, 4]));
        module.kernel("fill<float,2>").unwrap();
        refused(module.kernel("fill"), ErrorKind::NoSuchKernel, "fx::fill<float, 2>, fx::fill<unsigned short, 4>");
        refused(module.kernel("fill<int>"), ErrorKind::NoSuchKernel, "Source::instantiate");
    }

    fn each_mistake_has_its_own_error_and_submits_nothing() {
        use ErrorKind::*;
        let (_validation, mut gpu) = rig::open(None, intercept::install);
        let module = gpu.module(ARGUMENTS).unwrap();
        let [clear, copy, scale, number_surfaces] =
            ["clear", "copy_vectors", "scale<float>", "number_surfaces"].map(|name| module.kernel(name).unwrap());
        let mut words = gpu.buffer::<u32>(16).unwrap();
        let mut image = row(&mut gpu, &[0]);
        let one = threads(1);
        let submitted = SUBMISSIONS.get();

        refused(launch!(gpu, clear, one, (&mut words,)), WrongType, "is `Picture`");
        refused(launch!(gpu, copy, one, (&mut image, &words)), WrongType, "is a surface");
        let all = words.range(..).writable();
        refused(launch!(gpu, scale, one, (all, &words, 2, true)), WrongType, "`fx::scale<float>` is an integer");
        refused(launch!(gpu, copy, one, (all, words.range(8..17))), OutOfBounds, "8..17");
        refused(launch!(gpu, copy, one, (all, words.range(20..))), OutOfBounds, "20..16");
        refused(launch!(gpu, copy, one, (all, words.range(2..))), Misaligned, "multiple of 16");

        let mut picture = Struct::zeroed(16);
        refused(picture.set(16, 1), InvalidMember, "outside its struct of 16");
        refused(picture.set(usize::MAX, all), InvalidMember, "outside");
        refused(picture.set_sized(8, all), InvalidMember, "16 bytes at offset 8");
        refused(picture.set(4, all), Misaligned, "offset 4");
        let table = Struct::zeroed(72);
        refused(picture.set(0, table.stored_in(&mut words)), InvalidMember, "stored in a buffer");
        refused(launch!(gpu, clear, one, (&table,)), ArgumentSize, "has 72 bytes");
        refused(launch!(gpu, number_surfaces, one, (table.stored_in(&mut words), 0u32)), InvalidSize, "buffer of 64");
        assert_eq!(SUBMISSIONS.get(), submitted);
    }
}
