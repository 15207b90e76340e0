//! Passes: kernels and captured host code, in order with the graphics work.

use std::ffi::{c_char, c_void};

use cuglass::bridge::{Api, Pass};
use cuglass::gl::OpenGl;
use cuglass::vulkan::Vulkan;
use cuglass::{ArgList, Error, ErrorKind, LaunchConfig, Report, Result};

use crate::arguments::{reference, slice, text};
use crate::bridge::{CuglassBridge, CuglassReport, Owner, with_bridge};
use crate::buffer::CuglassBuffer;
use crate::callback::{CuglassBuild, CuglassWork, call_build, check_given};
use crate::exclusive::Exclusive;
use crate::handles::{self, Object};
use crate::image::{CuglassImage, CuglassSampling};
use crate::kernel::{CuglassKernel, CuglassModule};
use crate::loan::{CuglassAccess, CuglassUse, Lending, call_with_loan, list_of};
use crate::status::{CuglassStatus, status_of};

/// What stands between `<<<` and `>>>`. Each dimension is at least 1.
#[repr(C)]
pub struct CuglassLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
}

/// One argument of a kernel. Set exactly one of `value`, `image` and `buffer`, and leave what does not apply at zero.
#[repr(C)]
pub struct CuglassArg {
    /// `size` bytes, to pass by value.
    pub value: *const c_void,
    pub size: usize,
    /// An image: as a texture if `sampling` is given, and otherwise as a surface on `level`.
    pub image: *mut CuglassImage,
    pub sampling: *const CuglassSampling,
    pub level: u32,
    /// A buffer, as a pointer `offset` bytes into it.
    pub buffer: *mut CuglassBuffer,
    pub offset: usize,
    /// A `CuglassAccess`, for a buffer or a surface.
    pub access: u32,
}

/// A sequence of kernels, each of which sees all that the earlier ones wrote.
pub struct CuglassPass(Exclusive<AnyPass<'static>>);

impl Object for CuglassPass {
    const NAME: &str = "pass";
}

pub(crate) enum AnyPass<'a> {
    Vulkan(*mut Pass<'a, Vulkan>),
    OpenGl(*mut Pass<'a, OpenGl>),
}

/// Evaluates an expression with the pass that a handle stands for. It needs an `unsafe` block: the pass is alive, since
/// its handle is, and `Exclusive` lets one call at a time have it.
macro_rules! with_pass {
    ($handle:expr, $pass:ident => $body:expr) => {
        handles::get($handle)?.0.with(|pass| match *pass {
            AnyPass::Vulkan(pass) => {
                let $pass = &mut *pass;
                $body
            }
            AnyPass::OpenGl(pass) => {
                let $pass = &mut *pass;
                $body
            }
        })
    };
}

/// Calls the user's `build` with a pass that lasts as long as the call.
///
/// # Safety
/// The pass is not otherwise used meanwhile. The callback is not null, and takes this `user`.
pub(crate) unsafe fn call_with_pass(pass: AnyPass<'_>, build: CuglassBuild, user: *mut c_void) -> Result<()> {
    // SAFETY: only this thread can reach the pass, through a handle that ends before it does.
    let pass = unsafe { std::mem::transmute::<AnyPass<'_>, AnyPass<'static>>(pass) };
    let pass = CuglassPass(Exclusive::on_this_thread(CuglassPass::NAME, pass));
    // SAFETY: the caller vouches for the callback.
    handles::scoped(pass, |pass| unsafe { call_build(build, pass, user) })
}

/// # Safety
/// The pointer is null, or can be written.
unsafe fn give_report(report: Report, to: *mut CuglassReport) {
    if !to.is_null() {
        // SAFETY: the caller vouches for a pointer that is not null.
        unsafe { to.write(report.into()) };
    }
}

/// # Safety
/// The argument's pointers are null or valid.
unsafe fn push_argument<A: Api>(list: &mut ArgList<A>, index: usize, argument: &CuglassArg) -> Result<()> {
    let &CuglassArg { value, size, image, sampling, level, buffer, offset, access } = argument;
    let access = CuglassAccess::of(access)?;
    match [value.is_null(), image.is_null(), buffer.is_null()] {
        [false, true, true] => {
            // SAFETY: the caller vouches for the pointer.
            list.push_bytes(unsafe { slice(value.cast(), size, "value") }?);
            Ok(())
        }
        [true, false, true] => CuglassImage::with::<A, _>(image, |image| {
            // SAFETY: the caller vouches for the pointer.
            match (unsafe { sampling.as_ref() }, level, access) {
                (Some(sampling), ..) => list.push(image.texture(sampling.to_rust()?)),
                (None, 0, CuglassAccess::Overwrite) => list.push(image.overwrite()),
                (None, ..) => list.push(image.surface(level)),
            };
            Ok(())
        }),
        [true, true, false] => CuglassBuffer::with::<A, _>(buffer, |buffer| {
            match (offset, access) {
                (_, CuglassAccess::ReadOnly) => list.push(buffer.range(offset..)),
                (0, CuglassAccess::Overwrite) => list.push(buffer.overwrite()),
                _ => list.push(buffer.range(offset..).writable()),
            };
            Ok(())
        }),
        _ => {
            let problem = format!("argument {} is not exactly one of a value, an image and a buffer", index + 1);
            Err(Error::new(ErrorKind::InvalidValue, problem, "set one, and leave the others null"))
        }
    }
}

/// # Safety
/// The callback takes this `user`, and keeps the promises of a capture.
unsafe fn capture<A: Lending>(
    pass: &mut Pass<'_, A>,
    uses: &[CuglassUse],
    work: CuglassWork,
    user: *mut c_void,
) -> Result<()> {
    check_given(work, "work")?;
    let key = work.map_or(0, |work| work as usize) as u64;
    // SAFETY: the caller vouches for the callback.
    unsafe {
        pass.capture_keyed(key, list_of(uses)?, |stream, lent| {
            call_with_loan(stream, Some(stream), (uses, A::erase(lent)), (work, user))
        })
    }
}

/// Runs the pass that `build` makes, after the graphics work so far and before later graphics work. Each step is
/// recorded if it can be, and lent if not. `report` may be null.
///
/// Nothing runs until `build` has returned, and nothing at all if it fails, unless a capture in it has been lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_launch(
    bridge: *mut CuglassBridge,
    build: CuglassBuild,
    user: *mut c_void,
    report: *mut CuglassReport,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its callback and its pointer.
    status_of(|| unsafe {
        check_given(build, "build")?;
        let launched = handles::get(bridge)?.state.with(|state| match &mut state.owner {
            Owner::OpenGl(gpu) => gpu.launch(|pass| call_with_pass(AnyPass::OpenGl(pass), build, user)),
            on_vulkan => on_vulkan.vulkan()?.launch(|pass| call_with_pass(AnyPass::Vulkan(pass), build, user)),
        });
        launched.map(|launched| give_report(launched, report))
    })
}

/// Checks a launch with `count` arguments, and adds it to a pass. The kernel must end, stay within its buffers, and reach
/// no memory or texture that is not among its arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_pass_run(
    pass: *mut CuglassPass,
    kernel: *mut CuglassKernel,
    launch: *const CuglassLaunch,
    args: *const CuglassArg,
    count: usize,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its kernel.
    status_of(|| unsafe {
        let &CuglassLaunch { grid, block, shared_bytes } = reference(launch, "launch")?;
        let config = LaunchConfig { grid_dim: grid.into(), block_dim: block.into(), shared_mem_bytes: shared_bytes };
        let args = slice(args, count, "args")?;
        with_pass!(pass, pass => {
            let kernel = CuglassKernel::get(kernel)?;
            let mut list = ArgList::new();
            args.iter().enumerate().try_for_each(|(index, argument)| push_argument(&mut list, index, argument))?;
            pass.run(&kernel, config, &list)
        })
    })
}

