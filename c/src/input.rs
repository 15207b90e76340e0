//! What a viewer tells of each frame: the time, the camera and the user's input.

use std::ffi::{CStr, c_char};

use cuglass::viewer::{Camera, Event, Key, MouseButton, Tick, key_named, name_of_key};
use cuglass::{Error, ErrorKind, Result};

use crate::arguments::choice;

/// A camera that circles a point, with y up. Angles are in radians.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CuglassCamera {
    pub target: [f32; 3],
    pub distance: f32,
    /// Its angle about the y axis. At 0 it looks along -z.
    pub yaw: f32,
    /// Its angle above the horizon.
    pub pitch: f32,
    /// The angle from the top of the picture to the bottom.
    pub field_of_view: f32,
}

/// A camera as four vectors. The ray through `u, v`, each from -1 to 1 and with `v` upward, starts at `eye` and runs
/// along `forward + u * right + v * up`.
#[repr(C)]
pub struct CuglassLens {
    pub eye: [f32; 4],
    pub right: [f32; 4],
    pub up: [f32; 4],
    pub forward: [f32; 4],
}

/// What an event is, and which of its fields apply. Sizes and positions are in pixels.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum CuglassEventKind {
    /// The window has the width `x` and the height `y`.
    Resized = 0,
    /// The window has `x` pixels in a logical point.
    Scale = 1,
    Hidden = 2,
    Shown = 3,
    /// The cursor is at `x, y`.
    Cursor = 4,
    CursorLeft = 5,
    /// `button` went down or up.
    Button = 6,
    /// The wheel turned by `y` notches, away from the user.
    Wheel = 7,
    /// `key` went down or up.
    Key = 8,
    Close = 9,
}

#[repr(C)]
pub enum CuglassButton {
    Left = 0,
    Right = 1,
    Middle = 2,
    Other = 3,
}

const BUTTONS: [(u32, MouseButton); 4] = [
    (CuglassButton::Left as u32, MouseButton::Left),
    (CuglassButton::Right as u32, MouseButton::Right),
    (CuglassButton::Middle as u32, MouseButton::Middle),
    (CuglassButton::Other as u32, MouseButton::Other(0)),
];

/// Something that happened to the window.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CuglassEvent {
    /// A `CuglassEventKind`.
    pub kind: u32,
    pub x: f32,
    pub y: f32,
    /// A `CuglassButton`.
    pub button: u32,
    pub is_down: bool,
    /// The key's text in UTF-8, as "w", or its name, as "Space", "Enter" or "ArrowLeft".
    pub key: [c_char; 32],
}

/// The time and the input for one frame.
#[repr(C)]
pub struct CuglassTick {
    /// False once the window is closed or the files are complete. The other fields then mean nothing.
    pub is_open: bool,
    /// Frames before this one.
    pub index: u64,
    /// Whether a simulation should move on: not while it is paused, except for a step.
    pub advance: bool,
    /// Seconds for which it has run. In files, each frame is a sixtieth.
    pub time: f32,
    /// What this frame adds to `time`.
    pub dt: f32,
    /// Whether the cursor is over the picture last shown.
    pub has_pointer: bool,
    /// Where, from 0, 0 at the picture's top left to 1, 1.
    pub pointer: [f32; 2],
    /// Whether the left button is down.
    pub pressed: bool,
    pub camera: CuglassCamera,
    /// All that has happened since the last frame. The viewer owns the list until its next frame.
    pub events: *const CuglassEvent,
    pub event_count: usize,
}

impl From<Camera> for CuglassCamera {
    fn from(Camera { target, distance, yaw, pitch, field_of_view }: Camera) -> Self {
        Self { target, distance, yaw, pitch, field_of_view }
    }
}

impl From<CuglassCamera> for Camera {
    fn from(CuglassCamera { target, distance, yaw, pitch, field_of_view }: CuglassCamera) -> Self {
        Self { target, distance, yaw, pitch, field_of_view }
    }
}

