//! Lending, adoption and bad input.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuglass::gl::{Bridge, Options, Sharing};
use cuglass::glow::{self, HasContext};
use cuglass::{Error, ErrorKind, ImageDesc, ModuleOptions, Route, Rows};
use glutin::prelude::*;
use support::gl::Context;
use support::gl_checks::*;
use support::{refused, same};

use crate::rig::{BASIC, FRAME, launch};

on_gl!(
    the_users_state_is_left_alone,
    row_zero_is_the_bottom_of_a_framebuffer,
    each_bad_name_has_its_own_message,
    the_context_must_be_current_except_to_drop,
    large_copies_are_whole,
    own_and_adopted_resources_go_in_one_hand_off,
    failures_still_hand_back,
    an_adopted_texture_can_be_resized,
    each_read_sees_the_last_write
);

fn own_and_adopted_resources_go_in_one_hand_off(context: &Context, gpu: &mut Bridge) {
    let gl = &context.gl;
    // SAFETY: the context is current, and no name is deleted.
    let (mut images, mut words) = unsafe {
        let rectangle = gl.create_named_texture(glow::TEXTURE_RECTANGLE).unwrap();
        gl.texture_storage_2d(rectangle, 1, glow::RGBA8, 5, 3);
        let chain = context.texture(glow::RGBA, 5, 3);
        gl.generate_mipmap(glow::TEXTURE_2D);
        let textures = [rectangle.0.get(), chain, context.texture(glow::RGBA8, 5, 3)];
        let words = gpu.adopt_buffer::<u32>(context.buffer(glow::PIXEL_UNPACK_BUFFER, &[0; 62])).unwrap();
        (Vec::from(textures.map(|name| gpu.adopt_texture(name).unwrap())), words)
    };
    images.extend((0..61).map(|_| gpu.image(ImageDesc::rgba8(5, 3)).unwrap()));
    assert_eq!((images[0].target(), images[1].desc().levels, words.len()), (glow::TEXTURE_RECTANGLE, 3, 15));
    for round in 0..3 {
        let expected = Vec::from_iter(round..round + 15);
        gpu.write_buffer(&mut words, 0, &expected).unwrap();
        images.rotate_left(7);
        gpu.lend((Vec::from_iter(&mut images), words.read_only()), |_, (images, words)| {
            images.into_iter().try_for_each(|mut image| {
                (0..image.desc().levels)
                    .try_for_each(|level| image.copy_from(&words, Rows::PACKED, image.desc().region(level)))
            })
        })
        .unwrap();
        for (image, level) in images.iter().flat_map(|image| (0..image.desc().levels).map(move |level| (image, level)))
        {
            let found = gpu.read_region::<u32>(image, image.desc().region(level)).unwrap();
            same(&found, &expected[..found.len()], (image, level));
        }
    }
}

fn each_read_sees_the_last_write(context: &Context, gpu: &mut Bridge) {
    let mut words = gpu.buffer::<u32>(900).unwrap();
    let mut image = gpu.image(ImageDesc::rgba8(30, 30)).unwrap();
    for value in 1..9 {
        let written = gpu.lend((&mut words, &mut image), |stream, (mut words, mut image)| {
            stream.memcpy_htod(&[value; 900], &mut words)?;
            image.copy_from(&words, Rows::PACKED, image.desc().region(0))
        });
        written.unwrap();
        let mut own = [0u32; 900];
        // SAFETY: the context is current, and the buffer has this many bytes.
        unsafe {
            context.gl.bind_buffer(glow::COPY_READ_BUFFER, Some(words.raw()));
            context.gl.get_buffer_sub_data(glow::COPY_READ_BUFFER, 0, cuglass::bytemuck::cast_slice_mut(&mut own));
        }
        same(&own, &[value; 900], "the user's own read");
        same(&gpu.read_buffer(&words).unwrap(), &[value; 900], "buffer");
        same(&gpu.read_image(&image).unwrap(), &[value; 900], "image");
    }
}

