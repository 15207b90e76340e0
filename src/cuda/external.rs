//! Memory and semaphores that another API made, imported into CUDA.

use std::mem::zeroed;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{
    self, CUexternalMemoryHandleType as MemoryType, CUexternalSemaphoreHandleType as SemaphoreType,
};

use super::driver::{cu, cu_get};
use super::{Context, Owned};
use crate::error::Result;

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

/// A Vulkan allocation, imported into CUDA.
#[derive(Clone)]
pub struct ExternalMemory {
    pub(super) memory: Arc<Owned<sys::CUexternalMemory>>,
}

impl ExternalMemory {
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
        Ok(Self { memory: Arc::new(memory) })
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

/// A Vulkan semaphore, imported into CUDA.
pub struct ExternalSemaphore(Owned<sys::CUexternalSemaphore>);

impl ExternalSemaphore {
    /// # Safety
    /// - The handle was exported from a semaphore of this kind on the context's GPU.
    /// - Its waits and signals have completed when this is dropped.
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
        // SAFETY: the caller vouches for the description and for the time of the drop.
        let semaphore =
            unsafe { Owned::new(context, cu_get!(cuImportExternalSemaphore(&desc))?, sys::cuDestroyExternalSemaphore) };
        imported(handle);
        Ok(Self(semaphore))
    }

    /// Makes the stream's later work wait, on the GPU, for the semaphore.
    ///
    /// # Safety
    /// The matching signal has been submitted.
    pub unsafe fn wait(&self, stream: &CudaStream, value: u64) -> Result<()> {
        let _current = self.0.context.enter()?;
        // SAFETY: the parameters are integers and raw pointers, and the caller vouches for the signal.
        unsafe {
            let mut params: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = zeroed();
            params.params.fence.value = value;
            cu!(cuWaitExternalSemaphoresAsync(&self.0.raw, &params, 1, stream.cu_stream()))
        }
    }

    /// Signals the semaphore once the stream's earlier work is done.
    ///
    /// # Safety
    /// A timeline's `value` is above all that it was given before. A binary semaphore's last signal
    /// has been waited for.
    pub unsafe fn signal(&self, stream: &CudaStream, value: u64) -> Result<()> {
        let _current = self.0.context.enter()?;
        // SAFETY: the parameters are integers and raw pointers, and the caller vouches for the value.
        unsafe {
            let mut params: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            params.params.fence.value = value;
            cu!(cuSignalExternalSemaphoresAsync(&self.0.raw, &params, 1, stream.cu_stream()))
        }
    }
}
