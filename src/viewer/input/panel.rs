//! The program's own caption, sliders and check boxes: their values, their places, and what the mouse does to them.

use std::ops::RangeInclusive;

use egui::{Pos2, Rect, pos2, vec2};

use super::controls::Event;
use crate::error::{Result, ensure};
use crate::viewer::MouseButton;

const MOST_WIDGETS: usize = 32;
/// In logical points. The panel starts under the status line.
const TOP_LEFT: Pos2 = pos2(8.0, 40.0);
const WIDTH: f32 = 240.0;
pub(crate) const PADDING: f32 = 8.0;
const SLIDER_HEIGHT: f32 = 40.0;
const CHECK_BOX_HEIGHT: f32 = 26.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setting {
    Slider { range: [f64; 2], value: f64 },
    CheckBox(bool),
}

pub(crate) struct Widget {
    pub label: String,
    pub setting: Setting,
}

#[derive(Default)]
pub(crate) struct Panel {
    pub caption: String,
    widgets: Vec<Widget>,
    /// The widget on which the left button went down, while it stays down.
    held: Option<usize>,
    /// It counts the changes.
    pub revision: u64,
}

impl Panel {
    pub fn set_caption(&mut self, caption: &str) {
        if self.caption != caption {
            self.caption = caption.into();
            self.revision += 1;
        }
    }

    /// The setting with this label. If there is none of this kind, it becomes `first`.
    fn setting(&mut self, label: &str, first: Setting) -> Result<&mut Setting> {
        let position = self.widgets.iter().position(|widget| widget.label == label).unwrap_or(self.widgets.len());
        ensure!(position < MOST_WIDGETS, InvalidValue, "a viewer cannot have more than {MOST_WIDGETS} sliders and check boxes";
            "give each the same label in every frame");
        if position == self.widgets.len() {
            self.widgets.push(Widget { label: label.into(), setting: first.clone() });
            self.revision += 1;
        }
        let setting = &mut self.widgets[position].setting;
        if std::mem::discriminant(setting) != std::mem::discriminant(&first) {
            *setting = first;
            self.revision += 1;
        }
        Ok(setting)
    }

    pub fn slider(&mut self, label: &str, range: RangeInclusive<f64>, first: f64) -> Result<f64> {
        let (low, high) = range.into_inner();
        ensure!(low.is_finite() && high.is_finite() && low < high && (low..=high).contains(&first), InvalidValue,
            "the slider {label:?} cannot run from {low} to {high} and start at {first}";
            "give two finite numbers, the lower first, and a value between them");
        let wanted = [low, high];
        let Setting::Slider { range, value } = self.setting(label, Setting::Slider { range: wanted, value: first })?
        else {
            unreachable!("the setting has the kind that was asked for")
        };
        *value = value.clamp(low, high);
        let value = *value;
        self.revision += u64::from(std::mem::replace(range, wanted) != wanted);
        Ok(value)
    }

    pub fn check_box(&mut self, label: &str, first: bool) -> Result<bool> {
        Ok(*self.setting(label, Setting::CheckBox(first))? == Setting::CheckBox(true))
    }

    /// Each widget with its place, in logical points.
    pub fn layout(&self) -> impl Iterator<Item = (&Widget, Rect)> {
        self.widgets.iter().scan(TOP_LEFT, |corner, widget| {
            let height = if let Setting::Slider { .. } = widget.setting { SLIDER_HEIGHT } else { CHECK_BOX_HEIGHT };
            let place = Rect::from_min_size(*corner, vec2(WIDTH, height));
            *corner = place.left_bottom();
            Some((widget, place))
        })
    }

    /// Acts on an event, and says whether it was a click that belongs to the panel alone. `cursor` is where the event
    /// leaves that, in logical points.
    pub fn handle(&mut self, event: &Event, cursor: Option<Pos2>) -> bool {
        let is_press = *event == Event::Button(MouseButton::Left, true);
        if is_press {
            self.held = cursor.and_then(|cursor| self.layout().position(|(_, place)| place.contains(cursor)));
        } else if *event == Event::Button(MouseButton::Left, false) {
            return self.held.take().is_some();
        }
        let Some((held, cursor)) = self.held.zip(cursor) else { return false };
        match &mut self.widgets[held].setting {
            Setting::CheckBox(is_checked) => *is_checked ^= is_press,
            Setting::Slider { range: [low, high], value } => {
                let along = f64::from(((cursor.x - TOP_LEFT.x - PADDING) / (WIDTH - 2.0 * PADDING)).clamp(0.0, 1.0));
                *value = (*low * (1.0 - along) + *high * along).clamp(*low, *high);
            }
        }
        self.revision += 1;
        is_press
    }
}

#[test]
fn the_mouse_sets_what_it_went_down_on_and_leaves_the_rest_to_the_view() {
    let mut panel = Panel::default();
    let values =
        |panel: &mut Panel| (panel.slider("gain", -1.0..=3.0, 0.5).unwrap(), panel.check_box("grid", false).unwrap());
    let button =
        |panel: &mut Panel, down, x, y| panel.handle(&Event::Button(MouseButton::Left, down), Some(pos2(x, y)));
    assert_eq!(values(&mut panel), (0.5, false));
    assert!(button(&mut panel, true, 128.0, 70.0));
    assert_eq!(values(&mut panel), (1.0, false));
    assert!(!panel.handle(&Event::Cursor(None), Some(pos2(900.0, 90.0))));
    assert!(button(&mut panel, false, 900.0, 90.0) && button(&mut panel, true, 20.0, 90.0));
    assert_eq!(values(&mut panel), (3.0, true));
    assert!(button(&mut panel, false, 20.0, 90.0) && !button(&mut panel, true, 300.0, 70.0));
    assert_eq!(panel.slider("gain", 0.0..=2.0, 0.0).unwrap(), 2.0);

    panel.slider("gain", 0.0..=f64::NAN, 0.0).unwrap_err();
    panel.slider("gain", 0.0..=1.0, 2.0).unwrap_err();
    assert_eq!((0..99).filter(|number| panel.check_box(&number.to_string(), true).is_ok()).count(), MOST_WIDGETS - 2);
}
