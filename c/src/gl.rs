//! What only an OpenGL bridge has.

use std::ffi::{CStr, c_char, c_void};

use cuglass::gl::{self, OpenGl, Sharing};
use cuglass::{Error, ErrorKind, Result, Route};

use crate::arguments::returning;
use crate::bridge::{CuglassBridge, CuglassOptions, Owner, other_api};
use crate::buffer::CuglassBuffer;
use crate::handles;
use crate::image::CuglassImage;
use crate::status::CuglassStatus;

/// Gives one of the current OpenGL context's functions, or null, as `SDL_GL_GetProcAddress` does. Cast
/// `glfwGetProcAddress` or `eglGetProcAddress` to this type.
pub type CuglassGlLoader = Option<unsafe extern "C" fn(name: *const c_char) -> *mut c_void>;

fn with_gl<R>(bridge: *const CuglassBridge, work: impl FnOnce(&mut gl::Bridge) -> Result<R>) -> Result<R> {
    handles::get(bridge)?.state.with(|state| match &mut state.owner {
        Owner::OpenGl(gpu) => work(gpu),
        _ => Err(other_api("bridge")),
    })
}

fn options_for_gl(options: &CuglassOptions) -> Result<gl::Options> {
    let cuglass::vulkan::Options { route, allow_staged, timeout, .. } = options.for_vulkan()?;
    if route == Some(Route::Recorded) {
        return Err(Error::new(
            ErrorKind::RouteUnavailable,
            "OpenGL cannot record kernels",
            "leave the route unpinned",
        ));
    }
    let sharing = (route == Some(Route::Staged)).then_some(Sharing::Staged);
    Ok(gl::Options { sharing, allow_staged: allow_staged && route.is_none(), timeout })
}

/// Attaches to the current OpenGL context, and to the CUDA device that it draws on. `options` may be null.
///
/// The context must be current for each call on the bridge, and only it may use the bridge's images and buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_attach(
    loader: CuglassGlLoader,
    options: *const CuglassOptions,
    result: *mut *mut CuglassBridge,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers, its loader and its context.
    unsafe {
        returning(result, || {
            let loader = loader.ok_or_else(|| CuglassStatus::NullPointer.error("`loader` is null"))?;
            let load = |name: &CStr| loader(name.as_ptr()).cast_const();
            let options = CuglassOptions::read(options);
            let for_gl = options_for_gl(&options)?;
            let gpu = match options.without_cuda {
                true => gl::Bridge::without_cuda(load, for_gl)?,
                false => gl::Bridge::attach_with(load, gl::cuda_device(load)?.new_stream()?, for_gl)?,
            };
            Ok(handles::insert(CuglassBridge::new(Owner::OpenGl(gpu.into()))))
        })
    }
}

/// Adopts your texture, which stays yours. To resize it, destroy the result, call `cuglass_wait`, and adopt it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_adopt_texture(
    bridge: *mut CuglassBridge,
    name: u32,
    result: *mut *mut CuglassImage,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer and its texture.
    unsafe { returning(result, || with_gl(bridge, |gpu| gpu.adopt_texture(name).map(CuglassImage::handle_for))) }
}

/// Adopts your renderbuffer, which stays yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_adopt_renderbuffer(
    bridge: *mut CuglassBridge,
    name: u32,
    result: *mut *mut CuglassImage,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer and its renderbuffer.
    unsafe { returning(result, || with_gl(bridge, |gpu| gpu.adopt_renderbuffer(name).map(CuglassImage::handle_for))) }
}

/// Adopts your buffer, which stays yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_adopt_buffer(
    bridge: *mut CuglassBridge,
    name: u32,
    result: *mut *mut CuglassBuffer,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer and its buffer.
    unsafe { returning(result, || with_gl(bridge, |gpu| gpu.adopt_buffer(name).map(CuglassBuffer::handle_for))) }
}

/// The name of an image's texture, for your own commands. Issue none of them while it is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_texture(image: *mut CuglassImage, result: *mut u32) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || CuglassImage::with::<OpenGl, _>(image, |image| Ok(image.raw().0.get()))) }
}

/// The name of a buffer, for your own commands. Issue none of them while it is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_gl_buffer(buffer: *mut CuglassBuffer, result: *mut u32) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || CuglassBuffer::with::<OpenGl, _>(buffer, |buffer| Ok(buffer.raw().0.get()))) }
}
