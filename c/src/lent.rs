//! What a loan gives: device pointers, texture and surface objects, arrays and scratch memory.

use std::ffi::{c_ulonglong, c_void};

use cuglass::Result;
use cuglass::cuda::LentBuffer;
use cuglass::cudarc::driver::sys::CUarray_st;

use crate::arguments::{reference, returning};
use crate::buffer::CuglassBuffer;
use crate::image::{CuglassImage, CuglassImageDesc, CuglassSampling, format_of};
use crate::loan::{CuglassLoan, Lent, with_capture, with_resource};
use crate::status::{CuglassStatus, status_of};

/// Evaluates an expression with what a loan gives, whichever API that is for.
macro_rules! on_lent {
    ($lent:expr, $list:ident => $body:expr) => {
        match $lent {
            Lent::Vulkan($list) => $body,
            Lent::OpenGl($list) => $body,
        }
    };
}

fn with_buffer<R>(
    loan: *const CuglassLoan,
    buffer: *const CuglassBuffer,
    work: impl FnOnce(LentBuffer<'_, u8>) -> Result<R>,
) -> Result<R> {
    with_resource(loan, buffer, |lent, index| work(on_lent!(lent, list => list.buffer(index))?))
}

/// A buffer's device pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_pointer(
    loan: *mut CuglassLoan,
    buffer: *mut CuglassBuffer,
    result: *mut *mut c_void,
) -> CuglassStatus {
    let pointer = || with_buffer(loan, buffer, |buffer| Ok(std::ptr::without_provenance_mut(buffer.raw() as usize)));
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, pointer) }
}

/// A mip level of an image as a `cudaSurfaceObject_t`, which the image owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_surface(
    loan: *mut CuglassLoan,
    image: *mut CuglassImage,
    level: u32,
    result: *mut c_ulonglong,
) -> CuglassStatus {
    let surface = |lent: &Lent<'_>, index| Ok(on_lent!(lent, list => list.image_mut(index))?.surface(level)?.raw());
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_resource(loan, image, surface)) }
}

/// An image as a `cudaTextureObject_t`, which the image owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_texture(
    loan: *mut CuglassLoan,
    image: *mut CuglassImage,
    sampling: *const CuglassSampling,
    result: *mut c_ulonglong,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let sampling = reference(sampling, "sampling")?.to_rust()?;
            with_resource(loan, image, |lent, index| {
                Ok(on_lent!(lent, list => list.image(index))?.texture(sampling)?.raw())
            })
        })
    }
}

/// A mip level of an image as a `cudaArray_t`, which the image owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_array(
    loan: *mut CuglassLoan,
    image: *mut CuglassImage,
    level: u32,
    result: *mut *mut CUarray_st,
) -> CuglassStatus {
    let array = |lent: &Lent<'_>, index| on_lent!(lent, list => list.image(index))?.raw_array(level);
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_resource(loan, image, array)) }
}

/// A buffer as a `cudaTextureObject_t` for `tex1Dfetch`, with texels of a `CuglassFormat`. The buffer owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_linear_texture(
    loan: *mut CuglassLoan,
    buffer: *mut CuglassBuffer,
    format: u32,
    result: *mut c_ulonglong,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_buffer(loan, buffer, |buffer| Ok(buffer.texture(format_of(format)?)?.raw()))) }
}

/// A buffer as a 2D `cudaTextureObject_t`, with rows `pitch` bytes apart. The buffer owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_pitched_texture(
    loan: *mut CuglassLoan,
    buffer: *mut CuglassBuffer,
    desc: *const CuglassImageDesc,
    pitch: usize,
    sampling: *const CuglassSampling,
    result: *mut c_ulonglong,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let desc = reference(desc, "desc")?.to_rust()?;
            let sampling = reference(sampling, "sampling")?.to_rust()?;
            with_buffer(loan, buffer, |buffer| Ok(buffer.pitched_texture(desc, pitch, sampling)?.raw()))
        })
    }
}

/// In a capture: `size` bytes of temporary device memory, as Thrust and CUB ask for, that do not keep the work from being
/// recorded. They are aligned to 256 bytes, start undefined, and serve the work that this call of the callback queues.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_scratch(
    loan: *mut CuglassLoan,
    size: usize,
    result: *mut *mut c_void,
) -> CuglassStatus {
    let take = || with_capture(loan, |capture| Ok(std::ptr::without_provenance_mut(capture.scratch(size)? as usize)));
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, take) }
}

/// Lets later work on the capture's stream have memory from `cuglass_loan_scratch`. The callback's end frees all of it.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_loan_free_scratch(loan: *mut CuglassLoan, memory: *mut c_void) -> CuglassStatus {
    status_of(|| with_capture(loan, |capture| capture.free_scratch(memory.addr() as u64)))
}
