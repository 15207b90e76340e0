//! A one-shader Vulkan pipeline, on ash alone. The tests and benchmarks draw with it too.

use cuglass::ash::prelude::VkResult;
use cuglass::ash::{self, vk};

/// The SPIR-V that the build script made from `NAME.wgsl`.
macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".spv"))
    };
}

pub(crate) use spirv;

/// A resource in set 0, bound at its place in the list. Images are in `GENERAL` layout.
#[derive(Clone, Copy)]
pub enum Binding {
    Sampled(vk::ImageView),
    Storage(vk::ImageView),
    Sampler(vk::Sampler),
    Buffer(vk::Buffer),
}

impl Binding {
    fn kind(&self) -> vk::DescriptorType {
        match self {
            Self::Sampled(_) => vk::DescriptorType::SAMPLED_IMAGE,
            Self::Storage(_) => vk::DescriptorType::STORAGE_IMAGE,
            Self::Sampler(_) => vk::DescriptorType::SAMPLER,
            Self::Buffer(_) => vk::DescriptorType::STORAGE_BUFFER,
        }
    }
}

/// A colour image in `GENERAL` layout.
#[derive(Clone, Copy)]
pub struct Target {
    pub view: vk::ImageView,
    pub format: vk::Format,
    pub width: u32,
    pub height: u32,
}

/// Every entry point is named `main`. Dropping the pipeline waits for the device.
pub struct Pipeline {
    device: ash::Device,
    modules: Vec<vk::ShaderModule>,
    set_layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    area: vk::Rect2D,
}

