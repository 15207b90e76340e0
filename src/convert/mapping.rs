//! How an array's values become colours.

use super::Element;
use crate::Colormap;
use crate::error::{Result, ensure};

/// The values that map to black and to white, or to the ends of a colour map. Others are clamped.
/// Alpha always has its element's natural range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueRange {
    /// The range of the [`Element`].
    #[default]
    Natural,
    /// From the first value to the second, which may be the lower.
    Fixed(f64, f64),
    /// From the least to the greatest finite value in the colour channels, found on the GPU.
    Auto,
    /// No mapping: a float image gets the values as they are, NaN included, with no colour map.
    Raw,
}

impl ValueRange {
    /// The checked ends of a fixed range, or `None` for any other.
    pub fn exact(self) -> Result<Option<[f64; 2]>> {
        let Self::Fixed(low, high) = self else { return Ok(None) };
        ensure!(low.is_finite() && high.is_finite() && low != high, InvalidValue,
            "values cannot be mapped from {low} to {high}";
            "give two finite numbers that differ, or let the range be found");
        Ok(Some([low, high]))
    }

    /// The checked ends of a fixed range, as precisely as an array of this type is compared with them.
    pub fn for_element(self, element: Element) -> Result<Option<[f64; 2]>> {
        match element {
            Element::F64 => self.exact(),
            _ => Ok(self.fixed()?.map(|ends| ends.map(f64::from))),
        }
    }

    /// The checked ends of a fixed range, for values that are read as `f32`.
    pub fn fixed(self) -> Result<Option<[f32; 2]>> {
        let Some(ends) = self.exact()? else { return Ok(None) };
        let [low, high] = ends.map(|end| end as f32);
        ensure!(low.is_finite() && high.is_finite() && low != high, InvalidValue,
            "32-bit floats cannot be mapped from {:?} to {:?}", ends[0], ends[1];
            "shift or scale the values, or let the range be found");
        Ok(Some([low, high]))
    }
}

/// How an array's values become colours.
///
/// The colours are taken as ready for display, like a photograph's, and are stored as they are: an
/// `Rgba8Unorm` and an `Rgba8Srgb` image get the same bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// The values at the two ends.
    pub range: ValueRange,
    /// The colours for one channel.
    pub colormap: Colormap,
    /// The RGBA colour of a pixel that holds NaN. By default, magenta.
    pub nan: [u8; 4],
    /// Takes the values as linear light instead, so that an sRGB image encodes them. Colour maps ignore it.
    pub linear: bool,
}

impl Default for Mapping {
    fn default() -> Self {
        Self { range: ValueRange::Natural, colormap: Colormap::Grey, nan: [255, 0, 255, 255], linear: false }
    }
}
