//! The messages between a page and its session. page.js is the other end, and docs/browser.md describes them.

use serde::{Deserialize, Serialize};

use super::strips::Encoded;
use crate::error::{Result, ensure, error};
use crate::viewer::{Event, MouseButton, key_named};

/// The largest message from a page.
pub(super) const MOST_MESSAGE_BYTES: usize = 1024;
/// The longest side of a picture that a page can ask for. A larger one is scaled down.
const LONGEST_SIDE: f64 = 4096.0;
/// The same for its pixels. Any Vulkan device can bind the buffer that points are summed in at this size.
const MOST_PIXELS: f64 = 3840.0 * 2160.0;
/// Far outside any picture.
const FURTHEST_CURSOR: f64 = 1e5;
const MOST_NOTCHES: f64 = 20.0;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum ToPage<'a> {
    Hello { title: &'a str },
    Ended,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum FromPage {
    Size { width: f64, height: f64, scale: f64 },
    Cursor { x: f64, y: f64 },
    Leave,
    Button { button: u8, down: bool },
    Wheel { notches: f64 },
    Key { key: String, down: bool },
    Shown { number: u32 },
    Watching { value: bool },
}

/// The size in pixels that a page has room for, and its pixels in a logical point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PageSize {
    pub pixels: (u32, u32),
    pub scale: f32,
}

/// A page's message, with each number in range.
#[derive(Debug, PartialEq)]
pub(super) enum Request {
    Size(PageSize),
    Input(Event),
    /// It has shown the message of this number.
    Shown(u32),
    /// It wants pictures, starting with a whole one; or it is hidden, and wants none.
    Watching(bool),
}

impl ToPage<'_> {
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("any text can be JSON")
    }
}

impl Request {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MOST_MESSAGE_BYTES, InvalidSize, "a page has sent {} bytes", text.len();
            "keep a message within {MOST_MESSAGE_BYTES}");
        let message = serde_json::from_str(text)
            .map_err(|cause| error!(InvalidValue, "a page's message is wrong: {cause}"; ""))?;
        Ok(match message {
            FromPage::Size { width, height, scale } => {
                let mut fit = (LONGEST_SIDE / width.max(height).max(1.0)).min(1.0);
                let area = (width * fit).max(1.0) * (height * fit).max(1.0);
                fit *= (MOST_PIXELS / area).min(1.0).sqrt();
                let pixels = [width, height].map(|side| (side * fit).round().clamp(1.0, LONGEST_SIDE) as u32).into();
                Self::Size(PageSize { pixels, scale: (scale * fit).clamp(0.25, 8.0) as f32 })
            }
            FromPage::Cursor { x, y } => Self::Input(Event::Cursor(Some(
                [x, y].map(|along| along.clamp(-FURTHEST_CURSOR, FURTHEST_CURSOR) as f32),
            ))),
            FromPage::Leave => Self::Input(Event::Cursor(None)),
            FromPage::Button { button, down } => {
                let known =
                    [MouseButton::Left, MouseButton::Middle, MouseButton::Right].get(usize::from(button)).copied();
                Self::Input(Event::Button(known.unwrap_or(MouseButton::Other(button.into())), down))
            }
            FromPage::Wheel { notches } => Self::Input(Event::Wheel(notches.clamp(-MOST_NOTCHES, MOST_NOTCHES) as f32)),
            FromPage::Key { key, down } => Self::Input(Event::Key(key_named(&key), down)),
            FromPage::Shown { number } => Self::Shown(number),
            FromPage::Watching { value } => Self::Watching(value),
        })
    }
}

/// A message of little-endian 32-bit words: its number, the picture's width and height, and the pixels along the side of
/// one texel. Each strip follows as its top row, its length and its bytes. A probe has only its number.
pub(super) fn picture_message(number: u32, picture: Option<((u32, u32), &Encoded)>) -> Vec<u8> {
    let mut message = number.to_le_bytes().to_vec();
    let Some(((width, height), encoded)) = picture else { return message };
    message.extend([width, height, encoded.level.shrink as u32].map(u32::to_le_bytes).as_flattened());
    for strip in &encoded.strips {
        message.extend([strip.top, strip.jpeg.len() as u32].map(u32::to_le_bytes).as_flattened());
        message.extend(&strip.jpeg);
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::viewer::{Key, NamedKey};

    #[test]
    fn a_size_past_the_limit_keeps_its_shape() {
        let size = |text: &str| Request::parse(&format!(r#"{{"type":"size",{text}}}"#)).unwrap();
        let of = |pixels, scale| Request::Size(PageSize { pixels, scale });
        assert_eq!(size(r#""width":800,"height":600,"scale":1.5"#), of((800, 600), 1.5));
        assert_eq!(size(r#""width":8192,"height":2000,"scale":2"#), of((4096, 1000), 1.0));
        assert_eq!(size(r#""width":5120,"height":2880,"scale":2"#), of((3840, 2160), 1.5));
        assert_eq!(size(r#""width":-3,"height":1e300,"scale":0"#), of((1, 4096), 0.25));
    }

    #[test]
    fn keys_have_the_names_that_browsers_give_them() {
        let key = |name: &str| Request::parse(&format!(r#"{{"type":"key","key":"{name}","down":true}}"#)).unwrap();
        let down = |key| Request::Input(Event::Key(key, true));
        assert_eq!(key(" "), down(Key::Named(NamedKey::Space)));
        assert_eq!(key("ArrowRight"), down(Key::Named(NamedKey::ArrowRight)));
        assert_eq!(key("é"), down(Key::Character("é".into())));
    }

    #[test]
    fn a_damaged_message_is_refused_or_has_only_finite_numbers() {
        let mut rng = fastrand::Rng::with_seed(15);
        let whole = [
            r#"{"type":"size","width":800,"height":600,"scale":1e30}"#,
            r#"{"type":"cursor","x":1e300,"y":-10.5}"#,
            r#"{"type":"wheel","notches":-1e99}"#,
            r#"{"type":"button","button":2,"down":true}"#,
        ];
        for text in whole.into_iter().cycle().take(4000) {
            let mut bytes = text.as_bytes().to_vec();
            bytes[rng.usize(..text.len())] = *rng.choice(b"0159e-.\"{}[],: ").unwrap();
            if let Ok(request) = Request::parse(std::str::from_utf8(&bytes).unwrap()) {
                let shown = format!("{request:?}");
                assert!(!shown.contains("inf") && !shown.contains("NaN"), "{shown}");
            }
        }
        Request::parse(&" ".repeat(MOST_MESSAGE_BYTES + 1)).unwrap_err();
    }
}
