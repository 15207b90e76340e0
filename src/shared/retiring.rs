//! Keeping a dropped object until the GPU has passed it.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result, error};

pub(crate) type Dropped = Vec<Box<dyn Send>>;

/// What has been dropped since a queue last looked.
#[derive(Default)]
pub struct Bin {
    pub(crate) dropped: Mutex<Dropped>,
    /// Set when the bridge is gone, so that no later call will free what is dropped.
    pub(crate) orphaned: AtomicBool,
    /// Set when the GPU has overrun its time after that. Nothing is freed or waited for any more.
    pub(crate) leaked: AtomicBool,
}

/// A bridge's stream of graphics work.
pub trait Keeper: Send + Sync + 'static {
    /// The longest that the host waits for it.
    fn timeout(&self) -> Duration;

    fn bin(&self) -> &Bin;

    /// Called as the bridge goes. From then on, dropping an object waits for the GPU.
    fn orphan(self: &Arc<Self>);

    /// Finds out whether a side is lost, and frees the other from waiting for it where that can be done.
    fn look_for_loss(&self);

    /// Passes on the result of work on the stream. A failure may be the first sign of a loss.
    fn watched<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.look_for_loss())
    }

    /// Drops the object once neither API can be using it.
    fn retire(self: &Arc<Self>, object: Box<dyn Send>) {
        self.bin().dropped.lock().push(object);
        if self.bin().orphaned.load(Ordering::SeqCst) {
            self.orphan();
        }
    }

    /// Keeps the queue and all that is dropped for ever, after a wait for the GPU has failed.
    fn leak(self: &Arc<Self>, cause: &Error) {
        log::error!("leaking GPU objects that may be in use: {cause}");
        self.bin().leaked.store(true, Ordering::SeqCst);
        std::mem::forget(self.clone());
    }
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
