//! The check of one format and shape, in both directions, for any bridge.

use cuglass::bridge::{Api, Bridge, Buffer, Image, Module};
use cuglass::{ErrorKind, ImageDesc, Numeric, Packing, Rows, Sampling, bytemuck};
use support::{refused, same, table};

use crate::rig::launch;
use crate::texels::{self, close, decode, numbers};

/// Gives every level of a compressed image as the graphics API decodes it, if that is to be compared.
pub type Decoder<A> = fn(&mut Bridge<A>, &Image<A>) -> Option<Vec<[f64; 4]>>;

/// Has CUDA copy a compressed image's blocks out, and into another.
fn copy_blocks<A: Api>(gpu: &mut Bridge<A>, image: &Image<A>, copy: &mut Image<A>, levels: &[Vec<u8>]) {
    let stream = gpu.stream().unwrap().clone();
    for (level, texels) in (0..).zip(levels) {
        let region = image.desc().region(level);
        let mut linear = stream.alloc_zeros::<u8>(texels.len()).unwrap();
        gpu.copy_from_image(image, region, &mut linear, Rows::PACKED).unwrap();
        same(&stream.clone_dtoh(&linear).unwrap(), texels, (image, "copy out"));
        gpu.copy_to_image(&linear, Rows::PACKED, copy, region).unwrap();
    }
}

fn read_levels<A: Api>(gpu: &mut Bridge<A>, image: &Image<A>) -> Vec<u8> {
    (0..image.desc().levels)
        .flat_map(|level| gpu.read_region::<u8>(image, image.desc().region(level)).unwrap())
        .collect()
}

/// Checks one image, and returns all that its kernels read, to be compared between routes.
pub fn check<A: Api>(
    gpu: &mut Bridge<A>,
    module: &Module<A>,
    desc: ImageDesc,
    decoded_blocks: Decoder<A>,
) -> Vec<[u32; 4]> {
    let format = desc.format;
    let what = |step| (desc.format, desc.shape, module.report().route, step);
    let [load_all, store_all, sample_all] =
        ["load_all", "store_all", "sample_all"].map(|name| module.kernel(name).unwrap());
    let mut image = Image::new(gpu, desc).unwrap();
    let levels = texels::random_levels(desc, 1);
    same(&read_levels(gpu, &image), &vec![0; levels.concat().len()], what("new"));
    (0..).zip(&levels).for_each(|(level, bytes)| gpu.write_region(&mut image, desc.region(level), bytes).unwrap());
    let bytes = levels.concat();
    let size = format.block_bytes() as usize;
    let expected = match format.packing() {
        Packing::Block => decoded_blocks(gpu, &image),
        _ => Some(bytes.chunks(size).map(|texel| decode(format, texel)).collect()),
    };

    let probes =
        gpu.buffer_from(&Vec::from_iter((0..desc.levels).flat_map(|level| texels::centres(&desc, level)))).unwrap();
    let mut values = Buffer::<[u32; 4], A>::new(gpu, probes.len()).unwrap();
    launch!(gpu, sample_all, probes.grid(), (&mut values, image.texture(Sampling::NEAREST), &probes)).unwrap();
    let sampled = gpu.read_buffer(&values).unwrap();
    // Vulkan allows the hardware half a step of 8 bits when it decodes sRGB.
    let tolerance = if format.numeric() == Numeric::Srgb { 4e-3 } else { 2e-5 };
    expected.iter().for_each(|expected| close(&numbers(format, &sampled), expected, tolerance, what("texture")));

    let mut copy = Image::new(gpu, desc).unwrap();
    if table::has_surface(format) {
        let mut raw = Buffer::<[u32; 4], A>::new(gpu, probes.len()).unwrap();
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
        close(&numbers(format, &gpu.read_buffer(&values).unwrap()), &expected.unwrap(), 2e-5, what("typed loads"));
        same(&read_levels(gpu, &copy), &bytes, what("typed stores"));
    } else {
        refused(
            launch!(gpu, store_all, desc.grid(0), (&mut copy, &values, 0u32)),
            ErrorKind::UnsupportedFormat,
            "compressed",
        );
        copy_blocks(gpu, &image, &mut copy, &levels);
        same(&read_levels(gpu, &copy), &bytes, what("copy in"));
    }
    sampled
}
