//! Every format in every shape and level, in both directions.

use cuglass::gl::{Bridge, Sharing};
use cuglass::{ErrorKind, Format, Packing, Shape};
use support::gl::Context;
use support::{refused, table};

use crate::format_check::check;
use crate::rig::{self, FORMATS};
use crate::texels::{self, each};

on_gl!(every_format_and_shape);

fn every_format_and_shape(_: &Context, gpu: &mut Bridge) {
    let module = gpu.module(FORMATS).unwrap();
    let registered = gpu.sharing().unwrap() == Sharing::Registered;
    let (_validation, mut in_vulkan) = rig::lent();
    let formats = Format::ALL.iter().filter(|&&format| table::has_texture_on_every_route(format));
    let all = formats.flat_map(|&format| Shape::ALL.iter().map(move |&shape| (format, shape)));
    each(all.filter(|&(format, shape)| table::odd_image(format, shape).check().is_ok()), |&(format, shape)| {
        let desc = table::odd_image(format, shape);
        if format.to_gl().is_none() || (registered && !table::is_registered(format, shape)) {
            return refused(gpu.image(desc), ErrorKind::UnsupportedFormat, &format!("{format:?}"));
        }
        let sampled = check(gpu, &module, desc, |_, _| None);
        if format.packing() == Packing::Block {
            let (image, _) = texels::random_image(&mut in_vulkan, desc, 1);
            let expected = crate::formats::decoded_blocks(&mut in_vulkan, &image).unwrap();
            texels::close(&texels::numbers(format, &sampled), &expected, 4e-3, desc);
        }
    });
}
