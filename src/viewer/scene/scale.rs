//! What an array's values mean, and the range that they are shown over.

use crate::error::{Result, ensure};
use crate::viewer::Style;
use crate::viewer::arrays::Numbers;
use crate::{Colormap, Element, ValueRange};

/// shaders/common/view.wgsl knows these by value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    /// One value, through a colour map.
    #[default]
    Field,
    Colours,
    /// A vector of two numbers.
    Flow,
    Labels,
    /// An image's own colours, which need encoding.
    LinearLight,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    pub(super) meaning: Meaning,
    /// Whether a value is the magnitude of two numbers.
    pub(super) is_pair: bool,
    /// The low and the high end, before any value has widened the range.
    pub(super) given: [Option<f64>; 2],
    /// Whether values can move each end.
    pub(super) finds: [bool; 2],
    pub(super) is_centred: bool,
    pub is_log: bool,
    colormap: Colormap,
}

impl Scale {
    /// That of an image's own colours, which have no range.
    pub(super) fn of_picture(is_linear: bool) -> Self {
        Self { meaning: if is_linear { Meaning::LinearLight } else { Meaning::Colours }, ..Default::default() }
    }

    pub fn new(style: &Style, numbers: &Numbers) -> Result<Self> {
        let Numbers { element, natural_top, .. } = *numbers;
        let is_complex = element.is_complex();
        let meaning = match (numbers.maps_and_channels().1, style.colormap) {
            (2, Colormap::Flow) => Meaning::Flow,
            (2.., _) => Meaning::Colours,
            (_, Colormap::Flow) if is_complex => Meaning::Flow,
            (_, Colormap::Labels) => Meaning::Labels,
            _ => Meaning::Field,
        };
        let natural = ValueRange::Natural.ends(natural_top)?;
        let asked = style.range.ends(natural_top)?;
        let is_usual = style.range == ValueRange::Auto && !style.log;
        let (given, finds) = match (meaning, element) {
            (Meaning::Labels, _) => (natural, [false; 2]),
            (Meaning::Field | Meaning::Colours, Element::Bool) | (Meaning::Colours, Element::U8 | Element::U16)
                if is_usual =>
            {
                (natural, [false; 2])
            }
            (Meaning::Colours, _) if is_usual => (natural, [true; 2]),
            (Meaning::Flow, _) if is_usual => ([Some(0.0); 2], [false, true]),
            // An open end starts at the other, so that it cannot pass it.
            _ => ([asked[0].or(asked[1]), asked[1].or(asked[0])], asked.map(|end| end.is_none())),
        };
        let is_log = style.log && meaning != Meaning::Labels;
        let is_centred = style.range == ValueRange::Centred;
        ensure!(!is_log || !is_centred && given.iter().flatten().all(|&end| end > 0.0), InvalidValue,
            "a logarithmic scale cannot reach 0, as the range {:?} does", style.range;
            "give it ends above 0, or let them be found");
        let is_pair = is_complex || meaning == Meaning::Flow;
        Ok(Self { meaning, is_pair, given, finds, is_centred, is_log, colormap: style.colormap })
    }

    /// Whether the values must be searched for the range.
    pub fn is_searched(&self) -> bool {
        self.finds.contains(&true)
    }

    /// The ends of the range, where they need no search.
    pub fn fixed(&self) -> Option<[f64; 2]> {
        self.given[0].zip(self.given[1]).map(Into::into).filter(|_| !self.is_searched())
    }

    /// The colours of a bar that explains this range, if it needs one. Colours do once they have left their natural range.
    pub fn bar(&self, range: [f64; 2]) -> Option<Colormap> {
        match self.meaning {
            Meaning::Field => Some(self.colormap),
            Meaning::Colours if self.given != range.map(Some) => Some(Colormap::Grey),
            _ => None,
        }
    }
}
