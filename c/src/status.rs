//! Errors, as codes and messages.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuglass::{Error, ErrorKind, Result};

/// The outcome of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum CuglassStatus {
    /// Success.
    Ok = 0,
    /// A handle is null, has been destroyed, or is of another kind.
    InvalidHandle = 1,
    /// A pointer that must be given is null.
    NullPointer = 2,
    /// The call came from another thread than the one that its object stays on.
    WrongThread = 3,
    /// A callback returned something other than 0.
    Callback = 4,
    /// A callback threw a C++ exception.
    Exception = 5,
    /// A bug in cuglass. The object that was used may now be only fit to destroy.
    Internal = 6,
    /// The CUDA driver or the Vulkan loader is missing or too old.
    NoDriver = 7,
    /// NVRTC is not installed.
    NoCompiler = 8,
    /// There is no GPU that both APIs can use.
    NoDevice = 9,
    /// The Vulkan device or OpenGL context lacks a version, extension or feature that the call needs.
    MissingRequirement = 10,
    /// No OpenGL context is current, or not the bridge's.
    NoContext = 11,
    /// An OpenGL object does not exist, or no longer has the storage that the bridge was given.
    InvalidName = 12,
    /// A size is zero, past a limit, or unlike the size it must match.
    InvalidSize = 13,
    /// A setting, a range of values or an environment variable holds a value that it cannot have.
    InvalidValue = 14,
    /// An address, offset, pitch or region is not on the boundary that it must be on.
    Misaligned = 15,
    /// A level, region or range lies outside its resource.
    OutOfBounds = 16,
    /// A resource was made or adopted without a usage, flag or memory that the call needs.
    MissingUsage = 17,
    /// A format cannot be shared, or not in this shape or for this use.
    UnsupportedFormat = 18,
    /// A sampling is out of range or does not suit the image.
    InvalidSampling = 19,
    /// CUDA C++ or PTX did not compile. The message holds the compiler's log.
    Compile = 20,
    /// The PTX was made by a toolkit newer than the driver.
    PtxTooNew = 21,
    /// The bytes are not PTX, a cubin or a fatbin for this GPU.
    InvalidModule = 22,
    /// The name picks none of the module's kernels, or several.
    NoSuchKernel = 23,
    /// The name picks none of the module's variables, or several.
    NoSuchVariable = 24,
    /// A kernel was given too many or too few arguments.
    ArgumentCount = 25,
    /// An argument's size differs from its parameter's.
    ArgumentSize = 26,
    /// An argument has another type than its parameter.
    WrongType = 27,
    /// A grid or block is empty or past a limit.
    LaunchShape = 28,
    /// A launch asks for more shared memory than the GPU has.
    SharedMemory = 29,
    /// A file in the module cache was damaged.
    DamagedCache = 30,
    /// A resource or kernel belongs to another bridge or device.
    ForeignResource = 31,
    /// The route in use, or the one that is pinned, cannot do what was asked.
    RouteUnavailable = 32,
    /// The call came at the wrong moment: its resource is lent, a loan is still open, or its bridge is in a callback.
    OutOfTurn = 33,
    /// The stream is capturing a CUDA graph.
    Capturing = 34,
    /// The process is a fork of one that had opened the GPU.
    Forked = 35,
    /// GPU or host memory is exhausted.
    OutOfMemory = 36,
    /// The GPU did not finish within the time limit.
    Timeout = 37,
    /// The GPU faulted or was removed.
    DeviceLost = 38,
    /// A driver call failed for another reason.
    Driver = 39,
    /// A window cannot be opened or presented to.
    Window = 40,
    /// A picture or video cannot be written.
    Output = 41,
    /// A failure of no other kind.
    Other = 42,
}

/// The Rust names in the library's advice, each with its name in C.
const NAMES: [(&str, &str); 7] = [
    ("Requirements::of", "cuglass_vulkan_require"),
    ("`add_capture_code`", "cuglass_add_capture_code"),
    ("`end_loan`", "cuglass_loan_end"),
    ("`write_buffer` or `read_buffer`", "cuglass_buffer_write or cuglass_buffer_read"),
    ("Options::timeout", "CuglassOptions.timeout_seconds"),
    ("Options::allow_staged", "CuglassOptions.allow_staged"),
    ("Bridge::attach or Bridge::headless", "CuglassOptions.without_cuda set to false"),
];

