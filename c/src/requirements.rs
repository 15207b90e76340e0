//! What a Vulkan device must enable, in and out of a `VkDeviceCreateInfo`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use cuglass::ash::vk::{self, DeviceCreateInfo, TaggedStructure};
use cuglass::ash::{self, ext, nv};
use cuglass::vulkan::Requirements;
use cuglass::{Error, ErrorKind, Result};

use crate::arguments::{check_not_null, returning, slice};
use crate::exclusive::Exclusive;
use crate::handles::{self, Object};
use crate::status::CuglassStatus;
use crate::vulkan_handles::{VkInstance_T, VkPhysicalDevice_T, from_c};

/// The memory that `cuglass_vulkan_require` has a `VkDeviceCreateInfo` point to.
pub struct CuglassRequirements {
    _additions: Exclusive<Box<Additions>>,
}

impl Object for CuglassRequirements {
    const NAME: &str = "set of requirements";
}

#[derive(Default)]
struct Additions {
    extensions: Vec<*const c_char>,
    features: vk::PhysicalDeviceFeatures,
    timeline: vk::PhysicalDeviceTimelineSemaphoreFeatures<'static>,
    address: vk::PhysicalDeviceBufferDeviceAddressFeatures<'static>,
    launch: vk::PhysicalDeviceCudaKernelLaunchFeaturesNV<'static>,
    border: vk::PhysicalDeviceCustomBorderColorFeaturesEXT<'static>,
}

/// The user's instance, with the functions of the system's Vulkan loader.
///
/// # Safety
/// The instance is null or valid.
pub(crate) unsafe fn load_instance(instance: *mut VkInstance_T) -> Result<ash::Instance> {
    static LOADER: OnceLock<Result<ash::Entry>> = OnceLock::new();
    let not_found =
        |cause| Error::new(ErrorKind::NoDriver, format!("the Vulkan loader was not found: {cause}"), "install it");
    // SAFETY: the loader has no initialiser with preconditions, and is kept. The caller vouches for the instance.
    unsafe {
        let loader = LOADER.get_or_init(|| ash::Entry::load().map_err(not_found)).as_ref().map_err(Error::clone)?;
        Ok(ash::Instance::load(loader.static_fn(), from_c(instance, "instance")?))
    }
}

/// The struct of this type in a chain, or null.
///
/// # Safety
/// The chain is valid.
unsafe fn find<T: TaggedStructure>(chain: *const c_void) -> *mut T {
    let mut link = chain.cast::<vk::BaseOutStructure<'_>>().cast_mut();
    // SAFETY: each link of a valid chain starts with these two fields.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
    }
    link.cast()
}

/// The chain's own struct of this type, or else `spare`, which is put at its front.
///
/// # Safety
/// The chain is valid and can be written, and `spare` outlives its use.
unsafe fn find_or_add<'a, T: TaggedStructure>(chain: &mut *const c_void, spare: &'a mut T) -> &'a mut T {
    // SAFETY: the caller vouches for the chain, and each tagged struct starts as `BaseOutStructure` does.
    unsafe {
        if find::<T>(*chain).is_null() {
            let link = std::ptr::from_mut(spare).cast::<vk::BaseOutStructure<'_>>();
            (*link).p_next = chain.cast_mut().cast();
            *chain = link.cast();
        }
        &mut *find(*chain)
    }
}

/// The features of Vulkan 1.0, each a `VkBool32`.
fn each_feature(features: &mut vk::PhysicalDeviceFeatures) -> &mut [vk::Bool32] {
    let count = size_of_val(features) / size_of::<vk::Bool32>();
    // SAFETY: the struct is `repr(C)`, and has no other field.
    unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(features).cast(), count) }
}

/// # Safety
/// `info` is valid.
unsafe fn extensions_in<'a>(info: &DeviceCreateInfo<'_>) -> Result<Vec<&'a CStr>> {
    // SAFETY: the caller vouches for the list, and for each name in it.
    unsafe {
        let names =
            slice(info.pp_enabled_extension_names, info.enabled_extension_count as usize, "ppEnabledExtensionNames")?;
        Ok(names.iter().map(|&name| CStr::from_ptr(name)).collect())
    }
}

