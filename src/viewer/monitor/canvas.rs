//! A frame of a monitor.

use std::time::Instant;

use parking_lot::Mutex;

use super::View;
use super::thread::PACE;
use crate::bridge::Lender;
use crate::error::Result;
use crate::frames::Frame;
use crate::kernel::args::Uses;
use crate::param::Param;
use crate::viewer::scene::Subject;
use crate::viewer::scene::probe::Colouring;
use crate::viewer::{Style, Viewer};
use crate::vulkan::{Bridge, Buffer, Image};
use crate::{ArrayDesc, Element, ImageDesc, Mapping};

/// The room that a frame needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    /// With the size in bytes of a copy of the array's own numbers, or 0 for none.
    Image(ImageDesc, usize),
    /// Each point is four floats, or four doubles.
    Points { count: u32, has_doubles: bool },
}

impl Room {
    pub fn holds(self, needed: Self) -> bool {
        match (self, needed) {
            (Self::Image(desc, bytes), Self::Image(needed_desc, needed_bytes)) => {
                desc == needed_desc && bytes >= needed_bytes
            }
            (Self::Points { count, has_doubles }, Self::Points { count: needed, has_doubles: needs_doubles }) => {
                count >= needed && has_doubles == needs_doubles
            }
            _ => false,
        }
    }
}

/// The 32-bit words in a point.
pub(super) fn point_words(has_doubles: bool) -> usize {
    if has_doubles { 8 } else { 4 }
}

/// Which of its array's own numbers a frame has a copy of, for the probe.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kept {
    Nothing,
    All,
    /// One texel's. If `is_own` is false, they are from a frame a moment earlier.
    Texel {
        at: [i32; 2],
        copied_at: Instant,
        is_own: bool,
    },
}

/// How an array becomes a frame, and how that is drawn.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub room: Room,
    pub mapping: Mapping,
    pub style: Style,
    /// Present if the array is shown as colours.
    pub colouring: Option<Colouring>,
    pub kept: Kept,
}

impl Recipe {
    pub fn new(array: &ArrayDesc, view: View, style: &Style) -> Result<Self> {
        let colouring = Colouring::of(array, style)?;
        if view == View::Points {
            let room = Room::Points { count: array.width, has_doubles: array.element == Element::F64 };
            return Ok(Self { room, mapping: Mapping::default(), style: *style, colouring: None, kept: Kept::Nothing });
        }
        let (desc, mapping, style) = style.for_array(array);
        Ok(Self { room: Room::Image(desc, 0), mapping, style, colouring, kept: Kept::Nothing })
    }

    /// Adds room for the array's own numbers, if the picture does not tell them. `kept` is what this frame puts there.
    pub fn keeping(self, kept: Kept) -> Self {
        let (Room::Image(desc, _), Some(colouring)) = (self.room, self.colouring) else { return self };
        if colouring.is_lossless() {
            return self;
        }
        let kept = match kept {
            // The cursor was over a picture of another size.
            Kept::Texel { at: [x, y], .. } if x as u32 >= desc.width || y as u32 >= desc.height => Kept::Nothing,
            kept => kept,
        };
        Self { room: Room::Image(desc, colouring.array.packed_bytes()), kept, ..self }
    }

    /// The part of the array whose numbers are to be copied.
    pub fn part_to_keep(&self) -> Option<ArrayDesc> {
        match (self.kept, self.colouring?) {
            (Kept::All, colouring) => Some(colouring.array),
            (Kept::Texel { at, is_own: true, .. }, colouring) => Some(colouring.crop(at)),
            _ => None,
        }
    }

    /// The recipe for a canvas that held `last`. Copying a texel takes a launch, so a very fast loop does that only
    /// every few milliseconds.
    pub fn following(self, last: &Self) -> Self {
        match (self.kept, last.kept) {
            (Kept::Texel { at, copied_at: now, .. }, Kept::Texel { at: last_at, copied_at, .. })
                if at == last_at && self.colouring == last.colouring && now - copied_at < PACE / 2 =>
            {
                Self { kept: Kept::Texel { at, copied_at, is_own: false }, ..self }
            }
            _ => self,
        }
    }
}

pub(super) enum Store {
    /// With the array's own numbers, if the room has a place for them.
    Image(Image, Option<Buffer<u8>>),
    Points(Buffer<u32>),
}

pub(super) struct Canvas {
    pub room: Room,
    pub store: Store,
    /// Of what it now holds.
    pub recipe: Mutex<Recipe>,
}

impl Canvas {
    pub fn new(gpu: &mut Bridge, recipe: Recipe) -> Result<Self> {
        let store = match recipe.room {
            Room::Image(desc, bytes) => {
                let numbers = (bytes > 0).then(|| gpu.buffer(bytes)).transpose()?;
                Store::Image(gpu.image(desc)?, numbers)
            }
            Room::Points { count, has_doubles } => {
                let words = point_words(has_doubles);
                Viewer::check_point_count(gpu, count as usize, words * 4)?;
                Store::Points(gpu.buffer(count.max(1) as usize * words)?)
            }
        };
        Ok(Self { room: recipe.room, store, recipe: Mutex::new(recipe) })
    }

    pub fn subject(&self) -> (Subject<'_>, Style) {
        let Recipe { room, style, .. } = *self.recipe.lock();
        let subject = match (&self.store, room) {
            (Store::Image(image, _), _) => Subject::of_array(image),
            (Store::Points(points), Room::Points { count, has_doubles }) => {
                Subject::Points { buffer: points.raw(), count, words: point_words(has_doubles) as u32, has_doubles }
            }
            (Store::Points(_), Room::Image(..)) => unreachable!("a canvas gets only what its room holds"),
        };
        (subject, style)
    }
}

/// A canvas, as the kernels that fill it see it.
pub(super) struct LentCanvas<'a> {
    /// The image or the points.
    pub target: Param,
    pub numbers: Option<Param>,
    pub recipe: &'a Mutex<Recipe>,
}

impl Frame<Bridge> for Canvas {
    type Lent<'a> = LentCanvas<'a>;

    fn list(&self, uses: &mut Uses<Bridge>) {
        match &self.store {
            Store::Image(image, numbers) => {
                image.list(uses);
                numbers.iter().for_each(|numbers| numbers.list(uses));
            }
            Store::Points(points) => points.list(uses),
        }
    }

    fn lent<'a>(&'a self, lender: &'a Lender<Bridge>) -> Result<Self::Lent<'a>> {
        let (target, numbers) = match &self.store {
            Store::Image(image, None) => (image.lent(lender)?.top, None),
            Store::Image(image, Some(numbers)) => {
                (image.lent(lender)?.top, Some(Param::span(numbers.lent(lender)?.raw(), numbers.len())))
            }
            Store::Points(points) => (Param::span(points.lent(lender)?.raw(), points.len()), None),
        };
        Ok(LentCanvas { target, numbers, recipe: &self.recipe })
    }
}
