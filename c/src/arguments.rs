//! Reading what a caller passes, and writing its results.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;

use cuglass::{Error, ErrorKind, Result};

use crate::status::{CuglassStatus, status_of};

pub(crate) fn check_not_null<T>(pointer: *const T, name: &str) -> Result<()> {
    match pointer.is_null() {
        true => Err(CuglassStatus::NullPointer.error(format!("`{name}` is null"))),
        false => Ok(()),
    }
}

/// # Safety
/// The pointer is null, or valid for `'a`.
pub(crate) unsafe fn reference<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller vouches for a pointer that is not null.
    check_not_null(pointer, name).map(|()| unsafe { &*pointer })
}

/// The start of an array, as a slice may have it. An empty array may be null.
fn array_start<T>(pointer: *const T, count: usize, name: &str) -> Result<*const T> {
    if count == 0 {
        return Ok(std::ptr::dangling());
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::new(
            ErrorKind::InvalidSize,
            format!("`{name}` cannot have {count} elements"),
            "give its length",
        ));
    }
    check_not_null(pointer, name).map(|()| pointer)
}

/// # Safety
/// The pointer is null, or valid for `count` elements for `'a`.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: the caller vouches for a pointer that is not null.
    Ok(unsafe { std::slice::from_raw_parts(array_start(pointer, count, name)?, count) })
}

/// # Safety
/// The pointer is null, or `size` bytes can be written at it for `'a`.
pub(crate) unsafe fn slice_to_fill<'a>(
    pointer: *mut c_void,
    size: usize,
    name: &str,
) -> Result<&'a mut [MaybeUninit<u8>]> {
    // SAFETY: the caller vouches for a pointer that is not null.
    Ok(unsafe {
        std::slice::from_raw_parts_mut(array_start(pointer.cast::<MaybeUninit<u8>>(), size, name)?.cast_mut(), size)
    })
}

/// # Safety
/// The pointer is null, or to a C string that lives for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    check_not_null(pointer, name)?;
    // SAFETY: the caller vouches for a pointer that is not null.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| Error::new(ErrorKind::InvalidValue, format!("`{name}` is not UTF-8"), "convert it"))
}

/// # Safety
/// The pointer is null, or to a C string.
pub(crate) unsafe fn path(pointer: *const c_char, name: &str) -> Result<PathBuf> {
    check_not_null(pointer, name)?;
    // SAFETY: the caller vouches for a pointer that is not null.
    unsafe {
        #[cfg(unix)]
        return Ok(
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(CStr::from_ptr(pointer).to_bytes()).into()
        );
        #[cfg(not(unix))]
        return text(pointer, name).map(PathBuf::from);
    }
}

/// What a field that holds a value of an enum stands for. `name` is the enum's.
pub(crate) fn choice<T: Copy>(value: u32, choices: &[(u32, T)], name: &str) -> Result<T> {
    let found = choices.iter().find(|(known, _)| *known == value).map(|&(_, choice)| choice);
    found.ok_or_else(|| {
        Error::new(ErrorKind::InvalidValue, format!("{value} is not a {name}"), "use one from cuglass.h")
    })
}

/// Runs the body of a function with one result. If there is nowhere to put that, the body does not run.
///
/// # Safety
/// The pointer is null, or can be written.
pub(crate) unsafe fn returning<T>(result: *mut T, body: impl FnOnce() -> Result<T>) -> CuglassStatus {
    status_of(|| {
        check_not_null(result, "result")?;
        // SAFETY: the caller vouches for a pointer that is not null.
        body().map(|value| unsafe { result.write(value) })
    })
}
