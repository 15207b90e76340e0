//! Keeping a dropped object until the GPU has passed it.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Result, error};

/// A bridge's stream of graphics work.
pub trait Keeper: Send + Sync + 'static {
    /// The longest that the host waits for it.
    fn timeout(&self) -> Duration;

    /// Drops the object once neither API can be using it.
    fn retire(self: &Arc<Self>, object: Box<dyn Send>);
}

/// An object that outlives its owner until the queue has passed it.
pub struct Retiring<T: Send + 'static, Q: Keeper> {
    object: ManuallyDrop<T>,
    pub(crate) queue: Arc<Q>,
}

impl<T: Send + 'static, Q: Keeper> Retiring<T, Q> {
    /// The object must hold no `Retiring` itself.
    pub(crate) fn new(queue: &Arc<Q>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), queue: queue.clone() }
    }

    /// Checks that the object belongs to this queue's bridge. `what` names it in the error.
    pub(crate) fn on(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        match Arc::ptr_eq(&self.queue, queue) {
            true => Ok(self),
            false => Err(error!(ForeignResource, "the {what} belongs to another bridge";
                "make kernels, images and buffers on the bridge that uses them")),
        }
    }
}

impl<T: Send + 'static, Q: Keeper> Deref for Retiring<T, Q> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Send + 'static, Q: Keeper> Drop for Retiring<T, Q> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let object = unsafe { ManuallyDrop::take(&mut self.object) };
        self.queue.retire(Box::new(object));
    }
}
