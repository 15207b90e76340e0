//! Every format in every shape and level, in both directions.

use cuglass::ash::vk;
use cuglass::vulkan::{Bridge, Image, Module};
use cuglass::{ErrorKind, Format, ImageDesc, Numeric, Packing, Route, Rows, Sampling, Shape, bytemuck};

use crate::rig::{self, FORMATS, kernel, launch};
use crate::support::{refused, same, table};
use crate::texels::{self, close, decode, each, numbers};

/// Every level of a compressed image, as Vulkan decodes it.
fn decoded_by_vulkan(gpu: &mut Bridge, image: &Image) -> Vec<[f64; 4]> {
    let mut desc = *image.desc();
    desc.format = Format::Rgba32Float;
    let (plain, device, general) = (gpu.image(desc).unwrap(), gpu.host().device.clone(), vk::ImageLayout::GENERAL);
    let blit = |level| {
        let [width, height, _] = desc.extent(level).map(|size| size as i32);
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .mip_level(level)
            .layer_count(desc.depth);
        let corners = [vk::Offset3D::default(), vk::Offset3D { x: width, y: height, z: 1 }];
        vk::ImageBlit { src_subresource: layers, src_offsets: corners, dst_subresource: layers, dst_offsets: corners }
    };
    let blits: Vec<_> = (0..desc.levels).map(blit).collect();
    gpu.submit(|commands| {
        // SAFETY: the command buffer is recording, and the two images have one shape.
        unsafe {
            device.cmd_blit_image(commands, image.raw(), general, plain.raw(), general, &blits, vk::Filter::NEAREST)
        };
        Ok(())
    })
    .unwrap();
    (0..desc.levels)
        .flat_map(|level| numbers(desc.format, &gpu.read_region(&plain, desc.region(level)).unwrap()))
        .collect()
}

fn read_levels(gpu: &mut Bridge, image: &Image) -> Vec<u8> {
    (0..image.desc().levels)
        .flat_map(|level| gpu.read_region::<u8>(image, image.desc().region(level)).unwrap())
        .collect()
}

/// Checks one image, and returns all that its kernels read, to be compared between routes.
fn check(gpu: &mut Bridge, module: &Module, desc: ImageDesc) -> Vec<[u32; 4]> {
    let (format, what) = (desc.format, |step| (desc.format, desc.shape, module.report().route, step));
    let [load_all, store_all, sample_all] =
        ["load_all", "store_all", "sample_all"].map(|name| module.kernel(name).unwrap());
    let (image, levels) = texels::random_image(gpu, desc, 1);
    let (bytes, size) = (levels.concat(), format.block_bytes() as usize);
    let compressed = format.packing() == Packing::Block;
    let expected = if compressed {
        decoded_by_vulkan(gpu, &image)
    } else {
        bytes.chunks(size).map(|texel| decode(format, texel)).collect()
    };

    let probes =
        gpu.buffer_from(&Vec::from_iter((0..desc.levels).flat_map(|level| texels::centres(&desc, level)))).unwrap();
    let mut values = gpu.buffer::<[u32; 4]>(probes.len()).unwrap();
    launch!(gpu, sample_all, probes.grid(), (&mut values, image.texture(Sampling::NEAREST), &probes)).unwrap();
    let sampled = gpu.read_buffer(&values).unwrap();
    // Vulkan allows the hardware half a step of 8 bits when it decodes sRGB. Lavapipe has its own BC decoder.
    let software = gpu.vulkan_device().kind == vk::PhysicalDeviceType::CPU;
    if !(compressed && software) {
        close(
            &numbers(format, &sampled),
            &expected,
            if format.numeric() == Numeric::Srgb { 4e-3 } else { 2e-5 },
            what("texture"),
        );
    }

    let mut copy = gpu.image(desc).unwrap();
    if table::has_surface(format) {
        let mut raw = gpu.buffer::<[u32; 4]>(probes.len()).unwrap();
        // SAFETY: these are the kernels' arguments, with an element for each texel of each level.
        gpu.launch(|pass| unsafe {
            let mut first = 0u32;
            for level in 0..desc.levels {
                pass.run(&load_all, desc.grid(level), (&mut raw, &mut values, image.surface(level), first))?;
                pass.run(&store_all, desc.grid(level), (copy.surface(level), &values, first))?;
                first += desc.extent(level).iter().product::<u32>();
            }
            Ok(())
        })
        .unwrap();
        let raw: Vec<u8> = gpu
            .read_buffer(&raw)
            .unwrap()
            .iter()
            .flat_map(|texel| &bytemuck::bytes_of(texel)[..size])
            .copied()
            .collect();
        same(&raw, &bytes, what("surface bytes"));
        close(&numbers(format, &gpu.read_buffer(&values).unwrap()), &expected, 2e-5, what("typed loads"));
        same(&read_levels(gpu, &copy), &bytes, what("typed stores"));
    } else {
        refused(
            launch!(gpu, store_all, desc.grid(0), (&mut copy, &values, 0u32)),
            ErrorKind::UnsupportedFormat,
            "compressed",
        );
        for (level, texels) in (0..).zip(&levels) {
            let (stream, region) = (gpu.stream().unwrap().clone(), desc.region(level));
            let mut linear = stream.alloc_zeros::<u8>(texels.len()).unwrap();
            gpu.copy_from_image(&image, region, &mut linear, Rows::PACKED).unwrap();
            same(&stream.clone_dtoh(&linear).unwrap(), texels, what("copy out"));
            gpu.copy_to_image(&linear, Rows::PACKED, &mut copy, region).unwrap();
        }
        same(&read_levels(gpu, &copy), &bytes, what("copy in"));
    }
    sampled
}

