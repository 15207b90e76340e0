//! What only a Vulkan bridge has.

use std::ffi::{c_ulonglong, c_void};

use cuglass::ash::vk::{BufferCreateInfo, DeviceCreateInfo, ImageCreateInfo};
use cuglass::ash::{self, vk};
use cuglass::vulkan::{self, AdoptedMemory, CudaAllocation, DeviceInfo, Host, Requirements, Vulkan};
use cuglass::{Result, cuda};

use crate::arguments::{reference, returning};
use crate::bridge::{CuglassBridge, CuglassOptions, Owner};
use crate::buffer::CuglassBuffer;
use crate::handles::{self, Object};
use crate::image::CuglassImage;
use crate::render_graph::CuglassQueueSharing;
use crate::requirements::{enabled_by, load_instance};
use crate::status::CuglassStatus;
use crate::vulkan_handles::{
    VkBuffer_T, VkDevice_T, VkDeviceMemory_T, VkImage_T, VkImageView_T, VkInstance_T, VkPhysicalDevice_T, VkQueue_T,
    from_c, to_c,
};

/// The Vulkan objects that a bridge works in.
#[repr(C)]
pub struct CuglassVulkanDevice {
    pub instance: *mut VkInstance_T,
    pub physical_device: *mut VkPhysicalDevice_T,
    pub device: *mut VkDevice_T,
    /// The queue that you draw on, with graphics and compute. The bridge submits to it too.
    pub queue: *mut VkQueue_T,
    pub queue_family: u32,
    /// For `cuglass_vulkan_attach`, if other threads use that queue or passes go to other queues. It may be null.
    pub sharing: *const CuglassQueueSharing,
}

/// One of your allocations, which CUDA imports once for all the resources in it.
pub struct CuglassMemory(AdoptedMemory);

impl Object for CuglassMemory {
    const NAME: &str = "memory";
}

pub(crate) fn with_vulkan<R>(
    bridge: *const CuglassBridge,
    work: impl FnOnce(&mut vulkan::Bridge) -> Result<R>,
) -> Result<R> {
    handles::get(bridge)?.state.with(|state| work(state.owner.vulkan()?))
}

fn memory_if_given(memory: *const CuglassMemory) -> Result<Option<AdoptedMemory>> {
    (!memory.is_null()).then(|| Ok(handles::get(memory)?.0.clone())).transpose()
}

/// # Safety
/// The handles are null or valid, and the device was made with `info`.
unsafe fn host_of(own: &CuglassVulkanDevice, info: &DeviceCreateInfo<'_>) -> Result<Host> {
    let physical_device = from_c(own.physical_device, "physical_device")?;
    let queue = from_c(own.queue, "queue")?;
    // SAFETY: the caller vouches for the handles and for `info`.
    unsafe {
        let instance = load_instance(own.instance)?;
        Ok(Host {
            device: ash::Device::load(instance.fp_v1_0(), from_c(own.device, "device")?),
            enabled: enabled_by(info, Requirements::of(&instance, physical_device)?)?,
            instance,
            physical_device,
            queue,
            queue_family: own.queue_family,
            debug_names: false,
            owner: None,
        })
    }
}

/// Attaches to your Vulkan device, which was made with `info`, and to the CUDA device on the same GPU. `options` may be
/// null.
///
/// The objects stay yours, and must outlive the bridge and all that it makes. Unless `sharing` says otherwise, use its
/// images and buffers on this queue alone, and keep other threads off the queue during its calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_attach(
    device: *const CuglassVulkanDevice,
    info: *const DeviceCreateInfo<'_>,
    options: *const CuglassOptions,
    result: *mut *mut CuglassBridge,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers, its handles, their lives and the use of the queue.
    unsafe {
        returning(result, || {
            let options = CuglassOptions::read(options);
            let device = reference(device, "device")?;
            let host = host_of(device, reference(info, "info")?)?;
            let mut for_vulkan = options.for_vulkan()?;
            if let Some(sharing) = device.sharing.as_ref() {
                sharing.add_to(&mut for_vulkan)?;
            }
            let gpu = if options.without_cuda {
                vulkan::Bridge::without_cuda(host, for_vulkan)?
            } else {
                let in_cuda = cuda::devices()?;
                let in_vulkan = DeviceInfo::of(&host.instance, host.physical_device)?;
                // With no such device, the bridge stages from the first or says why it cannot.
                let paired = match vulkan::pair(&in_cuda, &[in_vulkan]) {
                    Ok((paired, _)) => &in_cuda[paired],
                    Err(unpaired) => in_cuda.first().ok_or(unpaired)?,
                };
                vulkan::Bridge::attach_with(host, paired.new_stream()?, for_vulkan)?
            };
            Ok(handles::insert(CuglassBridge::new(Owner::Vulkan(gpu.into()))))
        })
    }
}

