//! What the user is doing in a monitor's window or page.

use crate::viewer::{Camera, Event, name_of_key};

/// The most key presses that wait to be taken. Earlier ones are dropped.
const MOST_PRESSES: usize = 256;

/// The state of a monitor's view, as of its last sixtieth of a second.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// The orbit camera.
    pub camera: Camera,
    /// The view's width and height in pixels.
    pub size: (u32, u32),
    /// The cursor over the picture, from 0, 0 at its top left to 1, 1.
    pub pointer: Option<[f32; 2]>,
    /// Whether the left button is down.
    pub pressed: bool,
    /// Whether the user has paused the picture.
    pub paused: bool,
    /// The keys that are down, by [their names](crate::viewer::key_named), with letters in lower case.
    pub keys: Vec<String>,
    /// The keys that have gone down since the input was last taken.
    pub presses: Vec<String>,
}

impl Input {
    pub(super) fn note_keys(&mut self, events: &[Event]) {
        for event in events {
            let Event::Key(key, is_down) = event else { continue };
            let Some(name) = name_of_key(key) else { continue };
            // Shift may change between a letter's press and its release.
            let name = if key.to_text() == Some(&name) { name.to_lowercase() } else { name };
            let was_down = self.keys.extract_if(.., |held| *held == name).count() > 0;
            if *is_down {
                self.presses.extend((!was_down).then(|| name.clone()));
                self.keys.push(name);
            }
        }
        self.presses.drain(..self.presses.len().saturating_sub(MOST_PRESSES));
    }

    /// A copy, after which no press is waiting.
    pub(super) fn take(&mut self) -> Self {
        let presses = std::mem::take(&mut self.presses);
        Self { presses, ..self.clone() }
    }
}

#[test]
fn a_key_is_held_until_its_release_and_pressed_once() {
    let key = |name, down| Event::Key(crate::viewer::key_named(name), down);
    let mut input = Input::default();
    input.note_keys(&[key("w", true), key("w", true), key("Shift", true), key("W", false), key(" ", true)]);
    assert_eq!(input.take().presses, ["w", "Shift", "Space"]);
    assert_eq!((input.take().presses.len(), input.keys), (0, vec!["Shift".into(), "Space".into()]));
}
