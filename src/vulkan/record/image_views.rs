//! The views and samplers that stand for surface and texture objects in a recorded kernel.

use std::sync::{Arc, Weak};

use ash::vk::{self, ImageUsageFlags as Usage};
use parking_lot::Mutex;

use super::recorder::Recorder;
use crate::error::{Result, ensure, error};
use crate::format::{Format, Packing};
use crate::kernel::LEND_INSTEAD;
use crate::param::{ImageView, Param};
use crate::sampling::{Address, Filter, Sampling};
use crate::shape::{ImageDesc, Shape};
use crate::vulkan::device::{Call, Owned};
use crate::vulkan::resource::raw_image::RawImage;

pub(crate) type RecordedView = (Owned<vk::ImageView>, Option<Arc<Owned<vk::Sampler>>>);

/// A device has only a few thousand samplers, so images share them. The key is all that one depends on.
pub(crate) type Samplers = Mutex<Vec<((Sampling, Format, bool), Weak<Owned<vk::Sampler>>)>>;

fn view_type(shape: Shape) -> vk::ImageViewType {
    match shape {
        Shape::D1 => vk::ImageViewType::TYPE_1D,
        Shape::D2 => vk::ImageViewType::TYPE_2D,
        Shape::D3 => vk::ImageViewType::TYPE_3D,
        Shape::Layered1D => vk::ImageViewType::TYPE_1D_ARRAY,
        Shape::Layered2D => vk::ImageViewType::TYPE_2D_ARRAY,
        Shape::Cube => vk::ImageViewType::CUBE,
        Shape::LayeredCube => vk::ImageViewType::CUBE_ARRAY,
    }
}

impl RawImage {
    /// A view of the whole image, for the user's shaders and render passes.
    pub(crate) fn whole_view(&self) -> Result<Owned<vk::ImageView>> {
        let format = self.desc.format;
        let usage = if format.without_srgb() == format { self.usage } else { self.usage & !Usage::STORAGE };
        let viewable = Usage::SAMPLED | Usage::STORAGE | Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT;
        ensure!(usage.intersects(viewable),
            MissingUsage, "an image with usage {:?} can have no view", self.usage; "make it with SAMPLED usage");
        self.make_view(self.view_info(format).view_type(view_type(self.desc.shape)), usage)
    }

