//! Images in Vulkan.

use std::sync::Arc;

use ash::vk;

use super::raw_image::RawImage;
use crate::bridge;
use crate::bridge::{get_or_make, subresource};
use crate::error::Result;
use crate::format::Packing;
use crate::kernel::args::{Access, Resource};
use crate::shape::ImageDesc;
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::external::{CoOwned, ExternalOwner};
use crate::vulkan::queue::{barrier, external};

/// An image that kernels and Vulkan both use. It rests on the bridge's queue, in `GENERAL` layout unless it
/// was adopted in another.
pub type Image = bridge::Image<Bridge>;

impl Image {
    /// The Vulkan image, for your own commands. Submit none of them from inside a `lend` of it.
    pub fn raw(&self) -> vk::Image {
        self.inner.image.raw
    }

    /// A view of all its levels and layers, which lives as long as the image.
    pub fn view(&self) -> Result<vk::ImageView> {
        Ok(get_or_make(&self.inner.view, || self.inner.whole_view())?.raw)
    }

    /// What Vulkan may do with it: sampling, copies, and storage and attachment where the format allows.
    pub fn usage(&self) -> vk::ImageUsageFlags {
        self.inner.usage
    }
}

impl Bridge {
    /// Makes an image, filled with zero bytes.
    pub fn image(&mut self, desc: ImageDesc) -> Result<Image> {
        let core = self.allocating(|bridge| RawImage::new(&bridge.queue.device, &desc, bridge.origin()))?;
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
        share: impl FnOnce(vk::Image, vk::ImageUsageFlags, Arc<CoOwned<vk::Image>>) -> Result<Box<dyn ExternalOwner>>,
    ) -> Result<Image> {
        let mut core = self.allocating(|bridge| RawImage::new(&bridge.queue.device, &desc, bridge.origin()))?;
        // SAFETY: promised by the caller. If `share` fails, the image has never been used.
        let kept = unsafe { external::keep(&mut core.image, &core.memory) };
        (core.external_owner, core.layout) = (Some(share(core.image.raw, core.usage, kept)?), layout);
        self.zeroed_image(core)
    }

    fn zeroed_image(&mut self, core: RawImage) -> Result<Image> {
        let (desc, image) = (core.desc, Image::new(&self.queue, core));
        let (device, core) = (&self.queue.device, &image.inner);
        let (raw, general, ranges) = (core.image.raw, vk::ImageLayout::GENERAL, [core.range()]);
        let packing = desc.format.packing();
        // SAFETY: the image is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::initialise(device, commands, core);
            match packing {
                Packing::Block => {}
                Packing::Depth => {
                    device.raw().cmd_clear_depth_stencil_image(commands, raw, general, &Default::default(), &ranges)
                }
                _ => device.raw().cmd_clear_color_image(commands, raw, general, &Default::default(), &ranges),
            }
            barrier::record(
                device,
                commands,
                BarrierPoint::AfterCopy,
                &[(Resource::Image(core.clone()), Access::Overwrite)],
            );
            Ok(())
        })?;
        subresource::zero_blocks(self, &image)?;
        Ok(image)
    }
}
