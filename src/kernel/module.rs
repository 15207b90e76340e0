//! A module as CUDA loads it, whichever routes its kernels then take.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute};

use super::code::Code;
use super::function::{Cooperative, DEFAULT_SHARED, Function};
use super::ptx::{ACCESSOR, Outline, Placement};
use super::{Reason, Route, Variable, driver, names};
use crate::cuda::{Context, Owned};
use crate::error::{Error, ErrorKind, Result, ensure, error};

/// Larger parameter lists are a late addition to CUDA, on which the Vulkan extensions are silent.
pub(super) const MAX_RECORDED_PARAM_BYTES: usize = 4096;

/// Settings for loading a module.
#[derive(Clone, Debug)]
pub struct ModuleOptions {
    /// The module's name in errors and in debuggers.
    pub name: String,
    /// Pins all the module's kernels to a route, in place of the bridge's choice. Loading fails if one cannot take it.
    pub route: Option<Route>,
    /// The most shared memory, static and dynamic together, that a block will use. Loading fails if the GPU has less.
    /// Above the default of 48 KiB the whole module is lent; otherwise only the launches that need more are.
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
    /// The kernels, sorted by symbol, and then the accessor if there is one.
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Arc<Variable>>,
    /// The PTX to give to the graphics API, or why no kernel can be recorded.
    pub recordable: Result<CString, Reason>,
    /// The symbol for each name that was given to `Source::instantiate`.
    instances: Vec<(String, String)>,
    has_ptx: bool,
    raw: Owned<sys::CUmodule>,
}

/// # Safety
/// The context is current.
unsafe fn load_ptx(context: &Arc<Context>, ptx: &str, name: &str) -> Result<Owned<sys::CUmodule>> {
    let text = CString::new(ptx).map_err(Error::other)?;
    // SAFETY: the text ends in NUL, and the caller has made the context current.
    unsafe { driver::load(context, text.as_ptr().cast(), name) }
}

/// Loads PTX so that the graphics API can have it too, or says why it cannot. An error is one that has nothing to do
/// with the code.
///
/// # Safety
/// The context is current.
unsafe fn load_to_record(
    context: &Arc<Context>,
    outline: &Outline<'_>,
    options: &ModuleOptions,
) -> Result<Result<(Owned<sys::CUmodule>, Placement), Reason>> {
    if options.max_shared_memory > DEFAULT_SHARED {
        return Ok(Err(Reason::SharedMemory));
    }
    let placement = Placement::for_recording(outline);
    if let Some(obstacle) = placement.obstacle_to_all() {
        return Ok(Err(obstacle.clone()));
    }
    let rewritten = placement.ptx_for_cuda(outline);
    // SAFETY: the caller has made the context current.
    match unsafe { load_ptx(context, rewritten.as_deref().unwrap_or(outline.ptx), &options.name) } {
        Ok(raw) => Ok(Ok((raw, placement))),
        Err(error) => match error.kind() {
            ErrorKind::PtxTooNew => Ok(Err(Reason::NoPtx)),
            ErrorKind::Compile | ErrorKind::InvalidModule => Ok(Err(Reason::Refused(error.problem().into()))),
            _ => Err(error),
        },
    }
}

