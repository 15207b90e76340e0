//! Every format in every shape and level, in both directions.

use cuglass::gl::{Bridge, Image, Module, Sharing};
use cuglass::{ErrorKind, Format, ImageDesc, Packing, Route, Rows, Shape, vulkan};

use crate::format_check::format_check;
use crate::rig::{self, FORMATS};
use crate::support::gl::Context;
use crate::support::{refused, table};
use crate::texels::{self, each};

on_gl!(every_format_and_shape);

/// The caller compares what a kernel samples with Vulkan's decoding.
fn decoded_blocks(_: &mut Bridge, _: &Image) -> Option<Vec<[f64; 4]>> {
    None
}

/// Has CUDA copy a compressed image's blocks out, and OpenGL put them in another.
fn copy_blocks(gpu: &mut Bridge, image: &mut Image, copy: &mut Image, levels: &[Vec<u8>]) {
    for (level, texels) in (0..).zip(levels) {
        let region = image.desc().region(level);
        let blocks = gpu.lend(image.read_only(), |stream, image| {
            let mut linear = stream.alloc_zeros::<u8>(texels.len())?;
            image.copy_to(region, &mut linear, Rows::PACKED)?;
            Ok(stream.clone_dtoh(&linear)?)
        });
        gpu.write_region(copy, region, &blocks.unwrap()).unwrap();
    }
}

format_check!();

fn every_format_and_shape(_: &Context, gpu: &mut Bridge) {
    let (module, registered) = (gpu.module(FORMATS).unwrap(), gpu.sharing().unwrap() == Sharing::Registered);
    let mut in_vulkan = vulkan::Bridge::headless_with(rig::options(Some(Route::Lent))).unwrap();
    let all = Format::ALL.iter().flat_map(|&format| Shape::ALL.iter().map(move |&shape| (format, shape)));
    each(all.filter(|&(format, shape)| table::odd_image(format, shape).check().is_ok()), |&(format, shape)| {
        let desc = table::odd_image(format, shape);
        if format.to_gl().is_none() || (registered && !table::is_registered(format, shape)) {
            return refused(gpu.image(desc), ErrorKind::UnsupportedFormat, &format!("{format:?}"));
        }
        let sampled = check(gpu, &module, desc);
        if format.packing() == Packing::Block {
            let (image, _) = texels::random_image(&mut in_vulkan, desc, 1);
            let expected = crate::formats::decoded_blocks(&mut in_vulkan, &image).unwrap();
            texels::close(&texels::numbers(format, &sampled), &expected, 4e-3, desc);
        }
    });
}
