//! Freeing dropped objects once no later submission will.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Queue;
use crate::bridge::{DeletionQueue, PendingDeletes};
use crate::error::{ErrorKind, retry};

impl DeletionQueue for Queue {
    fn pending_deletes(&self) -> &PendingDeletes {
        &self.pending_deletes
    }

    fn look_for_loss(&self) {
        self.look_at_cuda();
    }

    fn close(self: &Arc<Self>) {
        self.pending_deletes.is_closed.store(true, Ordering::SeqCst);
        // A delegate runs the user's callbacks, which may drop more.
        thread_local!(static FINISHING: std::cell::RefCell<Vec<usize>> = const { std::cell::RefCell::new(Vec::new()) });
        let own = Arc::as_ptr(self).addr();
        if FINISHING.try_with(|all| all.borrow().contains(&own)) == Ok(true) {
            return;
        }
        let _ = FINISHING.try_with(|all| all.borrow_mut().push(own));
        while !self.pending_deletes.is_leaked.load(Ordering::SeqCst) {
            let had_external_queue = self.check_external_queue().is_ok();
            match retry(|| self.pending_deletes.release_all().and_then(|()| self.finish())) {
                Ok(()) if !self.pending_deletes.is_empty() => {}
                Err(_) if had_external_queue && self.check_external_queue().is_err() => {}
                // A lost device runs nothing, so its objects may go once CUDA is done with them too. One that is
                // only late keeps them all for ever.
                Err(error)
                    if error.kind() != ErrorKind::DeviceLost
                        || !self.recovery.loss.cuda.iter().all(|cuda| cuda.wait_idle()) =>
                {
                    self.leak(&error);
                }
                _ => break,
            }
        }
        let _ = FINISHING.try_with(|all| all.borrow_mut().pop());
    }
}

impl Drop for Queue {
    /// The watching thread may outlive the queue, and must find none of its semaphores.
    fn drop(&mut self) {
        self.recovery.forget_up_to(u64::MAX);
    }
}
