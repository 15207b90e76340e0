//! What a frame is made of.

use bytemuck::Pod;

use crate::bridge::{Api, Buffer, Image, LendContext, Uses};
use crate::cuda::{LentBufferMut, LentImageMut};
use crate::error::Result;
use crate::kernel::Access;

/// The images and buffers of a frame, as [`Frame::list`] collects them.
pub struct Parts<A: Api> {
    pub(super) uses: Uses<A::Backend>,
}

/// What a frame on a bridge to `A` is made of: an [`Image`], a [`Buffer`], a pair of frames, or a struct of yours.
/// Under wgpu, the pairs that `image` and `buffer` return are frames too.
///
/// A producer writes all of a frame. What it finds there beforehand is unspecified.
///
/// ```
/// # use cuglass::{Result, cuda::LentImageMut, vulkan::*};
/// use cuglass::frames::{Frame, LendContext, Parts};
///
/// struct Target {
///     colour: Image,
///     depth: Image,
///     descriptors: cuglass::ash::vk::DescriptorSet,
/// }
///
/// // SAFETY: both methods name the same two images, which the target owns.
/// unsafe impl Frame<Vulkan> for Target {
///     type Lent<'a> = [LentImageMut<'a>; 2];
///
///     fn list(&self, parts: &mut Parts<Vulkan>) {
///         self.colour.list(parts);
///         self.depth.list(parts);
///     }
///
///     fn lent<'a>(&'a self, context: &'a LendContext<Vulkan>) -> Result<Self::Lent<'a>> {
///         Ok([self.colour.lent(context)?, self.depth.lent(context)?])
///     }
/// }
/// ```
///
/// # Safety
/// `list` always names the same parts, which no other frame has, and `lent` passes its context to no others.
pub unsafe trait Frame<A: Api>: Send + 'static {
    /// What the producer's closure receives.
    type Lent<'a>
    where
        Self: 'a;

    /// Calls this method of each of the frame's parts.
    fn list(&self, parts: &mut Parts<A>);

    /// The frame as CUDA sees it, made from what this method gives for its parts.
    fn lent<'a>(&'a self, context: &'a LendContext<A>) -> Result<Self::Lent<'a>>;
}

// SAFETY: the image is its own only part.
unsafe impl<A: Api> Frame<A> for Image<A> {
    type Lent<'a> = LentImageMut<'a>;

    fn list(&self, parts: &mut Parts<A>) {
        self.hold_for(Access::Overwrite, &mut parts.uses);
    }

    fn lent<'a>(&'a self, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.image_mut(&self.inner)
    }
}

// SAFETY: the buffer is its own only part.
unsafe impl<T: Pod, A: Api> Frame<A> for Buffer<T, A> {
    type Lent<'a> = LentBufferMut<'a, T>;

    fn list(&self, parts: &mut Parts<A>) {
        self.hold_for(Access::Overwrite, &mut parts.uses);
    }

    fn lent<'a>(&'a self, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.buffer(&self.inner).map(LentBufferMut)
    }
}

// SAFETY: both methods go to the two frames, which the pair owns.
unsafe impl<A: Api, F: Frame<A>, G: Frame<A>> Frame<A> for (F, G) {
    type Lent<'a>
        = (F::Lent<'a>, G::Lent<'a>)
    where
        Self: 'a;

    fn list(&self, parts: &mut Parts<A>) {
        self.0.list(parts);
        self.1.list(parts);
    }

    fn lent<'a>(&'a self, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        Ok((self.0.lent(context)?, self.1.lent(context)?))
    }
}

#[cfg(feature = "wgpu")]
mod wgpu_pairs {
    use super::*;
    use crate::wgpu::Wgpu;

    // SAFETY: both methods go to the image, which the pair owns.
    unsafe impl Frame<Wgpu> for (Image<Wgpu>, wgpu::Texture) {
        type Lent<'a> = LentImageMut<'a>;

        fn list(&self, parts: &mut Parts<Wgpu>) {
            self.0.list(parts);
        }

        fn lent<'a>(&'a self, context: &'a LendContext<Wgpu>) -> Result<Self::Lent<'a>> {
            self.0.lent(context)
        }
    }

    // SAFETY: both methods go to the bridge's buffer, which the pair owns.
    unsafe impl<T: Pod> Frame<Wgpu> for (Buffer<T, Wgpu>, wgpu::Buffer) {
        type Lent<'a> = LentBufferMut<'a, T>;

        fn list(&self, parts: &mut Parts<Wgpu>) {
            self.0.list(parts);
        }

        fn lent<'a>(&'a self, context: &'a LendContext<Wgpu>) -> Result<Self::Lent<'a>> {
            self.0.lent(context)
        }
    }
}
