//! What the scene can draw.

use ash::vk;

use crate::viewer::arrays::Content;
use crate::vulkan::{Buffer, Image};

/// A checked thing to show.
pub(crate) enum Subject<'a> {
    Picture(&'a Image),
    Field(&'a Image),
    Volume(&'a Image),
    /// Arrays or points, in a storage buffer of this many bytes.
    Numbers {
        buffer: vk::Buffer,
        bytes: usize,
        content: &'a Content,
    },
}

impl<'a> Subject<'a> {
    pub fn in_buffer<T: bytemuck::Pod>(buffer: &Buffer<T>, content: &'a Content) -> Self {
        Self::Numbers { buffer: buffer.raw(), bytes: buffer.len() * size_of::<T>(), content }
    }

    pub fn image(&self) -> Option<&'a Image> {
        match *self {
            Self::Picture(image) | Self::Field(image) | Self::Volume(image) => Some(image),
            Self::Numbers { .. } => None,
        }
    }

    /// Its width and height in texels, if it is shown flat.
    pub fn flat_size(&self) -> Option<[u32; 2]> {
        match self {
            Self::Picture(image) | Self::Field(image) => Some([image.desc().width, image.desc().height]),
            Self::Numbers { content: Content::Pictures { size, .. }, .. } => Some(*size),
            _ => None,
        }
    }
}
