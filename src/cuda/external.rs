//! Memory and semaphores that another API made, imported into CUDA.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, zeroed};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use cudarc::driver::CudaStream;
use cudarc::driver::sys::{
    self, CUexternalMemoryHandleType as MemoryType, CUexternalSemaphoreHandleType as SemaphoreType,
};

use super::driver::{cu, cu_get};
use super::{Array, Context, LentBuffer, LentBufferMut, LentImage, LentImageMut, Linear, Owned};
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
        // SAFETY: promised by the caller.
        unsafe { Self::import_in(&Context::new(stream.clone())?, handle, size, dedicated) }
    }

    /// Maps `len` elements at an offset in bytes.
    pub fn buffer<T: Pod>(&self, offset: u64, len: usize) -> Result<MappedBuffer<T>> {
        let memory = Linear::map(self, offset, (len as u64).saturating_mul(size_of::<T>() as u64))?;
        Ok(MappedBuffer { memory: Settling::new(&self.memory.context, memory), len, _element: PhantomData })
    }

    /// Maps an image at an offset in bytes.
    ///
    /// # Safety
    /// Such an image, with optimal tiling, is bound there, and `color_target` says whether it has
    /// `COLOR_ATTACHMENT` usage. It is in `GENERAL` layout while CUDA uses it.
    pub unsafe fn image(&self, offset: u64, desc: ImageDesc, color_target: bool) -> Result<MappedImage> {
        desc.check()?;
        self.check_range(offset, desc.bytes())?;
        // SAFETY: promised by the caller.
        Ok(MappedImage(Settling::new(&self.memory.context, unsafe { Array::map(self, offset, &desc, color_target) }?)))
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
        let _current = context.enter()?;
        // SAFETY: the caller vouches for the description. Mappings keep the import alive.
        let memory =
            unsafe { Owned::new(context, cu_get!(cuImportExternalMemory(&desc))?, sys::cuDestroyExternalMemory) };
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
struct Settling<T> {
    object: ManuallyDrop<T>,
    context: Arc<Context>,
    /// False where the owner knows when the stream has finished with it.
    waits: bool,
}

impl<T> Settling<T> {
    fn new(context: &Arc<Context>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), context: context.clone(), waits: true }
    }
}

impl<T> Drop for Settling<T> {
    fn drop(&mut self) {
        if !self.waits || self.context.settle() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.object) }
        }
    }
}

/// A buffer in [`ExternalMemory`]. Dropping it waits for the stream.
pub struct MappedBuffer<T> {
    memory: Settling<Linear>,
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
pub struct MappedImage(Settling<Array>);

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

/// The two kinds of Vulkan semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SemaphoreKind {
    /// Each signal satisfies one wait. Values are ignored.
    Binary,
    /// A counter that only rises. A wait ends when it reaches a value.
    Timeline,
}

/// A Vulkan semaphore, imported into CUDA, for engines that do their own scheduling.
/// Dropping it waits for the stream.
pub struct ExternalSemaphore {
    semaphore: Settling<Owned<sys::CUexternalSemaphore>>,
    kind: SemaphoreKind,
    last_signalled: AtomicU64,
}

impl ExternalSemaphore {
    /// Imports a semaphore for use on one stream. The handle is closed exactly once, whatever the outcome.
    ///
    /// # Safety
    /// - The handle was exported from a semaphore of this kind on the stream's GPU.
    /// - Both sides keep Vulkan's rules for it: a wait is issued only after its signal, a timeline only
    ///   rises, and each binary signal is waited for once before the next.
    pub unsafe fn import(stream: &Arc<CudaStream>, handle: OsHandle, kind: SemaphoreKind) -> Result<Self> {
        // SAFETY: promised by the caller.
        let mut imported = unsafe { Self::import_in(&Context::new(stream.clone())?, handle, kind) }?;
        imported.semaphore.waits = true;
        Ok(imported)
    }

    /// # Safety
    /// As for `import`, and the stream has finished with the semaphore when it is dropped.
    pub(crate) unsafe fn import_in(context: &Arc<Context>, handle: OsHandle, kind: SemaphoreKind) -> Result<Self> {
        let mut desc = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
            type_: match (kind, cfg!(windows)) {
                (SemaphoreKind::Binary, false) => SemaphoreType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                (SemaphoreKind::Binary, true) => SemaphoreType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32,
                (SemaphoreKind::Timeline, false) => {
                    SemaphoreType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                }
                (SemaphoreKind::Timeline, true) => {
                    SemaphoreType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32
                }
            },
            // SAFETY: the union holds integers and raw pointers.
            handle: unsafe { zeroed() },
            flags: 0,
            reserved: [0; 16],
        };
        set_handle!(desc, handle);
        let _current = context.enter()?;
        // SAFETY: the caller vouches for the description and the drop.
        let semaphore =
            unsafe { Owned::new(context, cu_get!(cuImportExternalSemaphore(&desc))?, sys::cuDestroyExternalSemaphore) };
        imported(handle);
        let semaphore = Settling { object: ManuallyDrop::new(semaphore), context: context.clone(), waits: false };
        Ok(Self { semaphore, kind, last_signalled: AtomicU64::new(0) })
    }

    /// Makes the stream's later work wait, on the GPU, for the semaphore.
    pub fn wait(&self, value: u64) -> Result<()> {
        let Settling { object, context, .. } = &self.semaphore;
        let _current = context.enter()?;
        // SAFETY: the parameters are integers and raw pointers. The rest was promised at the import.
        unsafe {
            let mut params: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = zeroed();
            params.params.fence.value = value;
            cu!(cuWaitExternalSemaphoresAsync(&object.raw, &params, 1, context.stream().cu_stream()))
        }
    }

    /// Signals the semaphore once the stream's earlier work is done.
    pub fn signal(&self, value: u64) -> Result<()> {
        let Settling { object, context, .. } = &self.semaphore;
        let last = self.last_signalled.fetch_max(value, Ordering::Relaxed);
        ensure!(self.kind == SemaphoreKind::Binary || value > last, OutOfBounds,
            "a timeline cannot go from {last} to {value}"; "signal a greater value each time");
        let _current = context.enter()?;
        // SAFETY: the parameters are integers and raw pointers. The rest was promised at the import.
        unsafe {
            let mut params: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            params.params.fence.value = value;
            cu!(cuSignalExternalSemaphoresAsync(&object.raw, &params, 1, context.stream().cu_stream()))
        }
    }
}
