//! A window's Vulkan surface, and the swapchain settings that suit it.

use std::sync::{Arc, LazyLock};

use ash::{khr, vk};
use raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawDisplayHandle};

use crate::error::{Error, Result, ensure, error};
use crate::vulkan::{Bridge, Call, Host};

/// A window of any toolkit.
pub trait WindowHandle: HasWindowHandle + HasDisplayHandle + 'static {}

impl<T: HasWindowHandle + HasDisplayHandle + 'static> WindowHandle for T {}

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

/// The formats that store the picture's sRGB values without encoding them again, best first.
const PLAIN_FORMATS: [vk::Format; 4] = [
    vk::Format::B8G8R8A8_UNORM,
    vk::Format::R8G8B8A8_UNORM,
    vk::Format::A2R10G10B10_UNORM_PACK32,
    vk::Format::A2B10G10R10_UNORM_PACK32,
];

fn loader() -> Result<&'static ash::Entry> {
    // SAFETY: the Vulkan loader has no initialiser with preconditions.
    static LOADER: LazyLock<Result<ash::Entry>> = LazyLock::new(|| unsafe { ash::Entry::load() }.map_err(Error::other));
    LOADER.as_ref().map_err(Error::clone)
}

/// It keeps its window and its device alive, and must have no swapchain when it is dropped.
pub(super) struct Surface {
    raw: vk::SurfaceKHR,
    functions: khr::surface::Instance,
    window: Arc<dyn WindowHandle>,
    pub host: Host,
}

impl Surface {
    /// Fails unless the bridge's queue can present to the window.
    pub fn new(gpu: &Bridge, window: &Arc<dyn WindowHandle>) -> Result<Self> {
        let gone = |cause| error!(Window, "the window has no handle: {cause}"; "create it before the viewer");
        let display = window.display_handle().map_err(gone)?.as_raw();
        let handle = window.window_handle().map_err(gone)?.as_raw();
        let loader = loader()?;
        let host = gpu.host();
        let function = match display {
            RawDisplayHandle::Xlib(_) => c"vkCreateXlibSurfaceKHR",
            RawDisplayHandle::Xcb(_) => c"vkCreateXcbSurfaceKHR",
            RawDisplayHandle::Wayland(_) => c"vkCreateWaylandSurfaceKHR",
            _ => c"vkCreateWin32SurfaceKHR",
        };
        // NVIDIA's driver crashes when it is asked about a surface on an X server with no GLX.
        let is_x11 = matches!(display, RawDisplayHandle::Xlib(_) | RawDisplayHandle::Xcb(_));
        let is_nvidia = gpu.vulkan_properties().vendor_id == NVIDIA;
        ensure!(!(is_x11 && is_nvidia && x_server_lacks_glx()), Window, "the X server lacks GLX"; "");
        // SAFETY: the instance is alive.
        let has_function =
            unsafe { loader.get_instance_proc_addr(host.instance.handle(), function.as_ptr()) }.is_some();
        ensure!(has_function && host.enabled.has(khr::swapchain::NAME), Window,
            "it was made without VK_KHR_swapchain or this window system's extension"; "");
        // SAFETY: the extension is enabled, and the surface keeps the window and the instance for as long as itself.
        let raw = unsafe { ash_window::create_surface(loader, &host.instance, display, handle, None) }
            .call("making a surface")?;
        let functions = khr::surface::Instance::new(loader, &host.instance);
        let surface = Self { raw, functions, window: window.clone(), host: host.clone() };
        // SAFETY: the surface and the device are alive.
        let is_supported = unsafe {
            surface.functions.get_physical_device_surface_support(host.physical_device, host.queue_family, raw)
        };
        ensure!(is_supported.call("vkGetPhysicalDeviceSurfaceSupportKHR")?, Window,
            "its queue does not reach this display"; "");
        Ok(surface)
    }

    /// Valid settings for a swapchain in a window of this size, or `None` while the window has no area.
    pub fn swapchain_info(&self, (width, height): (u32, u32)) -> Result<Option<vk::SwapchainCreateInfoKHR<'static>>> {
        let device = self.host.physical_device;
        // A driver that claims support and has none fails these.
        // SAFETY: the surface and the device are alive.
        let modes = unsafe { self.functions.get_physical_device_surface_present_modes(device, self.raw) }
            .call("asking for present modes")?;
        // SAFETY: the surface and the device are alive.
        let formats = unsafe { self.functions.get_physical_device_surface_formats(device, self.raw) }
            .call("asking for surface formats")?;
        // SAFETY: the surface and the device are alive.
        let limits = unsafe { self.functions.get_physical_device_surface_capabilities(device, self.raw) }
            .call("asking for surface limits")?;
        let format = PLAIN_FORMATS
            .into_iter()
            .find(|&format| formats.contains(&vk::SurfaceFormatKHR::default().format(format)))
            .filter(|_| limits.supported_usage_flags.contains(vk::ImageUsageFlags::TRANSFER_DST))
            .ok_or_else(|| error!(Window, "the surface has no plain RGB format to copy to"; ""))?;
        let extent = match limits.current_extent.width {
            // The swapchain decides the window's size.
            u32::MAX => vk::Extent2D {
                width: width.max(limits.min_image_extent.width).min(limits.max_image_extent.width),
                height: height.max(limits.min_image_extent.height).min(limits.max_image_extent.height),
            },
            _ => limits.current_extent,
        };
        if extent.width == 0 || extent.height == 0 {
            return Ok(None);
        }
        // On Wayland, FIFO presentation blocks for as long as the window is hidden, and nothing tells when it is.
        let display = self.window.display_handle().map(|display| display.as_raw());
        let avoids_fifo = matches!(display, Ok(RawDisplayHandle::Wayland(_)));
        let mode = [vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::IMMEDIATE]
            .into_iter()
            .find(|mode| avoids_fifo && modes.contains(mode))
            .unwrap_or(vk::PresentModeKHR::FIFO);
        let alpha_modes = limits.supported_composite_alpha.as_raw();
        let first_alpha_mode = vk::CompositeAlphaFlagsKHR::from_raw(alpha_modes & alpha_modes.wrapping_neg());
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.raw)
            .min_image_count(limits.min_image_count)
            .image_format(format)
            .image_extent(extent)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(first_alpha_mode)
            .present_mode(mode)
            .clipped(true);
        Ok(Some(info))
    }
}

impl Drop for Surface {
    fn drop(&mut self) {
        // SAFETY: the instance is alive, and the surface has no swapchain.
        unsafe { self.functions.destroy_surface(self.raw, None) };
    }
}
