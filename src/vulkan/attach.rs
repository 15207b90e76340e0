//! The bridge itself: attaching it, and what it reports.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use cudarc::driver::CudaStream;

use super::device::{Device, list};
use super::handoff::Timelines;
use super::queue::Queue;
use super::queue::external::ExternalQueue;
use super::record::recorder::{LaunchExtension, Recorder};
use super::resource::memory::Origin;
use super::resource::transfer::Staging;
use super::{DeviceInfo, Host, Requirements};
use crate::bridge::module::Plan;
use crate::bridge::{CudaLink, DeletionQueue, Graphics};
use crate::convert::converter::Converter;
use crate::cuda;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::kernel::{Reason, Report, Route, staging_reason};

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
}

impl Default for Options {
    fn default() -> Self {
        let cache_dir = dirs::cache_dir().map(|folder| folder.join("cuglass"));
        Self { route: None, allow_staged: false, device: None, cache_dir, timeout: cuda::DEFAULT_TIMEOUT }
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
            ensure!(wanted < devices.len(), NoDevice, "CUDA has no device {wanted}"; "it has {}, counted from 0", devices.len());
            devices.retain(|device| device.ordinal == wanted);
        }
        Ok(devices)
    }

    pub(crate) fn may_stage(&self) -> bool {
        self.route.map_or(self.allow_staged, |route| route == Route::Staged)
    }
}

/// Joins a Vulkan queue to a CUDA stream, and makes the images, buffers and kernels that they share.
///
/// Dropping it waits for the queue. What it made may outlive it.
pub struct Bridge {
    pub(crate) queue: Arc<Queue>,
    pub(crate) options: Options,
    pub(crate) link: Result<CudaLink>,
    /// Present when memory is shared.
    pub(crate) timelines: Option<Timelines>,
    pub(crate) recorder: Result<Arc<Recorder>, Reason>,
    pub(crate) staging: Staging,
    /// The memory of the last pass, kept for the next.
    pub(crate) spare_plan: Option<Box<Plan<Self>>>,
    /// The slowest route since the viewer last asked.
    pub(crate) route_taken: Option<Route>,
    /// For shared buffers and for memory that only CUDA knows, each made when first needed.
    pub(crate) converters: [Option<Converter>; 2],
    pub(crate) copier: Option<super::Kernel>,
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
    ///   after that during the drop of anything that it made.
    /// - Its images and buffers are used on that queue alone, or by work that the queue waits for.
    pub unsafe fn attach(host: Host, stream: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: promised by the caller.
        unsafe { Self::attach_with(host, stream, Options::default()) }
    }

