//! Semaphores, and their export to CUDA.

use std::sync::Arc;
use std::time::Duration;

use ash::{khr, vk};

use crate::bridge::{Bridge, DeletionQueue};
use crate::cuda;
use crate::cuda::{OsHandle, SemaphoreKind};
use crate::error::Result;
use crate::vulkan::OnVulkan;
use crate::vulkan::device::{Call, Device, Owned};
use crate::vulkan::queue::{DeferredDrop, TimelinePoint};

const HANDLE_TYPE: vk::ExternalSemaphoreHandleTypeFlags = match cfg!(windows) {
    true => vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_WIN32,
    false => vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD,
};

/// Makes a semaphore, which must be idle when it is dropped. Only a device that shares can export.
pub(crate) fn create(
    device: &Arc<Device>,
    kind: SemaphoreKind,
    exportable: bool,
    name: &str,
) -> Result<Owned<vk::Semaphore>> {
    let mut typed = vk::SemaphoreTypeCreateInfo::default().semaphore_type(match kind {
        SemaphoreKind::Binary => vk::SemaphoreType::BINARY,
        SemaphoreKind::Timeline => vk::SemaphoreType::TIMELINE,
    });
    let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(HANDLE_TYPE);
    let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut typed);
    if exportable {
        info = info.push_next(&mut export);
    }
    // SAFETY: timelines are enabled, and the callers keep the rule above.
    let semaphore =
        unsafe { Owned::new(device, device.raw().create_semaphore(&info, None).call("vkCreateSemaphore")?) };
    device.name(semaphore.raw, name);
    Ok(semaphore)
}

/// The value of one of the bridge's timelines.
pub(crate) fn value(device: &Device, timeline: vk::Semaphore) -> Result<u64> {
    // SAFETY: callers own the semaphore.
    unsafe { device.raw().get_semaphore_counter_value(timeline) }.call("vkGetSemaphoreCounterValue")
}

/// Waits on the host for a point of one of the bridge's timelines. Returns a value that it has
/// reached, or `None` if the time runs out.
pub(crate) fn wait(device: &Device, (timeline, wanted): TimelinePoint, limit: Duration) -> Result<Option<u64>> {
    let reached = value(device, timeline)?;
    if reached >= wanted {
        return Ok(Some(reached));
    }
    let timelines = [timeline];
    let values = [wanted];
    let info = vk::SemaphoreWaitInfo::default().semaphores(&timelines).values(&values);
    // SAFETY: callers own the semaphore.
    match unsafe { device.raw().wait_semaphores(&info, limit.as_nanos().try_into().unwrap_or(u64::MAX)) } {
        Err(vk::Result::TIMEOUT) => Ok(None),
        waited => waited.call("vkWaitSemaphores").map(|()| Some(wanted)),
    }
}

/// A new handle to an exportable semaphore.
pub(crate) fn export(semaphore: &Owned<vk::Semaphore>) -> Result<OsHandle> {
    let instance = &semaphore.device.host.instance;
    let raw_device = semaphore.device.raw();
    #[cfg(unix)]
    // SAFETY: the semaphore is exportable, so the extension is enabled. The descriptor is new and ours.
    unsafe {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore.raw).handle_type(HANDLE_TYPE);
        let fd = khr::external_semaphore_fd::Device::new(instance, raw_device).get_semaphore_fd(&info);
        Ok(std::os::fd::FromRawFd::from_raw_fd(fd.call("vkGetSemaphoreFdKHR")?))
    }
    #[cfg(windows)]
    // SAFETY: the semaphore is exportable, so the extension is enabled. The handle is new and ours.
    unsafe {
        let info = vk::SemaphoreGetWin32HandleInfoKHR::default().semaphore(semaphore.raw).handle_type(HANDLE_TYPE);
        let handle = khr::external_semaphore_win32::Device::new(instance, raw_device).get_semaphore_win32_handle(&info);
        Ok(std::os::windows::io::FromRawHandle::from_raw_handle(handle.call("vkGetSemaphoreWin32HandleKHR")? as _))
    }
}

