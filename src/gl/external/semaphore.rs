//! Ordering OpenGL and CUDA with a binary semaphore for each direction.
//!
//! A signal is lost if it runs before the wait for the last one has run, and the next wait then never ends. Having
//! issued that wait is not enough, since the two APIs run at their own pace. So a pair always goes through its four
//! phases in order, and fills in any that its caller has left out: each signal then follows the last wait on the GPU.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::memory::{Functions, HANDLE_TYPE, raw};
use crate::bridge::{DeferredDrop, Resource, Use, distinct};
use crate::cuda::external;
use crate::error::Result;
use crate::gl::backend::GlBackend;
use crate::gl::device::Name;
use crate::gl::queue::Queue;
use crate::kernel::{Access, INLINE_RESOURCES};
use crate::vulkan::external::allocator::{ExportAllocator, ExportedSemaphore};

const LAYOUT_GENERAL: u32 = 0x958D;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    GlSignal,
    CudaWait,
    CudaSignal,
    GlWait,
}

impl Phase {
    const CYCLE: [Self; 4] = [Self::GlSignal, Self::CudaWait, Self::CudaSignal, Self::GlWait];

    /// The phases after this one, up to `goal`. A wait that has just been issued is not issued again.
    fn until(self, goal: Self) -> impl Iterator<Item = Self> {
        let is_done = self == goal && matches!(goal, Self::CudaWait | Self::GlWait);
        let count = if is_done { 0 } else { (goal as usize + 3 - self as usize) % 4 + 1 };
        Self::CYCLE.into_iter().cycle().skip(self as usize + 1).take(count)
    }
}

/// The buffers and textures that a signal or a wait applies to.
#[derive(Default)]
pub(crate) struct Names {
    buffers: SmallVec<[u32; INLINE_RESOURCES]>,
    textures: SmallVec<[u32; INLINE_RESOURCES]>,
}

impl Names {
    /// Those of the resources that are in memory objects.
    pub fn in_memory_objects(uses: &[Use<GlBackend>]) -> Self {
        let mut names = Self::default();
        for (resource, _) in distinct(uses) {
            match resource {
                Resource::Buffer(buffer) if buffer.side.is_memory_object() => names.buffers.push(buffer.name.raw),
                Resource::Image(image) if image.side.is_memory_object() => names.textures.push(image.name.raw),
                _ => {}
            }
        }
        names
    }

