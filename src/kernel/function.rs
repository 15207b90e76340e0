//! One kernel of a module: what CUDA reports about it, and the checks of a launch against that.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::{self, CUfunction_attribute, CUresult};

use super::driver::{name_of, param_layout};
use super::ptx::KernelPlacement;
use super::signature::Signature;
use super::{ArgKind, LEND_INSTEAD, Reason, Variable, names};
use crate::cuda::Context;
use crate::cuda::driver::{check, cu, cu_get};
use crate::error::{Result, ensure};

/// The shared memory that a block may use without asking, and the most that can be recorded.
pub(super) const DEFAULT_SHARED: u32 = 48 * 1024;

/// The largest launch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The shared memory of a block, in bytes.
    pub shared: u32,
}

/// Whether a kernel needs a cooperative launch, in which all its blocks run at once and can synchronise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cooperative {
    No,
    Yes,
    /// Machine code does not say. Such a launch harms no kernel, so it gets one whenever its grid allows.
    Unknown,
}

pub(crate) struct Function {
    pub name: CString,
    raw: sys::CUfunction,
    pub signature: Signature,
    /// The constants whose values follow its own parameters.
    pub hidden_params: Vec<Arc<Variable>>,
    /// The variables that it reaches in memory.
    pub variables: Vec<Arc<Variable>>,
    /// Whether it may store the address of one of those.
    pub may_store_addresses: bool,
    /// Why it cannot be recorded, even if others in its module can.
    pub obstacle: Option<Reason>,
    required_block: Option<[u32; 3]>,
    pub(super) cooperative: Cooperative,
    limits: Limits,
    max_threads: u32,
    static_shared: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: the handle is only read, and the driver locks for itself.
unsafe impl Sync for Function {}

impl Function {
    /// Reads a kernel's properties.
    ///
    /// # Safety
    /// `raw` belongs to a module in the current context, which outlives the result.
    pub(super) unsafe fn inspect(raw: sys::CUfunction, module: sys::CUmodule, limits: Limits) -> Result<Self> {
        use CUfunction_attribute::*;
        // SAFETY: the caller keeps the function and its module alive.
        unsafe {
            let name = name_of(raw)?;
            // An enumerated function may be only partly loaded. Asking for it by name finishes that.
            let raw = cu_get!(cuModuleGetFunction(module, name.as_ptr()))?;
            let param_sizes = param_layout(raw)?.into_iter().map(|(_, size)| size).collect();
            let static_shared = cu_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, raw))?;
            Ok(Self {
                name: name.to_owned(),
                raw,
                signature: Signature::new(name.to_str().unwrap_or_default(), param_sizes),
                hidden_params: Vec::new(),
                variables: Vec::new(),
                may_store_addresses: false,
                obstacle: None,
                required_block: None,
                cooperative: Cooperative::No,
                limits,
                max_threads: cu_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, raw))?.cast_unsigned(),
                static_shared: static_shared.cast_unsigned(),
            })
        }
    }

    /// Takes what has been read from its PTX. `variables` are the module's, by their positions in its outline.
    pub(super) fn place(&mut self, kernel: &KernelPlacement, variables: &[Option<Arc<Variable>>]) {
        let look_up = |symbols: &[usize]| symbols.iter().filter_map(|&symbol| variables[symbol].clone()).collect();
        self.hidden_params = look_up(&kernel.hidden_params);
        self.variables = look_up(&kernel.in_memory);
        self.signature.hide_last(self.hidden_params.len());
        self.may_store_addresses = kernel.may_store_addresses && !kernel.in_memory.is_empty();
        self.obstacle = kernel.obstacle.clone();
        self.required_block = kernel.required_block;
        self.cooperative = if kernel.is_cooperative { Cooperative::Yes } else { Cooperative::No };
    }

    /// Its name as its source spells it.
    pub fn readable(&self) -> String {
        names::readable(self.name())
    }

    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    /// Lowers the largest grid to what another API allows.
    pub fn limit_grid(&mut self, most: [u32; 3]) {
        self.limits.grid = std::array::from_fn(|axis| self.limits.grid[axis].min(most[axis]));
    }

    pub fn check_shape(&self, config: &LaunchConfig) -> Result<()> {
        let grid = <[u32; 3]>::from(config.grid_dim);
        let block = <[u32; 3]>::from(config.block_dim);
        for (what, size, most) in [("grid", grid, self.limits.grid), ("block", block, self.limits.block)] {
            ensure!((0..3).all(|axis| (1..=most[axis]).contains(&size[axis])), LaunchShape,
                "kernel `{}` cannot run with a {what} of {size:?}", self.readable();
                "keep each dimension between 1 and {most:?}");
        }
        let threads: u32 = block.iter().product();
        ensure!(threads <= self.max_threads, LaunchShape,
            "kernel `{}` cannot run with {threads} threads in a block", self.readable();
            "its registers and launch bounds allow at most {}", self.max_threads);
        let required = self.required_block.unwrap_or(block);
        ensure!(block == required, LaunchShape, "kernel `{}` cannot run with a block of {block:?}", self.readable();
            "it was compiled for exactly {required:?}");
        let shared = self.shared_bytes(config);
        ensure!(shared <= self.limits.shared.into(), SharedMemory,
            "kernel `{}` would use {shared} bytes of shared memory, {} of them static",
            self.readable(), self.static_shared;
            "this GPU gives a block at most {}", self.limits.shared);
        Ok(())
    }

    fn shared_bytes(&self, config: &LaunchConfig) -> u64 {
        u64::from(self.static_shared) + u64::from(config.shared_mem_bytes)
    }

    /// Checks that a launch needs no more shared memory than can be recorded.
    pub fn check_recorded_shape(&self, config: &LaunchConfig) -> Result<()> {
        let shared = self.shared_bytes(config);
        ensure!(shared <= DEFAULT_SHARED.into(), RouteUnavailable,
            "kernel `{}` would use {shared} bytes of shared memory, and a recorded one has 48 KiB", self.readable();
            "use less, or {LEND_INSTEAD}");
        Ok(())
    }

    /// Lets the kernel use more shared memory than it gets without asking, if a launch needs that.
    /// Its context must be current.
    fn allow_shared_memory(&self, config: &LaunchConfig) -> Result<()> {
        if self.shared_bytes(config) <= DEFAULT_SHARED.into() {
            return Ok(());
        }
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is alive, and the size is within the device's limit.
        unsafe { cu!(cuFuncSetAttribute(self.raw, attribute, (self.limits.shared - self.static_shared).cast_signed())) }
    }

    /// Checks that all the blocks of a cooperative kernel fit on the GPU at once. The shape has been checked.
    pub fn check_cooperative_grid(&self, context: &Context, config: &LaunchConfig) -> Result<()> {
        if self.cooperative != Cooperative::Yes {
            return Ok(());
        }
        let (x, y, z) = config.block_dim;
        let threads = x * y * z;
        let shared = config.shared_mem_bytes as usize;
        let _current = context.enter()?;
        self.allow_shared_memory(config)?;
        // SAFETY: the function is alive and in this context, and the call only writes its result.
        let on_each =
            unsafe { cu_get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.raw, threads.cast_signed(), shared)) }?;
        let multiprocessors = context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let most = on_each.cast_unsigned() * multiprocessors;
        let (x, y, z) = config.grid_dim;
        let blocks = u64::from(x) * u64::from(y) * u64::from(z);
        ensure!(blocks <= most.into(), LaunchShape,
            "kernel `{}` uses the grid's cooperative group, so its {blocks} blocks would all have to run at once",
            self.readable();
            "launch at most {most} blocks of {threads} threads, and have each thread loop over its share");
        Ok(())
    }

    pub fn check_args(&self, kinds: impl ExactSizeIterator<Item = ArgKind>) -> Result<()> {
        self.signature.check(self.name(), kinds)
    }

    /// # Safety
    /// - The function's context is current, and is that of the stream, which is alive.
    /// - `params` points to a checked value for each parameter, and the kernel is sound with them.
    pub unsafe fn launch(&self, stream: sys::CUstream, config: &LaunchConfig, params: &[*const c_void]) -> Result<()> {
        let LaunchConfig { grid_dim: (gx, gy, gz), block_dim: (bx, by, bz), shared_mem_bytes } = *config;
        let params = params.as_ptr().cast_mut().cast();
        self.allow_shared_memory(config)?;
        if self.cooperative != Cooperative::No {
            // SAFETY: the caller vouches for the stream and the arguments. The driver only reads the table.
            let result = unsafe {
                sys::cuLaunchCooperativeKernel(self.raw, gx, gy, gz, bx, by, bz, shared_mem_bytes, stream, params)
            };
            if self.cooperative == Cooperative::Yes || result == CUresult::CUDA_SUCCESS {
                return check("cuLaunchCooperativeKernel", result);
            }
        }
        // SAFETY: the caller vouches for the context, the stream and the arguments. The driver only reads the table.
        unsafe {
            cu!(cuLaunchKernel(
                self.raw,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_mem_bytes,
                stream,
                params,
                std::ptr::null_mut()
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn function() -> Function {
        Function {
            name: c"paint".into(),
            raw: std::ptr::null_mut(),
            signature: Signature::new("paint", Vec::new()),
            hidden_params: Vec::new(),
            variables: Vec::new(),
            may_store_addresses: false,
            obstacle: None,
            required_block: None,
            cooperative: Cooperative::No,
            limits: Limits { grid: [1 << 30, 65535, 65535], block: [1024, 1024, 64], shared: 64 << 10 },
            max_threads: 512,
            static_shared: 1024,
        }
    }

    #[test]
    fn a_launch_is_held_to_each_limit() {
        let kind = |function: &Function, grid_dim, block_dim, shared_mem_bytes| {
            function.check_shape(&LaunchConfig { grid_dim, block_dim, shared_mem_bytes }).err().map(|e| e.kind())
        };
        let free = function();
        let one = (1, 1, 1);
        assert_eq!(kind(&free, (9, 65535, 1), (8, 1, 64), 63 * 1024), None);
        assert_eq!(kind(&free, one, one, 63 * 1024 + 1), Some(ErrorKind::SharedMemory));
        assert_eq!(kind(&free, one, one, u32::MAX), Some(ErrorKind::SharedMemory));
        for (grid, block) in
            [((0, 1, 1), one), ((1, 65536, 1), one), (one, (1, 1, 65)), (one, (513, 1, 1)), (one, (1, 0, 1))]
        {
            assert_eq!(kind(&free, grid, block, 0), Some(ErrorKind::LaunchShape), "{grid:?} {block:?}");
        }
        let recorded = |shared_mem_bytes| {
            free.check_recorded_shape(&LaunchConfig { grid_dim: one, block_dim: one, shared_mem_bytes }).is_ok()
        };
        assert_eq!([47 * 1024, 47 * 1024 + 1].map(recorded), [true, false]);
        let fixed = Function { required_block: Some([64, 1, 1]), ..function() };
        assert_eq!(kind(&fixed, one, (64, 1, 1), 0), None);
        assert_eq!(kind(&fixed, one, (32, 2, 1), 0), Some(ErrorKind::LaunchShape));
    }
}
