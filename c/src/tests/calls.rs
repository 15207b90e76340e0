//! The C functions with Rust's results. Each call checks what the header promises of a failure.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{null, null_mut};

use cuglass::Result;
use cuglass::cudarc::driver::sys::{self, CUstream};

use crate::bridge::*;
use crate::buffer::*;
use crate::kernel::*;
use crate::lent::cuglass_loan_pointer;
use crate::loan::*;
use crate::pass::*;
use crate::status::{CuglassStatus, cuglass_last_error, take_last_error};

const VARIABLES: &[u8] = include_bytes!("../../../tests/kernels/variables.ptx");
/// The length of `table` in that module, whose kernel `look_up` copies it to a buffer.
pub const TABLE_LEN: usize = 3000;

pub fn check(status: CuglassStatus) -> Result<()> {
    if status == CuglassStatus::Ok {
        return Ok(());
    }
    // SAFETY: the message lasts until another call on this thread fails.
    let message = unsafe { CStr::from_ptr(cuglass_last_error()) };
    assert!(status != CuglassStatus::Internal && !message.is_empty(), "{status:?}: {message:?}");
    Err(take_last_error().expect("a failure leaves its error"))
}

/// A handle that is destroyed when this is dropped.
pub struct Owned<T> {
    pub handle: *mut T,
    destroy: extern "C" fn(*mut T) -> CuglassStatus,
}

impl<T> Owned<T> {
    /// `create` is given the place for its result, which it must leave alone if it fails.
    pub fn new(
        create: impl FnOnce(*mut *mut T) -> CuglassStatus,
        destroy: extern "C" fn(*mut T) -> CuglassStatus,
    ) -> Result<Self> {
        let mut handle = null_mut();
        let created = check(create(&raw mut handle));
        assert_eq!(created.is_ok(), !handle.is_null());
        created.map(|()| Self { handle, destroy })
    }

    /// Destroys the object, and gives the status of that.
    pub fn end(mut self) -> Result<()> {
        check((self.destroy)(std::mem::replace(&mut self.handle, null_mut())))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            (self.destroy)(self.handle);
        }
    }
}

/// The ways in which CUDA code comes to have a buffer.
#[derive(Clone, Copy)]
pub enum Way {
    Lend,
    Capture,
}

/// What `fill_words` is given.
struct Fill {
    buffer: *mut CuglassBuffer,
    len: usize,
    word: u32,
}

/// A `CuglassWork` that sets the first words of a buffer.
unsafe extern "C" fn fill_words(stream: CUstream, loan: *mut CuglassLoan, fill: *mut c_void) -> c_int {
    let mut pointer = null_mut();
    // SAFETY: the last argument is a `Fill`, whose buffer has that many words.
    unsafe {
        let &Fill { buffer, len, word } = &*fill.cast();
        match cuglass_loan_pointer(loan, buffer, &mut pointer) {
            CuglassStatus::Ok => sys::cuMemsetD32Async(pointer.addr() as u64, word, len, stream) as c_int,
            failure => failure as c_int,
        }
    }
}

/// What `build_look_up` is given.
struct LookUp<'a> {
    module: *mut CuglassModule,
    kernel: *mut CuglassKernel,
    buffer: *mut CuglassBuffer,
    table: &'a [u32; TABLE_LEN],
}

/// A `CuglassBuild` that sets the table, and has the kernel copy it.
unsafe extern "C" fn build_look_up(pass: *mut CuglassPass, look_up: *mut c_void) -> c_int {
    let launch = CuglassLaunch { grid: [TABLE_LEN.div_ceil(256) as u32, 1, 1], block: [256, 1, 1], shared_bytes: 0 };
    // SAFETY: the last argument is a `LookUp`, whose buffer has room for the table. Zeros are a valid `CuglassArg`.
    unsafe {
        let &LookUp { module, kernel, buffer, table } = &*look_up.cast();
        let argument = CuglassArg { buffer, ..std::mem::zeroed() };
        match cuglass_pass_set(pass, module, c"table".as_ptr(), 0, table.as_ptr().cast(), size_of_val(table)) {
            CuglassStatus::Ok => cuglass_pass_run(pass, kernel, &launch, &argument, 1) as c_int,
            failure => failure as c_int,
        }
    }
}

fn use_of(buffer: *mut CuglassBuffer) -> CuglassUse {
    CuglassUse { image: null_mut(), buffer, access: CuglassAccess::ReadWrite as u32 }
}

pub type Bridge = Owned<CuglassBridge>;

