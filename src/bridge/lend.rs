//! What can be lent to CUDA.

use bytemuck::Pod;

use super::args::for_tuples;
use super::{Api, Buffer, BufferRef, Image, ImageRef, LendContext, Resource, Uses};
use crate::cuda::{LentBuffer, LentBufferMut, LentImage, LentImageMut};
use crate::error::Result;
use crate::kernel::Access;

/// Resources that a bridge to `A` can lend in one hand-off.
///
/// | lent | the loan gives |
/// |---|---|
/// | `&mut image`, `image.overwrite()` | [`LentImageMut`] |
/// | `image.read_only()` | [`LentImage`] |
/// | `&mut buffer`, `buffer.overwrite()` | [`LentBufferMut`] |
/// | `buffer.read_only()` | [`LentBuffer`] |
/// | a tuple or `Vec` of these | a tuple or `Vec` of those |
/// | a [`LoanList`](super::LoanList) | a [`LentList`](super::LentList) |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent",
    note = "lend `&mut image`, `&mut buffer`, `resource.read_only()`, `resource.overwrite()`, a tuple or Vec of \
        them, or a LoanList"
)]
pub trait Lend<A: Api> {
    /// What the loan gives.
    type Lent<'a>;

    /// References that keep the resources alive for the loan.
    #[doc(hidden)]
    type Held: 'static;

    /// Appends the resources to the loan's list.
    #[doc(hidden)]
    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held;

    #[doc(hidden)]
    fn view<'a>(held: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>>;
}

/// A resource that CUDA will only read. On the staged route it is not copied back.
pub struct ReadOnly<'a, R>(pub(crate) &'a mut R);

/// A resource of which CUDA will write every texel or element, and read none before that.
/// On the staged route its old contents are not copied over. What is not written becomes undefined.
pub struct Overwrite<'a, R>(pub(crate) &'a mut R);

impl<A: Api> Image<A> {
    pub(crate) fn hold_for(&self, access: Access, uses: &mut Uses<A::Backend>) -> ImageRef<A::Backend> {
        uses.push((Resource::Image(self.inner.clone()), access));
        self.inner.clone()
    }
}

impl<T, A: Api> Buffer<T, A> {
    pub(crate) fn hold_for(&self, access: Access, uses: &mut Uses<A::Backend>) -> BufferRef<A::Backend> {
        uses.push((Resource::Buffer(self.inner.clone()), access));
        self.inner.clone()
    }
}

impl<A: Api> Lend<A> for &mut Image<A> {
    type Lent<'a> = LentImageMut<'a>;
    type Held = ImageRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.hold_for(Access::ReadWrite, uses)
    }

    fn view<'a>(image: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.image_mut(image)
    }
}

impl<A: Api> Lend<A> for Overwrite<'_, Image<A>> {
    type Lent<'a> = LentImageMut<'a>;
    type Held = ImageRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.0.hold_for(Access::Overwrite, uses)
    }

    fn view<'a>(image: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.image_mut(image)
    }
}

impl<A: Api> Lend<A> for ReadOnly<'_, Image<A>> {
    type Lent<'a> = LentImage<'a>;
    type Held = ImageRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.0.hold_for(Access::Read, uses)
    }

    fn view<'a>(image: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.image(image)
    }
}

impl<T: Pod, A: Api> Lend<A> for &mut Buffer<T, A> {
    type Lent<'a> = LentBufferMut<'a, T>;
    type Held = BufferRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.hold_for(Access::ReadWrite, uses)
    }

    fn view<'a>(buffer: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.buffer(buffer).map(LentBufferMut)
    }
}

impl<T: Pod, A: Api> Lend<A> for Overwrite<'_, Buffer<T, A>> {
    type Lent<'a> = LentBufferMut<'a, T>;
    type Held = BufferRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.0.hold_for(Access::Overwrite, uses)
    }

    fn view<'a>(buffer: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.buffer(buffer).map(LentBufferMut)
    }
}

impl<T: Pod, A: Api> Lend<A> for ReadOnly<'_, Buffer<T, A>> {
    type Lent<'a> = LentBuffer<'a, T>;
    type Held = BufferRef<A::Backend>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.0.hold_for(Access::Read, uses)
    }

    fn view<'a>(buffer: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        context.buffer(buffer)
    }
}

impl<A: Api, R: Lend<A>> Lend<A> for Vec<R> {
    type Lent<'a> = Vec<R::Lent<'a>>;
    type Held = Vec<R::Held>;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
        self.into_iter().map(|resource| resource.hold(uses)).collect()
    }

    fn view<'a>(held: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        held.iter().map(|held| R::view(held, context)).collect()
    }
}

macro_rules! tuple_of_resources {
    ($($name:ident)*) => {
        #[allow(non_snake_case, unused_variables, clippy::unused_unit)]
        impl<A: Api, $($name: Lend<A>),*> Lend<A> for ($($name,)*) {
            type Lent<'a> = ($($name::Lent<'a>,)*);
            type Held = ($($name::Held,)*);

            fn hold(self, uses: &mut Uses<A::Backend>) -> Self::Held {
                let ($($name,)*) = self;
                ($($name.hold(uses),)*)
            }

            fn view<'a>(held: &'a Self::Held, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
                let ($($name,)*) = held;
                Ok(($($name::view($name, context)?,)*))
            }
        }
    };
}

for_tuples!(tuple_of_resources);