    fn view_info(&self, format: Format) -> vk::ImageViewCreateInfo<'static> {
        vk::ImageViewCreateInfo::default()
            .image(self.image.raw)
            .view_type(view_type(self.recorded_shape()))
            .format(format.to_vulkan())
            .subresource_range(self.range())
    }

    fn make_view(&self, info: vk::ImageViewCreateInfo<'_>, usage: Usage) -> Result<Owned<vk::ImageView>> {
        let device = &self.image.device;
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
        let info = info.push_next(&mut usage);
        // SAFETY: callers have checked the format, levels and usage. The view is dropped with the image.
        unsafe { Ok(Owned::new(device, device.raw().create_image_view(&info, None).call("vkCreateImageView")?)) }
    }

    /// The kernel parameter for a surface or texture on this image, in a recorded launch. A `bare`
    /// parameter is the handle alone.
    pub(crate) fn recorded_param(&self, recorder: &Recorder, view: &ImageView, bare: bool) -> Result<Param> {
        if bare && self.desc.shape == Shape::D1 {
            view.check(&self.desc)?;
            return match view {
                ImageView::Texture(sampling) => self.copied_texture(recorder, *sampling),
                ImageView::Surface(_) => Err(error!(RouteUnavailable,
                    "a recorded kernel cannot take a 1D image as a bare surface object";
                    "declare the parameter as cuglass::Surface, or {LEND_INSTEAD}")),
            };
        }
        self.recorded.get(view, || {
            view.check(&self.desc)?;
            let objects = match view {
                ImageView::Surface(level) => (self.surface_view(*level)?, None),
                ImageView::Texture(sampling) => {
                    (self.texture_view(sampling)?, Some(self.shared_sampler(recorder, sampling)?))
                }
            };
            let desc = ImageDesc { shape: self.recorded_shape(), ..self.desc };
            Ok((view.param(recorder.handle(&objects.0, objects.1.as_deref()), &desc), objects))
        })
    }

    /// CUDA's 1D instructions read nothing from Vulkan's 1D views, so the kernel header is told of one layer.
    fn recorded_shape(&self) -> Shape {
        if self.desc.shape == Shape::D1 && !self.is_fetched { Shape::Layered1D } else { self.desc.shape }
    }

    /// The format of a texture's view. CUDA returns channels in the order of memory, so BGRA is viewed as RGBA.
    fn texture_format(&self, sampling: &Sampling) -> Result<Format> {
        let format = self.desc.format;
        if sampling.numeric(format) != format.numeric() {
            // An adopted image may have a list of formats, which cannot be asked for.
            let is_own = !self.image.adopted || self.external_owner.is_some();
            let is_mutable = is_own && self.flags.contains(vk::ImageCreateFlags::MUTABLE_FORMAT);
            return format.as_integers().filter(|_| is_mutable).ok_or_else(|| {
                error!(RouteUnavailable, "a recorded kernel cannot read the elements of this {format:?} image";
                    "use an integer format, or {LEND_INSTEAD}")
            });
        }
        Ok(match if sampling.decode_srgb { self.desc.format } else { self.plain_format()? } {
            Format::Bgra8Unorm if !self.image.adopted => Format::Rgba8Unorm,
            Format::Bgra8Srgb if !self.image.adopted => Format::Rgba8Srgb,
            format => format,
        })
    }

    fn surface_view(&self, level: u32) -> Result<Owned<vk::ImageView>> {
        let format = self.desc.format;
        ensure!(self.usage.contains(Usage::STORAGE), MissingUsage,
            "this {format:?} image has no STORAGE usage, so a recorded kernel cannot use it as a surface";
            "read it as a texture, or {LEND_INSTEAD}");
        let mut info = self.view_info(self.plain_format()?);
        info.subresource_range = self.range().base_mip_level(level).level_count(1);
        // CUDA addresses the faces of a cube surface as layers.
        if self.desc.shape.is_cube() {
            info.view_type = vk::ImageViewType::TYPE_2D_ARRAY;
        }
        self.make_view(info, Usage::STORAGE)
    }

    fn texture_view(&self, sampling: &Sampling) -> Result<Owned<vk::ImageView>> {
        let format = self.texture_format(sampling)?;
        let shape = self.desc.shape;
        ensure!(self.usage.contains(Usage::SAMPLED), MissingUsage,
            "this image has no SAMPLED usage, so a recorded kernel cannot use it as a texture"; "read it as a surface");
        let mut info = self.view_info(format);
        if !sampling.normalized {
            ensure!(shape == Shape::D2 || self.is_fetched, RouteUnavailable,
                "a recorded kernel cannot sample a {shape:?} image with coordinates in texels";
                "use normalised coordinates, or {LEND_INSTEAD}");
            info.subresource_range.level_count = 1;
        }
        // An adopted image may have a list of formats, so it gets a swizzle, under which Vulkan leaves most borders
        // undefined.
        if format.packing() == Packing::Bgra {
            let has_plain_border = [[0.0; 4], [1.0; 4]].contains(&sampling.border);
            ensure!(has_plain_border || !sampling.address.contains(&Address::Border), RouteUnavailable,
                "a recorded kernel cannot give this adopted {format:?} image a coloured border";
                "use a transparent or white one, or {LEND_INSTEAD}");
            info.components = vk::ComponentMapping::default().r(vk::ComponentSwizzle::B).b(vk::ComponentSwizzle::R);
        }
        self.make_view(info, Usage::SAMPLED)
    }

    /// The image's format without any sRGB curve.
    fn plain_format(&self) -> Result<Format> {
        let format = self.desc.format;
        let plain = self.desc.format.without_srgb();
        ensure!(plain == format || self.flags.contains(vk::ImageCreateFlags::MUTABLE_FORMAT), MissingUsage,
            "a recorded kernel cannot reach the bytes of this {format:?} image";
            "make it with MUTABLE_FORMAT, or as {plain:?}");
        Ok(plain)
    }

    fn shared_sampler(&self, recorder: &Recorder, sampling: &Sampling) -> Result<Arc<Owned<vk::Sampler>>> {
        let key = (*sampling, self.texture_format(sampling)?, self.desc.levels > 1);
        let mut all = recorder.samplers.lock();
        all.retain(|(_, sampler)| sampler.strong_count() > 0);
        if let Some(known) = all.iter().filter(|(known, _)| *known == key).find_map(|(_, sampler)| sampler.upgrade()) {
            return Ok(known);
        }
        let most = self.image.device.properties.limits.max_sampler_allocation_count as usize / 2;
        ensure!(all.len() < most, RouteUnavailable, "recorded kernels sample in {most} different ways";
            "pass values that change, such as a level of detail, to the kernel as arguments");
        let made = Arc::new(self.sampler(sampling)?);
        all.push((key, Arc::downgrade(&made)));
        Ok(made)
    }

    fn sampler(&self, sampling: &Sampling) -> Result<Owned<vk::Sampler>> {
        let device = &self.image.device;
        let format = self.desc.format;
        let [u, v, w] = sampling.address.map(|address| match address {
            Address::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
            Address::Wrap => vk::SamplerAddressMode::REPEAT,
            Address::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
            Address::Border => vk::SamplerAddressMode::CLAMP_TO_BORDER,
        });
        let filter = if sampling.filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let mut info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w);
        if !sampling.normalized {
            info = info.unnormalized_coordinates(true);
        } else if self.desc.levels > 1 {
            let linear = sampling.mip_filter == Filter::Linear;
            info = info
                .mipmap_mode(if linear { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
                .mip_lod_bias(sampling.mip_bias)
                .min_lod(sampling.mip_clamp[0])
                .max_lod(sampling.mip_clamp[1]);
        }
        if sampling.anisotropy > 1 {
            ensure!(device.host.enabled.features.sampler_anisotropy == vk::TRUE, MissingRequirement,
                "recorded anisotropic filtering needs the samplerAnisotropy feature"; "enable it, or {LEND_INSTEAD}");
            info = info.anisotropy_enable(true).max_anisotropy(sampling.anisotropy as f32);
        }
        let mut custom = vk::SamplerCustomBorderColorCreateInfoEXT::default()
            .custom_border_color(vk::ClearColorValue { uint32: sampling.border_bits(format) })
            .format(self.texture_format(sampling)?.to_vulkan());
        let colours = match sampling.border {
            _ if !sampling.address.contains(&Address::Border) => None,
            [0.0, 0.0, 0.0, 0.0] => {
                Some([vk::BorderColor::FLOAT_TRANSPARENT_BLACK, vk::BorderColor::INT_TRANSPARENT_BLACK])
            }
            [0.0, 0.0, 0.0, 1.0] => Some([vk::BorderColor::FLOAT_OPAQUE_BLACK, vk::BorderColor::INT_OPAQUE_BLACK]),
            [1.0, 1.0, 1.0, 1.0] => Some([vk::BorderColor::FLOAT_OPAQUE_WHITE, vk::BorderColor::INT_OPAQUE_WHITE]),
            _ => {
                ensure!(device.host.enabled.border_color.custom_border_colors == vk::TRUE, MissingRequirement,
                    "a recorded border other than black or white needs VK_EXT_custom_border_color";
                    "enable it, or {LEND_INSTEAD}");
                info = info.push_next(&mut custom);
                Some([vk::BorderColor::FLOAT_CUSTOM_EXT, vk::BorderColor::INT_CUSTOM_EXT])
            }
        };
        info.border_color = colours.unwrap_or_default()[usize::from(sampling.reads_integers(format))];
        // SAFETY: `Sampling::check` and the checks above cover valid usage. The sampler is dropped with its last image.
        unsafe { Ok(Owned::new(device, device.raw().create_sampler(&info, None).call("vkCreateSampler")?)) }
    }
}
