//! Making a wgpu device that the bridge can use, and describing one as a Vulkan host.

use std::sync::Arc;

use ash::{ext, khr, nv, vk};
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{self as hal, CreateDeviceCallbackArgs};
use wgpu::{Adapter, Backend, Device, DeviceDescriptor, Queue};

use crate::cuda;
use crate::error::{Error, Result, ensure, error};
use crate::vulkan::{self, DeviceInfo, Host, Requirements};

fn not_vulkan(backend: Backend) -> Error {
    error!(MissingRequirement, "wgpu is on its {backend:?} back end, and CUDA shares memory only with Vulkan";
        "make the instance with Backends::VULKAN, or set WGPU_BACKEND=vulkan")
}

/// What the bridge can use of all that a device offers, but for the border colours that wgpu lacks.
///
/// # Safety
/// The device belongs to the instance.
unsafe fn offered(instance: &hal::InstanceShared, device: vk::PhysicalDevice) -> Result<Requirements> {
    ensure!(instance.instance_api_version() >= Requirements::API_VERSION, MissingRequirement,
        "wgpu's Vulkan instance is older than 1.2"; "update the Vulkan loader");
    // SAFETY: promised by the caller.
    let mut offered = unsafe { Requirements::of(instance.raw_instance(), device) }?;
    offered.extensions.retain(|&name| name != ext::custom_border_color::NAME);
    offered.border_color = Default::default();
    // wgpu shows which extensions a device has, and not which of Vulkan's features.
    offered.extensions.push(khr::buffer_device_address::NAME);
    Ok(offered)
}

/// Adds what the bridge needs to a device that is being made, for an engine that lets you into wgpu's
/// `open_with_callback`. Others call [`request_device`].
pub fn configure(args: &mut CreateDeviceCallbackArgs<'_, '_, '_>, adapter: &hal::Adapter) -> Result<()> {
    // SAFETY: the device is the instance's.
    let wanted = unsafe { offered(adapter.shared_instance(), adapter.raw_physical_device()) }?;
    for &name in &wanted.extensions {
        ensure!(adapter.physical_device_capabilities().supports_extension(name), MissingRequirement,
            "the adapter lacks {}", name.to_string_lossy(); "update its driver");
        if args.extensions.contains(&name) {
            continue;
        }
        args.extensions.push(name);
        // wgpu has chosen its features by now, and has this one only for ray tracing. The structs must outlive
        // this call, which cannot learn when they may go.
        if name == khr::buffer_device_address::NAME {
            let feature = vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
            *args.create_info = args.create_info.push_next(Box::leak(Box::new(feature)));
        } else if name == nv::cuda_kernel_launch::NAME {
            *args.create_info = args.create_info.push_next(Box::leak(Box::new(wanted.kernel_launch)));
        }
    }
    Ok(())
}

/// Like `Adapter::request_device`, with what the bridge needs enabled too.
pub fn request_device(adapter: &Adapter, desc: &DeviceDescriptor<'_>) -> Result<(Device, Queue)> {
    let (info, lacking) = (adapter.get_info(), desc.required_features - adapter.features());
    // SAFETY: the adapter is not destroyed.
    let raw = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| not_vulkan(info.backend))?;
    ensure!(lacking.is_empty(), MissingRequirement, "{} lacks the features {lacking}", info.name; "ask only for Adapter::features");
    ensure!(desc.required_limits.check_limits(&adapter.limits()), MissingRequirement,
        "the limits are beyond those of {}", info.name; "stay within Adapter::limits");
    let (mut configured, _alone) = (Ok(()), vulkan::recorder::DRIVER.write());
    let callback = Box::new(|mut args: CreateDeviceCallbackArgs<'_, '_, '_>| configured = configure(&mut args, &raw));
    // SAFETY: the features and limits have been checked, and only what the adapter offers is added.
    unsafe {
        let open =
            raw.open_with_callback(desc.required_features, &desc.required_limits, &desc.memory_hints, Some(callback));
        let made = adapter.create_device_from_hal(open.map_err(Error::other)?, desc).map_err(Error::other);
        configured.and(made)
    }
}

pub(super) fn host(device: &Device, queue: &Queue) -> Result<Host> {
    // SAFETY: neither is destroyed.
    let raw = unsafe { device.as_hal::<Vulkan>().zip(queue.as_hal::<Vulkan>()) };
    let (raw, raw_queue) = raw.ok_or_else(|| not_vulkan(device.adapter_info().backend))?;
    ensure!(raw_queue.as_raw() == raw.raw_queue(), ForeignResource, "the queue belongs to another device"; "pass the two that were made together");
    let (instance, listed) = (raw.shared_instance(), raw.enabled_device_extensions());
    // SAFETY: the device is the instance's.
    let mut enabled = unsafe { offered(instance, raw.raw_physical_device()) }?;
    let needed = enabled.extensions.iter().filter(|name| !Requirements::RECORDING.contains(name));
    let missing = Vec::from_iter(needed.filter(|name| !listed.contains(name)).map(|name| name.to_string_lossy()));
    ensure!(missing.is_empty(), MissingRequirement, "the wgpu device was made without {}", missing.join(" and ");
        "make it with cuglass::wgpu::request_device");
    enabled.extensions.retain(|name| listed.contains(name));
    // wgpu enables the other two features wherever they are offered.
    enabled.features.texture_compression_bc = device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC).into();
    Ok(Host {
        instance: instance.raw_instance().clone(),
        physical_device: raw.raw_physical_device(),
        device: raw.raw_device().clone(),
        queue: raw.raw_queue(),
        queue_family: raw.queue_family_index(),
        enabled,
        debug_names: instance.extensions().contains(&ext::debug_utils::NAME),
        owner: Some(Arc::new(device.clone())),
    })
}

/// The first adapter that shares memory with a CUDA device, and that device.
pub(super) fn paired_adapter() -> Result<(Adapter, cuda::DeviceInfo)> {
    let mut in_cuda = cuda::devices()?;
    // This also leaves an instance that keeps NVIDIA's driver loaded, which can be done only some thirty times.
    vulkan::pair(&in_cuda, &vulkan::devices()?)?;
    let backends = wgpu::Backends::VULKAN;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
    // SAFETY: no adapter is destroyed, and each device is its instance's, which is as new as the library's own.
    let describe = |adapter: &Adapter| unsafe {
        let raw = adapter.as_hal::<Vulkan>().ok_or_else(|| not_vulkan(adapter.get_info().backend))?;
        DeviceInfo::of(raw.shared_instance().raw_instance(), raw.raw_physical_device())
    };
    let (cuda, adapter) = vulkan::pair(&in_cuda, &adapters.iter().map(describe).collect::<Result<Vec<_>>>()?)?;
    Ok((adapters.swap_remove(adapter), in_cuda.swap_remove(cuda)))
}

/// The CUDA device that a wgpu device is on or, if it is on none, the first.
pub fn cuda_device(device: &Device) -> Result<cuda::DeviceInfo> {
    // SAFETY: the device is not destroyed, and is its instance's, which `offered` finds new enough.
    let own = unsafe {
        let raw = device.as_hal::<Vulkan>().ok_or_else(|| not_vulkan(device.adapter_info().backend))?;
        offered(raw.shared_instance(), raw.raw_physical_device())?;
        DeviceInfo::of(raw.shared_instance().raw_instance(), raw.raw_physical_device())?
    };
    let index = cuda::devices()?.iter().position(|cuda| cuda.uuid == own.uuid);
    cuda::DeviceInfo::of(index.unwrap_or(0))
}
