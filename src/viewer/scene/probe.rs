//! The value under the cursor, for an array that is shown as colours.
//!
//! Its image holds bytes that the range has been applied to, so the array's own numbers are read from a copy.

use ash::vk;
use half::{bf16, f16};

use crate::error::Result;
use crate::viewer::Style;
use crate::{ArrayDesc, Element};

/// The texel under the cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Probe {
    pub at: [i32; 2],
    /// Missing channels are 0, and missing alpha is 1.
    pub values: [f64; 4],
    pub channels: usize,
    /// False if the values were worked out from the picture's bytes.
    pub is_exact: bool,
}

/// How an array's numbers became colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Colouring {
    pub array: ArrayDesc,
    /// The values that are shown as 0 and as 255.
    pub range: [f64; 2],
}

impl Colouring {
    /// `None` for a field, whose image holds the array's own numbers.
    pub fn of(array: &ArrayDesc, style: &Style) -> Result<Option<Self>> {
        let range = style.range.for_element(array.element)?.unwrap_or([0.0, array.element.natural_top().into()]);
        Ok((array.channels > 1).then_some(Self { array: *array, range }))
    }

    /// Whether the picture's bytes tell every number of the array.
    pub fn is_lossless(&self) -> bool {
        matches!(self.array.element, Element::U8 | Element::Bool)
            && self.range == [0.0, self.array.element.natural_top().into()]
    }

    /// Where a texel's numbers lie in a copy of the array's that has no gaps.
    pub fn packed_range(&self, [x, y]: [i32; 2]) -> std::ops::Range<usize> {
        let start = (y as usize * self.array.width as usize + x as usize) * self.array.pixel_bytes();
        start..start + self.array.pixel_bytes()
    }

    /// One texel of the array, as an array of its own.
    pub fn crop(&self, [x, y]: [i32; 2]) -> ArrayDesc {
        self.array.crop(y as u32, x as u32, 1, 1)
    }

    /// The probe of a texel whose own numbers are these bytes.
    pub fn exact(&self, at: [i32; 2], bytes: &[u8]) -> Probe {
        let element = self.array.element;
        let mut values = [0.0, 0.0, 0.0, 1.0];
        let channels = self.array.channels as usize;
        for (value, number) in values[..channels].iter_mut().zip(bytes.chunks(element.bytes())) {
            *value = match element {
                Element::U8 | Element::Bool => number[0].into(),
                Element::U16 => bytemuck::pod_read_unaligned::<u16>(number).into(),
                Element::F16 => f16::from_bits(bytemuck::pod_read_unaligned(number)).into(),
                Element::Bf16 => bf16::from_bits(bytemuck::pod_read_unaligned(number)).into(),
                Element::F32 => bytemuck::pod_read_unaligned::<f32>(number).into(),
                Element::F64 => bytemuck::pod_read_unaligned(number),
            };
        }
        Probe { at, values, channels, is_exact: true }
    }

    /// The probe of the array, from the probe of its picture.
    pub fn undo(&self, shown: Probe) -> Probe {
        let [low, high] = self.range;
        let channels = self.array.channels as usize;
        let mut values = shown.values;
        for (channel, value) in values[..channels].iter_mut().enumerate() {
            let [low, high] = if channel < 3 { [low, high] } else { [0.0, self.array.element.natural_top().into()] };
            let byte = (*value * 255.0).round();
            *value = low / 255.0 * (255.0 - byte) + high / 255.0 * byte;
        }
        Probe { at: shown.at, values, channels, is_exact: self.is_lossless() }
    }
}

/// The most bytes that one texel of an array has: four doubles.
pub(crate) const MOST_TEXEL_BYTES: usize = 4 * size_of::<f64>();

/// Where a copy of the numbers under the cursor is.
#[derive(Clone, Copy)]
pub(crate) enum Numbers {
    OnHost(Probe),
    /// They come back with the frame, so that the host does not wait for them.
    InBuffer {
        buffer: vk::Buffer,
        offset: u64,
    },
}

/// An array that is shown as colours, with the numbers under the cursor if there is a copy of them.
#[derive(Clone, Copy)]
pub(crate) struct ArrayProbe {
    pub colouring: Colouring,
    pub numbers: Option<Numbers>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ValueRange;

    fn colouring(element: Element, range: ValueRange) -> Colouring {
        Colouring::of(&ArrayDesc::chw(element, 3, 5, 7), &Style { range, ..Default::default() }).unwrap().unwrap()
    }

    #[test]
    fn bytes_are_told_by_the_picture_and_floats_only_roughly() {
        let values = [64.0, 0.0, 255.0, 255.0].map(|byte: f32| f64::from(byte / 255.0));
        let shown = Probe { at: [1, 2], values, channels: 4, is_exact: true };
        let bytes = colouring(Element::U8, ValueRange::Auto).undo(shown);
        assert_eq!(bytes, Probe { at: [1, 2], values: [64.0, 0.0, 255.0, 1.0], channels: 3, is_exact: true });
        let floats = colouring(Element::F32, ValueRange::Fixed(-1.0, 1.0)).undo(shown);
        assert!(!floats.is_exact && (floats.values[0] + 0.5).abs() < 1.0 / 255.0, "{floats:?}");
    }

    #[test]
    fn a_texel_is_found_in_the_array_and_in_its_packed_copy() {
        let halves = colouring(Element::F16, ValueRange::Auto);
        assert_eq!((halves.crop([1, 2]).offset, halves.packed_range([1, 2])), (15, 90..96));
        let bytes = [-0.5, 7.25, 1000.0].map(|value| f16::from_f32(value).to_le_bytes());
        assert_eq!(halves.exact([1, 2], bytes.as_flattened()).values, [-0.5, 7.25, 1000.0, 1.0]);
    }
}