fn check_all(bridges: &mut [&mut Bridge]) {
    let modules: Vec<_> = bridges.iter().map(|gpu| gpu.module(FORMATS).unwrap()).collect();
    let all = Format::ALL.iter().flat_map(|&format| Shape::ALL.iter().map(move |&shape| (format, shape)));
    each(all.filter(|&(format, shape)| table::odd_image(format, shape).check().is_ok()), |&(format, shape)| {
        let results: Vec<_> = bridges
            .iter_mut()
            .zip(&modules)
            .map(|(gpu, module)| check(gpu, module, table::odd_image(format, shape)))
            .collect();
        results.windows(2).for_each(|pair| same(&pair[0], &pair[1], (format, shape, "between routes")));
    });
}

fn every_format_and_shape(gpu: &mut Bridge) {
    check_all(&mut [gpu]);
}

fn a_colour_is_the_same_in_every_format(gpu: &mut Bridge) {
    let paint = kernel(gpu, FORMATS, "paint");
    let half = |values: [f32; 4]| bytemuck::cast::<_, [u8; 8]>(values.map(half::f16::from_f32)).to_vec();
    for (format, expected) in [
        (Format::Rgba8Unorm, vec![255, 64, 0, 64]),
        (Format::Bgra8Unorm, vec![0, 64, 255, 64]),
        (Format::Rgba8Srgb, vec![255, 137, 0, 64]),
        (Format::Bgra8Srgb, vec![0, 137, 255, 64]),
        (Format::Rgba8Snorm, vec![127, 32, 129, 32]),
        (Format::Rgba8Sint, vec![127, 0, 253, 0]),
        (Format::Rgba8Uint, vec![255, 0, 0, 0]),
        (Format::Rgb10a2Unorm, (1023u32 | 256 << 10 | 1 << 30).to_le_bytes().to_vec()),
        (Format::Rgba16Float, half([300.0, 0.25, -3.0, 0.25])),
    ] {
        let mut image = gpu.image(ImageDesc::new(format, 3, 1)).unwrap();
        launch!(gpu, paint, image.grid(), (&mut image, [300f32, 0.25, -3.0, 0.25])).unwrap();
        assert_eq!(gpu.read_image::<u8>(&image).unwrap(), expected.repeat(3), "{format:?}");
    }
}

on!([lent, lavapipe]: every_format_and_shape);
on!(every_way: a_colour_is_the_same_in_every_format);

gpu_tests! {
    fn every_format_and_shape_is_the_same_recorded_and_staged() {
        let ((_validation, mut recorded), (_other_validation, mut staged)) = (rig::recorded(), rig::staged());
        assert_eq!(recorded.report().unwrap().route, Route::Recorded);
        check_all(&mut [&mut recorded, &mut staged]);
    }
}
