//! Device memory, and its export to CUDA.

use std::sync::{Arc, OnceLock};

use ash::{khr, vk};

use crate::bridge::get_or_make;
use crate::cuda;
use crate::cuda::{OsHandle, external};
use crate::error::{Result, ensure, error};
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::{Call, Device, Owned};

pub(crate) const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags = match cfg!(windows) {
    true => vk::ExternalMemoryHandleTypeFlags::OPAQUE_WIN32,
    false => vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD,
};

/// Where the memory of a new resource comes from.
pub(crate) enum Origin {
    /// The GPU, for Vulkan alone.
    Private,
    /// The GPU, for sharing.
    Exportable,
    /// The host, mapped.
    HostVisible,
    /// An allocation of this size on the same GPU, which CUDA or another process has exported.
    Imported { handle: OsHandle, size: u64, dedicated: bool },
}

impl Origin {
    /// What the resource's external-memory struct must say.
    pub fn handle_types(&self) -> vk::ExternalMemoryHandleTypeFlags {
        match self {
            Self::Private | Self::HostVisible => Default::default(),
            Self::Exportable | Self::Imported { .. } => HANDLE_TYPE,
        }
    }
}

impl VulkanBackend {
    /// Where the bridge's own images and buffers get their memory.
    pub(crate) fn origin(&self) -> Origin {
        if self.timelines.is_some() { Origin::Exportable } else { Origin::Private }
    }
}

/// The new, unbound resource that memory is for.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Image(&'a Owned<vk::Image>),
    Buffer(&'a Owned<vk::Buffer>),
}

/// An allocation. It must be idle when it is dropped.
pub(crate) struct Memory {
    cuda: OnceLock<cuda::ExternalMemory>,
    /// The handle, where Vulkan will not give another: after an import, and always on Windows.
    handle: OnceLock<OsHandle>,
    pub raw: Owned<vk::DeviceMemory>,
    pub size: u64,
    pub dedicated: bool,
}

/// An allocation, and the offset of a resource in it.
pub(crate) type Placement = (Arc<Memory>, u64);

pub(crate) fn duplicate(handle: &OsHandle) -> Result<OsHandle> {
    handle
        .try_clone()
        .map_err(|cause| error!(OutOfMemory, "a handle cannot be duplicated: {cause}"; "raise the limit on open files"))
}

/// The validation layer takes a descriptor for whatever Vulkan last exported under the same number, and then reports
/// errors. Exports get the lowest free numbers, so this asks for a high one.
fn duplicate_for_import(handle: &OsHandle) -> Result<OsHandle> {
    #[cfg(unix)]
    if let Ok(high) = rustix::io::fcntl_dupfd_cloexec(handle, 900) {
        return Ok(high);
    }
    duplicate(handle)
}

pub(crate) fn check_size(device: &Device, size: u64) -> Result<()> {
    ensure!(size <= device.max_allocation, InvalidSize,
        "{size} bytes are more than {} can hold in one piece", device.info.name;
        "stay under {} bytes", device.max_allocation);
    Ok(())
}

impl Memory {
    pub fn new(raw: Owned<vk::DeviceMemory>, size: u64, dedicated: bool) -> Self {
        Self { cuda: OnceLock::new(), handle: OnceLock::new(), raw, size, dedicated }
    }