impl Module {
    /// Loads a module. With `to_record`, a fatbin's PTX is preferred to its machine code, so that
    /// the limits that are read are those of the code that Vulkan will compile.
    pub fn load(context: &Arc<Context>, bytes: &[u8], options: &ModuleOptions, to_record: bool) -> Result<Self> {
        let name = &options.name;
        let Code { binary, ptx } = Code::parse(bytes, name, context.device.architecture)?;
        let max_shared = options.max_shared_memory;
        let most = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        ensure!(max_shared <= most, SharedMemory, "{name} asks for {max_shared} bytes of shared memory";
            "this GPU gives a block at most {most}");

        let text = ptx.as_deref().unwrap_or_default();
        let outline = Outline::read(text);
        let _current = context.enter_relaxed()?;
        context.unload_dropped_modules();
        let for_both = match &ptx {
            // SAFETY: the context is current.
            Some(_) if to_record => unsafe { load_to_record(context, &outline, options) }?,
            Some(_) => Err(Reason::Pinned),
            None => Err(Reason::NoPtx),
        };
        let (raw, placement, recordable) = match for_both {
            Ok((raw, placement)) => {
                let for_graphics = CString::new(placement.ptx_for_graphics(&outline)).map_err(Error::other)?;
                (raw, placement, Ok(for_graphics))
            }
            Err(reason) => {
                // SAFETY: the context is current, and `Code::parse` has checked a binary's sizes.
                let raw = unsafe {
                    match &binary {
                        Some(binary) => driver::load(context, binary.as_ptr().cast(), name),
                        None => load_ptx(context, text, name),
                    }
                }?;
                (raw, Placement::unchanged(&outline), Err(reason))
            }
        };

        let mut functions = driver::functions(&raw)?;
        ensure!(!functions.is_empty(), InvalidModule, "{name} has no kernels";
            "declare one as `extern \"C\" __global__ void name(...)`");
        functions.sort_by_key(|function| function.name() == ACCESSOR);
        let variables = Variable::all_in(&outline, &placement);
        let placed: HashMap<_, _> =
            placement.kernels.iter().map(|kernel| (outline.symbols[kernel.symbol].name, kernel)).collect();
        for function in &mut functions {
            match placed.get(function.name()) {
                Some(kernel) => function.place(kernel, &variables),
                None if function.name() == ACCESSOR => {}
                None => function.cooperative = Cooperative::Unknown,
            }
        }
        Ok(Self {
            name: name.clone(),
            functions,
            variables: variables.into_iter().flatten().filter(|variable| variable.is_listed).collect(),
            recordable,
            instances: names::instances_in(text),
            has_ptx: ptx.is_some(),
            raw,
        })
    }

    /// The position among the functions of the kernel that reads and writes the variables on the graphics side.
    pub fn accessor(&self) -> Option<usize> {
        self.functions.len().checked_sub(1).filter(|&last| self.functions[last].name() == ACCESSOR)
    }

    pub(crate) fn kernels(&self) -> &[Function] {
        &self.functions[..self.accessor().unwrap_or(self.functions.len())]
    }

    /// Finds a kernel by its symbol or its C++ name.
    pub fn find_kernel(&self, name: &str) -> Result<usize> {
        let symbols = || self.kernels().iter().map(Function::name);
        let symbol = names::instance(&self.instances, name).unwrap_or(name);
        match names::find(symbols(), symbol)[..] {
            [only] => Ok(only),
            [] => {
                let mut remedy = format!("its kernels are: {}", names::list(symbols()));
                if name.contains('<') {
                    remedy += "; a template has only the instances that its source or `Source::instantiate` asks for";
                }
                Err(error!(NoSuchKernel, "{} has no kernel named `{name}`", self.name; "{remedy}"))
            }
            ref several => Err(error!(NoSuchKernel, "`{name}` fits several kernels of {}", self.name;
                "name one of: {}", names::list(several.iter().map(|&index| self.functions[index].name())))),
        }
    }

    /// Finds a variable by its symbol or its C++ name.
    pub fn find_variable(&self, name: &str) -> Result<Arc<Variable>> {
        let missing = |remedy: &str| error!(NoSuchVariable, "{} has no variable named `{name}`", self.name; "{remedy}");
        if !self.has_ptx {
            let unlisted = || missing("give its symbol as `cuobjdump -symbols` prints it, or load the module as PTX");
            let symbol = CString::new(name).map_err(|_| unlisted())?;
            let (_, size) = driver::variable(&self.raw, &symbol)?.ok_or_else(unlisted)?;
            return Ok(Arc::new(Variable::in_machine_code(symbol, size)));
        }
        let symbols = || self.variables.iter().map(|variable| variable.symbol());
        match names::find(symbols(), name)[..] {
            [only] => Ok(self.variables[only].clone()),
            [] if self.variables.is_empty() => {
                Err(missing("it has none; declare one as `__constant__` or `__device__`"))
            }
            [] => Err(missing(&format!("its variables are: {}", names::list(symbols())))),
            ref several => Err(error!(NoSuchVariable, "`{name}` fits several variables of {}", self.name;
                "name one of: {}", names::list(several.iter().map(|&index| self.variables[index].symbol())))),
        }
    }

    /// Where CUDA has one of the module's variables.
    pub fn address_of(&self, variable: &Variable) -> Result<sys::CUdeviceptr> {
        let found = driver::variable(&self.raw, &variable.symbol)?.filter(|&(_, size)| size >= variable.size);
        found.map(|(address, _)| address).ok_or_else(|| {
            error!(NoSuchVariable, "the driver has left `{}` out of {}", variable.readable(), self.name;
                "use the variable in a kernel")
        })
    }
}
