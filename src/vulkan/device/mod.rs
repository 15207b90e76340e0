//! The device as the bridge uses it: its limits, its errors and the ownership of its objects.

pub(crate) mod headless;
pub(crate) mod host;
pub(crate) mod list;
pub(crate) mod requirements;

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ash::ext;
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::{DeviceInfo, Host, Options, QueueLock, Requirements};
use crate::error::{Error, ErrorKind, Result, ensure};

/// Turns the result of an ash call into one of cuglass's, for your own calls inside its closures.
pub trait Call<T> {
    /// An error names the call, and has the kind and the remedy that the bridge's own would.
    fn call(self, name: &str) -> Result<T>;
}

impl<T> Call<T> for VkResult<T> {
    fn call(self, name: &str) -> Result<T> {
        self.map_err(|result| {
            let (kind, remedy) = match result {
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
                | vk::Result::ERROR_OUT_OF_HOST_MEMORY
                | vk::Result::ERROR_TOO_MANY_OBJECTS => {
                    (ErrorKind::OutOfMemory, "drop resources that are not in use, or ask for less")
                }
                vk::Result::ERROR_DEVICE_LOST => (
                    ErrorKind::DeviceLost,
                    "a kernel or shader faulted, or ran past the display's watchdog of about two seconds: \
                     split long work \
                     into shorter launches, or set CUGLASS_ROUTE=lent and run the program under compute-sanitizer",
                ),
                _ => (ErrorKind::Driver, "`cuglass doctor` shows what this machine supports"),
            };
            Error::new(kind, format!("{name} failed with VK_{result:?}"), remedy)
        })
    }
}

pub(crate) struct Device {
    pub info: DeviceInfo,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub max_allocation: u64,
    /// What the bridge's queue can do.
    pub queue_flags: vk::QueueFlags,
    pub driver_uuid: [u8; 16],
    names: Option<ext::debug_utils::Device>,
    pub host: Host,
    queue_lock: Option<Arc<dyn QueueLock>>,
    /// Every queue family that uses the bridge's resources, or none if only its own does.
    pub shared_families: Vec<u32>,
}

impl Device {
    /// # Safety
    /// As for `Bridge::attach`.
    pub unsafe fn new(host: Host, options: &Options) -> Result<Arc<Self>> {
        let Host { instance, physical_device, device: raw_device, enabled, .. } = &host;
        // SAFETY: the caller vouches for the handles.
        let info = unsafe { DeviceInfo::of(instance, *physical_device) }?;
        ensure!(info.api_version >= Requirements::API_VERSION, MissingRequirement,
            "{} does not have Vulkan 1.2", info.name; "update its driver");
        let features = &enabled.vulkan12;
        ensure!(features.timeline_semaphore & features.buffer_device_address == vk::TRUE, MissingRequirement,
            "the device was made without timelineSemaphore or bufferDeviceAddress"; "make it from Requirements::of");
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut query = vk::PhysicalDeviceProperties2::default().push_next(&mut maintenance).push_next(&mut identity);
        let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default();
        if info.api_version >= vk::API_VERSION_1_3 {
            query = query.push_next(&mut buffers);
        }
        // SAFETY: the caller vouches for the handles, and the device's version has every struct in the chain.
        let (memory, families) = unsafe {
            instance.get_physical_device_properties2(*physical_device, &mut query);
            (
                instance.get_physical_device_memory_properties(*physical_device),
                instance.get_physical_device_queue_family_properties(*physical_device),
            )
        };
        let wanted = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let queue_flags = families.get(host.queue_family as usize).map(|family| family.queue_flags).unwrap_or_default();
        ensure!(queue_flags.contains(wanted), MissingRequirement,
            "queue family {} lacks graphics or compute", host.queue_family; "attach the queue that you draw on");
        for &other in &options.other_queue_families {
            let computes = |family: &vk::QueueFamilyProperties| family.queue_flags.contains(vk::QueueFlags::COMPUTE);
            ensure!(families.get(other as usize).is_some_and(computes), InvalidValue,
                "the device has no queue family {other} with compute"; "list only families that kernels can run on");
        }
        let mut shared_families = [&options.other_queue_families[..], &[host.queue_family]].concat();
        shared_families.sort_unstable();
        shared_families.dedup();
        if shared_families.len() == 1 {
            shared_families.clear();
        }
        let largest_heap = memory.memory_heaps_as_slice().iter().map(|heap| heap.size).max().unwrap_or(0);
        let device = Self {
            info,
            properties: query.properties,
            memory,
            // The first limit is only what is sure to work. NVIDIA states 4 GiB there, and allocates far more.
            max_allocation: maintenance.max_memory_allocation_size.max(buffers.max_buffer_size).min(largest_heap),
            queue_flags,
            driver_uuid: identity.driver_uuid,
            names: host.debug_names.then(|| ext::debug_utils::Device::new(instance, raw_device)),
            host,
            queue_lock: options.queue_lock.clone(),
            shared_families,
        };
        ensure!(device.has_function(c"vkWaitSemaphores"), MissingRequirement,
            "the instance was made for a Vulkan older than 1.2"; "set its api_version to Requirements::API_VERSION");
        Ok(Arc::new(device))
    }

