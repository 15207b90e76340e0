//! The OpenGL half, on Mesa's software driver, with every OpenGL error fatal.

use cuglass::gl::{Bridge, Options};
use cuglass::{ErrorKind, Format, ImageDesc, Region, Rows, Shape};
use glutin::prelude::*;
use support::gl::{Checker, Context, SIDE};
use support::{gl_checks, random_bytes, refused, same, table};

fn bridge() -> (Context, Bridge) {
    let context = Context::llvmpipe();
    // SAFETY: the loader is the current context's.
    let gpu = unsafe { Bridge::without_cuda(context.loader(), Options::default()) }.unwrap();
    (context, gpu)
}

macro_rules! checks {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            let (context, mut gpu) = bridge();
            gl_checks::$name(&context, &mut gpu);
        }
    )+};
}

checks!(
    the_users_state_is_left_alone,
    row_zero_is_the_bottom_of_a_framebuffer,
    each_bad_name_has_its_own_message,
    the_context_must_be_current_except_to_drop,
    large_copies_are_whole
);

#[test]
fn every_format_and_shape_starts_as_zero_keeps_its_bytes_and_is_recognised() {
    let (_context, mut gpu) = bridge();
    let formats = Format::ALL.iter().filter(|format| format.to_gl().is_some());
    let all = formats.flat_map(|&format| Shape::ALL.iter().map(move |&shape| table::odd_image(format, shape)));
    for desc in all.filter(|desc| desc.check().is_ok()) {
        let mut image = gpu.image(desc).unwrap();
        for region in (0..desc.levels).map(|level| desc.region(level)) {
            let size = region.bytes(desc.format);
            same(&gpu.read_region::<u8>(&image, region).unwrap(), &vec![0; size], desc);
            // Depth must lie between 0 and 1.
            let bytes: Vec<_> = random_bytes(region.level.into(), size).iter().map(|byte| byte % 0x3e + 1).collect();
            gpu.write_region(&mut image, region, &bytes).unwrap();
            same(&gpu.read_region::<u8>(&image, region).unwrap(), &bytes, desc);
        }
        // SAFETY: the texture outlives its adoption, and no CUDA has it.
        assert_eq!(*unsafe { gpu.adopt_texture(image.raw().0.get()) }.unwrap().desc(), desc);
    }
}

#[test]
fn a_shader_samples_a_new_image_as_it_is() {
    let (context, mut gpu) = bridge();
    let checker = Checker::new(&context);
    let mut image = gpu.image(ImageDesc::rgba8(3, 3)).unwrap();
    gpu.write_image(&mut image, &[77u32; 9]).unwrap();
    let wrong = [77, 78].map(|number| {
        checker.draw(image.raw(), number, 0);
        checker.wrong()
    });
    assert_eq!(wrong, [0, SIDE * SIDE]);
    refused(gpu.lend(&mut image, |_, _| Ok(())), ErrorKind::NoDriver, "without CUDA");
}

#[test]
fn dropping_with_no_context_leaves_the_names_to_it() {
    let (context, mut gpu) = bridge();
    let image = gpu.image(ImageDesc::rgba8(4, 4)).unwrap();
    let texture = image.raw();
    context.egl.make_not_current_in_place().unwrap();
    drop((gpu, image));
    context.egl.make_current_surfaceless().unwrap();
    // SAFETY: the context is current.
    assert!(unsafe { cuglass::glow::HasContext::is_texture(&*context.gl, texture) });
}

#[test]
fn pitched_rows_are_copied_between_a_buffer_and_a_region() {
    let (_context, mut gpu) = bridge();
    let mut image = gpu.image(ImageDesc::new(Format::R16Uint, 3, 3).with_layers(2)).unwrap();
    let region = Region { level: 0, origin: [1, 1, 0], extent: [2, 2, 2] };
    let rows = Rows { offset: 2, pitch: Some(6) };
    let from = gpu.buffer_from(&[9u16, 1, 2, 9, 3, 4, 9, 5, 6, 9, 7, 8]).unwrap();
    gpu.copy_to_image(&from, rows, &mut image, region).unwrap();
    assert_eq!(gpu.read_image::<u16>(&image).unwrap(), [0, 0, 0, 0, 1, 2, 0, 3, 4, 0, 0, 0, 0, 5, 6, 0, 7, 8]);
    let mut to = gpu.buffer::<u16>(12).unwrap();
    gpu.copy_from_image(&image, region, &mut to, rows).unwrap();
    assert_eq!(gpu.read_buffer(&to).unwrap(), [0, 1, 2, 0, 3, 4, 0, 5, 6, 0, 7, 8]);
    refused(gpu.copy_to_image(&from, Rows::pitched(5), &mut image, region), ErrorKind::Misaligned, "multiples of 2");
    refused(gpu.copy_from_image(&image, region, &mut to, Rows::pitched(8)), ErrorKind::OutOfBounds, "");
}

#[test]
fn pitched_blocks_are_copied_between_a_buffer_and_a_region() {
    let (_context, mut gpu) = bridge();
    let mut image = gpu.image(ImageDesc::new(Format::Bc1Unorm, 8, 12)).unwrap();
    let region = Region { level: 0, origin: [4, 4, 0], extent: [4, 8, 1] };
    let rows = Rows { offset: 8, pitch: Some(16) };
    let from = gpu.buffer_from(&[9u64, 1, 9, 2]).unwrap();
    gpu.copy_to_image(&from, rows, &mut image, region).unwrap();
    assert_eq!(gpu.read_image::<u64>(&image).unwrap(), [0, 0, 0, 1, 0, 2]);
    let mut to = gpu.buffer::<u64>(4).unwrap();
    gpu.copy_from_image(&image, region, &mut to, rows).unwrap();
    assert_eq!(gpu.read_buffer(&to).unwrap(), [0, 1, 0, 2]);
}
