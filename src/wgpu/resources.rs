//! Images and buffers that are also wgpu's.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use wgpu::hal::api::Vulkan;
use wgpu::hal::{self};
use wgpu::{BufferUsages, Texture, TextureDimension, TextureFormat, TextureUsages};

use super::submitter::{AT_REST, Touched, lost};
use super::{Bridge, Buffer, Image};
use crate::bridge::byte_size;
use crate::error::{Result, ensure};
use crate::vulkan::external::co_owned::CoOwned;
use crate::vulkan::external::owner::ExternalOwner;
use crate::{Format, ImageDesc, Packing, Shape};

impl Format {
    /// The same format in wgpu.
    pub fn to_wgpu(self) -> TextureFormat {
        macro_rules! table {
            ($($same:ident)+; $($own:ident $other:ident,)+) => {
                match self {
                    $(Self::$same => TextureFormat::$same,)+
                    $(Self::$own => TextureFormat::$other,)+
                }
            };
        }
        table! {
            R8Unorm R8Snorm R8Uint R8Sint Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint
            R16Unorm R16Snorm R16Uint R16Sint R16Float Rg16Unorm Rg16Snorm Rg16Uint Rg16Sint Rg16Float
            Rgba16Unorm Rgba16Snorm Rgba16Uint Rgba16Sint Rgba16Float
            R32Uint R32Sint R32Float Rg32Uint Rg32Sint Rg32Float
            Rgba32Uint Rgba32Sint Rgba32Float Bgra8Unorm Rgb10a2Unorm Depth16Unorm Depth32Float;
            Rg11b10Float Rg11b10Ufloat, Depth24Unorm Depth24Plus, Depth24Stencil8 Depth24PlusStencil8,
            Depth32Stencil8 Depth32FloatStencil8, Rgba8Srgb Rgba8UnormSrgb, Bgra8Srgb Bgra8UnormSrgb,
            Bc1Unorm Bc1RgbaUnorm, Bc1Srgb Bc1RgbaUnormSrgb, Bc2Unorm Bc2RgbaUnorm, Bc2Srgb Bc2RgbaUnormSrgb,
            Bc3Unorm Bc3RgbaUnorm, Bc3Srgb Bc3RgbaUnormSrgb, Bc4Unorm Bc4RUnorm, Bc4Snorm Bc4RSnorm,
            Bc5Unorm Bc5RgUnorm, Bc5Snorm Bc5RgSnorm, Bc6hUfloat Bc6hRgbUfloat, Bc6hSfloat Bc6hRgbFloat,
            Bc7Unorm Bc7RgbaUnorm, Bc7Srgb Bc7RgbaUnormSrgb,
        }
    }
}

pub(super) struct TextureOwner {
    /// Absent if wgpu can only sample it, and so never moves it from rest.
    texture: Option<(Texture, Touched)>,
    /// Present if the bridge has made it.
    _co_owned: Option<Arc<CoOwned<vk::Image>>>,
}

impl TextureOwner {
    pub fn adopted(texture: &Texture, touched: &Touched) -> Self {
        Self { texture: Some((texture.clone(), touched.clone())), _co_owned: None }
    }
}

/// The layout in which wgpu keeps a texture that is [`AT_REST`].
pub(super) fn resting_layout(format: Format) -> vk::ImageLayout {
    match format.packing() {
        Packing::Depth => vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        _ => vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
    }
}

impl ExternalOwner for TextureOwner {
    fn before_use(&self) {
        if let Some((texture, touched)) = &self.texture {
            touched.lock().push(texture.clone());
        }
    }

    fn takes_writes(&self) -> bool {
        self.texture.is_some()
    }
}

/// Describes an image to wgpu, which does not check what it is given from outside.
fn describe(device: &wgpu::Device, desc: &ImageDesc, usage: TextureUsages) -> Result<wgpu::TextureDescriptor<'static>> {
    let ImageDesc { format, shape, width, height, depth, levels } = *desc;
    desc.check()?;
    let lacking = format.to_wgpu().required_features() - device.features();
    let limits = device.limits();
    ensure!(lacking.is_empty(), MissingRequirement, "{format:?} needs the wgpu feature {lacking}";
        "ask for it when you make the device");
    ensure!(shape != Shape::Layered1D && (shape != Shape::D1 || levels == 1), UnsupportedFormat,
        "wgpu has no 1D textures with layers or mip levels"; "use a 2D image with a height of 1");
    let (dimension, side, layers) = match shape {
        Shape::D1 => (TextureDimension::D1, limits.max_texture_dimension_1d, 1),
        Shape::D3 => (TextureDimension::D3, limits.max_texture_dimension_3d, limits.max_texture_dimension_3d),
        _ => (TextureDimension::D2, limits.max_texture_dimension_2d, limits.max_texture_array_layers),
    };
    ensure!(width.max(height) <= side && depth <= layers, InvalidSize,
        "an image of {width} × {height} × {depth} is past the wgpu device's limits";
        "stay within {side} × {side} × {layers}; where Adapter::limits allows more, ask for that when you make \
         the device");
    ensure!((width | height).is_multiple_of(format.block_side()), InvalidSize,
        "wgpu has no {format:?} texture of {width} × {height}"; "make both multiples of 4");
    Ok(wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: depth },
        mip_level_count: levels,
        sample_count: 1,
        dimension,
        format: format.to_wgpu(),
        usage: usage | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    })
}