impl Pipeline {
    /// # Safety
    /// The bindings are valid, suit the shader, and outlive the pipeline, as does the device.
    unsafe fn with_bindings(device: &ash::Device, bindings: &[Binding]) -> VkResult<Self> {
        let mut this = Self {
            device: device.clone(),
            modules: Vec::new(),
            set_layout: Default::default(),
            pool: Default::default(),
            set: Default::default(),
            layout: Default::default(),
            pipeline: Default::default(),
            pass: Default::default(),
            framebuffer: Default::default(),
            area: Default::default(),
        };
        let slot = |(index, binding): (u32, &Binding)| {
            let slot = vk::DescriptorSetLayoutBinding::default().binding(index).descriptor_count(1);
            slot.descriptor_type(binding.kind()).stage_flags(vk::ShaderStageFlags::ALL)
        };
        let slots: Vec<_> = (0..).zip(bindings).map(slot).collect();
        let sizes: Vec<_> =
            bindings.iter().map(|b| vk::DescriptorPoolSize { ty: b.kind(), descriptor_count: 1 }).collect();
        let constants = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 128 }];
        // SAFETY: promised by the caller.
        unsafe {
            this.set_layout = device
                .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots), None)?;
            this.pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let sets = [this.set_layout];
            this.set = device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(this.pool).set_layouts(&sets),
            )?[0];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
            this.layout = device.create_pipeline_layout(&info, None)?;
            for (index, &binding) in (0..).zip(bindings) {
                let mut image = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
                let mut buffer = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
                match binding {
                    Binding::Sampled(view) | Binding::Storage(view) => image[0].image_view = view,
                    Binding::Sampler(sampler) => image[0].sampler = sampler,
                    Binding::Buffer(raw) => buffer[0].buffer = raw,
                }
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(this.set)
                    .dst_binding(index)
                    .descriptor_type(binding.kind());
                let write = if let Binding::Buffer(_) = binding {
                    write.buffer_info(&buffer)
                } else {
                    write.image_info(&image)
                };
                device.update_descriptor_sets(&[write], &[]);
            }
        }
        Ok(this)
    }

    /// # Safety
    /// The code is valid SPIR-V for this stage.
    unsafe fn stage(
        &mut self,
        stage: vk::ShaderStageFlags,
        code: &[u8],
    ) -> VkResult<vk::PipelineShaderStageCreateInfo<'static>> {
        let words: Vec<u32> = cuglass::bytemuck::pod_collect_to_vec(code);
        // SAFETY: promised by the caller.
        let module =
            unsafe { self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None) }?;
        self.modules.push(module);
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }

    /// A compute pipeline.
    ///
    /// # Safety
    /// The shader is valid. The bindings suit it and outlive the pipeline, as does the device.
    pub unsafe fn compute(device: &ash::Device, shader: &[u8], bindings: &[Binding]) -> VkResult<Self> {
        // SAFETY: promised by the caller.
        unsafe {
            let mut this = Self::with_bindings(device, bindings)?;
            let stage = this.stage(vk::ShaderStageFlags::COMPUTE, shader)?;
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(this.layout);
            this.pipeline =
                device.create_compute_pipelines(Default::default(), &[info], None).map_err(|(_, error)| error)?[0];
            Ok(this)
        }
    }

    /// A graphics pipeline. Its vertex shader, if it has one, takes two floats; if not, it covers the target.
    ///
    /// # Safety
    /// As for [`Pipeline::compute`], and the target outlives the pipeline too.
    pub unsafe fn draw(
        device: &ash::Device,
        fragment: &[u8],
        bindings: &[Binding],
        target: Target,
        vertex: Option<&[u8]>,
    ) -> VkResult<Self> {
        let general = vk::ImageLayout::GENERAL;
        let attachments = [vk::AttachmentDescription::default()
            .format(target.format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(if vertex.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::DONT_CARE })
            .initial_layout(general)
            .final_layout(general)];
        let colours = [vk::AttachmentReference { attachment: 0, layout: general }];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colours)];
        let (output, write) =
            (vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT, vk::AccessFlags::COLOR_ATTACHMENT_WRITE);
        let after_last_draw = [vk::SubpassDependency::default()
            .src_subpass(vk::SUBPASS_EXTERNAL)
            .src_stage_mask(output)
            .dst_stage_mask(output)
            .src_access_mask(write)
            .dst_access_mask(write)];
        let pass = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&after_last_draw);

        let Target { width, height, .. } = target;
        let areas = [vk::Extent2D { width, height }.into()];
        let viewports = [vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)];
        let buffer = vertex.map(|_| vk::VertexInputBindingDescription::default().stride(8));
        let position = vertex.map(|_| vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32_SFLOAT));
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(buffer.as_slice())
            .vertex_attribute_descriptions(position.as_slice());
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&areas);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let opaque = [vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&opaque);
        // SAFETY: promised by the caller.
        unsafe {
            let mut this = Self::with_bindings(device, bindings)?;
            (this.pass, this.area) = (device.create_render_pass(&pass, None)?, areas[0]);
            let views = [target.view];
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(this.pass)
                .attachments(&views)
                .width(width)
                .height(height);
            this.framebuffer = device.create_framebuffer(&info.layers(1), None)?;
            let stages = [
                this.stage(vk::ShaderStageFlags::VERTEX, vertex.unwrap_or(spirv!("fullscreen")))?,
                this.stage(vk::ShaderStageFlags::FRAGMENT, fragment)?,
            ];
            let info = vk::GraphicsPipelineCreateInfo::default()
                .stages(&stages)
                .vertex_input_state(&input)
                .input_assembly_state(&assembly)
                .viewport_state(&viewport)
                .rasterization_state(&raster)
                .multisample_state(&samples)
                .color_blend_state(&blend)
                .layout(this.layout)
                .render_pass(this.pass);
            this.pipeline =
                device.create_graphics_pipelines(Default::default(), &[info], None).map_err(|(_, error)| error)?[0];
            Ok(this)
        }
    }

    /// Binds the pipeline, and calls `work` to dispatch or, inside its render pass, to draw.
    ///
    /// # Safety
    /// The command buffer is recording outside a render pass.
    pub unsafe fn run(&self, commands: vk::CommandBuffer, constants: &[u32], work: impl FnOnce(&ash::Device)) {
        let (device, draws) = (&self.device, self.pass != vk::RenderPass::null());
        let point = if draws { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        let clear = [vk::ClearValue::default()];
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.framebuffer)
            .render_area(self.area);
        // SAFETY: promised by the caller.
        unsafe {
            if draws {
                device.cmd_begin_render_pass(commands, &begin.clear_values(&clear), vk::SubpassContents::INLINE);
            }
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            if !constants.is_empty() {
                device.cmd_push_constants(
                    commands,
                    self.layout,
                    vk::ShaderStageFlags::ALL,
                    0,
                    cuglass::bytemuck::cast_slice(constants),
                );
            }
            work(device);
            if draws {
                device.cmd_end_render_pass(commands);
            }
        }
    }

    /// Draws over the whole target.
    ///
    /// # Safety
    /// As for [`Pipeline::run`].
    pub unsafe fn fill(&self, commands: vk::CommandBuffer, constants: &[u32]) {
        // SAFETY: promised by the caller.
        unsafe { self.run(commands, constants, |device| device.cmd_draw(commands, 3, 1, 0, 0)) }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: the device is idle, and each handle is this pipeline's own or null.
        unsafe {
            let _ = device.device_wait_idle();
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_framebuffer(self.framebuffer, None);
            device.destroy_render_pass(self.pass, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
        }
    }
}
