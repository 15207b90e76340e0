//! What can be lent to CUDA.

use super::args::{Backend, Uses, for_tuples};
use crate::error::Result;

/// Resources that bridge `B` can lend in one hand-off.
///
/// | lent | the closure receives |
/// |---|---|
/// | `&mut image`, `image.overwrite()` | [`LentImageMut`](crate::cuda::LentImageMut) |
/// | `image.read_only()` | [`LentImage`](crate::cuda::LentImage) |
/// | `&mut buffer`, `buffer.overwrite()` | [`LentBufferMut`](crate::cuda::LentBufferMut) |
/// | `buffer.read_only()` | [`LentBuffer`](crate::cuda::LentBuffer) |
/// | a tuple or `Vec` of these | a tuple or `Vec` of those |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent",
    note = "lend `&mut image`, `&mut buffer`, `resource.read_only()`, `resource.overwrite()`, or a tuple or Vec of them"
)]
pub trait Lend<B: Backend> {
    /// What the closure receives.
    type Lent<'a>;

    #[doc(hidden)]
    type Held: 'static;

    #[doc(hidden)]
    fn hold(self, uses: &mut Uses<B>) -> Self::Held;

    #[doc(hidden)]
    fn view<'a>(held: &'a Self::Held, lend_context: &'a B::LendContext) -> Result<Self::Lent<'a>>;
}

/// A resource that CUDA will only read. On the staged route it is not copied back.
pub struct ReadOnly<'a, R>(pub(crate) &'a mut R);

/// A resource of which CUDA will write every texel or element, and read none before that.
/// On the staged route its old contents are not copied over. What is not written becomes undefined.
pub struct Overwrite<'a, R>(pub(crate) &'a mut R);

impl<B: Backend, R: Lend<B>> Lend<B> for Vec<R> {
    type Lent<'a> = Vec<R::Lent<'a>>;
    type Held = Vec<R::Held>;

    fn hold(self, uses: &mut Uses<B>) -> Self::Held {
        self.into_iter().map(|resource| resource.hold(uses)).collect()
    }

    fn view<'a>(held: &'a Self::Held, lend_context: &'a B::LendContext) -> Result<Self::Lent<'a>> {
        held.iter().map(|held| R::view(held, lend_context)).collect()
    }
}

macro_rules! lend {
    ($($name:ident)*) => {
        #[allow(non_snake_case, unused_variables, clippy::unused_unit)]
        impl<B: Backend, $($name: Lend<B>),*> Lend<B> for ($($name,)*) {
            type Lent<'a> = ($($name::Lent<'a>,)*);
            type Held = ($($name::Held,)*);

            fn hold(self, uses: &mut Uses<B>) -> Self::Held {
                let ($($name,)*) = self;
                ($($name.hold(uses),)*)
            }

            fn view<'a>(held: &'a Self::Held, lend_context: &'a B::LendContext) -> Result<Self::Lent<'a>> {
                let ($($name,)*) = held;
                Ok(($($name::view($name, lend_context)?,)*))
            }
        }
    };
}

for_tuples!(lend);
