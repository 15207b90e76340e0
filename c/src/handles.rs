//! The objects behind the handles. A handle is a number that is never given out twice, so a stale one is always found.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use cuglass::{Error, Result};
use parking_lot::Mutex;

use crate::exit::destroying;
use crate::status::CuglassStatus;

/// What a handle can stand for.
pub(crate) trait Object: Any + Send + Sync {
    /// Its kind, as messages name it.
    const NAME: &str;
}

struct Table {
    objects: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
    last: usize,
}

/// Handles start far from small integers, and are aligned as pointers are.
static TABLE: Mutex<Table> = Mutex::new(Table { objects: BTreeMap::new(), last: 0xc6 << 48 });
const STEP: usize = 16;

pub(crate) fn insert<T: Object>(object: impl Into<Arc<T>>) -> *mut T {
    let table = &mut *TABLE.lock();
    table.last += STEP;
    table.objects.insert(table.last, object.into());
    std::ptr::without_provenance_mut(table.last)
}

fn invalid<T: Object>(handle: *const T) -> Error {
    let state = if handle.is_null() { "is null" } else { "has been destroyed, or is something else" };
    CuglassStatus::InvalidHandle.error(format!("the {} {state}", T::NAME))
}

pub(crate) fn get<T: Object>(handle: *const T) -> Result<Arc<T>> {
    let object = TABLE.lock().objects.get(&handle.addr()).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| invalid(handle))
}

/// Every object of one kind.
pub(crate) fn all<T: Object>() -> Vec<Arc<T>> {
    TABLE.lock().objects.values().filter_map(|object| object.clone().downcast().ok()).collect()
}

/// Ends a handle. Its object is dropped by the caller, with no lock held.
pub(crate) fn remove<T: Object>(handle: *const T) -> Result<Arc<T>> {
    let object = get(handle)?;
    TABLE.lock().objects.remove(&handle.addr()).map(|_| object).ok_or_else(|| invalid(handle))
}

/// How many handles are alive.
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
pub(crate) fn count() -> usize {
    TABLE.lock().objects.len()
}

/// The body of a function that destroys an object which needs no more than dropping.
pub(crate) fn destroy<T: Object>(handle: *const T) -> CuglassStatus {
    destroying(handle, || remove(handle).map(drop))
}

/// Gives an object a handle for the length of `work`.
pub(crate) fn scoped<T: Object, R>(object: T, work: impl FnOnce(*mut T) -> R) -> R {
    struct Scope<T: Object>(*mut T);

    impl<T: Object> Drop for Scope<T> {
        fn drop(&mut self) {
            let _ = remove(self.0);
        }
    }

    let scope = Scope(insert(object));
    work(scope.0)
}