/// # Safety
/// `info` is valid and its chain can be written. The result outlives its use.
unsafe fn add_to(info: &mut DeviceCreateInfo<'_>, mut wanted: Requirements) -> Result<Box<Additions>> {
    let mut additions = Box::<Additions>::default();
    let Additions { extensions, features, timeline, address, launch, border } = &mut *additions;
    // SAFETY: the caller vouches for `info`, and keeps the box that it now points into.
    unsafe {
        let own = extensions_in(info)?;
        let missing = wanted.extensions.iter().filter(|name| !own.contains(name));
        extensions.extend(own.iter().chain(missing).map(|name| name.as_ptr()));
        info.enabled_extension_count = extensions.len() as u32;
        info.pp_enabled_extension_names = extensions.as_ptr();

        let features = match find::<vk::PhysicalDeviceFeatures2<'_>>(info.p_next).as_mut() {
            Some(chained) => &mut chained.features,
            None => {
                *features = info.p_enabled_features.as_ref().copied().unwrap_or_default();
                info.p_enabled_features = features;
                features
            }
        };
        for (enabled, wanted) in each_feature(features).iter_mut().zip(each_feature(&mut wanted.features)) {
            *enabled |= *wanted;
        }

        // A chain may have the struct of Vulkan 1.2 or those of its parts, and not both.
        if let Some(vulkan12) = find::<vk::PhysicalDeviceVulkan12Features<'_>>(info.p_next).as_mut() {
            vulkan12.timeline_semaphore = vk::TRUE;
            vulkan12.buffer_device_address = vk::TRUE;
        } else {
            find_or_add(&mut info.p_next, timeline).timeline_semaphore = vk::TRUE;
            find_or_add(&mut info.p_next, address).buffer_device_address = vk::TRUE;
        }
        if wanted.has(nv::cuda_kernel_launch::NAME) {
            find_or_add(&mut info.p_next, launch).cuda_kernel_launch_features |=
                wanted.kernel_launch.cuda_kernel_launch_features;
        }
        if wanted.has(ext::custom_border_color::NAME) {
            find_or_add(&mut info.p_next, border).custom_border_colors |= wanted.border_color.custom_border_colors;
        }
    }
    Ok(additions)
}

/// Those of the offered requirements that a device was made with.
///
/// # Safety
/// `info` is valid.
pub(crate) unsafe fn enabled_by(info: &DeviceCreateInfo<'_>, mut offered: Requirements) -> Result<Requirements> {
    /// # Safety
    /// The chain is valid.
    unsafe fn read<T: TaggedStructure + Copy + Default>(info: &DeviceCreateInfo<'_>) -> T {
        // SAFETY: the caller vouches for the chain.
        unsafe { find::<T>(info.p_next).as_ref() }.copied().unwrap_or_default()
    }
    // SAFETY: the caller vouches for `info`.
    unsafe {
        let names = extensions_in(info)?;
        offered.extensions.retain(|name| names.contains(name));
        let chained = read::<vk::PhysicalDeviceFeatures2<'_>>(info).features;
        offered.features = info.p_enabled_features.as_ref().copied().unwrap_or(chained);
        let vulkan12 = read::<vk::PhysicalDeviceVulkan12Features<'_>>(info);
        offered.vulkan12.timeline_semaphore = vulkan12.timeline_semaphore
            | read::<vk::PhysicalDeviceTimelineSemaphoreFeatures<'_>>(info).timeline_semaphore;
        offered.vulkan12.buffer_device_address = vulkan12.buffer_device_address
            | read::<vk::PhysicalDeviceBufferDeviceAddressFeatures<'_>>(info).buffer_device_address;
        offered.kernel_launch.cuda_kernel_launch_features &=
            read::<vk::PhysicalDeviceCudaKernelLaunchFeaturesNV<'_>>(info).cuda_kernel_launch_features;
        offered.border_color.custom_border_colors &=
            read::<vk::PhysicalDeviceCustomBorderColorFeaturesEXT<'_>>(info).custom_border_colors;
    }
    Ok(offered)
}

/// Adds to `info` the extensions and features that a bridge can use and the device offers, ahead of your
/// `vkCreateDevice`. Features are set in any struct that its chain already has, so those must be writable.
///
/// `info` then points into the result. Destroy that after `cuglass_vulkan_attach`. The instance needs Vulkan 1.2.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_require(
    instance: *mut VkInstance_T,
    physical_device: *mut VkPhysicalDevice_T,
    info: *mut DeviceCreateInfo<'_>,
    result: *mut *mut CuglassRequirements,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its handles. The additions are plain data, fit for any thread.
    unsafe {
        returning(result, || {
            check_not_null(info, "info")?;
            let wanted = Requirements::of(&load_instance(instance)?, from_c(physical_device, "physical_device")?)?;
            let additions = Exclusive::new(CuglassRequirements::NAME, add_to(&mut *info, wanted)?, false);
            Ok(handles::insert(CuglassRequirements { _additions: additions }))
        })
    }
}

/// Frees what `cuglass_vulkan_require` has added.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_requirements_destroy(requirements: *mut CuglassRequirements) -> CuglassStatus {
    handles::destroy(requirements)
}
