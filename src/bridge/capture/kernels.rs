//! The kernels that captures have launched, each with its twin for recording.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cudarc::driver::sys::CUfunction;

use super::record::unreadable;
use crate::bridge::{Api, Bridge, Kernel};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::kernel::{Extract, ForeignFunction, HandleKind, Identity, Place, PtxSearch, Word, brief, unload_count};
use crate::{ModuleOptions, Route};

/// A kernel of the program's, as the bridge has loaded it from its PTX.
pub(super) struct Twin<A: Api> {
    pub kernel: Kernel<A>,
    pub handles: Vec<(Place, HandleKind)>,
    pub words: Vec<Word>,
}

pub(super) struct KnownKernel<A: Api> {
    pub original: ForeignFunction,
    /// Its twin, or why it can have none, once that has been looked for.
    twin: Option<Result<Twin<A>>>,
}

pub(super) struct Kernels<A: Api> {
    /// By the program's handles.
    known: HashMap<usize, KnownKernel<A>>,
    /// By their PTX. A command buffer of the user's may hold any of them, so none is dropped before the bridge.
    loaded: HashMap<String, Kernel<A>>,
    search: PtxSearch,
    unload_count: u64,
}

impl<A: Api> Default for Kernels<A> {
    fn default() -> Self {
        Self { known: HashMap::new(), loaded: HashMap::new(), search: PtxSearch::default(), unload_count: 0 }
    }
}

impl<A: Api> Kernels<A> {
    pub fn add_code(&mut self, name: &str, code: &[u8]) -> Result<()> {
        self.search.give(name, code)?;
        self.known.clear();
        Ok(())
    }

    /// Forgets the program's handles if a library has been unloaded, since a new build of it may have the same ones.
    pub fn check_libraries(&mut self) {
        let count = unload_count();
        if std::mem::replace(&mut self.unload_count, count) != count {
            self.known.clear();
            self.search.forget_libraries();
        }
    }

    /// What CUDA tells of a kernel.
    ///
    /// # Safety
    /// The function is alive.
    pub unsafe fn original(&mut self, raw: CUfunction) -> Result<&ForeignFunction> {
        // SAFETY: the caller keeps the function alive.
        let inspect = || unsafe { ForeignFunction::inspect(raw) }.map(|original| KnownKernel { original, twin: None });
        let known = match self.known.entry(raw.addr()) {
            Entry::Vacant(entry) => entry.insert(inspect()?),
            Entry::Occupied(mut entry) => {
                // SAFETY: the caller keeps the function alive.
                if !unsafe { entry.get().original.is(raw) }? {
                    entry.insert(inspect()?);
                }
                entry.into_mut()
            }
        };
        Ok(&known.original)
    }

    /// A kernel and its twin, which is loaded on first use.
    ///
    /// # Safety
    /// The function is alive, [`Kernels::original`] has just been called for it, and its context is current.
    pub unsafe fn with_twin(&mut self, gpu: &Bridge<A>, raw: CUfunction) -> Result<(&ForeignFunction, &Twin<A>)> {
        let KnownKernel { original, twin } = self.known.get_mut(&raw.addr()).expect("the kernel has been inspected");
        let twin = match twin {
            Some(twin) => twin,
            none => {
                // SAFETY: the caller keeps the function alive and its context current.
                let identity = unsafe { Identity::of(raw) }.map_err(unreadable)?;
                let found = self.search.find(&identity);
                match found.and_then(|extract| load(gpu, &mut self.loaded, original, &identity.symbol, extract)) {
                    // A driver's failure may pass, so it is not remembered.
                    Err(error) if error.kind() != ErrorKind::RouteUnavailable => return Err(error),
                    decided => none.insert(decided),
                }
            }
        };
        Ok((original, twin.as_ref().map_err(Error::clone)?))
    }
}

/// Loads a kernel's PTX, unless a recorded launch of it might do anything else than CUDA's.
fn load<A: Api>(
    gpu: &Bridge<A>,
    loaded: &mut HashMap<String, Kernel<A>>,
    original: &ForeignFunction,
    symbol: &str,
    Extract { ptx, handles, words, variable, needs_clusters }: Extract,
) -> Result<Twin<A>> {
    let name = original.brief_name();
    if let Some(variable) = variable {
        return Err(
            error!(RouteUnavailable, "kernel `{name}` uses `{}`, which host code may have set", brief(&variable);
            "pass the value as an argument or in a buffer, or load the kernel as a module and `run` it"),
        );
    }
    ensure!(!needs_clusters, RouteUnavailable, "kernel `{name}` uses clusters or bulk copies, which only CUDA sets up";
        "build it for compute_89 or older");
    let handles = handles.ok_or_else(|| {
        error!(RouteUnavailable, "kernel `{name}` has a texture or surface object that is not at a fixed place in its \
            parameters"; "pass each as an argument or as a member of one, and build without `-G`")
    })?;
    let kernel = match loaded.entry(ptx) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let kernel = compile(gpu, entry.key(), symbol, &name)?;
            entry.insert(kernel)
        }
    };
    let report = kernel.report();
    ensure!(report.route == Route::Recorded, RouteUnavailable, "kernel `{name}` cannot be recorded: {}", report.reason;
        "do without that, or queue the kernel in a capture of its own");
    ensure!(kernel.function().signature.sizes == original.signature.sizes, RouteUnavailable,
        "two different kernels are named `{name}`, and the PTX that was found is the other's";
        "rename one, or give this one's PTX to `add_capture_code`");
    Ok(Twin { kernel: kernel.clone(), handles, words })
}

fn compile<A: Api>(gpu: &Bridge<A>, ptx: &str, symbol: &str, name: &str) -> Result<Kernel<A>> {
    let options = ModuleOptions { name: format!("kernel `{name}`"), ..Default::default() };
    let module = gpu.module_with(ptx, &options).map_err(|error| match error.kind() {
        // CUDA may be running machine code that was built from this PTX.
        ErrorKind::PtxTooNew => Error::new(ErrorKind::RouteUnavailable, error.problem(), error.remedy()),
        ErrorKind::Compile | ErrorKind::InvalidModule => {
            Error::new(ErrorKind::RouteUnavailable, error.problem(), "build it without `-G` or `-rdc`")
        }
        _ => error,
    })?;
    module.kernel(symbol)
}
