//! A small Vulkan pipeline, for programs that run a shader or two beside their kernels. The viewer draws with it.

use ash::vk;

use crate::ImageDesc;
use crate::error::Result;
use crate::vulkan::{Call, Image};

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
    /// A sampled image.
    Sampled(vk::ImageView),
    /// A storage image.
    Storage(vk::ImageView),
    /// A sampler.
    Sampler(vk::Sampler),
    /// All of a storage buffer.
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

/// A colour image and perhaps a `D32_SFLOAT` one, both in `GENERAL` layout.
#[derive(Clone, Copy)]
pub struct Target {
    /// The colour image.
    pub view: vk::ImageView,
    /// The colour image's format.
    pub format: vk::Format,
    /// The width of both images.
    pub width: u32,
    /// The height of both images.
    pub height: u32,
    /// The depth image. It is cleared to 0, and greater depths are nearer.
    pub depth: Option<vk::ImageView>,
}

impl Target {
    /// The target that a bridge's images make.
    pub fn of(colour: &Image, depth: Option<&Image>) -> Result<Self> {
        let ImageDesc { format, width, height, .. } = *colour.desc();
        let depth = depth.map(Image::view).transpose()?;
        Ok(Self { view: colour.view()?, format: format.to_vulkan(), width, height, depth })
    }
}

/// A sampler that is destroyed when dropped.
pub struct Sampler {
    device: ash::Device,
    raw: vk::Sampler,
}

impl Sampler {
    /// Makes a sampler.
    ///
    /// # Safety
    /// The settings are valid for the device. The device outlives the sampler, which is idle when it is dropped.
    pub unsafe fn new(device: &ash::Device, info: &vk::SamplerCreateInfo<'_>) -> Result<Self> {
        // SAFETY: the caller vouches for the settings.
        let raw = unsafe { device.create_sampler(info, None) }.call("vkCreateSampler")?;
        Ok(Self { device: device.clone(), raw })
    }

    /// The Vulkan sampler.
    pub fn raw(&self) -> vk::Sampler {
        self.raw
    }

    pub(crate) fn device(&self) -> &ash::Device {
        &self.device
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that the device is alive and the sampler idle.
        unsafe { self.device.destroy_sampler(self.raw, None) }
    }
}

/// Records a barrier after which accesses of this kind, in this stage, see all earlier writes.
///
/// # Safety
/// The command buffer is the device's, and is recording outside a render pass.
pub unsafe fn wait_for_writes(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    stage: vk::PipelineStageFlags,
    access: vk::AccessFlags,
) {
    let barrier = vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE).dst_access_mask(access);
    let earlier = vk::PipelineStageFlags::ALL_COMMANDS;
    // SAFETY: the caller vouches for the command buffer.
    unsafe { device.cmd_pipeline_barrier(commands, earlier, stage, Default::default(), &[barrier], &[], &[]) }
}

