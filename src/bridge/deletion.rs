//! Keeping a dropped object until the GPU has passed it.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::cuda;
use crate::cuda::Event;
use crate::error::{Error, ErrorKind, Result, error, retry};

pub(crate) type Dropped = Vec<Box<dyn Any + Send>>;

/// Dropped objects that the queue has not yet tied to a fence.
#[derive(Default)]
pub struct PendingDeletes {
    pub(crate) dropped: Mutex<Dropped>,
    /// Objects in use by stream work that the graphics queue does not wait for, each with an event behind that work.
    on_streams: Mutex<Vec<(Event, Box<dyn Send>)>>,
    /// Set when the bridge is gone, so that no later call will free what is dropped.
    pub(crate) is_closed: AtomicBool,
    /// Set when a wait for the GPU has timed out with the bridge gone. Nothing is freed or waited for any more.
    pub(crate) is_leaked: AtomicBool,
}

impl PendingDeletes {
    pub(crate) fn is_empty(&self) -> bool {
        self.dropped.lock().is_empty() && self.on_streams.lock().is_empty()
    }

    /// Drops what the streams have passed. No lock of the queue's may be held.
    pub(crate) fn release_passed(&self) {
        let is_passed = |(event, _): &mut (Event, _)| event.is_passed().unwrap_or(false);
        let passed: Vec<_> = self.on_streams.lock().extract_if(.., is_passed).collect();
        drop(passed);
    }

    /// Waits for the streams, and drops all that they held. A stream that has faulted runs nothing more.
    pub(crate) fn release_all(&self) -> Result<()> {
        loop {
            let Some((event, object)) = self.on_streams.lock().pop() else { return Ok(()) };
            if let Err(error) = event.wait()
                && error.kind() != ErrorKind::DeviceLost
            {
                self.on_streams.lock().push((event, object));
                return Err(error);
            }
        }
    }
}

/// A bridge's queue of graphics work, as the place where dropped objects wait until the GPU has passed them.
pub trait DeletionQueue: Send + Sync + 'static {
    fn pending_deletes(&self) -> &PendingDeletes;

    /// Called as the bridge goes. From then on, dropping an object waits for the GPU.
    fn close(self: &Arc<Self>);

    /// Fails once either side has been lost.
    fn check(&self) -> Result<()>;

    /// Finds out whether a side is lost, and frees the other from waiting for it where that can be done.
    fn look_for_loss(&self);

    /// Passes on the result of work on the stream. A failure may be the first sign of a loss.
    fn check_loss_on_error<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.look_for_loss())
    }

    /// Drops the object once neither API can be using it.
    fn defer_drop(self: &Arc<Self>, object: Box<dyn Any + Send>) {
        self.pending_deletes().dropped.lock().push(object);
        if self.pending_deletes().is_closed.load(Ordering::SeqCst) {
            self.close();
        }
    }

    /// Drops the object once the stream of `on` has passed its work so far. The host does not wait while the bridge
    /// lives. `context` is the bridge's.
    fn defer_drop_behind(self: &Arc<Self>, context: &Arc<cuda::Context>, on: &cuda::Context, object: Box<dyn Send>) {
        match retry(|| Event::behind(context, on)) {
            Ok(event) => self.pending_deletes().on_streams.lock().push((event, object)),
            Err(error) if error.kind() == ErrorKind::DeviceLost => drop(object),
            Err(error) => {
                log::error!("leaking GPU objects that a stream may be using: {error}");
                std::mem::forget(object);
            }
        }
        if self.pending_deletes().is_closed.load(Ordering::SeqCst) {
            self.close();
        }
    }

    /// Keeps the queue and all that is dropped for ever, after a wait for the GPU has failed.
    fn leak(self: &Arc<Self>, cause: &Error) {
        log::error!("leaking GPU objects that may be in use: {cause}");
        self.pending_deletes().is_leaked.store(true, Ordering::SeqCst);
        std::mem::forget(self.clone());
    }
}

/// An object that outlives its owner until the queue has passed it.
pub struct DeferredDrop<T: Send + 'static, Q: DeletionQueue> {
    object: ManuallyDrop<T>,
    pub(crate) queue: Arc<Q>,
}

impl<T: Send + 'static, Q: DeletionQueue> DeferredDrop<T, Q> {
    /// The object should hold no `DeferredDrop` itself, which would take a second round to free.
    pub(crate) fn new(queue: &Arc<Q>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), queue: queue.clone() }
    }

    /// Checks that the object belongs to this queue's bridge. `what` names it in the error.
    pub(crate) fn check_owner(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        match Arc::ptr_eq(&self.queue, queue) {
            true => Ok(self),
            false => Err(error!(ForeignResource, "the {what} belongs to another bridge";
                "make kernels, images and buffers on the bridge that uses them")),
        }
    }
}

impl<T: Send + 'static, Q: DeletionQueue> DerefMut for DeferredDrop<T, Q> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.object
    }
}

impl<T: Send + 'static, Q: DeletionQueue> Deref for DeferredDrop<T, Q> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Send + 'static, Q: DeletionQueue> Drop for DeferredDrop<T, Q> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let object = unsafe { ManuallyDrop::take(&mut self.object) };
        self.queue.defer_drop(Box::new(object));
    }
}