impl CuglassTick {
    /// `events` gets the frame's events, and the result points to them.
    pub(crate) fn new(tick: Option<Tick>, events: &mut Vec<CuglassEvent>) -> Self {
        let is_open = tick.is_some();
        let tick = tick.unwrap_or_default();
        events.clear();
        events.extend(tick.events.iter().filter_map(CuglassEvent::new));
        Self {
            is_open,
            index: tick.index,
            advance: tick.advance,
            time: tick.time,
            dt: tick.dt,
            has_pointer: tick.pointer.is_some(),
            pointer: tick.pointer.unwrap_or_default(),
            pressed: tick.pressed,
            camera: tick.camera.into(),
            events: events.as_ptr(),
            event_count: events.len(),
        }
    }
}

fn key_text(key: &Key) -> Option<[c_char; 32]> {
    let text = name_of_key(key)?;
    let mut bytes = [0; 32];
    let room = bytes.len() - 1;
    bytes[..room].get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(cuglass::bytemuck::cast(bytes))
}

impl CuglassEvent {
    fn new(event: &Event) -> Option<Self> {
        use CuglassEventKind as Kind;
        let of = |kind: Kind| Self { kind: kind as u32, ..Default::default() };
        Some(match *event {
            Event::Resized(width, height) => Self { x: width as f32, y: height as f32, ..of(Kind::Resized) },
            Event::Scale(x) => Self { x, ..of(Kind::Scale) },
            Event::Hidden(is_hidden) => of(if is_hidden { Kind::Hidden } else { Kind::Shown }),
            Event::Cursor(Some([x, y])) => Self { x, y, ..of(Kind::Cursor) },
            Event::Cursor(None) => of(Kind::CursorLeft),
            Event::Button(button, is_down) => {
                let known = BUTTONS.iter().find(|(_, known)| *known == button);
                Self { button: known.map_or(CuglassButton::Other as u32, |known| known.0), is_down, ..of(Kind::Button) }
            }
            Event::Wheel(y) => Self { y, ..of(Kind::Wheel) },
            Event::Key(ref key, is_down) => Self { key: key_text(key)?, is_down, ..of(Kind::Key) },
            Event::Close => of(Kind::Close),
            _ => return None,
        })
    }

    fn key(&self) -> Result<Key> {
        let text =
            CStr::from_bytes_until_nul(cuglass::bytemuck::cast_slice(&self.key)).ok().and_then(|key| key.to_str().ok());
        let text = text
            .ok_or_else(|| Error::new(ErrorKind::InvalidValue, "the key is not a UTF-8 string", "end it with a 0"))?;
        Ok(key_named(text))
    }

    pub(crate) fn to_rust(self) -> Result<Event> {
        use CuglassEventKind::*;
        let kinds = [Resized, Scale, Hidden, Shown, Cursor, CursorLeft, Button, Wheel, Key, Close];
        let Self { x, y, is_down, .. } = self;
        Ok(match choice(self.kind, &kinds.map(|kind| (kind as u32, kind)), "CuglassEventKind")? {
            Resized => Event::Resized(x as u32, y as u32),
            Scale => Event::Scale(x),
            Hidden => Event::Hidden(true),
            Shown => Event::Hidden(false),
            Cursor => Event::Cursor(Some([x, y])),
            CursorLeft => Event::Cursor(None),
            Button => Event::Button(choice(self.button, &BUTTONS, "CuglassButton")?, is_down),
            Wheel => Event::Wheel(y),
            Key => Event::Key(self.key()?, is_down),
            Close => Event::Close,
        })
    }
}

/// A camera's vectors, for a picture of this size.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_camera_lens(camera: CuglassCamera, width: u32, height: u32) -> CuglassLens {
    let lens = Camera::from(camera).lens(width, height);
    CuglassLens { eye: lens.eye, right: lens.right, up: lens.up, forward: lens.forward }
}
