//! Semaphores that another API made, imported into CUDA.

use std::mem::{ManuallyDrop, zeroed};
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUexternalSemaphoreHandleType as SemaphoreType};
use parking_lot::Mutex;

use super::driver::{cu, cu_get};
use super::external::{WaitOnDrop, imported, set_handle};
use super::{Context, DEFAULT_TIMEOUT, OsHandle, Owned};
use crate::error::{Result, ensure};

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
    semaphore: WaitOnDrop<Owned<sys::CUexternalSemaphore>>,
    kind: SemaphoreKind,
    last_signalled: Mutex<u64>,
}

impl ExternalSemaphore {
    /// Imports a semaphore for use on one stream. The handle is closed exactly once, whatever the outcome.
    ///
    /// # Safety
    /// - The handle was exported from a semaphore of this kind on the stream's GPU.
    /// - Both sides keep Vulkan's rules for it: a wait is issued only after its signal, a timeline only
    ///   rises, and each binary signal is waited for once before the next.
    pub unsafe fn import(stream: &Arc<CudaStream>, handle: OsHandle, kind: SemaphoreKind) -> Result<Self> {
        // SAFETY: the caller vouches for the handle and its kind, and keeps the rules for waits and signals.
        let mut imported = unsafe { Self::import_in(&Context::new(stream.clone(), DEFAULT_TIMEOUT)?, handle, kind) }?;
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
        let _current = context.enter_relaxed()?;
        // SAFETY: the caller vouches for the description and the drop.
        let semaphore = unsafe {
            Owned::deferred(context, cu_get!(cuImportExternalSemaphore(&desc))?, sys::cuDestroyExternalSemaphore, 0)
        };
        imported(handle);
        let semaphore = WaitOnDrop { object: ManuallyDrop::new(semaphore), context: context.clone(), waits: false };
        Ok(Self { semaphore, kind, last_signalled: Mutex::new(0) })
    }

    /// Makes the stream's later work wait, on the GPU, for the semaphore.
    pub fn wait(&self, value: u64) -> Result<()> {
        let WaitOnDrop { object, context, .. } = &self.semaphore;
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
        let WaitOnDrop { object, context, .. } = &self.semaphore;
        let mut last = self.last_signalled.lock();
        ensure!(self.kind == SemaphoreKind::Binary || value > *last, InvalidValue,
            "a timeline cannot go from {last} to {value}"; "signal a greater value each time");
        let _current = context.enter()?;
        // SAFETY: the parameters are integers and raw pointers. The rest was promised at the import.
        unsafe {
            let mut params: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            params.params.fence.value = value;
            cu!(cuSignalExternalSemaphoresAsync(&object.raw, &params, 1, context.stream().cu_stream()))?;
        }
        *last = value;
        Ok(())
    }
}
