//! Exact results against the CPU, from Vulkan to CUDA and back, on every route.

use cuglass::ash::vk;
use cuglass::bytemuck::{self, Pod, Zeroable};
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::vulkan::Bridge;
use cuglass::{Format, ImageDesc, LaunchConfig, Sampling};
use half::f16;
use support::shaders::{self, spirv};
use support::{random_bytes, same, threads};

use crate::rig::{BASIC, kernel, launch};

on!(every_way: surfaces, textures, buffers, arguments, shared_memory, globals, geometry, simulation, start_up_kernel);

fn surfaces(gpu: &mut Bridge) {
    let scramble = kernel(gpu, BASIC, "scramble");
    for format in [Format::Rgba8Unorm, Format::Rgba16Float, Format::R32Float] {
        for (width, height) in [(1, 1), (67, 41), (1921, 1081)] {
            let mut image = gpu.image(ImageDesc::new(format, width, height)).unwrap();
            let words = format.block_bytes() / 4;
            let mut model = vec![0u32; (width * height * words) as usize];
            // First on a new image, which must read as zero, then on uploaded bytes.
            for key in [5u32, 77] {
                launch!(gpu, scramble, image.grid(), (&mut image, key)).unwrap();
                for (texel, word) in (0..).map(|index| index / words).zip(&mut model) {
                    *word = word.wrapping_mul(3).wrapping_add(texel % width + 1000 * (texel / width) + key);
                }
                same(&gpu.read_image(&image).unwrap(), &model, (format, width, key));
                model = bytemuck::pod_collect_to_vec(&random_bytes(key.into(), model.len() * 4));
                gpu.write_image(&mut image, &model).unwrap();
            }
        }
    }
}

fn textures(gpu: &mut Bridge) {
    let fetch = kernel(gpu, BASIC, "fetch");
    let width = 67u32;
    let height = 41u32;
    let bytes = random_bytes(1, (width * height * 4) as usize);
    let halves: Vec<f16> = bytes.iter().map(|&v| f16::from_f32(f32::from(v) / 7.0 - 9.0)).collect();
    let floats: Vec<f32> = bytes.iter().step_by(4).map(|&v| f32::from(v) * 1e7 + 0.1).collect();
    let cases: [(_, &[u8], Vec<f32>); 3] = [
        (Format::Rgba8Unorm, &bytes, bytes.iter().map(|&v| f32::from(v) / 255.0).collect()),
        (Format::Rgba16Float, bytemuck::cast_slice(&halves), halves.iter().map(|v| v.to_f32()).collect()),
        (Format::R32Float, bytemuck::cast_slice(&floats), floats.clone()),
    ];
    let mut out = gpu.buffer::<[f32; 4]>((width * height) as usize).unwrap();
    for (format, texels, expected) in cases {
        let mut image = gpu.image(ImageDesc::new(format, width, height)).unwrap();
        gpu.write_image(&mut image, texels).unwrap();
        launch!(
            gpu,
            fetch,
            image.grid(),
            (out.overwrite(), image.texture(Sampling::NEAREST.in_texels()), width, height)
        )
        .unwrap();
        let found: Vec<f32> =
            gpu.read_buffer(&out).unwrap().iter().flat_map(|c| &c[..format.channels() as usize]).copied().collect();
        same(&found, &expected, format);
    }
}

fn buffers(gpu: &mut Bridge) {
    let scale_add = kernel(gpu, BASIC, "scale_add");
    for len in [1, 1001, 3_000_017] {
        let added: Vec<u32> = bytemuck::pod_collect_to_vec(&random_bytes(2, 4 * 777));
        let mut to = gpu.buffer::<u32>(len).unwrap();
        let from = gpu.buffer_from(&added).unwrap();
        // Each step depends on the one before.
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe {
            (1..=30u32).try_for_each(|factor| pass.run(&scale_add, to.grid(), (&mut to, &from, factor)))
        })
        .unwrap();
        let steps = |add: &u32| (1..=30).fold(0u32, |value, factor| value.wrapping_mul(factor).wrapping_add(*add));
        let expected: Vec<u32> = added.iter().map(steps).collect::<Vec<_>>().into_iter().cycle().take(len).collect();
        same(&gpu.read_buffer(&to).unwrap(), &expected, len);
    }
}

fn arguments(gpu: &mut Bridge) {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Mixed {
        wide: f64,
        parts: [f32; 3],
        last: i32,
    }
    let echo = kernel(gpu, BASIC, "echo");
    let mut out = gpu.buffer::<f64>(10).unwrap();
    let mixed = Mixed { wide: 1e200, parts: [0.5, 0.0, 2.5], last: -9 };
    launch!(gpu, echo, threads(1), (201u8, &mut out, -300i16, mixed, 0.25f32, [1f32, 2.0, 3.0, 4.0], -1i64 << 40))
        .unwrap();
    assert_eq!(
        gpu.read_buffer(&out).unwrap(),
        [201.0, -300.0, 1e200, 0.5, 2.5, -9.0, 0.25, 1.0, 4.0, -1_099_511_627_776.0]
    );
}

fn shared_memory(gpu: &mut Bridge) {
    let reverse = kernel(gpu, BASIC, "reverse");
    let mut words: Vec<u32> = (0..48 * 256).collect();
    let mut buffer = gpu.buffer_from(&words).unwrap();
    launch!(gpu, reverse, LaunchConfig { shared_mem_bytes: 48 << 10, ..threads(256) }, (&mut buffer,)).unwrap();
    words.reverse();
    same(&gpu.read_buffer(&buffer).unwrap(), &words, "reversed");
}

