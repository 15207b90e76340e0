//! Your own commands and objects on the bridge's queue.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ash::vk;

use super::backend::VulkanBackend;
use super::queue::barrier::{self, BarrierPoint};
use super::queue::{self, Batch, Submission};
use super::{Bridge, Image, OnVulkan};
use crate::bridge::{self, Resource, Uses};
use crate::error::{Result, ensure};
use crate::kernel::Access;

/// A place in a bridge's queue. The default one has always passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fence {
    submission: u64,
    /// The address of the queue.
    queue: usize,
}

/// An object of yours that the GPU may be using. When this is dropped, the object lives on until the bridge's queue
/// has passed all that was submitted by then.
pub struct DeferredDrop<T: Send + 'static>(queue::DeferredDrop<T>);

impl<T: Send> Deref for DeferredDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> DerefMut for DeferredDrop<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<A: OnVulkan> bridge::Bridge<A> {
    /// Submits your commands in one of the bridge's command buffers. If `record` fails, nothing is submitted.
    pub fn submit(&mut self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        self.backend.queue.submit(record)
    }

    /// Frees dropped resources that the GPU has passed, without waiting. The bridge's other calls do this
    /// too, so only a frame loop of nothing but [`Kernel::record`](super::Kernel::record) has a use for it.
    pub fn collect(&mut self) -> Result<()> {
        self.backend.queue.collect()
    }
}

impl Bridge {
    /// [`Bridge::submit`] between two barriers, so that the commands see all earlier writes, and later commands see
    /// theirs. For their length, `images` are in `GENERAL` layout.
    pub fn submit_ordered(
        &mut self,
        images: &[&Image],
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<Fence> {
        let queue = &self.backend.queue;
        let uses: Uses<VulkanBackend> =
            images.iter().map(|image| (Resource::Image(image.inner.clone()), Access::ReadWrite)).collect();
        Resource::check_all_at_rest(&uses, queue)?;
        // SAFETY: the command buffer is recording outside a render pass, and the images are this queue's.
        let submission = queue.submit_tracked(|commands| unsafe {
            barrier::record(&queue.device, commands, BarrierPoint::BeforeCopy, &uses);
            record(commands)?;
            barrier::record(&queue.device, commands, BarrierPoint::AfterCopy, &uses);
            Ok(())
        })?;
        Ok(self.fence_at(submission))
    }

    /// [`Bridge::submit`] with your own semaphores and fence, and command buffers to follow, in the same batch.
    ///
    /// # Safety
    /// `then` is valid for `vkQueueSubmit` on the bridge's queue.
    pub unsafe fn submit_with(
        &mut self,
        then: Submission<'_>,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.backend.queue.submit_with(Batch { then, ..Default::default() }, record)
    }

    /// A fence behind all that has been submitted to the queue.
    pub fn fence(&mut self) -> Result<Fence> {
        self.backend.queue.mark().map(|submission| self.fence_at(submission))
    }

    fn fence_at(&self, submission: u64) -> Fence {
        Fence { submission, queue: Arc::as_ptr(&self.backend.queue).addr() }
    }

    /// Waits until the queue has passed a fence, for no longer than [`Options::timeout`](super::Options::timeout).
    pub fn wait_for(&mut self, fence: Fence) -> Result<()> {
        ensure!(fence.submission == 0 || fence.queue == self.fence_at(0).queue, ForeignResource,
            "the fence belongs to another bridge"; "wait for it on that one");
        self.backend.queue.wait(fence.submission, "the work before a fence")
    }

    /// The longest that the host waits for the GPU: [`Options::timeout`](super::Options::timeout).
    pub fn timeout(&self) -> std::time::Duration {
        self.backend.options.timeout
    }

    /// Has an object of yours, such as a pipeline, outlive the GPU's use of it, as the bridge's own objects do.
    pub fn defer_drop<T: Send + 'static>(&self, object: T) -> DeferredDrop<T> {
        DeferredDrop(queue::DeferredDrop::new(&self.backend.queue, object))
    }
}
