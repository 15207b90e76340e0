//! Checks of the OpenGL half, which run with no CUDA on llvmpipe, and again on each route on a GPU.

use cuglass::ErrorKind::*;
use cuglass::gl::{Bridge, OpenGl};
use cuglass::glow::{self, HasContext};
use cuglass::{Format, ImageDesc, Region};

use super::gl::Context;
use super::{random_bytes, refused, same};

/// Whether the bridge was made with CUDA. One that has lost it fails the test.
fn has_cuda(gpu: &Bridge) -> bool {
    let stream = gpu.stream();
    let has_cuda = stream.is_ok();
    if !has_cuda {
        refused(stream, NoDriver, "made without CUDA");
    }
    has_cuda
}

/// Sends resources to CUDA and back, if there is a CUDA.
fn round_trip<R: cuglass::Lend<OpenGl>>(gpu: &mut Bridge, resources: R) -> cuglass::Result<()> {
    if has_cuda(gpu) { gpu.lend(resources, |_, _| Ok(())) } else { Ok(()) }
}

pub fn the_users_state_is_left_alone(context: &Context, gpu: &mut Bridge) {
    let gl = &context.gl;
    let bytes = random_bytes(1, 7 * 5 * 4);
    let texture = context.texture(glow::RGBA, 7, 5);
    let renderbuffer = context.renderbuffer(0, 7, 5);
    let targets = [glow::PIXEL_PACK_BUFFER, glow::PIXEL_UNPACK_BUFFER, glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER];
    let [buffer, ..] = targets.map(|target| context.buffer(target, &[0; 140]));
    let store = [
        (glow::UNPACK_ALIGNMENT, 8),
        (glow::PACK_ALIGNMENT, 8),
        (glow::UNPACK_ROW_LENGTH, 50),
        (glow::PACK_ROW_LENGTH, 60),
        (glow::UNPACK_SKIP_ROWS, 3),
        (glow::PACK_SKIP_PIXELS, 2),
        (glow::PACK_SWAP_BYTES, 1),
    ];
    let bindings = [
        glow::TEXTURE_BINDING_2D,
        glow::RENDERBUFFER_BINDING,
        glow::READ_FRAMEBUFFER_BINDING,
        glow::DRAW_FRAMEBUFFER_BINDING,
        glow::PIXEL_PACK_BUFFER_BINDING,
        glow::PIXEL_UNPACK_BUFFER_BINDING,
        glow::COPY_READ_BUFFER_BINDING,
        glow::COPY_WRITE_BUFFER_BINDING,
        glow::ARRAY_BUFFER_BINDING,
    ];
    // SAFETY: the context is current, and no name is deleted.
    unsafe {
        let state = || {
            Vec::from_iter(
                bindings.into_iter().chain(store.map(|(name, _)| name)).map(|name| gl.get_parameter_i32(name)),
            )
        };
        store.into_iter().for_each(|(name, value)| gl.pixel_store_i32(name, value));
        gl.enable(1);
        assert_eq!(context.errors.lock().unwrap().drain(..).count(), 1);
        let before = state();
        let own = gpu.image(ImageDesc::new(Format::Rg16Uint, 7, 5)).unwrap();
        for mut image in [own, gpu.adopt_texture(texture).unwrap(), gpu.adopt_renderbuffer(renderbuffer).unwrap()] {
            gpu.write_image(&mut image, &bytes).and_then(|()| round_trip(gpu, &mut image)).unwrap();
            same(&gpu.read_image(&image).unwrap(), &bytes, &image);
        }
        for mut buffer in [gpu.buffer::<u8>(140).unwrap(), gpu.adopt_buffer(buffer).unwrap()] {
            gpu.write_buffer(&mut buffer, 0, &bytes).and_then(|()| round_trip(gpu, &mut buffer)).unwrap();
            same(&gpu.read_buffer(&buffer).unwrap(), &bytes, &buffer);
        }
        gpu.wait().unwrap();
        assert_eq!((state(), gl.get_error(), gl.get_error()), (before, glow::INVALID_ENUM, glow::NO_ERROR));
    }
}

