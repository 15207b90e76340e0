//! Arrays of other libraries, and what their shapes mean.

use cudarc::driver::sys::CUstream;

use crate::error::{Result, ensure, error};
use crate::{ArrayDesc, Element, ImageDesc};

/// Where an array is.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// In host memory.
    Host,
    /// In the primary context of a CUDA device.
    Cuda {
        /// The device's number.
        device: usize,
        /// The stream that has written the array, and may write it next.
        stream: CUstream,
    },
}

/// An array that another library owns.
#[derive(Clone, Copy, Debug)]
pub struct RawArray<'a> {
    /// Where it is.
    pub place: Place,
    /// The address of the element whose indices are all 0.
    pub address: usize,
    /// The type of its numbers.
    pub element: Element,
    /// Its length along each axis.
    pub shape: &'a [usize],
    /// Elements from one index to the next, along each axis.
    pub strides: &'a [isize],
}

/// The strides, in elements, of an array of this shape that has no gaps and whose last axis changes fastest.
pub fn packed_strides(shape: &[usize]) -> Vec<isize> {
    let product = |sizes: &[usize]| sizes.iter().fold(1isize, |product, &size| product.saturating_mul(size as isize));
    (1..=shape.len()).map(|axis| product(&shape[axis..])).collect()
}

/// The order of a picture's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Height, width, channels.
    Hwc,
    /// Channels, height, width.
    Chw,
}

/// What an array stands for. Leading axes of length 1, such as a batch of one, are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// A field of height × width, or a picture with 1 to 4 channels. Its shape gives the layout unless that is
    /// ambiguous.
    Picture(Option<Layout>),
    /// Rows of x, y, z and perhaps a value.
    Points,
}

impl View {
    /// Describes an array from its first element. Points are the pixels of one row, which may be empty.
    pub(super) fn describe(self, element: Element, shape: &[usize], strides: &[isize]) -> Result<ArrayDesc> {
        ensure!(shape.len() == strides.len(), InvalidSize,
            "{} strides were given for {} axes", strides.len(), shape.len(); "");
        let most_axes = if self == Self::Points { 2 } else { 3 };
        let batch = shape.iter().take(shape.len().saturating_sub(most_axes)).take_while(|&&size| size == 1).count();
        let axes: Vec<_> = shape.iter().copied().zip(strides.iter().copied()).skip(batch).collect();
        let fits = |(size, _): (usize, isize)| (1..=4).contains(&size);
        let axes = match (self, &axes[..]) {
            (Self::Points, &[count, columns @ (3 | 4, _)]) => [(1, 0), count, columns],
            (Self::Points, _) => {
                return Err(error!(InvalidSize, "an array of shape {shape:?} is not a list of points";
                    "give it the shape [n, 3], or [n, 4] with a value for the colour"));
            }
            (_, &[rows, columns]) => [rows, columns, (1, 0)],
            (Self::Picture(layout), &[first, middle, last]) => {
                let hwc = fits(last) && layout != Some(Layout::Chw);
                let chw = fits(first) && layout != Some(Layout::Hwc);
                ensure!(!(hwc && chw), InvalidValue,
                    "an array of shape {shape:?} could have its channels first or last";
                    "give its layout, hwc or chw");
                ensure!(hwc || chw, InvalidSize,
                    "an array of shape {shape:?} has no axis of 1 to 4 channels where one should be";
                    "pick up to four channels, or one picture of a batch");
                if hwc { [first, middle, last] } else { [middle, last, first] }
            }
            _ => {
                return Err(
                    error!(InvalidSize, "an array of rank {} and shape {shape:?} is not a picture", shape.len();
                    "give it 2 axes, or 3 with channels; pick one picture of a batch"),
                );
            }
        };
        ensure!(axes.iter().all(|&(size, _)| i32::try_from(size).is_ok()), InvalidSize,
            "an array of shape {shape:?} is too large to show"; "show a part of it");
        let [height, width, channels] = axes.map(|(size, _)| size as u32);
        if self != Self::Points {
            ImageDesc::rgba8(width, height).check()?;
        }
        Ok(ArrayDesc::hwc(element, height, width, channels).with_strides(0, axes.map(|(_, stride)| stride)))
    }
}

/// An array with the span of memory that it lies in.
#[derive(Clone, Copy)]
pub(super) struct ArraySpan {
    pub desc: ArrayDesc,
    pub address: usize,
    pub bytes: usize,
}

impl RawArray<'_> {
    pub(super) fn span(&self, view: View) -> Result<ArraySpan> {
        let desc = view.describe(self.element, self.shape, self.strides)?;
        let size = self.element.bytes();
        if desc.width == 0 {
            return Ok(ArraySpan { desc, address: size, bytes: 0 });
        }
        ensure!(matches!(self.place, Place::Host) || self.address.is_multiple_of(size), Misaligned,
            "the array is not aligned for {:?}", self.element; "copy it");
        let (first, last) = desc.index_bounds();
        let offset = first.unsigned_abs() as usize;
        let len = (last - first + 1) as usize;
        Ok(ArraySpan {
            desc: desc.with_strides(offset, desc.strides),
            address: self.address - offset * size,
            bytes: len * size,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_gives_its_layout_or_says_why_not() {
        let sizes = |view: View, shape: &[usize]| {
            let found = view.describe(Element::U8, shape, &vec![1; shape.len()]);
            found.map(|desc| [desc.height, desc.width, desc.channels]).map_err(|error| error.to_string())
        };
        let any = View::Picture(None);
        assert_eq!(sizes(any, &[3, 4]), Ok([3, 4, 1]));
        assert_eq!(sizes(any, &[9, 8, 3]), Ok([9, 8, 3]));
        assert_eq!(sizes(any, &[1, 1, 3, 9, 8]), Ok([9, 8, 3]));
        assert_eq!(sizes(View::Picture(Some(Layout::Chw)), &[3, 9, 4]), Ok([9, 4, 3]));
        assert_eq!(sizes(View::Points, &[1, 0, 4]), Ok([1, 0, 4]));
        for (view, shape, words) in [
            (any, &[3, 9, 4][..], "give its layout"),
            (any, &[9, 9, 9], "1 to 4 channels"),
            (View::Picture(Some(Layout::Chw)), &[9, 9, 3], "1 to 4 channels"),
            (any, &[2, 3, 9, 9], "rank 4"),
            (any, &[], "rank 0"),
            (any, &[1 << 32, 9], "too large"),
            (View::Points, &[9, 2], "not a list of points"),
        ] {
            assert!(sizes(view, shape).unwrap_err().contains(words), "{shape:?}");
        }
    }
}
