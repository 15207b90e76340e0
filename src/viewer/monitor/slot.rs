//! A frame of a monitor.

use parking_lot::Mutex;

use crate::cuda::LentBufferMut;
use crate::error::Result;
use crate::frames::{Frame, LendContext, Parts};
use crate::viewer::Style;
use crate::viewer::arrays::Content;
use crate::vulkan::{Buffer, Vulkan};

/// What the numbers of a frame stand for, and how they are drawn.
#[derive(Clone)]
pub(super) struct FrameDesc {
    pub content: Content,
    pub style: Style,
}

/// One slot of an exchange.
pub(super) struct Slot {
    pub numbers: Buffer<u32>,
    /// That of the frame which the slot now holds.
    pub frame_desc: Mutex<Option<FrameDesc>>,
}

/// A slot, as the producer sees it.
pub(super) struct LentSlot<'a> {
    pub numbers: LentBufferMut<'a, u32>,
    pub frame_desc: &'a Mutex<Option<FrameDesc>>,
}

// SAFETY: both methods name the slot's buffer, which it owns and never replaces.
unsafe impl Frame<Vulkan> for Slot {
    type Lent<'a> = LentSlot<'a>;

    fn list(&self, parts: &mut Parts<Vulkan>) {
        self.numbers.list(parts);
    }

    fn lent<'a>(&'a self, context: &'a LendContext<Vulkan>) -> Result<Self::Lent<'a>> {
        Ok(LentSlot { numbers: self.numbers.lent(context)?, frame_desc: &self.frame_desc })
    }
}
