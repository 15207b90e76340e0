//! A small Vulkan pipeline, for programs that run a shader or two beside their kernels. The viewer draws with it.

mod bindings;
mod graphics;

use ash::vk;

pub use self::bindings::{Binding, Sampler};
pub use self::graphics::{Raster, Target};
use crate::error::Result;
use crate::vulkan::Call;

/// The SPIR-V that the build script made from `NAME.wgsl`.
macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".spv"))
    };
}

pub(crate) use spirv;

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
                Binding::Buffer(raw) | Binding::Uniform(raw) => buffer[0].buffer = raw,
                Binding::BufferPart(raw, [start, end]) => {
                    buffer[0] = vk::DescriptorBufferInfo { buffer: raw, offset: start, range: end - start };
                }
            }
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[set])
                .dst_binding(index)
                .descriptor_type(binding.kind());
            let is_buffer = buffer[0].buffer != vk::Buffer::null();
            let write = if is_buffer { write.buffer_info(&buffer) } else { write.image_info(&image) };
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
        unsafe { Self::specialized(device, shader, &[], bindings) }
    }

    /// A compute pipeline, with a value for each of the shader's specialization constants, in the order of their ids.
    ///
    /// # Safety
    /// As for [`Pipeline::compute`]. Each of those constants has 32 bits.
    pub unsafe fn specialized(
        device: &ash::Device,
        shader: &[u8],
        constants: &[u32],
        bindings: &[Binding],
    ) -> Result<Self> {
        let entry = |id: u32| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries = Vec::from_iter((0..constants.len() as u32).map(entry));
        let values = vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(constants));
        // SAFETY: the caller vouches for the shader, its constants and its bindings.
        unsafe {
            let mut this = Self::with_bindings(device, bindings)?;
            let stage = this.stage(vk::ShaderStageFlags::COMPUTE, shader)?.specialization_info(&values);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(this.layout);
            this.pipeline = device
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, error)| error)
                .call("vkCreateComputePipelines")?[0];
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
