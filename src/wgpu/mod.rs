//! The bridge between CUDA and wgpu, on wgpu's Vulkan back end.
//!
//! It is a [`vulkan::Bridge`] whose commands go through your [`wgpu::Queue`], so each call is
//! ordered with your submits and writes, from any thread.

mod device;
mod resources;
mod submitter;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use ::wgpu;
use ::wgpu::{CommandBuffer, Device, Queue};
use cudarc::driver::CudaStream;
pub use device::{configure, configure_with, cuda_device, request_device, request_device_with};

use self::submitter::Submitter;
use crate::error::{Result, ensure};
use crate::vulkan;
pub use crate::vulkan::{Buffer, Image, Kernel, Module, Options, Pass};

/// Joins a wgpu device to a CUDA stream. `launch`, `lend` and the rest are those of the [`vulkan::Bridge`] that
/// it dereferences to.
pub struct Bridge {
    inner: vulkan::Bridge,
    submitter: Arc<Submitter>,
}

impl Bridge {
    /// Attaches to your device and CUDA stream, which must be on the same GPU. The device needs the extensions
    /// that [`request_device`] enables.
    pub fn attach(device: &Device, queue: &Queue, stream: Arc<CudaStream>) -> Result<Self> {
        Self::attach_with(device, queue, stream, Options::default())
    }

    /// [`Bridge::attach`] with options.
    pub fn attach_with(device: &Device, queue: &Queue, stream: Arc<CudaStream>, options: Options) -> Result<Self> {
        let (host, submitter) = (device::host(device, queue)?, Submitter::new(device, queue));
        // SAFETY: the host describes the device, which it keeps alive. Only wgpu uses the raw queue.
        let inner = unsafe { vulkan::Bridge::attach_through(host, Some(submitter.clone()), stream, options) }?;
        Ok(Self { inner, submitter })
    }

    /// Attaches to a device alone. Images, buffers and copies work; whatever needs CUDA is an error.
    pub fn without_cuda(device: &Device, queue: &Queue, options: Options) -> Result<Self> {
        let (host, submitter) = (device::host(device, queue)?, Submitter::new(device, queue));
        // SAFETY: as in `attach_with`.
        let inner = unsafe { vulkan::Bridge::without_cuda_through(host, Some(submitter.clone()), options) }?;
        Ok(Self { inner, submitter })
    }

    /// Opens the first GPU that both CUDA and wgpu can use, with a device and a stream of its own.
    pub fn headless() -> Result<Self> {
        Self::headless_with(Options::default())
    }

    /// [`Bridge::headless`] with options. If they pin another route, recording is not even enabled.
    pub fn headless_with(options: Options) -> Result<Self> {
        let (adapter, cuda) = device::paired_adapter(&options)?;
        let wanted = ::wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = request_device_with(&adapter, &wanted, &options)?;
        Self::attach_with(&device, &queue, cuda.new_stream()?, options)
    }

    /// `DerefMut` lets safe code put another bridge in the inner one's place.
    fn check_inner(&self) -> Result<()> {
        let is_own =
            self.inner.queue.external_queue.as_ref().is_some_and(|inner| std::ptr::addr_eq(&**inner, &*self.submitter));
        ensure!(is_own, ForeignResource, "the Vulkan bridge inside this one has been replaced"; "move the wgpu bridge as a whole");
        Ok(())
    }

    /// The wgpu device.
    pub fn device(&self) -> &Device {
        &self.submitter.device
    }

    /// The wgpu queue.
    pub fn queue(&self) -> &Queue {
        &self.submitter.queue
    }

    /// Records kernels for you to submit between your own command buffers, which saves `launch`'s submission.
    /// A module that is not on the recorded route is refused.
    ///
    /// # Safety
    /// The results are submitted together and in order, to this bridge's queue, while the kernels and their
    /// resources are alive.
    pub unsafe fn record(&mut self, build: impl FnOnce(&mut Pass<'_>) -> Result<()>) -> Result<Vec<CommandBuffer>> {
        self.check_inner()?;
        self.inner.collect()?;
        // SAFETY: the command buffer is recording, and the caller vouches for the rest.
        self.submitter.encode(|commands| unsafe { self.inner.record_only(commands, build) })
    }
}

impl Deref for Bridge {
    type Target = vulkan::Bridge;

    fn deref(&self) -> &vulkan::Bridge {
        &self.inner
    }
}

impl DerefMut for Bridge {
    fn deref_mut(&mut self) -> &mut vulkan::Bridge {
        &mut self.inner
    }
}

impl std::fmt::Debug for Bridge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}
