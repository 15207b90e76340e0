//! A frame of a monitor.

use parking_lot::Mutex;

use super::View;
use crate::error::Result;
use crate::frames::Frame;
use crate::kernel::args::Uses;
use crate::param::Param;
use crate::shared::Lender;
use crate::viewer::readings::is_doubles;
use crate::viewer::scene::Subject;
use crate::viewer::{Style, Viewer};
use crate::vulkan::{Bridge, Buffer, Image};
use crate::{ArrayDesc, ImageDesc, Mapping};

/// The room that a frame needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Image(ImageDesc),
    Points(u32),
}

impl Room {
    pub fn holds(self, needed: Self) -> bool {
        matches!((self, needed), (Self::Points(room), Self::Points(count)) if count <= room) || self == needed
    }
}

/// How an array becomes a frame, and how that is drawn.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub room: Room,
    pub mapping: Mapping,
    pub style: Style,
}

impl Recipe {
    pub fn new(array: &ArrayDesc, view: View, style: &Style) -> Result<Self> {
        if is_doubles(array) { style.range.exact().map(drop) } else { style.range.fixed().map(drop) }?;
        if view == View::Points {
            return Ok(Self { room: Room::Points(array.width), mapping: Mapping::default(), style: *style });
        }
        let (desc, mapping, style) = style.for_array(array);
        Ok(Self { room: Room::Image(desc), mapping, style })
    }
}

pub(super) enum Store {
    Image(Image),
    Points(Buffer<[f32; 4]>),
}

pub(super) struct Canvas {
    pub store: Store,
    /// Of what it now holds.
    pub recipe: Mutex<Recipe>,
}

impl Canvas {
    pub fn new(gpu: &mut Bridge, recipe: Recipe) -> Result<Self> {
        let store = match recipe.room {
            Room::Image(desc) => Store::Image(gpu.image(desc)?),
            Room::Points(count) => {
                Viewer::check_point_count(gpu, count as usize, size_of::<[f32; 4]>())?;
                Store::Points(gpu.buffer(count.max(1) as usize)?)
            }
        };
        Ok(Self { store, recipe: Mutex::new(recipe) })
    }

    pub fn room(&self) -> Room {
        match &self.store {
            Store::Image(image) => Room::Image(*image.desc()),
            Store::Points(points) => Room::Points(points.len() as u32),
        }
    }

    pub fn subject(&self) -> (Subject<'_>, Style) {
        let Recipe { room, style, .. } = *self.recipe.lock();
        let subject = match (&self.store, room) {
            (Store::Image(image), _) => Subject::of_array(image),
            (Store::Points(points), Room::Points(count)) => Subject::Points { buffer: points.raw(), count, floats: 4 },
            (Store::Points(_), Room::Image(_)) => unreachable!("a canvas gets only what its room holds"),
        };
        (subject, style)
    }
}

impl Frame<Bridge> for Canvas {
    /// The kernel's target, and the place for the recipe.
    type Lent<'a> = (Param, &'a Mutex<Recipe>);

    fn list(&self, uses: &mut Uses<Bridge>) {
        match &self.store {
            Store::Image(image) => image.list(uses),
            Store::Points(points) => points.list(uses),
        }
    }

    fn lent<'a>(&'a self, lender: &'a Lender<Bridge>) -> Result<Self::Lent<'a>> {
        let target = match &self.store {
            Store::Image(image) => image.lent(lender)?.top,
            Store::Points(points) => Param::span(points.lent(lender)?.raw(), points.len()),
        };
        Ok((target, &self.recipe))
    }
}
