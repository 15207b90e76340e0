//! The C++ host code in tests/host, as `scripts/host-code` has built it.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};

use cuglass::cudarc::driver::sys::CUstream;
use cuglass::{CaptureStream, Error, Result};
use libloading::Library;

/// The folder that `CUGLASS_HOST_CODE` names, or else the one that the script writes.
pub fn folder() -> PathBuf {
    let in_target = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/host-code");
    std::env::var_os("CUGLASS_HOST_CODE").map_or_else(in_target, PathBuf::from)
}

pub fn library(name: &str) -> Library {
    let path = folder().join(libloading::library_filename(name));
    // SAFETY: its initialisers only register its kernels with the CUDA runtime.
    unsafe { Library::new(&path) }.unwrap_or_else(|error| panic!("run scripts/host-code: {path:?}: {error}"))
}

/// What host code works on. Whatever it does not use may be zero.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Arguments {
    pub data: u64,
    pub other: u64,
    pub surface: u64,
    pub texture: u64,
    pub count: u32,
    pub width: u32,
    pub height: u32,
    pub number: u32,
}

/// `Call` in tests/host/call.cuh.
#[repr(C)]
struct Call {
    stream: CUstream,
    arguments: Arguments,
    scratch: *const c_void,
    take: unsafe extern "C" fn(*const c_void, usize) -> u64,
    give_back: unsafe extern "C" fn(*const c_void, u64),
}

/// One of the functions. Its library stays loaded for good.
#[derive(Clone, Copy)]
pub struct HostCode(unsafe extern "C" fn(*const Call) -> c_int);

impl HostCode {
    pub fn load(library_name: &str, function: &str) -> Self {
        // SAFETY: the library is never unloaded.
        unsafe { Self::find(Box::leak(Box::new(library(library_name))), function) }
    }

    /// # Safety
    /// The library outlives each call of the result.
    pub unsafe fn find(library: &Library, function: &str) -> Self {
        // SAFETY: every function that the tests look up is declared with `HOST_CODE`.
        Self(*unsafe { library.get(function) }.unwrap())
    }

    /// Calls it in a capture, with that capture's scratch memory.
    ///
    /// # Safety
    /// The arguments are what the function needs.
    pub unsafe fn in_capture(self, stream: &CaptureStream<'_>, arguments: Arguments) -> Result<()> {
        unsafe extern "C" fn take(stream: *const c_void, bytes: usize) -> u64 {
            // SAFETY: this is the stream that is passed below.
            unsafe { &*stream.cast::<CaptureStream<'_>>() }.scratch(bytes).unwrap()
        }
        unsafe extern "C" fn give_back(stream: *const c_void, address: u64) {
            // SAFETY: this is the stream that is passed below.
            unsafe { &*stream.cast::<CaptureStream<'_>>() }.free_scratch(address).unwrap();
        }
        let scratch = std::ptr::from_ref(stream).cast();
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.call(&Call { stream: stream.cu_stream(), arguments, scratch, take, give_back }) }
    }

    /// Calls it as plain CUDA. Each of its temporary allocations is at the address `scratch`.
    ///
    /// # Safety
    /// The stream's context is current, and the arguments and the scratch memory are what the function needs.
    pub unsafe fn on_stream(self, stream: CUstream, scratch: u64, arguments: Arguments) -> Result<()> {
        extern "C" fn take(scratch: *const c_void, _: usize) -> u64 {
            scratch.addr() as u64
        }
        extern "C" fn give_back(_: *const c_void, _: u64) {}
        let scratch = std::ptr::without_provenance(scratch as usize);
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.call(&Call { stream, arguments, scratch, take, give_back }) }
    }

    /// # Safety
    /// The call is what the function needs.
    unsafe fn call(self, call: &Call) -> Result<()> {
        // SAFETY: the caller vouches for the call, and the function lets no exception out.
        match unsafe { self.0(call) } {
            0 => Ok(()),
            code => Err(Error::other(format!("the host code failed with {code}"))),
        }
    }
}
