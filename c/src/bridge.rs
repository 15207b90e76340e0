//! Bridges: their options, opening and closing them, and their reports.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::time::Duration;

use cuglass::cudarc::driver::sys::CUstream_st;
use cuglass::viewer::Viewer;
use cuglass::{Error, ErrorKind, Report, Result, Route, gl, vulkan};
use parking_lot::Mutex;

use crate::arguments::{choice, returning};
use crate::exclusive::Exclusive;
use crate::exit;
use crate::handles::{self, Object};
use crate::status::{CuglassStatus, status_of, text_for_c};

/// How kernels reach graphics memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum CuglassRoute {
    /// In options: the fastest that can be taken.
    Any = 0,
    /// In a Vulkan command buffer, with no switch between contexts.
    Recorded = 1,
    /// On a CUDA stream, in shared memory.
    Lent = 2,
    /// On a CUDA stream, in a copy that travels through host memory.
    Staged = 3,
}

/// The slowest route that a launch took, and why.
#[repr(C)]
pub struct CuglassReport {
    pub route: CuglassRoute,
    /// It lasts until this thread is given another report.
    pub reason: *const c_char,
}

/// Settings for a bridge. Zero is the default of each, and a null pointer stands for all the defaults.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CuglassOptions {
    /// A `CuglassRoute` to pin. With none, the variable `CUGLASS_ROUTE` may pin one.
    pub route: u32,
    /// Allows the staged route where the two APIs cannot share memory.
    pub allow_staged: bool,
    /// Leaves CUDA alone. Images, buffers, copies and the viewer work, and whatever needs CUDA is an error.
    /// `cuglass_open` then uses no other option.
    pub without_cuda: bool,
    /// Whether `cuglass_open` takes `device`, in place of the first GPU that both APIs can use.
    pub has_device: bool,
    /// The number of a CUDA device, as `cudaSetDevice` takes it.
    pub device: u32,
    /// The longest that the host waits for the GPU. By default, a minute.
    pub timeout_seconds: f64,
}

/// Joins a Vulkan queue or an OpenGL context to the primary context of a CUDA device, which the CUDA runtime uses too.
pub struct CuglassBridge {
    pub(crate) state: Exclusive<State>,
}

impl Object for CuglassBridge {
    const NAME: &str = "bridge";
}

pub(crate) struct State {
    pub owner: Owner,
    pub open_loans: usize,
}

/// What holds the Rust bridge.
pub(crate) enum Owner {
    Vulkan(Box<vulkan::Bridge>),
    OpenGl(Box<gl::Bridge>),
    Viewer(Box<Viewer>),
}

/// Evaluates an expression with an `Owner`'s bridge, whichever API that is for.
macro_rules! on_bridge {
    ($owner:expr, $gpu:ident => $body:expr) => {
        match $owner {
            $crate::bridge::Owner::OpenGl($gpu) => {
                let $gpu = &mut **$gpu;
                $body
            }
            on_vulkan => {
                let $gpu = on_vulkan.vulkan()?;
                $body
            }
        }
    };
}

/// Evaluates an expression with the bridge that a handle stands for.
macro_rules! with_bridge {
    ($handle:expr, $gpu:ident => $body:expr) => {
        $crate::handles::get($handle)?.state.with(|state| $crate::bridge::on_bridge!(&mut state.owner, $gpu => $body))
    };
}

pub(crate) use {on_bridge, with_bridge};

pub(crate) fn other_api(what: &str) -> Error {
    let problem = format!("the {what} is for the other graphics API");
    Error::new(ErrorKind::ForeignResource, problem, "use Vulkan's calls and resources with a Vulkan bridge alone")
}

impl Owner {
    pub fn vulkan(&mut self) -> Result<&mut vulkan::Bridge> {
        match self {
            Self::Vulkan(gpu) => Ok(gpu),
            Self::Viewer(viewer) => Ok(viewer.gpu()),
            Self::OpenGl(_) => Err(other_api("bridge")),
        }
    }
}

impl CuglassBridge {
    pub(crate) fn new(owner: Owner) -> Arc<Self> {
        const fn may_be_sent<T: Send>() {}
        const { may_be_sent::<vulkan::Bridge>() };
        let stays = !matches!(owner, Owner::Vulkan(_));
        // SAFETY: only a Vulkan bridge leaves its thread.
        Arc::new(Self { state: unsafe { Exclusive::new(Self::NAME, State { owner, open_loans: 0 }, stays) } })
    }

    /// Takes the Rust bridge out, unless a loan still needs it or `check` objects.
    pub(crate) fn close(&self, check: impl FnOnce(&Owner) -> Result<()>) -> Result<Owner> {
        let closed = self.state.take_if(|State { owner, open_loans }| match open_loans {
            0 => check(owner),
            _ => Err(Error::new(ErrorKind::OutOfTurn, "the bridge has an open loan", "end it first, with `end_loan`")),
        });
        closed.map(|state| state.owner)
    }
}

/// An image, a buffer or a kernel of either API.
pub(crate) struct OfEitherApi(Mutex<Box<dyn Any + Send>>);

