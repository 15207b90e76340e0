//! What can be passed to a kernel.

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::param::{BufferView, ImageView};

/// A launch or a loan with up to this many images and buffers allocates nothing.
pub(crate) const INLINE_RESOURCES: usize = 16;

/// A bridge, as far as arguments need to know it.
pub trait Backend: 'static {
    type Image: 'static;
    type Buffer: 'static;
    /// What it takes to give CUDA's view of a resource on one stream.
    type LendContext;
}

/// What CUDA does with a resource, which decides what has to be copied or mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    ReadWrite,
    /// All of it is written, and nothing is read before that.
    Overwrite,
}

/// A share in an image or a buffer.
pub enum Resource<B: Backend> {
    Image(Arc<B::Image>),
    Buffer(Arc<B::Buffer>),
}

impl<B: Backend> Clone for Resource<B> {
    fn clone(&self) -> Self {
        match self {
            Self::Image(image) => Self::Image(image.clone()),
            Self::Buffer(buffer) => Self::Buffer(buffer.clone()),
        }
    }
}

/// A resource and its access.
pub type Use<B> = (Resource<B>, Access);

/// A list of uses that allocates only when it is longer than any one kernel's.
pub type Uses<B> = SmallVec<[Use<B>; INLINE_RESOURCES]>;

/// Each resource once, with an access that covers all its uses.
pub(crate) fn distinct<B: Backend>(uses: &[Use<B>]) -> SmallVec<[(&Resource<B>, Access); INLINE_RESOURCES]> {
    let identity = |resource: &Resource<B>| match resource {
        Resource::Image(image) => Arc::as_ptr(image).addr(),
        Resource::Buffer(buffer) => Arc::as_ptr(buffer).addr(),
    };
    let mut order: SmallVec<[usize; INLINE_RESOURCES]> = (0..uses.len()).collect();
    order.sort_unstable_by_key(|&index| (identity(&uses[index].0), index));
    let mut all: SmallVec<[_; INLINE_RESOURCES]> =
        order.into_iter().map(|index| (&uses[index].0, uses[index].1)).collect();
    all.dedup_by(|later, first| {
        let same = identity(later.0) == identity(first.0);
        // Nothing that follows an overwrite can see what was there before it.
        if same && first.1 == Access::Read && later.1 != Access::Read {
            first.1 = Access::ReadWrite;
        }
        same
    });
    all
}

/// An argument with its type erased.
pub enum Value<'a, B: Backend> {
    Bytes(&'a [u8]),
    Image(&'a Arc<B::Image>, ImageView, Access),
    Buffer(&'a Arc<B::Buffer>, BufferView, Access),
}

/// One argument of a kernel on bridge `B`.
///
/// | in Rust | in the kernel |
/// |---|---|
/// | a number, array or struct that is [`Pod`] | a value of the same layout |
/// | `&mut image`, `image.surface(level)`, `image.overwrite()` | `cuglass::Surface` or `cudaSurfaceObject_t` |
/// | `image.texture(..)`, `buffer.texture(..)`, `buffer.pitched_texture(..)` | `cuglass::Texture` or `cudaTextureObject_t` |
/// | `&mut buffer`, `buffer.overwrite()` | `cuglass::Span<T>` or `T*` |
/// | `&buffer` | `cuglass::Span<const T>` or `const T*` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel argument",
    note = "pass `&mut image`, `image.texture(..)`, `&buffer`, `&mut buffer`, or by value anything that is `bytemuck::Pod`",
    note = "memory that only CUDA knows, such as a `CudaSlice`, is used inside `lend`"
)]
pub trait Arg<B: Backend> {
    #[doc(hidden)]
    fn value(&self) -> Value<'_, B>;
}

impl<B: Backend, T: Pod> Arg<B> for T {
    fn value(&self) -> Value<'_, B> {
        Value::Bytes(bytemuck::bytes_of(self))
    }
}

/// All the arguments of a kernel: a tuple of up to 16 [`Arg`]s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of kernel arguments",
    note = "a single argument needs a trailing comma: `(&mut image,)`"
)]
pub trait Args<B: Backend> {
    #[doc(hidden)]
    fn with_values<T>(&self, take: impl FnOnce(&[Value<'_, B>]) -> T) -> T;
}

/// Calls a macro for each length of tuple up to 16, with a name for each element.
macro_rules! for_tuples {
    ($then:ident) => { for_tuples!($then; T0 T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 T11 T12 T13 T14 T15); };
    ($then:ident;) => { $then!(); };
    ($then:ident; $first:ident $($rest:ident)*) => {
        $then!($first $($rest)*);
        for_tuples!($then; $($rest)*);
    };
}

pub(crate) use for_tuples;

macro_rules! args {
    ($($name:ident)*) => {
        impl<B: Backend, $($name: Arg<B>),*> Args<B> for ($($name,)*) {
            #[allow(non_snake_case)]
            fn with_values<T>(&self, take: impl FnOnce(&[Value<'_, B>]) -> T) -> T {
                let ($($name,)*) = self;
                take(&[$($name.value()),*])
            }
        }
    };
}

for_tuples!(args);

#[cfg(test)]
mod tests {
    use super::Access::*;
    use super::*;

    #[test]
    fn repeated_uses_merge_by_what_comes_first() {
        for (first, later, merged) in [
            (Overwrite, Read, Overwrite),
            (Read, Overwrite, ReadWrite),
            (Read, Read, Read),
            (ReadWrite, Overwrite, ReadWrite),
        ] {
            let image = Arc::new(());
            let uses: [Use<()>; 2] = [first, later].map(|access| (Resource::Image(image.clone()), access));
            assert_eq!(distinct(&uses).iter().map(|(_, access)| *access).collect::<Vec<_>>(), [merged]);
        }
    }
}