    /// [`Bridge::attach`] with options.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn attach_with(host: Host, stream: Arc<CudaStream>, options: Options) -> Result<Self> {
        // SAFETY: promised by the caller.
        unsafe { Self::attach_through(host, None, stream, options) }
    }

    /// # Safety
    /// As for [`Bridge::attach`]. A delegate submits to the host's queue, and keeps other threads apart itself.
    pub(crate) unsafe fn attach_through(
        host: Host,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        stream: Arc<CudaStream>,
        options: Options,
    ) -> Result<Self> {
        let options = options.with_env()?;
        let context = cuda::Context::for_bridge(stream, options.timeout)?;
        // SAFETY: promised by the caller.
        let device = unsafe { Device::new(host) }?;
        let obstacle = staging_reason(options.route, options.allow_staged, check_sharing(&device, &context.device))?;
        let link = CudaLink { context, shares_memory: obstacle.is_none() };
        let mut bridge =
            Self::assemble(device, external_queue, Ok(link.clone()), obstacle.unwrap_or(Reason::Pinned), options)?;
        if link.shares_memory {
            bridge.timelines = Some(Timelines::new(&bridge.queue, &link)?);
            if bridge.options.route != Some(Route::Lent) {
                bridge.choose_recorder()?;
            }
        }
        if let (Some(Route::Recorded), Err(reason)) = (bridge.options.route, &bridge.recorder) {
            return Err(
                error!(RouteUnavailable, "kernels cannot be recorded: {reason}"; "leave the route unpinned, and they will be lent"),
            );
        }
        Ok(bridge)
    }

    /// Attaches to a Vulkan device alone. Images, buffers and copies work; whatever needs CUDA is an error.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn without_cuda(host: Host, options: Options) -> Result<Self> {
        // SAFETY: promised by the caller.
        unsafe { Self::without_cuda_through(host, None, options) }
    }

    /// # Safety
    /// As for `attach_through`.
    pub(crate) unsafe fn without_cuda_through(
        host: Host,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        options: Options,
    ) -> Result<Self> {
        let absent =
            error!(NoDriver, "this bridge was made without CUDA"; "make it with Bridge::attach or Bridge::headless");
        let reason = Reason::Device(absent.problem().into());
        // SAFETY: promised by the caller.
        Self::assemble(unsafe { Device::new(host) }?, external_queue, Err(absent), reason, options)
    }

    fn assemble(
        device: Arc<Device>,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        link: Result<CudaLink>,
        not_recording: Reason,
        options: Options,
    ) -> Result<Self> {
        let queue =
            Queue::new(device, external_queue, link.as_ref().ok().map(|link| link.context.clone()), options.timeout)?;
        let pin = link.as_ref().ok().filter(|link| !link.shares_memory).map(|link| link.context.clone());
        let staging = Staging::new(&queue, pin);
        Ok(Self {
            queue,
            options,
            link,
            timelines: None,
            recorder: Err(not_recording),
            staging,
            spare_plan: None,
            route_taken: None,
            converters: [None, None],
            copier: None,
        })
    }

    /// The Vulkan objects that the bridge works in.
    pub fn host(&self) -> &Host {
        &self.queue.device.host
    }

    /// The device, as Vulkan sees it.
    pub fn vulkan_device(&self) -> &DeviceInfo {
        &self.queue.device.info
    }

    /// The route of a module that puts nothing in its own way, and why.
    pub fn report(&self) -> Result<Report> {
        Ok(match &self.recorder {
            Ok(_) if self.options.route.is_some() => Report { route: Route::Recorded, reason: Reason::Pinned },
            Ok(_) => Report { route: Route::Recorded, reason: Reason::Recordable },
            Err(reason) => Report { route: self.link()?.route(), reason: reason.clone() },
        })
    }

    /// The extension through which kernels are recorded, if they are.
    pub fn launch_extension(&self) -> Option<LaunchExtension> {
        self.recorder.as_ref().ok().map(|recorder| recorder.extension())
    }

    /// Submits your commands in one of the bridge's command buffers. If `record` fails, nothing is submitted.
    pub fn submit(&mut self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.queue.submit(record)
    }

    /// Waits for everything on the queue, lent work included, and for the work of rings and producers that have been
    /// dropped.
    pub fn wait(&mut self) -> Result<()> {
        self.queue.pending_deletes().release_all()?;
        self.queue.finish()
    }

    /// Frees dropped resources that the GPU has passed, without waiting. The bridge's other calls do this
    /// too, so only a frame loop of nothing but [`Kernel::record`](super::Kernel::record) has a use for it.
    pub fn collect(&mut self) -> Result<()> {
        self.queue.collect()
    }

    pub(crate) fn note_route(&mut self, route: Route) {
        self.route_taken = self.route_taken.max(Some(route));
    }

    /// The link, if memory is shared over it. `what` names the thing that needs that.
    pub(crate) fn shared_link(&self, what: &str) -> Result<&CudaLink> {
        let link = self.link()?;
        ensure!(link.shares_memory, RouteUnavailable, "the staged route cannot give {what}"; "use Vulkan and CUDA on the same NVIDIA GPU");
        Ok(link)
    }

    pub(crate) fn origin(&self) -> Origin {
        if self.timelines.is_some() { Origin::Exportable } else { Origin::Private }
    }

    /// Runs an allocation. If memory is short, frees all that has been dropped and tries once more.
    pub(crate) fn allocating<T>(&mut self, allocate: impl Fn(&Self) -> Result<T>) -> Result<T> {
        match self.queue.check().and_then(|()| allocate(self)) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim().and_then(|()| allocate(self)),
            result => result,
        }
    }
}

impl std::fmt::Debug for Bridge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Bridge").field(&self.vulkan_device().name).field(&self.report().ok()).finish()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.queue.close();
    }
}
