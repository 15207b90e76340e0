//! The bridge between CUDA and wgpu, on wgpu's Vulkan back end.
//!
//! Its commands go through your [`wgpu::Queue`], so each call is ordered with your submits and writes, from any thread.

mod adopt;
mod device;
mod own_devices;
mod resources;
mod submitter;

use std::sync::Arc;

pub use ::wgpu;
use ::wgpu::{CommandBuffer, Device, Queue};
use cudarc::driver::CudaStream;

pub use self::device::{configure, configure_with, cuda_device, request_device, request_device_with};
use self::submitter::Submitter;
use crate::bridge::{self, Api, Sealed};
use crate::error::Result;
pub use crate::vulkan::Options;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::{self, OnVulkan};

/// wgpu, as the [`Api`] of a bridge.
pub struct Wgpu {
    pub(crate) submitter: Arc<Submitter>,
}

impl Sealed for Wgpu {
    type Backend = VulkanBackend;
}

impl Api for Wgpu {}

impl OnVulkan for Wgpu {}

/// Joins a wgpu device to a CUDA stream. Most of its calls are those of [every bridge](bridge::Bridge).
///
/// wgpu owns the queue, so the bridge takes no `vkQueueSubmit` of yours:
///
/// ```compile_fail,E0599
/// unsafe fn submit(gpu: &mut cuglass::wgpu::Bridge) {
///     gpu.lend_and_submit((), Default::default(), |_, ()| Ok(()));
/// }
/// ```
///
/// wgpu would not know when another process has a resource, so there is no export:
///
/// ```compile_fail,E0599
/// fn export(gpu: &mut cuglass::wgpu::Bridge, image: cuglass::wgpu::Image) {
///     gpu.export(image);
/// }
/// ```
pub type Bridge = bridge::Bridge<Wgpu>;
/// An image that kernels and wgpu both use.
pub type Image = bridge::Image<Wgpu>;
/// An array that kernels and wgpu both use.
pub type Buffer<T> = bridge::Buffer<T, Wgpu>;
/// Compiled kernels, for a wgpu bridge.
pub type Module = bridge::Module<Wgpu>;
/// A `__global__` function, for a wgpu bridge.
pub type Kernel = bridge::Kernel<Wgpu>;
/// A `__constant__` or `__device__` variable, for a wgpu bridge.
pub type Variable<T> = bridge::Variable<T, Wgpu>;
/// A sequence of kernels, for a wgpu bridge.
pub type Pass<'a> = bridge::Pass<'a, Wgpu>;
/// Conversions inside a pass of your own, for a wgpu bridge.
pub type Converter = crate::convert::Converter<Wgpu>;

impl Bridge {
    /// Attaches to your device and CUDA stream, which must be on the same GPU. The device needs the extensions
    /// that [`request_device`] enables.
    pub fn attach(device: &Device, queue: &Queue, stream: Arc<CudaStream>) -> Result<Self> {
        Self::attach_with(device, queue, stream, Options::default())
    }

    /// [`Bridge::attach`] with options.
    pub fn attach_with(device: &Device, queue: &Queue, stream: Arc<CudaStream>, options: Options) -> Result<Self> {
        let host = device::host(device, queue)?;
        let submitter = Submitter::new(device, queue);
        // SAFETY: the host describes the device, which it keeps alive. Only wgpu uses the raw queue.
        let attached = unsafe { vulkan::Bridge::attach_through(host, Some(submitter.clone()), stream, options) }?;
        Ok(Self::new(Wgpu { submitter }, attached.backend))
    }

    /// Attaches to a device alone. Images, buffers and copies work; whatever needs CUDA is an error.
    pub fn without_cuda(device: &Device, queue: &Queue, options: Options) -> Result<Self> {
        let host = device::host(device, queue)?;
        let submitter = Submitter::new(device, queue);
        // SAFETY: the host describes the device, which it keeps alive. Only wgpu uses the raw queue.
        let attached = unsafe { vulkan::Bridge::without_cuda_through(host, Some(submitter.clone()), options) }?;
        Ok(Self::new(Wgpu { submitter }, attached.backend))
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

    /// The wgpu device.
    pub fn device(&self) -> &Device {
        &self.api.submitter.device
    }

    /// The wgpu queue.
    pub fn queue(&self) -> &Queue {
        &self.api.submitter.queue
    }

    /// Records kernels for you to submit between your own command buffers, which saves `launch`'s submission.
    /// A module that is not on the recorded route is refused.
    ///
    /// # Safety
    /// The results are submitted together and in order, to this bridge's queue, while the kernels and their
    /// resources are alive.
    pub unsafe fn record(&mut self, build: impl FnOnce(&mut Pass<'_>) -> Result<()>) -> Result<Vec<CommandBuffer>> {
        self.collect()?;
        let submitter = self.api.submitter.clone();
        // SAFETY: the command buffer is recording, and the caller vouches for its submission.
        submitter.encode(|commands| unsafe { self.record_pass(commands, &Default::default(), build) })
    }
}