pub fn row_zero_is_the_bottom_of_a_framebuffer(context: &Context, gpu: &mut Bridge) {
    let gl = &context.gl;
    let name = context.renderbuffer(0, 2, 3);
    // SAFETY: the context is current, and the name is not deleted.
    let mut image = unsafe {
        gl.clear(glow::COLOR_BUFFER_BIT);
        gl.enable(glow::SCISSOR_TEST);
        gl.scissor(0, 0, 2, 1);
        gl.clear_color(1.0, 0.0, 0.0, 0.0);
        gl.clear(glow::COLOR_BUFFER_BIT);
        gpu.adopt_renderbuffer(name).unwrap()
    };
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [255, 255, 0, 0, 0, 0]);
    gpu.write_region(&mut image, Region { level: 0, origin: [1, 2, 0], extent: [1, 1, 1] }, &[9u32]).unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [255, 255, 0, 0, 0, 9]);
    if has_cuda(gpu) {
        let scramble = gpu.module(include_str!("../../kernels/basic.ptx")).unwrap().kernel("scramble").unwrap();
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe { pass.run(&scramble, image.grid(), (&mut image, 0u32)) }).unwrap();
        assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [765, 766, 1000, 1001, 2000, 2028]);
    }
}

pub fn each_bad_name_has_its_own_message(context: &Context, gpu: &mut Bridge) {
    let gl = &context.gl;
    let handle = |name: u32| glow::NativeTexture(name.try_into().unwrap());
    // SAFETY: the context is current, and no deleted name is used after another has been made.
    unsafe {
        refused(gpu.adopt_texture(0), InvalidName, "0 is not the name of a texture");
        refused(gpu.adopt_buffer::<u8>(0), InvalidName, "0 is not the name of a buffer");
        refused(gpu.adopt_renderbuffer(9999), InvalidName, "renderbuffer 9999 does not exist");
        refused(
            gpu.adopt_texture(gl.create_named_texture(glow::TEXTURE_2D).unwrap().0.get()),
            InvalidName,
            "has no storage",
        );
        refused(gpu.adopt_buffer::<u8>(gl.create_named_buffer().unwrap().0.get()), InvalidName, "has no storage");
        refused(gpu.adopt_buffer::<u64>(context.buffer(glow::ARRAY_BUFFER, &[0; 7])), InvalidSize, "empty");
        refused(gpu.adopt_texture(context.texture(glow::RGB8, 4, 4)), UnsupportedFormat, "is RGB");
        refused(gpu.adopt_texture(context.texture(glow::RGB16F, 4, 4)), UnsupportedFormat, "GL_RGBA16F");
        refused(gpu.adopt_renderbuffer(context.renderbuffer(4, 4, 4)), UnsupportedFormat, "multisampled");
        let many = gl.create_named_texture(glow::TEXTURE_2D_MULTISAMPLE).unwrap();
        gl.bind_texture(glow::TEXTURE_2D_MULTISAMPLE, Some(many));
        gl.tex_image_2d_multisample(glow::TEXTURE_2D_MULTISAMPLE, 4, glow::RGBA8 as i32, 4, 4, true);
        refused(gpu.adopt_texture(many.0.get()), UnsupportedFormat, "multisampled");
        refused(gpu.image(ImageDesc::new(Format::Bgra8Unorm, 4, 4)), UnsupportedFormat, "Rgba8Unorm");
        refused(gpu.image(ImageDesc::rgba8(1 << 20, 4)), InvalidSize, "too large");
        refused(gpu.buffer::<u64>(usize::MAX), InvalidSize, "stay under");

        let texture = context.texture(glow::RGBA8, 4, 4);
        let buffer = context.buffer(glow::ARRAY_BUFFER, &[0; 8]);
        let mut image = gpu.adopt_texture(texture).unwrap();
        let mut words = gpu.adopt_buffer::<u32>(buffer).unwrap();
        gl.map_buffer_range(glow::ARRAY_BUFFER, 0, 8, glow::MAP_READ_BIT);
        refused(round_trip(gpu, &mut words).and(gpu.read_buffer(&words)), InvalidName, "is mapped");
        gl.unmap_buffer(glow::ARRAY_BUFFER);
        // Storage of the same size goes on working.
        gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &[1; 8], glow::STREAM_DRAW);
        if has_cuda(gpu) {
            assert_eq!(gpu.lend(&mut words, |stream, words| Ok(stream.clone_dtoh(&words)?)).unwrap(), [0x0101_0101; 2]);
        }
        gl.buffer_data_size(glow::ARRAY_BUFFER, 4, glow::STREAM_DRAW);
        refused(round_trip(gpu, &mut words).and(gpu.read_buffer(&words)), InvalidName, "was reallocated");
        context.allocate(texture, glow::RGBA8, 8, 4);
        let read = round_trip(gpu, &mut image).and(gpu.read_image::<u32>(&image));
        // NVIDIA's driver refuses to reallocate a registered texture.
        if gl.get_tex_level_parameter_i32(glow::TEXTURE_2D, 0, glow::TEXTURE_WIDTH) == 4 {
            assert_eq!((image.sharing(), read.unwrap().len()), (cuglass::gl::Sharing::Registered, 16));
            assert!(context.take_errors()[0].contains("GL_INVALID_OPERATION"));
        } else {
            refused(read, InvalidName, "was reallocated");
        }
        gl.delete_texture(handle(texture));
        refused(round_trip(gpu, &mut image).and(gpu.read_image::<u8>(&image)), InvalidName, "has been deleted");
    }
    let mut good = gpu.buffer_from(&[7u8]).unwrap();
    round_trip(gpu, &mut good).unwrap();
    assert_eq!(gpu.read_buffer(&good).unwrap(), [7]);
}

