//! Images, as kernel arguments and as things to lend.

use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::{DeferredDrop, Graphics, LendContext};
use crate::cuda::{LentImage, LentImageMut};
use crate::error::Result;
use crate::kernel::args::{Access, Arg, Resource, Uses, Value};
use crate::kernel::{Lend, Overwrite, ReadOnly};
use crate::param::ImageView;
use crate::{ImageDesc, Sampling};

/// An image that kernels and the graphics API of bridge `B` both use.
///
/// It may be dropped at any time, on any thread, after the last commands that use it have been submitted.
pub struct Image<B: Graphics> {
    pub(crate) inner: Arc<B::Image>,
}

impl<B: Graphics> Image<B> {
    pub(crate) fn new(queue: &Arc<B::Queue>, core: B::RawImage) -> Self {
        Self { inner: Arc::new(DeferredDrop::new(queue, core)) }
    }

    /// Its format, shape and size.
    pub fn desc(&self) -> &ImageDesc {
        B::desc(&self.inner)
    }

    /// A launch with a thread for each texel of level 0.
    pub fn grid(&self) -> LaunchConfig {
        self.desc().grid(0)
    }

    /// The image as a kernel's texture.
    pub fn texture(&self, sampling: Sampling) -> ImageArg<'_, B> {
        ImageArg(self, ImageView::Texture(sampling), Access::Read)
    }

    /// A mip level as a kernel's surface. The borrow is shared, so that a kernel can read one level and
    /// write the next. For level 0 alone, pass `&mut image`.
    pub fn surface(&self, level: u32) -> ImageArg<'_, B> {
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

impl<B: Graphics> std::fmt::Debug for Image<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Image").field(self.desc()).finish()
    }
}

/// A texture or a surface, as a kernel argument.
pub struct ImageArg<'a, B: Graphics>(&'a Image<B>, ImageView, Access);

impl<B: Graphics> Clone for ImageArg<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Graphics> Copy for ImageArg<'_, B> {}

impl<B: Graphics> Arg<B> for ImageArg<'_, B> {
    fn value(&self) -> Value<'_, B> {
        Value::Image(&self.0.inner, self.1, self.2)
    }
}

impl<B: Graphics> Arg<B> for &mut Image<B> {
    fn value(&self) -> Value<'_, B> {
        Value::Image(&self.inner, ImageView::Surface(0), Access::ReadWrite)
    }
}

impl<B: Graphics> Arg<B> for Overwrite<'_, Image<B>> {
    fn value(&self) -> Value<'_, B> {
        Value::Image(&self.0.inner, ImageView::Surface(0), Access::Overwrite)
    }
}

macro_rules! lend {
    ($($type:ty $(, $field:tt)?: $access:ident, $lent:ident, $make:expr;)+) => {$(
        impl<B: Graphics> Lend<B> for $type {
            type Lent<'a> = $lent<'a>;
            type Held = Arc<B::Image>;

            fn hold(self, uses: &mut Uses<B>) -> Self::Held {
                uses.push((Resource::Image(self$(.$field)?.inner.clone()), Access::$access));
                self$(.$field)?.inner.clone()
            }

            fn view<'a>(held: &'a Self::Held, lend_context: &'a LendContext<B>) -> Result<$lent<'a>> {
                $make(B::array(held.check_owner(&lend_context.queue, "image")?, &lend_context.link)?, &*lend_context.context)
            }
        }
    )+};
}

lend! {
    &mut Image<B>: ReadWrite, LentImageMut, LentImageMut::new;
    Overwrite<'_, Image<B>>, 0: Overwrite, LentImageMut, LentImageMut::new;
    ReadOnly<'_, Image<B>>, 0: Read, LentImage, |array, context| Ok(LentImage::new(array, context));
}
