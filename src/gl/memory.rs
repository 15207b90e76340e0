//! Memory objects and semaphores, which a private Vulkan device allocates for OpenGL and CUDA to import.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;

use glow::HasContext;
use smallvec::SmallVec;

use super::Bridge;
use super::api::{Api, Loader, Name, functions};
use super::queue::Queue;
use super::resource::Side;
use crate::cuda::{self, OsHandle, external};
use crate::error::{Result, ensure};
use crate::kernel::args::{MAX_ARGS, Resource, Use, distinct};
use crate::shared::Retiring;
use crate::vulkan::donor::{Allocation, Donated, Donor};

const DEDICATED_MEMORY_OBJECT: u32 = 0x9581;
const LAYOUT_GENERAL: u32 = 0x958D;
const HANDLE_TYPE: u32 = if cfg!(windows) { 0x9587 } else { 0x9586 };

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
pub(super) unsafe fn load(api: &Api, loader: Loader<'_>) -> Result<Arc<Functions>> {
    let system = if cfg!(windows) { "win32" } else { "fd" };
    for name in ["memory_object", "semaphore"].map(|kind| format!("GL_EXT_{kind}_{system}")) {
        ensure!(api.glow.supported_extensions().contains(&name), MissingRequirement,
            "the OpenGL context lacks {name}"; "update the driver, or use Sharing::Registered");
    }
    // SAFETY: promised by the caller.
    unsafe { Functions::load(loader) }.map(Arc::new)
}

/// What the memory route needs. Its methods need the context to be current.
pub(crate) struct Objects {
    pub(super) donor: Donor,
    pub(super) functions: Arc<Functions>,
    /// For hand-offs. A ring has its own.
    pub(super) gate: Gate,
    queue: Arc<Queue>,
}

impl Objects {
    pub(super) fn open(queue: &Arc<Queue>, functions: Arc<Functions>, context: &Arc<cuda::Context>) -> Result<Self> {
        let donor = Donor::open(context)?;
        Ok(Self { gate: Gate::new(queue, &functions, &donor)?, donor, functions, queue: queue.clone() })
    }

    pub fn new_gate(&self) -> Result<Gate> {
        Gate::new(&self.queue, &self.functions, &self.donor)
    }

    /// Imports an allocation of the donor's as a memory object.
    pub(super) fn import(&self, (handle, size): Allocation) -> Name {
        let gl = &self.functions;
        // SAFETY: the context is on the donor's GPU, and the handle is to a dedicated allocation of this size.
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
fn raw(handle: &OsHandle) -> i32 {
    std::os::fd::AsRawFd::as_raw_fd(handle)
}

#[cfg(windows)]
fn raw(handle: &OsHandle) -> *mut c_void {
    std::os::windows::io::AsRawHandle::as_raw_handle(handle)
}

/// A binary semaphore for each direction. Each signal is waited for once, so a step may be tried again.
pub struct Gate {
    /// To CUDA, and from it.
    semaphores: Retiring<[(Name, Donated); 2], Queue>,
    signalled: [Cell<bool>; 2],
    functions: Arc<Functions>,
}

type Names = SmallVec<[u32; MAX_ARGS]>;

/// The buffers and the textures that are in memory objects.
pub(crate) fn names(uses: &[Use<Bridge>]) -> [Names; 2] {
    let mut names = [Names::new(), Names::new()];
    for (resource, _) in distinct(uses) {
        match resource {
            Resource::Buffer(buffer) if matches!(buffer.side, Side::Memory(..)) => names[0].push(buffer.name.raw),
            Resource::Image(image) if matches!(image.side, Side::Memory(..)) => names[1].push(image.name.raw),
            _ => {}
        }
    }
    names
}

impl Gate {
    fn new(queue: &Arc<Queue>, gl: &Arc<Functions>, donor: &Donor) -> Result<Self> {
        // SAFETY: the context is current and on the donor's GPU, and `signalled` pairs each wait with a signal.
        let semaphore = || unsafe {
            let (donated, handle) = donor.semaphore()?;
            let name = Name::create(&queue.api, |name| (gl.GenSemaphoresEXT)(1, name), gl.DeleteSemaphoresEXT);
            #[cfg(unix)]
            (gl.ImportSemaphoreFdEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            #[cfg(windows)]
            (gl.ImportSemaphoreWin32HandleEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            external::imported(handle);
            crate::Result::<_>::Ok((name, donated))
        };
        let semaphores = Retiring::new(queue, [semaphore()?, semaphore()?]);
        Ok(Self { semaphores, signalled: Default::default(), functions: gl.clone() })
    }

    fn in_gl(&self, direction: usize, [buffers, textures]: &[Names; 2]) -> Result<()> {
        self.semaphores.queue.api.check_current()?;
        let call = [self.functions.SignalSemaphoreEXT, self.functions.WaitSemaphoreEXT][direction];
        let (semaphore, layouts) = (self.semaphores[direction].0.raw, Names::from_elem(LAYOUT_GENERAL, textures.len()));
        // SAFETY: the context is current, and the lists are as long as stated.
        unsafe {
            call(
                semaphore,
                buffers.len() as u32,
                buffers.as_ptr(),
                textures.len() as u32,
                textures.as_ptr(),
                layouts.as_ptr(),
            )
        };
        self.signalled[direction].set(direction == 0);
        Ok(())
    }

    /// OpenGL lets go of resources, after its commands so far.
    pub(crate) fn release(&self, names: &[Names; 2]) -> Result<()> {
        self.enter()?;
        self.in_gl(0, names)?;
        let queue = &self.semaphores.queue;
        // SAFETY: the context is current.
        unsafe { (queue.api.Flush)() };
        // CUDA may wait only for a signal that has been submitted.
        queue.check_not_reset().inspect_err(|_| self.signalled[0].set(false))
    }

    /// The stream waits for the last release.
    pub(crate) fn enter(&self) -> Result<()> {
        if self.signalled[0].get() {
            self.semaphores[0].1.cuda.wait(0)?;
            self.signalled[0].set(false);
        }
        Ok(())
    }

    /// The stream lets go, after its work so far.
    pub(crate) fn leave(&self) -> Result<()> {
        self.acquire(&Default::default())?;
        self.semaphores[1].1.cuda.signal(0)?;
        self.signalled[1].set(true);
        Ok(())
    }

    /// OpenGL waits for the stream's last leave.
    pub(crate) fn acquire(&self, names: &[Names; 2]) -> Result<()> {
        if self.signalled[1].get() { self.in_gl(1, names) } else { Ok(()) }
    }
}
