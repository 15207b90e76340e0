//! Memory that another API made, imported into CUDA.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, zeroed};
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUexternalMemoryHandleType as MemoryType};

use super::driver::cu_get;
use super::{Array, Context, DEFAULT_TIMEOUT, LentBuffer, LentBufferMut, LentImage, LentImageMut, Linear, Owned};
use crate::error::{Result, ensure};
use crate::shape::ImageDesc;

/// The operating system's handle to exported memory or a semaphore: an opaque file descriptor.
#[cfg(unix)]
pub type OsHandle = std::os::fd::OwnedFd;
/// The operating system's handle to exported memory or a semaphore: an opaque NT handle.
#[cfg(windows)]
pub type OsHandle = std::os::windows::io::OwnedHandle;

/// Settles a handle after a successful import into CUDA or Vulkan, so that it is closed exactly once.
/// Both take over a file descriptor, and neither takes over an NT handle.
pub(crate) fn imported(handle: OsHandle) {
    if cfg!(unix) {
        std::mem::forget(handle);
    }
}

/// Fills the `handle` union of an import description.
macro_rules! set_handle {
    ($desc:ident, $handle:ident) => {
        #[cfg(unix)]
        {
            $desc.handle.fd = std::os::fd::AsRawFd::as_raw_fd(&$handle);
        }
        #[cfg(windows)]
        {
            $desc.handle.win32.handle = std::os::windows::io::AsRawHandle::as_raw_handle(&$handle);
        }
    };
}

pub(super) use set_handle;

/// A Vulkan allocation, imported into CUDA, for engines that do their own scheduling.
#[derive(Clone)]
pub struct ExternalMemory {
    pub(super) memory: Arc<Owned<sys::CUexternalMemory>>,
    size: u64,
}

impl ExternalMemory {
    /// Imports an allocation for use on one stream. The handle is closed exactly once, whatever the outcome.
    ///
    /// # Safety
    /// - The handle was exported from an allocation of `size` bytes on the stream's GPU, and `dedicated`
    ///   says whether that is a dedicated allocation.
    /// - Semaphores keep Vulkan's use of the memory apart from CUDA's.
    pub unsafe fn import(stream: &Arc<CudaStream>, handle: OsHandle, size: u64, dedicated: bool) -> Result<Self> {
        // SAFETY: the caller vouches for the handle, its size and its GPU.
        unsafe { Self::import_in(&Context::new(stream.clone(), DEFAULT_TIMEOUT)?, handle, size, dedicated) }
    }

    /// Maps `len` elements at an offset in bytes.
    pub fn buffer<T: Pod>(&self, offset: u64, len: usize) -> Result<MappedBuffer<T>> {
        let memory = Linear::map(self, offset, (len as u64).saturating_mul(size_of::<T>() as u64))?;
        Ok(MappedBuffer { memory: WaitOnDrop::new(&self.memory.context, memory), len, _element: PhantomData })
    }

    /// Maps an image at an offset in bytes.
    ///
    /// # Safety
    /// Such an image, with optimal tiling, is bound there, and `color_target` says whether it has
    /// `COLOR_ATTACHMENT` usage. It is in `GENERAL` layout while CUDA uses it.
    pub unsafe fn image(&self, offset: u64, desc: ImageDesc, color_target: bool) -> Result<MappedImage> {
        desc.check()?;
        self.check_range(offset, desc.bytes())?;
        // SAFETY: the caller vouches that such an image is bound at this offset.
        Ok(MappedImage(WaitOnDrop::new(&self.memory.context, unsafe {
            Array::map(self, offset, &desc, color_target)
        }?)))
    }

    pub(super) fn check_range(&self, offset: u64, size: u64) -> Result<()> {
        ensure!(size > 0, InvalidSize, "the range is empty"; "map at least one byte");
        check_range(offset, size, self.size)
    }

    /// # Safety
    /// The handle was exported from an allocation of `size` bytes on the context's GPU, and `dedicated`
    /// says whether that is a dedicated allocation.
    pub(crate) unsafe fn import_in(
        context: &Arc<Context>,
        handle: OsHandle,
        size: u64,
        dedicated: bool,
    ) -> Result<Self> {
        let mut desc = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
            type_: if cfg!(windows) {
                MemoryType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32
            } else {
                MemoryType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD
            },
            // SAFETY: the union holds integers and raw pointers.
            handle: unsafe { zeroed() },
            size,
            flags: if dedicated { sys::CUDA_EXTERNAL_MEMORY_DEDICATED } else { 0 },
            reserved: [0; 16],
        };
        set_handle!(desc, handle);
        let _current = context.enter_relaxed()?;
        // SAFETY: the caller vouches for the description. Mappings keep the import alive, and are freed before it.
        let memory = unsafe {
            Owned::deferred(context, cu_get!(cuImportExternalMemory(&desc))?, sys::cuDestroyExternalMemory, size)
        };
        imported(handle);
        Ok(Self { memory: Arc::new(memory), size })
    }
}

pub(crate) fn check_range(offset: u64, size: u64, allocation: u64) -> Result<()> {
    ensure!(offset.saturating_add(size) <= allocation, OutOfBounds,
        "{size} bytes at offset {offset} reach past an allocation of {allocation}";
        "give the size of the whole allocation, and the offset at which the resource is bound");
    Ok(())
}

/// An object that waits for its stream before it is freed, and is leaked if the stream never ends.
pub(super) struct WaitOnDrop<T> {
    pub object: ManuallyDrop<T>,
    pub context: Arc<Context>,
    /// False where the owner knows when the stream has finished with it.
    pub waits: bool,
}

impl<T> WaitOnDrop<T> {
    fn new(context: &Arc<Context>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), context: context.clone(), waits: true }
    }
}

impl<T> Drop for WaitOnDrop<T> {
    fn drop(&mut self) {
        if !self.waits || self.context.wait_idle() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.object) }
        }
    }
}

/// A buffer in [`ExternalMemory`]. Dropping it waits for the stream.
pub struct MappedBuffer<T> {
    memory: WaitOnDrop<Linear>,
    len: usize,
    _element: PhantomData<fn(T) -> T>,
}

impl<T> MappedBuffer<T> {
    /// The buffer, as an argument for cudarc.
    pub fn get(&mut self) -> LentBufferMut<'_, T> {
        LentBufferMut(LentBuffer::new(&self.memory.object, &self.memory.context, self.len))
    }
}

/// An image in [`ExternalMemory`]. Dropping it waits for the stream.
pub struct MappedImage(WaitOnDrop<Array>);

impl MappedImage {
    /// The image, to read.
    pub fn get(&self) -> LentImage<'_> {
        LentImage::new(&self.0.object, &self.0.context)
    }

    /// The image, to read and write. A compressed one is refused.
    pub fn get_mut(&mut self) -> Result<LentImageMut<'_>> {
        LentImageMut::new(&self.0.object, &self.0.context)
    }
}
