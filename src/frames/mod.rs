//! Streams of frames from CUDA to a renderer.
//!
//! | | for | the producer waits |
//! |---|---|---|
//! | [`Ring`] | a producer whose every frame counts | on the GPU, for a slot to be drawn |
//! | [`latest`] | a simulation and a display, each at its own rate on its own thread | never |

mod cursor;
#[cfg(feature = "gl")]
mod gl;
mod latest;
mod ring;
mod slots;
mod vulkan;

use bytemuck::Pod;
use cursor::RingTurn;
pub use latest::{Consumer, Producer, latest};
pub use ring::Ring;
use seam::Display;

use crate::bridge::{Buffer, Graphics, Image, LendContext};
use crate::cuda::{LentBufferMut, LentImageMut};
use crate::error::Result;
use crate::kernel::Lend;
use crate::kernel::args::{Access, Resource, Use, Uses};

mod seam {
    use super::*;

    /// A bridge, as far as frames need to know it.
    pub trait Display: Graphics {
        /// What orders the fills and draws of a ring.
        type RingSync: Send;
        /// What tells when the graphics work has finished with frames that went to CUDA.
        type Fence: Send;

        /// Gives a ring's slots to CUDA. With no gates they stay, and each fill is a whole hand-off.
        fn open(&mut self, slots: &[Uses<Self>]) -> Result<Option<Self::RingSync>>;
        /// Makes the stream wait until it may start this fill, counting from 0, in a ring of `count` slots.
        fn before_fill(sync: &mut Self::RingSync, turn: RingTurn) -> Result<()>;
        fn after_fill(sync: &mut Self::RingSync, turn: RingTurn) -> Result<()>;

        /// Gives `old` to a producer, and takes `new`, on which the host has seen its work complete.
        fn swap(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<Self::Fence>;
        /// Never waits.
        fn has_passed(queue: &Self::Queue, fence: &Self::Fence) -> Result<bool>;
        fn finish(&mut self) -> Result<()>;

        /// Notes that a frame came from the stream.
        fn note_frame(&mut self) {}
    }
}

/// What a frame on bridge `B` is made of: an [`Image`], a [`Buffer`], or a pair of frames.
///
/// A producer writes all of a frame. What it finds there beforehand is unspecified.
pub trait Frame<B: Graphics>: Send + 'static {
    /// What the producer's closure receives.
    type Lent<'a>
    where
        Self: 'a;

    #[doc(hidden)]
    fn list(&self, uses: &mut Uses<B>);

    #[doc(hidden)]
    fn lent<'a>(&'a self, lend_context: &'a LendContext<B>) -> Result<Self::Lent<'a>>;
}

impl<B: Graphics> Frame<B> for Image<B> {
    type Lent<'a> = LentImageMut<'a>;

    fn list(&self, uses: &mut Uses<B>) {
        uses.push((Resource::Image(self.inner.clone()), Access::Overwrite));
    }

    fn lent<'a>(&'a self, lend_context: &'a LendContext<B>) -> Result<Self::Lent<'a>> {
        <&mut Self>::view(&self.inner, lend_context)
    }
}

impl<T: Pod, B: Graphics> Frame<B> for Buffer<T, B> {
    type Lent<'a> = LentBufferMut<'a, T>;

    fn list(&self, uses: &mut Uses<B>) {
        uses.push((Resource::Buffer(self.inner.clone()), Access::Overwrite));
    }

    fn lent<'a>(&'a self, lend_context: &'a LendContext<B>) -> Result<Self::Lent<'a>> {
        <&mut Self>::view(&self.inner, lend_context)
    }
}

impl<B: Graphics, F: Frame<B>, G: Frame<B>> Frame<B> for (F, G) {
    type Lent<'a>
        = (F::Lent<'a>, G::Lent<'a>)
    where
        Self: 'a;

    fn list(&self, uses: &mut Uses<B>) {
        self.0.list(uses);
        self.1.list(uses);
    }

    fn lent<'a>(&'a self, lend_context: &'a LendContext<B>) -> Result<Self::Lent<'a>> {
        Ok((self.0.lent(lend_context)?, self.1.lent(lend_context)?))
    }
}

fn uses<'a, B: Graphics, F: Frame<B> + 'a>(frames: impl IntoIterator<Item = &'a F>) -> Uses<B> {
    let mut uses = Uses::new();
    frames.into_iter().for_each(|frame| frame.list(&mut uses));
    uses
}

/// Makes frames, and lends them once: that proves that CUDA can take them, and fills any copies that it keeps.
fn make<B: Graphics, F: Frame<B>>(
    gpu: &mut B,
    count: usize,
    mut make: impl FnMut(&mut B) -> Result<F>,
) -> Result<Vec<F>> {
    let lend_context = gpu.lend_context()?;
    let frames = (0..count).map(|_| make(gpu)).collect::<Result<Vec<F>>>()?;
    let all: Uses<B> = uses(&frames).into_iter().map(|(resource, _)| (resource, Access::ReadWrite)).collect();
    lend_context.check(&all)?;
    gpu.handoff(&all, || frames.iter().try_for_each(|frame| frame.lent(&lend_context).map(drop)))?;
    Ok(frames)
}

fn check_bridge<B: Graphics>(lend_context: &LendContext<B>, gpu: &B) -> Result<()> {
    crate::error::ensure!(std::sync::Arc::ptr_eq(&lend_context.queue, gpu.queue()), ForeignResource,
        "these frames belong to another bridge"; "pass the bridge that made them");
    gpu.link().map(drop)
}