/// Writes `size` bytes at an offset in a module's `__constant__` or `__device__` variable, for the later steps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_pass_set(
    pass: *mut CuglassPass,
    module: *mut CuglassModule,
    name: *const c_char,
    offset: usize,
    bytes: *const c_void,
    size: usize,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    status_of(|| unsafe {
        let name = text(name, "name")?;
        let bytes = slice(bytes.cast::<u8>(), size, "bytes")?;
        with_pass!(pass, pass => pass.set_range(&CuglassModule::get(module)?.variable(name)?, offset, bytes))
    })
}

/// Adds ordinary host code to a pass: whatever `work` queues on the stream that it is given, with `count` resources.
///
/// `work` is first called under CUDA's stream capture, in which nothing runs, and its kernels, memsets and copies are
/// recorded. If any is in doubt, `work` is CALLED AGAIN, in a loan, and the report says why. That loan happens at once,
/// after the steps so far. Later calls with the same `work` are lent with no attempt, and try again now and then.
///
/// - Queue all the work on the given stream, on streams that fork from it and join it again, or on a default stream.
///   Work on any other would run at once, in no order with the graphics work.
/// - A pointer that a kernel finds anywhere but aligned in its arguments must point into one of the resources.
/// - In an attempt, a call that allocates or synchronises fails. `work` must not exit then, nor count its set-up as done,
///   and should take the error with `cudaGetLastError` before it returns.
/// - During an attempt, another thread's use of the legacy default stream fails, as does its `cudaDeviceSynchronize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_pass_capture(
    pass: *mut CuglassPass,
    uses: *const CuglassUse,
    count: usize,
    work: CuglassWork,
    user: *mut c_void,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer and its callback.
    status_of(|| unsafe {
        let uses = slice(uses, count, "uses")?;
        with_pass!(pass, pass => capture(pass, uses, work, user))
    })
}

/// `cuglass_launch` of a pass that has one `cuglass_pass_capture`. `report` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_capture(
    bridge: *mut CuglassBridge,
    uses: *const CuglassUse,
    count: usize,
    work: CuglassWork,
    user: *mut c_void,
    report: *mut CuglassReport,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its callback.
    status_of(|| unsafe {
        let uses = slice(uses, count, "uses")?;
        let launched = with_bridge!(bridge, gpu => gpu.launch(|pass| capture(pass, uses, work, user)));
        launched.map(|launched| give_report(launched, report))
    })
}
