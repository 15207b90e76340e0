//! Memory objects and semaphores, which a private Vulkan device allocates for OpenGL and CUDA to import.

use std::ffi::c_void;
use std::sync::Arc;

use glow::HasContext;

use super::semaphore::BinarySemaphorePair;
use crate::cuda;
use crate::cuda::{OsHandle, external};
use crate::error::{Result, ensure};
use crate::gl::device::{GlContext, Loader, Name, functions};
use crate::gl::queue::Queue;
use crate::vulkan::external::allocator::{Allocation, ExportAllocator};

const DEDICATED_MEMORY_OBJECT: u32 = 0x9581;
pub(crate) const HANDLE_TYPE: u32 = if cfg!(windows) { 0x9587 } else { 0x9586 };

functions! { Functions {
    CreateMemoryObjectsEXT(i32, *mut u32);
    DeleteMemoryObjectsEXT(i32, *const u32);
    DeleteSemaphoresEXT(i32, *const u32);
    GenSemaphoresEXT(i32, *mut u32);
    #[cfg(unix)] ImportMemoryFdEXT(u32, u64, u32, i32);
    #[cfg(unix)] ImportSemaphoreFdEXT(u32, u32, i32);
    #[cfg(windows)] ImportMemoryWin32HandleEXT(u32, u64, u32, *mut c_void);
    #[cfg(windows)] ImportSemaphoreWin32HandleEXT(u32, u32, *mut c_void);
    MemoryObjectParameterivEXT(u32, u32, *const i32);
    NamedBufferStorageMemEXT(u32, isize, u32, u64);
    SignalSemaphoreEXT(u32, u32, *const u32, u32, *const u32, *const u32);
    TextureStorageMem1DEXT(u32, i32, u32, i32, u32, u64);
    TextureStorageMem2DEXT(u32, i32, u32, i32, i32, u32, u64);
    TextureStorageMem3DEXT(u32, i32, u32, i32, i32, i32, u32, u64);
    WaitSemaphoreEXT(u32, u32, *const u32, u32, *const u32, *const u32);
}}

/// # Safety
/// The loader is the context's.
pub(crate) unsafe fn load(api: &GlContext, loader: Loader<'_>) -> Result<Arc<Functions>> {
    let system = if cfg!(windows) { "win32" } else { "fd" };
    for name in ["memory_object", "semaphore"].map(|kind| format!("GL_EXT_{kind}_{system}")) {
        ensure!(api.glow.supported_extensions().contains(&name), MissingRequirement,
            "the OpenGL context lacks {name}"; "update the driver, or use Sharing::Registered");
    }
    // SAFETY: the loader is the context's, which has the extensions that declare these functions.
    unsafe { Functions::load(loader) }.map(Arc::new)
}

/// What the memory route needs. Its methods need the context to be current.
pub(crate) struct MemoryObjects {
    pub(crate) allocator: ExportAllocator,
    pub(crate) functions: Arc<Functions>,
    /// For hand-offs. A ring has its own.
    pub(crate) semaphores: BinarySemaphorePair,
    queue: Arc<Queue>,
}

impl MemoryObjects {
    pub(crate) fn open(queue: &Arc<Queue>, functions: Arc<Functions>, context: &Arc<cuda::Context>) -> Result<Self> {
        let allocator = ExportAllocator::open(context)?;
        Ok(Self {
            semaphores: BinarySemaphorePair::new(queue, &functions, &allocator)?,
            allocator,
            functions,
            queue: queue.clone(),
        })
    }

    pub fn new_semaphores(&self) -> Result<BinarySemaphorePair> {
        BinarySemaphorePair::new(&self.queue, &self.functions, &self.allocator)
    }

    /// Imports one of the allocator's allocations as a memory object.
    pub(crate) fn import(&self, (handle, size): Allocation) -> Name {
        let gl = &self.functions;
        // SAFETY: the context is on the allocator's GPU, and the handle is to a dedicated allocation of this size.
        unsafe {
            let memory =
                Name::create(&self.queue.api, |name| (gl.CreateMemoryObjectsEXT)(1, name), gl.DeleteMemoryObjectsEXT);
            (gl.MemoryObjectParameterivEXT)(memory.raw, DEDICATED_MEMORY_OBJECT, &1);
            #[cfg(unix)]
            (gl.ImportMemoryFdEXT)(memory.raw, size, HANDLE_TYPE, raw(&handle));
            #[cfg(windows)]
            (gl.ImportMemoryWin32HandleEXT)(memory.raw, size, HANDLE_TYPE, raw(&handle));
            external::imported(handle);
            memory
        }
    }
}

#[cfg(unix)]
pub(crate) fn raw(handle: &OsHandle) -> i32 {
    std::os::fd::AsRawFd::as_raw_fd(handle)
}

#[cfg(windows)]
pub(crate) fn raw(handle: &OsHandle) -> *mut c_void {
    std::os::windows::io::AsRawHandle::as_raw_handle(handle)
}
