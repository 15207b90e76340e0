//! Streams of frames from CUDA to a renderer.
//!
//! | | for | the producer waits |
//! |---|---|---|
//! | [`Ring`] | a producer whose every frame counts | on the GPU, for a slot to be drawn |
//! | [`latest`] | a simulation and a display, each at its own rate on its own thread | never |

mod latest;
mod ring;

use bytemuck::Pod;
pub use latest::{Consumer, Producer, latest};
pub use ring::Ring;

use crate::cuda::{LentBufferMut, LentImageMut};
use crate::error::Result;
use crate::kernel::Lend;
use crate::kernel::args::{Access, Resource, Uses};
use crate::vulkan::link::Lender;
use crate::vulkan::{Bridge, Buffer, Image};

/// What a frame is made of: an [`Image`], a [`Buffer`], or a pair of frames.
///
/// A producer writes all of a frame. What it finds there beforehand is unspecified.
pub trait Frame: Send {
    /// What the producer's closure receives.
    type Lent<'a>
    where
        Self: 'a;

    #[doc(hidden)]
    fn list(&self, uses: &mut Uses<Bridge>);

    #[doc(hidden)]
    fn lent<'a>(&'a self, lender: &'a Lender) -> Result<Self::Lent<'a>>;
}

impl Frame for Image {
    type Lent<'a> = LentImageMut<'a>;

    fn list(&self, uses: &mut Uses<Bridge>) {
        uses.push((Resource::Image(self.core.clone()), Access::Overwrite));
    }

    fn lent<'a>(&'a self, lender: &'a Lender) -> Result<Self::Lent<'a>> {
        <&mut Self>::view(&self.core, lender)
    }
}

impl<T: Pod> Frame for Buffer<T> {
    type Lent<'a> = LentBufferMut<'a, T>;

    fn list(&self, uses: &mut Uses<Bridge>) {
        uses.push((Resource::Buffer(self.core.clone()), Access::Overwrite));
    }

    fn lent<'a>(&'a self, lender: &'a Lender) -> Result<Self::Lent<'a>> {
        <&mut Self>::view(&self.core, lender)
    }
}

impl<A: Frame, B: Frame> Frame for (A, B) {
    type Lent<'a>
        = (A::Lent<'a>, B::Lent<'a>)
    where
        Self: 'a;

    fn list(&self, uses: &mut Uses<Bridge>) {
        self.0.list(uses);
        self.1.list(uses);
    }

    fn lent<'a>(&'a self, lender: &'a Lender) -> Result<Self::Lent<'a>> {
        Ok((self.0.lent(lender)?, self.1.lent(lender)?))
    }
}

fn uses<'a, F: Frame + 'a>(frames: impl IntoIterator<Item = &'a F>) -> Uses<Bridge> {
    let mut uses = Uses::new();
    frames.into_iter().for_each(|frame| frame.list(&mut uses));
    uses
}

/// Makes frames that are this bridge's, and that CUDA can take.
fn make<F: Frame>(gpu: &mut Bridge, count: usize, mut make: impl FnMut(&mut Bridge) -> Result<F>) -> Result<Vec<F>> {
    let lender = gpu.lender()?;
    let frames = (0..count).map(|_| make(gpu)).collect::<Result<Vec<F>>>()?;
    frames.iter().try_for_each(|frame| frame.lent(&lender).map(drop))?;
    if !lender.link.shared {
        gpu.stage(&lender.link, &uses(&frames), crate::cuda::Direction::In, |_| true)?;
    }
    Ok(frames)
}

fn check_bridge(lender: &Lender, gpu: &Bridge) -> Result<()> {
    crate::error::ensure!(std::sync::Arc::ptr_eq(&lender.queue, &gpu.queue), ForeignResource,
        "these frames belong to another bridge"; "pass the bridge that made them");
    Ok(())
}
