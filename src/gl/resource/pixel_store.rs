//! Moving a region's texels between an image and host memory or a pixel buffer.

use std::ffi::c_void;
use std::sync::Arc;

use super::{RawImage, create, storage};
use crate::cuda::Direction;
use crate::error::Result;
use crate::gl::device::{GlContext, get};
use crate::{Format, ImageDesc, Numeric, Packing, Region, Shape};

/// Where the texels are, outside the image.
#[derive(Clone, Copy)]
pub(super) struct Pixels {
    /// The name of a pixel buffer, or 0 for host memory.
    pub buffer: u32,
    /// The address on the host, or the offset in that buffer.
    pub start: *mut c_void,
    /// Texels from one row to the next, or 0 for no gaps.
    pub row_length: u32,
}

/// The pixel format and type with which OpenGL moves a format's bytes unchanged.
pub(crate) fn format_and_type(format: Format) -> (u32, u32) {
    if format == Format::Rg11b10Float {
        return (glow::RGB, glow::UNSIGNED_INT_10F_11F_11F_REV);
    }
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

/// Each setting of the pixel store: its name for unpacking, its name for packing, and the value that a copy needs.
fn settings(format: Format, row_length: u32) -> [(u32, u32, i32); 11] {
    // Without these, OpenGL ignores the row length of a compressed format.
    let has_padded_blocks = format.packing() == Packing::Block && row_length != 0;
    let of_blocks = |value: u32| if has_padded_blocks { value as i32 } else { 0 };
    [
        (glow::UNPACK_ALIGNMENT, glow::PACK_ALIGNMENT, 1),
        (glow::UNPACK_ROW_LENGTH, glow::PACK_ROW_LENGTH, row_length as i32),
        (glow::UNPACK_IMAGE_HEIGHT, glow::PACK_IMAGE_HEIGHT, 0),
        (glow::UNPACK_SKIP_PIXELS, glow::PACK_SKIP_PIXELS, 0),
        (glow::UNPACK_SKIP_ROWS, glow::PACK_SKIP_ROWS, 0),
        (glow::UNPACK_SKIP_IMAGES, glow::PACK_SKIP_IMAGES, 0),
        (glow::UNPACK_SWAP_BYTES, glow::PACK_SWAP_BYTES, 0),
        (glow::UNPACK_COMPRESSED_BLOCK_WIDTH, glow::PACK_COMPRESSED_BLOCK_WIDTH, of_blocks(format.block_side())),
        (glow::UNPACK_COMPRESSED_BLOCK_HEIGHT, glow::PACK_COMPRESSED_BLOCK_HEIGHT, of_blocks(format.block_side())),
        (glow::UNPACK_COMPRESSED_BLOCK_DEPTH, glow::PACK_COMPRESSED_BLOCK_DEPTH, of_blocks(1)),
        (glow::UNPACK_COMPRESSED_BLOCK_SIZE, glow::PACK_COMPRESSED_BLOCK_SIZE, of_blocks(format.block_bytes())),
    ]
}

/// Runs `work` with the pixel store and pixel buffer that a copy needs, and puts the user's back.
///
/// # Safety
/// The context is current.
unsafe fn with_pixel_store(api: &GlContext, direction: Direction, format: Format, pixels: Pixels, work: impl FnOnce()) {
    let (target, binding) = match direction {
        Direction::In => (glow::PIXEL_UNPACK_BUFFER, glow::PIXEL_UNPACK_BUFFER_BINDING),
        Direction::Out => (glow::PIXEL_PACK_BUFFER, glow::PIXEL_PACK_BUFFER_BINDING),
    };
    let wanted = settings(format, pixels.row_length)
        .map(|(unpack, pack, value)| (if direction == Direction::In { unpack } else { pack }, value));
    // SAFETY: the caller has made the context current, and each setting is one integer.
    unsafe {
        let ask = |name| get(|value| (api.GetIntegerv)(name, value));
        let set = |buffer, values: &[(u32, i32)]| {
            (api.BindBuffer)(target, buffer);
            for &(name, value) in values {
                (api.PixelStorei)(name, value);
            }
        };
        let users_buffer = ask(binding) as u32;
        let users_values = wanted.map(|(name, _)| (name, ask(name)));
        set(pixels.buffer, &wanted);
        work();
        set(users_buffer, &users_values);
    }
}

/// # Safety
/// The context is current, the region is within the texture and under 2 GiB, and `pixels` has room for its rows.
unsafe fn copy_texture(
    api: &GlContext,
    direction: Direction,
    name: u32,
    desc: &ImageDesc,
    region: &Region,
    pixels: Pixels,
) {
    let [x, y, z] = storage::in_gl(desc.shape, region.origin).map(u32::cast_signed);
    let [width, height, depth] = storage::in_gl(desc.shape, region.extent).map(u32::cast_signed);
    let level = region.level as i32;
    let data = pixels.start;
    let size = region.bytes(desc.format) as i32;
    // A pixel buffer's bounds have been checked, gaps and all.
    let room = if pixels.buffer == 0 { size } else { i32::MAX };
    let (layout, kind) = format_and_type(desc.format);
    let internal = desc.format.to_gl().unwrap_or_default();
    let is_compressed = desc.format.packing() == Packing::Block;
    // SAFETY: the caller vouches for the context, the region and the pixels.
    unsafe {
        with_pixel_store(api, direction, desc.format, pixels, || match (direction, is_compressed, desc.shape) {
            (Direction::Out, true, _) => {
                (api.GetCompressedTextureSubImage)(name, level, x, y, z, width, height, depth, room, data)
            }
            (Direction::Out, false, _) => {
                (api.GetTextureSubImage)(name, level, x, y, z, width, height, depth, layout, kind, room, data)
            }
            (Direction::In, true, Shape::D2) => {
                (api.CompressedTextureSubImage2D)(name, level, x, y, width, height, internal, size, data)
            }
            (Direction::In, true, _) => {
                (api.CompressedTextureSubImage3D)(name, level, x, y, z, width, height, depth, internal, size, data)
            }
            (Direction::In, false, Shape::D1) => (api.TextureSubImage1D)(name, level, x, width, layout, kind, data),
            (Direction::In, false, Shape::D2 | Shape::Layered1D) => {
                (api.TextureSubImage2D)(name, level, x, y, width, height, layout, kind, data)
            }
            (Direction::In, false, _) => {
                (api.TextureSubImage3D)(name, level, x, y, z, width, height, depth, layout, kind, data)
            }
        });
    }
}

/// Copies between a region of a texture or renderbuffer and pixels.
///
/// # Safety
/// The context is current, the region is within the image and under 2 GiB, and `pixels` has room for its rows.
pub(super) unsafe fn copy_image(
    api: &Arc<GlContext>,
    direction: Direction,
    image: &RawImage,
    region: &Region,
    pixels: Pixels,
) -> Result<()> {
    let name = image.name.raw;
    if image.target != glow::RENDERBUFFER {
        // SAFETY: this function has the same contract.
        unsafe { copy_texture(api, direction, name, &image.desc, region, pixels) };
        return Ok(());
    }
    // Reaching a renderbuffer takes a framebuffer, so its texels go by way of a texture.
    let desc = ImageDesc::new(image.desc.format, region.extent[0], region.extent[1]);
    let texture = create::texture(api, &desc, desc.format.to_gl().unwrap_or_default(), None)?;
    let [x, y, _] = region.origin.map(u32::cast_signed);
    let [width, height, _] = region.extent.map(u32::cast_signed);
    let copy = api.CopyImageSubData;
    // SAFETY: the caller vouches for the region and the pixels. The texture has the region's size and format.
    unsafe {
        if direction == Direction::Out {
            copy(name, glow::RENDERBUFFER, 0, x, y, 0, texture.raw, glow::TEXTURE_2D, 0, 0, 0, 0, width, height, 1);
        }
        copy_texture(api, direction, texture.raw, &desc, &desc.region(0), pixels);
        if direction == Direction::In {
            copy(texture.raw, glow::TEXTURE_2D, 0, 0, 0, 0, name, glow::RENDERBUFFER, 0, x, y, 0, width, height, 1);
        }
    }
    Ok(())
}
