//! Copies between a buffer and an image.

use super::pixel_store::{self, Pixels};
use crate::bridge::BufferImageCopy;
use crate::error::Result;
use crate::gl::backend::GlBackend;

/// OpenGL counts a copy's bytes in 32 bits, so a larger one goes in pieces.
const MOST_BYTES: usize = 1 << 30;

impl GlBackend {
    /// Copies with the buffer bound as a pixel buffer, which needs no switch to CUDA.
    pub(crate) fn copy_through_pixel_buffer(&self, copy: &BufferImageCopy<'_, Self>) -> Result<()> {
        let &BufferImageCopy { direction, buffer, mut offset, pitch, image, region } = copy;
        self.queue.begin_call()?;
        image.check()?;
        buffer.check()?;
        self.order_shader_stores();
        let format = image.desc.format;
        for piece in region.split(format, MOST_BYTES) {
            let start = std::ptr::without_provenance_mut(offset);
            let pixels = Pixels { buffer: buffer.name.raw, start, row_length: copy.row_length() };
            // SAFETY: the context is current, and the copy has been checked against both resources.
            unsafe { pixel_store::copy_image(&self.queue.api, direction, image, &piece, pixels) }?;
            let footprint = piece.footprint(format);
            offset += footprint.rows * footprint.slices * pitch;
        }
        self.queue.check_not_reset()
    }
}
