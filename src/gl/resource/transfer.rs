//! Copies between resources and the host.

use std::ffi::c_void;
use std::sync::Arc;

use super::pixel_store::{self, Pixels};
use crate::bridge::{PIECE_BYTES, Subresource, Visit};
use crate::cuda::{self, Direction};
use crate::error::Result;
use crate::gl::backend::GlBackend;
use crate::gl::device::{GlContext, Name};

/// Room on the host for a piece.
pub(crate) struct Scratch {
    _pinned: Option<cuda::Owned<*mut c_void>>,
    /// Words, since OpenGL wants each channel aligned.
    words: Vec<u32>,
}

/// # Safety
/// The context is current, the piece's resource has been checked, and `host` is as large as the piece.
unsafe fn copy(
    api: &Arc<GlContext>,
    direction: Direction,
    piece: Subresource<'_, GlBackend>,
    host: &mut [u8],
) -> Result<()> {
    // SAFETY: the caller has made the context current and checked the piece, and `host` holds all of it.
    unsafe {
        match (piece, direction) {
            (Subresource::Image(image, region), _) => {
                let pixels = Pixels { buffer: 0, start: host.as_mut_ptr().cast(), row_length: 0 };
                pixel_store::copy_image(api, direction, image, &region, pixels)?;
            }
            // NVIDIA's driver would keep a copy of all of a buffer that is read directly.
            (Subresource::Buffer(buffer, start, size), Direction::Out) => {
                let copy = Name::create(api, |name| (api.CreateBuffers)(1, name), api.DeleteBuffers);
                (api.NamedBufferStorage)(
                    copy.raw,
                    size as isize,
                    std::ptr::null(),
                    glow::CLIENT_STORAGE_BIT | glow::MAP_READ_BIT,
                );
                (api.CopyNamedBufferSubData)(buffer.name.raw, copy.raw, start as isize, 0, size as isize);
                (api.GetNamedBufferSubData)(copy.raw, 0, size as isize, host.as_mut_ptr().cast())
            }
            // Immutable storage may take no writes from the host, and always takes copies.
            (Subresource::Buffer(buffer, start, size), Direction::In) => {
                let source = Name::create(api, |name| (api.CreateBuffers)(1, name), api.DeleteBuffers);
                (api.NamedBufferStorage)(source.raw, size as isize, host.as_ptr().cast(), 0);
                (api.CopyNamedBufferSubData)(source.raw, buffer.name.raw, 0, start as isize, size as isize);
            }
        }
    }
    Ok(())
}

impl GlBackend {
    /// Has `visit` fill each piece of a part that goes in, or take each of one that comes out.
    pub(crate) fn transfer(
        &mut self,
        direction: Direction,
        part: Subresource<'_, Self>,
        visit: Visit<'_, Self>,
    ) -> Result<()> {
        self.queue.begin_call()?;
        match part {
            Subresource::Image(image, _) => image.check()?,
            Subresource::Buffer(buffer, ..) => buffer.check()?,
        }
        self.order_shader_stores();
        let api = &self.queue.api;
        let staged = self.link.as_ref().ok().filter(|link| !link.shares_memory);
        let scratch = self.scratch.get_or_insert_with(|| {
            let mut words = vec![0; PIECE_BYTES / 4];
            // SAFETY: the words never move, and are unpinned before they are freed.
            let _pinned = staged.and_then(|link| unsafe { link.context.pin(words.as_mut_ptr().cast(), PIECE_BYTES) });
            Scratch { _pinned, words }
        });
        if direction == Direction::Out {
            // A read would wait with no time limit.
            self.queue.wait_for_gl()?;
        }
        let mut offset = 0;
        for piece in part.pieces() {
            let host = &mut bytemuck::cast_slice_mut(&mut scratch.words)[..piece.bytes()];
            if direction == Direction::In {
                visit(piece, offset, host)?;
            }
            // SAFETY: the context is current, and the resource was checked above.
            let copied = unsafe { copy(api, direction, piece, host) };
            self.queue.check_not_reset().and(copied)?;
            if direction == Direction::Out {
                visit(piece, offset, host)?;
            }
            offset += host.len();
        }
        Ok(())
    }
}
