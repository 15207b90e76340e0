//! Input, and what it does to the view.

use winit::event::{MouseButton, MouseScrollDelta, WindowEvent};
use winit::keyboard::{Key, NamedKey};

use super::camera::{Camera, Framing};
use crate::viewer::scene::Subject;

/// In pixels. No window has a cursor this far away.
const FURTHEST_CURSOR: f32 = 1e9;

/// Something that happened to the window. Sizes and positions are in physical pixels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The window has this width and height. A minimised one may have 0.
    Resized(u32, u32),
    /// The window has this many pixels in a logical point.
    Scale(f32),
    /// The window is hidden, or is no longer.
    Hidden(bool),
    /// The cursor is here, or has left.
    Cursor(Option<[f32; 2]>),
    /// A mouse button went down, or up.
    Button(MouseButton, bool),
    /// The wheel turned by this many notches, away from the user.
    Wheel(f32),
    /// A key went down, or up.
    Key(Key, bool),
    /// The user asked to close the window.
    Close,
}

impl Event {
    /// The same event as winit's, if the viewer has a use for it.
    pub fn from_winit(event: &WindowEvent) -> Option<Self> {
        Some(match event {
            WindowEvent::Resized(size) => Self::Resized(size.width, size.height),
            WindowEvent::ScaleFactorChanged { scale_factor, .. } => Self::Scale(*scale_factor as f32),
            WindowEvent::Occluded(hidden) => Self::Hidden(*hidden),
            WindowEvent::CursorMoved { position, .. } => Self::Cursor(Some([position.x as f32, position.y as f32])),
            WindowEvent::CursorLeft { .. } => Self::Cursor(None),
            WindowEvent::MouseInput { button, state, .. } => Self::Button(*button, state.is_pressed()),
            WindowEvent::MouseWheel { delta: MouseScrollDelta::LineDelta(_, notches), .. } => Self::Wheel(*notches),
            WindowEvent::MouseWheel { delta: MouseScrollDelta::PixelDelta(pixels), .. } => {
                Self::Wheel(pixels.y as f32 / 50.0)
            }
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } => {
                Self::Key(event.logical_key.clone(), event.state.is_pressed())
            }
            WindowEvent::CloseRequested | WindowEvent::Destroyed => Self::Close,
            _ => return None,
        })
    }
}

/// The state of the window and the view, as events have left it.
pub(crate) struct Controls {
    pub size: (u32, u32),
    pub scale: f32,
    hidden: bool,
    /// A minimised window has no size, and `size` stays as it was.
    minimised: bool,
    pub closed: bool,
    pub paused: bool,
    pub overlay: bool,
    /// Requests that the viewer takes when it has met them.
    pub step: bool,
    pub screenshot: bool,
    pub cursor: Option<[f32; 2]>,
    pub left_down: bool,
    other_down: bool,
    /// The size of the picture last shown, if there was one.
    pub picture: Option<[f32; 2]>,
    /// Whether the mouse moves the camera, and not the picture.
    pub orbits: bool,
    /// Whether a picture has been rendered from the camera.
    pub is_rendering: bool,
    zoom: f32,
    /// From the picture's centre to the window's, in texels.
    pan: [f32; 2],
    pub camera: Camera,
    pub home: Camera,
    pub framing: Framing,
}

impl Controls {
    pub fn new(size: (u32, u32), scale: f32) -> Self {
        Self {
            size: (size.0.max(1), size.1.max(1)),
            scale,
            hidden: false,
            minimised: size.0 == 0 || size.1 == 0,
            closed: false,
            paused: false,
            overlay: true,
            step: false,
            screenshot: false,
            cursor: None,
            left_down: false,
            other_down: false,
            picture: None,
            orbits: false,
            is_rendering: false,
            zoom: 1.0,
            pan: [0.0; 2],
            camera: Camera::default(),
            home: Camera::default(),
            framing: Framing::default(),
        }
    }

    pub fn is_window_hidden(&self) -> bool {
        self.hidden || self.minimised
    }

    /// Has the mouse pan a flat subject, unless that is a rendering, and orbit any other.
    pub fn aim_at(&mut self, subject: &Subject<'_>) {
        self.picture = subject.flat_size().map(|size| size.map(|side| side as f32));
        self.orbits = self.picture.is_none() || self.is_rendering;
    }

    /// The texel at the window's top left corner, and the texels in a pixel.
    pub fn placement(&self) -> ([f32; 2], f32) {
        let picture = self.picture.unwrap_or([1.0; 2]);
        let window = [self.size.0 as f32, self.size.1 as f32];
        let (zoom, pan) = if self.orbits { (1.0, [0.0; 2]) } else { (self.zoom, self.pan) };
        let step = (picture[0] / window[0]).max(picture[1] / window[1]) / zoom;
        ([0, 1].map(|axis| (picture[axis] - window[axis] * step) / 2.0 + pan[axis]), step)
    }

    /// The cursor in the picture's texels, which may be outside it.
    fn cursor_in_texels(&self) -> Option<[f32; 2]> {
        let (origin, step) = self.placement();
        self.cursor.map(|cursor| [0, 1].map(|axis| origin[axis] + cursor[axis] * step))
    }

    /// The texel under the cursor, if the mouse does not move a camera.
    pub fn probed_texel(&self) -> Option<[i32; 2]> {
        self.pointer().filter(|_| !self.orbits).map(|at| at.map(|along| along as i32))
    }