/// Makes a timeline that stands for one that another process exported.
///
/// # Safety
/// The device shares, and the handle is to a timeline on the same GPU and driver.
pub(crate) unsafe fn import(device: &Arc<Device>, handle: OsHandle) -> Result<Owned<vk::Semaphore>> {
    let semaphore = create(device, SemaphoreKind::Timeline, false, "cuglass imported")?;
    let instance = &device.host.instance;
    let raw_device = device.raw();
    #[cfg(unix)]
    // SAFETY: the semaphore is new, and the caller vouches that the handle is a timeline of this GPU's.
    unsafe {
        let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(semaphore.raw).handle_type(HANDLE_TYPE);
        let info = info.fd(std::os::fd::AsRawFd::as_raw_fd(&handle));
        khr::external_semaphore_fd::Device::new(instance, raw_device)
            .import_semaphore_fd(&info)
            .call("vkImportSemaphoreFdKHR")?;
    }
    #[cfg(windows)]
    // SAFETY: the semaphore is new, and the caller vouches that the handle is a timeline of this GPU's.
    unsafe {
        let info = vk::ImportSemaphoreWin32HandleInfoKHR::default().semaphore(semaphore.raw).handle_type(HANDLE_TYPE);
        let info = info.handle(std::os::windows::io::AsRawHandle::as_raw_handle(&handle) as _);
        let functions = khr::external_semaphore_win32::Device::new(instance, raw_device);
        functions.import_semaphore_win32_handle(&info).call("vkImportSemaphoreWin32HandleKHR")?;
    }
    cuda::external::imported(handle);
    Ok(semaphore)
}

/// One semaphore in both APIs. It must be idle when it is dropped.
pub(crate) struct Pair {
    pub cuda: cuda::ExternalSemaphore,
    pub vulkan: Owned<vk::Semaphore>,
}

impl Pair {
    /// # Safety
    /// The devices are paired, and both sides keep the rules of `ExternalSemaphore::import`.
    pub unsafe fn new(
        device: &Arc<Device>,
        context: &Arc<cuda::Context>,
        kind: SemaphoreKind,
        name: &str,
    ) -> Result<Self> {
        let vulkan = create(device, kind, true, name)?;
        // SAFETY: the handle is of this kind, and the caller vouches for the rest.
        let cuda = unsafe { cuda::ExternalSemaphore::import_in(context, export(&vulkan)?, kind) }?;
        Ok(Self { cuda, vulkan })
    }
}

/// One semaphore in both APIs, for engines that do their own scheduling.
///
/// It may be dropped at any time after the last submission to the bridge's queue or stream that uses it.
pub struct Semaphore(Arc<DeferredDrop<Pair>>, Arc<cuda::Context>);

impl Drop for Semaphore {
    fn drop(&mut self) {
        self.0.queue.defer_drop_behind(&self.1, &self.1, Box::new(self.0.clone()));
    }
}

impl Semaphore {
    /// The semaphore in Vulkan.
    pub fn raw(&self) -> vk::Semaphore {
        self.0.vulkan.raw
    }

    /// The semaphore on the bridge's stream.
    pub fn cuda(&self) -> &cuda::ExternalSemaphore {
        &self.0.cuda
    }
}

impl<A: OnVulkan> Bridge<A> {
    /// Makes a semaphore that both APIs can signal and wait for. A timeline starts at 0.
    ///
    /// # Safety
    /// Both sides keep the rules that [`ExternalSemaphore::import`](cuda::ExternalSemaphore::import) lists.
    pub unsafe fn semaphore(&self, kind: SemaphoreKind) -> Result<Semaphore> {
        let context = &self.backend.sharing_link("a shared semaphore")?.context;
        // SAFETY: the link is shared, and the caller vouches for the rest.
        let pair = unsafe { Pair::new(&self.backend.queue.device, context, kind, "cuglass semaphore") }?;
        Ok(Semaphore(Arc::new(DeferredDrop::new(&self.backend.queue, pair)), context.clone()))
    }
}
