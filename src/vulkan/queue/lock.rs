//! Sharing the queue with the user's other threads.

use std::sync::{Mutex, PoisonError};

/// What keeps your threads apart on a `VkQueue`. A `std::sync::Mutex` is one.
pub trait QueueLock: Send + Sync {
    /// Calls `use_queue` once, while no other thread uses the queue.
    fn while_locked(&self, use_queue: &mut dyn FnMut());
}

impl<T: Send> QueueLock for Mutex<T> {
    fn while_locked(&self, use_queue: &mut dyn FnMut()) {
        let _locked = self.lock().unwrap_or_else(PoisonError::into_inner);
        use_queue();
    }
}

impl std::fmt::Debug for dyn QueueLock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("QueueLock")
    }
}