    pub fn raw(&self) -> &ash::Device {
        &self.host.device
    }

    /// Calls `work` under the user's lock on the queue, if there is one.
    pub fn while_queue_is_locked<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(lock) = &self.queue_lock else { return work() };
        let mut work = Some(work);
        let mut result = None;
        lock.while_locked(&mut || result = work.take().map(|work| work()).or(result.take()));
        result.expect("a queue's lock calls what it is given")
    }

    /// That of the resources which the bridge makes.
    pub fn sharing_mode(&self) -> vk::SharingMode {
        if self.shared_families.is_empty() { vk::SharingMode::EXCLUSIVE } else { vk::SharingMode::CONCURRENT }
    }

    /// The queue family of a resource, as barriers name it.
    pub fn family(&self, sharing: vk::SharingMode) -> u32 {
        if sharing == vk::SharingMode::CONCURRENT { vk::QUEUE_FAMILY_IGNORED } else { self.host.queue_family }
    }

    /// Whether a device function exists. In place of one that does not, ash puts one that panics.
    pub fn has_function(&self, name: &CStr) -> bool {
        // SAFETY: the device is alive.
        unsafe { self.host.instance.get_device_proc_addr(self.raw().handle(), name.as_ptr()) }.is_some()
    }

    /// Names one of the device's objects for debuggers.
    pub fn name(&self, object: impl Handle, name: impl std::fmt::Display) {
        if let Some(names) = &self.names
            && let Ok(name) = CString::new(name.to_string())
        {
            let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(&name);
            // SAFETY: callers name objects that they have just made. A missing name harms nothing.
            let _ = unsafe { names.set_debug_utils_object_name(&info) };
        }
    }
}

/// A kind of Vulkan object that the bridge makes.
pub(crate) trait Object: Copy {
    /// # Safety
    /// The object is the device's, and is not in use.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! objects {
    ($($handle:ident $destroy:ident,)+) => {$(
        impl Object for vk::$handle {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the caller vouches that the object is this device's, and idle.
                unsafe { device.$destroy(self, None) }
            }
        }
    )+};
}

objects! {
    Buffer destroy_buffer,
    CommandPool destroy_command_pool,
    DeviceMemory free_memory,
    Image destroy_image,
    ImageView destroy_image_view,
    Sampler destroy_sampler,
    Semaphore destroy_semaphore,
}

/// A Vulkan object that is destroyed when dropped, unless it is the user's.
pub(crate) struct Owned<T: Object> {
    pub raw: T,
    pub device: Arc<Device>,
    pub adopted: bool,
}

impl<T: Object> Owned<T> {
    /// # Safety
    /// The object is the device's, nothing else destroys it, and the GPU is done with it when this drops.
    pub unsafe fn new(device: &Arc<Device>, raw: T) -> Self {
        Self { raw, device: device.clone(), adopted: false }
    }

    /// # Safety
    /// The object is the device's, and is alive whenever the bridge is asked to use it.
    pub unsafe fn adopt(device: &Arc<Device>, raw: T) -> Self {
        Self { raw, device: device.clone(), adopted: true }
    }
}

impl<T: Object> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.adopted {
            // SAFETY: `new` was promised that the object is this device's, and idle when it is dropped.
            unsafe { self.raw.destroy(self.device.raw()) }
        }
    }
}
