//! Arrays of up to four axes, at any strides.

use std::ops::Range;

use super::Element;
use crate::error::{Result, ensure};

/// An array of four axes in linear memory. One with fewer has axes of length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The type of its numbers.
    pub element: Element,
    /// The index of the element whose indices are all 0.
    pub offset: usize,
    /// Its length along each axis.
    pub shape: [u32; 4],
    /// Elements from one index to the next, along each axis. They may be zero or negative.
    pub strides: [isize; 4],
}

impl Strided {
    /// The size in bytes of a copy of its numbers, with no gaps.
    pub fn packed_bytes(&self) -> usize {
        self.shape.iter().fold(self.element.bytes(), |bytes, &size| bytes.saturating_mul(size as usize))
    }

    /// The least and the greatest index of an element. Those of an empty array mean nothing.
    pub fn index_bounds(&self) -> (i128, i128) {
        let mut least = self.offset as i128;
        let mut greatest = least;
        for (size, stride) in self.shape.into_iter().zip(self.strides) {
            let to_last = i128::from(size.saturating_sub(1)) * stride as i128;
            least += to_last.min(0);
            greatest += to_last.max(0);
        }
        (least, greatest)
    }

    /// Gives the addresses that the array, which is not empty, lies within when the element whose indices are all 0 is
    /// at `address`. Its offset then counts from the first of them.
    pub fn place_at(&mut self, address: usize) -> Range<usize> {
        let (first, last) = Self { offset: 0, ..*self }.index_bounds();
        self.offset = first.unsigned_abs() as usize;
        let start = address - self.offset * self.element.bytes();
        start..start + (last - first + 1) as usize * self.element.bytes()
    }

    /// The same elements in the same order, on as few axes as that allows. Those are the last.
    pub fn merged(&self) -> Self {
        let mut merged = Self { shape: [1; 4], strides: [0, 0, 0, 1], ..*self };
        let mut axis = 3;
        for (size, stride) in self.shape.into_iter().zip(self.strides).rev().filter(|&(size, _)| size != 1) {
            let follows = merged.strides[axis].checked_mul(merged.shape[axis] as isize) == Some(stride);
            match merged.shape[axis].checked_mul(size) {
                Some(joined) if follows => merged.shape[axis] = joined,
                _ => {
                    axis -= usize::from(merged.shape[axis] != 1);
                    merged.shape[axis] = size;
                    merged.strides[axis] = stride;
                }
            }
        }
        merged
    }

    /// Checks that the array, which is not empty, lies within the memory at these addresses.
    pub(super) fn check(&self, memory: &Range<u64>) -> Result<()> {
        let element = self.element;
        let alignment = element.real().bytes() as u64;
        ensure!(memory.start.is_multiple_of(alignment), Misaligned,
            "the memory is not aligned for {element:?}"; "start it at a multiple of {alignment} bytes");
        let (first, last) = self.index_bounds();
        let len = memory.end.saturating_sub(memory.start) / element.bytes() as u64;
        ensure!(first >= 0 && last < len.into(), OutOfBounds,
            "the array runs from element {first} to {last}, and the memory has {len} of {element:?}";
            "check the element type and the offset, and give strides in elements, not bytes");
        Ok(())
    }
}

#[cfg(test)]
impl Strided {
    /// The index of each element, in order.
    pub(super) fn indices(&self) -> Vec<isize> {
        let along = |starts: Vec<isize>, (size, stride): (u32, isize)| {
            starts.iter().flat_map(|start| (0..size as isize).map(move |index| start + index * stride)).collect()
        };
        self.shape.into_iter().zip(self.strides).fold(vec![self.offset as isize], along)
    }
}

#[test]
fn merging_keeps_the_elements_and_their_order() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..5000 {
        let shape = [(); 4].map(|()| rng.u32(1..4));
        let array = Strided { element: Element::U8, offset: 99, shape, strides: [(); 4].map(|()| rng.isize(-4..7)) };
        assert_eq!(array.merged().indices(), array.indices(), "{array:?}");
    }
    let packed = Strided { element: Element::U8, offset: 0, shape: [2, 3, 1, 5], strides: [15, 5, 77, 1] };
    assert_eq!((packed.merged().shape, packed.merged().strides[3]), ([1, 1, 1, 30], 1));
}
