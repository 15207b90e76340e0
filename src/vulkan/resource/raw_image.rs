//! The Vulkan and CUDA objects behind an image.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, FormatFeatureFlags as Features, ImageUsageFlags as Usage};

use super::memory;
use super::memory::{Memory, Origin, Placement, Target};
use crate::bridge::{CudaLink, get_or_make};
use crate::cuda;
use crate::cuda::Direction;
use crate::error::{Result, ensure, error};
use crate::format::Packing;
use crate::param::{ImageView, ViewCache};
use crate::shape::{ImageDesc, Region, Shape};
use crate::vulkan::device::{Call, Device, Owned};
use crate::vulkan::external::owner::ExternalOwner;
use crate::vulkan::record::image_views::RecordedView;
use crate::vulkan::record::texture_copy::RowCopy;

/// It must be idle when it is dropped. The fields drop in the order that the drivers need.
pub struct RawImage {
    cuda: OnceLock<cuda::Array>,
    stand_in: OnceLock<Box<cuda::Array>>,
    pub(crate) recorded: ViewCache<ImageView, RecordedView>,
    pub(crate) row_copy: OnceLock<Box<RowCopy>>,
    /// Whether it is the copy of a buffer, which kernels index with no layer.
    pub(crate) is_fetched: bool,
    pub(crate) view: OnceLock<Owned<vk::ImageView>>,
    pub(crate) image: Owned<vk::Image>,
    pub(crate) memory: Option<Placement>,
    pub(crate) desc: ImageDesc,
    pub(crate) usage: Usage,
    pub(crate) flags: vk::ImageCreateFlags,
    /// The layout that it rests in.
    pub(crate) layout: vk::ImageLayout,
    /// Its queue family, as barriers name it.
    pub(crate) family: u32,
    pub(crate) external_owner: Option<Box<dyn ExternalOwner>>,
}

fn features(device: &Device, format: crate::Format) -> Features {
    // SAFETY: the physical device is the instance's.
    let properties = unsafe {
        device.host.instance.get_physical_device_format_properties(device.host.physical_device, format.to_vulkan())
    };
    properties.optimal_tiling_features
}

/// How to make an image with every use that its format and shape allow.
fn create_info(device: &Device, desc: &ImageDesc) -> vk::ImageCreateInfo<'static> {
    let own = features(device, desc.format);
    let linear = features(device, desc.format.without_srgb());
    let flat = !desc.shape.is_1d() && desc.shape != Shape::D3;
    let usage = [
        (linear.contains(Features::STORAGE_IMAGE), Usage::STORAGE),
        (flat && own.contains(Features::COLOR_ATTACHMENT), Usage::COLOR_ATTACHMENT),
        (flat && own.contains(Features::DEPTH_STENCIL_ATTACHMENT), Usage::DEPTH_STENCIL_ATTACHMENT),
    ];
    let mut flags = vk::ImageCreateFlags::empty();
    // wgpu lets any such array be viewed as cubes.
    if desc.shape.is_cube() || (desc.shape == Shape::Layered2D && desc.width == desc.height && desc.depth >= 6) {
        flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
    }
    // Recorded kernels read the elements of a normalised format through a view of integers.
    if desc.format.as_integers().is_some() {
        flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
    }
    // They store to sRGB through a view without the curve, and sample BGRA as RGBA.
    if desc.format.without_srgb() != desc.format || desc.format.packing() == Packing::Bgra {
        flags |= vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE;
    }
    let (image_type, depth, layers) = match desc.shape {
        Shape::D3 => (vk::ImageType::TYPE_3D, desc.depth, 1),
        shape if shape.is_1d() => (vk::ImageType::TYPE_1D, 1, desc.depth),
        _ => (vk::ImageType::TYPE_2D, 1, desc.depth),
    };
    let always = Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
    vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(image_type)
        .format(desc.format.to_vulkan())
        .extent(vk::Extent3D { width: desc.width, height: desc.height, depth })
        .mip_levels(desc.levels)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(usage.into_iter().filter(|(allowed, _)| *allowed).fold(always, |all, (_, one)| all | one))
}

fn check_support(device: &Device, desc: &ImageDesc, info: &vk::ImageCreateInfo<'_>, origin: &Origin) -> Result<()> {
    let ImageDesc { format, shape, width, height, depth, levels } = *desc;
    let enabled = &device.host.enabled.features;
    ensure!(format.packing() != Packing::Block || enabled.texture_compression_bc == vk::TRUE, MissingRequirement,
        "{format:?} needs the textureCompressionBC feature"; "enable it, or use Format::Rgba8Unorm");
    ensure!(shape != Shape::LayeredCube || enabled.image_cube_array == vk::TRUE, MissingRequirement,
        "an array of cubes needs the imageCubeArray feature"; "enable it, or use one image for each cube");
    let mut external = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(origin.handle_types());
    let query = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(info.format)
        .ty(info.image_type)
        .usage(info.usage)
        .flags(info.flags)
        .push_next(&mut external);
    let mut answer = vk::ImageFormatProperties2::default();
    // SAFETY: the physical device is the instance's.
    match unsafe {
        device.host.instance.get_physical_device_image_format_properties2(
            device.host.physical_device,
            &query,
            &mut answer,
        )
    } {
        Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) => {
            return Err(error!(UnsupportedFormat, "{} has no {shape:?} images in {format:?}", device.info.name;
                "use Format::Rgba8Unorm, Rgba16Float or Rgba32Float, which every device has"));
        }
        answered => answered.call("vkGetPhysicalDeviceImageFormatProperties2")?,
    }
    let most = answer.image_format_properties;
    let most_depth = if shape == Shape::D3 { most.max_extent.depth } else { most.max_array_layers };
    let fits = width <= most.max_extent.width && height <= most.max_extent.height && depth <= most_depth;
    ensure!(fits && levels <= most.max_mip_levels, InvalidSize,
        "an image of {width} × {height} × {depth} is too large for {}", device.info.name;
        "stay within {} × {} × {most_depth} and {} levels",
        most.max_extent.width, most.max_extent.height, most.max_mip_levels);
    let bytes = desc.bytes();
    ensure!(bytes <= most.max_resource_size, InvalidSize,
        "an image of {bytes} bytes is too large for {}", device.info.name;
        "stay under {} bytes", most.max_resource_size);
    memory::check_size(device, bytes)
}

