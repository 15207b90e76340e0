//! Images in Vulkan.

use std::sync::Arc;

use ash::vk;

use super::raw_image::ImageCore;
use crate::bridge;
use crate::bridge::{get_or_make, subresource};
use crate::error::Result;
use crate::format::Packing;
use crate::kernel::args::{Access, Resource};
use crate::shape::ImageDesc;
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::Step;
use crate::vulkan::queue::external::{Companion, Kept};
use crate::vulkan::queue::{barrier, external};

/// An image that kernels and Vulkan both use. It rests on the bridge's queue, in `GENERAL` layout unless it
/// was adopted in another.
pub type Image = bridge::Image<Bridge>;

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
        self.zeroed_image(core)
    }

    /// Makes an image that another library also has. `share` gets its handle, its usage and that library's
    /// share, and returns a companion that keeps the other share. The image rests in `layout`.
    ///
    /// # Safety
    /// The library drops its share only when its own work on the image is done.
    pub(crate) unsafe fn shared_image(
        &mut self,
        desc: ImageDesc,
        layout: vk::ImageLayout,
        share: impl FnOnce(vk::Image, vk::ImageUsageFlags, Arc<Kept<vk::Image>>) -> Result<Box<dyn Companion>>,
    ) -> Result<Image> {
        let mut core = self.allocating(|bridge| ImageCore::new(&bridge.queue.gpu, &desc, bridge.origin()))?;
        // SAFETY: promised by the caller. If `share` fails, the image has never been used.
        let kept = unsafe { external::keep(&mut core.image, &core.memory) };
        (core.companion, core.layout) = (Some(share(core.image.raw, core.usage, kept)?), layout);
        self.zeroed_image(core)
    }

    fn zeroed_image(&mut self, core: ImageCore) -> Result<Image> {
        let (desc, image) = (core.desc, Image::new(&self.queue, core));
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
            barrier::record(gpu, commands, Step::AfterCopy, &[(Resource::Image(core.clone()), Access::Overwrite)]);
            Ok(())
        })?;
        subresource::zero_blocks(self, &image)?;
        Ok(image)
    }
}
