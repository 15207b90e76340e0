//! Textures as plain CUDA kernels read them: by element, in one dimension, and from a buffer.

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::{ErrorKind, Format, ImageDesc, Route, Sampling, vulkan};
use support::{random_bytes, refused, same, threads};

use crate::rig::{self, ARGUMENTS, kernel, launch};

on!(every_api: normalised_formats_give_their_elements, a_buffer_texture_follows_its_buffer);
// CUDA cannot register an OpenGL texture in a signed normalised format.
on!([recorded, lent]: signed_formats_give_their_elements);

fn normalised_formats_give_their_elements<A: Api>(gpu: &mut Bridge<A>) {
    check_elements(gpu, Format::Rgba8Unorm, "read_row<uchar4>");
}

fn signed_formats_give_their_elements<A: Api>(gpu: &mut Bridge<A>) {
    check_elements(gpu, Format::R16Snorm, "read_row<short>");
}

/// Reads a row of texels, and the border beyond it, with the kernel of this name.
fn check_elements<A: Api>(gpu: &mut Bridge<A>, format: Format, name: &str) {
    let read_row = kernel(gpu, ARGUMENTS, name);
    let size = format.block_bytes() as usize;
    let mut bytes = random_bytes(1, 9 * size);
    let mut image = Image::new(gpu, ImageDesc::new(format, 9, 1)).unwrap();
    gpu.write_image(&mut image, &bytes).unwrap();
    let mut out = Buffer::<u8, A>::new(gpu, 10 * size).unwrap();
    let elements = Sampling::NEAREST.in_texels().as_elements().with_border([0.0; 4]);
    launch!(gpu, read_row, threads(10), (&mut out, image.texture(elements))).unwrap();
    bytes.resize(10 * size, 0);
    same(&gpu.read_buffer(&out).unwrap(), &bytes, format);
}

fn a_buffer_texture_follows_its_buffer<A: Api>(gpu: &mut Bridge<A>) {
    let module = gpu.module(ARGUMENTS).unwrap();
    let [fetch_from, scale] = ["fetch_from", "scale<float>"].map(|name| module.kernel(name).unwrap());
    let values = gpu.buffer_from(&[1f32, 2.0, 3.0]).unwrap();
    let out = Buffer::<f32, A>::new(gpu, 10).unwrap();
    let texture = values.texture(Format::R32Float);
    // SAFETY: these are the kernels' arguments. A fetch outside a texture gives zero.
    let launched = gpu.launch(|pass| unsafe {
        pass.run(&fetch_from, threads(5), (out.range(..5).writable(), texture, -1))?;
        pass.run(&scale, threads(3), (values.range(..).writable(), &values, 10f32, false))?;
        pass.run(&fetch_from, threads(5), (out.range(5..).writable(), texture, 0))
    });
    launched.unwrap();
    assert_eq!(gpu.read_buffer(&out).unwrap(), [0.0, 1.0, 2.0, 3.0, 0.0, 10.0, 20.0, 30.0, 0.0, 0.0]);
}

/// What a kernel samples along a 1D image of three levels, in several ways.
fn samples_along_a_line(gpu: &mut vulkan::Bridge) -> Vec<Vec<f32>> {
    let sample_line = kernel(gpu, ARGUMENTS, "sample_line");
    let desc = ImageDesc::line(Format::R32Float, 13).with_levels(3);
    let mut line = gpu.image(desc).unwrap();
    let mut out = gpu.buffer::<f32>(64).unwrap();
    let mut found = Vec::new();
    for (sampling, step, level) in [
        (Sampling::NEAREST.in_texels(), 0.25f32, 0f32),
        (Sampling::LINEAR, 0.02, 0.0),
        (Sampling::LINEAR.with_border([1.0; 4]), 0.02, 0.0),
        (Sampling::LINEAR.with_address(cuglass::Address::Wrap), 0.03, 1.5),
    ] {
        for level in 0..desc.levels {
            let first = (found.len() * 100) as u32 + level * 30;
            let texels = Vec::from_iter((first..first + desc.extent(level)[0]).map(|number| number as f32));
            gpu.write_region(&mut line, desc.region(level), &texels).unwrap();
        }
        launch!(gpu, sample_line, threads(64), (&mut out, line.texture(sampling), -0.1f32, step, level)).unwrap();
        found.push(gpu.read_buffer(&out).unwrap());
    }
    found
}

gpu_tests! {
    fn one_buffer_is_two_textures_with_different_pitches() {
        let (_validation, mut gpu) = rig::recorded();
        let subtract = kernel(&gpu, ARGUMENTS, "subtract_second_rows");
        let values = gpu.buffer_from(&Vec::from_iter((0..64).map(|number| number as f32))).unwrap();
        let rows = |pitch| {
            values.pitched_texture(ImageDesc::new(Format::R32Float, 2, 2), pitch, Sampling::NEAREST.in_texels())
        };
        let mut out = gpu.buffer::<f32>(1).unwrap();
        launch!(gpu, subtract, threads(1), (&mut out, rows(128), rows(32))).unwrap();
        assert_eq!(gpu.read_buffer(&out).unwrap(), [32.0 - 8.0]);
    }

    fn a_1d_texture_is_the_same_recorded_and_lent() {
        let (_validation, mut recorded) = rig::recorded();
        let (_other_validation, mut lent) = rig::lent();
        let expected = samples_along_a_line(&mut lent);
        assert_eq!(expected[0][4..10], [0.0, 1.0, 1.0, 1.0, 1.0, 2.0]);
        // This sample lies 0.76 of a texel into a border of 1, beside a texel of 200.
        assert!((expected[2][4] - (0.76 + 0.24 * 200.0)).abs() < 1.0, "{}", expected[2][4]);
        for (way, found) in samples_along_a_line(&mut recorded).iter().enumerate() {
            same(found, &expected[way], way);
        }
    }

    fn what_cannot_be_recorded_is_lent_unless_the_route_is_pinned() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.module(ARGUMENTS).unwrap();
        let [number_line, fetch_from] = ["number_line", "fetch_from"].map(|name| module.kernel(name).unwrap());
        let mut line = gpu.image(ImageDesc::line(Format::R32Float, 3)).unwrap();
        let report = launch!(gpu, number_line, threads(3), (&mut line,)).unwrap().to_string();
        assert!(report.starts_with("lent") && report.contains("bare surface"), "{report}");
        assert_eq!(gpu.read_image::<f32>(&line).unwrap(), [0.0, 1.0, 2.0]);
        // SAFETY: the launch is refused.
        let recorded = gpu.submit(|commands| unsafe { number_line.record(commands, threads(3), (&mut line,)) });
        refused(recorded, ErrorKind::RouteUnavailable, "no pinned route");

        let mut out = gpu.buffer::<f32>(2).unwrap();
        for (len, route) in [(16384, Route::Recorded), (100_000, Route::Lent)] {
            let values = gpu.buffer_from(&Vec::from_iter((0..len).map(|number| number as f32))).unwrap();
            let report = launch!(gpu, fetch_from, threads(2), (&mut out, values.texture(Format::R32Float), len - 1));
            assert_eq!(report.unwrap().route, route);
            assert_eq!(gpu.read_buffer(&out).unwrap(), [len as f32 - 1.0, 0.0]);
        }

        let (_pinned_validation, mut pinned) = rig::recorded();
        let number_line = kernel(&pinned, ARGUMENTS, "number_line");
        let mut line = pinned.image(ImageDesc::line(Format::R32Float, 3)).unwrap();
        refused(launch!(pinned, number_line, threads(3), (&mut line,)), ErrorKind::RouteUnavailable, "bare surface");
    }
}
