//! Copies between resources and the host.

use std::ffi::c_void;
use std::sync::Arc;

use super::{RawImage, create, storage};
use crate::bridge::api::Visit;
use crate::bridge::subresource::{PIECE_BYTES, Subresource};
use crate::cuda::Direction;
use crate::error::Result;
use crate::gl::Bridge;
use crate::gl::device::{GlContext, Name, get};
use crate::{Format, ImageDesc, Numeric, Packing, Region, Shape, cuda};

/// Room on the host for a piece.
pub(crate) struct Scratch {
    _pinned: Option<cuda::Owned<*mut c_void>>,
    /// Words, since OpenGL wants each channel aligned.
    words: Vec<u32>,
}

/// The pixel format and type with which OpenGL moves a format's bytes unchanged.
pub(crate) fn pixels(format: Format) -> (u32, u32) {
    let layouts = match format.is_integer() {
        true => [glow::RED_INTEGER, glow::RG_INTEGER, glow::RGBA_INTEGER],
        false => [glow::RED, glow::RG, glow::RGBA],
    };
    let kinds = match format.numeric() {
        _ if format.packing() == Packing::Packed => [glow::UNSIGNED_INT_2_10_10_10_REV; 3],
        Numeric::Float => [glow::NONE, glow::HALF_FLOAT, glow::FLOAT],
        Numeric::Snorm | Numeric::Sint => [glow::BYTE, glow::SHORT, glow::INT],
        _ => [glow::UNSIGNED_BYTE, glow::UNSIGNED_SHORT, glow::UNSIGNED_INT],
    };
    let layout = if format.packing() == Packing::Depth {
        glow::DEPTH_COMPONENT
    } else {
        layouts[format.channels() as usize / 2]
    };
    (layout, kinds[(format.block_bytes() / format.channels() / 2).min(2) as usize])
}

/// Each setting of the pixel store, for unpacking and for packing, and its value for tight rows.
const STORE: [([u32; 2], i32); 11] = [
    ([glow::UNPACK_ALIGNMENT, glow::PACK_ALIGNMENT], 1),
    ([glow::UNPACK_ROW_LENGTH, glow::PACK_ROW_LENGTH], 0),
    ([glow::UNPACK_IMAGE_HEIGHT, glow::PACK_IMAGE_HEIGHT], 0),
    ([glow::UNPACK_SKIP_PIXELS, glow::PACK_SKIP_PIXELS], 0),
    ([glow::UNPACK_SKIP_ROWS, glow::PACK_SKIP_ROWS], 0),
    ([glow::UNPACK_SKIP_IMAGES, glow::PACK_SKIP_IMAGES], 0),
    ([glow::UNPACK_SWAP_BYTES, glow::PACK_SWAP_BYTES], 0),
    ([glow::UNPACK_COMPRESSED_BLOCK_WIDTH, glow::PACK_COMPRESSED_BLOCK_WIDTH], 0),
    ([glow::UNPACK_COMPRESSED_BLOCK_HEIGHT, glow::PACK_COMPRESSED_BLOCK_HEIGHT], 0),
    ([glow::UNPACK_COMPRESSED_BLOCK_DEPTH, glow::PACK_COMPRESSED_BLOCK_DEPTH], 0),
    ([glow::UNPACK_COMPRESSED_BLOCK_SIZE, glow::PACK_COMPRESSED_BLOCK_SIZE], 0),
];

/// Runs `work` with a pixel store for tight rows in host memory, and puts the user's back.
///
/// # Safety
/// The context is current.
unsafe fn with_packed_pixel_store(api: &GlContext, direction: Direction, work: impl FnOnce()) {
    let way = usize::from(direction == Direction::Out);
    let target = [glow::PIXEL_UNPACK_BUFFER, glow::PIXEL_PACK_BUFFER][way];
    // SAFETY: promised by the caller. Each setting is one integer.
    unsafe {
        let ask = |what| get(|value| (api.GetIntegerv)(what, value));
        let set = |buffer: i32, values: [i32; STORE.len()]| {
            (api.BindBuffer)(target, buffer as u32);
            STORE.iter().zip(values).for_each(|((names, _), value)| (api.PixelStorei)(names[way], value));
        };
        let buffer = ask([glow::PIXEL_UNPACK_BUFFER_BINDING, glow::PIXEL_PACK_BUFFER_BINDING][way]);
        let values = STORE.map(|(names, _)| ask(names[way]));
        set(0, STORE.map(|(_, tight)| tight));
        work();
        set(buffer, values);
    }
}

