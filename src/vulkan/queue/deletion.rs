//! Freeing dropped objects once the queue has passed them.
//!
//! A dropped object is tied to the next submission, whose signal follows all earlier work on the queue, the user's
//! included. That covers CUDA too, since the queue waits for the end of every hand-off.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Queue, State};
use crate::bridge::{DeletionQueue, Dropped, PendingDeletes};
use crate::error::{Error, ErrorKind, Result, ensure, retry};
use crate::vulkan::external::semaphore;

/// Dropped objects, each lot with the submission that it waits for, oldest first.
#[derive(Default)]
pub(super) struct InFlightDeletes(VecDeque<(u64, Dropped)>);

impl InFlightDeletes {
    /// Ties objects to the newest submission. Says whether any now wait for it, which some may from a failed attempt.
    pub fn tie_to(&mut self, submission: u64, dropped: Dropped) -> bool {
        if !dropped.is_empty() {
            self.0.push_back((submission, dropped));
        }
        self.0.back().is_some_and(|(newest, _)| *newest == submission)
    }

    /// Takes the objects of the newest submission back, if that will never signal.
    pub fn take_back(&mut self, submission: u64) -> Dropped {
        self.0.pop_back_if(|(newest, _)| *newest == submission).map(|(_, dropped)| dropped).unwrap_or_default()
    }

    fn free_up_to(&mut self, completed: u64) {
        let passed = self.0.partition_point(|(submission, _)| *submission <= completed);
        self.0.drain(..passed);
    }
}

thread_local! {
    /// The queues that this thread is closing. An external queue runs the user's callbacks, which may drop more.
    static CLOSING: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

impl Queue {
    /// Frees what the GPU has passed, and starts the same for what was dropped since the last submission.
    pub(crate) fn collect(&self) -> Result<()> {
        self.pending_deletes.release_passed();
        let has_dropped = !self.pending_deletes.dropped.lock().is_empty();
        if has_dropped || self.has_retired_blocks() {
            self.mark()?;
        }
        self.free_passed(&mut self.state.lock());
        self.check()
    }

    pub(super) fn free_passed(&self, state: &mut State) {
        if !state.in_flight.0.is_empty() {
            state.completed = semaphore::value(&self.device, self.progress.raw).unwrap_or(state.completed);
            self.recovery.forget_up_to(state.completed);
            state.in_flight.free_up_to(state.completed);
        }
    }

    /// Waits for the GPU and frees what was dropped, until nothing is left or the wait fails.
    fn drain(self: &Arc<Self>) {
        while !self.pending_deletes.is_leaked.load(Ordering::SeqCst) {
            let could_submit = self.check_external_queue().is_ok();
            // A closed queue has refused the waits of the last hand-offs, so the host waits for the stream.
            let stream = self.recovery.loss.cuda.as_ref().filter(|_| !could_submit);
            let wait_for_all = || {
                self.pending_deletes.release_all()?;
                ensure!(stream.is_none_or(|stream| stream.wait_idle()), Timeout, "the CUDA stream did not finish"; "");
                self.finish()
            };
            match retry(wait_for_all) {
                Ok(()) if self.pending_deletes.is_empty() => return,
                Ok(()) => {}
                // The external queue has just closed, so the next round goes around it.
                Err(_) if could_submit && self.check_external_queue().is_err() => {}
                Err(error) if self.is_idle_after(&error) => return,
                Err(error) => self.leak(&error),
            }
        }
    }

    /// A lost device runs nothing, so its objects may go once CUDA is done with them too. One that is only late may
    /// still use them.
    fn is_idle_after(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::DeviceLost && self.recovery.loss.cuda.iter().all(|cuda| cuda.wait_idle())
    }
}

impl DeletionQueue for Queue {
    fn pending_deletes(&self) -> &PendingDeletes {
        &self.pending_deletes
    }

    /// Once the bridge is gone this passes, so that the clearing up can go on.
    fn check(&self) -> Result<()> {
        if self.is_closed() {
            return Ok(());
        }
        self.recovery.loss.check()?;
        self.check_external_queue()
    }

    fn look_for_loss(&self) {
        self.recovery.look_for_fault();
    }

    fn close(self: &Arc<Self>) {
        self.pending_deletes.is_closed.store(true, Ordering::SeqCst);
        let own = Arc::as_ptr(self).addr();
        if CLOSING.try_with(|closing| closing.borrow().contains(&own)) == Ok(true) {
            return;
        }
        let _ = CLOSING.try_with(|closing| closing.borrow_mut().push(own));
        self.drain();
        let _ = CLOSING.try_with(|closing| closing.borrow_mut().pop());
    }
}

impl Drop for Queue {
    /// The watching thread may outlive the queue, and must find none of its semaphores.
    fn drop(&mut self) {
        self.recovery.forget_up_to(u64::MAX);
    }
}

#[test]
fn an_object_is_freed_with_its_submission_and_survives_one_that_fails() {
    let objects = [(); 2].map(Arc::new);
    let lot = |index: usize| -> Dropped { vec![Box::new(objects[index].clone())] };
    let are_alive = || objects.each_ref().map(|object| Arc::strong_count(object) > 1);
    let mut in_flight = InFlightDeletes::default();
    assert!(!in_flight.tie_to(1, Vec::new()));
    assert!(in_flight.tie_to(2, lot(0)));
    assert!(in_flight.tie_to(2, Vec::new()), "a second attempt must signal too");
    assert!(in_flight.tie_to(3, lot(1)));
    assert!(in_flight.take_back(4).is_empty());
    let taken = in_flight.take_back(3);
    in_flight.free_up_to(1);
    assert_eq!(are_alive(), [true, true]);
    in_flight.tie_to(4, taken);
    in_flight.free_up_to(3);
    assert_eq!(are_alive(), [false, true]);
    in_flight.free_up_to(4);
    assert_eq!(are_alive(), [false, false]);
}
