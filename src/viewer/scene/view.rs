//! The settings of the viewer's shaders, as shaders/common/view.wgsl has them.

use bytemuck::{Pod, Zeroable};

use super::Drawing;
use super::scale::{Meaning, Scale};
use crate::viewer::arrays::Numbers;
use crate::viewer::{Camera, Lens};

/// The specialization constants. A driver compiles only the code that they choose.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Variant {
    pub element: u32,
    pub position_element: u32,
    pub meaning: u32,
    pub channels: u32,
    pub is_pair: u32,
    pub is_log: u32,
    pub is_grid: u32,
    pub is_in_parts: u32,
}

impl Variant {
    pub fn new(numbers: &Numbers, scale: &Scale) -> Self {
        Self {
            element: numbers.element.real() as u32,
            meaning: scale.meaning as u32,
            channels: if scale.meaning == Meaning::Flow { 1 } else { numbers.maps_and_channels().1 },
            is_pair: scale.is_pair.into(),
            is_log: scale.is_log.into(),
            is_grid: (numbers.cells() > 1).into(),
            ..Default::default()
        }
    }
}

/// `Numbers` in the shaders, for which the parts of a complex number are two channels.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RealNumbers {
    shape: [u32; 3],
    first: u32,
    strides: [u32; 3],
    channel_stride: u32,
    maps: u32,
    map_stride: u32,
    natural_top: f32,
    axes: u32,
}

impl From<&Numbers> for RealNumbers {
    fn from(numbers: &Numbers) -> Self {
        let parts = (numbers.element.bytes() / numbers.element.real().bytes()) as u32;
        let [_, rows, columns, channels] = numbers.shape;
        let [batch, row, column, channel] = numbers.strides.map(|stride| stride.wrapping_mul(parts));
        Self {
            shape: [numbers.cells(), rows, columns],
            first: numbers.first * parts,
            strides: [batch, row, column],
            channel_stride: if parts == 2 { 1 } else { channel },
            maps: numbers.maps_and_channels().0,
            map_stride: channel,
            natural_top: numbers.natural_top,
            axes: channels,
        }
    }
}

/// `View` in the shaders, which says what each field is.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct View {
    lens: Lens,
    values: RealNumbers,
    pub positions: RealNumbers,
    pub probe: [u32; 4],
    given: [f64; 2],
    centre_lower: [u32; 3],
    centre_top: u32,
    centre_upper: [u32; 3],
    reach: f32,
    finds: [u32; 2],
    pub origin: [f32; 2],
    pub size: [u32; 2],
    pub corner: [u32; 2],
    pub step: f32,
    pub columns: u32,
    strength: f32,
    radius: f32,
    blend: u32,
    palette: u32,
    nan: [u8; 4],
    is_centred: u32,
    pub groups: u32,
    pub part_shift: u32,
    pub clears: u32,
    keeps_alpha: u32,
}

/// The exponent of a double, as its bits hold it, but never that of the subnormal numbers.
fn exponent(value: f64) -> u32 {
    (value.abs().to_bits() >> 52).max(1) as u32
}

impl View {
    /// The settings that any subject has.
    pub fn new(drawing: &Drawing<'_>, values: &Numbers, scale: &Scale) -> Self {
        let Drawing { style, controls, keeps_alpha, .. } = *drawing;
        let on_scale = |end: f64| if scale.is_log { end.log2() } else { end };
        Self {
            lens: controls.camera.lens(controls.size.0, controls.size.1),
            values: values.into(),
            given: scale.given.map(|end| end.map_or(f64::NAN, on_scale)),
            finds: scale.finds.map(u32::from),
            strength: style.strength,
            radius: (style.point_size * controls.scale / 2.0).clamp(1.0, 32.0),
            blend: style.point_blend as u32,
            palette: style.colormap as u32 * 256,
            nan: style.nan,
            is_centred: scale.is_centred.into(),
            keeps_alpha: keeps_alpha.into(),
            ..Default::default()
        }
    }

    /// Has the shaders measure points from the camera's target, in units of the last place of its coordinates. A float
    /// then holds them at any offset and scale.
    pub fn centre_on_target(&mut self, Drawing { controls, .. }: &Drawing<'_>) {
        let distance = controls.framing.distance(&controls.camera);
        let centre = controls.framing.target(&controls.camera);
        self.centre_lower = centre.map(|along| along.to_bits() as u32);
        self.centre_upper = centre.map(|along| (along.to_bits() >> 32) as u32);
        self.centre_top = centre.map(exponent).into_iter().fold(exponent(distance), u32::max);
        let last_place = f64::from_bits(u64::from(self.centre_top) << 52) * f64::EPSILON;
        let camera = Camera { target: [0.0; 3], distance: (distance / last_place) as f32, ..controls.camera };
        self.lens = camera.lens(controls.size.0, controls.size.1);
        self.reach = controls.framing.reach(&controls.camera).map_or(0.0, |reach| reach * camera.distance);
    }
}
