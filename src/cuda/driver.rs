//! Finding the CUDA driver, and turning its results into errors.
//!
//! cudarc panics when the library or a symbol is missing. [`load`] rules both out first: it opens the
//! library itself and insists on a version that has every function that cuglass calls.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUfunction, CUgraph, CUgraphNode, CUmodule, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use libloading::Library;

use super::capture::CAPTURE;
use super::context::Restore;
use super::graph::{AttributeValue, KernelNodeParams};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::platform::Platform;

/// CUDA 12.4, the first to report the sizes of a kernel's parameters.
const OLDEST: i32 = 12040;

/// Calls a driver function of cudarc's, with an error that names it. Needs an `unsafe` block.
macro_rules! cu {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}

/// Like [`cu!`] for a function whose first parameter receives its result, which is returned.
macro_rules! cu_get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::uninit();
        $crate::cuda::driver::cu!($function(out.as_mut_ptr(), $($argument),*)).map(|()| out.assume_init())
    }};
}

pub(crate) use cu;
pub(crate) use cu_get;

pub(crate) fn check(call: &str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(call, result)) }
}

/// Whether the work that a query asked about is complete.
pub(super) fn check_ready(call: &str, result: CUresult) -> Result<bool> {
    if result == CUresult::CUDA_ERROR_NOT_READY { Ok(false) } else { check(call, result).map(|()| true) }
}

pub(crate) fn failure(call: &str, result: CUresult) -> Error {
    use CUresult::*;
    let (kind, remedy) = match result {
        CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, "drop resources that are not in use, or ask for less"),
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_LAUNCH_FAILED => {
            (ErrorKind::DeviceLost, "a kernel faulted: restart the program under compute-sanitizer to find it")
        }
        CUDA_ERROR_LAUNCH_TIMEOUT => (
            ErrorKind::DeviceLost,
            "the display's watchdog stops a kernel after about two seconds: restart the program, and split the work \
             into shorter launches or run it on a GPU that drives no display",
        ),
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED | CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => (ErrorKind::Capturing, CAPTURE),
        _ => (ErrorKind::Driver, "`cuglass doctor` shows what this machine supports"),
    };
    Error::new(kind, format!("{call} failed with {result:?}"), remedy)
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        failure("a CUDA call", error.0)
    }
}

/// The functions that cudarc declares only when it is built for CUDA 12.4 or later, or in a form that depends on the
/// version.
pub(crate) struct Driver {
    pub function_count: unsafe extern "system" fn(*mut c_uint, CUmodule) -> CUresult,
    pub enumerate_functions: unsafe extern "system" fn(*mut CUfunction, c_uint, CUmodule) -> CUresult,
    pub function_name: unsafe extern "system" fn(*mut *const c_char, CUfunction) -> CUresult,
    pub param_info: unsafe extern "system" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult,
    pub kernel_function: unsafe extern "system" fn(*mut CUfunction, *mut c_void) -> CUresult,
    pub graph_edges: unsafe extern "system" fn(CUgraph, *mut usize, *mut usize, *mut u64, *mut usize) -> CUresult,
    pub kernel_node_params: unsafe extern "system" fn(CUgraphNode, *mut KernelNodeParams) -> CUresult,
    pub kernel_node_attribute: unsafe extern "system" fn(CUgraphNode, u32, *mut AttributeValue) -> CUresult,
    version: i32,
    #[cfg_attr(not(feature = "gl"), expect(dead_code, reason = "without OpenGL, it only keeps the driver loaded"))]
    pub library: Library,
}

/// Looks a function up.
///
/// # Safety
/// `F` is the function's type, and the library outlives every call of it.
pub(crate) unsafe fn symbol<F: Copy>(library: &Library, name: &str, kind: ErrorKind) -> Result<F> {
    // SAFETY: the caller vouches for the type.
    let found = unsafe { library.get::<F>(name) };
    found
        .map(|function| *function)
        .map_err(|_| Error::new(kind, format!("the library lacks {name}"), "install a newer one"))
}

/// Opens and initialises the driver, once.
pub(crate) fn load() -> Result<&'static Driver> {
    static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
    DRIVER.get_or_init(open).as_ref().map_err(Error::clone)
}

fn out_of_addresses(cause: &str) -> Error {
    error!(OutOfMemory, "CUDA cannot reserve the address space that it starts with: {cause}";
        "lift the limit on virtual memory (`ulimit -v unlimited`); CUDA reserves many GiB of addresses, and uses few")
}