fn allowed(format: Format, usage: vk::ImageUsageFlags) -> TextureUsages {
    use vk::ImageUsageFlags as Usage;
    let mut allowed = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
    allowed.set(TextureUsages::STORAGE_BINDING, usage.contains(Usage::STORAGE) && format.without_srgb() == format);
    allowed.set(
        TextureUsages::RENDER_ATTACHMENT,
        usage.intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT),
    );
    allowed
}

impl Bridge {
    /// Makes an image, filled with zero bytes, and the same image as a texture. Either may outlive the other.
    ///
    /// The texture has `TEXTURE_BINDING` whatever `usage` says. With no other usage, a launch is a little cheaper.
    ///
    /// Work that you submit from inside a `lend` of the image races CUDA's. As an attachment the texture needs
    /// `StoreOp::Store`: wgpu cannot clear a texture that it did not make, and panics when it next reads one
    /// that was discarded.
    pub fn image(&mut self, desc: ImageDesc, usage: TextureUsages) -> Result<(Image, Texture)> {
        let device = &self.api.submitter.device;
        let touched = &self.api.submitter.touched;
        let described = describe(device, &desc, usage)?;
        let mut made = None;
        let layout = resting_layout(desc.format);
        let share = |raw, usage, co_owned: Arc<CoOwned<vk::Image>>| {
            let format = desc.format;
            let extra = described.usage - allowed(desc.format, usage);
            ensure!(extra.is_empty(), UnsupportedFormat,
                "a {:?} image in {format:?} cannot have the usage {extra:?}", desc.shape;
                "leave that out, or use a 2D image in Format::Rgba8Unorm");
            let in_hal = hal::TextureDescriptor {
                label: None,
                size: described.size,
                mip_level_count: described.mip_level_count,
                sample_count: 1,
                dimension: described.dimension,
                format: described.format,
                usage: AT_REST,
                memory_flags: hal::MemoryFlags::empty(),
                view_formats: Vec::new(),
            };
            let share = co_owned.clone();
            let memory = hal::vulkan::TextureMemory::External;
            // SAFETY: the image is this device's and as described. It is zeroed and at rest before the texture
            // is returned, and wgpu calls back when it has finished with it.
            let texture = unsafe {
                let raw_device = device.as_hal::<Vulkan>().ok_or_else(lost)?;
                let texture = raw_device.texture_from_raw(raw, &in_hal, Some(Box::new(|| drop(share))), memory);
                device.create_texture_from_hal::<Vulkan>(texture, &described, AT_REST)
            };
            let moves = described.usage != TextureUsages::TEXTURE_BINDING;
            let owner =
                TextureOwner { texture: moves.then(|| (texture.clone(), touched.clone())), _co_owned: Some(co_owned) };
            made = Some(texture);
            Ok(Box::new(owner) as _)
        };
        // SAFETY: the texture's reference is dropped by wgpu's callback, once wgpu has finished with the image.
        let created = unsafe { self.backend.create_co_owned_image(&desc, layout, share) }?;
        let image = Image::from_created(self, created)?;
        Ok((image, made.ok_or_else(lost)?))
    }

    /// Makes a buffer of `len` elements, filled with zero bytes, and the same buffer as wgpu's, which is rounded
    /// up to a multiple of 4 bytes. Either may outlive the other. Work that you submit from inside a `lend` of it
    /// races CUDA's.
    pub fn buffer<T: Pod>(&mut self, len: usize, usage: BufferUsages) -> Result<(Buffer<T>, wgpu::Buffer)> {
        let size = byte_size::<T>(len)?;
        let most = self.device().limits().max_buffer_size & !3;
        ensure!(size <= most, InvalidSize, "{size} bytes are past the wgpu device's limit";
            "split it into buffers of at most {most} bytes, or use `buffer_from`, whose buffer wgpu does not see");
        let extra = usage
            & (BufferUsages::MAP_READ | BufferUsages::MAP_WRITE | BufferUsages::BLAS_INPUT | BufferUsages::TLAS_INPUT);
        ensure!(extra.is_empty(), InvalidValue, "a shared buffer cannot have the usage {extra:?}";
            "copy it to a buffer of wgpu's own");
        let described =
            wgpu::BufferDescriptor { label: None, size: size.next_multiple_of(4), usage, mapped_at_creation: false };
        // SAFETY: the buffer is this device's, zeroed and as described, and wgpu calls back when it has finished with
        // it.
        unsafe {
            let (created, share) = self.backend.create_co_owned_buffer(size)?;
            let buffer = Buffer::wrap(created);
            let raw = hal::vulkan::Buffer::from_raw_externally_owned(buffer.raw(), Box::new(|| drop(share)));
            Ok((buffer, self.device().create_buffer_from_hal::<Vulkan>(raw, &described)))
        }
    }
}
