//! What OpenGL says that an object's storage is. The context must be current for all of these.

use super::{CudaSide, RawBuffer, RawImage};
use crate::error::{Result, ensure, error};
use crate::gl::device::{GlContext, get};
use crate::{Format, ImageDesc, Shape};

pub(crate) fn target(shape: Shape) -> u32 {
    match shape {
        Shape::D1 => glow::TEXTURE_1D,
        Shape::D2 => glow::TEXTURE_2D,
        Shape::D3 => glow::TEXTURE_3D,
        Shape::Layered1D => glow::TEXTURE_1D_ARRAY,
        Shape::Layered2D => glow::TEXTURE_2D_ARRAY,
        Shape::Cube => glow::TEXTURE_CUBE_MAP,
        Shape::LayeredCube => glow::TEXTURE_CUBE_MAP_ARRAY,
    }
}

fn check_name(what: &str, name: u32, exists: unsafe extern "system" fn(u32) -> u8) -> Result<()> {
    ensure!(name != 0, InvalidName, "0 is not the name of a {what}";
        "pass the name that OpenGL gave when it made the {what}");
    // SAFETY: these calls take any name.
    ensure!(unsafe { exists(name) } != 0, InvalidName, "{what} {name} does not exist in this context";
        "it has been deleted, has never been bound, or is another kind of object; delete a {what} only after \
         its last use");
    Ok(())
}

/// An internal format, with the bits of its first channel for one that has no size in its name.
fn format(what: &str, name: u32, internal: u32, bits: u32) -> Result<Format> {
    let sized = match (internal, bits) {
        (glow::RED, 8) => glow::R8,
        (glow::RG, 8) => glow::RG8,
        (glow::RGBA, 8) => glow::RGBA8,
        (glow::SRGB_ALPHA, 8) => glow::SRGB8_ALPHA8,
        _ => internal,
    };
    Format::ALL.iter().copied().find(|format| format.to_gl() == Some(sized)).ok_or_else(|| {
        let three = "is RGB, and CUDA arrays have 1, 2 or 4 channels";
        let depth = "has stencil or 24-bit depth, which CUDA arrays lack";
        let (why, nearest) = match internal {
            glow::RGB | glow::RGB8 | glow::RGB565 => (three, "GL_RGBA8"),
            glow::SRGB | glow::SRGB8 => (three, "GL_SRGB8_ALPHA8"),
            glow::RGB16 | glow::RGB16F | glow::R11F_G11F_B10F | glow::RGB9_E5 => (three, "GL_RGBA16F"),
            glow::RGB32F => (three, "GL_RGBA32F"),
            glow::RGB8UI | glow::RGB16UI | glow::RGB32UI => (three, "GL_RGBA32UI"),
            glow::RGB8I | glow::RGB16I | glow::RGB32I => (three, "GL_RGBA32I"),
            glow::DEPTH_COMPONENT
            | glow::DEPTH_COMPONENT24
            | glow::DEPTH_STENCIL
            | glow::DEPTH24_STENCIL8
            | glow::DEPTH32F_STENCIL8 => (depth, "GL_DEPTH_COMPONENT32F, in an image that the bridge makes"),
            _ => ("has a layout that CUDA arrays lack", "GL_RGBA8 or GL_RGBA16F"),
        };
        error!(UnsupportedFormat, "{what} {name} (format {internal:#06X}) {why}"; "use {nearest}")
    })
}

fn check_image(what: &str, name: u32, width: u32, samples: u32) -> Result<()> {
    ensure!(width > 0, InvalidName, "{what} {name} has no storage"; "allocate its level 0 before adopting it");
    ensure!(samples == 0, UnsupportedFormat,
        "{what} {name} is multisampled ({samples} samples), and CUDA has no such arrays";
        "resolve it into a {what} with one sample, and adopt that");
    Ok(())
}

/// A texture's target, and its levels for as far as they form a chain.
pub(crate) fn of_texture(api: &GlContext, name: u32) -> Result<(u32, ImageDesc)> {
    check_name("texture", name, api.IsTexture)?;
    let ask = |level: u32, what| {
        // SAFETY: the texture exists, and is asked only about levels that its target can have.
        get(|value| unsafe { (api.GetTextureLevelParameteriv)(name, level as i32, what, value) }) as u32
    };
    let size = |level| [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT, glow::TEXTURE_DEPTH].map(|what| ask(level, what));
    let [width, height, depth] = size(0);
    let internal = ask(0, glow::TEXTURE_INTERNAL_FORMAT);
    ensure!(ask(0, glow::TEXTURE_BUFFER_DATA_STORE_BINDING) == 0, UnsupportedFormat,
        "texture {name} is a buffer texture"; "adopt its buffer");
    check_image("texture", name, width, ask(0, glow::TEXTURE_SAMPLES))?;
    let format = format("texture", name, internal, ask(0, glow::TEXTURE_RED_SIZE))?;
    let target = parameter(api, name, glow::TEXTURE_TARGET);
    let shape = Shape::ALL.iter().copied().find(|&shape| self::target(shape) == target).unwrap_or(Shape::D2);
    let (height, depth) = match shape {
        Shape::Layered1D => (1, height),
        Shape::Cube => (height, 6),
        _ => (height, depth),
    };
    let desc = ImageDesc { format, shape, width, height, depth, levels: 1 };
    let follows = |&level: &u32| {
        let found = size(level);
        let expected = in_gl(shape, desc.extent(level));
        found[..2] == expected[..2]
            && (shape == Shape::Cube || found[2] == expected[2])
            && ask(level, glow::TEXTURE_INTERNAL_FORMAT) == internal
    };
    let most = if target == glow::TEXTURE_RECTANGLE { 1 } else { desc.mipmapped().levels };
    Ok((target, desc.with_levels(1 + (1..most).take_while(follows).count() as u32)))
}

