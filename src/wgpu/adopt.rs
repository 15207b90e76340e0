//! Textures and buffers that wgpu has made, for recorded kernels.

use std::num::NonZero;

use ash::vk;
use bytemuck::Pod;
use wgpu::hal::api::Vulkan;
use wgpu::{
    BindingResource, BindingType, BufferUsages, Texture, TextureAspect, TextureDimension, TextureSampleType,
    TextureUsages, TextureViewDimension,
};

use super::resources::{TextureOwner, resting_layout};
use super::{Bridge, Buffer, Image, own_devices};
use crate::Format;
use crate::error::{Result, ensure, error};
use crate::vulkan::external::owner::ExternalOwner;

impl ExternalOwner for wgpu::Buffer {}

/// What the Vulkan image behind a texture was made with, as far as wgpu tells.
fn create_info(texture: &Texture, format: vk::Format) -> vk::ImageCreateInfo<'static> {
    use vk::ImageUsageFlags as Usage;
    let is_depth = texture.format().is_depth_stencil_format();
    let usages = [
        (TextureUsages::COPY_SRC, Usage::TRANSFER_SRC),
        (TextureUsages::COPY_DST, Usage::TRANSFER_DST),
        (TextureUsages::TEXTURE_BINDING, Usage::SAMPLED),
        (TextureUsages::STORAGE_BINDING, Usage::STORAGE),
        (
            TextureUsages::RENDER_ATTACHMENT,
            if is_depth { Usage::DEPTH_STENCIL_ATTACHMENT } else { Usage::COLOR_ATTACHMENT },
        ),
    ];
    let held = usages.into_iter().filter(|(own, _)| texture.usage().contains(*own));
    let (image_type, depth, layers) = match texture.dimension() {
        TextureDimension::D1 => (vk::ImageType::TYPE_1D, 1, 1),
        TextureDimension::D2 => (vk::ImageType::TYPE_2D, 1, texture.depth_or_array_layers()),
        TextureDimension::D3 => (vk::ImageType::TYPE_3D, texture.depth_or_array_layers(), 1),
    };
    vk::ImageCreateInfo::default()
        .image_type(image_type)
        .format(format)
        .extent(vk::Extent3D { width: texture.width(), height: texture.height(), depth })
        .mip_levels(texture.mip_level_count())
        .array_layers(layers)
        .samples(vk::SampleCountFlags::from_raw(texture.sample_count()))
        .usage(held.fold(Usage::empty(), |all, (_, one)| all | one))
}

/// The Vulkan format that wgpu has chosen for one of its own.
fn raw_format(gpu: &Bridge, format: wgpu::TextureFormat) -> Result<vk::Format> {
    use wgpu::TextureFormat::{Depth24Plus, Depth24PlusStencil8};
    let can_draw_to = |format| {
        let host = gpu.host();
        // SAFETY: the physical device is the instance's.
        let properties = unsafe { host.instance.get_physical_device_format_properties(host.physical_device, format) };
        properties.optimal_tiling_features.contains(vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT)
    };
    let known = Format::ALL.iter().find(|known| known.to_wgpu() == format).map(|known| known.to_vulkan());
    match (format, known) {
        (Depth24PlusStencil8, _) if !can_draw_to(vk::Format::D24_UNORM_S8_UINT) => Ok(vk::Format::D32_SFLOAT_S8_UINT),
        (Depth24Plus, _) if !can_draw_to(vk::Format::X8_D24_UNORM_PACK32) => Ok(vk::Format::D32_SFLOAT),
        (_, Some(known)) => Ok(known),
        _ => Err(error!(UnsupportedFormat, "a {format:?} texture cannot be adopted";
            "use one that Format::to_wgpu gives, such as Rgba16Float or Depth32Float")),
    }
}

