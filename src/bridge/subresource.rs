//! A region of an image or a range of a buffer, and the pieces in which it travels through the host.

use std::ops::Range;

use bytemuck::Pod;

use super::{Api, Backend, Bridge, Buffer, BufferRef, Image, ImageRef};
use crate::Region;
use crate::error::{Result, ensure};

/// The largest piece. A large copy goes in several, so that it needs little host memory.
pub(crate) const PIECE_BYTES: usize = 8 << 20;

/// Gets a piece of a subresource, the piece's offset in bytes within it, and the piece's bytes on the host.
pub(crate) type Visit<'a, B> = &'a mut dyn FnMut(Subresource<'_, B>, usize, &mut [u8]) -> Result<()>;

/// A part of a resource that has been checked to lie within it.
pub enum Subresource<'a, B: Backend> {
    Image(&'a ImageRef<B>, Region),
    /// An offset and a size in bytes.
    Buffer(&'a BufferRef<B>, u64, usize),
}

impl<B: Backend> Clone for Subresource<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Subresource<'_, B> {}

impl<B: Backend> Subresource<'_, B> {
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Image(image, region) => region.bytes(B::image_desc(image).format),
            Self::Buffer(_, _, size) => *size,
        }
    }

    /// Cuts it into pieces, in the order of memory.
    pub(crate) fn pieces(self) -> Vec<Self> {
        match self {
            Self::Image(image, region) => {
                region.split(B::image_desc(image).format, PIECE_BYTES).map(|piece| Self::Image(image, piece)).collect()
            }
            Self::Buffer(buffer, start, size) => (0..size)
                .step_by(PIECE_BYTES)
                .map(|at| Self::Buffer(buffer, start + at as u64, PIECE_BYTES.min(size - at)))
                .collect(),
        }
    }
}

impl<A: Api> Image<A> {
    pub(super) fn subresource(&self, gpu: &Bridge<A>, region: Region) -> Result<Subresource<'_, A::Backend>> {
        self.check_at_rest(gpu)?;
        self.desc().check_region(&region)?;
        Ok(Subresource::Image(&self.inner, region))
    }
}

impl<T: Pod, A: Api> Buffer<T, A> {
    pub(super) fn subresource(&self, gpu: &Bridge<A>, range: Range<usize>) -> Result<Subresource<'_, A::Backend>> {
        self.check_at_rest(gpu)?;
        ensure!(range.start <= range.end && range.end <= self.len(), OutOfBounds,
            "elements {range:?} are not all in the buffer"; "keep within 0..{}", self.len());
        Ok(Subresource::Buffer(&self.inner, (range.start * size_of::<T>()) as u64, range.len() * size_of::<T>()))
    }
}
