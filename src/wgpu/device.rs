//! Making a wgpu device that the bridge can use, and describing one as a Vulkan host.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, nv, vk};
use wgpu::hal::OpenDevice;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{self as hal, CreateDeviceCallbackArgs};
use wgpu::{Adapter, Backend, Device, DeviceDescriptor, Queue};

use super::own_devices::{self, Listed, OwnDevice};
use crate::error::{Error, Result, ensure, error};
use crate::vulkan::device::Call;
use crate::vulkan::device::headless::DeviceOwner;
use crate::vulkan::device::requirements::copy_sparse_features;
use crate::vulkan::record::recorder::DRIVER;
use crate::vulkan::{self, DeviceInfo, Host, Options, Requirements};
use crate::{Route, cuda};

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
    // SAFETY: the caller vouches that the device is the instance's.
    let mut offered = unsafe { Requirements::offered(instance.raw_instance(), device) }?;
    offered.extensions.retain(|&name| name != ext::custom_border_color::NAME);
    offered.border_color = Default::default();
    // wgpu shows which extensions a device has, and not which of Vulkan's features.
    offered.extensions.push(khr::buffer_device_address::NAME);
    Ok(offered)
}

/// Adds what a bridge with these options needs to the extensions and the chain of a device that is being made.
/// Returns all that it can use.
fn add_requirements(
    extensions: &mut Vec<&'static CStr>,
    info: &mut vk::DeviceCreateInfo<'_>,
    adapter: &hal::Adapter,
    options: &Options,
) -> Result<Requirements> {
    // SAFETY: the device is the instance's.
    let mut wanted = unsafe { offered(adapter.shared_instance(), adapter.raw_physical_device()) }?;
    if !Route::may_record(Route::pinned(options.route)?) {
        wanted = wanted.without_recording();
    }
    for &name in &wanted.extensions {
        ensure!(adapter.physical_device_capabilities().supports_extension(name), MissingRequirement,
            "the adapter lacks {}", name.to_string_lossy(); "update its driver");
        if extensions.contains(&name) {
            continue;
        }
        extensions.push(name);
        // wgpu has chosen its features by now, and has this one only for ray tracing. The structs must outlive
        // this call, which cannot learn when they may go.
        if name == khr::buffer_device_address::NAME {
            let feature = vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
            *info = info.push_next(Box::leak(Box::new(feature)));
        } else if name == nv::cuda_kernel_launch::NAME {
            *info = info.push_next(Box::leak(Box::new(wanted.kernel_launch)));
        }
    }
    Ok(wanted)
}

/// Adds what the bridge needs to a device that is being made, for an engine that lets you into wgpu's
/// `open_with_callback`. Others call [`request_device`].
pub fn configure(args: &mut CreateDeviceCallbackArgs<'_, '_, '_>, adapter: &hal::Adapter) -> Result<()> {
    configure_with(args, adapter, &Options::default())
}

/// [`configure`] for a bridge with these options. If they pin another route, recording is not enabled.
pub fn configure_with(
    args: &mut CreateDeviceCallbackArgs<'_, '_, '_>,
    adapter: &hal::Adapter,
    options: &Options,
) -> Result<()> {
    add_requirements(args.extensions, args.create_info, adapter, options).map(drop)
}

/// Like `Adapter::request_device`, with what the bridge needs enabled too.
pub fn request_device(adapter: &Adapter, desc: &DeviceDescriptor<'_>) -> Result<(Device, Queue)> {
    request_device_with(adapter, desc, &Options::default())
}

/// [`request_device`] for a bridge with these options. If they pin another route, recording is not enabled.
pub fn request_device_with(
    adapter: &Adapter,
    desc: &DeviceDescriptor<'_>,
    options: &Options,
) -> Result<(Device, Queue)> {
    let info = adapter.get_info();
    // SAFETY: the adapter is not destroyed.
    let raw = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| not_vulkan(info.backend))?;
    let lacking = desc.required_features - adapter.features();
    ensure!(lacking.is_empty(), MissingRequirement, "{} lacks the features {lacking}", info.name;
        "ask only for Adapter::features");
    ensure!(desc.required_limits.check_limits(&adapter.limits()), MissingRequirement,
        "the limits are beyond those of {}", info.name; "stay within Adapter::limits");
    // SAFETY: the features and limits have been checked, and the device is this adapter's.
    unsafe { adapter.create_device_from_hal(open(adapter, &raw, desc, options)?, desc).map_err(Error::other) }
}

