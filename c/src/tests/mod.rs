//! Tests that call the C functions from behind `boundary`, which counts the drivers' objects and fails their calls.
//!
//! The boundary sees every thread, so they run with `--test-threads=1`.

mod calls;
mod faults;
mod model;