fn an_adopted_texture_can_be_resized(context: &Context, gpu: &mut Bridge) {
    let name = context.texture(glow::RGBA8, 1, 1);
    let fill = gpu.module(FRAME).unwrap().kernel("fill").unwrap();
    for side in [5, 70, 3] {
        gpu.wait().unwrap();
        context.allocate(name, glow::RGBA8, side, side);
        // SAFETY: the last adoption has been dropped.
        let mut image = unsafe { gpu.adopt_texture(name) }.unwrap();
        launch!(gpu, fill, image.grid(), (&mut image, side, side, side)).unwrap();
        same(&gpu.read_image(&image).unwrap(), &vec![side; (side * side) as usize], side);
    }
}

fn failures_still_hand_back(context: &Context, gpu: &mut Bridge) {
    let mut words = gpu.buffer_from(&[5u32; 9]).unwrap();
    let ones = gpu.buffer_from(&[1u32]).unwrap();
    refused(gpu.lend(&mut words, |_, _| Err::<(), _>(Error::other("mine"))), ErrorKind::Other, "mine");
    assert!(
        catch_unwind(AssertUnwindSafe(|| gpu.lend(&mut words, |_, _| -> cuglass::Result<()> { panic!("mine") })))
            .is_err()
    );
    refused(
        gpu.lend(&mut words, |_, _| context.egl.make_not_current_in_place().map_err(Error::other)),
        ErrorKind::NoContext,
        "no OpenGL",
    );
    context.egl.make_current_surfaceless().unwrap();

    let mut other = super::attach(context, Options { sharing: Some(Sharing::Staged), ..Default::default() }).unwrap();
    refused(other.lend(&mut words, |_, _| Ok(())), ErrorKind::ForeignResource, "another bridge");
    refused(
        gpu.module_with(BASIC, &ModuleOptions { route: Some(Route::Recorded), ..Default::default() }),
        ErrorKind::RouteUnavailable,
        "recorded",
    );
    let scale_add = gpu.module(BASIC).unwrap().kernel("scale_add").unwrap();
    refused(launch!(gpu, scale_add, words.grid(), (&mut words, &ones)), ErrorKind::ArgumentCount, "takes 3");
    launch!(gpu, scale_add, words.grid(), (&mut words, &ones, 2u32)).unwrap();
    assert_eq!(gpu.read_buffer(&words).unwrap(), [11; 9]);
}

gpu_tests! {
    fn a_context_on_llvmpipe_is_refused_by_name() {
        let context = Context::llvmpipe();
        for words in ["GL_RENDERER is \"llvmpipe", "__NV_PRIME_RENDER_OFFLOAD=1"] {
            refused(super::attach(&context, Options::default()), ErrorKind::NoDevice, words);
        }
    }

    fn a_buffer_too_large_to_register_is_refused_by_its_size() {
        let (_context, mut gpu) = super::registered();
        refused(gpu.buffer::<u8>(5 << 30), ErrorKind::InvalidSize, "under 4 GiB");
    }

    fn a_headless_bridge_has_its_own_context() {
        let mut first = Bridge::headless().unwrap();
        let mut words = first.buffer_from(&[3u8; 4]).unwrap();
        let mut second = Bridge::headless().unwrap();
        assert_eq!((words.sharing(), second.buffer::<u8>(1).unwrap().sharing()), (Sharing::Memory, Sharing::Memory));
        refused(first.wait(), ErrorKind::NoContext, "another");
        first.make_current().unwrap();
        drop(second);
        first.lend(&mut words, |stream, mut words| Ok(stream.memset_zeros(&mut words)?)).unwrap();
        assert_eq!(first.read_buffer(&words).unwrap(), [0; 4]);
    }

    fn everything_can_be_dropped_after_its_context() {
        for open in [super::memory, super::registered, super::staged] {
            let (context, mut gpu) = open();
            let mut image = gpu.image(ImageDesc::rgba8(64, 64)).unwrap();
            gpu.lend(&mut image, |_, _| Ok(())).unwrap();
            drop(context);
            refused(gpu.wait(), ErrorKind::NoContext, "no OpenGL context");
            drop((gpu, image));
        }
    }
}
