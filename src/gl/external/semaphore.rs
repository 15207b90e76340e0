//! Ordering OpenGL and CUDA with a binary semaphore for each direction.
//!
//! A signal is lost if it runs before the wait for the last one has run, and the next wait then never ends. Having
//! issued that wait is not enough, since the two APIs run at their own pace. So a gate always goes round its four steps
//! in order, and fills in any that its caller has left out: each signal then follows the last wait on the GPU.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::memory::{Functions, HANDLE_TYPE, raw};
use crate::bridge::DeferredDrop;
use crate::cuda::external;
use crate::error::Result;
use crate::gl::Bridge;
use crate::gl::device::Name;
use crate::gl::queue::Queue;
use crate::gl::resource::CudaSide;
use crate::kernel::args::{Access, INLINE_RESOURCES, Resource, Use, distinct};
use crate::vulkan::external::allocator::{ExportAllocator, ExportedSemaphore};

const LAYOUT_GENERAL: u32 = 0x958D;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Release,
    Enter,
    Leave,
    Acquire,
}

impl Phase {
    /// The steps from this one to `goal`. A wait that has just been issued is not issued again.
    fn until(self, goal: Self) -> impl Iterator<Item = Self> {
        let is_done = self == goal && matches!(goal, Self::Enter | Self::Acquire);
        let count = if is_done { 0 } else { (goal as usize + 3 - self as usize) % 4 + 1 };
        [Self::Release, Self::Enter, Self::Leave, Self::Acquire].into_iter().cycle().skip(self as usize + 1).take(count)
    }
}

/// After a failure, any step may be tried next.
pub struct BinarySemaphorePair {
    /// To CUDA, and from it.
    semaphores: DeferredDrop<[(Name, ExportedSemaphore); 2], Queue>,
    last: Cell<Phase>,
    /// One byte, through which `refresh` copies.
    scratch: DeferredDrop<Name, Queue>,
    functions: Arc<Functions>,
}

type Names = SmallVec<[u32; INLINE_RESOURCES]>;

/// The buffers and the textures that are in memory objects.
pub(crate) fn names(uses: &[Use<Bridge>]) -> [Names; 2] {
    let mut names = [Names::new(), Names::new()];
    for (resource, _) in distinct(uses) {
        match resource {
            Resource::Buffer(buffer) if matches!(buffer.side, CudaSide::Memory(..)) => names[0].push(buffer.name.raw),
            Resource::Image(image) if matches!(image.side, CudaSide::Memory(..)) => names[1].push(image.name.raw),
            _ => {}
        }
    }
    names
}

impl BinarySemaphorePair {
    pub(crate) fn new(queue: &Arc<Queue>, gl: &Arc<Functions>, allocator: &ExportAllocator) -> Result<Self> {
        // SAFETY: the context is current and on the donor's GPU, and the cycle pairs each wait with a signal.
        let semaphore = || unsafe {
            let (exported, handle) = allocator.semaphore()?;
            let name = Name::create(&queue.api, |name| (gl.GenSemaphoresEXT)(1, name), gl.DeleteSemaphoresEXT);
            #[cfg(unix)]
            (gl.ImportSemaphoreFdEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            #[cfg(windows)]
            (gl.ImportSemaphoreWin32HandleEXT)(name.raw, HANDLE_TYPE, raw(&handle));
            external::imported(handle);
            crate::Result::<_>::Ok((name, exported))
        };
        let semaphores = DeferredDrop::new(queue, [semaphore()?, semaphore()?]);
        let api = &queue.api;
        // SAFETY: the context is current, and the buffer is new.
        let scratch = unsafe {
            let scratch = Name::create(api, |name| (api.CreateBuffers)(1, name), api.DeleteBuffers);
            (api.NamedBufferStorage)(scratch.raw, 1, std::ptr::null(), 0);
            DeferredDrop::new(queue, scratch)
        };
        Ok(Self { semaphores, last: Cell::new(Phase::Acquire), scratch, functions: gl.clone() })
    }

    fn in_gl(&self, direction: usize, [buffers, textures]: &[Names; 2]) -> Result<()> {
        self.semaphores.queue.api.check_current()?;
        let call = [self.functions.SignalSemaphoreEXT, self.functions.WaitSemaphoreEXT][direction];
        let (semaphore, layouts) = (self.semaphores[direction].0.raw, Names::from_elem(LAYOUT_GENERAL, textures.len()));
        let (buffer_count, texture_count) = (buffers.len() as u32, textures.len() as u32);
        // SAFETY: the context is current, and the lists are as long as stated.
        unsafe { call(semaphore, buffer_count, buffers.as_ptr(), texture_count, textures.as_ptr(), layouts.as_ptr()) };
        Ok(())
    }

    fn go_to(&self, goal: Phase, names: &[Names; 2]) -> Result<()> {
        let (queue, none) = (&self.semaphores.queue, Default::default());
        for phase in self.last.get().until(goal) {
            let names = if phase == goal { names } else { &none };
            match phase {
                Phase::Release => {
                    self.in_gl(0, names)?;
                    // SAFETY: the context is current.
                    unsafe { (queue.api.Flush)() };
                    // CUDA may wait only for a signal that has been submitted.
                    queue.check_not_reset()?;
                }
                Phase::Enter => self.semaphores[0].1.cuda.wait(0)?,
                Phase::Leave => self.semaphores[1].1.cuda.signal(0)?,
                Phase::Acquire => self.in_gl(1, names)?,
            }
            self.last.set(phase);
        }
        Ok(())
    }

    /// OpenGL lets go of resources, after its commands so far.
    pub(crate) fn release(&self, names: &[Names; 2]) -> Result<()> {
        self.go_to(Phase::Release, names)
    }

    /// The stream waits for the last release.
    pub(crate) fn enter(&self) -> Result<()> {
        self.go_to(Phase::Enter, &Default::default())
    }

    /// The stream lets go, after its work so far.
    pub(crate) fn leave(&self) -> Result<()> {
        self.go_to(Phase::Leave, &Default::default())
    }

    /// OpenGL waits for the stream's last leave.
    pub(crate) fn acquire(&self, uses: &[Use<Bridge>]) -> Result<()> {
        self.go_to(Phase::Acquire, &names(uses))?;
        for (resource, access) in distinct(uses) {
            if let Resource::Buffer(buffer) = resource
                && matches!(buffer.side, CudaSide::Memory(..))
                && access != Access::Read
            {
                self.refresh(&buffer.name);
            }
        }
        Ok(())
    }

    /// NVIDIA's driver keeps a copy of what `glGetBufferSubData` has read, and drops it only when OpenGL itself writes
    /// to the buffer. So this writes one byte over itself.
    fn refresh(&self, buffer: &Name) {
        let copy = buffer.api.CopyNamedBufferSubData;
        // SAFETY: the wait before this has checked that the context is current, and both buffers have a first byte.
        unsafe {
            copy(buffer.raw, self.scratch.raw, 0, 0, 1);
            copy(self.scratch.raw, buffer.raw, 0, 0, 1);
        }
    }
}

#[test]
fn no_step_is_left_out_and_only_a_signal_is_repeated() {
    use Phase::*;
    for (last, goal, phases) in [
        (Acquire, Release, &[Release][..]),
        (Enter, Release, &[Leave, Acquire, Release]),
        (Acquire, Leave, &[Release, Enter, Leave]),
        (Release, Release, &[Enter, Leave, Acquire, Release]),
        (Enter, Enter, &[]),
        (Acquire, Acquire, &[]),
    ] {
        assert_eq!(Vec::from_iter(last.until(goal)), phases);
    }
}
