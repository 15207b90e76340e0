//! The error type.

mod helpers;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::helpers::{ensure, error, finally, retry};

/// The result of a cuglass call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The CUDA driver or the Vulkan loader is missing or too old.
    NoDriver,
    /// NVRTC is not installed.
    NoCompiler,
    /// There is no GPU that both APIs can use.
    NoDevice,
    /// The Vulkan device or OpenGL context lacks a version, extension or feature that the call needs.
    MissingRequirement,
    /// No OpenGL context is current, or not the bridge's.
    NoContext,
    /// An OpenGL or wgpu object does not exist, or no longer has the storage that the bridge was given.
    InvalidName,
    /// A size is zero, past a limit, or unlike the size it must match.
    InvalidSize,
    /// A setting, a range of values or an environment variable holds a value that it cannot have.
    InvalidValue,
    /// An address, offset, pitch or region is not on the boundary that it must be on.
    Misaligned,
    /// A level, region or range lies outside its resource.
    OutOfBounds,
    /// A resource was made or adopted without a usage, flag or memory that the call needs.
    MissingUsage,
    /// A format cannot be shared, or not in this shape or for this use.
    UnsupportedFormat,
    /// A [`Sampling`](crate::Sampling) is out of range or does not suit the image.
    InvalidSampling,
    /// CUDA C++ or PTX did not compile. The message holds the compiler's log.
    Compile,
    /// The PTX was made by a toolkit newer than the driver.
    PtxTooNew,
    /// The bytes are not PTX, a cubin or a fatbin for this GPU.
    InvalidModule,
    /// The name picks none of the module's kernels, or several.
    NoSuchKernel,
    /// The name picks none of the module's variables, or several.
    NoSuchVariable,
    /// A kernel was given too many or too few arguments.
    ArgumentCount,
    /// An argument's size differs from its parameter's.
    ArgumentSize,
    /// An argument or a variable has another type in the kernel than in Rust.
    WrongType,
    /// A member does not fit in its struct.
    InvalidMember,
    /// A grid or block is empty or past a limit.
    LaunchShape,
    /// A launch asks for more shared memory than the GPU has.
    SharedMemory,
    /// A file in the module cache was damaged.
    DamagedCache,
    /// A resource or kernel belongs to another bridge or device.
    ForeignResource,
    /// A ticket is damaged, is from another version, or is for another kind of resource.
    InvalidTicket,
    /// The route in use, or the one that is pinned, cannot do what was asked.
    RouteUnavailable,
    /// The call came at the wrong moment: its resource is lent, its ring is full or empty, or its viewer has no frame.
    OutOfTurn,
    /// The stream is capturing a CUDA graph.
    Capturing,
    /// The process is a fork of one that had opened the GPU.
    Forked,
    /// GPU or host memory is exhausted.
    OutOfMemory,
    /// The GPU did not finish within the time limit.
    Timeout,
    /// The GPU faulted or was removed.
    DeviceLost,
    /// A driver call failed for another reason.
    Driver,
    /// A window cannot be opened or presented to.
    Window,
    /// A picture or video cannot be written.
    Output,
    /// An error from outside cuglass, wrapped by [`Error::other`].
    Other,
}

/// What failed, why, and what to do about it.
///
/// `Debug` prints the same text as `Display`, so an error returned from `main` is readable.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    problem: String,
    remedy: String,
    wrapped: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of this kind, with what failed and why, and what to do about it.
    #[cold]
    pub fn new(kind: ErrorKind, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, problem: problem.into(), remedy: remedy.into(), wrapped: None }))
    }

    /// Wraps another library's error, so that a `lend` or `launch` closure can return it.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let wrapped = error.into();
        let problem = wrapped.to_string();
        Self(Arc::new(Inner { kind: ErrorKind::Other, problem, remedy: String::new(), wrapped: Some(wrapped) }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What failed and why.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What to do about it. Empty when cuglass has no advice.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }

    /// The error given to [`Error::other`], if it has type `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.wrapped.as_ref()?.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.problem())?;
        match self.remedy() {
            "" => Ok(()),
            remedy => write!(f, "\nhelp: {remedy}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.wrapped.as_ref()?.source()
    }
}
