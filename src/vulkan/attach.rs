//! Attaching a bridge to a device, and what it then reports.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use cudarc::driver::CudaStream;

use super::backend::VulkanBackend;
use super::device::{Device, list};
use super::handoff::Timelines;
use super::queue::external::ExternalQueue;
use super::{Bridge, DeviceInfo, Host, LaunchExtension, OnVulkan, QueueLock, Requirements, Vulkan};
use crate::bridge::{self, CudaLink};
use crate::cuda;
use crate::error::{Result, ensure, error};
use crate::kernel::{Reason, Route, staging_reason};

/// Settings for a bridge.
#[derive(Clone, Debug)]
pub struct Options {
    /// Pins `launch` to a route. If the machine or a module cannot take it, that is an error. With `None`, the variable
    /// `CUGLASS_ROUTE` may pin one.
    pub route: Option<Route>,
    /// Allows the staged route where CUDA and Vulkan cannot share memory.
    pub allow_staged: bool,
    /// The CUDA device that `headless_with` opens. By default, the first that Vulkan also has.
    pub device: Option<usize>,
    /// Where compiled modules are kept, or `None` for nowhere. By default, `cuglass` in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// The longest that the host waits for the GPU. By default, a minute.
    pub timeout: Duration,
    /// The lock that your threads take to use the queue. The bridge then takes it for each of its own uses, so do not
    /// hold it while you call the bridge or drop what it has made.
    pub queue_lock: Option<Arc<dyn QueueLock>>,
    /// The families of your other queues that kernels are [recorded for](Bridge::record_with). The bridge makes its
    /// resources for concurrent use by them.
    pub other_queue_families: Vec<u32>,
}

impl Default for Options {
    fn default() -> Self {
        let cache_dir = dirs::cache_dir().map(|folder| folder.join("cuglass"));
        Self {
            route: None,
            allow_staged: false,
            device: None,
            cache_dir,
            timeout: cuda::DEFAULT_TIMEOUT,
            queue_lock: None,
            other_queue_families: Vec::new(),
        }
    }
}

impl Options {
    /// The same options, with any route that `CUGLASS_ROUTE` pins.
    pub(crate) fn with_env(self) -> Result<Self> {
        Ok(Self { route: Route::pinned(self.route)?, ..self })
    }

    /// The CUDA devices among which a headless bridge may choose.
    pub(crate) fn cuda_devices(&self) -> Result<Vec<cuda::DeviceInfo>> {
        let mut devices = cuda::devices()?;
        if let Some(wanted) = self.device {
            ensure!(wanted < devices.len(), NoDevice, "CUDA has no device {wanted}";
                "it has {}, counted from 0", devices.len());
            devices.retain(|device| device.ordinal == wanted);
        }
        Ok(devices)
    }

    fn check_for(&self, external_queue: Option<&Arc<dyn ExternalQueue>>) -> Result<()> {
        ensure!(external_queue.is_none() || (self.queue_lock.is_none() && self.other_queue_families.is_empty()),
            InvalidValue, "wgpu has one queue, and a lock of its own for it";
            "leave Options::queue_lock and other_queue_families unset");
        Ok(())
    }

    pub(crate) fn may_stage(&self) -> bool {
        self.route.map_or(self.allow_staged, |route| route == Route::Staged)
    }
}

/// Checks that a device can share memory with a CUDA context.
fn check_sharing(device: &Device, cuda: &cuda::DeviceInfo) -> Result<()> {
    if !device.info.shares_with(cuda) {
        let remedy = "make the device and the stream on the same NVIDIA GPU, which `vulkan::pair` finds";
        return Err(list::unpaired(std::slice::from_ref(cuda), std::slice::from_ref(&device.info), remedy));
    }
    let functions = match cfg!(windows) {
        true => [c"vkGetMemoryWin32HandleKHR", c"vkGetSemaphoreWin32HandleKHR"],
        false => [c"vkGetMemoryFdKHR", c"vkGetSemaphoreFdKHR"],
    };
    for (extension, function) in Requirements::SHARING.into_iter().zip(functions) {
        ensure!(device.host.enabled.has(extension) && device.has_function(function), MissingRequirement,
            "the device was made without {}", extension.to_string_lossy(); "make it from Requirements::of");
    }
    Ok(())
}

