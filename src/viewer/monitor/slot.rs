//! A frame of a monitor.

use std::time::Instant;

use parking_lot::Mutex;

use super::View;
use super::thread::PACE;
use crate::cuda::{LentBufferMut, LentImageMut};
use crate::error::Result;
use crate::frames::{Frame, LendContext, Parts};
use crate::viewer::scene::Subject;
use crate::viewer::scene::probe::Colouring;
use crate::viewer::{Style, Viewer};
use crate::vulkan::{Bridge, Buffer, Image, Vulkan};
use crate::{ArrayDesc, Element, ImageDesc, Mapping};

/// The storage that a frame needs, or that a slot has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Capacity {
    /// With the size in bytes of a copy of the array's own numbers, or 0 for none.
    Image(ImageDesc, usize),
    /// Each point is four floats, or four doubles.
    Points { count: u32, has_doubles: bool },
}

impl Capacity {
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
pub(super) enum ProbeCopy {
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
pub(super) struct FrameDesc {
    pub capacity: Capacity,
    pub mapping: Mapping,
    pub style: Style,
    /// Present if the array is shown as colours.
    pub colouring: Option<Colouring>,
    pub probe_copy: ProbeCopy,
}

impl FrameDesc {
    pub fn new(array: &ArrayDesc, view: View, style: &Style) -> Result<Self> {
        let colouring = Colouring::of(array, style)?;
        if view == View::Points {
            let capacity = Capacity::Points { count: array.width, has_doubles: array.element == Element::F64 };
            return Ok(Self {
                capacity,
                mapping: Mapping::default(),
                style: *style,
                colouring: None,
                probe_copy: ProbeCopy::Nothing,
            });
        }
        let (desc, mapping, style) = style.for_array(array);
        Ok(Self { capacity: Capacity::Image(desc, 0), mapping, style, colouring, probe_copy: ProbeCopy::Nothing })
    }

    /// Adds capacity for the array's own numbers, if the picture does not tell them. `probe_copy` says which of them
    /// this frame copies.
    pub fn keeping(self, probe_copy: ProbeCopy) -> Self {
        let (Capacity::Image(desc, _), Some(colouring)) = (self.capacity, self.colouring) else { return self };
        if colouring.is_lossless() {
            return self;
        }
        let probe_copy = match probe_copy {
            // The cursor was over a picture of another size.
            ProbeCopy::Texel { at: [x, y], .. } if x as u32 >= desc.width || y as u32 >= desc.height => {
                ProbeCopy::Nothing
            }
            probe_copy => probe_copy,
        };
        Self { capacity: Capacity::Image(desc, colouring.array.packed_bytes()), probe_copy, ..self }
    }

    /// The part of the array whose numbers are to be copied.
    pub fn part_to_keep(&self) -> Option<ArrayDesc> {
        match (self.probe_copy, self.colouring?) {
            (ProbeCopy::All, colouring) => Some(colouring.array),
            (ProbeCopy::Texel { at, is_own: true, .. }, colouring) => Some(colouring.crop(at)),
            _ => None,
        }
    }

    /// This frame, in a slot that held `last`. Copying a texel takes a launch, so a very fast loop does that only
    /// every few milliseconds.
    pub fn following(self, last: &Self) -> Self {
        match (self.probe_copy, last.probe_copy) {
            (ProbeCopy::Texel { at, copied_at: now, .. }, ProbeCopy::Texel { at: last_at, copied_at, .. })
                if at == last_at && self.colouring == last.colouring && now - copied_at < PACE / 2 =>
            {
                Self { probe_copy: ProbeCopy::Texel { at, copied_at, is_own: false }, ..self }
            }
            _ => self,
        }
    }
}

pub(super) enum Storage {
    /// With the array's own numbers, if the slot's capacity includes them.
    Image(Image, Option<Buffer<u8>>),
    Points(Buffer<u32>),
}

pub(super) struct Slot {
    pub capacity: Capacity,
    pub storage: Storage,
    /// Describes the frame that the slot now holds.
    pub frame_desc: Mutex<FrameDesc>,
}

impl Slot {
    pub fn new(gpu: &mut Bridge, frame_desc: FrameDesc) -> Result<Self> {
        let storage = match frame_desc.capacity {
            Capacity::Image(desc, bytes) => {
                let numbers = (bytes > 0).then(|| gpu.buffer(bytes)).transpose()?;
                Storage::Image(gpu.image(desc)?, numbers)
            }
            Capacity::Points { count, has_doubles } => {
                let words = point_words(has_doubles);
                Viewer::check_point_count(gpu, count as usize, words * 4)?;
                Storage::Points(gpu.buffer(count.max(1) as usize * words)?)
            }
        };
        Ok(Self { capacity: frame_desc.capacity, storage, frame_desc: Mutex::new(frame_desc) })
    }

    pub fn subject(&self) -> (Subject<'_>, Style) {
        let FrameDesc { capacity, style, .. } = *self.frame_desc.lock();
        let subject = match (&self.storage, capacity) {
            (Storage::Image(image, _), _) => Subject::of_array(image),
            (Storage::Points(points), Capacity::Points { count, has_doubles }) => {
                Subject::Points { buffer: points.raw(), count, words: point_words(has_doubles) as u32, has_doubles }
            }
            (Storage::Points(_), Capacity::Image(..)) => {
                unreachable!("a slot gets only frames that its capacity holds")
            }
        };
        (subject, style)
    }
}

/// [`Storage`] as CUDA sees it.
pub(super) enum LentStorage<'a> {
    Image(LentImageMut<'a>, Option<LentBufferMut<'a, u8>>),
    Points(LentBufferMut<'a, u32>),
}

/// A slot, as the producer sees it.
pub(super) struct LentSlot<'a> {
    pub storage: LentStorage<'a>,
    pub frame_desc: &'a Mutex<FrameDesc>,
}

// SAFETY: both methods name the image and buffers of the slot's storage, which it owns and never replaces.
unsafe impl Frame<Vulkan> for Slot {
    type Lent<'a> = LentSlot<'a>;

    fn list(&self, parts: &mut Parts<Vulkan>) {
        match &self.storage {
            Storage::Image(image, numbers) => {
                image.list(parts);
                if let Some(numbers) = numbers {
                    numbers.list(parts);
                }
            }
            Storage::Points(points) => points.list(parts),
        }
    }

    fn lent<'a>(&'a self, context: &'a LendContext<Vulkan>) -> Result<Self::Lent<'a>> {
        let storage = match &self.storage {
            Storage::Image(image, numbers) => {
                let numbers = numbers.as_ref().map(|numbers| numbers.lent(context)).transpose()?;
                LentStorage::Image(image.lent(context)?, numbers)
            }
            Storage::Points(points) => LentStorage::Points(points.lent(context)?),
        };
        Ok(LentSlot { storage, frame_desc: &self.frame_desc })
    }
}
