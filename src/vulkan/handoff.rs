//! Handing resources to the CUDA stream and back, with a timeline semaphore for each direction.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::backend::VulkanBackend;
use super::external::semaphore::Pair;
use super::queue::barrier::{self, BarrierPoint};
use super::queue::{Batch, DeferredDrop, Queue, Submission, TimelinePoint};
use super::{Bridge, Vulkan};
use crate::bridge::{CudaLink, Lend, Resource, Use, take_back};
use crate::cuda::SemaphoreKind;
use crate::error::{ErrorKind, Result, retry};

struct Directions {
    to_cuda: Pair,
    from_cuda: Pair,
}

/// A timeline for each direction, in both APIs.
pub(crate) struct TimelinePair(DeferredDrop<Directions>);

impl TimelinePair {
    /// # Safety
    /// A wait is issued only after its signal, and each timeline is signalled with rising values.
    pub unsafe fn new(queue: &Arc<Queue>, link: &CudaLink) -> Result<Self> {
        queue.recovery.watch(&link.context)?;
        // SAFETY: the link shares memory, and the caller keeps the rules for semaphores.
        let pair = |name| unsafe { Pair::new(&queue.device, &link.context, SemaphoreKind::Timeline, name) };
        let directions = Directions { to_cuda: pair("cuglass to CUDA")?, from_cuda: pair("cuglass from CUDA")? };
        Ok(Self(DeferredDrop::new(queue, directions)))
    }

    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// A point for the queue to signal.
    pub fn towards_cuda(&self, value: u64) -> TimelinePoint {
        (self.0.to_cuda.vulkan.raw, value)
    }

    /// A point for the queue to wait for.
    pub fn back_from_cuda(&self, value: u64) -> TimelinePoint {
        (self.0.from_cuda.vulkan.raw, value)
    }

    /// Makes the stream's later work wait for the queue's signal of a value.
    pub fn wait_on_stream(&self, value: u64) -> Result<()> {
        self.0.to_cuda.cuda.wait(value)
    }

    /// Has the stream signal a value, after its work so far. The CUDA context must be current.
    pub fn signal_on_stream(&self, value: u64) -> Result<()> {
        self.0.from_cuda.cuda.signal(value)?;
        self.queue().recovery.note_cuda_signal();
        Ok(())
    }
}

/// The timelines of hand-offs. Each counts the hand-offs in its own direction, so loans may overlap.
pub(crate) struct Timelines {
    pair: TimelinePair,
    releases: u64,
    acquisitions: u64,
}

impl Timelines {
    pub fn new(queue: &Arc<Queue>, link: &CudaLink) -> Result<Self> {
        // SAFETY: `release` and `acquire` wait only for a signal that they have just issued, and count upward.
        Ok(Self { pair: unsafe { TimelinePair::new(queue, link) }?, releases: 0, acquisitions: 0 })
    }

    pub fn release(&mut self, uses: &[Use<VulkanBackend>]) -> Result<()> {
        self.releases += 1;
        let batch = Batch { signal: Some(self.pair.towards_cuda(self.releases)), ..Default::default() };
        barrier::submit(self.pair.queue(), BarrierPoint::Release, uses, batch)?;
        self.pair.wait_on_stream(self.releases).inspect_err(|_| _ = self.submit_acquire(uses, Batch::default()))
    }

    /// `then` goes in the same batch.
    pub fn acquire(&mut self, link: &CudaLink, uses: &[Use<VulkanBackend>], then: Submission<'_>) -> Result<()> {
        self.acquisitions += 1;
        // A capture that another stream began cannot be ended from here, and would swallow the signal.
        let signalled = link.context.check_not_capturing().and_then(|()| self.pair.signal_on_stream(self.acquisitions));
        if let Err(error) = signalled {
            // Without the signal the queue would wait for ever, so the host waits in its place.
            if link.context.wait().is_err_and(|error| error.kind() != ErrorKind::DeviceLost) {
                leak_leases(uses);
            }
            return self.submit_acquire(uses, Batch::default()).and(Err(error));
        }
        self.submit_acquire(uses, Batch { wait: Some(self.pair.back_from_cuda(self.acquisitions)), signal: None, then })
    }

    fn submit_acquire(&self, uses: &[Use<VulkanBackend>], batch: Batch<'_>) -> Result<()> {
        retry(|| barrier::submit(self.pair.queue(), BarrierPoint::Acquire, uses, batch))
    }
}

/// Keeps the heap from reusing memory that the stream may still write to. CUDA waits before it frees any other.
fn leak_leases(uses: &[Use<VulkanBackend>]) {
    for (resource, _) in uses {
        if let Resource::Buffer(buffer) = resource {
            std::mem::forget(buffer.lease.clone());
        }
    }
}

impl VulkanBackend {
    pub(crate) fn handoff_timelines(&mut self) -> &mut Timelines {
        self.timelines.as_mut().expect("attaching makes the timelines wherever memory is shared")
    }
}

impl Bridge {
    /// [`Bridge::lend`], and then your own submission in the same batch as the resources' return, which
    /// saves the GPU a few microseconds. If the result is an error, your work was not submitted.
    ///
    /// # Safety
    /// `then` is valid for `vkQueueSubmit` on the bridge's queue.
    pub unsafe fn lend_and_submit<R: Lend<Vulkan>, T>(
        &mut self,
        resources: R,
        then: Submission<'_>,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.lend_with(None, resources, work, |backend, link, uses, succeeded| {
            if succeeded && link.shares_memory {
                return backend.handoff_timelines().acquire(link, uses, then);
            }
            take_back(backend, link, uses, succeeded)?;
            if succeeded { backend.queue.submit_with(Batch { then, ..Default::default() }, |_| Ok(())) } else { Ok(()) }
        })
    }
}