/// The Vulkan objects of a bridge. Those of one from `cuglass_open` or a viewer are the bridge's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_device(
    bridge: *mut CuglassBridge,
    result: *mut CuglassVulkanDevice,
) -> CuglassStatus {
    let describe = |host: &Host| CuglassVulkanDevice {
        instance: to_c(host.instance.handle()),
        physical_device: to_c(host.physical_device),
        device: to_c(host.device.handle()),
        queue: to_c(host.queue),
        queue_family: host.queue_family,
        sharing: std::ptr::null(),
    };
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || with_vulkan(bridge, |gpu| Ok(describe(gpu.host())))) }
}

/// An image's `VkImage`, for your own commands. Submit none of them while it is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_image(image: *mut CuglassImage, result: *mut *mut VkImage_T) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || CuglassImage::with::<Vulkan, _>(image, |image| Ok(to_c(image.raw())))) }
}

/// A view of all an image's levels and layers, which the image owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_image_view(
    image: *mut CuglassImage,
    result: *mut *mut VkImageView_T,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || CuglassImage::with::<Vulkan, _>(image, |image| image.view().map(to_c))) }
}

/// A buffer's `VkBuffer`, for your own commands. Submit none of them while it is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_buffer(
    buffer: *mut CuglassBuffer,
    result: *mut *mut VkBuffer_T,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || CuglassBuffer::with::<Vulkan, _>(buffer, |buffer| Ok(to_c(buffer.raw())))) }
}

/// Adopts your allocation of `size` bytes, once, so that what is adopted in it can be lent. It was allocated for export
/// as `OPAQUE_FD` or, on Windows, `OPAQUE_WIN32`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_adopt_memory(
    bridge: *mut CuglassBridge,
    memory: *mut VkDeviceMemory_T,
    size: u64,
    is_dedicated: bool,
    result: *mut *mut CuglassMemory,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer and its memory.
    unsafe {
        returning(result, || {
            let memory = from_c(memory, "memory")?;
            with_vulkan(bridge, |gpu| Ok(handles::insert(CuglassMemory(gpu.adopt_memory(memory, size, is_dedicated)))))
        })
    }
}

/// Destroys the handle. The allocation stays yours, and the resources in it go on working.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_memory_destroy(memory: *mut CuglassMemory) -> CuglassStatus {
    handles::destroy(memory)
}

/// Adopts your image, once. It was made with `info`, and the bridge finds it in the `VkImageLayout` `layout` and leaves
/// it there. With a null `memory` it can be recorded, and not lent.
///
/// It stays yours: destroy it only after the result, and after a `cuglass_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_adopt_image(
    bridge: *mut CuglassBridge,
    image: *mut VkImage_T,
    info: *const ImageCreateInfo<'_>,
    layout: i32,
    memory: *mut CuglassMemory,
    offset: u64,
    result: *mut *mut CuglassImage,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its image.
    unsafe {
        returning(result, || {
            let image = from_c(image, "image")?;
            let info = reference(info, "info")?;
            let layout = vk::ImageLayout::from_raw(layout);
            let memory = memory_if_given(memory)?;
            let place = memory.as_ref().map(|memory| (memory, offset));
            with_vulkan(bridge, |gpu| gpu.adopt_image(image, info, layout, place).map(CuglassImage::handle_for))
        })
    }
}

/// Adopts your buffer, as `cuglass_vulkan_adopt_image` does an image. A capture that lists it is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_adopt_buffer(
    bridge: *mut CuglassBridge,
    buffer: *mut VkBuffer_T,
    info: *const BufferCreateInfo<'_>,
    memory: *mut CuglassMemory,
    offset: u64,
    result: *mut *mut CuglassBuffer,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its buffer.
    unsafe {
        returning(result, || {
            let buffer = from_c(buffer, "buffer")?;
            let info = reference(info, "info")?;
            let memory = memory_if_given(memory)?;
            let place = memory.as_ref().map(|memory| (memory, offset));
            with_vulkan(bridge, |gpu| gpu.adopt_buffer(buffer, info, place).map(CuglassBuffer::handle_for))
        })
    }
}

/// Makes a buffer of an allocation of `size` bytes from `cuMemCreate`, which was made for export and is mapped at
/// `pointer`. It stays yours, and CUDA may use it only while the buffer is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_vulkan_adopt_cuda_memory(
    bridge: *mut CuglassBridge,
    allocation: c_ulonglong,
    size: usize,
    pointer: *mut c_void,
    result: *mut *mut CuglassBuffer,
) -> CuglassStatus {
    let allocation = CudaAllocation { handle: allocation, size: size as u64, address: pointer.addr() as u64 };
    // SAFETY: the caller vouches for its pointer and its allocation.
    unsafe {
        returning(result, || {
            crate::arguments::check_not_null(pointer, "pointer")?;
            with_vulkan(bridge, |gpu| gpu.adopt_cuda_memory(allocation, size).map(CuglassBuffer::handle_for))
        })
    }
}
