//! A sequence of kernels, as the user builds it.

use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::module::Plan;
use super::{Graphics, Kernel};
use crate::error::Result;
use crate::kernel::Args;

/// A sequence of kernels, each of which sees all that the earlier ones wrote.
pub struct Pass<'a, B: Graphics> {
    pub(crate) plan: &'a mut Plan<B>,
    pub(crate) queue: &'a Arc<B::Queue>,
    pub(crate) recorded_only: bool,
}

impl<B: Graphics> Pass<'_, B> {
    /// Checks a launch and adds it to the pass. See [`Arg`](crate::Arg) for the arguments.
    ///
    /// ```
    /// # use cuglass::{Result, LaunchConfig, cudarc::driver::CudaSlice, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, step: Kernel, grid: LaunchConfig, mut buffer: Buffer<f32>, mut slice: CudaSlice<f32>) -> Result<()> {
    /// gpu.launch(|pass| unsafe { pass.run(&step, grid, (&mut buffer, 0.5f32)) })?;
    /// # Ok(()) }
    /// ```
    ///
    /// Memory that only CUDA knows has no address in Vulkan, so it is no argument:
    ///
    /// ```compile_fail,E0277
    /// # use cuglass::{Result, LaunchConfig, cudarc::driver::CudaSlice, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, step: Kernel, grid: LaunchConfig, mut buffer: Buffer<f32>, mut slice: CudaSlice<f32>) -> Result<()> {
    /// gpu.launch(|pass| unsafe { pass.run(&step, grid, (&mut slice, 0.5f32)) })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    /// - Each argument has its parameter's type. Only their number and sizes can be checked.
    /// - The kernel ends, stays within its buffers, and writes to none that was passed as `&buffer`.
    /// - It follows no pointer or handle that is not itself an argument, since these differ by route.
    pub unsafe fn run(&mut self, kernel: &Kernel<B>, config: LaunchConfig, args: impl Args<B>) -> Result<()> {
        kernel.module.0.check_owner(self.queue, "kernel")?;
        if self.recorded_only {
            kernel.check_recordable()?;
        }
        kernel.add_to(self.plan, config, args)
    }
}
