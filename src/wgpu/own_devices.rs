//! The Vulkan devices that cuglass has made in wgpu's place.

use std::ffi::{CStr, c_void};

use ash::vk;
use parking_lot::Mutex;

#[derive(Clone)]
pub(super) struct OwnDevice {
    /// With the driver's own functions, where wgpu has those of [`Listed::for_wgpu`].
    pub raw: ash::Device,
    /// Its second queue, if it has one and sparse buffers. Only wgpu may use the first.
    pub binding_queue: Option<vk::Queue>,
}

static ALL: Mutex<Vec<OwnDevice>> = Mutex::new(Vec::new());

fn with<T>(device: vk::Device, read: impl FnOnce(&OwnDevice) -> T) -> Option<T> {
    ALL.lock().iter().find(|own| own.raw.handle() == device).map(read)
}

pub(super) fn find(device: vk::Device) -> Option<OwnDevice> {
    with(device, OwnDevice::clone)
}

pub(super) fn binding_queue(device: vk::Device) -> Option<vk::Queue> {
    with(device, |own| own.binding_queue)?
}

/// `vkCreateBuffer`, but a storage buffer also gets a device address, so that a kernel can reach it. wgpu asks for one
/// only for ray tracing, though on these devices all its memory allows it.
///
/// # Safety
/// As for `vkCreateBuffer`.
unsafe extern "system" fn create_buffer(
    device: vk::Device,
    info: *const vk::BufferCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    buffer: *mut vk::Buffer,
) -> vk::Result {
    let Some(create) = with(device, |own| own.raw.fp_v1_0().create_buffer) else {
        return vk::Result::ERROR_DEVICE_LOST;
    };
    // SAFETY: the caller vouches for the arguments, and the device has the feature for the usage.
    unsafe {
        let mut info = *info;
        if info.usage.contains(vk::BufferUsageFlags::STORAGE_BUFFER) {
            info.usage |= vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        }
        create(device, &info, allocator, buffer)
    }
}

/// Lists a device for as long as it lives.
pub(super) struct Listed(vk::Device);

impl Listed {
    pub fn new(device: OwnDevice) -> Self {
        let handle = device.raw.handle();
        ALL.lock().push(device);
        Self(handle)
    }

    /// The device with the functions that wgpu is to call.
    ///
    /// # Safety
    /// The device is this instance's, and has the `bufferDeviceAddress` feature.
    pub unsafe fn for_wgpu(&self, instance: &ash::Instance) -> ash::Device {
        let load = |name: &CStr| match name == c"vkCreateBuffer" {
            true => create_buffer as *const c_void,
            // SAFETY: the caller vouches that the device is the instance's.
            false => unsafe { instance.get_device_proc_addr(self.0, name.as_ptr()) }
                .map_or(std::ptr::null(), |function| function as *const c_void),
        };
        // SAFETY: each function is the device's own, or has its type and calls it.
        unsafe { ash::Device::load_with(load, self.0) }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        ALL.lock().retain(|own| own.raw.handle() != self.0);
    }
}
