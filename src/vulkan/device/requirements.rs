//! What a device must enable.

use std::ffi::CStr;

use ash::{ext, khr, nv, nvx, vk};

use super::Call;
use crate::Route;
use crate::error::Result;

/// Extensions and features for a device, as data. Add your renderer's own, then make the device from it.
///
/// Only Vulkan 1.2 with `timeline_semaphore` and `buffer_device_address` is always needed. Whatever else
/// is left out takes a route or a feature with it, and the error for that names what is missing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Requirements {
    /// Device extensions.
    pub extensions: Vec<&'static CStr>,
    /// Vulkan 1.0 features: anisotropy, BC formats, arrays of cubes, and the sparse buffers that give a buffer one
    /// address on every route.
    pub features: vk::PhysicalDeviceFeatures,
    /// Vulkan 1.2 features: timeline semaphores and buffer addresses.
    pub vulkan12: vk::PhysicalDeviceVulkan12Features<'static>,
    /// The feature of `VK_NV_cuda_kernel_launch`, chained if that extension is listed.
    pub kernel_launch: vk::PhysicalDeviceCudaKernelLaunchFeaturesNV<'static>,
    /// The features of `VK_EXT_custom_border_color`, chained if that extension is listed.
    pub border_color: vk::PhysicalDeviceCustomBorderColorFeaturesEXT<'static>,
}

pub(crate) fn lists(offered: &[vk::ExtensionProperties], name: &CStr) -> bool {
    offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// Copies the features with which recorded kernels see a buffer at its address in CUDA.
pub(crate) fn copy_sparse_features(from: &vk::PhysicalDeviceFeatures, to: &mut vk::PhysicalDeviceFeatures) {
    to.sparse_binding = from.sparse_binding;
    to.sparse_residency_buffer = from.sparse_residency_buffer;
    to.sparse_residency_aliased = from.sparse_residency_aliased;
}

impl Requirements {
    /// The least `api_version` of the instance and the device.
    pub const API_VERSION: u32 = vk::API_VERSION_1_2;

    /// The extensions that lending needs.
    pub const SHARING: [&CStr; 2] = if cfg!(windows) {
        [khr::external_memory_win32::NAME, khr::external_semaphore_win32::NAME]
    } else {
        [khr::external_memory_fd::NAME, khr::external_semaphore_fd::NAME]
    };

    /// The extensions of recording, which needs the first and either of the others.
    pub(crate) const RECORDING: [&CStr; 3] =
        [nvx::image_view_handle::NAME, nv::cuda_kernel_launch::NAME, nvx::binary_import::NAME];

    /// Those of the offered instance extensions that windows need here. For the viewer to present from your
    /// device, enable these and list `VK_KHR_swapchain`.
    pub fn presenting(offered: &[vk::ExtensionProperties]) -> Vec<&'static CStr> {
        // With no Wayland session, Mesa's layers print errors if that extension is on.
        let wayland = ["XDG_RUNTIME_DIR", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let names = [khr::surface::NAME, khr::xlib_surface::NAME, khr::xcb_surface::NAME, khr::win32_surface::NAME];
        names
            .into_iter()
            .chain(wayland.then_some(khr::wayland_surface::NAME))
            .filter(|name| lists(offered, name))
            .collect()
    }

    /// All that the bridge can use and this device offers. If `CUGLASS_ROUTE` pins a route other than the recorded
    /// one, the extensions of recording are left out.
    ///
    /// # Safety
    /// The device belongs to the instance, whose `api_version` is at least [`Self::API_VERSION`].
    pub unsafe fn of(instance: &ash::Instance, device: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the caller's promises are the same.
        let offered = unsafe { Self::offered(instance, device) }?;
        Ok(if Route::may_record(Route::pinned(None)?) { offered } else { offered.without_recording() })
    }

    /// [`Requirements::of`], whatever the environment says.
    ///
    /// # Safety
    /// The device belongs to the instance, whose `api_version` is at least [`Self::API_VERSION`].
    pub(crate) unsafe fn offered(instance: &ash::Instance, device: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the caller vouches that the device is the instance's.
        let offered = unsafe { instance.enumerate_device_extension_properties(device) }
            .call("vkEnumerateDeviceExtensionProperties")?;
        let wanted = Self::SHARING.into_iter().chain(Self::RECORDING).chain([ext::custom_border_color::NAME]);
        let mut found = Self {
            extensions: wanted.filter(|name| lists(&offered, name)).collect(),
            features: Default::default(),
            vulkan12: vk::PhysicalDeviceVulkan12Features::default()
                .timeline_semaphore(true)
                .buffer_device_address(true),
            kernel_launch: Default::default(),
            border_color: Default::default(),
        };
        let mut launch = found.kernel_launch;
        let mut border = found.border_color;
        let mut query = vk::PhysicalDeviceFeatures2::default();
        if found.has(nv::cuda_kernel_launch::NAME) {
            query = query.push_next(&mut launch);
        }
        if found.has(ext::custom_border_color::NAME) {
            query = query.push_next(&mut border);
        }
        // SAFETY: the device is the instance's, and only the structs of offered extensions are chained.
        unsafe { instance.get_physical_device_features2(device, &mut query) };
        found.features.sampler_anisotropy = query.features.sampler_anisotropy;
        found.features.texture_compression_bc = query.features.texture_compression_bc;
        found.features.image_cube_array = query.features.image_cube_array;
        if found.has(nvx::image_view_handle::NAME) {
            copy_sparse_features(&query.features, &mut found.features);
        }
        found.kernel_launch.cuda_kernel_launch_features = launch.cuda_kernel_launch_features;
        found.border_color.custom_border_colors = border.custom_border_colors;
        Ok(found)
    }

    /// The same without the extensions of recording. Kernels are then lent.
    pub fn without_recording(mut self) -> Self {
        self.extensions.retain(|name| !Self::RECORDING.contains(name));
        self.kernel_launch = Default::default();
        copy_sparse_features(&Default::default(), &mut self.features);
        self
    }

    /// Whether an extension is listed.
    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.contains(&extension)
    }

    /// Makes a device from `info`, with these extensions and features in place of its own.
    ///
    /// Unlike `vkCreateDevice` itself, this cannot deadlock with a bridge that records on another thread.
    ///
    /// # Safety
    /// - The device belongs to the instance, and offers all that is listed.
    /// - `info` is valid, and its chain has no struct that overlaps the ones here.
    pub unsafe fn create_device(
        &self,
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        info: vk::DeviceCreateInfo<'_>,
    ) -> Result<ash::Device> {
        let names: Vec<_> = self.extensions.iter().map(|name| name.as_ptr()).collect();
        let Self { features, mut vulkan12, mut kernel_launch, mut border_color, .. } = *self;
        let mut info = info.enabled_extension_names(&names).enabled_features(&features).push_next(&mut vulkan12);
        if self.has(nv::cuda_kernel_launch::NAME) {
            info = info.push_next(&mut kernel_launch);
        }
        if self.has(ext::custom_border_color::NAME) {
            info = info.push_next(&mut border_color);
        }
        let _alone = crate::vulkan::record::recorder::DRIVER.write();
        // SAFETY: the caller vouches that the device offers all that is listed, and that the chain has no repeats.
        unsafe { instance.create_device(device, &info, None) }.call("vkCreateDevice")
    }
}
