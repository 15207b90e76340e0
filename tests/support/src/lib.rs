//! What the test lanes and the benchmark have in common.

pub mod browser;
pub mod device;
pub mod display;
pub mod gl;
pub mod gl_checks;
pub mod host_code;
pub mod plain;
pub mod program;
pub mod shaders;
pub mod table;
pub mod wgpu;
pub mod xlib;

use cuglass::{ErrorKind, LaunchConfig};

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// One block of this many threads.
pub fn threads(count: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (count, 1, 1), shared_mem_bytes: 0 }
}

/// Asserts that a call failed with this kind, and that the message has these words.
#[track_caller]
pub fn refused<T>(result: cuglass::Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected {kind:?} with {words:?}, but the call succeeded") };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with {words:?}, got {:?}: {error}",
        error.kind()
    );
}

/// Like `assert_eq!`, naming the first difference in place of printing everything.
#[track_caller]
pub fn same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}");
    if let Some(at) = found.iter().zip(expected).position(|(a, b)| a != b) {
        panic!("{what:?}: element {at} of {} is {:?}, not {:?}", found.len(), found[at], expected[at]);
    }
}
