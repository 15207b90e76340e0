//! Every format in every shape and level, in both directions.

use cuglass::ash::vk;
use cuglass::vulkan::{Bridge, Image};
use cuglass::{Format, ImageDesc, Route, Shape, bytemuck};
use support::{same, table};

use crate::format_check::check;
use crate::rig::{self, FORMATS, kernel, launch};
use crate::texels::{each, numbers};

/// Every level of a compressed image, as Vulkan decodes it.
pub fn decoded_blocks(gpu: &mut Bridge, image: &Image) -> Option<Vec<[f64; 4]>> {
    // Lavapipe has its own BC decoder.
    if gpu.vulkan_device().kind == vk::PhysicalDeviceType::CPU {
        return None;
    }
    let mut desc = *image.desc();
    desc.format = Format::Rgba32Float;
    let plain = gpu.image(desc).unwrap();
    let device = gpu.host().device.clone();
    let general = vk::ImageLayout::GENERAL;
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
    let levels = (0..desc.levels).map(|level| gpu.read_region(&plain, desc.region(level)).unwrap());
    Some(levels.flat_map(|words| numbers(desc.format, &words)).collect())
}

fn check_all(bridges: &mut [&mut Bridge]) {
    let modules: Vec<_> = bridges.iter().map(|gpu| gpu.module(FORMATS).unwrap()).collect();
    let formats = Format::ALL.iter().filter(|&&format| table::has_texture_on_every_route(format));
    let all = formats.flat_map(|&format| Shape::ALL.iter().map(move |&shape| (format, shape)));
    each(all.filter(|&(format, shape)| table::odd_image(format, shape).check().is_ok()), |&(format, shape)| {
        let results: Vec<_> = bridges
            .iter_mut()
            .zip(&modules)
            .map(|(gpu, module)| check(gpu, module, table::odd_image(format, shape), decoded_blocks))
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
        let (_validation, mut recorded) = rig::recorded();
        let (_other_validation, mut staged) = rig::staged();
        assert_eq!(recorded.report().unwrap().route, Route::Recorded);
        check_all(&mut [&mut recorded, &mut staged]);
    }
}