    pub fn len(&self) -> usize {
        self.buffers.len() + self.textures.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// One binary semaphore in both APIs.
struct Semaphore {
    gl: Name,
    exported: ExportedSemaphore,
}

struct Directions {
    to_cuda: Semaphore,
    from_cuda: Semaphore,
}

/// After a failure, any of its calls may be tried next.
pub(crate) struct BinarySemaphorePair {
    semaphores: DeferredDrop<Directions, Queue>,
    last: Cell<Phase>,
    /// One byte, through which `invalidate_read_cache` copies.
    scratch: DeferredDrop<Name, Queue>,
    functions: Arc<Functions>,
}

/// `glSignalSemaphoreEXT` or `glWaitSemaphoreEXT`.
type SemaphoreCall = unsafe extern "system" fn(u32, u32, *const u32, u32, *const u32, *const u32);

impl BinarySemaphorePair {
    /// The context must be current.
    pub fn new(queue: &Arc<Queue>, gl: &Arc<Functions>, allocator: &ExportAllocator) -> Result<Self> {
        let api = &queue.api;
        // SAFETY: the context is current and on the allocator's GPU, and the cycle pairs each wait with a signal.
        let semaphore = || unsafe {
            let (exported, handle) = allocator.semaphore()?;
            let name = Name::create(api, |name| (gl.GenSemaphoresEXT)(1, name), gl.DeleteSemaphoresEXT);
            #[cfg(unix)]
            (gl.ImportSemaphoreFdEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            #[cfg(windows)]
            (gl.ImportSemaphoreWin32HandleEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            external::imported(handle);
            crate::Result::<_>::Ok(Semaphore { gl: name, exported })
        };
        let semaphores = DeferredDrop::new(queue, Directions { to_cuda: semaphore()?, from_cuda: semaphore()? });
        // SAFETY: the context is current, and the buffer is new.
        let scratch = unsafe {
            let scratch = Name::create(api, |name| (api.CreateBuffers)(1, name), api.DeleteBuffers);
            (api.NamedBufferStorage)(scratch.raw, 1, std::ptr::null(), 0);
            DeferredDrop::new(queue, scratch)
        };
        Ok(Self { semaphores, last: Cell::new(Phase::GlWait), scratch, functions: gl.clone() })
    }

    fn call_in_gl(&self, call: SemaphoreCall, semaphore: &Semaphore, names: &Names) -> Result<()> {
        self.semaphores.queue.api.check_current()?;
        let Names { buffers, textures } = names;
        let layouts = SmallVec::<[u32; INLINE_RESOURCES]>::from_elem(LAYOUT_GENERAL, textures.len());
        // SAFETY: the context is current, and the lists are as long as stated.
        unsafe {
            call(
                semaphore.gl.raw,
                buffers.len() as u32,
                buffers.as_ptr(),
                textures.len() as u32,
                textures.as_ptr(),
                layouts.as_ptr(),
            );
        }
        Ok(())
    }

    /// Issues each phase up to `goal`, which alone gets the names.
    fn advance_to(&self, goal: Phase, names: &Names) -> Result<()> {
        let queue = &self.semaphores.queue;
        let Directions { to_cuda, from_cuda } = &*self.semaphores;
        let none = Names::default();
        for phase in self.last.get().until(goal) {
            let names = if phase == goal { names } else { &none };
            match phase {
                Phase::GlSignal => {
                    self.call_in_gl(self.functions.SignalSemaphoreEXT, to_cuda, names)?;
                    // SAFETY: the signal has just checked that the context is current.
                    unsafe { (queue.api.Flush)() };
                    // CUDA may wait only for a signal that has been submitted.
                    queue.check_not_reset()?;
                }
                Phase::CudaWait => to_cuda.exported.cuda.wait(0)?,
                Phase::CudaSignal => from_cuda.exported.cuda.signal(0)?,
                Phase::GlWait => self.call_in_gl(self.functions.WaitSemaphoreEXT, from_cuda, names)?,
            }
            self.last.set(phase);
        }
        Ok(())
    }

    /// OpenGL signals that it has finished with resources, after its commands so far.
    pub fn release(&self, names: &Names) -> Result<()> {
        self.advance_to(Phase::GlSignal, names)
    }

    /// The stream waits for the last release.
    pub fn wait_on_stream(&self) -> Result<()> {
        self.advance_to(Phase::CudaWait, &Names::default())
    }

    /// The stream signals that it has finished, after its work so far.
    pub fn signal_on_stream(&self) -> Result<()> {
        self.advance_to(Phase::CudaSignal, &Names::default())
    }

    /// OpenGL waits for the stream's last signal before it uses the resources.
    pub fn acquire(&self, uses: &[Use<GlBackend>]) -> Result<()> {
        self.advance_to(Phase::GlWait, &Names::in_memory_objects(uses))?;
        for (resource, access) in distinct(uses) {
            if let Resource::Buffer(buffer) = resource
                && buffer.side.is_memory_object()
                && access != Access::Read
            {
                self.invalidate_read_cache(&buffer.name);
            }
        }
        Ok(())
    }

    /// NVIDIA's driver keeps a copy of what `glGetBufferSubData` has read, and drops it only when OpenGL itself writes
    /// to the buffer. So this writes one byte over itself.
    fn invalidate_read_cache(&self, buffer: &Name) {
        let copy = buffer.api.CopyNamedBufferSubData;
        // SAFETY: the wait before this has checked that the context is current, and both buffers have a first byte.
        unsafe {
            copy(buffer.raw, self.scratch.raw, 0, 0, 1);
            copy(self.scratch.raw, buffer.raw, 0, 0, 1);
        }
    }
}

#[test]
fn no_phase_is_left_out_and_only_a_signal_is_repeated() {
    use Phase::*;
    for (last, goal, phases) in [
        (GlWait, GlSignal, &[GlSignal][..]),
        (CudaWait, GlSignal, &[CudaSignal, GlWait, GlSignal]),
        (GlWait, CudaSignal, &[GlSignal, CudaWait, CudaSignal]),
        (GlSignal, GlSignal, &[CudaWait, CudaSignal, GlWait, GlSignal]),
        (CudaWait, CudaWait, &[]),
        (GlWait, GlWait, &[]),
    ] {
        assert_eq!(Vec::from_iter(last.until(goal)), phases);
    }
}