fn globals(gpu: &mut Bridge) {
    let tally = kernel(gpu, BASIC, "tally");
    let mut out = gpu.buffer::<u32>(1).unwrap();
    for count in 1..4 {
        launch!(gpu, tally, threads(1), (&mut out,)).unwrap();
        assert_eq!(gpu.read_buffer(&out).unwrap(), [count]);
    }
}

/// A kernel writes vertices, indices, an indirect command and a storage buffer; Vulkan draws with them;
/// and a second kernel reads the drawing.
fn geometry(gpu: &mut Bridge) {
    let rectangle = kernel(gpu, BASIC, "rectangle");
    let fetch = kernel(gpu, BASIC, "fetch");
    let mut corners = gpu.buffer::<[f32; 2]>(4).unwrap();
    let mut indices = gpu.buffer::<u16>(6).unwrap();
    let mut draw = gpu.buffer::<u32>(5).unwrap();
    let mut colour = gpu.buffer::<u32>(1).unwrap();
    let image = gpu.image(ImageDesc::rgba8(512, 256)).unwrap();
    let mut seen = gpu.buffer::<[f32; 4]>(512 * 256).unwrap();
    let target = Target {
        view: image.view().unwrap(),
        format: vk::Format::R8G8B8A8_UNORM,
        width: 512,
        height: 256,
        depth: None,
    };
    let bindings = [Binding::Buffer(colour.raw())];
    // SAFETY: the shader reads one storage buffer, and the resources outlive the pipeline.
    let paint = unsafe {
        Pipeline::draw(
            &gpu.host().device,
            &spirv(shaders::PAINT),
            &bindings,
            target,
            Raster::Corners(&spirv(shaders::CORNER)),
        )
    }
    .unwrap();

    launch!(gpu, rectangle, threads(1), (&mut corners, &mut indices, &mut draw, &mut colour)).unwrap();
    // The draw below trusts these, so they are checked before it can fault.
    assert_eq!(
        (gpu.read_buffer(&draw).unwrap(), gpu.read_buffer(&indices).unwrap()),
        (vec![6, 1, 0, 0, 0], vec![0, 1, 2, 2, 1, 3])
    );
    // SAFETY: the command buffer is recording, and the buffers hold a valid draw.
    gpu.submit(|commands| unsafe {
        paint.run(commands, &[], |device| {
            device.cmd_bind_vertex_buffers(commands, 0, &[corners.raw()], &[0]);
            device.cmd_bind_index_buffer(commands, indices.raw(), 0, vk::IndexType::UINT16);
            device.cmd_draw_indexed_indirect(commands, draw.raw(), 0, 1, 20);
        });
        Ok(())
    })
    .unwrap();
    launch!(gpu, fetch, image.grid(), (&mut seen, image.texture(Sampling::NEAREST.in_texels()), 512, 256)).unwrap();
    let expected: Vec<_> =
        (0..512 * 256).map(|i| if i % 512 < 256 { [0.6, 0.4, 0.2, 1.0] } else { [0.0; 4] }).collect();
    same(&gpu.read_buffer(&seen).unwrap(), &expected, "the drawing");
}

/// The program's reaction-diffusion step.
fn simulation(gpu: &mut Bridge) {
    let react = kernel(gpu, include_str!("../../kernels/demos/reaction.ptx"), "react");
    let width = 45i32;
    let height = 19i32;
    let mut rng = fastrand::Rng::with_seed(4);
    let cells: Vec<_> = (0..width * height).map(|_| [rng.f32(), rng.f32()]).collect();
    let from = gpu.buffer_from(&cells).unwrap();
    let mut to = gpu.buffer::<[f32; 2]>(cells.len()).unwrap();
    launch!(gpu, react, ImageDesc::rgba8(45, 19).grid(0), (&mut to, &from, width, height)).unwrap();
    for (index, found) in (0..).zip(gpu.read_buffer(&to).unwrap()) {
        let x = index % width;
        let y = index / width;
        let at = |i: i32, j: i32, c: usize| {
            cells[((y + j).rem_euclid(height) * width + (x + i).rem_euclid(width)) as usize][c]
        };
        let sum = |around: [(i32, i32); 4], c| around.iter().map(|&(i, j)| at(i, j, c)).sum::<f32>();
        let laplacian = |c| {
            0.2 * sum([(1, 0), (-1, 0), (0, 1), (0, -1)], c) + 0.05 * sum([(1, 1), (-1, 1), (1, -1), (-1, -1)], c)
                - at(0, 0, c)
        };
        let u = at(0, 0, 0);
        let v = at(0, 0, 1);
        let kill = 0.0575 + 0.0075 * x as f32 / width as f32;
        let expected =
            [u + laplacian(0) - u * v * v + 0.037 * (1.0 - u), v + 0.5 * laplacian(1) + u * v * v - (0.037 + kill) * v];
        assert!(
            (found[0] - expected[0]).abs() + (found[1] - expected[1]).abs() < 1e-5,
            "{x} {y}: {found:?} {expected:?}"
        );
    }
}

fn start_up_kernel(gpu: &mut Bridge) {
    let [store, sample] = ["store", "sample"].map(|name| kernel(gpu, include_str!("../../kernels/trial.ptx"), name));
    let mut buffer = gpu.buffer::<u32>(8).unwrap();
    let mut image = gpu.image(ImageDesc::new(Format::R32Uint, 8, 1)).unwrap();
    launch!(gpu, store, threads(8), (&mut buffer, &mut image, 100u32)).unwrap();
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [149, 136, 125, 116, 109, 104, 101, 100]);
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), gpu.read_buffer(&buffer).unwrap());
    launch!(gpu, sample, threads(8), (&mut buffer, image.texture(Sampling::NEAREST))).unwrap();
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [349, 338, 333, 334, 341, 354, 373, 398]);
}
