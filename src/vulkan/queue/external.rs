//! Working inside a library that owns the queue and tracks layouts, such as wgpu.

use std::sync::Arc;

use ash::vk;

use super::TimelinePoint;
use crate::error::Result;
use crate::vulkan::device::{Object, Owned};
use crate::vulkan::resource::memory::Placement;

pub(crate) type Record<'a> = &'a mut dyn FnMut(vk::CommandBuffer) -> Result<()>;

/// Submits the bridge's commands, in place of the raw queue.
pub(crate) trait ExternalQueue: Send + Sync {
    /// Each submission sees all that earlier ones wrote, with no barrier.
    fn submit(&self, waits: &[TimelinePoint], record: Option<Record<'_>>, signals: &[TimelinePoint]) -> Result<()>;

    /// Fails once a submission has found its device closed for good.
    fn check(&self) -> Result<()>;
}

/// The other library's side of a resource.
pub(crate) trait ExternalOwner: Send + Sync {
    /// Called while commands are recorded that must find an image in its resting layout.
    fn before_use(&self) {}

    /// Whether that library can write to it, which it may do ahead of the bridge's commands in one submission.
    fn takes_writes(&self) -> bool {
        true
    }
}

/// A resource and its memory, which are freed when both libraries have dropped their shares.
pub(crate) struct CoOwned<T: Object> {
    _resource: Owned<T>,
    _memory: Option<Placement>,
}

impl<T: Object> ExternalOwner for Arc<CoOwned<T>> where CoOwned<T>: Send + Sync {}

/// Takes the ownership of a resource from its core.
///
/// # Safety
/// The core gets a share as its companion, and each share is dropped only when its library's work is done.
pub(crate) unsafe fn keep<T: Object>(resource: &mut Owned<T>, memory: &Option<Placement>) -> Arc<CoOwned<T>> {
    // SAFETY: promised by the caller.
    let borrowed = unsafe { Owned::adopt(&resource.device, resource.raw) };
    Arc::new(CoOwned { _resource: std::mem::replace(resource, borrowed), _memory: memory.clone() })
}
