//! A private device that only allocates: memory and semaphores for CUDA to share with another API.

use std::sync::Arc;

use ash::vk;

use super::semaphore;
use crate::bridge::Link;
use crate::cuda::{ExternalSemaphore, OsHandle, SemaphoreKind};
use crate::error::Result;
use crate::vulkan::device::headless::Instance;
use crate::vulkan::device::{Gpu, Owned, list};
use crate::vulkan::resource::memory;
use crate::vulkan::resource::memory::{Origin, Placement};
use crate::vulkan::resource::raw_buffer::BufferCore;
use crate::vulkan::resource::raw_image::ImageCore;
use crate::{ImageDesc, cuda};

pub(crate) struct Donor {
    gpu: Arc<Gpu>,
    link: Link,
}

/// A handle to a dedicated allocation, and its size.
pub(crate) type Allocation = (OsHandle, u64);

/// A binary semaphore. It must be idle when it is dropped.
pub(crate) struct Donated {
    pub cuda: ExternalSemaphore,
    _vulkan: Owned<vk::Semaphore>,
}

fn export(placement: &Option<Placement>) -> Result<Allocation> {
    let (memory, _) = memory::placed(placement, "resource")?;
    Ok((memory.export()?, memory.size))
}

impl Donor {
    pub fn open(context: &Arc<cuda::Context>) -> Result<Self> {
        let instance = Instance::get()?;
        let (handles, infos) = list::list(instance)?;
        let (_, index) = list::pair(std::slice::from_ref(&context.device), &infos)?;
        // SAFETY: the host describes objects that it owns, and its queue is never used.
        let gpu = unsafe { Gpu::new(instance.open(handles[index], false)?) }?;
        Ok(Self { gpu, link: Link { context: context.clone(), shared: true } })
    }

    /// An image with optimal tiling and undefined contents, which CUDA has mapped.
    pub fn image(&self, desc: &ImageDesc) -> Result<(ImageCore, Allocation)> {
        // GL_EXT_memory_object asks for this flag, since OpenGL can view any texture in another format.
        let core = ImageCore::with_flags(&self.gpu, desc, Origin::Exportable, vk::ImageCreateFlags::MUTABLE_FORMAT)?;
        core.cuda(&self.link)?;
        export(&core.memory).map(|allocation| (core, allocation))
    }

    /// A buffer with undefined contents, which CUDA has mapped.
    pub fn buffer(&self, size: u64) -> Result<(BufferCore, Allocation)> {
        let core = BufferCore::new(&self.gpu, size, Origin::Exportable)?;
        core.cuda(&self.link)?;
        export(&core.memory).map(|allocation| (core, allocation))
    }

    /// # Safety
    /// Both sides keep the rules of `ExternalSemaphore::import`.
    pub unsafe fn semaphore(&self) -> Result<(Donated, OsHandle)> {
        let vulkan = semaphore::create(&self.gpu, SemaphoreKind::Binary, true, "cuglass donated")?;
        // Windows gives only one handle to a semaphore.
        let handle = semaphore::export(&vulkan)?;
        // SAFETY: the handle is of this kind, and the caller vouches for the rest.
        let cuda = unsafe {
            ExternalSemaphore::import_in(&self.link.context, memory::duplicate(&handle)?, SemaphoreKind::Binary)
        }?;
        Ok((Donated { cuda, _vulkan: vulkan }, handle))
    }
}