/// # Safety
/// The context is current, the region is within the texture, and `host` is as large.
unsafe fn copy_texture(
    api: &GlContext,
    direction: Direction,
    name: u32,
    desc: &ImageDesc,
    region: &Region,
    host: &mut [u8],
) {
    let [[x, y, z], [width, height, depth]] =
        [region.origin, region.extent].map(|at| storage::in_gl(desc.shape, at).map(u32::cast_signed));
    let (level, size, host) = (region.level as i32, host.len() as i32, host.as_mut_ptr().cast());
    let ((layout, kind), internal) = (pixels(desc.format), desc.format.to_gl().unwrap_or_default());
    // SAFETY: promised by the caller.
    unsafe {
        with_packed_pixel_store(api, direction, || {
            match (direction, desc.format.packing() == Packing::Block, desc.shape) {
                (Direction::Out, true, _) => {
                    (api.GetCompressedTextureSubImage)(name, level, x, y, z, width, height, depth, size, host)
                }
                (Direction::Out, false, _) => {
                    (api.GetTextureSubImage)(name, level, x, y, z, width, height, depth, layout, kind, size, host)
                }
                (_, true, Shape::D2) => {
                    (api.CompressedTextureSubImage2D)(name, level, x, y, width, height, internal, size, host)
                }
                (_, true, _) => {
                    (api.CompressedTextureSubImage3D)(name, level, x, y, z, width, height, depth, internal, size, host)
                }
                (_, _, Shape::D1) => (api.TextureSubImage1D)(name, level, x, width, layout, kind, host),
                (_, _, Shape::D2 | Shape::Layered1D) => {
                    (api.TextureSubImage2D)(name, level, x, y, width, height, layout, kind, host)
                }
                _ => (api.TextureSubImage3D)(name, level, x, y, z, width, height, depth, layout, kind, host),
            }
        })
    }
}

/// The host cannot reach a renderbuffer without a framebuffer, so its texels go by way of a texture.
///
/// # Safety
/// As for `copy_texture`.
unsafe fn copy_renderbuffer(
    api: &Arc<GlContext>,
    direction: Direction,
    image: &RawImage,
    region: &Region,
    host: &mut [u8],
) -> Result<()> {
    let desc = ImageDesc::new(image.desc.format, region.extent[0], region.extent[1]);
    let texture = create::texture(api, &desc, desc.format.to_gl().unwrap_or_default(), None)?;
    let ([x, y, _], [width, height, _]) = (region.origin.map(u32::cast_signed), region.extent.map(u32::cast_signed));
    let (name, from, to) = (image.name.raw, glow::RENDERBUFFER, glow::TEXTURE_2D);
    // SAFETY: promised by the caller, and the texture has the region's size and the renderbuffer's format.
    unsafe {
        if direction == Direction::Out {
            (api.CopyImageSubData)(name, from, 0, x, y, 0, texture.raw, to, 0, 0, 0, 0, width, height, 1);
        }
        copy_texture(api, direction, texture.raw, &desc, &desc.region(0), host);
        if direction == Direction::In {
            (api.CopyImageSubData)(texture.raw, to, 0, 0, 0, 0, name, from, 0, x, y, 0, width, height, 1);
        }
    }
    Ok(())
}

/// # Safety
/// The context is current, the piece's resource has been checked, and `host` is as large as the piece.
unsafe fn copy(
    api: &Arc<GlContext>,
    direction: Direction,
    piece: Subresource<'_, Bridge>,
    host: &mut [u8],
) -> Result<()> {
    // SAFETY: promised by the caller.
    unsafe {
        match (piece, direction) {
            (Subresource::Image(image, region), _) if image.target == glow::RENDERBUFFER => {
                copy_renderbuffer(api, direction, image, &region, host)?
            }
            (Subresource::Image(image, region), _) => {
                copy_texture(api, direction, image.name.raw, &image.desc, &region, host)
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

impl Bridge {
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
        let (api, staged) = (&self.queue.api, self.link.as_ref().ok().filter(|link| !link.shares_memory));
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