/// Where triangles come from, with their vertex shader, and what happens to the target.
#[derive(Clone, Copy)]
pub enum Raster<'a> {
    /// One triangle covers the target.
    Fill,
    /// The target is cleared, and a vertex buffer gives two floats for each vertex.
    Corners(&'a [u8]),
    /// The target is cleared, and the shader makes its own vertices.
    Solid(&'a [u8]),
    /// The shader makes its own vertices, and premultiplied colours are laid over the target.
    Blend(&'a [u8]),
}

/// Every entry point is named `main`. Dropping the pipeline waits for the device, unless it is `idle_when_dropped`.
pub struct Pipeline {
    device: ash::Device,
    modules: Vec<vk::ShaderModule>,
    set_layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    /// Two, so that one can change while a frame in flight has the other.
    sets: Vec<vk::DescriptorSet>,
    current: usize,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    area: vk::Rect2D,
    waits_when_dropped: bool,
}

impl Pipeline {
    /// # Safety
    /// The bindings are valid, suit the shader, and outlive the pipeline, as does the device.
    unsafe fn with_bindings(device: &ash::Device, bindings: &[Binding]) -> Result<Self> {
        let mut this = Self {
            device: device.clone(),
            modules: Vec::new(),
            set_layout: Default::default(),
            pool: Default::default(),
            sets: Vec::new(),
            current: 0,
            layout: Default::default(),
            pipeline: Default::default(),
            pass: Default::default(),
            framebuffer: Default::default(),
            area: Default::default(),
            waits_when_dropped: false,
        };
        let slot = |(index, binding): (u32, &Binding)| {
            let slot = vk::DescriptorSetLayoutBinding::default().binding(index).descriptor_count(1);
            slot.descriptor_type(binding.kind()).stage_flags(vk::ShaderStageFlags::ALL)
        };
        let slots: Vec<_> = (0..).zip(bindings).map(slot).collect();
        let sizes: Vec<_> =
            bindings.iter().map(|b| vk::DescriptorPoolSize { ty: b.kind(), descriptor_count: 2 }).collect();
        let constants = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 128 }];
        // SAFETY: each object is made from valid ones, and the caller vouches for the bindings.
        unsafe {
            this.set_layout = device
                .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots), None)
                .call("vkCreateDescriptorSetLayout")?;
            this.pool = device
                .create_descriptor_pool(&vk::DescriptorPoolCreateInfo::default().max_sets(2).pool_sizes(&sizes), None)
                .call("vkCreateDescriptorPool")?;
            let sets = [this.set_layout; 2];
            this.sets = device
                .allocate_descriptor_sets(
                    &vk::DescriptorSetAllocateInfo::default().descriptor_pool(this.pool).set_layouts(&sets),
                )
                .call("vkAllocateDescriptorSets")?;
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets[..1]).push_constant_ranges(&constants);
            this.layout = device.create_pipeline_layout(&info, None).call("vkCreatePipelineLayout")?;
            this.bind(0, bindings);
        }
        Ok(this)
    }

    /// Fills set 0 or 1 with bindings of the same kinds as at first, and uses it from now on.
    ///
    /// # Safety
    /// The GPU has finished with that set, and the bindings outlive its next use.
    pub unsafe fn bind(&mut self, set: usize, bindings: &[Binding]) {
        self.current = set;
        for (index, &binding) in (0..).zip(bindings) {
            let mut image = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
            let mut buffer = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
            match binding {
                Binding::Sampled(view) | Binding::Storage(view) => image[0].image_view = view,
                Binding::Sampler(sampler) => image[0].sampler = sampler,
                Binding::Buffer(raw) => buffer[0].buffer = raw,
            }
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[set])
                .dst_binding(index)
                .descriptor_type(binding.kind());
            let write =
                if let Binding::Buffer(_) = binding { write.buffer_info(&buffer) } else { write.image_info(&image) };
            // SAFETY: the caller vouches that the set is idle and the binding valid.
            unsafe { self.device.update_descriptor_sets(&[write], &[]) };
        }
    }

    /// # Safety
    /// The code is valid SPIR-V for this stage.
    unsafe fn stage(
        &mut self,
        stage: vk::ShaderStageFlags,
        code: &[u8],
    ) -> Result<vk::PipelineShaderStageCreateInfo<'static>> {
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(code);
        // SAFETY: the caller vouches for the SPIR-V.
        let module =
            unsafe { self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None) }
                .call("vkCreateShaderModule")?;
        self.modules.push(module);
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }

    /// A compute pipeline.
    ///
    /// # Safety
    /// The shader is valid. The bindings suit it and outlive the pipeline, as does the device.
    pub unsafe fn compute(device: &ash::Device, shader: &[u8], bindings: &[Binding]) -> Result<Self> {
        // SAFETY: the caller vouches for the shader and its bindings.
        unsafe {
            let mut this = Self::with_bindings(device, bindings)?;
            let stage = this.stage(vk::ShaderStageFlags::COMPUTE, shader)?;
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(this.layout);
            this.pipeline = device
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, error)| error)
                .call("vkCreateComputePipelines")?[0];
            this.waits_when_dropped = true;
            Ok(this)
        }
    }

    /// A graphics pipeline.
    ///
    /// # Safety
    /// As for [`Pipeline::compute`], and the target outlives the pipeline too.
    pub unsafe fn draw(
        device: &ash::Device,
        fragment: &[u8],
        bindings: &[Binding],
        target: Target,
        raster: Raster<'_>,
    ) -> Result<Self> {
        use vk::{AccessFlags as Access, AttachmentLoadOp as Load, PipelineStageFlags as Stage};
        let (vertex, load): (&[u8], _) = match raster {
            Raster::Fill => (spirv!("fullscreen"), Load::DONT_CARE),
            Raster::Corners(code) | Raster::Solid(code) => (code, Load::CLEAR),
            Raster::Blend(code) => (code, Load::LOAD),
        };
        let layout = vk::ImageLayout::GENERAL;
        let attachment = vk::AttachmentDescription::default()
            .samples(vk::SampleCountFlags::TYPE_1)
            .initial_layout(layout)
            .final_layout(layout);
        let attachments = [
            attachment.format(target.format).load_op(load),
            attachment.format(vk::Format::D32_SFLOAT).load_op(Load::CLEAR),
        ];
        let references = [0, 1].map(|attachment| vk::AttachmentReference { attachment, layout });
        let subpass = vk::SubpassDescription::default().color_attachments(&references[..1]);
        let subpasses =
            [if target.depth.is_some() { subpass.depth_stencil_attachment(&references[1]) } else { subpass }];
        let after_last_draw = [vk::SubpassDependency::default()
            .src_subpass(vk::SUBPASS_EXTERNAL)
            .src_stage_mask(Stage::COLOR_ATTACHMENT_OUTPUT)
            .dst_stage_mask(Stage::COLOR_ATTACHMENT_OUTPUT)
            .src_access_mask(Access::COLOR_ATTACHMENT_WRITE)
            .dst_access_mask(Access::COLOR_ATTACHMENT_WRITE)];
        let attachments = &attachments[..1 + usize::from(target.depth.is_some())];
        let pass = vk::RenderPassCreateInfo::default()
            .attachments(attachments)
            .subpasses(&subpasses)
            .dependencies(&after_last_draw);

        let buffer =
            matches!(raster, Raster::Corners(_)).then(|| vk::VertexInputBindingDescription::default().stride(8));
        let position = buffer.map(|_| vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32_SFLOAT));
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(buffer.as_slice())
            .vertex_attribute_descriptions(position.as_slice());
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let lines = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true).depth_write_enable(true);
        let depth = depth.depth_compare_op(vk::CompareOp::GREATER_OR_EQUAL);
        let over = [vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(matches!(raster, Raster::Blend(_)))
            .src_color_blend_factor(vk::BlendFactor::ONE)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .dst_alpha_blend_factor(vk::BlendFactor::ONE)
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&over);
        // SAFETY: the caller vouches for the shaders, their bindings and the target.
        unsafe {
            let mut this = Self::with_bindings(device, bindings)?;
            this.pass = device.create_render_pass(&pass, None).call("vkCreateRenderPass")?;
            this.retarget(target)?;
            let stages = [
                this.stage(vk::ShaderStageFlags::VERTEX, vertex)?,
                this.stage(vk::ShaderStageFlags::FRAGMENT, fragment)?,
            ];
            let info = vk::GraphicsPipelineCreateInfo::default()
                .stages(&stages)
                .vertex_input_state(&input)
                .input_assembly_state(&assembly)
                .viewport_state(&viewport)
                .dynamic_state(&dynamic)
                .rasterization_state(&lines)
                .multisample_state(&samples)
                .depth_stencil_state(&depth)
                .color_blend_state(&blend)
                .layout(this.layout)
                .render_pass(this.pass);
            this.pipeline = device
                .create_graphics_pipelines(Default::default(), &[info], None)
                .map_err(|(_, error)| error)
                .call("vkCreateGraphicsPipelines")?[0];
            this.waits_when_dropped = true;
            Ok(this)
        }
    }

    /// The same pipeline, whose drop does not wait. Waiting for the device needs every one of its queues.
    ///
    /// # Safety
    /// The GPU has finished with the pipeline when it is dropped.
    pub unsafe fn idle_when_dropped(mut self) -> Self {
        self.waits_when_dropped = false;
        self
    }

    /// Draws into another target of the same formats from now on.
    ///
    /// # Safety
    /// The GPU has finished with the pipeline, and the target outlives its next use.
    pub unsafe fn retarget(&mut self, target: Target) -> Result<()> {
        let Target { width, height, .. } = target;
        let views = Vec::from_iter([target.view].into_iter().chain(target.depth));
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(self.pass)
            .attachments(&views)
            .width(width)
            .height(height)
            .layers(1);
        // SAFETY: the caller vouches for the new target, and that the old framebuffer is idle.
        unsafe {
            let new = self.device.create_framebuffer(&info, None).call("vkCreateFramebuffer")?;
            self.device.destroy_framebuffer(std::mem::replace(&mut self.framebuffer, new), None);
        }
        self.area = vk::Extent2D { width, height }.into();
        Ok(())
    }

    /// Binds the pipeline, and calls `work` to dispatch or, inside its render pass, to draw.
    ///
    /// # Safety
    /// The command buffer is recording outside a render pass.
    pub unsafe fn run(&self, commands: vk::CommandBuffer, constants: &[u32], work: impl FnOnce(&ash::Device)) {
        let device = &self.device;
        let draws = self.pass != vk::RenderPass::null();
        let point = if draws { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        let clear = [vk::ClearValue::default(); 2];
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.framebuffer)
            .render_area(self.area);
        // SAFETY: the caller vouches for the command buffer, and the pipeline's objects are alive.
        unsafe {
            if draws {
                device.cmd_begin_render_pass(commands, &begin.clear_values(&clear), vk::SubpassContents::INLINE);
                let vk::Extent2D { width, height } = self.area.extent;
                device.cmd_set_viewport(
                    commands,
                    0,
                    &[vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)],
                );
                device.cmd_set_scissor(commands, 0, &[self.area]);
            }
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.sets[self.current]], &[]);
            if !constants.is_empty() {
                device.cmd_push_constants(
                    commands,
                    self.layout,
                    vk::ShaderStageFlags::ALL,
                    0,
                    bytemuck::cast_slice(constants),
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
        // SAFETY: the caller vouches that the command buffer is recording outside a render pass.
        unsafe { self.run(commands, constants, |device| device.cmd_draw(commands, 3, 1, 0, 0)) }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: the GPU has finished with the pipeline, and each handle is this pipeline's own or null.
        unsafe {
            if self.waits_when_dropped {
                let _ = device.device_wait_idle();
            }
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_framebuffer(self.framebuffer, None);
            device.destroy_render_pass(self.pass, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            for &module in &self.modules {
                device.destroy_shader_module(module, None);
            }
        }
    }
}
