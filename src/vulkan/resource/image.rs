//! Making images, and their Vulkan handles.

use ash::vk;

use super::raw_image::RawImage;
use crate::bridge::{self, Backend, ImageRef, Resource, Tracked, get_or_make};
use crate::error::Result;
use crate::kernel::Access;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::{Bridge, Image, OnVulkan};
use crate::{ImageDesc, Packing};

impl<A: OnVulkan> bridge::Image<A> {
    /// The Vulkan image, for your own commands. Submit none of them while it is lent.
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
        Image::new(self, desc)
    }
}

impl VulkanBackend {
    /// Makes an image whose layout and contents are undefined.
    pub(crate) fn allocate_image(&mut self, desc: &ImageDesc) -> Result<RawImage> {
        self.allocate(|backend| RawImage::new(&backend.queue.device, desc, backend.origin()))
    }

    /// Puts a new image in its resting layout, and fills it with zeros unless it is compressed.
    pub(crate) fn clear_new_image(&mut self, raw: RawImage) -> Result<ImageRef<Self>> {
        let image = Tracked::new(&self.queue, raw);
        let uses = [(Resource::Image(image.clone()), Access::Overwrite)];
        let device = &self.queue.device;
        let handle = image.image.raw;
        let layout = vk::ImageLayout::GENERAL;
        let ranges = [image.range_with_stencil()];
        // SAFETY: the image is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::initialise(device, commands, &image);
            match image.desc.format.packing() {
                Packing::Block => {}
                Packing::Depth => {
                    device.raw().cmd_clear_depth_stencil_image(commands, handle, layout, &Default::default(), &ranges);
                }
                _ => device.raw().cmd_clear_color_image(commands, handle, layout, &Default::default(), &ranges),
            }
            barrier::record(device, commands, BarrierPoint::AfterCopy, &uses);
            Ok(())
        })?;
        Ok(image)
    }
}
