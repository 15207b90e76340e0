//! Pipelines that draw, and what they draw into.

use ash::vk;

use super::{Binding, Pipeline, spirv};
use crate::ImageDesc;
use crate::error::Result;
use crate::vulkan::{Call, Image};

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

impl Pipeline {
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
}
