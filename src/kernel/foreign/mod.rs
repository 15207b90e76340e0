//! Kernels that the program has loaded for itself: what CUDA tells of them, and finding their PTX.

mod libraries;
mod search;

use std::ffi::{CStr, CString};

use cudarc::driver::sys::{self, CUfunction_attribute};

pub(crate) use self::libraries::unload_count;
pub(crate) use self::search::{Identity, PtxSearch};
use super::driver::{functions_of, name_of, param_layout};
use super::names;
use super::signature::Signature;
use crate::cuda::driver::cu_get;
use crate::error::Result;

/// A kernel in a module that cuglass did not load.
pub(crate) struct ForeignFunction {
    symbol: CString,
    /// The offset and the size of each parameter.
    pub params: Vec<(usize, usize)>,
    pub signature: Signature,
}

impl ForeignFunction {
    /// # Safety
    /// The function is alive.
    pub unsafe fn inspect(raw: sys::CUfunction) -> Result<Self> {
        // SAFETY: the caller keeps the function alive.
        let (symbol, params) = unsafe { (name_of(raw)?.to_owned(), param_layout(raw)?) };
        let signature = Signature::new(&symbol.to_string_lossy(), params.iter().map(|&(_, size)| size).collect());
        Ok(Self { symbol, params, signature })
    }

    /// Whether a handle still stands for this kernel. CUDA gives out the handles of unloaded ones again.
    ///
    /// # Safety
    /// The function is alive.
    pub unsafe fn is(&self, raw: sys::CUfunction) -> Result<bool> {
        // SAFETY: the caller keeps the function alive.
        Ok(unsafe { name_of(raw) }? == &*self.symbol)
    }

    /// Its name, for messages.
    pub fn brief_name(&self) -> String {
        names::brief(&self.symbol.to_string_lossy())
    }
}

impl Identity {
    /// # Safety
    /// The function is alive, and its context is current.
    pub unsafe fn of(raw: sys::CUfunction) -> Result<Self> {
        let text = |symbol: &CStr| symbol.to_string_lossy().into_owned();
        // SAFETY: the function is alive, and so are its module and that module's other functions.
        unsafe {
            let target = cu_get!(cuFuncGetAttribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION, raw))?;
            let siblings = functions_of(cu_get!(cuFuncGetModule(raw))?)?;
            let mut siblings = siblings.into_iter().map(|raw| name_of(raw).map(text)).collect::<Result<Vec<_>>>()?;
            siblings.sort_unstable();
            Ok(Self { symbol: text(name_of(raw)?), target: target.cast_unsigned(), siblings })
        }
    }
}
