//! A renderer's own instance, device and command buffers, as an existing engine would have them.

use std::sync::Arc;

use ash::{khr, vk};

use crate::vulkan::{self, Bridge, Call, DeviceInfo, Host, Options, Requirements};
use crate::{Error, Result, cuda};

struct Objects {
    device: Option<ash::Device>,
    instance: ash::Instance,
    _entry: ash::Entry,
}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: the bridge keeps this until all that it made is gone.
        unsafe {
            if let Some(device) = &self.device {
                device.destroy_device(None);
            }
            self.instance.destroy_instance(None);
        }
    }
}

/// Makes a device that can present, and attaches a bridge to it.
pub fn attach(options: Options) -> Result<Bridge> {
    // Both of these say what to do if a driver is missing.
    let in_cuda = cuda::devices()?;
    vulkan::devices()?;
    // SAFETY: each object is made from valid ones, with only what they offer, and the host owns them all.
    unsafe {
        let entry = ash::Entry::load().map_err(Error::other)?;
        let offered =
            entry.enumerate_instance_extension_properties(None).call("vkEnumerateInstanceExtensionProperties")?;
        let names: Vec<_> = Requirements::presenting(&offered).into_iter().map(|name| name.as_ptr()).collect();
        let application = vk::ApplicationInfo::default().api_version(Requirements::API_VERSION);
        let info = vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&names);
        let instance = entry.create_instance(&info, None).call("vkCreateInstance")?;
        let mut objects = Objects { device: None, instance: instance.clone(), _entry: entry };

        let physical = instance.enumerate_physical_devices().call("vkEnumeratePhysicalDevices")?;
        let in_vulkan = physical.iter().map(|&device| DeviceInfo::of(&instance, device)).collect::<Result<Vec<_>>>()?;
        let (cuda, vulkan) = vulkan::pair(&in_cuda, &in_vulkan)
            .or_else(|error| if physical.is_empty() { Err(error) } else { Ok((0, 0)) })?;
        let physical_device = physical[vulkan];
        let mut enabled = Requirements::of(&instance, physical_device)?;
        let offered = instance
            .enumerate_device_extension_properties(physical_device)
            .call("vkEnumerateDeviceExtensionProperties")?;
        let presents =
            !names.is_empty() && offered.iter().any(|e| e.extension_name_as_c_str() == Ok(khr::swapchain::NAME));
        enabled.extensions.extend(presents.then_some(khr::swapchain::NAME));
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let device = enabled.create_device(
            &instance,
            physical_device,
            vk::DeviceCreateInfo::default().queue_create_infos(&queues),
        )?;
        objects.device = Some(device.clone());
        let queue = device.get_device_queue(0, 0);
        let owner = Some(Arc::new(objects) as _);
        let host =
            Host { instance, physical_device, device, queue, queue_family: 0, enabled, debug_names: false, owner };
        Bridge::attach_with(host, in_cuda[cuda].new_stream()?, options)
    }
}

/// Two command buffers that take turns.
pub struct Commands {
    host: Host,
    pool: vk::CommandPool,
    slots: Vec<(vk::CommandBuffer, vk::Fence)>,
}

const TIMEOUT: u64 = 60_000_000_000;

impl Commands {
    pub fn new(host: &Host) -> Result<Self> {
        let device = &host.device;
        let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
        // SAFETY: the objects are made from valid ones, and destroyed when idle.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(host.queue_family);
            let mut this = Self {
                host: host.clone(),
                pool: device.create_command_pool(&info, None).call("vkCreateCommandPool")?,
                slots: Vec::new(),
            };
            let info = vk::CommandBufferAllocateInfo::default().command_pool(this.pool).command_buffer_count(2);
            for commands in device.allocate_command_buffers(&info).call("vkAllocateCommandBuffers")? {
                let fence =
                    device.create_fence(&vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED), None);
                this.slots.push((commands, fence.call("vkCreateFence")?));
            }
            Ok(this)
        }
    }

    /// # Safety
    /// No other thread uses the queue, and `record` records valid commands.
    pub unsafe fn submit(&mut self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.slots.rotate_left(1);
        let device = &self.host.device;
        let (commands, fence) = self.slots[0];
        // SAFETY: the fence shows that the command buffer is free, and the caller vouches for the rest.
        unsafe {
            device.wait_for_fences(&[fence], true, TIMEOUT).call("vkWaitForFences")?;
            device.begin_command_buffer(commands, &Default::default()).call("vkBeginCommandBuffer")?;
            let recorded = record(commands);
            device.end_command_buffer(commands).call("vkEndCommandBuffer")?;
            recorded?;
            device.reset_fences(&[fence]).call("vkResetFences")?;
            device
                .queue_submit(self.host.queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], fence)
                .call("vkQueueSubmit")
        }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        // SAFETY: each fence is waited for before it and its command buffer go.
        unsafe {
            for &(_, fence) in &self.slots {
                let _ = self.host.device.wait_for_fences(&[fence], true, TIMEOUT);
                self.host.device.destroy_fence(fence, None);
            }
            self.host.device.destroy_command_pool(self.pool, None);
        }
    }
}
