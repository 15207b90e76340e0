//! Giving code to the CUDA driver, and asking it what the code holds.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUjit_option, CUresult};

use super::compile::LINK_DEVICE_RUNTIME;
use super::function::{Function, Limits};
use crate::cuda::driver::{self, check};
use crate::cuda::{Context, Owned};
use crate::error::{Result, error};

/// # Safety
/// The context is current, and `image` is a C string or a whole binary.
pub(super) unsafe fn load(context: &Arc<Context>, image: *const c_void, name: &str) -> Result<Owned<sys::CUmodule>> {
    let mut log = vec![0u8; 16 << 10];
    let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
    let mut module = std::ptr::null_mut();
    // SAFETY: the log is as long as stated, and the caller vouches for the image.
    let result = unsafe { sys::cuModuleLoadDataEx(&mut module, image, 2, options.as_mut_ptr(), values.as_mut_ptr()) };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    let log = log.trim_end();
    let architecture = context.device.architecture;
    match result {
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            let (major, minor) = driver::driver_version()?;
            Err(error!(PtxTooNew, "the PTX of {name} is newer than the driver:\n{log}";
                "compile it with CUDA {major}.{minor} or older, or update the driver"))
        }
        CUresult::CUDA_ERROR_INVALID_PTX => {
            Err(error!(Compile, "the PTX of {name} does not compile:\n{log}"; "{}", remedy_for(log, architecture)))
        }
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUresult::CUDA_ERROR_INVALID_IMAGE
        | CUresult::CUDA_ERROR_INVALID_SOURCE => {
            Err(error!(InvalidModule, "{name} has no code that {} can run ({result:?})\n{log}", context.device.name;
                "build it as PTX, or for sm_{architecture}"))
        }
        // SAFETY: the module is new, and freed by the rule for dropping a `Module`.
        _ => check("cuModuleLoadDataEx", result).map(|()| unsafe { Owned::module(context, module) }),
    }
}

/// What to do about the log of PTX that did not compile.
fn remedy_for(log: &str, architecture: u32) -> String {
    match log.split_once("Unresolved extern").map(|(_, symbol)| symbol) {
        Some(symbol) if symbol.contains("'cuda") || symbol.contains("'__cudaCDP") => LINK_DEVICE_RUNTIME.into(),
        Some(_) => "define it in the same file, or link the files into one with `nvcc -arch=native -rdc=true -dlink \
                    -cubin A.cu B.cu -o ALL.cubin`, and load that"
            .into(),
        None => format!("mend the line that the log names, and target sm_{architecture} or older"),
    }
}

/// The module's kernels, by name. Its context must be current.
pub(super) fn functions(module: &Owned<sys::CUmodule>) -> Result<Vec<Function>> {
    use CUdevice_attribute::*;
    let axes = |[x, y, z]: [CUdevice_attribute; 3]| -> Result<[u32; 3]> {
        Ok([module.context.attribute(x)?, module.context.attribute(y)?, module.context.attribute(z)?])
    };
    let limits = Limits {
        grid: axes([
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ])?,
        block: axes([
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ])?,
        shared: module.context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
    };
    // SAFETY: the module is alive, and `Module` keeps it together with its functions.
    let mut functions = unsafe {
        let inspect = |raw| Function::inspect(raw, module.raw, limits);
        functions_of(module.raw)?.into_iter().map(inspect).collect::<Result<Vec<_>>>()?
    };
    functions.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(functions)
}

/// The handles of a module's kernels, each of which may be only partly loaded.
///
/// # Safety
/// The module is alive.
pub(super) unsafe fn functions_of(module: sys::CUmodule) -> Result<Vec<sys::CUfunction>> {
    let driver = driver::load()?;
    let mut count = 0;
    // SAFETY: the caller keeps the module alive, and the list has room for `count`.
    unsafe {
        check("cuModuleGetFunctionCount", (driver.function_count)(&mut count, module))?;
        let mut functions = vec![std::ptr::null_mut(); count as usize];
        if count > 0 {
            check("cuModuleEnumerateFunctions", (driver.enumerate_functions)(functions.as_mut_ptr(), count, module))?;
        }
        Ok(functions)
    }
}

/// A kernel's symbol.
///
/// # Safety
/// The function lives for `'a`.
pub(super) unsafe fn name_of<'a>(function: sys::CUfunction) -> Result<&'a CStr> {
    let mut name = std::ptr::null();
    // SAFETY: the function is alive, so the name that the driver points to is too.
    unsafe {
        check("cuFuncGetName", (driver::load()?.function_name)(&mut name, function))?;
        Ok(CStr::from_ptr(name))
    }
}

/// The offset and the size of each of a kernel's parameters.
///
/// # Safety
/// The function is alive.
pub(super) unsafe fn param_layout(function: sys::CUfunction) -> Result<Vec<(usize, usize)>> {
    let driver = driver::load()?;
    let mut params = Vec::new();
    loop {
        let mut offset = 0;
        let mut size = 0;
        // SAFETY: the caller keeps the function alive, and the call only writes its two results.
        match unsafe { (driver.param_info)(function, params.len(), &mut offset, &mut size) } {
            CUresult::CUDA_ERROR_INVALID_VALUE => return Ok(params),
            result => check("cuFuncGetParamInfo", result)?,
        }
        params.push((offset, size));
    }
}

/// The address and size of a variable, or `None` if the module has no such symbol.
pub(super) fn variable(module: &Owned<sys::CUmodule>, symbol: &CStr) -> Result<Option<(sys::CUdeviceptr, usize)>> {
    let _current = module.context.enter_relaxed()?;
    let mut address = 0;
    let mut size = 0;
    // SAFETY: the module is alive and its context is current. The call only writes its two results.
    match unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut size, module.raw, symbol.as_ptr()) } {
        CUresult::CUDA_ERROR_NOT_FOUND => Ok(None),
        result => check("cuModuleGetGlobal", result).map(|()| Some((address, size))),
    }
}
