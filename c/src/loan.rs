//! Lending images and buffers to CUDA code.

use std::ffi::c_void;
use std::sync::Arc;

use cuglass::bridge::{Api, Bridge};
use cuglass::cudarc::driver::CudaStream;
use cuglass::cudarc::driver::sys::{self, CUstream_st};
use cuglass::gl::OpenGl;
use cuglass::vulkan::Vulkan;
use cuglass::{CaptureStream, Error, ErrorKind, LentList, Loan, LoanList, Result};

use crate::arguments::{choice, returning, slice};
use crate::bridge::{CuglassBridge, Owner, with_bridge};
use crate::buffer::CuglassBuffer;
use crate::callback::{CuglassWork, call_work, check_given};
use crate::exclusive::Exclusive;
use crate::handles::{self, Object};
use crate::image::CuglassImage;
use crate::status::{CuglassStatus, status_of};

/// What CUDA does with a resource.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum CuglassAccess {
    ReadWrite = 0,
    ReadOnly = 1,
    /// It writes all of it, and reads none before that. What is not written becomes undefined.
    Overwrite = 2,
}

/// One resource of a loan or a capture: an image or a buffer, with the other null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CuglassUse {
    pub image: *mut CuglassImage,
    pub buffer: *mut CuglassBuffer,
    /// A `CuglassAccess`.
    pub access: u32,
}

/// Resources that CUDA holds. It gives their handles and pointers, which last until it ends.
pub struct CuglassLoan(Exclusive<State>);

impl Object for CuglassLoan {
    const NAME: &str = "loan";
}

enum State {
    /// For the length of a callback, on its thread.
    InCallback {
        uses: *const [CuglassUse],
        lent: Lent<'static>,
        capture: Option<&'static CaptureStream<'static>>,
    },
    Open {
        uses: Vec<CuglassUse>,
        bridge: Arc<CuglassBridge>,
        loan: OpenLoan,
    },
}