impl Bridge {
    /// Has a shader bind each resource. wgpu zeroes a resource before it first reads it, and must do that now and not
    /// after a kernel has written to it.
    fn initialise<'a>(&self, ty: BindingType, resources: impl Iterator<Item = BindingResource<'a>>) -> Result<()> {
        let device = self.device();
        let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let entries =
            [wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }];
        let group =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
        let source = wgpu::ShaderSource::Wgsl("@compute @workgroup_size(1) fn main() {}".into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&layout)),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        for resource in resources {
            let entries = [wgpu::BindGroupEntry { binding: 0, resource }];
            let bound = wgpu::BindGroupDescriptor { label: None, layout: &group, entries: &entries };
            pass.set_bind_group(0, &device.create_bind_group(&bound), &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        drop(pass);
        let sent = self.api.submitter.send(vec![encoder.finish()]);
        match pollster::block_on(scope.pop()) {
            Some(cause) => Err(error!(InvalidValue, "wgpu cannot bind what was to be adopted: {cause}"; "")),
            None => sent,
        }
    }

    /// Adopts a texture that wgpu has made, with no copy, and keeps it alive. Recorded kernels can sample it and, if it
    /// has `STORAGE_BINDING`, use it as a surface. It cannot be lent.
    ///
    /// Adopting takes a submission, so keep the result for as long as the texture.
    ///
    /// # Safety
    /// The texture is this device's, no other image of the bridge's stands for it, and it is not destroyed while the
    /// result is used. It may be dropped.
    pub unsafe fn adopt_texture(&mut self, texture: &Texture) -> Result<Image> {
        ensure!(texture.usage().contains(TextureUsages::TEXTURE_BINDING), MissingUsage,
            "a texture with the usage {:?} cannot be adopted", texture.usage(); "make it with TEXTURE_BINDING too");
        // SAFETY: the caller does not destroy the texture while its handle is used.
        let raw = unsafe { texture.as_hal::<Vulkan>().map(|raw| raw.raw_handle()) };
        let raw = raw.ok_or_else(|| error!(InvalidName, "the texture has been destroyed"; "adopt a live one"))?;
        let info = create_info(texture, raw_format(self, texture.format())?);
        let layout = resting_layout(Format::from_vulkan(info.format)?);
        let owner = TextureOwner::adopted(texture, &self.api.submitter.touched);
        // SAFETY: the image is as described, and its owner keeps it alive and has wgpu put it in this layout.
        let image = unsafe { self.adopt_image_of(Some(Box::new(owner)), raw, &info, layout, None) }?;

        let aspect = if texture.format().has_depth_aspect() { TextureAspect::DepthOnly } else { TextureAspect::All };
        let sample_type = match texture.format().sample_type(Some(aspect), None) {
            Some(TextureSampleType::Float { .. }) | None => TextureSampleType::Float { filterable: false },
            Some(other) => other,
        };
        let view_dimension = match texture.dimension() {
            TextureDimension::D1 => TextureViewDimension::D1,
            TextureDimension::D2 => TextureViewDimension::D2Array,
            TextureDimension::D3 => TextureViewDimension::D3,
        };
        let view = texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(view_dimension),
            usage: Some(TextureUsages::TEXTURE_BINDING),
            aspect,
            ..Default::default()
        });
        let ty = BindingType::Texture { sample_type, view_dimension, multisampled: false };
        self.initialise(ty, [BindingResource::TextureView(&view)].into_iter())?;
        Ok(image)
    }

    /// Adopts a storage buffer that wgpu has made, with no copy, as all the whole elements that fit, and keeps it alive.
    /// Recorded kernels can use it. It cannot be lent.
    ///
    /// The device must come from [`request_device`](super::request_device), unless the buffer has `BLAS_INPUT`.
    ///
    /// # Safety
    /// The buffer is this device's, no other buffer of the bridge's stands for it, and it is neither destroyed nor
    /// mapped while the result lives.
    pub unsafe fn adopt_storage_buffer<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        use vk::BufferUsageFlags as Usage;
        let usage = buffer.usage();
        ensure!(usage.contains(BufferUsages::STORAGE), MissingUsage,
            "a buffer with the usage {usage:?} cannot be adopted"; "make it with STORAGE too");
        let has_address =
            usage.contains(BufferUsages::BLAS_INPUT) || own_devices::find(self.host().device.handle()).is_some();
        ensure!(has_address, MissingRequirement, "wgpu has given the buffer no device address";
            "make the device with cuglass::wgpu::request_device, or the buffer with Bridge::buffer");
        // SAFETY: the caller does not destroy the buffer while its handle is used.
        let raw = unsafe { buffer.as_hal::<Vulkan>().map(|raw| raw.raw_handle()) };
        let raw = raw.ok_or_else(|| error!(InvalidName, "the buffer has been destroyed"; "adopt a live one"))?;
        // wgpu makes every buffer that it may have to zero a destination of copies.
        let mut info = vk::BufferCreateInfo::default()
            .size(buffer.size())
            .usage(Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_DST);
        if usage.contains(BufferUsages::COPY_SRC) {
            info.usage |= Usage::TRANSFER_SRC;
        }
        ensure!(buffer.size().is_multiple_of(4), InvalidSize, "a buffer of {} bytes cannot be adopted", buffer.size();
            "make its size a multiple of 4, as a shader needs");
        // SAFETY: the buffer is as described, and its owner keeps it alive.
        let adopted = unsafe { self.adopt_buffer_of(Some(Box::new(buffer.clone())), raw, &info, None) }?;

        let limits = self.device().limits();
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
        let part = limits.max_storage_buffer_binding_size / alignment * alignment;
        let parts = (0..buffer.size()).step_by(part as usize).map(|offset| {
            let size = NonZero::new(part.min(buffer.size() - offset));
            BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size })
        });
        let ty = wgpu::BufferBindingType::Storage { read_only: true };
        self.initialise(BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }, parts)?;
        Ok(adopted)
    }
}