/// Makes the Vulkan device in wgpu's place, so that it is both made and destroyed under [`DRIVER`], whichever of
/// wgpu's handles is the last to be dropped.
///
/// # Safety
/// `handle` and `adapter` are one adapter, which has the features and limits that are asked for.
unsafe fn open(
    handle: &Adapter,
    adapter: &hal::Adapter,
    desc: &DeviceDescriptor<'_>,
    options: &Options,
) -> Result<OpenDevice<Vulkan>> {
    // wgpu works on the first queue of the first family.
    const FAMILY: u32 = 0;
    let mut extensions = adapter.required_device_extensions(desc.required_features);
    let mut features = adapter.physical_device_features(&extensions, desc.required_features);
    let mut info = vk::DeviceCreateInfo::default();
    let wanted = add_requirements(&mut extensions, &mut info, adapter, options)?;
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let info = features.add_to_device_create(info.enabled_extension_names(&names));

    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the device is the instance's.
    let families = unsafe { instance.get_physical_device_queue_family_properties(adapter.raw_physical_device()) };
    let binds = wanted.features.sparse_binding == vk::TRUE && families[FAMILY as usize].queue_count > 1;
    let priorities = &[1.0; 2][..1 + usize::from(binds)];
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(FAMILY).queue_priorities(priorities)];
    // SAFETY: wgpu has pointed this at a struct in `features`, which is still borrowed.
    let mut core = unsafe { info.p_enabled_features.as_ref() }.copied().unwrap_or_default();
    copy_sparse_features(&wanted.features, &mut core);
    let info = info.queue_create_infos(&queues).enabled_features(&core);

    let alone = DRIVER.write();
    // SAFETY: only what the adapter offers is enabled.
    let device = unsafe { instance.create_device(adapter.raw_physical_device(), &info, None) };
    drop(alone);
    let device = device.call("vkCreateDevice")?;
    // SAFETY: the device was made with this queue.
    let binding_queue = binds.then(|| unsafe { device.get_device_queue(FAMILY, 1) });
    let listed = Listed::new(OwnDevice { raw: device.clone(), binding_queue });
    // SAFETY: the device is the instance's, and `add_requirements` has enabled buffer addresses.
    let for_wgpu = unsafe { listed.for_wgpu(instance) };
    // The adapter keeps the instance alive for as long as the device.
    let owner = (listed, DeviceOwner(device), handle.clone());
    let DeviceDescriptor { required_features, required_limits, memory_hints, .. } = desc;
    // SAFETY: the device was made as wgpu asks, and lives until wgpu has finished with it and calls back.
    let opened = unsafe {
        let destroy = Box::new(move || drop(owner));
        adapter.device_from_raw(
            for_wgpu,
            Some(destroy),
            &extensions,
            *required_features,
            required_limits,
            memory_hints,
            FAMILY,
            0,
        )
    };
    opened.map_err(Error::other)
}

pub(super) fn host(device: &Device, queue: &Queue) -> Result<Host> {
    // SAFETY: neither is destroyed.
    let raw = unsafe { device.as_hal::<Vulkan>().zip(queue.as_hal::<Vulkan>()) };
    let (raw, raw_queue) = raw.ok_or_else(|| not_vulkan(device.adapter_info().backend))?;
    ensure!(raw_queue.as_raw() == raw.raw_queue(), ForeignResource, "the queue belongs to another device";
        "pass the two that were made together");
    let instance = raw.shared_instance();
    let listed = raw.enabled_device_extensions();
    // SAFETY: the device is the instance's.
    let mut enabled = unsafe { offered(instance, raw.raw_physical_device()) }?;
    let needed = enabled.extensions.iter().filter(|name| !Requirements::RECORDING.contains(name));
    let missing = Vec::from_iter(needed.filter(|name| !listed.contains(name)).map(|name| name.to_string_lossy()));
    ensure!(missing.is_empty(), MissingRequirement, "the wgpu device was made without {}", missing.join(" and ");
        "make it with cuglass::wgpu::request_device");
    enabled.extensions.retain(|name| listed.contains(name));
    let own = own_devices::find(raw.raw_device().handle());
    if own.as_ref().is_none_or(|own| own.binding_queue.is_none()) {
        copy_sparse_features(&Default::default(), &mut enabled.features);
    }
    // wgpu enables the other two features wherever they are offered.
    enabled.features.texture_compression_bc = device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC).into();
    Ok(Host {
        instance: instance.raw_instance().clone(),
        physical_device: raw.raw_physical_device(),
        device: own.map_or_else(|| raw.raw_device().clone(), |own| own.raw),
        queue: raw.raw_queue(),
        queue_family: raw.queue_family_index(),
        enabled,
        debug_names: instance.extensions().contains(&ext::debug_utils::NAME),
        owner: Some(Arc::new(device.clone())),
    })
}

/// The first adapter that shares memory with a CUDA device, and that device.
pub(super) fn paired_adapter(options: &Options) -> Result<(Adapter, cuda::DeviceInfo)> {
    let mut in_cuda = options.cuda_devices()?;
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
