//! Making textures and buffers.

use std::ptr::null;
use std::sync::Arc;

use bytemuck::Pod;

use super::{CudaSide, RawBuffer, RawImage, pixel_store, storage};
use crate::bridge::{Backend, BufferRef, ImageRef, Tracked};
use crate::cuda::driver::cu_get;
use crate::error::{Result, ensure, error};
use crate::gl::backend::GlBackend;
use crate::gl::device::{GlContext, Name, get};
use crate::gl::external::memory::MemoryObjects;
use crate::gl::{Bridge, Buffer, Image};
use crate::{ImageDesc, Packing, Shape};

/// Checks an image against the context's limits, and returns its internal format.
fn check_support(api: &GlContext, desc: &ImageDesc) -> Result<u32> {
    let ImageDesc { format, shape, width, height, depth, .. } = *desc;
    desc.check()?;
    let supported = |&internal: &u32| {
        // SAFETY: the context is current, and each query gives one integer.
        get(|value| unsafe {
            (api.GetInternalformativ)(storage::target(shape), internal, glow::INTERNALFORMAT_SUPPORTED, 1, value)
        }) != 0
    };
    let internal = format.to_gl().filter(supported).ok_or_else(|| {
        error!(UnsupportedFormat, "OpenGL on {} has no {shape:?} images in {format:?}", api.renderer;
            "use Format::Rgba8Unorm, Rgba8Srgb or Rgba16Float, which every context has")
    })?;
    let limits = match shape {
        Shape::D3 => [glow::MAX_3D_TEXTURE_SIZE; 2],
        Shape::Cube | Shape::LayeredCube => [glow::MAX_CUBE_MAP_TEXTURE_SIZE, glow::MAX_ARRAY_TEXTURE_LAYERS],
        _ => [glow::MAX_TEXTURE_SIZE, glow::MAX_ARRAY_TEXTURE_LAYERS],
    };
    // SAFETY: the context is current, and each of these queries writes one integer.
    let [side, layers] = limits.map(|limit| get(|value| unsafe { (api.GetIntegerv)(limit, value) }) as u32);
    ensure!(width.max(height) <= side && depth <= layers, InvalidSize,
        "an image of {width} × {height} × {depth} is too large for {}", api.renderer;
        "stay within {side} × {side} × {layers}");
    Ok(internal)
}

/// Makes a texture that has been checked, in a memory object or in storage of OpenGL's own. The context must be
/// current.
pub(crate) fn texture(
    api: &Arc<GlContext>,
    desc: &ImageDesc,
    internal: u32,
    memory: Option<(&MemoryObjects, &Name)>,
) -> Result<Name> {
    let [width, height, depth] = storage::in_gl(desc.shape, desc.extent(0)).map(u32::cast_signed);
    let levels = desc.levels as i32;
    let memory = memory.map(|(objects, memory)| (&objects.functions, memory.raw));
    // SAFETY: the format, target and size suit each other, and any memory was allocated for just such an image.
    unsafe {
        let texture =
            Name::create(api, |name| (api.CreateTextures)(storage::target(desc.shape), 1, name), api.DeleteTextures);
        let name = texture.raw;
        match (desc.shape, memory) {
            (Shape::D1, None) => (api.TextureStorage1D)(name, levels, internal, width),
            (Shape::D1, Some((gl, memory))) => (gl.TextureStorageMem1DEXT)(name, levels, internal, width, memory, 0),
            (Shape::D2 | Shape::Layered1D | Shape::Cube, None) => {
                (api.TextureStorage2D)(name, levels, internal, width, height)
            }
            (Shape::D2 | Shape::Layered1D | Shape::Cube, Some((gl, memory))) => {
                (gl.TextureStorageMem2DEXT)(name, levels, internal, width, height, memory, 0)
            }
            (_, None) => (api.TextureStorage3D)(name, levels, internal, width, height, depth),
            (_, Some((gl, memory))) => {
                (gl.TextureStorageMem3DEXT)(name, levels, internal, width, height, depth, memory, 0)
            }
        }
        ensure!(name != 0 && storage::parameter(api, name, glow::TEXTURE_IMMUTABLE_FORMAT) != 0, OutOfMemory,
            "OpenGL did not allocate {desc:?}"; "drop resources that are not in use, or ask for less");
        // With the usual linear filter, a shader would read an integer texture as zero.
        if desc.format.is_integer() {
            (api.TextureParameteri)(name, glow::TEXTURE_MIN_FILTER, glow::NEAREST_MIPMAP_NEAREST as i32);
            (api.TextureParameteri)(name, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
        }
        Ok(texture)
    }
}

impl Bridge {
    /// Makes a texture, filled with zero bytes.
    pub fn image(&mut self, desc: ImageDesc) -> Result<Image> {
        Image::new(self, desc)
    }

    /// Makes a buffer of `len` elements, filled with zero bytes.
    pub fn buffer<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len)
    }
}

