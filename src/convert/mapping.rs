//! How an array's values become colours.

use super::Element;
use crate::Colormap;
use crate::error::{Result, ensure};

/// The values that map to black and to white, or to the ends of a colour map. Others are clamped.
/// Alpha always has its element's natural range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ValueRange {
    /// The range of the [`Element`].
    #[default]
    Natural,
    /// From the first value to the second, which may be the lower.
    Fixed(f64, f64),
    /// From the least to the greatest finite value in the colour channels, found on the GPU.
    Auto,
    /// From the first value to the second. An end that is `None` is found, as for [`ValueRange::Auto`].
    Open(Option<f64>, Option<f64>),
    /// The narrowest range that holds every finite value and has 0 in its middle.
    Centred,
    /// No mapping: a float image gets the values as they are, NaN included, with no colour map.
    Raw,
}

impl ValueRange {
    /// Its checked low and high end, for values whose natural range ends at `natural_top`. `None` is to be found.
    pub fn ends(self, natural_top: f32) -> Result<[Option<f64>; 2]> {
        let ends @ [low, high] = match self {
            Self::Natural | Self::Raw => [Some(0.0), Some(natural_top.into())],
            Self::Fixed(low, high) => [Some(low), Some(high)],
            Self::Open(low, high) => [low, high],
            Self::Auto | Self::Centred => return Ok([None; 2]),
        };
        let in_words = |end: Option<f64>| end.map_or("what is found".into(), |end| end.to_string());
        ensure!(ends.iter().flatten().all(|end| end.is_finite()) && (low != high || low.is_none()), InvalidValue,
            "values cannot be mapped from {} to {}", in_words(low), in_words(high);
            "give two finite numbers that differ, or let the range be found");
        Ok(ends)
    }

    /// [`ValueRange::ends`], as precisely as the kernels compare an array of this type with them.
    pub(super) fn ends_for(self, element: Element) -> Result<[Option<f64>; 2]> {
        let ends = self.ends(element.natural_top())?;
        if element.is_read_as_double() {
            return Ok(ends);
        }
        let rounded @ [low, high] = ends.map(|end| end.map(|end| f64::from(end as f32)));
        ensure!(rounded.iter().flatten().all(|end| end.is_finite()) && (low != high || low.is_none()), InvalidValue,
            "32-bit floats cannot be mapped over {self:?}"; "shift or scale the values, or let the range be found");
        Ok(rounded)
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
