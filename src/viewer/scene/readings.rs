//! What the viewer's shaders find in a frame.
//!
//! Many GPUs have no doubles in shaders. So a field of them keeps its bits, as four 16-bit channels, and the shaders
//! work on each value's distance from an anchor, in units of the greatest value's last place. That fits an `f32`
//! whatever the field's offset and scale. The anchor is the first finite value, or the low end of a fixed range.
//! Points of doubles are measured in the same way, with their positions taken from where the camera looks.

use bytemuck::{Pod, Zeroable};

use super::probe::Probe;
use crate::viewer::input::camera::{Camera, Framing};
use crate::{ArrayDesc, Element, Format, range_keys};

pub(crate) const DOUBLES: Format = Format::Rgba16Unorm;

pub(crate) fn is_doubles(array: &ArrayDesc) -> bool {
    (array.element, array.channels) == (Element::F64, 1)
}

/// The array as it is converted for showing: for a field of doubles, as its bits.
pub(crate) fn as_stored(array: &ArrayDesc) -> ArrayDesc {
    let ArrayDesc { height, width, offset, .. } = *array;
    let [row, pixel, _] = array.strides.map(|by| by.saturating_mul(4));
    match is_doubles(array) {
        true => ArrayDesc::hwc(Element::U16, height, width, 4).with_strides(offset.saturating_mul(4), [row, pixel, 1]),
        false => *array,
    }
}

/// `Found` in shaders/common/view.wgsl.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Found {
    keys: [u32; 2],
    top: u32,
    first: u32,
    probe: [f32; 4],
    anchor: f64,
    upper_keys: [u32; 2],
    centre: [f64; 3],
    centre_top: u32,
    pub reach: f32,
}

/// The exponent of a double, as its bits hold it, but never that of the subnormal numbers.
fn exponent(value: f64) -> u32 {
    (value.abs().to_bits() >> 52).max(1) as u32
}

/// The last place of a double with this exponent.
fn last_place(exponent: u32) -> f64 {
    f64::from_bits(u64::from(exponent) << 52) * f64::EPSILON
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Readings {
    pub range: Option<[f64; 2]>,
    /// A texel's position and its channels.
    pub probe: Option<([i32; 2], [f64; 4])>,
    /// The array's own numbers at that texel, if the frame had a copy of them in a buffer.
    pub numbers: Option<Probe>,
}

impl Found {
    /// The start of a frame of doubles with a fixed range, and that range as the shaders see it.
    pub fn anchored([low, high]: [f64; 2]) -> (Self, [f32; 2]) {
        let top = exponent(low).max(exponent(high));
        let found = Self { top, anchor: low, ..Default::default() };
        (found, [0.0, (high / found.unit() - low / found.unit()) as f32])
    }

    /// Has the shaders measure points of doubles from the camera's target, and returns the camera in those terms.
    pub fn centre_on(&mut self, camera: &Camera, framing: &Framing) -> Camera {
        let distance = framing.distance(camera);
        self.centre = framing.target(camera);
        self.centre_top = self.centre.map(exponent).into_iter().fold(exponent(distance), u32::max);
        Camera { target: [0.0; 3], distance: (distance / last_place(self.centre_top)) as f32, ..*camera }
    }

    fn unit(&self) -> f64 {
        last_place(self.top)
    }

    /// `probed` is the texel that was asked for.
    pub fn read(&self, probed: Option<[i32; 2]>, of_doubles: bool) -> Readings {
        let range = range_keys::decode(self.keys);
        let probe = self.probe.map(f64::from);
        if !of_doubles {
            let range = range.map(|ends| ends.map(f64::from));
            return Readings { range, probe: probed.zip(Some(probe)), numbers: None };
        }
        // The shaders give each end twice: as an f32 distance from the anchor, and as the upper word of its double.
        // The distance is the more precise, unless the end is much nearer to zero than to the anchor.
        let end = |distance: f32, upper: f32| {
            let distance = f64::from(distance);
            let rough = f64::from_bits(u64::from(upper.to_bits()) << 32);
            let exact = (self.anchor / self.unit() + distance) * self.unit();
            if distance.abs() / 16.0 < rough.abs() / self.unit() && exact.is_finite() { exact } else { rough }
        };
        let range = range
            .zip(range_keys::decode(self.upper_keys))
            .map(|(distances, uppers)| [0, 1].map(|at| end(distances[at], uppers[at])));
        let bits = probe.iter().rev().fold(0, |bits, word| bits << 16 | (word * 65535.0).round() as u64);
        Readings { range, probe: probed.zip(Some([f64::from_bits(bits), 0.0, 0.0, 1.0])), numbers: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_become_the_doubles_that_they_stand_for() {
        let key = |bits: u32| bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31);
        for [low, high] in [[1e9, 1e9 + 0.5], [-f64::MAX, f64::MAX], [-3e-310, 0.0], [-1000.0, -0.001], [-1e9, -1.0]] {
            let (mut found, [_, distance]) = Found::anchored([low, high]);
            found.keys = [!key(0), key(distance.to_bits())];
            found.upper_keys = [!key((low.to_bits() >> 32) as u32), key((high.to_bits() >> 32) as u32)];
            found.probe = bytemuck::cast::<f64, [u16; 4]>(high).map(|word| f32::from(word) / 65535.0);
            let Readings { range, probe, .. } = found.read(Some([1, 2]), true);
            let ends = range.unwrap();
            assert!(ends[0] == low && (ends[1] - high).abs() <= high.abs().min(high - low) * 1e-6, "{ends:?}");
            assert_eq!(probe, Some(([1, 2], [high, 0.0, 0.0, 1.0])));
        }
    }
}
