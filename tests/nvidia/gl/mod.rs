//! The OpenGL bridge through EGL, with every OpenGL error fatal.

use cuglass::gl::{Bridge, Options, Sharing};
use support::device;
use support::gl::Context;

/// Declares a test on each way of sharing, from a function that takes a context and its bridge.
macro_rules! on_gl {
    ($($test:ident),+) => {$(
        mod $test {
            on_gl!(@ $test memory registered staged llvmpipe);
        }
    )+};
    (@ $test:ident $($way:ident)+) => {
        gpu_tests! {$(
            fn $way() {
                let (context, mut gpu) = $crate::gl::$way();
                super::$test(&context, &mut gpu);
            }
        )+}
    };
}

mod formats;
mod frames;
mod lending;

pub fn attach(context: &Context, options: Options) -> cuglass::Result<Bridge> {
    let options = Options { timeout: std::time::Duration::from_secs(10), ..options };
    // SAFETY: the loader is the current context's.
    unsafe { Bridge::attach_with(context.loader(), device::stream(), options) }
}

fn open(context: Context, options: Options, expected: Sharing) -> (Context, Bridge) {
    let gpu = attach(&context, options).unwrap();
    assert_eq!(gpu.sharing().unwrap(), expected);
    (context, gpu)
}

fn pinned(sharing: Sharing) -> (Context, Bridge) {
    open(Context::nvidia(true), Options { sharing: Some(sharing), ..Default::default() }, sharing)
}

pub fn memory() -> (Context, Bridge) {
    open(Context::nvidia(true), Options::default(), Sharing::Memory)
}

pub fn registered() -> (Context, Bridge) {
    pinned(Sharing::Registered)
}

pub fn staged() -> (Context, Bridge) {
    pinned(Sharing::Staged)
}

fn llvmpipe() -> (Context, Bridge) {
    open(Context::llvmpipe(), Options { allow_staged: true, ..Default::default() }, Sharing::Staged)
}