/// A parameter of a texture that has storage.
pub(crate) fn parameter(api: &GlContext, name: u32, what: u32) -> u32 {
    // SAFETY: each parameter that is asked for is one integer.
    get(|value| unsafe { (api.GetTextureParameteriv)(name, what, value) }) as u32
}

/// A position or size as OpenGL orders it, with a 1D array's layers as its rows.
pub(crate) fn in_gl(shape: Shape, [x, y, z]: [u32; 3]) -> [u32; 3] {
    if shape == Shape::Layered1D { [x, z, y] } else { [x, y, z] }
}

pub(crate) fn of_renderbuffer(api: &GlContext, name: u32) -> Result<ImageDesc> {
    check_name("renderbuffer", name, api.IsRenderbuffer)?;
    // SAFETY: the renderbuffer exists.
    let ask = |what| get(|value| unsafe { (api.GetNamedRenderbufferParameteriv)(name, what, value) }) as u32;
    let width = ask(glow::RENDERBUFFER_WIDTH);
    let height = ask(glow::RENDERBUFFER_HEIGHT);
    check_image("renderbuffer", name, width, ask(glow::RENDERBUFFER_SAMPLES))?;
    let format =
        format("renderbuffer", name, ask(glow::RENDERBUFFER_INTERNAL_FORMAT), ask(glow::RENDERBUFFER_RED_SIZE))?;
    Ok(ImageDesc::new(format, width, height))
}

/// A buffer's size.
pub(crate) fn of_buffer(api: &GlContext, name: u32) -> Result<u64> {
    check_name("buffer", name, api.IsBuffer)?;
    // SAFETY: the buffer exists.
    let ask = |what| get(|value| unsafe { (api.GetNamedBufferParameteri64v)(name, what, value) }) as u64;
    let size = ask(glow::BUFFER_SIZE);
    ensure!(size > 0, InvalidName, "buffer {name} has no storage"; "allocate it before adopting it");
    let is_persistent = || ask(glow::BUFFER_ACCESS_FLAGS) as u32 & glow::MAP_PERSISTENT_BIT != 0;
    ensure!(ask(glow::BUFFER_MAPPED) == 0 || is_persistent(), InvalidName,
        "buffer {name} is mapped"; "unmap it first");
    Ok(size)
}

const REALLOCATED: &str = "drop it before changing its storage, and adopt it again";

impl RawImage {
    /// Checks that the name still stands for what CUDA has.
    pub(crate) fn check(&self) -> Result<()> {
        let api = &*self.name.api;
        let name = self.name.raw;
        let found = match (self.target, &self.side) {
            (_, CudaSide::Memory(..)) => return check_name("texture", name, api.IsTexture),
            (glow::RENDERBUFFER, _) => (self.target, of_renderbuffer(api, name)?),
            _ => of_texture(api, name)?,
        };
        ensure!(found == (self.target, self.desc), InvalidName,
            "image {name} was reallocated after it was adopted: it was {:?}, and is {:?}", self.desc, found.1;
            "{REALLOCATED}");
        if let (CudaSide::Registered(..), false) = (&self.side, self.target == glow::RENDERBUFFER) {
            ensure!(parameter(api, name, glow::TEXTURE_BASE_LEVEL) == 0, InvalidName,
                "texture {name} has a base level, which CUDA would take for its level 0";
                "set GL_TEXTURE_BASE_LEVEL to 0 first");
        }
        Ok(())
    }
}

impl RawBuffer {
    /// Checks that the name still stands for what CUDA has.
    pub(crate) fn check(&self) -> Result<()> {
        let name = self.name.raw;
        let found = of_buffer(&self.name.api, self.name.raw)?;
        ensure!(found == self.storage, InvalidName,
            "buffer {name} was reallocated after it was adopted: it had {} bytes, and has {found}", self.storage;
            "{REALLOCATED}");
        Ok(())
    }
}
