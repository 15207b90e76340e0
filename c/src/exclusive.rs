//! What Rust's borrows guarantee, checked at run time.

use std::cell::RefCell;
use std::thread::ThreadId;

use cuglass::{Error, ErrorKind, Result};
use parking_lot::ReentrantMutex;

use crate::status::CuglassStatus;

/// A value that one call at a time may use. Another thread's call waits, and one from a callback is an error.
pub(crate) struct Exclusive<T> {
    value: ReentrantMutex<RefCell<Option<T>>>,
    /// The one thread that may use it, if there is one.
    thread: Option<ThreadId>,
    name: &'static str,
}

// SAFETY: the constructors see to it that the value either may be sent, or is reached and dropped on one thread alone.
unsafe impl<T> Send for Exclusive<T> {}
// SAFETY: the same holds, and the lock keeps threads apart.
unsafe impl<T> Sync for Exclusive<T> {}

/// Unlike `thread::current`, this works in a destructor that runs as the thread ends.
fn this_thread() -> ThreadId {
    thread_local!(static THIS: ThreadId = std::thread::current().id());
    THIS.with(|this| *this)
}

impl<T> Exclusive<T> {
    /// `name` says what the value is, in errors.
    ///
    /// # Safety
    /// Unless it `stays_on_this_thread`, the value may be used and dropped on any thread.
    pub unsafe fn new(name: &'static str, value: T, stays_on_this_thread: bool) -> Self {
        Self {
            value: ReentrantMutex::new(RefCell::new(Some(value))),
            thread: stays_on_this_thread.then(this_thread),
            name,
        }
    }

    pub fn on_this_thread(name: &'static str, value: T) -> Self {
        // SAFETY: the value stays on this thread.
        unsafe { Self::new(name, value, true) }
    }

    fn is_on_its_thread(&self) -> bool {
        self.thread.is_none_or(|thread| thread == this_thread())
    }

    fn with_slot<R>(&self, work: impl FnOnce(&mut Option<T>) -> Option<Result<R>>) -> Result<R> {
        let name = self.name;
        if !self.is_on_its_thread() {
            return Err(CuglassStatus::WrongThread.error(format!("the {name} belongs to another thread")));
        }
        let locked = self.value.lock();
        let mut slot = locked.try_borrow_mut().map_err(|_| {
            let problem = format!("the {name} is in use by the call that runs this callback");
            Error::new(ErrorKind::OutOfTurn, problem, "make this call before or after that one")
        })?;
        work(&mut slot)
            .unwrap_or_else(|| Err(CuglassStatus::InvalidHandle.error(format!("the {name} has been destroyed"))))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        self.with_slot(|slot| slot.as_mut().map(work))
    }

    /// Takes the value out for good, if it passes a check.
    pub fn take_if(&self, check: impl FnOnce(&T) -> Result<()>) -> Result<T> {
        self.with_slot(|slot| match check(slot.as_ref()?) {
            Ok(()) => slot.take().map(Ok),
            Err(error) => Some(Err(error)),
        })
    }
}

impl<T> Drop for Exclusive<T> {
    fn drop(&mut self) {
        if !self.is_on_its_thread() {
            std::mem::forget(self.value.get_mut().take());
        }
    }
}
