//! Where the frame that a monitor shows lies, and what the host reads from it.

use std::sync::Arc;

use super::slot::{FrameDesc, ProbeCopy, Slot, Storage};
use crate::ArrayDesc;
use crate::error::Result;
use crate::frames::Consumer;
use crate::viewer::Style;
use crate::viewer::scene::Subject;
use crate::viewer::scene::probe::{ArrayProbe, Numbers};
use crate::vulkan::{Bridge, Buffer};

pub(super) enum Source {
    /// A slot that the display thread has filled. If it came from the host, the array's own numbers are there too.
    Own(Slot, Option<Vec<u8>>),
    Feed(Consumer<Slot>),
    Points {
        buffer: Arc<Buffer<u32>>,
        desc: ArrayDesc,
        style: Style,
    },
}

impl Source {
    fn slot(&self) -> Option<&Slot> {
        match self {
            Self::Own(slot, _) => Some(slot),
            Self::Feed(consumer) => consumer.shown(),
            Self::Points { .. } => None,
        }
    }

    /// `None` before the first frame, and while the points are lent.
    pub fn subject(&self) -> Option<(Subject<'_>, Style)> {
        let Self::Points { buffer, desc, style } = self else { return self.slot().map(Slot::subject) };
        let subject =
            Subject::Points { buffer: buffer.raw(), count: desc.width, words: desc.channels, has_doubles: false };
        (!buffer.is_lent()).then_some((subject, *style))
    }

    /// What the viewer needs to tell a texel's numbers, if the frame is an array that is shown as colours. While frames
    /// keep coming, those of a moment earlier will do.
    pub fn probe(&self, texel: Option<[i32; 2]>, is_moving: bool) -> Option<ArrayProbe> {
        let slot = self.slot()?;
        let FrameDesc { colouring: Some(colouring), probe_copy, .. } = *slot.frame_desc.lock() else { return None };
        let place = texel.and_then(|texel| match probe_copy {
            ProbeCopy::All => Some(colouring.packed_range(texel)),
            ProbeCopy::Texel { at, is_own, .. } if at == texel && (is_own || is_moving) => {
                Some(colouring.packed_range([0, 0]))
            }
            _ => None,
        });
        let numbers = match (texel.zip(place), self, &slot.storage) {
            (Some((at, place)), Self::Own(_, Some(numbers)), _) => {
                Some(Numbers::OnHost(colouring.exact(at, &numbers[place])))
            }
            (Some((_, place)), _, Storage::Image(_, Some(numbers))) => {
                Some(Numbers::InBuffer { buffer: numbers.raw(), offset: place.start as u64 })
            }
            _ => None,
        };
        Some(ArrayProbe { colouring, numbers })
    }

    /// The positions of some of the points, from all over the list. There are none if the frame is a picture.
    pub fn sample_points(&self, gpu: &mut Bridge) -> Result<Vec<[f64; 3]>> {
        const RUN: usize = 4096;
        const MOST_RUNS: usize = 32;
        let Some((Subject::Points { count, words, has_doubles, .. }, _)) = self.subject() else {
            return Ok(Vec::new());
        };
        let count = count as usize;
        let words = words as usize;
        let buffer: &Buffer<u32> = match (self, self.slot()) {
            (Self::Points { buffer, .. }, _) => buffer,
            (_, Some(Slot { storage: Storage::Points(points), .. })) => points,
            _ => unreachable!("the subject is points"),
        };
        let coordinate = |point: &[u32], axis: usize| match has_doubles {
            true => bytemuck::cast([point[2 * axis], point[2 * axis + 1]]),
            false => f64::from(f32::from_bits(point[axis])),
        };
        let mut positions = Vec::new();
        for start in (0..count).step_by(count.div_ceil(MOST_RUNS).max(RUN)) {
            let run = gpu.read_range(buffer, start * words..count.min(start + RUN) * words)?;
            positions.extend(run.chunks(words).map(|point| [0, 1, 2].map(|axis| coordinate(point, axis))));
        }
        Ok(positions)
    }
}