    /// Allocates or imports memory for one resource alone, and binds it.
    pub fn bind(device: &Arc<Device>, target: Target<'_>, origin: Origin) -> Result<Placement> {
        use vk::MemoryPropertyFlags as Flags;
        let raw_device = device.raw();
        let dedicated = vk::MemoryDedicatedAllocateInfo::default();
        // SAFETY: the resource is alive.
        let (needs, mut dedicated) = unsafe {
            match target {
                Target::Image(image) => {
                    (raw_device.get_image_memory_requirements(image.raw), dedicated.image(image.raw))
                }
                Target::Buffer(buffer) => {
                    (raw_device.get_buffer_memory_requirements(buffer.raw), dedicated.buffer(buffer.raw))
                }
            }
        };
        check_size(device, needs.size)?;
        let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let choices = match origin {
            Origin::HostVisible => [mapped | Flags::HOST_CACHED, mapped],
            _ => [Flags::DEVICE_LOCAL, Flags::empty()],
        };
        let types = device.memory.memory_types_as_slice();
        let find = |flags| {
            (0..types.len()).find(|&i| needs.memory_type_bits >> i & 1 == 1 && types[i].property_flags.contains(flags))
        };
        let index = choices.into_iter().find_map(find).ok_or_else(
            || error!(Driver, "{} has no memory type for the resource", device.info.name; "update its driver"),
        )?;

        let (size, is_dedicated, handle) = match &origin {
            Origin::Imported { handle, size, dedicated } => (*size, *dedicated, Some(duplicate_for_import(handle)?)),
            _ => (needs.size, true, None),
        };
        ensure!(size == needs.size || (size > needs.size && !is_dedicated), OutOfBounds,
            "the resource needs {} bytes, and the imported memory has {size}", needs.size;
            "describe it as its owner made it");
        #[cfg(unix)]
        let mut import = handle.as_ref().map(|fd| {
            vk::ImportMemoryFdInfoKHR::default().handle_type(HANDLE_TYPE).fd(std::os::fd::AsRawFd::as_raw_fd(fd))
        });
        #[cfg(windows)]
        let mut import = handle.as_ref().map(|handle| {
            let raw = std::os::windows::io::AsRawHandle::as_raw_handle(handle);
            vk::ImportMemoryWin32HandleInfoKHR::default().handle_type(HANDLE_TYPE).handle(raw as _)
        });
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(HANDLE_TYPE);
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(index as u32);
        if is_dedicated {
            info = info.push_next(&mut dedicated);
        }
        if let Target::Buffer(_) = target {
            info = info.push_next(&mut addressed);
        }
        if let Origin::Exportable = origin {
            info = info.push_next(&mut export);
        }
        if let Some(import) = &mut import {
            info = info.push_next(import);
        }
        // SAFETY: the size and type suit the resource, which is not yet bound. Whoever made the
        // `Origin` vouches for its handle.
        let raw = unsafe {
            let raw = Owned::new(
                device,
                raw_device.allocate_memory(&info, None).call(&format!("vkAllocateMemory of {size} bytes"))?,
            );
            if let Some(handle) = handle {
                external::imported(handle);
            }
            match target {
                Target::Image(image) => {
                    raw_device.bind_image_memory(image.raw, raw.raw, 0).call("vkBindImageMemory")?
                }
                Target::Buffer(buffer) => {
                    raw_device.bind_buffer_memory(buffer.raw, raw.raw, 0).call("vkBindBufferMemory")?
                }
            }
            raw
        };
        let mut memory = Self::new(raw, size, is_dedicated);
        // Memory that CUDA owns is never exported, so it need not hold a descriptor.
        if let Origin::Imported { handle, dedicated: true, .. } = origin {
            memory.handle = handle.into();
        }
        Ok((Arc::new(memory), 0))
    }

    /// A new handle to exportable or imported memory.
    pub fn export(&self) -> Result<OsHandle> {
        match cfg!(windows) || self.handle.get().is_some() {
            true => duplicate(get_or_make(&self.handle, || self.get_handle())?),
            false => self.get_handle(),
        }
    }

    fn get_handle(&self) -> Result<OsHandle> {
        let instance = &self.raw.device.host.instance;
        let device = self.raw.device.raw();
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

    /// Exportable or imported memory, in the paired CUDA context.
    pub fn in_cuda(&self, context: &Arc<cuda::Context>) -> Result<&cuda::ExternalMemory> {
        // SAFETY: the handle is to an allocation of this size and kind, on the same GPU.
        get_or_make(&self.cuda, || unsafe {
            cuda::ExternalMemory::import_in(context, self.export()?, self.size, self.dedicated)
        })
    }
}

/// Where a resource lies, if that is known. It is not for one that was adopted without its memory.
pub(crate) fn placed<'a>(placement: &'a Option<Placement>, what: &str) -> Result<&'a Placement> {
    placement.as_ref().ok_or_else(|| {
        error!(MissingUsage, "this {what} was adopted without exportable memory, so it cannot be lent";
            "use it in recorded kernels, or allocate it exportable and adopt it with its memory")
    })
}