impl GlBackend {
    /// The memory objects, if new resources are shared through them.
    fn for_new_resources(&self) -> Option<&MemoryObjects> {
        self.link.as_ref().ok().filter(|link| link.shares_memory).and_then(|_| self.memory_objects().ok())
    }

    /// OpenGL may accept any size, and fail only when the object is used.
    fn check_size(&self, bytes: u64) -> Result<()> {
        let most = match self.link() {
            // SAFETY: the call only writes its result.
            Ok(link) => unsafe { cu_get!(cuDeviceTotalMem_v2(link.context.stream().context().cu_device())) }?,
            Err(_) => isize::MAX as usize,
        };
        ensure!(bytes <= most as u64, InvalidSize, "{bytes} bytes are more than the GPU has";
            "stay under {most} bytes");
        Ok(())
    }

    /// Makes a texture, and fills it with zeros unless it is compressed.
    pub(crate) fn create_texture(&mut self, desc: &ImageDesc) -> Result<ImageRef<Self>> {
        self.queue.begin_call()?;
        let api = self.queue.api.clone();
        let target = storage::target(desc.shape);
        let internal = check_support(&api, desc)?;
        self.check_size(desc.bytes())?;
        let image = self.allocate(|backend| {
            let Some(objects) = backend.for_new_resources() else {
                return backend.wrap_image(texture(&api, desc, internal, None)?, target, *desc);
            };
            let (exported, allocation) = objects.allocator.image(desc)?;
            let memory = objects.import(allocation);
            let name = texture(&api, desc, internal, Some((objects, &memory)))?;
            let side = CudaSide::Memory(memory, exported.into());
            Ok(Tracked::new(&backend.queue, RawImage { side, name, target, desc: *desc }))
        })?;
        if desc.format.packing() != Packing::Block {
            let (layout, kind) = pixel_store::format_and_type(desc.format);
            for level in 0..desc.levels {
                // SAFETY: the texture has this level, and null stands for zero.
                unsafe { (api.ClearTexImage)(image.name.raw, level as i32, layout, kind, null()) };
            }
        }
        Ok(image)
    }

    /// Makes a buffer, and fills it with zeros.
    pub(crate) fn create_buffer_object(&mut self, size: u64) -> Result<BufferRef<Self>> {
        self.queue.begin_call()?;
        self.check_size(size)?;
        let api = self.queue.api.clone();
        // SAFETY: the context is current, the size has been checked, and any memory object holds that much.
        self.allocate(|backend| unsafe {
            let name = Name::create(&api, |name| (api.CreateBuffers)(1, name), api.DeleteBuffers);
            let side = match backend.for_new_resources() {
                Some(objects) => {
                    let (exported, allocation) = objects.allocator.buffer(size)?;
                    let memory = objects.import(allocation);
                    (objects.functions.NamedBufferStorageMemEXT)(name.raw, size as isize, memory.raw, 0);
                    Some(CudaSide::Memory(memory, exported.into()))
                }
                None => {
                    (api.NamedBufferStorage)(name.raw, size as isize, null(), glow::DYNAMIC_STORAGE_BIT);
                    None
                }
            };
            ensure!(storage::of_buffer(&api, name.raw).ok() == Some(size), OutOfMemory,
                "OpenGL did not allocate {size} bytes"; "drop resources that are not in use, or ask for less");
            (api.ClearNamedBufferData)(name.raw, glow::R8UI, glow::RED_INTEGER, glow::UNSIGNED_BYTE, null());
            match side {
                Some(side) => Ok(Tracked::new(&backend.queue, RawBuffer { side, name, size, storage: size })),
                None => backend.wrap_buffer(name, size, size),
            }
        })
    }
}
