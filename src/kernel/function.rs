//! One kernel of a module: what CUDA reports about it, and the checks of a launch against that.

use std::ffi::{CStr, CString, c_void};

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::{self, CUfunction_attribute, CUresult};

use crate::cuda::Context;
use crate::cuda::driver::{self, check, cu, cu_get};
use crate::error::{Result, ensure};

/// The shared memory that a block may use without asking, and the most that can be recorded.
pub(super) const DEFAULT_SHARED: u32 = 48 * 1024;

/// The largest launch, along each axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// Whether a kernel needs a cooperative launch, in which all its blocks run at once and can synchronise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cooperative {
    No,
    Yes,
    /// Machine code does not say. Such a launch harms no kernel, so it gets one whenever its grid allows.
    Unknown,
}

/// What is passed for a parameter, as far as its size depends on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// A value of this many bytes.
    Bytes(usize),
    Surface,
    Texture,
    Buffer,
}

pub(crate) struct Function {
    pub name: CString,
    raw: sys::CUfunction,
    pub param_sizes: Vec<usize>,
    pub(super) required_block: Option<[u32; 3]>,
    pub(super) cooperative: Cooperative,
    limits: Limits,
    max_threads: u32,
    static_shared: u32,
    max_shared: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: the handle is only read, and the driver locks for itself.
unsafe impl Sync for Function {}

impl Function {
    /// Reads a kernel's properties, and allows it `max_shared` bytes of shared memory.
    ///
    /// # Safety
    /// `raw` belongs to a module in the current context, which outlives the result.
    pub(super) unsafe fn inspect(
        raw: sys::CUfunction,
        module: sys::CUmodule,
        limits: Limits,
        max_shared: u32,
    ) -> Result<Self> {
        use CUfunction_attribute::*;
        let driver = driver::load()?;
        // SAFETY: the function is alive, so the name that the driver points to is too.
        unsafe {
            let mut name = std::ptr::null();
            check("cuFuncGetName", (driver.function_name)(&mut name, raw))?;
            // An enumerated function may be only partly loaded. Asking for it by name finishes that.
            let raw = cu_get!(cuModuleGetFunction(module, name))?;
            let mut param_sizes = Vec::new();
            loop {
                let mut offset = 0;
                let mut size = 0;
                match (driver.param_info)(raw, param_sizes.len(), &mut offset, &mut size) {
                    CUresult::CUDA_ERROR_INVALID_VALUE => break,
                    result => check("cuFuncGetParamInfo", result)?,
                }
                param_sizes.push(size);
            }
            let static_shared = cu_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, raw))?;
            if max_shared > DEFAULT_SHARED {
                let dynamic = max_shared.cast_signed() - static_shared;
                cu!(cuFuncSetAttribute(raw, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))?;
            }
            Ok(Self {
                name: CStr::from_ptr(name).to_owned(),
                raw,
                param_sizes,
                required_block: None,
                cooperative: Cooperative::No,
                limits,
                max_threads: cu_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, raw))?.cast_unsigned(),
                static_shared: static_shared.cast_unsigned(),
                max_shared,
            })
        }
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
                "kernel `{}` cannot run with a {what} of {size:?}", self.name();
                "keep each dimension between 1 and {most:?}");
        }
        let threads: u32 = block.iter().product();
        ensure!(threads <= self.max_threads, LaunchShape,
            "kernel `{}` cannot run with {threads} threads in a block", self.name();
            "its registers and launch bounds allow at most {}", self.max_threads);
        let required = self.required_block.unwrap_or(block);
        ensure!(block == required, LaunchShape, "kernel `{}` cannot run with a block of {block:?}", self.name();
            "it was compiled for exactly {required:?}");
        let shared = u64::from(self.static_shared) + u64::from(config.shared_mem_bytes);
        ensure!(shared <= u64::from(self.max_shared), SharedMemory,
            "kernel `{}` would use {shared} bytes of shared memory ({} of them static), and its module allows {}",
            self.name(), self.static_shared, self.max_shared;
            "use less, or raise ModuleOptions::max_shared_memory; above 48 KiB a module is lent");
        Ok(())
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
        // SAFETY: the function is alive and in this context, and the call only writes its result.
        let on_each =
            unsafe { cu_get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.raw, threads.cast_signed(), shared)) }?;
        let multiprocessors = context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let most = on_each.cast_unsigned() * multiprocessors;
        let (x, y, z) = config.grid_dim;
        let blocks = u64::from(x) * u64::from(y) * u64::from(z);
        ensure!(blocks <= most.into(), LaunchShape,
            "kernel `{}` uses the grid's cooperative group, so its {blocks} blocks would all have to run at once",
            self.name();
            "launch at most {most} blocks of {threads} threads, and have each thread loop over its share");
        Ok(())
    }

    /// Checks the number of arguments, and each one's size.
    pub fn check_args(&self, kinds: impl ExactSizeIterator<Item = ArgKind>) -> Result<()> {
        ensure!(kinds.len() == self.param_sizes.len(), ArgumentCount,
            "kernel `{}` takes {} arguments and was given {}", self.name(), self.param_sizes.len(), kinds.len();
            "its parameters have sizes {:?} in bytes", self.param_sizes);
        for (position, (kind, &size)) in (1..).zip(kinds.zip(&self.param_sizes)) {
            // A resource fills either a bare handle or the kernel header's struct.
            let (in_header, what) = match kind {
                ArgKind::Bytes(bytes) => {
                    ensure!(bytes == size, ArgumentSize,
                        "argument {position} of kernel `{}` has {bytes} bytes, and its parameter {size}", self.name();
                        "match the kernel's type: a bare 1.0 is an f64, a usize has 8 bytes, and a struct needs \
                         its padding");
                    continue;
                }
                ArgKind::Surface => (24, "a surface (cudaSurfaceObject_t or cuglass::Surface)"),
                ArgKind::Texture => (32, "a texture (cudaTextureObject_t or cuglass::Texture)"),
                ArgKind::Buffer => (16, "a buffer (a pointer or cuglass::Span)"),
            };
            ensure!(size == 8 || size == in_header, ArgumentSize,
                "argument {position} of kernel `{}` is {what}, but its parameter has {size} bytes", self.name();
                "check the order of the arguments; `&mut image` is a surface and `image.texture(..)` a texture");
        }
        Ok(())
    }

    /// # Safety
    /// - The function's context is current, and is that of the stream, which is alive.
    /// - `params` points to a checked value for each parameter, and the kernel is sound with them.
    pub unsafe fn launch(&self, stream: sys::CUstream, config: &LaunchConfig, params: &[*const c_void]) -> Result<()> {
        let LaunchConfig { grid_dim: (gx, gy, gz), block_dim: (bx, by, bz), shared_mem_bytes } = *config;
        let params = params.as_ptr().cast_mut().cast();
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
            param_sizes: vec![24, 4],
            required_block: None,
            cooperative: Cooperative::No,
            limits: Limits { grid: [1 << 30, 65535, 65535], block: [1024, 1024, 64] },
            max_threads: 512,
            static_shared: 1024,
            max_shared: DEFAULT_SHARED,
        }
    }

    #[test]
    fn a_launch_is_held_to_each_limit() {
        let kind = |function: &Function, grid_dim, block_dim, shared_mem_bytes| {
            function.check_shape(&LaunchConfig { grid_dim, block_dim, shared_mem_bytes }).err().map(|e| e.kind())
        };
        let free = function();
        let one = (1, 1, 1);
        assert_eq!(kind(&free, (9, 65535, 1), (8, 1, 64), 47 * 1024), None);
        assert_eq!(kind(&free, one, one, 47 * 1024 + 1), Some(ErrorKind::SharedMemory));
        assert_eq!(kind(&free, one, one, u32::MAX), Some(ErrorKind::SharedMemory));
        for (grid, block) in
            [((0, 1, 1), one), ((1, 65536, 1), one), (one, (1, 1, 65)), (one, (513, 1, 1)), (one, (1, 0, 1))]
        {
            assert_eq!(kind(&free, grid, block, 0), Some(ErrorKind::LaunchShape), "{grid:?} {block:?}");
        }
        let fixed = Function { required_block: Some([64, 1, 1]), ..function() };
        assert_eq!(kind(&fixed, one, (64, 1, 1), 0), None);
        assert_eq!(kind(&fixed, one, (32, 2, 1), 0), Some(ErrorKind::LaunchShape));
    }

    #[test]
    fn arguments_are_held_to_their_number_and_sizes() {
        use ArgKind::*;
        let error = |kinds: &[ArgKind]| function().check_args(kinds.iter().copied()).err().map(|error| error.kind());
        assert_eq!(error(&[Surface, Bytes(4)]), None);
        assert_eq!(error(&[Surface]), Some(ErrorKind::ArgumentCount));
        assert_eq!(error(&[Surface, Bytes(8)]), Some(ErrorKind::ArgumentSize));
        assert_eq!(error(&[Texture, Bytes(4)]), Some(ErrorKind::ArgumentSize));
        assert_eq!(error(&[Buffer, Bytes(4)]), Some(ErrorKind::ArgumentSize));
    }
}