impl OfEitherApi {
    pub fn new(value: impl Any + Send) -> Self {
        Self(Mutex::new(Box::new(value)))
    }

    /// `what` names the value, in the error for one of the other API.
    pub fn with<T: Any, R>(&self, what: &str, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.0.lock().downcast_mut().ok_or_else(|| other_api(what))?)
    }
}

impl CuglassOptions {
    /// # Safety
    /// The pointer is null or valid.
    pub(crate) unsafe fn read(options: *const Self) -> Self {
        crate::logger::install();
        // SAFETY: the caller vouches for a pointer that is not null.
        unsafe { options.as_ref() }.copied().unwrap_or_default()
    }

    pub(crate) fn for_vulkan(&self) -> Result<vulkan::Options> {
        let routes = [
            (CuglassRoute::Any as u32, None),
            (CuglassRoute::Recorded as u32, Some(Route::Recorded)),
            (CuglassRoute::Lent as u32, Some(Route::Lent)),
            (CuglassRoute::Staged as u32, Some(Route::Staged)),
        ];
        let timeout = Duration::try_from_secs_f64(self.timeout_seconds).map_err(|_| {
            let problem = format!("a timeout cannot be {} seconds", self.timeout_seconds);
            Error::new(ErrorKind::InvalidValue, problem, "give a positive number, or 0 for the default")
        })?;
        let usual = vulkan::Options::default();
        Ok(vulkan::Options {
            route: choice(self.route, &routes, "CuglassRoute")?,
            allow_staged: self.allow_staged,
            device: self.has_device.then_some(self.device as usize),
            timeout: if timeout.is_zero() { usual.timeout } else { timeout },
            ..usual
        })
    }

    pub(crate) fn open_headless(&self) -> Result<vulkan::Bridge> {
        let options = self.for_vulkan()?;
        let opened = match self.without_cuda {
            true => vulkan::Bridge::headless_without_cuda(None),
            false => vulkan::Bridge::headless_with(options),
        };
        opened.inspect(|_| exit::register_handler())
    }
}

impl From<Report> for CuglassReport {
    fn from(Report { route, reason, .. }: Report) -> Self {
        // Reasons seldom change from frame to frame, so the last one's text is kept.
        thread_local!(static LAST: RefCell<Option<(cuglass::Reason, CString)>> = const { RefCell::new(None) });
        let keep = |last: &RefCell<Option<(_, CString)>>| {
            let last = &mut *last.borrow_mut();
            last.take_if(|(known, _)| *known != reason);
            last.get_or_insert_with(|| (reason.clone(), text_for_c(&reason.to_string()))).1.as_ptr()
        };
        let route = match route {
            Route::Recorded => CuglassRoute::Recorded,
            Route::Lent => CuglassRoute::Lent,
            _ => CuglassRoute::Staged,
        };
        Self { route, reason: LAST.try_with(keep).unwrap_or(c"".as_ptr()) }
    }
}

/// Opens a GPU with a Vulkan device of the library's own. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_open(
    options: *const CuglassOptions,
    result: *mut *mut CuglassBridge,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let gpu = CuglassOptions::read(options).open_headless()?;
            Ok(handles::insert(CuglassBridge::new(Owner::Vulkan(gpu.into()))))
        })
    }
}

/// Waits for the graphics work, and closes a bridge. What it made may outlive it. One with an open loan is refused.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_bridge_destroy(bridge: *mut CuglassBridge) -> CuglassStatus {
    let is_not_a_viewers = |owner: &Owner| match owner {
        Owner::Viewer(_) => Err(Error::new(ErrorKind::InvalidValue, "the bridge is a viewer's", "destroy the viewer")),
        _ => Ok(()),
    };
    exit::destroying(bridge, || {
        handles::get(bridge)?.close(is_not_a_viewers).and_then(|_| handles::remove(bridge)).map(drop)
    })
}

/// The route of kernels that need nothing that only CUDA provides, and why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_bridge_report(
    bridge: *mut CuglassBridge,
    result: *mut CuglassReport,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_bridge!(bridge, gpu => gpu.report().map(Into::into))) }
}

/// The number of the bridge's CUDA device, for `cudaSetDevice`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_bridge_device(bridge: *mut CuglassBridge, result: *mut i32) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_bridge!(bridge, gpu => Ok(gpu.cuda_device()?.ordinal as i32))) }
}

/// The bridge's own stream, which is the quickest to lend to. The bridge owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_bridge_stream(
    bridge: *mut CuglassBridge,
    result: *mut *mut CUstream_st,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_bridge!(bridge, gpu => Ok(gpu.stream()?.cu_stream()))) }
}

/// Waits for the graphics work, and for the work of loans that have ended.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_wait(bridge: *mut CuglassBridge) -> CuglassStatus {
    status_of(|| with_bridge!(bridge, gpu => gpu.wait()))
}

/// Waits for the graphics work and for every CUDA stream, and frees all that has been destroyed or is kept in reserve.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_trim(bridge: *mut CuglassBridge) -> CuglassStatus {
    status_of(|| with_bridge!(bridge, gpu => gpu.trim()))
}
