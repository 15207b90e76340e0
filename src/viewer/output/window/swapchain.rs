//! A window's surface and swapchain.

use std::sync::Arc;

use ash::khr;
use ash::vk::{self, AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};
use raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawDisplayHandle};

use crate::error::{Result, ensure, error, retry};
use crate::vulkan::device::headless::Instance;
use crate::vulkan::device::{Call, Device, Owned};
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::{Batch, Queue, barrier};
use crate::vulkan::{Image, Submission};

/// A window of any toolkit.
pub trait WindowHandle: HasWindowHandle + HasDisplayHandle + 'static {}

impl<T: HasWindowHandle + HasDisplayHandle + 'static> WindowHandle for T {}

/// A window that gives no image for this many nanoseconds is hidden, and its frame is skipped.
const ACQUIRE_TIMEOUT: u64 = 100_000_000;

const NVIDIA: u32 = 0x10de;

/// Whether the X server answers, and has no GLX.
#[cfg(unix)]
fn x_server_lacks_glx() -> bool {
    use x11rb::connection::RequestConnection;
    x11rb::connect(None).is_ok_and(|(server, _)| matches!(server.extension_information("GLX"), Ok(None)))
}

#[cfg(windows)]
fn x_server_lacks_glx() -> bool {
    false
}

pub(crate) struct Swapchain {
    raw: vk::SwapchainKHR,
    /// Each with the semaphore that its presentation waits for.
    images: Vec<(vk::Image, Owned<vk::Semaphore>)>,
    extent: vk::Extent2D,
    /// The window's size when the swapchain was made, or `None` if it must be made again.
    made_for: Option<(u32, u32)>,
    mode: vk::PresentModeKHR,
    acquired: vk::Fence,
    /// Whether that fence belongs to an acquisition that has not been waited for.
    is_acquiring: bool,
    surface: vk::SurfaceKHR,
    surfaces: khr::surface::Instance,
    swapchains: khr::swapchain::Device,
    queue: Arc<Queue>,
    window: Arc<dyn WindowHandle>,
}

fn create_surface(gpu: &Device, window: &dyn WindowHandle) -> Result<vk::SurfaceKHR> {
    let gone = |cause| error!(Window, "the window has no handle: {cause}"; "create it before the viewer");
    let (display, handle) =
        (window.display_handle().map_err(gone)?.as_raw(), window.window_handle().map_err(gone)?.as_raw());
    let (loader, instance) = (&Instance::get()?.loader, &gpu.host.instance);
    let function = match display {
        RawDisplayHandle::Xlib(_) => c"vkCreateXlibSurfaceKHR",
        RawDisplayHandle::Xcb(_) => c"vkCreateXcbSurfaceKHR",
        RawDisplayHandle::Wayland(_) => c"vkCreateWaylandSurfaceKHR",
        _ => c"vkCreateWin32SurfaceKHR",
    };
    // NVIDIA's driver crashes when it is asked about a surface on such a server.
    let is_x11 = matches!(display, RawDisplayHandle::Xlib(_) | RawDisplayHandle::Xcb(_));
    ensure!(!(is_x11 && gpu.properties.vendor_id == NVIDIA && x_server_lacks_glx()), Window, "the X server lacks GLX"; "");
    // SAFETY: the instance is alive, and the swapchain keeps the window for as long as the surface.
    unsafe {
        let enabled = gpu.host.enabled.has(khr::swapchain::NAME)
            && loader.get_instance_proc_addr(instance.handle(), function.as_ptr()).is_some();
        ensure!(enabled, Window, "it was made without VK_KHR_swapchain or this window system's extension"; "");
        ash_window::create_surface(loader, instance, display, handle, None).call("making a surface")
    }
}

impl Swapchain {
    pub fn new(queue: &Arc<Queue>, window: &Arc<dyn WindowHandle>, size: (u32, u32)) -> Result<Self> {
        let host = &queue.device.host;
        let mut this = Self {
            raw: Default::default(),
            images: Vec::new(),
            extent: Default::default(),
            made_for: None,
            mode: vk::PresentModeKHR::FIFO,
            acquired: Default::default(),
            is_acquiring: false,
            surfaces: khr::surface::Instance::new(&Instance::get()?.loader, &host.instance),
            swapchains: khr::swapchain::Device::new(&host.instance, &host.device),
            surface: create_surface(&queue.device, &**window)?,
            queue: queue.clone(),
            window: window.clone(),
        };
        // SAFETY: the surface and the device are alive.
        let supported = unsafe {
            this.surfaces.get_physical_device_surface_support(host.physical_device, host.queue_family, this.surface)
        };
        ensure!(supported.call("vkGetPhysicalDeviceSurfaceSupportKHR")?, Window, "its queue does not reach this display"; "");
        // The window manager may be resizing the new window.
        retry(|| this.rebuild(size))?;
        Ok(this)
    }