/// What a loan on either API gives.
pub(crate) enum Lent<'a> {
    Vulkan(LentList<'a, Vulkan>),
    OpenGl(LentList<'a, OpenGl>),
}

enum OpenLoan {
    Vulkan(Box<Loan<Vulkan, LoanList<Vulkan>>>),
    OpenGl(Box<Loan<OpenGl, LoanList<OpenGl>>>),
}

/// A graphics API that C can lend from.
pub(crate) trait Lending: Api {
    fn erase(lent: LentList<'_, Self>) -> Lent<'_>;
}

impl Lending for Vulkan {
    fn erase(lent: LentList<'_, Self>) -> Lent<'_> {
        Lent::Vulkan(lent)
    }
}

impl Lending for OpenGl {
    fn erase(lent: LentList<'_, Self>) -> Lent<'_> {
        Lent::OpenGl(lent)
    }
}

impl CuglassAccess {
    pub(crate) fn of(access: u32) -> Result<Self> {
        let all = [Self::ReadWrite, Self::ReadOnly, Self::Overwrite].map(|access| (access as u32, access));
        choice(access, &all, "CuglassAccess")
    }
}

pub(crate) fn list_of<A: Api>(uses: &[CuglassUse]) -> Result<LoanList<A>> {
    let mut list = LoanList::new();
    macro_rules! push {
        ($resource:ident, $access:expr) => {{
            match $access {
                CuglassAccess::ReadWrite => list.push($resource),
                CuglassAccess::ReadOnly => list.push($resource.read_only()),
                CuglassAccess::Overwrite => list.push($resource.overwrite()),
            };
            Ok(())
        }};
    }
    for (index, &CuglassUse { image, buffer, access }) in uses.iter().enumerate() {
        let access = CuglassAccess::of(access)?;
        match (image.is_null(), buffer.is_null()) {
            (false, true) => CuglassImage::with::<A, _>(image, |image| push!(image, access))?,
            (true, false) => CuglassBuffer::with::<A, _>(buffer, |buffer| push!(buffer, access))?,
            (true, true) => {
                return Err(CuglassStatus::InvalidHandle.error(format!("the resource of use {index} is null")));
            }
            (false, false) => {
                let problem = format!("use {index} has both an image and a buffer");
                return Err(Error::new(ErrorKind::InvalidValue, problem, "give each a use of its own"));
            }
        }
    }
    Ok(list)
}

/// Calls the user's work with a loan that lasts as long as the call.
///
/// # Safety
/// The callback is not null, and takes this `user`.
pub(crate) unsafe fn call_with_loan(
    stream: &CudaStream,
    capture: Option<&CaptureStream<'_>>,
    (uses, lent): (&[CuglassUse], Lent<'_>),
    (work, user): (CuglassWork, *mut c_void),
) -> Result<()> {
    // SAFETY: only this thread can reach the borrows, through a handle that ends before they do. None leaves a call.
    let state = unsafe {
        State::InCallback {
            uses,
            lent: std::mem::transmute::<Lent<'_>, Lent<'static>>(lent),
            capture: std::mem::transmute::<Option<&CaptureStream<'_>>, Option<&CaptureStream<'static>>>(capture),
        }
    };
    let loan = CuglassLoan(Exclusive::on_this_thread(CuglassLoan::NAME, state));
    // SAFETY: the caller vouches for the callback.
    handles::scoped(loan, |loan| unsafe { call_work(work, stream.cu_stream(), loan, user) })
}

/// The user's stream, as cudarc has streams.
///
/// # Safety
/// The stream outlives the result.
pub(crate) unsafe fn borrow_stream<A: Api>(gpu: &Bridge<A>, stream: *mut CUstream_st) -> Result<Arc<CudaStream>> {
    /// The handles up to this one stand for the default streams of whichever context is current.
    const LAST_DEFAULT: usize = 2;
    let own = gpu.stream()?;
    if stream == own.cu_stream() {
        return Ok(own.clone());
    }
    let mut context = own.context().cu_ctx();
    if stream.addr() > LAST_DEFAULT {
        // SAFETY: the caller keeps the stream alive, and the call only writes its result.
        unsafe { sys::cuStreamGetCtx(stream, &mut context) }.result()?;
    }
    if context != own.context().cu_ctx() {
        let remedy = "make it after cudaSetDevice, with the number from cuglass_bridge_device";
        return Err(Error::new(ErrorKind::ForeignResource, "the stream belongs to another CUDA context", remedy));
    }
    // SAFETY: the stream is in this context, and the caller keeps it alive.
    Ok(unsafe { own.context().wrap_borrowed_stream(stream) })
}

/// Lends `count` resources to CUDA for the work that `work` queues on `stream`, which may be the default one.
///
/// That work starts after the graphics work so far, and later graphics work starts after it, with no wait on the host.
/// The resources come back even if `work` fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_lend(
    bridge: *mut CuglassBridge,
    stream: *mut CUstream_st,
    uses: *const CuglassUse,
    count: usize,
    work: CuglassWork,
    user: *mut c_void,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers, its stream and its callback.
    status_of(|| unsafe {
        check_given(work, "work")?;
        let uses = slice(uses, count, "uses")?;
        with_bridge!(bridge, gpu => {
            let list = list_of(uses)?;
            gpu.lend_to(&borrow_stream(gpu, stream)?, list, |stream, lent| {
                call_with_loan(stream, None, (uses, Lending::erase(lent)), (work, user))
            })
        })
    })
}

/// The first half of `cuglass_lend`. Keep the stream alive until `cuglass_loan_end`. Until then, the bridge refuses
/// these resources, and goes on working with its others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_loan_begin(
    bridge: *mut CuglassBridge,
    stream: *mut CUstream_st,
    uses: *const CuglassUse,
    count: usize,
    result: *mut *mut CuglassLoan,
) -> CuglassStatus {
    /// # Safety
    /// The stream outlives the loan.
    unsafe fn begin<A: Api>(
        gpu: &mut Bridge<A>,
        stream: *mut CUstream_st,
        uses: &[CuglassUse],
    ) -> Result<Box<Loan<A, LoanList<A>>>> {
        let list = list_of(uses)?;
        // SAFETY: the caller keeps the stream alive.
        gpu.begin_loan(&unsafe { borrow_stream(gpu, stream) }?, list).map(Box::new)
    }
    const fn may_be_sent<T: Send>() {}
    const { may_be_sent::<OpenLoan>() };

    // SAFETY: the caller vouches for its pointers and its stream. An open loan may be sent, and its uses are only
    // compared.
    unsafe {
        returning(result, || {
            let uses = slice(uses, count, "uses")?.to_vec();
            let bridge = handles::get(bridge)?;
            let loan = bridge.state.with(|state| {
                let loan = match &mut state.owner {
                    Owner::OpenGl(gpu) => OpenLoan::OpenGl(begin(gpu, stream, &uses)?),
                    on_vulkan => OpenLoan::Vulkan(begin(on_vulkan.vulkan()?, stream, &uses)?),
                };
                state.open_loans += 1;
                Ok(loan)
            })?;
            Ok(handles::insert(CuglassLoan(Exclusive::new(
                CuglassLoan::NAME,
                State::Open { uses, bridge, loan },
                false,
            ))))
        })
    }
}

/// Gives the resources of `cuglass_loan_begin` back. Later graphics work starts after the work so far on the stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_loan_end(loan: *mut CuglassLoan) -> CuglassStatus {
    status_of(|| {
        let object = handles::get(loan)?;
        let bridge = object.0.with(|state| match state {
            State::Open { bridge, .. } => Ok(bridge.clone()),
            State::InCallback { .. } => {
                Err(Error::new(ErrorKind::OutOfTurn, "this loan is a callback's", "return from that to end it"))
            }
        })?;
        // If the bridge cannot be had, the loan stays open.
        bridge.state.with(|state| {
            let State::Open { loan: open, .. } = object.0.take_if(|_| Ok(()))? else { unreachable!("it was open") };
            handles::remove(loan)?;
            state.open_loans -= 1;
            match (open, &mut state.owner) {
                (OpenLoan::OpenGl(open), Owner::OpenGl(gpu)) => gpu.end_loan(*open),
                (OpenLoan::Vulkan(open), on_vulkan) => on_vulkan.vulkan()?.end_loan(*open),
                _ => unreachable!("a loan keeps the bridge that began it"),
            }
        })
    })
}

/// Calls `work` with what a loan gives, and with the index of a resource in that.
pub(crate) fn with_resource<T: Object, R>(
    loan: *const CuglassLoan,
    resource: *const T,
    work: impl FnOnce(&Lent<'_>, usize) -> Result<R>,
) -> Result<R> {
    handles::get(resource)?;
    let index_in = |uses: &[CuglassUse]| {
        let index = uses.iter().position(|used| [used.image.addr(), used.buffer.addr()].contains(&resource.addr()));
        let problem = || format!("the {} is not in this loan", T::NAME);
        index.ok_or_else(|| Error::new(ErrorKind::InvalidValue, problem(), "list it among the uses"))
    };
    handles::get(loan)?.0.with(|state| match state {
        // SAFETY: the uses outlive the callback.
        State::InCallback { uses, lent, .. } => work(lent, index_in(unsafe { &**uses })?),
        State::Open { uses, loan: OpenLoan::Vulkan(loan), .. } => work(&Lent::Vulkan(loan.lent()?), index_in(uses)?),
        State::Open { uses, loan: OpenLoan::OpenGl(loan), .. } => work(&Lent::OpenGl(loan.lent()?), index_in(uses)?),
    })
}

pub(crate) fn with_capture<R>(
    loan: *const CuglassLoan,
    work: impl FnOnce(&CaptureStream<'_>) -> Result<R>,
) -> Result<R> {
    handles::get(loan)?.0.with(|state| match state {
        State::InCallback { capture: Some(capture), .. } => work(capture),
        _ => Err(Error::new(ErrorKind::OutOfTurn, "only a capture has scratch memory", "use CUDA's own in a loan")),
    })
}
