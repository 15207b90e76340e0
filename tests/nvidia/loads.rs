//! `Texture::load` gives the texel that was asked for.

use cuglass::vulkan::Bridge;
use cuglass::{Address, Format, ImageDesc, Sampling};
use support::same;

use crate::rig::{LOAD, kernel, launch};

on!([recorded, recorded_nv, lent, staged]:
    every_texel_is_exact_at_awkward_sizes,
    outside_the_image_the_address_mode_applies
);

/// Numbers an image's texels from 1, and returns what `load` gives over it and a margin around it.
fn load_numbered(gpu: &mut Bridge, desc: ImageDesc, sampling: Sampling, margin: u32) -> Vec<f32> {
    let load_all = kernel(gpu, LOAD, "load_all");
    let mut image = gpu.image(desc).unwrap();
    gpu.write_image(&mut image, &Vec::from_iter((1..=desc.width * desc.height).map(|number| number as f32))).unwrap();
    let mut out =
        gpu.image(ImageDesc::new(Format::R32Float, desc.width + 2 * margin, desc.height + 2 * margin)).unwrap();
    launch!(gpu, load_all, out.grid(), (&mut out, image.texture(sampling), margin)).unwrap();
    gpu.read_image(&out).unwrap()
}

fn every_texel_is_exact_at_awkward_sizes(gpu: &mut Bridge) {
    let samplings = [
        Sampling::LINEAR,
        Sampling::NEAREST,
        Sampling::LINEAR.in_texels(),
        Sampling { anisotropy: 16, ..Sampling::LINEAR },
        Sampling { mip_bias: 1.0, mip_clamp: [1.0, 2.0], ..Sampling::LINEAR },
    ];
    for (width, height) in [(2, 4677), (6000, 41), (32767, 3), (7, 5)] {
        let expected = Vec::from_iter((1..=width * height).map(|number| number as f32));
        for sampling in samplings {
            let levels = if sampling.normalized { 3 } else { 1 };
            let desc = ImageDesc::new(Format::R32Float, width, height).with_levels(levels);
            same(&load_numbered(gpu, desc, sampling, 0), &expected, (width, height, sampling));
        }
    }
}

fn outside_the_image_the_address_mode_applies(gpu: &mut Bridge) {
    let width = 5;
    let height = 3;
    let margin = 12;
    for mode in [Address::Clamp, Address::Wrap, Address::Mirror, Address::Border] {
        let along = |at: i32, size: i32| match mode {
            Address::Clamp => Some(at.clamp(0, size - 1)),
            Address::Wrap => Some(at.rem_euclid(size)),
            Address::Mirror => Some(at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size))),
            _ => (0..size).contains(&at).then_some(at),
        };
        let positions = (-margin..height + margin).flat_map(|y| (-margin..width + margin).map(move |x| (x, y)));
        let number = |(x, y)| along(x, width).zip(along(y, height)).map_or(0, |(x, y)| 1 + y * width + x);
        let desc = ImageDesc::new(Format::R32Float, width as u32, height as u32);
        let found = load_numbered(gpu, desc, Sampling::LINEAR.with_address(mode), margin as u32);
        same(&found, &Vec::from_iter(positions.map(|at| number(at) as f32)), mode);
    }
}