    /// The cursor in the picture's texels, if it is over the picture.
    pub fn pointer(&self) -> Option<[f32; 2]> {
        self.cursor_in_texels()
            .filter(|at| self.picture.is_some_and(|size| (0..2).all(|axis| (0.0..size[axis]).contains(&at[axis]))))
    }

    pub fn apply(&mut self, event: &Event) {
        match *event {
            Event::Resized(0, _) | Event::Resized(_, 0) => self.minimised = true,
            Event::Resized(width, height) => {
                self.size = (width, height);
                self.minimised = false;
            }
            Event::Scale(scale) if scale.is_normal() => self.scale = scale.clamp(0.25, 8.0),
            Event::Hidden(hidden) => self.hidden = hidden,
            // These would leave the view as NaN, for which a shader would take every texel for each pixel.
            Event::Cursor(Some(to)) if !to.iter().all(|along| along.abs() < FURTHEST_CURSOR) => {}
            Event::Wheel(notches) if notches.is_nan() => {}
            Event::Cursor(to) => {
                if let Some((from, to)) = std::mem::replace(&mut self.cursor, to).zip(to) {
                    self.drag([to[0] - from[0], to[1] - from[1]]);
                }
            }
            Event::Button(MouseButton::Left, down) => self.left_down = down,
            Event::Button(MouseButton::Right | MouseButton::Middle, down) => self.other_down = down,
            Event::Wheel(notches) if self.orbits => {
                self.camera.distance = (self.camera.distance / 1.15f32.powf(notches)).clamp(1e-6, 1e9)
            }
            Event::Wheel(notches) => {
                let before = self.cursor_in_texels();
                self.zoom = (self.zoom * 1.25f32.powf(notches)).clamp(0.1, 4096.0);
                if let Some((before, after)) = before.zip(self.cursor_in_texels()) {
                    self.pan = [0, 1].map(|axis| self.pan[axis] + before[axis] - after[axis]);
                }
            }
            Event::Key(ref key, true) => match key.as_ref() {
                Key::Named(NamedKey::Space) => self.paused = !self.paused,
                Key::Named(NamedKey::ArrowRight) | Key::Character(".") => (self.paused, self.step) = (true, true),
                Key::Named(NamedKey::Escape) => self.closed = true,
                Key::Character("s" | "S") => self.screenshot = true,
                Key::Character("h" | "H") => self.overlay = !self.overlay,
                Key::Character("r" | "R") => (self.zoom, self.pan, self.camera) = (1.0, [0.0; 2], self.home),
                _ => {}
            },
            Event::Close => self.closed = true,
            _ => {}
        }
    }

    fn drag(&mut self, [right, down]: [f32; 2]) {
        let camera = &mut self.camera;
        let height = self.size.1 as f32;
        if self.orbits && self.left_down {
            camera.yaw -= 4.0 * right / height;
            camera.pitch = (camera.pitch + 4.0 * down / height).clamp(-1.55, 1.55);
        } else if self.orbits && self.other_down {
            let lens = camera.lens(1, 1);
            let reach = 2.0 * camera.distance / height;
            camera.target = std::array::from_fn(|axis| {
                camera.target[axis] + (down * lens.up[axis] - right * lens.right[axis]) * reach
            });
        } else if self.other_down {
            let (_, step) = self.placement();
            self.pan = [self.pan[0] - right * step, self.pan[1] - down * step];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(events: &[Event]) -> Controls {
        let mut controls = Controls { picture: Some([100.0, 100.0]), ..Controls::new((400, 200), 1.0) };
        events.iter().for_each(|event| controls.apply(event));
        controls
    }

    #[test]
    fn a_picture_is_centred_and_the_pointer_is_in_its_texels() {
        assert_eq!(after(&[Event::Cursor(Some([120.0, 50.0]))]).pointer(), Some([10.0, 25.0]));
        assert_eq!(after(&[Event::Cursor(Some([90.0, 50.0]))]).pointer(), None);
    }

    #[test]
    fn zooming_and_dragging_keep_the_texel_under_the_cursor() {
        let start = Event::Cursor(Some([120.0, 50.0]));
        let end = Event::Cursor(Some([300.0, 7.0]));
        let controls = after(&[start, Event::Wheel(5.0), Event::Button(MouseButton::Right, true), end]);
        let [x, y] = controls.pointer().unwrap();
        assert!((x - 10.0).abs() + (y - 25.0).abs() < 1e-3 && controls.placement().1 < 0.2, "{x} {y}");
    }

    #[test]
    fn input_that_is_no_number_moves_nothing() {
        let mut controls = after(&[Event::Cursor(Some([120.0, 50.0])), Event::Button(MouseButton::Right, true)]);
        let before = controls.placement();
        controls.apply(&Event::Wheel(f32::NAN));
        for wild in [f32::NAN, f32::INFINITY, f32::MAX, f32::MIN] {
            controls.apply(&Event::Cursor(Some([wild, 0.0])));
        }
        assert_eq!(controls.placement(), before);
    }

    #[test]
    fn the_left_button_orbits_and_r_goes_home() {
        let mut controls = Controls {
            orbits: true,
            ..after(&[Event::Cursor(Some([0.0; 2])), Event::Button(MouseButton::Left, true)])
        };
        controls.apply(&Event::Cursor(Some([50.0, 1e6])));
        assert_eq!((controls.camera.yaw, controls.camera.pitch), (Camera::default().yaw - 1.0, 1.55));
        controls.apply(&Event::Key(Key::Character("r".into()), true));
        assert_eq!(controls.camera, Camera::default());
    }
}
