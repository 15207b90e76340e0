//! Arrays of other libraries.

use std::ops::Range;

use cudarc::driver::sys::CUstream;

use crate::Element;
use crate::error::{Result, ensure};
use crate::viewer::View;
use crate::viewer::arrays::Shaped;

/// Where an array is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// One of the arrays of a frame.
#[derive(Clone, Copy, Debug)]
pub struct MaskedArray<'a> {
    /// The array.
    pub array: RawArray<'a>,
    /// For an array on the host: [`Element::Bool`] in the same shape. Where it is set, the array is shown as NaN.
    pub mask: Option<RawArray<'a>>,
}

/// The addresses that an array lies within.
pub(super) type Span = Range<usize>;

impl RawArray<'_> {
    /// The array as number `place` of a frame, with its offset counted from the start of its span.
    pub(super) fn locate(&self, view: View, place: usize) -> Result<(Shaped, Span)> {
        let mut shaped = Shaped::of(view, place, self.element, self.shape, self.strides)?;
        if self.shape.contains(&0) {
            return Ok((shaped, 0..0));
        }
        ensure!(self.place == Place::Host || self.address.is_multiple_of(self.element.bytes()), Misaligned,
            "the array is not aligned for {:?}", self.element; "copy it");
        let span = shaped.array.place_at(self.address);
        Ok((shaped, span))
    }
}

impl MaskedArray<'_> {
    /// As [`RawArray::locate`].
    pub(super) fn locate(&self, view: View, place: usize) -> Result<(Shaped, Span)> {
        let Self { array, mask } = self;
        if let Some(mask) = mask {
            ensure!(matches!((array.place, mask.place), (Place::Host, Place::Host)), InvalidValue,
                "only an array on the host can have a mask"; "put NaN where the mask is set");
            ensure!(mask.element == Element::Bool && mask.shape == array.shape, InvalidSize,
                "an array of shape {:?} cannot have a mask of {:?} and shape {:?}", array.shape, mask.element, mask.shape;
                "give a mask of Bool, in the array's shape");
        }
        let (shaped, span) = array.locate(view, place)?;
        Ok((Shaped { is_masked: mask.is_some(), ..shaped }, span))
    }
}
