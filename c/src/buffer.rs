//! Buffers.

use std::ffi::c_void;

use cuglass::Result;
use cuglass::bridge::{Api, Buffer};

use crate::arguments::{returning, slice, slice_to_fill};
use crate::bridge::{CuglassBridge, OfEitherApi, with_bridge};
use crate::handles::{self, Object};
use crate::status::{CuglassStatus, status_of};

/// Bytes that kernels and the graphics API both use: as vertices, indices, indirect commands, uniforms or storage.
pub struct CuglassBuffer {
    bytes: OfEitherApi,
    size: usize,
}

impl Object for CuglassBuffer {
    const NAME: &str = "buffer";
}

impl CuglassBuffer {
    pub(crate) fn handle_for<A: Api>(buffer: Buffer<u8, A>) -> *mut Self {
        handles::insert(Self { size: buffer.len(), bytes: OfEitherApi::new(buffer) })
    }

    pub(crate) fn with<A: Api, R>(
        handle: *const Self,
        work: impl FnOnce(&mut Buffer<u8, A>) -> Result<R>,
    ) -> Result<R> {
        handles::get(handle)?.bytes.with(Self::NAME, work)
    }
}

/// Makes a buffer of `size` zero bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_buffer_create(
    bridge: *mut CuglassBridge,
    size: usize,
    result: *mut *mut CuglassBuffer,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_bridge!(bridge, gpu => Buffer::new(gpu, size).map(CuglassBuffer::handle_for))) }
}

/// Destroys a buffer, once the commands that have been submitted have finished with it. An adopted one stays yours.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_buffer_destroy(buffer: *mut CuglassBuffer) -> CuglassStatus {
    handles::destroy(buffer)
}

/// Its size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_buffer_size(buffer: *mut CuglassBuffer, result: *mut usize) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || Ok(handles::get(buffer)?.size)) }
}

/// Its device pointer, which stays the same for all its life. CUDA may use that only in a loan or a capture of the
/// buffer. A buffer that CUDA registers with OpenGL has none: ask each loan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_buffer_pointer(
    bridge: *mut CuglassBridge,
    buffer: *mut CuglassBuffer,
    result: *mut *mut c_void,
) -> CuglassStatus {
    let address = || with_bridge!(bridge, gpu => CuglassBuffer::with(buffer, |buffer| buffer.address(gpu)));
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || address().map(|address| std::ptr::without_provenance_mut(address as usize))) }
}

/// Writes `size` bytes from the host at an offset, in order with the graphics work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_buffer_write(
    bridge: *mut CuglassBridge,
    buffer: *mut CuglassBuffer,
    offset: usize,
    bytes: *const c_void,
    size: usize,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let bytes = unsafe { slice(bytes.cast::<u8>(), size, "bytes") }?;
        with_bridge!(bridge, gpu => CuglassBuffer::with(buffer, |buffer| gpu.write_buffer(buffer, offset, bytes)))
    })
}

/// Waits for the graphics work, and reads `size` bytes at an offset to the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_buffer_read(
    bridge: *mut CuglassBridge,
    buffer: *mut CuglassBuffer,
    offset: usize,
    bytes: *mut c_void,
    size: usize,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let bytes = unsafe { slice_to_fill(bytes, size, "bytes") }?;
        with_bridge!(bridge, gpu => CuglassBuffer::with(buffer, |buffer| gpu.read_buffer_into(buffer, offset, bytes)))
    })
}
