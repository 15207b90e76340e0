//! Driver objects that live in a context.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};

use super::Context;
use crate::error::retry;

/// When a dropped object is freed.
enum Release<T> {
    /// At once, by this call.
    Now(unsafe fn(T) -> CUresult),
    /// By this call, from the deletion queue, where it counts as so many bytes.
    Deferred(unsafe fn(T) -> CUresult, u64),
    /// As a module, which the deletion queue keeps apart.
    Module(fn(T) -> sys::CUmodule),
}

/// A driver object that is destroyed, in its context, when dropped.
pub(crate) struct Owned<T: Copy + 'static> {
    pub raw: T,
    pub context: Arc<Context>,
    release: Release<T>,
}

/// A driver handle on its way to another thread.
struct Handle<T>(T);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<T> Send for Handle<T> {}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: a shared reference gives only the handle, and the driver locks for itself.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// # Safety
    /// - `raw` was made in `context`, and `destroy` is the call that frees it.
    /// - Nothing else frees it, and the GPU is done with it when this is dropped.
    pub unsafe fn new(context: &Arc<Context>, raw: T, destroy: unsafe fn(T) -> CUresult) -> Self {
        Self { raw, context: context.clone(), release: Release::Now(destroy) }
    }

    /// For an object that holds `bytes` of memory, and whose `destroy` waits for the whole context.
    ///
    /// # Safety
    /// `raw` was made in `context`, and only `destroy` frees it. That may be called after the drop, on another thread.
    /// The graphics API is done with the object when this is dropped. A stream need not be, since `destroy` waits.
    pub unsafe fn deferred(context: &Arc<Context>, raw: T, destroy: unsafe fn(T) -> CUresult, bytes: u64) -> Self {
        Self { raw, context: context.clone(), release: Release::Deferred(destroy, bytes) }
    }
}

impl Owned<sys::CUmodule> {
    /// # Safety
    /// The module was loaded in `context`, and nothing else unloads it. Its kernels may still be running when this is
    /// dropped, since unloading waits for them.
    pub unsafe fn module(context: &Arc<Context>, raw: sys::CUmodule) -> Self {
        Self { raw, context: context.clone(), release: Release::Module(|raw| raw) }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        match self.release {
            Release::Now(destroy) => {
                if let Ok(_current) = retry(|| self.context.enter_relaxed()) {
                    // SAFETY: the context is current, and `Owned::new` was promised that the object is idle.
                    unsafe { destroy(self.raw) };
                }
            }
            Release::Deferred(destroy, bytes) => {
                let handle = Handle(self.raw);
                let free = move || {
                    let handle = handle;
                    // SAFETY: the queue makes the context current, and the call waits for every stream.
                    unsafe { destroy(handle.0) };
                };
                self.context.deletions.push(Box::new(free), bytes);
            }
            // SAFETY: `Owned::module` was promised that nothing else unloads the module.
            Release::Module(as_module) => unsafe { self.context.deletions.push_module(as_module(self.raw)) },
        }
    }
}
