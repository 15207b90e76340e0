//! Images, and the ways in which a kernel takes one.

use cudarc::driver::LaunchConfig;

use super::{Api, Arg, Backend, Bridge, ImageRef, Overwrite, ReadOnly, Subresource, Value};
use crate::error::Result;
use crate::kernel::Access;
use crate::param::ImageView;
use crate::{ImageDesc, Packing, Sampling};

/// An image that kernels and the graphics API `A` both use.
///
/// It may be dropped at any time, on any thread, after the last commands that use it have been submitted.
pub struct Image<A: Api> {
    pub(crate) inner: ImageRef<A::Backend>,
}

impl<A: Api> Image<A> {
    /// Makes an image, filled with zero bytes. This is `gpu.image(desc)` for code that is generic over the API.
    /// Under wgpu, the image has no texture.
    pub fn new(gpu: &mut Bridge<A>, desc: ImageDesc) -> Result<Self> {
        let created = gpu.backend.create_image(&desc)?;
        Self::from_created(gpu, created)
    }

    /// Takes a new image, and zeroes it if it is compressed. Neither API has a command that clears blocks.
    pub(crate) fn from_created(gpu: &mut Bridge<A>, inner: ImageRef<A::Backend>) -> Result<Self> {
        let image = Self { inner };
        let desc = image.desc();
        if desc.format.packing() == Packing::Block {
            for level in 0..desc.levels {
                gpu.backend.upload(Subresource::Image(&image.inner, desc.region(level)), &mut |_, _, bytes| {
                    bytes.fill(0);
                    Ok(())
                })?;
            }
        }
        Ok(image)
    }

    /// Its format, shape and size.
    pub fn desc(&self) -> &ImageDesc {
        A::Backend::image_desc(&self.inner)
    }

    /// Checks that it belongs to this bridge, and is neither lent nor a slot of a ring, as the bridge's own calls do.
    pub fn check_at_rest(&self, gpu: &Bridge<A>) -> Result<()> {
        self.inner.check_at_rest(gpu.backend.queue(), "image").map(drop)
    }

    /// A launch with a thread for each texel of level 0.
    pub fn grid(&self) -> LaunchConfig {
        self.desc().grid(0)
    }

    /// The image as a kernel's texture.
    pub fn texture(&self, sampling: Sampling) -> ImageArg<'_, A> {
        ImageArg(Value::Image(&self.inner, ImageView::Texture(sampling), Access::Read))
    }

    /// A mip level as a kernel's surface. The borrow is shared, so that a kernel can read one level and
    /// write the next. For level 0 alone, pass `&mut image`.
    pub fn surface(&self, level: u32) -> ImageArg<'_, A> {
        ImageArg(Value::Image(&self.inner, ImageView::Surface(level), Access::ReadWrite))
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

impl<A: Api> std::fmt::Debug for Image<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Image").field(self.desc()).finish()
    }
}

/// A texture or a surface, as a kernel argument.
pub struct ImageArg<'a, A: Api>(Value<'a, A::Backend>);

impl<A: Api> Clone for ImageArg<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Api> Copy for ImageArg<'_, A> {}

impl<A: Api> Arg<A> for ImageArg<'_, A> {
    fn value(&self) -> Value<'_, A::Backend> {
        self.0
    }
}

impl<A: Api> Arg<A> for &mut Image<A> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Image(&self.inner, ImageView::Surface(0), Access::ReadWrite)
    }
}

impl<A: Api> Arg<A> for Overwrite<'_, Image<A>> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Image(&self.0.inner, ImageView::Surface(0), Access::Overwrite)
    }
}

impl<A: Api> Image<A> {
    /// Level 0, as the surface of a kernel that writes all of it. The other levels keep their contents.
    pub(crate) fn first_level_to_fill(&mut self) -> Value<'_, A::Backend> {
        let access = if self.desc().levels == 1 { Access::Overwrite } else { Access::ReadWrite };
        Value::Image(&self.inner, ImageView::Surface(0), access)
    }
}