impl Bridge {
    /// Attaches to your Vulkan device and CUDA stream, which must be on the same GPU.
    ///
    /// # Safety
    /// - The host's handles are valid and belong together, and `host.enabled` is true of the device.
    /// - They outlive the bridge and all that it makes. `host.owner` can see to that.
    /// - No other thread uses the queue during a `&mut self` call on the bridge, during its drop, or
    ///   after that during the drop of anything that it made, unless it holds [`Options::queue_lock`].
    /// - Its images and buffers are used on that queue alone, or by work that the queue waits for.
    pub unsafe fn attach(host: Host, stream: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: the caller vouches for the host's handles, their lives and the use of the queue.
        unsafe { Self::attach_with(host, stream, Options::default()) }
    }

    /// [`Bridge::attach`] with options.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn attach_with(host: Host, stream: Arc<CudaStream>, options: Options) -> Result<Self> {
        // SAFETY: the caller vouches for the host's handles, their lives and the use of the queue.
        unsafe { Self::attach_through(host, None, stream, options) }
    }

    /// # Safety
    /// As for [`Bridge::attach`]. An external queue submits to the host's queue, and keeps other threads apart itself.
    pub(crate) unsafe fn attach_through(
        host: Host,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        stream: Arc<CudaStream>,
        options: Options,
    ) -> Result<Self> {
        let options = options.with_env()?;
        options.check_for(external_queue.as_ref())?;
        let context = cuda::Context::for_bridge(stream, options.timeout)?;
        // SAFETY: the caller vouches for the host's handles and their lives.
        let device = unsafe { Device::new(host, &options) }?;
        let staging = staging_reason(options.route, options.allow_staged, check_sharing(&device, &context.device))?;
        let link = CudaLink::new(context, staging.is_none());
        let not_recording = staging.unwrap_or(Reason::Pinned);
        let backend = VulkanBackend::new(device, external_queue, Ok(link.clone()), not_recording, options)?;
        let mut bridge = Self::new(Vulkan, backend);
        if link.shares_memory {
            bridge.backend.timelines = Some(Timelines::new(&bridge.backend.queue, &link)?);
            if Route::may_record(bridge.backend.options.route) {
                bridge.choose_recorder()?;
            }
            if bridge.backend.recorder.is_ok() {
                bridge.open_heap()?;
            }
            // The trials are no work of the user's.
            bridge.take_slowest_route();
        }
        if let (Some(Route::Recorded), Err(reason)) = (bridge.backend.options.route, &bridge.backend.recorder) {
            return Err(error!(RouteUnavailable, "kernels cannot be recorded: {reason}";
                    "leave the route unpinned, and they will be lent"));
        }
        Ok(bridge)
    }

    /// Calls `work` with the bridge's queue, under [`Options::queue_lock`] if there is one.
    pub fn with_queue<T>(&mut self, work: impl FnOnce(&ash::Device, vk::Queue) -> T) -> T {
        let device = &self.backend.queue.device;
        device.while_queue_is_locked(|| work(device.raw(), device.host.queue))
    }

    /// Attaches to a Vulkan device alone. Images, buffers and copies work; whatever needs CUDA is an error.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn without_cuda(host: Host, options: Options) -> Result<Self> {
        // SAFETY: the caller vouches for the host's handles, their lives and the use of the queue.
        unsafe { Self::without_cuda_through(host, None, options) }
    }

    /// # Safety
    /// As for `attach_through`.
    pub(crate) unsafe fn without_cuda_through(
        host: Host,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        options: Options,
    ) -> Result<Self> {
        options.check_for(external_queue.as_ref())?;
        let absent =
            error!(NoDriver, "this bridge was made without CUDA"; "make it with Bridge::attach or Bridge::headless");
        let reason = Reason::Device(absent.problem().into());
        // SAFETY: the caller vouches for the host's handles.
        let device = unsafe { Device::new(host, &options) }?;
        Ok(Self::new(Vulkan, VulkanBackend::new(device, external_queue, Err(absent), reason, options)?))
    }
}

impl<A: OnVulkan> bridge::Bridge<A> {
    /// The Vulkan objects that the bridge works in.
    pub fn host(&self) -> &Host {
        &self.backend.queue.device.host
    }

    /// The device, as Vulkan sees it.
    pub fn vulkan_device(&self) -> &DeviceInfo {
        &self.backend.queue.device.info
    }

    /// The device's vendor, limits and other properties.
    pub fn vulkan_properties(&self) -> &vk::PhysicalDeviceProperties {
        &self.backend.queue.device.properties
    }

    /// The extension through which kernels are recorded, if they are.
    pub fn launch_extension(&self) -> Option<LaunchExtension> {
        self.backend.recorder.as_ref().ok().map(|recorder| recorder.extension())
    }
}