    /// Leaves no swapchain while the window has no area.
    fn rebuild(&mut self, size: (u32, u32)) -> Result<()> {
        self.release()?;
        let (gpu, physical) = (&self.queue.device, self.queue.device.host.physical_device);
        // SAFETY: the surface and the device are alive. A driver that claims support and has none fails these.
        let (modes, formats, limits) = unsafe {
            (
                self.surfaces
                    .get_physical_device_surface_present_modes(physical, self.surface)
                    .call("asking for present modes")?,
                self.surfaces
                    .get_physical_device_surface_formats(physical, self.surface)
                    .call("asking for surface formats")?,
                self.surfaces
                    .get_physical_device_surface_capabilities(physical, self.surface)
                    .call("asking for surface limits")?,
            )
        };
        // The picture holds sRGB values already, so the format must not encode them again.
        let plain = [
            vk::Format::B8G8R8A8_UNORM,
            vk::Format::R8G8B8A8_UNORM,
            vk::Format::A2R10G10B10_UNORM_PACK32,
            vk::Format::A2B10G10R10_UNORM_PACK32,
        ];
        let format =
            plain.into_iter().find(|&format| formats.contains(&vk::SurfaceFormatKHR::default().format(format)));
        let format = format.filter(|_| limits.supported_usage_flags.contains(vk::ImageUsageFlags::TRANSFER_DST));
        let format = format.ok_or_else(|| error!(Window, "the surface has no plain RGB format to copy to"; ""))?;
        let (least, most) = (limits.min_image_extent, limits.max_image_extent);
        self.extent = match limits.current_extent.width {
            u32::MAX => vk::Extent2D {
                width: size.0.max(least.width).min(most.width),
                height: size.1.max(least.height).min(most.height),
            },
            _ => limits.current_extent,
        };
        if self.extent.width == 0 || self.extent.height == 0 {
            return Ok(());
        }
        // On Wayland, FIFO presentation blocks for as long as the window is hidden, and nothing tells when it is.
        let display = self.window.display_handle().map(|display| display.as_raw());
        let avoids_fifo = matches!(display, Ok(RawDisplayHandle::Wayland(_)));
        let unblocked = [vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::IMMEDIATE];
        self.mode =
            unblocked.into_iter().find(|mode| avoids_fifo && modes.contains(mode)).unwrap_or(vk::PresentModeKHR::FIFO);
        let alphas = limits.supported_composite_alpha.as_raw();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.surface)
            .min_image_count(limits.min_image_count)
            .image_format(format)
            .image_extent(self.extent)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::from_raw(alphas & alphas.wrapping_neg()))
            .present_mode(self.mode)
            .clipped(true);
        // SAFETY: every setting is one that the surface has just allowed, and `release` destroys all this when idle.
        unsafe {
            self.acquired = gpu.raw().create_fence(&Default::default(), None).call("vkCreateFence")?;
            self.raw = self.swapchains.create_swapchain(&info, None).call("vkCreateSwapchainKHR")?;
            for image in self.swapchains.get_swapchain_images(self.raw).call("vkGetSwapchainImagesKHR")? {
                let ready = gpu.raw().create_semaphore(&Default::default(), None).call("vkCreateSemaphore")?;
                self.images.push((image, Owned::new(gpu, ready)));
            }
        }
        self.made_for = Some(size);
        Ok(())
    }

    fn finish_acquiring(&mut self) -> Result<()> {
        if !self.is_acquiring {
            return Ok(());
        }
        let device = self.queue.device.raw();
        let timeout = self.queue.timeout.as_nanos() as u64;
        // SAFETY: the fence is alive, and is reset only once it has been signalled.
        unsafe {
            device.wait_for_fences(&[self.acquired], true, timeout).call("waiting for the window")?;
            self.is_acquiring = false;
            device.reset_fences(&[self.acquired]).call("vkResetFences")
        }
    }

    fn release(&mut self) -> Result<()> {
        self.finish_acquiring()?;
        let host = &self.queue.device.host;
        if self.raw != vk::SwapchainKHR::null() {
            self.queue.finish()?;
            // SAFETY: only presentation is left on the queue, which has no other way to be waited for.
            unsafe {
                self.queue.with_raw(|queue| host.device.queue_wait_idle(queue)).call("vkQueueWaitIdle")?;
                self.swapchains.destroy_swapchain(std::mem::take(&mut self.raw), None);
            }
        }
        // SAFETY: the fence is null, or the swapchain that could signal it is gone.
        unsafe { host.device.destroy_fence(std::mem::take(&mut self.acquired), None) };
        self.images.clear();
        self.made_for = None;
        Ok(())
    }

    /// Whether the last call of `present` was paced by the display.
    pub fn waits_for_blank(&self) -> bool {
        self.made_for.is_some() && self.mode == vk::PresentModeKHR::FIFO
    }

    /// After an error, the next call makes the swapchain again.
    pub fn present(&mut self, picture: &Image) -> Result<()> {
        let size = (picture.desc().width, picture.desc().height);
        if self.made_for != Some(size) {
            self.made_for = None;
            self.rebuild(size)?;
        }
        if self.made_for.is_none() {
            return Ok(());
        }
        let is_out_of_date = self.try_present(picture);
        if !matches!(is_out_of_date, Ok(false)) {
            self.made_for = None;
        }
        is_out_of_date.map(drop)
    }

    /// Says whether the swapchain is out of date.
    fn try_present(&mut self, picture: &Image) -> Result<bool> {
        // SAFETY: the fence is unsignalled and idle, since every acquisition is waited for.
        let acquired =
            unsafe { self.swapchains.acquire_next_image(self.raw, ACQUIRE_TIMEOUT, Default::default(), self.acquired) };
        let index = match acquired {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => return Ok(true),
            Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => return Ok(false),
            acquired => acquired.call("vkAcquireNextImageKHR")?.0,
        };
        self.is_acquiring = true;
        self.finish_acquiring()?;
        let (gpu, device) = (&self.queue.device, self.queue.device.raw());
        let (image, ready) = &self.images[index as usize];
        let colour = vk::ImageAspectFlags::COLOR;
        let change = |from, to, written, to_write| {
            let range = vk::ImageSubresourceRange::default().aspect_mask(colour).level_count(1).layer_count(1);
            let barrier = vk::ImageMemoryBarrier::default()
                .image(*image)
                .subresource_range(range)
                .old_layout(from)
                .new_layout(to);
            [barrier.src_access_mask(written).dst_access_mask(to_write)]
        };
        let corners =
            |width: u32, height: u32| [Default::default(), vk::Offset3D { x: width as i32, y: height as i32, z: 1 }];
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(1);
        let (src_offsets, dst_offsets) =
            (corners(picture.desc().width, picture.desc().height), corners(self.extent.width, self.extent.height));
        let blit = [vk::ImageBlit { src_subresource: layers, src_offsets, dst_subresource: layers, dst_offsets }];
        let then = Submission { signals: &[(ready.raw, 0)], ..Default::default() };
        let (all, none, write, copy) =
            (Stage::ALL_COMMANDS, Access::empty(), Access::TRANSFER_WRITE, Layout::TRANSFER_DST_OPTIMAL);
        // SAFETY: the command buffer is recording, and the image has been acquired.
        self.queue.submit_with(Batch { then, ..Default::default() }, |commands| unsafe {
            let transition =
                |change: &[_]| device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], change);
            barrier::record(gpu, commands, BarrierPoint::BeforeCopy, &[]);
            transition(&change(Layout::UNDEFINED, copy, none, write));
            device.cmd_blit_image(commands, picture.raw(), Layout::GENERAL, *image, copy, &blit, vk::Filter::NEAREST);
            transition(&change(copy, Layout::PRESENT_SRC_KHR, write, none));
            Ok(())
        })?;
        let (waits, swapchains, indices) = ([ready.raw], [self.raw], [index]);
        let info =
            vk::PresentInfoKHR::default().wait_semaphores(&waits).swapchains(&swapchains).image_indices(&indices);
        // SAFETY: the semaphore's signal has been submitted, and the viewer has the bridge, and so the queue.
        match self.queue.with_raw(|queue| unsafe { self.swapchains.queue_present(queue, &info) }) {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(true),
            presented => presented.call("vkQueuePresentKHR"),
        }
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        if retry(|| self.release()).is_err() {
            return std::mem::forget((std::mem::take(&mut self.images), self.queue.clone(), self.window.clone()));
        }
        // SAFETY: the swapchain is gone.
        unsafe { self.surfaces.destroy_surface(self.surface, None) };
    }
}
