//! Shared images.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use cudarc::driver::LaunchConfig;

use super::Bridge;
use super::barrier::{self, Step};
use super::image_core::ImageCore;
use super::link::{Lender, get_or_make};
use super::queue::Retiring;
use super::staging::{Part, zeroed_vec};
use crate::cuda::{LentImage, LentImageMut};
use crate::error::{Result, ensure};
use crate::format::Packing;
use crate::kernel::args::{Access, Arg, Resource, Uses, Value};
use crate::kernel::{Lend, Overwrite, ReadOnly};
use crate::param::ImageView;
use crate::sampling::Sampling;
use crate::shape::{ImageDesc, Region};

pub(super) type SharedImage = Arc<Retiring<ImageCore>>;

/// An image that kernels and Vulkan both use. It rests on the bridge's queue, in `GENERAL` layout unless it
/// was adopted in another.
///
/// It may be dropped at any time after the last command buffer that uses it has been submitted.
pub struct Image {
    pub(crate) core: SharedImage,
}

impl Image {
    /// Its format, shape and size.
    pub fn desc(&self) -> &ImageDesc {
        &self.core.desc
    }

    /// A launch with a thread for each texel of level 0.
    pub fn grid(&self) -> LaunchConfig {
        self.desc().grid(0)
    }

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

    /// The image as a kernel's texture.
    pub fn texture(&self, sampling: Sampling) -> ImageArg<'_> {
        ImageArg(self, ImageView::Texture(sampling), Access::Read)
    }

    /// A mip level as a kernel's surface. The borrow is shared, so that a kernel can read one level and
    /// write the next. For level 0 alone, pass `&mut image`.
    pub fn surface(&self, level: u32) -> ImageArg<'_> {
        ImageArg(self, ImageView::Surface(level), Access::ReadWrite)
    }

    /// The image, to be lent for reading only.
    pub fn read_only(&mut self) -> ReadOnly<'_, Self> {
        ReadOnly(self)
    }

    /// The image, to be lent or passed to a kernel that writes all of it, every level included.
    pub fn overwrite(&mut self) -> Overwrite<'_, Self> {
        Overwrite(self)
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Image").field(self.desc()).finish()
    }
}

/// A texture or a surface, as a kernel argument.
#[derive(Clone, Copy, Debug)]
pub struct ImageArg<'a>(&'a Image, ImageView, Access);

impl Arg<Bridge> for ImageArg<'_> {
    fn value(&self) -> Value<'_, Bridge> {
        Value::Image(&self.0.core, self.1, self.2)
    }
}

impl Arg<Bridge> for &mut Image {
    fn value(&self) -> Value<'_, Bridge> {
        Value::Image(&self.core, ImageView::Surface(0), Access::ReadWrite)
    }
}

impl Arg<Bridge> for Overwrite<'_, Image> {
    fn value(&self) -> Value<'_, Bridge> {
        Value::Image(&self.0.core, ImageView::Surface(0), Access::Overwrite)
    }
}

macro_rules! lend {
    ($($type:ty $(, $field:tt)?: $access:ident, $lent:ident, $make:expr;)+) => {$(
        impl Lend<Bridge> for $type {
            type Lent<'a> = $lent<'a>;
            type Held = SharedImage;

            fn hold(self, uses: &mut Uses<Bridge>) -> SharedImage {
                uses.push((Resource::Image(self$(.$field)?.core.clone()), Access::$access));
                self$(.$field)?.core.clone()
            }

            fn view<'a>(held: &'a SharedImage, lender: &'a Lender) -> Result<$lent<'a>> {
                $make(held.on(&lender.queue, "image")?.cuda(&lender.link)?, &*lender.context)
            }
        }
    )+};
}

lend! {
    &mut Image: ReadWrite, LentImageMut, LentImageMut::new;
    Overwrite<'_, Image>, 0: Overwrite, LentImageMut, LentImageMut::new;
    ReadOnly<'_, Image>, 0: Read, LentImage, |array, context| Ok(LentImage::new(array, context));
}

impl Bridge {
    /// Makes an image, filled with zero bytes.
    pub fn image(&mut self, desc: ImageDesc) -> Result<Image> {
        let core = self.allocating(|bridge| ImageCore::new(&bridge.queue.gpu, &desc, bridge.origin()))?;
        let core = Arc::new(Retiring::new(&self.queue, core));
        let gpu = &self.queue.gpu;
        let (raw, general, ranges) = (core.image.raw, vk::ImageLayout::GENERAL, [core.range()]);
        let packing = desc.format.packing();
        // SAFETY: the image is new and has transfer usage, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::initialise(gpu, commands, &core);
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
        // Vulkan has no command that clears compressed blocks.
        for level in (0..desc.levels).filter(|_| packing == Packing::Block) {
            self.staging.upload(Part::Image(&core, desc.region(level)), |_, _, bytes| {
                bytes.fill(0);
                Ok(())
            })?;
        }
        Ok(Image { core })
    }

    /// Fills level 0 of an image from tightly packed texels, in order with the work on the queue.
    pub fn write_image<T: Pod>(&mut self, image: &mut Image, texels: &[T]) -> Result<()> {
        self.write_region(image, image.desc().region(0), texels)
    }

    /// Fills a region of an image from tightly packed texels, in order with the work on the queue.
    pub fn write_region<T: Pod>(&mut self, image: &mut Image, region: Region, texels: &[T]) -> Result<()> {
        let desc = image.core.on(&self.queue, "image")?.desc;
        let (size, given) = (desc.check_region(&region)?.bytes(), size_of_val(texels));
        ensure!(given == size, InvalidSize, "{given} bytes were given for {:?} texels of {:?}", region.extent, desc.format;
            "give exactly {size}, with no padding between rows");
        self.staging.write(Part::Image(&image.core, region), bytemuck::cast_slice(texels))
    }

    /// Waits for the work on the queue, and reads level 0 of an image as tightly packed texels.
    pub fn read_image<T: Pod>(&mut self, image: &Image) -> Result<Vec<T>> {
        self.read_region(image, image.desc().region(0))
    }

    /// Waits for the work on the queue, and reads a region of an image as tightly packed texels.
    pub fn read_region<T: Pod>(&mut self, image: &Image, region: Region) -> Result<Vec<T>> {
        let desc = image.core.on(&self.queue, "image")?.desc;
        let (size, element) = (desc.check_region(&region)?.bytes(), size_of::<T>());
        ensure!(size.checked_rem(element) == Some(0), InvalidSize, "{size} bytes cannot be read as elements of {element} bytes";
            "read bytes, channels or texels; one of {:?} has {} bytes", desc.format, desc.format.block_bytes());
        let mut texels = zeroed_vec(size / element)?;
        self.staging.read(Part::Image(&image.core, region), bytemuck::cast_slice_mut(&mut texels))?;
        Ok(texels)
    }
}
