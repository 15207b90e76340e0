//! A module as CUDA loads it, whichever route it then takes.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUjit_option, CUresult};

use super::code::Code;
use super::compile::LINK_DEVICE_RUNTIME;
use super::function::{Cooperative, DEFAULT_SHARED, Function, Limits};
use super::{Reason, Route, ptx};
use crate::cuda::driver::{self, check};
use crate::cuda::{Context, Owned};
use crate::error::{Result, ensure, error};

/// Larger parameter lists are a late addition to CUDA, on which the Vulkan extensions are silent.
pub(super) const MAX_RECORDED_PARAM_BYTES: usize = 4096;

/// Settings for loading a module.
#[derive(Clone, Debug)]
pub struct ModuleOptions {
    /// The module's name in errors and in debuggers.
    pub name: String,
    /// Pins the module to a route, in place of the bridge's choice. Loading fails if it cannot take it.
    pub route: Option<Route>,
    /// The most shared memory, static and dynamic together, that a block will use.
    /// Above the default of 48 KiB the module is lent.
    pub max_shared_memory: u32,
}

impl Default for ModuleOptions {
    fn default() -> Self {
        Self { name: "the module".into(), route: None, max_shared_memory: DEFAULT_SHARED }
    }
}

/// Drop it only once the GPU is done with it.
pub struct Module {
    pub name: String,
    pub(crate) functions: Vec<Function>,
    /// The PTX to give to Vulkan, or why there is none.
    pub recordable: Result<CString, Reason>,
    _raw: Owned<sys::CUmodule>,
}

impl Module {
    /// Loads a module. With `to_record`, a fatbin's PTX is preferred to its machine code, so that
    /// the limits that are read are those of the code that Vulkan will compile.
    pub fn load(context: &Arc<Context>, bytes: &[u8], options: &ModuleOptions, to_record: bool) -> Result<Self> {
        let name = &options.name;
        let Code { binary, ptx } = Code::parse(bytes, name, context.device.architecture)?;
        let max_shared = options.max_shared_memory.max(DEFAULT_SHARED);
        let most = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        ensure!(max_shared <= most, SharedMemory, "{name} asks for {max_shared} bytes of shared memory";
            "this GPU gives a block at most {most}");

        let _current = context.enter_relaxed()?;
        context.unload_dropped_modules();
        let from_ptx = ptx.as_ref().filter(|_| to_record || binary.is_none());
        let mut is_ptx_refused = false;
        // SAFETY: PTX ends in NUL, and `Code::parse` has checked a binary's sizes.
        let raw = unsafe {
            match (from_ptx.map(|ptx| load_image(context, ptx.as_ptr().cast(), name)), &binary) {
                (Some(Ok(raw)), _) => raw,
                (Some(Err(error)), None) => return Err(error),
                (tried, binary) => {
                    is_ptx_refused = tried.is_some();
                    load_image(context, binary.as_deref().unwrap_or(&[0]).as_ptr().cast(), name)?
                }
            }
        };
        let mut functions = functions(&raw, max_shared)?;
        ensure!(!functions.is_empty(), InvalidModule, "{name} has no kernels";
            "declare one as `extern \"C\" __global__ void name(...)`");

        let survey = ptx.as_deref().and_then(|ptx| ptx.to_str().ok()).map(ptx::survey).unwrap_or_default();
        for function in &mut functions {
            function.required_block = survey.required_blocks.get(function.name()).copied();
            function.cooperative = match &ptx {
                None => Cooperative::Unknown,
                Some(_) if survey.cooperative.contains(function.name()) => Cooperative::Yes,
                Some(_) => Cooperative::No,
            };
        }
        let param_bytes = functions.iter().map(|function| function.param_sizes.iter().sum()).max().unwrap_or(0);
        let recordable = match obstacle_to_recording(survey.needs_cuda, param_bytes, max_shared) {
            Some(reason) => Err(reason),
            None => ptx.filter(|_| !is_ptx_refused).ok_or(Reason::NoPtx),
        };
        Ok(Self { name: name.clone(), functions, recordable, _raw: raw })
    }

    /// Finds a kernel by its symbol or, failing that, by the C++ name of the only function so called.
    pub fn find(&self, name: &str) -> Result<usize> {
        let names = || self.functions.iter().map(Function::name);
        find_symbol(names(), name).ok_or_else(|| {
            error!(NoSuchKernel, "{} has no kernel named `{name}`", self.name;
                "its kernels are: {}", names().collect::<Vec<_>>().join(", "))
        })
    }
}

/// What keeps a module from being recorded, given what its PTX needs of CUDA and its kernels' greatest needs.
fn obstacle_to_recording(needs_cuda: Option<String>, param_bytes: usize, shared_bytes: u32) -> Option<Reason> {
    match needs_cuda {
        Some(what) => Some(Reason::NeedsCuda(what.into())),
        None if param_bytes > MAX_RECORDED_PARAM_BYTES => {
            Some(Reason::NeedsCuda("more than 4 KiB of kernel parameters".into()))
        }
        None => (shared_bytes > DEFAULT_SHARED).then_some(Reason::SharedMemory),
    }
}

/// The position of a symbol or, failing that, of the only C++ function with this name.
fn find_symbol<'a>(symbols: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    symbols.clone().position(|symbol| symbol == name).or_else(|| {
        let mangled = format!("_Z{}{name}", name.len());
        let mut overloads = symbols.enumerate().filter(|(_, symbol)| symbol.starts_with(&mangled));
        let (index, _) = overloads.next()?;
        overloads.next().is_none().then_some(index)
    })
}

/// # Safety
/// The context is current, and `image` is a C string or a whole binary.
unsafe fn load_image(context: &Arc<Context>, image: *const c_void, name: &str) -> Result<Owned<sys::CUmodule>> {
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
fn functions(module: &Owned<sys::CUmodule>, max_shared: u32) -> Result<Vec<Function>> {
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
    };
    let driver = driver::load()?;
    let mut count = 0;
    // SAFETY: the module is alive, the list has room for `count`, and `Module` keeps both together.
    let mut functions = unsafe {
        check("cuModuleGetFunctionCount", (driver.function_count)(&mut count, module.raw))?;
        let mut raw = vec![std::ptr::null_mut(); count as usize];
        if count > 0 {
            check("cuModuleEnumerateFunctions", (driver.enumerate_functions)(raw.as_mut_ptr(), count, module.raw))?;
        }
        raw.into_iter().map(|raw| Function::inspect(raw, module.raw, limits, max_shared)).collect::<Result<Vec<_>>>()?
    };
    functions.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(functions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpp_name_finds_its_kernel_unless_it_is_overloaded() {
        let symbols = ["_Z4blurPf", "_Z4fillPf", "_Z4fillPi", "_Z5blurxPf", "_Z4stepPf", "step"];
        let found =
            ["blur", "blurx", "step", "_Z4fillPi", "fill", "blu"].map(|name| find_symbol(symbols.into_iter(), name));
        assert_eq!(found, [Some(0), Some(3), Some(5), Some(2), None, None]);
    }

    #[test]
    fn a_module_is_recorded_up_to_each_limit_and_no_further() {
        assert_eq!(obstacle_to_recording(None, 4096, 48 << 10), None);
        assert_eq!(obstacle_to_recording(None, 4096, (48 << 10) + 1), Some(Reason::SharedMemory));
        assert!(obstacle_to_recording(None, 4097, 0).unwrap().to_string().contains("4 KiB"));
        assert_eq!(obstacle_to_recording(Some("printf".into()), 0, 0), Some(Reason::NeedsCuda("printf".into())));
    }
}
