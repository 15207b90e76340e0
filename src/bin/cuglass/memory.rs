//! Ending with a message and an exit code when the host has no more memory. Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;
use std::io::Write;

unsafe extern "C" {
    /// Unlike `exit`, this runs no handlers, which could need memory or a lock that the failed thread holds.
    safe fn _exit(code: c_int) -> !;
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn or_exit(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        // Formatting straight into stderr allocates nothing.
        let _ = writeln!(
            std::io::stderr(),
            "error: the host has no memory for {} MiB more\nhelp: use a smaller picture, or raise the limit \
             that `ulimit -v` shows",
            bytes.div_ceil(1 << 20)
        );
        _exit(2);
    }
    memory
}

// SAFETY: each call goes to the system's allocator unchanged, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the rules of `GlobalAlloc`, which are the system allocator's too.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the rules of `GlobalAlloc`, which are the system allocator's too.
        or_exit(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the rules of `GlobalAlloc`, which are the system allocator's too.
        unsafe { System.dealloc(memory, layout) }
    }
}