thread_local! {
    static LAST_ERROR: RefCell<Option<Error>> = const { RefCell::new(None) };
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

/// A failure that the Rust API cannot have.
#[derive(Debug)]
struct Misuse(CuglassStatus, String);

impl std::fmt::Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Misuse {}

impl CuglassStatus {
    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error::other(Misuse(self, message.into()))
    }

    pub(crate) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::NoDriver => Self::NoDriver,
            ErrorKind::NoCompiler => Self::NoCompiler,
            ErrorKind::NoDevice => Self::NoDevice,
            ErrorKind::MissingRequirement => Self::MissingRequirement,
            ErrorKind::NoContext => Self::NoContext,
            ErrorKind::InvalidName => Self::InvalidName,
            ErrorKind::InvalidSize => Self::InvalidSize,
            ErrorKind::InvalidValue => Self::InvalidValue,
            ErrorKind::Misaligned => Self::Misaligned,
            ErrorKind::OutOfBounds => Self::OutOfBounds,
            ErrorKind::MissingUsage => Self::MissingUsage,
            ErrorKind::UnsupportedFormat => Self::UnsupportedFormat,
            ErrorKind::InvalidSampling => Self::InvalidSampling,
            ErrorKind::Compile => Self::Compile,
            ErrorKind::PtxTooNew => Self::PtxTooNew,
            ErrorKind::InvalidModule => Self::InvalidModule,
            ErrorKind::NoSuchKernel => Self::NoSuchKernel,
            ErrorKind::NoSuchVariable => Self::NoSuchVariable,
            ErrorKind::ArgumentCount => Self::ArgumentCount,
            ErrorKind::ArgumentSize => Self::ArgumentSize,
            ErrorKind::WrongType => Self::WrongType,
            ErrorKind::LaunchShape => Self::LaunchShape,
            ErrorKind::SharedMemory => Self::SharedMemory,
            ErrorKind::DamagedCache => Self::DamagedCache,
            ErrorKind::ForeignResource => Self::ForeignResource,
            ErrorKind::RouteUnavailable => Self::RouteUnavailable,
            ErrorKind::OutOfTurn => Self::OutOfTurn,
            ErrorKind::Capturing => Self::Capturing,
            ErrorKind::Forked => Self::Forked,
            ErrorKind::OutOfMemory => Self::OutOfMemory,
            ErrorKind::Timeout => Self::Timeout,
            ErrorKind::DeviceLost => Self::DeviceLost,
            ErrorKind::Driver => Self::Driver,
            ErrorKind::Window => Self::Window,
            ErrorKind::Output => Self::Output,
            _ => error.downcast_ref().map_or(Self::Other, |Misuse(status, _)| *status),
        }
    }
}

/// One of the library's texts, for a reader of C.
pub(crate) fn text_for_c(text: &str) -> CString {
    let text = NAMES.iter().fold(text.replace('\0', ""), |text, (in_rust, in_c)| text.replace(in_rust, in_c));
    CString::new(text).unwrap_or_default()
}

/// Takes the error of this thread's last call that failed, and leaves its message.
pub(crate) fn take_last_error() -> Option<Error> {
    LAST_ERROR.try_with(RefCell::take).ok().flatten()
}

/// Runs the body of a function. No panic leaves it.
pub(crate) fn status_of(body: impl FnOnce() -> Result<()>) -> CuglassStatus {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return CuglassStatus::Ok,
        Ok(Err(error)) => error,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            CuglassStatus::Internal.error(format!("cuglass has a bug: {}", text.unwrap_or("it panicked")))
        }
    };
    let status = CuglassStatus::of(&error);
    // A static object's destructor can call in after the thread's own variables are gone.
    let _ = LAST_MESSAGE.try_with(|message| message.replace(text_for_c(&error.to_string())));
    let _ = LAST_ERROR.try_with(|last| last.replace(Some(error)));
    status
}

/// What failed in this thread's last call that did, why, and what to do about it. The text is UTF-8, and lasts until
/// another call on the thread fails.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_last_error() -> *const c_char {
    LAST_MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