impl RawImage {
    /// Makes an image whose layout and contents are still undefined.
    pub(crate) fn new(device: &Arc<Device>, desc: &ImageDesc, origin: Origin) -> Result<Self> {
        Self::with_flags(device, desc, origin, Default::default())
    }

    pub(crate) fn with_flags(
        device: &Arc<Device>,
        desc: &ImageDesc,
        origin: Origin,
        more: vk::ImageCreateFlags,
    ) -> Result<Self> {
        desc.check()?;
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(origin.handle_types());
        let mut info = create_info(device, desc);
        info.flags |= more;
        check_support(device, desc, &info, &origin)?;
        let info = info.sharing_mode(device.sharing_mode()).queue_family_indices(&device.shared_families);
        let info = info.push_next(&mut external);
        // SAFETY: the device supports this image, and the rule for dropping an `RawImage` holds.
        let image = unsafe { Owned::new(device, device.raw().create_image(&info, None).call("vkCreateImage")?) };
        device.name(image.raw, format_args!("cuglass {:?} {}x{}", desc.format, desc.width, desc.height));
        let memory = Memory::bind(device, Target::Image(&image), origin)?;
        Ok(Self::assemble(image, Some(memory), desc, &info, vk::ImageLayout::GENERAL))
    }

    pub(crate) fn assemble(
        image: Owned<vk::Image>,
        memory: Option<Placement>,
        desc: &ImageDesc,
        info: &vk::ImageCreateInfo<'_>,
        layout: vk::ImageLayout,
    ) -> Self {
        let usage = info.usage;
        let flags = info.flags;
        let family = image.device.family(info.sharing_mode);
        let cuda = OnceLock::new();
        let recorded = ViewCache::new();
        let view = OnceLock::new();
        Self {
            cuda,
            stand_in: OnceLock::new(),
            recorded,
            row_copy: OnceLock::new(),
            is_fetched: false,
            view,
            image,
            memory,
            desc: *desc,
            usage,
            flags,
            layout,
            family,
            external_owner: None,
        }
    }

    /// The image in CUDA.
    pub(crate) fn cuda(&self, link: &CudaLink) -> Result<&cuda::Array> {
        get_or_make(&self.cuda, || {
            if !link.shares_memory {
                self.check_copy(Direction::In).and(self.check_copy(Direction::Out))?;
                return cuda::Array::allocate(&link.context, &self.desc);
            }
            let (memory, offset) = memory::placed(&self.memory, "image")?;
            let color_target = self.usage.contains(Usage::COLOR_ATTACHMENT);
            // SAFETY: this image, with optimal tiling, is what the memory holds.
            unsafe { cuda::Array::map(memory.in_cuda(&link.context)?, *offset, &self.desc, color_target) }
        })
    }

    /// The image in CUDA or, if it was adopted without its memory or CUDA lacks its format, a stand-in.
    pub(crate) fn for_capture(&self, link: &CudaLink) -> Result<&cuda::Array> {
        match self.memory {
            Some(_) if self.desc.format.is_in_cuda() => self.cuda(link),
            _ => Ok(get_or_make(&self.stand_in, || cuda::Array::stand_in(&link.context, &self.desc).map(Box::new))?),
        }
    }

    /// Checks that Vulkan may copy into or out of the image.
    pub(crate) fn check_copy(&self, direction: Direction) -> Result<()> {
        let needed = if direction == Direction::In { Usage::TRANSFER_DST } else { Usage::TRANSFER_SRC };
        ensure!(self.usage.contains(needed), MissingUsage,
            "this adopted image has no {needed:?} usage, which copies and the staged route need";
            "make it with that usage");
        Ok(())
    }

    /// [`RawImage::range`] with any stencil too, as barriers and clears take it.
    pub(crate) fn range_with_stencil(&self) -> vk::ImageSubresourceRange {
        let mut range = self.range();
        if self.desc.format.has_stencil() {
            range.aspect_mask |= vk::ImageAspectFlags::STENCIL;
        }
        range
    }

    /// Every level and layer of its colour or depth.
    pub(crate) fn range(&self) -> vk::ImageSubresourceRange {
        let is_depth = self.desc.format.packing() == Packing::Depth;
        vk::ImageSubresourceRange::default()
            .aspect_mask(if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR })
            .level_count(self.desc.levels)
            .layer_count(if self.desc.shape == Shape::D3 { 1 } else { self.desc.depth })
    }

    /// A copy between a checked region and tightly packed rows at `offset` in a buffer.
    pub(crate) fn copy(&self, region: &Region, offset: u64) -> vk::BufferImageCopy {
        let [x, y, z] = region.origin;
        let [width, height, depth] = region.extent;
        let ((z, depth), (layer, layers)) =
            if self.desc.shape == Shape::D3 { ((z, depth), (0, 1)) } else { ((0, 1), (z, depth)) };
        let subresource = vk::ImageSubresourceLayers {
            aspect_mask: self.range().aspect_mask,
            mip_level: region.level,
            base_array_layer: layer,
            layer_count: layers,
        };
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(subresource)
            .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 })
            .image_extent(vk::Extent3D { width, height, depth })
    }
}
