//! A private device that only allocates: memory and semaphores for CUDA to share with another API.

use std::sync::Arc;

use ash::vk;

use super::semaphore;
use crate::bridge::CudaLink;
use crate::cuda::{ExternalSemaphore, OsHandle, SemaphoreKind};
use crate::error::Result;
use crate::vulkan::device::headless::Instance;
use crate::vulkan::device::{Device, Owned, list};
use crate::vulkan::resource::memory;
use crate::vulkan::resource::memory::{Origin, Placement};
use crate::vulkan::resource::raw_buffer::RawBuffer;
use crate::vulkan::resource::raw_image::RawImage;
use crate::{ImageDesc, cuda};

pub(crate) struct ExportAllocator {
    device: Arc<Device>,
    link: Arc<CudaLink>,
}

/// A handle to a dedicated allocation, and its size.
pub(crate) type Allocation = (OsHandle, u64);

/// A binary semaphore. It must be idle when it is dropped.
pub(crate) struct ExportedSemaphore {
    pub cuda: ExternalSemaphore,
    _vulkan: Owned<vk::Semaphore>,
}

fn export(placement: &Option<Placement>) -> Result<Allocation> {
    let (memory, _) = memory::placed(placement, "resource")?;
    Ok((memory.export()?, memory.size))
}

impl ExportAllocator {
    pub fn open(context: &Arc<cuda::Context>) -> Result<Self> {
        let instance = Instance::get()?;
        let (handles, infos) = list::list(instance)?;
        let (_, index) = list::pair(std::slice::from_ref(&context.device), &infos)?;
        // SAFETY: the host describes objects that it owns, and its queue is never used.
        let device = unsafe { Device::new(instance.open(handles[index], false)?, &Default::default()) }?;
        Ok(Self { device, link: CudaLink::new(context.clone(), true) })
    }

    /// An image with optimal tiling and undefined contents, which CUDA has mapped.
    pub fn image(&self, desc: &ImageDesc) -> Result<(RawImage, Allocation)> {
        // GL_EXT_memory_object asks for this flag, since OpenGL can view any texture in another format.
        let raw = RawImage::with_flags(&self.device, desc, Origin::Exportable, vk::ImageCreateFlags::MUTABLE_FORMAT)?;
        raw.cuda(&self.link)?;
        export(&raw.memory).map(|allocation| (raw, allocation))
    }

    /// A buffer with undefined contents, which CUDA has mapped.
    pub fn buffer(&self, size: u64) -> Result<(RawBuffer, Allocation)> {
        let raw = RawBuffer::new(&self.device, size, Origin::Exportable)?;
        raw.cuda(&self.link)?;
        export(&raw.memory).map(|allocation| (raw, allocation))
    }

    /// # Safety
    /// Both sides keep the rules of `ExternalSemaphore::import`.
    pub unsafe fn semaphore(&self) -> Result<(ExportedSemaphore, OsHandle)> {
        let vulkan = semaphore::create(&self.device, SemaphoreKind::Binary, true, "cuglass exported")?;
        // Windows gives only one handle to a semaphore.
        let handle = semaphore::export(&vulkan)?;
        // SAFETY: the handle is of this kind, and the caller vouches for the rest.
        let cuda = unsafe {
            ExternalSemaphore::import_in(&self.link.context, memory::duplicate(&handle)?, SemaphoreKind::Binary)
        }?;
        Ok((ExportedSemaphore { cuda, _vulkan: vulkan }, handle))
    }
}
