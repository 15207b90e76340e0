//! Images in Vulkan.

use ash::vk;

use super::Bridge;
use super::barrier::{self, Step};
use super::image_core::ImageCore;
use crate::error::Result;
use crate::format::Packing;
use crate::shape::ImageDesc;
use crate::shared::{self, get_or_make, part};

/// An image that kernels and Vulkan both use. It rests on the bridge's queue, in `GENERAL` layout unless it
/// was adopted in another.
pub type Image = shared::Image<Bridge>;

impl Image {
    /// The Vulkan image, for your own commands. Submit none of them from inside a `lend` of it.
    pub fn raw(&self) -> vk::Image {
        self.core.image.raw
    }

    /// A view of all its levels and layers, which lives as long as the image.
    pub fn view(&self) -> Result<vk::ImageView> {
        Ok(get_or_make(&self.core.view, || self.core.whole_view())?.raw)
    }

    /// What Vulkan may do with it: sampling, copies, and storage and attachment where the format allows.
    pub fn usage(&self) -> vk::ImageUsageFlags {
        self.core.usage
    }
}

impl Bridge {
    /// Makes an image, filled with zero bytes.
    pub fn image(&mut self, desc: ImageDesc) -> Result<Image> {
        let core = self.allocating(|bridge| ImageCore::new(&bridge.queue.gpu, &desc, bridge.origin()))?;
        let image = Image::new(&self.queue, core);
        let (gpu, core) = (&self.queue.gpu, &image.core);
        let (raw, general, ranges) = (core.image.raw, vk::ImageLayout::GENERAL, [core.range()]);
        let packing = desc.format.packing();
        // SAFETY: the image is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::initialise(gpu, commands, core);
            match packing {
                Packing::Block => {}
                Packing::Depth => {
                    gpu.device().cmd_clear_depth_stencil_image(commands, raw, general, &Default::default(), &ranges)
                }
                _ => gpu.device().cmd_clear_color_image(commands, raw, general, &Default::default(), &ranges),
            }
            barrier::record(gpu, commands, Step::AfterCopy, &[]);
            Ok(())
        })?;
        part::zero_blocks(self, &image)?;
        Ok(image)
    }
}
