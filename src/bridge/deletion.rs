//! Keeping a dropped object until the GPU has passed it.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::cuda;
use crate::cuda::Event;
use crate::error::{Error, ErrorKind, Result, ensure, error, retry};

pub(crate) type Dropped = Vec<Box<dyn Any + Send>>;

/// What has been dropped since a queue last looked.
#[derive(Default)]
pub struct PendingDeletes {
    pub(crate) dropped: Mutex<Dropped>,
    /// What a stream may be using with no wait for it on the queue, each with the end of that use.
    on_streams: Mutex<Vec<(Event, Box<dyn Send>)>>,
    /// Set when the bridge is gone, so that no later call will free what is dropped.
    pub(crate) is_closed: AtomicBool,
    /// Set when the GPU has overrun its time after that. Nothing is freed or waited for any more.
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

/// A bridge's stream of graphics work.
pub trait DeletionQueue: Send + Sync + 'static {
    fn pending_deletes(&self) -> &PendingDeletes;

    /// Called as the bridge goes. From then on, dropping an object waits for the GPU.
    fn close(self: &Arc<Self>);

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

    /// Drops the object once a stream has passed its work so far. The host does not wait while the bridge lives.
    fn defer_drop_behind(self: &Arc<Self>, stream: &Arc<cuda::Context>, object: Box<dyn Send>) {
        match retry(|| Event::now(stream)) {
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
    /// Set for a slot of a ring, which CUDA holds from one draw to the next.
    pub(crate) is_in_ring: AtomicBool,
}

impl<T: Send + 'static, Q: DeletionQueue> DeferredDrop<T, Q> {
    /// The object must hold no `DeferredDrop` itself.
    pub(crate) fn new(queue: &Arc<Q>, object: T) -> Self {
        Self { object: ManuallyDrop::new(object), queue: queue.clone(), is_in_ring: false.into() }
    }

    /// Checks that the object belongs to this queue's bridge. `what` names it in the error.
    pub(crate) fn check_owner(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        match Arc::ptr_eq(&self.queue, queue) {
            true => Ok(self),
            false => Err(error!(ForeignResource, "the {what} belongs to another bridge";
                "make kernels, images and buffers on the bridge that uses them")),
        }
    }

    /// [`DeferredDrop::check_owner`] for a call that submits work of its own, and so needs graphics to own the object.
    pub(crate) fn check_at_rest(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        ensure!(!self.is_in_ring.load(Ordering::Relaxed), RouteUnavailable,
            "the {what} is a slot of a ring, which CUDA holds between draws";
            "use it in the commands of `Ring::draw`, and copy it there if you need it elsewhere");
        self.check_owner(queue, what)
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