pub fn the_context_must_be_current_except_to_drop(context: &Context, gpu: &mut Bridge) {
    use glutin::prelude::*;
    let mut image = gpu.image(ImageDesc::rgba8(4, 4)).unwrap();
    let buffer = gpu.buffer::<u8>(4).unwrap();
    let texture = image.raw();
    let name = buffer.raw();
    context.egl.make_not_current_in_place().unwrap();
    refused(round_trip(gpu, &mut image).and(gpu.wait()), NoContext, "no OpenGL context");
    // SAFETY: the call fails before it uses the loader.
    refused(unsafe { Bridge::without_cuda(context.loader(), Default::default()) }, NoContext, "no OpenGL context");
    let other = if gpu.renderer().contains("llvmpipe") { Context::llvmpipe() } else { Context::nvidia(true) };
    refused(round_trip(gpu, &mut image).and(gpu.buffer::<u8>(1)), NoContext, "another OpenGL context");
    drop((image, other));
    std::thread::spawn(move || drop(buffer)).join().unwrap();
    context.egl.make_current_surfaceless().unwrap();
    gpu.wait().unwrap();
    // SAFETY: the context is current.
    assert!(unsafe { !context.gl.is_texture(texture) && !context.gl.is_buffer(name) });
}

pub fn large_copies_are_whole(_: &Context, gpu: &mut Bridge) {
    let bytes = random_bytes(1, 2001 * 2001 * 4);
    let mut image = gpu.image(ImageDesc::rgba8(2001, 2001)).unwrap();
    let mut buffer = gpu.buffer_from(&bytes[1..]).unwrap();
    gpu.write_image(&mut image, &bytes).and_then(|()| round_trip(gpu, (&mut image, &mut buffer))).unwrap();
    assert!(gpu.read_image::<u8>(&image).unwrap() == bytes && gpu.read_buffer(&buffer).unwrap() == bytes[1..]);
}
