//! Streams of frames from CUDA to a renderer, on any bridge.
//!
//! | | for | the producer waits |
//! |---|---|---|
//! | [`Ring`] | a producer whose every frame counts | on the GPU, for a slot to be drawn |
//! | [`latest`] | a simulation and a display, each at its own rate on its own thread | never |

mod cursor;
mod draw;
mod frame;
mod latest;
mod ring;
mod slots;

use std::sync::Arc;

pub use self::frame::{Frame, Parts};
pub use self::latest::{Consumer, Producer, latest, latest_of};
pub use self::ring::Ring;
pub use crate::bridge::LendContext;
use crate::bridge::{Api, Backend, Bridge, Resource, Uses};
use crate::error::{Result, ensure};
use crate::kernel::Access;

/// The images and buffers of some frames.
fn uses_of<'a, A: Api, F: Frame<A>>(frames: impl IntoIterator<Item = &'a F>) -> Uses<A::Backend> {
    let mut parts = Parts { uses: Uses::new() };
    for frame in frames {
        frame.list(&mut parts);
    }
    parts.uses
}

/// Makes frames, and lends them once: that proves that CUDA can take them, and fills any copies that it keeps.
fn make_frames<A: Api, F: Frame<A>>(
    gpu: &mut Bridge<A>,
    count: usize,
    mut make: impl FnMut(&mut Bridge<A>) -> Result<F>,
) -> Result<Vec<F>> {
    let context = gpu.lend_context(None)?;
    let frames = (0..count).map(|_| make(gpu)).collect::<Result<Vec<F>>>()?;
    // `make` has had the bridge, and could have put another in its place.
    check_bridge(&context, gpu)?;
    let uses: Uses<_> = uses_of(&frames).into_iter().map(|(resource, _)| (resource, Access::ReadWrite)).collect();
    Resource::check_all_at_rest(&uses, &context.queue)?;
    gpu.with_handoff(&context, &uses, || frames.iter().try_for_each(|frame| frame.lent(&context).map(drop)))?;
    Ok(frames)
}

/// Checks that this is the bridge that made the frames, and that it has not been lost.
fn check_bridge<A: Api>(context: &LendContext<A>, gpu: &Bridge<A>) -> Result<()> {
    ensure!(Arc::ptr_eq(&context.queue, gpu.backend.queue()), ForeignResource,
        "these frames belong to another bridge"; "pass the bridge that made them");
    gpu.backend.link().map(drop)
}
