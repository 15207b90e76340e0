//! Device memory, and its export to CUDA.

use std::sync::Arc;

use ash::{khr, vk};

use super::gpu::{Call, Gpu, Owned};
use crate::cuda::{self, OsHandle};
use crate::error::{Result, ensure, error};

pub(super) const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags = match cfg!(windows) {
    true => vk::ExternalMemoryHandleTypeFlags::OPAQUE_WIN32,
    false => vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD,
};

/// Where the memory of a new resource comes from.
pub(super) enum Origin {
    /// The GPU, for Vulkan alone.
    Private,
    /// The GPU, for sharing.
    Exportable,
    /// The host, mapped.
    Host,
}

impl Origin {
    /// What the resource's external-memory struct must say.
    pub fn handle_types(&self) -> vk::ExternalMemoryHandleTypeFlags {
        match self {
            Self::Private | Self::Host => Default::default(),
            Self::Exportable => HANDLE_TYPE,
        }
    }
}

/// The new, unbound resource that memory is for.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Image(&'a Owned<vk::Image>),
    Buffer(&'a Owned<vk::Buffer>),
}

/// The memory behind a resource. It must be idle when it is dropped.
pub(super) struct Memory {
    pub raw: Owned<vk::DeviceMemory>,
    size: u64,
}

pub(super) fn check_size(gpu: &Gpu, size: u64) -> Result<()> {
    ensure!(size <= gpu.max_allocation, InvalidSize, "{size} bytes are more than {} can hold in one piece", gpu.info.name;
        "stay under {} bytes", gpu.max_allocation);
    Ok(())
}

impl Memory {
    /// Allocates memory for one resource alone, and binds it.
    pub fn bind(gpu: &Arc<Gpu>, target: Target<'_>, origin: Origin) -> Result<Self> {
        use vk::MemoryPropertyFlags as Flags;
        let device = gpu.device();
        let dedicated = vk::MemoryDedicatedAllocateInfo::default();
        // SAFETY: the resource is alive.
        let (needs, mut dedicated) = unsafe {
            match target {
                Target::Image(image) => (device.get_image_memory_requirements(image.raw), dedicated.image(image.raw)),
                Target::Buffer(buffer) => {
                    (device.get_buffer_memory_requirements(buffer.raw), dedicated.buffer(buffer.raw))
                }
            }
        };
        check_size(gpu, needs.size)?;
        let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let choices = match origin {
            Origin::Host => [mapped | Flags::HOST_CACHED, mapped],
            _ => [Flags::DEVICE_LOCAL, Flags::empty()],
        };
        let types = gpu.memory.memory_types_as_slice();
        let find = |flags| {
            (0..types.len()).find(|&i| needs.memory_type_bits >> i & 1 == 1 && types[i].property_flags.contains(flags))
        };
        let index = choices.into_iter().find_map(find).ok_or_else(
            || error!(Driver, "{} has no memory type for the resource", gpu.info.name; "update its driver"),
        )?;

        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(HANDLE_TYPE);
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index as u32)
            .push_next(&mut dedicated);
        if let Target::Buffer(_) = target {
            info = info.push_next(&mut addressed);
        }
        if let Origin::Exportable = origin {
            info = info.push_next(&mut export);
        }
        // SAFETY: the size and type are the resource's own, and it is not yet bound.
        let raw = unsafe {
            let allocated = device.allocate_memory(&info, None);
            let raw = Owned::new(gpu, allocated.call(&format!("vkAllocateMemory of {} bytes", needs.size))?);
            match target {
                Target::Image(image) => device.bind_image_memory(image.raw, raw.raw, 0).call("vkBindImageMemory")?,
                Target::Buffer(buffer) => {
                    device.bind_buffer_memory(buffer.raw, raw.raw, 0).call("vkBindBufferMemory")?
                }
            }
            raw
        };
        Ok(Self { raw, size: needs.size })
    }

    /// A new handle to exportable memory.
    fn export(&self) -> Result<OsHandle> {
        let (instance, device) = (&self.raw.gpu.host.instance, self.raw.gpu.device());
        #[cfg(unix)]
        // SAFETY: the memory is exportable, so the extension is enabled. The descriptor is new and ours.
        unsafe {
            let info = vk::MemoryGetFdInfoKHR::default().memory(self.raw.raw).handle_type(HANDLE_TYPE);
            let fd = khr::external_memory_fd::Device::new(instance, device).get_memory_fd(&info);
            Ok(std::os::fd::FromRawFd::from_raw_fd(fd.call("vkGetMemoryFdKHR")?))
        }
        #[cfg(windows)]
        // SAFETY: the memory is exportable, so the extension is enabled. The handle is new and ours.
        unsafe {
            let info = vk::MemoryGetWin32HandleInfoKHR::default().memory(self.raw.raw).handle_type(HANDLE_TYPE);
            let handle = khr::external_memory_win32::Device::new(instance, device).get_memory_win32_handle(&info);
            Ok(std::os::windows::io::FromRawHandle::from_raw_handle(handle.call("vkGetMemoryWin32HandleKHR")? as _))
        }
    }

    /// Imports exportable memory into the paired CUDA context.
    pub fn to_cuda(&self, context: &Arc<cuda::Context>) -> Result<cuda::ExternalMemory> {
        // SAFETY: the handle is to a dedicated allocation of this size, on the same GPU.
        unsafe { cuda::ExternalMemory::import_in(context, self.export()?, self.size, true) }
    }
}
