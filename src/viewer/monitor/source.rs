//! Where the frame that a monitor shows lies.

use std::sync::Arc;

use super::slot::{FrameDesc, Slot};
use crate::error::Result;
use crate::frames::Consumer;
use crate::viewer::arrays::{Content, Numbers, read_number};
use crate::vulkan::{Bridge, Buffer};

pub(super) enum Source {
    /// A buffer that the display thread has filled.
    Own(Buffer<u32>, FrameDesc),
    Feed(Consumer<Slot>),
    Shared(Arc<Buffer<u32>>, FrameDesc),
}

impl Source {
    /// `None` before the first frame, and while a shared array is lent.
    pub fn frame(&self) -> Option<(&Buffer<u32>, FrameDesc)> {
        match self {
            Self::Own(numbers, frame_desc) => Some((numbers, frame_desc.clone())),
            Self::Feed(consumer) => {
                let slot = consumer.shown()?;
                Some((&slot.numbers, slot.frame_desc.lock().clone()?))
            }
            Self::Shared(numbers, frame_desc) => (!numbers.is_lent()).then(|| (&**numbers, frame_desc.clone())),
        }
    }
}

/// The positions of some points, from all over the list. There are none if the frame has no points.
pub(super) fn sample_points(gpu: &mut Bridge, buffer: &Buffer<u32>, content: &Content) -> Result<Vec<[f64; 3]>> {
    const RUN: usize = 4096;
    const MOST_RUNS: usize = 32;
    let Content::Points { positions: Numbers { element, shape, strides, .. }, .. } = *content else {
        return Ok(Vec::new());
    };
    let count = shape[2] as usize;
    let row_bytes = strides[2] as usize * element.bytes();
    let coordinate = |row: &[u8], axis: usize| match axis < shape[3] as usize {
        true => read_number(element, &row[axis * element.bytes()..]),
        false => 0.0,
    };
    let mut positions = Vec::new();
    // The rows start the buffer, and every fourth starts a word.
    for start in (0..count).step_by(count.div_ceil(MOST_RUNS).max(RUN).next_multiple_of(4)) {
        let end = count.min(start + RUN);
        let words = gpu.read_range(buffer, start * row_bytes / 4..(end * row_bytes).div_ceil(4))?;
        let rows = bytemuck::cast_slice(&words).chunks(row_bytes).take(end - start);
        positions.extend(rows.map(|row| [0, 1, 2].map(|axis| coordinate(row, axis))));
    }
    Ok(positions)
}
