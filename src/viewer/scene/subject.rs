//! What the scene can draw.

use ash::vk;

use super::readings::DOUBLES;
use crate::Format;
use crate::vulkan::Image;

/// A checked thing to show.
pub(crate) enum Subject<'a> {
    Picture(&'a Image),
    Field(&'a Image),
    /// A field that holds the bits of doubles.
    Doubles(&'a Image),
    Volume(&'a Image),
    Points {
        buffer: vk::Buffer,
        count: u32,
        /// The 32-bit words from one point to the next.
        words: u32,
        /// Whether each point is four doubles.
        has_doubles: bool,
    },
}

impl<'a> Subject<'a> {
    /// What the image of an array stands for, by the format that `Style::for_array` gave it.
    pub fn of_array(image: &'a Image) -> Self {
        match image.desc().format {
            Format::R32Float => Self::Field(image),
            DOUBLES => Self::Doubles(image),
            _ => Self::Picture(image),
        }
    }

    /// Whether the shaders get the bits of doubles.
    pub fn has_doubles(&self) -> bool {
        matches!(self, Self::Doubles(_) | Self::Points { has_doubles: true, .. })
    }

    /// The image, unless the subject is points.
    pub fn image(&self) -> Option<&Image> {
        if let Self::Volume(volume) = self { Some(volume) } else { self.flat() }
    }

    /// The image, if it is shown flat.
    pub fn flat(&self) -> Option<&Image> {
        match self {
            Self::Picture(image) | Self::Field(image) | Self::Doubles(image) => Some(image),
            _ => None,
        }
    }
}