impl Bridge {
    /// With no route, it has no CUDA.
    pub fn open(route: Option<CuglassRoute>) -> Result<Self> {
        let options = CuglassOptions {
            route: route.unwrap_or(CuglassRoute::Any) as u32,
            without_cuda: route.is_none(),
            ..Default::default()
        };
        // SAFETY: both pointers are valid.
        Self::new(|result| unsafe { cuglass_open(&options, result) }, cuglass_bridge_destroy)
    }

    pub fn trim(&self) -> Result<()> {
        check(cuglass_trim(self.handle))
    }

    pub fn buffer(&self, len: usize) -> Result<Owned<CuglassBuffer>> {
        // SAFETY: the place for the result is valid.
        Owned::new(|result| unsafe { cuglass_buffer_create(self.handle, 4 * len, result) }, cuglass_buffer_destroy)
    }

    pub fn write(&self, buffer: *mut CuglassBuffer, start: usize, words: &[u32]) -> Result<()> {
        // SAFETY: the pointer and the size are a slice's.
        check(unsafe { cuglass_buffer_write(self.handle, buffer, 4 * start, words.as_ptr().cast(), 4 * words.len()) })
    }

    pub fn read(&self, buffer: *mut CuglassBuffer, start: usize, len: usize) -> Result<Vec<u32>> {
        let mut words = vec![0; len];
        // SAFETY: the pointer and the size are a vector's.
        check(unsafe { cuglass_buffer_read(self.handle, buffer, 4 * start, words.as_mut_ptr().cast(), 4 * len) })?;
        Ok(words)
    }

    /// Sets the first `len` words of a buffer, which must have that many.
    pub fn fill(&self, way: Way, buffer: *mut CuglassBuffer, len: usize, word: u32) -> Result<()> {
        let mut fill = Fill { buffer, len, word };
        let fill = (&raw mut fill).cast();
        // SAFETY: the callback is given its own argument, and the null stream is CUDA's default one.
        check(unsafe {
            match way {
                Way::Lend => cuglass_lend(self.handle, null_mut(), &use_of(buffer), 1, Some(fill_words), fill),
                Way::Capture => cuglass_capture(self.handle, &use_of(buffer), 1, Some(fill_words), fill, null_mut()),
            }
        })
    }

    /// Lends a buffer until the result is ended or dropped.
    pub fn begin_loan(&self, buffer: *mut CuglassBuffer) -> Result<Owned<CuglassLoan>> {
        // SAFETY: the pointers are valid, and the null stream is CUDA's default one.
        let begin = |result| unsafe { cuglass_loan_begin(self.handle, null_mut(), &use_of(buffer), 1, result) };
        Owned::new(begin, cuglass_loan_end)
    }

    pub fn module(&self) -> Result<Owned<CuglassModule>> {
        // SAFETY: the pointer and the size are a slice's, and the place for the result is valid.
        let load =
            |result| unsafe { cuglass_module_load(self.handle, VARIABLES.as_ptr().cast(), VARIABLES.len(), result) };
        Owned::new(load, cuglass_module_destroy)
    }

    /// Puts `table` at the start of a buffer, which must have room for it, by way of the module's variable.
    pub fn look_up(
        &self,
        module: &Owned<CuglassModule>,
        buffer: *mut CuglassBuffer,
        table: &[u32; TABLE_LEN],
    ) -> Result<()> {
        // SAFETY: the name is a C string, and the place for the result is valid.
        let find = |result| unsafe { cuglass_module_kernel(module.handle, c"look_up".as_ptr(), result) };
        let kernel = Owned::new(find, cuglass_kernel_destroy)?;
        let mut look_up = LookUp { module: module.handle, kernel: kernel.handle, buffer, table };
        // SAFETY: the callback is given its own argument.
        check(unsafe { cuglass_launch(self.handle, Some(build_look_up), (&raw mut look_up).cast(), null_mut()) })
    }

    /// Makes an image of one row, writes it, and reads it back.
    pub fn through_an_image(&self, texels: &[u32]) -> Result<Vec<u32>> {
        use crate::image::*;
        let desc = CuglassImageDesc::from(cuglass::ImageDesc::rgba8(texels.len() as u32, 1));
        let size = size_of_val(texels);
        let mut found = vec![0; texels.len()];
        // SAFETY: the pointers are valid, and both lists have this size.
        unsafe {
            let image = Owned::new(|result| cuglass_image_create(self.handle, &desc, result), cuglass_image_destroy)?;
            check(cuglass_image_write(self.handle, image.handle, null(), texels.as_ptr().cast(), size))?;
            check(cuglass_image_read(self.handle, image.handle, null(), found.as_mut_ptr().cast(), size))?;
        }
        Ok(found)
    }
}