fn open() -> Result<Driver> {
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: NVIDIA's driver library has no initialiser with preconditions.
    let library = unsafe { Library::new(name) }.map_err(|cause| {
        // The loader's own words tell a missing file from one that could not be mapped.
        let detail = std::error::Error::source(&cause).map(ToString::to_string).unwrap_or_default();
        match detail.contains("failed to map") {
            true => out_of_addresses(&detail),
            false => error!(NoDriver, "the CUDA driver ({name}) was not found"; "{}", Platform::detect().cuda_remedy()),
        }
    })?;
    // SAFETY: every driver has this function, which only writes its result.
    let version = unsafe { cu_get!(cuDriverGetVersion()) }.map_err(|cause| {
        error!(NoDriver, "the CUDA driver does not answer: {}", cause.problem();
            "take the toolkit's `stubs` folder off the library path")
    })?;
    ensure!(version >= OLDEST, NoDriver,
        "the driver supports CUDA {}.{}, and cuglass needs 12.4", version / 1000, version % 1000 / 10;
        "install NVIDIA driver 550 or later");
    // SAFETY: the flags must be 0.
    unsafe { cu!(cuInit(0)) }.map_err(|cause| match cause.kind() {
        ErrorKind::OutOfMemory => out_of_addresses(cause.problem()),
        _ => error!(NoDevice, "CUDA finds no GPU that it can use: {}", cause.problem();
            "check CUDA_VISIBLE_DEVICES, and {}", Platform::detect().cuda_remedy()),
    })?;
    // SAFETY: the fields have the types in cuda.h, and the library is kept beside them.
    unsafe {
        Ok(Driver {
            function_count: symbol(&library, "cuModuleGetFunctionCount", ErrorKind::NoDriver)?,
            enumerate_functions: symbol(&library, "cuModuleEnumerateFunctions", ErrorKind::NoDriver)?,
            function_name: symbol(&library, "cuFuncGetName", ErrorKind::NoDriver)?,
            param_info: symbol(&library, "cuFuncGetParamInfo", ErrorKind::NoDriver)?,
            kernel_function: symbol(&library, "cuKernelGetFunction", ErrorKind::NoDriver)?,
            graph_edges: symbol(&library, "cuGraphGetEdges_v2", ErrorKind::NoDriver)?,
            kernel_node_params: symbol(&library, "cuGraphKernelNodeGetParams_v2", ErrorKind::NoDriver)?,
            kernel_node_attribute: symbol(&library, "cuGraphKernelNodeGetAttribute", ErrorKind::NoDriver)?,
            version,
            library,
        })
    }
}

/// The newest CUDA version that the driver supports, as major and minor.
pub fn driver_version() -> Result<(u32, u32)> {
    let version = load()?.version as u32;
    Ok((version / 1000, version % 1000 / 10))
}

/// A GPU as CUDA sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Its number in CUDA.
    pub ordinal: usize,
    /// Its product name.
    pub name: String,
    /// The identity that it also has in Vulkan.
    pub uuid: [u8; 16],
    /// Its compute capability, as 90 for 9.0.
    pub architecture: u32,
}

/// Lists the GPUs that CUDA can use.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    load()?;
    // SAFETY: the driver is initialised, and the call only writes its result.
    let count = unsafe { cu_get!(cuDeviceGetCount()) }?;
    (0..count as usize).map(DeviceInfo::of).collect()
}

/// The number of the CUDA device whose memory is at this address.
pub fn device_of(address: sys::CUdeviceptr) -> Result<usize> {
    load()?;
    let mut ordinal: c_int = -1;
    let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    // SAFETY: the call takes any address, and writes one integer for this attribute.
    let asked = unsafe { cu!(cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address)) };
    ensure!(asked.is_ok() && ordinal >= 0, ForeignResource, "CUDA has no memory at address {address:#x}";
        "pass memory that CUDA has allocated, and that has not been freed");
    Ok(ordinal as usize)
}

/// Reads a property of a device that the loaded driver gave out.
pub(crate) fn attribute(device: sys::CUdevice, which: sys::CUdevice_attribute) -> Result<u32> {
    // SAFETY: the call checks both arguments and only writes its result.
    unsafe { cu_get!(cuDeviceGetAttribute(which, device)) }.map(c_int::cast_unsigned)
}

impl DeviceInfo {
    pub(crate) fn of(ordinal: usize) -> Result<Self> {
        use sys::CUdevice_attribute::*;
        load()?;
        let mut name = [0u8; 256];
        // SAFETY: the driver checks the ordinal, and writes no more of the name than it is given room for.
        let (device, uuid) = unsafe {
            let device = cu_get!(cuDeviceGet(ordinal as c_int))?;
            cu!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device))?;
            (device, cu_get!(cuDeviceGetUuid_v2(device))?)
        };
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            uuid: bytemuck::cast(uuid.bytes),
            architecture: attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        })
    }

    /// Makes a stream in the device's primary context, which the CUDA runtime and PyTorch also use.
    /// The thread's current context stays as it was, and no other stream is waited for.
    pub fn new_stream(&self) -> Result<Arc<CudaStream>> {
        load()?;
        let _restore = Restore::current()?;
        let context = CudaContext::new(self.ordinal)?;
        // While it tracks events, cudarc waits for the whole context before it makes its first stream.
        // SAFETY: the wait is for slices that were made before the stream, and this `CudaContext` has made none.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        // SAFETY: there are still no slices, so all of them will be tracked.
        unsafe { context.enable_event_tracking() };
        Ok(stream)
    }
}

#[test]
fn the_watchdog_is_not_reported_as_a_kernels_fault() {
    let error = check("cuStreamQuery", CUresult::CUDA_ERROR_LAUNCH_TIMEOUT).unwrap_err();
    assert!(error.kind() == ErrorKind::DeviceLost && error.remedy().contains("watchdog"), "{error}");
}
