//! A Vulkan instance and device of the library's own, for users who have none.

use std::sync::{Arc, OnceLock};

use ash::{ext, khr, vk};

use super::list::DeviceInfo;
use super::requirements::lists;
use super::{Call, list};
use crate::Route;
use crate::error::{Error, Result, ensure, error};
use crate::platform::Platform;
use crate::vulkan::{Bridge, Host, Options, Requirements};
use crate::{cuda, parallel};

pub(crate) struct Instance {
    pub raw: ash::Instance,
    debug_names: bool,
    presents: bool,
    _loader: ash::Entry,
}

impl Instance {
    /// The one instance of the process, which is never destroyed. The loader unloads a driver with its
    /// last instance, and NVIDIA's cannot be loaded more than about thirty times.
    pub fn get() -> Result<&'static Self> {
        static INSTANCE: OnceLock<Result<Instance>> = OnceLock::new();
        INSTANCE.get_or_init(Self::new).as_ref().map_err(Error::clone)
    }

    fn new() -> Result<Self> {
        // SAFETY: the Vulkan loader has no initialiser with preconditions.
        let entry = unsafe { ash::Entry::load() }.map_err(|cause| {
            error!(NoDriver, "the Vulkan loader was not found: {cause}"; "install it (libvulkan1 on Debian and Ubuntu)")
        })?;
        // SAFETY: no layer is named.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
            .call("vkEnumerateInstanceExtensionProperties")?;
        let mut names = Requirements::presenting(&offered);
        let debug_names = lists(&offered, ext::debug_utils::NAME);
        let presents = !names.is_empty();
        names.extend(debug_names.then_some(ext::debug_utils::NAME));
        let extensions: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let application = vk::ApplicationInfo::default().engine_name(c"cuglass").api_version(Requirements::API_VERSION);
        let info =
            vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&extensions);
        // SAFETY: only offered extensions are named, and the loader is kept beside the instance.
        match unsafe { entry.create_instance(&info, None) } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
                Err(error!(NoDriver, "Vulkan has no driver"; "{}", Platform::detect().vulkan_remedy()))
            }
            made => Ok(Self { raw: made.call("vkCreateInstance")?, debug_names, presents, _loader: entry }),
        }
    }

    /// Makes a device with one queue. The host owns it.
    pub fn open(&self, physical_device: vk::PhysicalDevice, recording: bool) -> Result<Host> {
        let wanted = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        // SAFETY: the physical device is this instance's, and is asked only for what it offers.
        unsafe {
            let families = self.raw.get_physical_device_queue_family_properties(physical_device);
            let queue_family = families.iter().position(|family| family.queue_flags.contains(wanted)).ok_or_else(
                || error!(MissingRequirement, "the Vulkan device has no graphics queue"; "use a GPU that can draw"),
            )? as u32;
            let mut enabled = Requirements::offered(&self.raw, physical_device)?;
            let offered = self
                .raw
                .enumerate_device_extension_properties(physical_device)
                .call("vkEnumerateDeviceExtensionProperties")?;
            if self.presents && lists(&offered, khr::swapchain::NAME) {
                enabled.extensions.push(khr::swapchain::NAME);
            }
            if !recording {
                enabled = enabled.without_recording();
            }
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let device = enabled.create_device(&self.raw, physical_device, info)?;
            Ok(Host {
                instance: self.raw.clone(),
                physical_device,
                queue: device.get_device_queue(queue_family, 0),
                device: device.clone(),
                queue_family,
                enabled,
                debug_names: self.debug_names,
                owner: Some(Arc::new(DeviceOwner(device))),
            })
        }
    }
}

/// Destroys a device when dropped. Whatever is made on the device must hold this, and be idle when it lets go.
pub(crate) struct DeviceOwner(pub ash::Device);

impl Drop for DeviceOwner {
    fn drop(&mut self) {
        let _alone = crate::vulkan::record::recorder::DRIVER.write();
        // SAFETY: all that was made on the device held this owner, so it is gone and the device is idle.
        unsafe { self.0.destroy_device(None) }
    }
}

/// The device to draw on when none shares memory with CUDA: a real GPU before a software renderer.
fn best(devices: &[DeviceInfo]) -> Option<usize> {
    use vk::PhysicalDeviceType as Kind;
    let rank = |device: &DeviceInfo| {
        [Kind::CPU, Kind::INTEGRATED_GPU, Kind::DISCRETE_GPU].iter().position(|&k| k == device.kind)
    };
    let usable = devices.iter().enumerate().filter(|(_, device)| device.api_version >= Requirements::API_VERSION);
    usable.rev().max_by_key(|(_, device)| rank(device)).map(|(index, _)| index)
}

impl Bridge {
    /// Opens the first GPU that both CUDA and Vulkan can use, with a device and a stream of its own.
    pub fn headless() -> Result<Self> {
        Self::headless_with(Options::default())
    }

    /// [`Bridge::headless`] with options. If they pin another route, recording is not even enabled.
    pub fn headless_with(options: Options) -> Result<Self> {
        let options = options.with_env()?;
        Self::open_headless(Route::may_record(options.route), options)
    }

    /// [`Bridge::headless_with`] for a program that mostly lends: the extensions of recording stay off, unless that
    /// route is pinned. Unlike a pin on the lent route, this can be combined with [`Options::allow_staged`].
    pub fn headless_for_lending(options: Options) -> Result<Self> {
        let options = options.with_env()?;
        Self::open_headless(options.route == Some(Route::Recorded), options)
    }

    fn open_headless(recording: bool, options: Options) -> Result<Self> {
        let in_cuda = options.cuda_devices()?;
        let instance = Instance::get()?;
        let (handles, in_vulkan) = list::list(instance)?;
        let (cuda, vulkan) = list::pair(&in_cuda, &in_vulkan).or_else(|unpaired| {
            best(&in_vulkan)
                .filter(|_| options.may_stage() && !in_cuda.is_empty())
                .map(|index| (0, index))
                .ok_or(unpaired)
        })?;
        // If no device can be made, cudarc makes its context current to drop the stream.
        let _restore = cuda::Restore::current()?;
        // Each driver takes about a tenth of a second to start.
        let (host, stream) =
            parallel::join(|| instance.open(handles[vulkan], recording), || in_cuda[cuda].new_stream());
        // SAFETY: the host describes objects that it owns, and nothing else has the queue.
        unsafe { Self::attach_with(host?, stream?, options) }
    }

    /// Opens a device and leaves CUDA alone, as [`Bridge::without_cuda`] does. `device` is a place in the list from
    /// [`devices`](crate::vulkan::devices); with `None`, a real GPU is preferred to a software renderer.
    pub fn headless_without_cuda(device: Option<usize>) -> Result<Self> {
        let instance = Instance::get()?;
        let (handles, infos) = list::list(instance)?;
        let index = device
            .or_else(|| best(&infos))
            .ok_or_else(|| error!(NoDevice, "no device has Vulkan 1.2"; "{}", Platform::detect().vulkan_remedy()))?;
        ensure!(infos.get(index).is_some_and(|info| info.api_version >= Requirements::API_VERSION), NoDevice,
            "Vulkan has no device {index} of version 1.2 or later"; "pick one that `vulkan::devices` lists as such");
        // SAFETY: the host describes objects that it owns, and nothing else has the queue.
        unsafe { Self::without_cuda(instance.open(handles[index], false)?, Options::default()) }
    }
}
