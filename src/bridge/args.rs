//! What can be passed to a kernel.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::NoUninit;

use super::structs::Members;
use super::{Api, Backend, BufferRef, ImageRef};
use crate::cuda::{LentBuffer, LentBufferMut, LentImageMut, Surface, Texture};
use crate::kernel::{Access, ArgKind, Number};
use crate::param::{BufferView, ImageView, Param};

/// An argument with its type erased.
pub enum Value<'a, B: Backend> {
    Bytes(&'a [u8]),
    Number(&'a [u8], Number),
    Struct(&'a Arc<Members<B>>),
    /// A pointer to a buffer, into which the struct is written before the launch.
    Stored(&'a Arc<Members<B>>, &'a BufferRef<B>),
    Image(&'a ImageRef<B>, ImageView, Access),
    Buffer(&'a BufferRef<B>, BufferView, Access),
    /// A handle or address that a loan has given.
    Lent(&'a Param, ArgKind),
}

impl<B: Backend> Value<'_, B> {
    pub(crate) fn kind(&self) -> ArgKind {
        match self {
            Self::Bytes(bytes) => ArgKind::Bytes(bytes.len(), None),
            Self::Number(bytes, number) => ArgKind::Bytes(bytes.len(), Some(*number)),
            Self::Struct(members) => ArgKind::Bytes(members.bytes.len(), None),
            Self::Stored(..) => ArgKind::Buffer(0),
            Self::Image(_, ImageView::Surface(_), _) => ArgKind::Surface,
            Self::Buffer(_, view @ BufferView::Span { .. }, _) => ArgKind::Buffer(view.offset()),
            Self::Image(..) | Self::Buffer(..) => ArgKind::Texture,
            Self::Lent(_, kind) => *kind,
        }
    }
}

impl<B: Backend> Clone for Value<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Value<'_, B> {}

/// One argument of a kernel on a bridge to `A`.
///
/// | in Rust | in the kernel |
/// |---|---|
/// | a number, a `bool`, or an array or struct that is [`NoUninit`], as all that is `Pod` is | a value of the same layout |
/// | `&mut image`, `image.surface(level)`, `image.overwrite()` | `cuglass::Surface` or `cudaSurfaceObject_t` |
/// | `image.texture(..)`, `buffer.texture(..)`, `buffer.pitched_texture(..)` | `cuglass::Texture` or `cudaTextureObject_t` |
/// | `&mut buffer`, `buffer.overwrite()`, `buffer.range(..).writable()` | `cuglass::Span<T>` or `T*` |
/// | `&buffer`, `buffer.range(..)` | `cuglass::Span<const T>` or `const T*` |
/// | a reference to a [`Struct`](super::Struct) | a struct or an array with such members |
/// | `members.stored_in(&mut buffer)` | a pointer to one |
///
/// In place of images and buffers, [`Kernel::launch_on`](super::Kernel::launch_on) takes references to what a loan
/// gives.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel argument",
    note = "pass `&mut image`, `image.texture(..)`, `&buffer`, `&mut buffer`, a `&Struct`, or by value anything \
        that is `bytemuck::NoUninit`",
    note = "memory that only CUDA knows, such as a `CudaSlice`, is used inside `lend`"
)]
pub trait Arg<A: Api> {
    #[doc(hidden)]
    fn value(&self) -> Value<'_, A::Backend>;
}

impl<A: Api, T: NoUninit> Arg<A> for T {
    fn value(&self) -> Value<'_, A::Backend> {
        let bytes = bytemuck::bytes_of(self);
        Number::of::<T>().map_or(Value::Bytes(bytes), |number| Value::Number(bytes, number))
    }
}

impl<A: Api> Arg<A> for Value<'_, A::Backend> {
    fn value(&self) -> Value<'_, A::Backend> {
        *self
    }
}

impl<A: Api> Arg<A> for &LentImageMut<'_> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Lent(&self.top, ArgKind::Surface)
    }
}

impl<A: Api> Arg<A> for &Surface<'_> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Lent(&self.0, ArgKind::Surface)
    }
}

impl<A: Api> Arg<A> for &Texture<'_> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Lent(&self.0, ArgKind::Texture)
    }
}

impl<A: Api, T> Arg<A> for &LentBuffer<'_, T> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Lent(&self.span, ArgKind::Buffer(0))
    }
}

impl<A: Api, T> Arg<A> for &LentBufferMut<'_, T> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Lent(&self.span, ArgKind::Buffer(0))
    }
}

/// All the arguments of a kernel: a tuple of up to 16 [`Arg`]s, or a reference to an [`ArgList`] of any number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a tuple of kernel arguments nor an `&ArgList`",
    note = "a single argument needs a trailing comma: `(&mut image,)`"
)]
pub trait Args<A: Api> {
    #[doc(hidden)]
    fn values(&self) -> impl ExactSizeIterator<Item = Value<'_, A::Backend>> + Clone;

    /// What the kernel reaches through pointers.
    #[doc(hidden)]
    fn reached(&self) -> impl Iterator<Item = Value<'_, A::Backend>> {
        std::iter::empty()
    }
}

/// A kernel's arguments, and then the buffers that it reaches, or stores pointers to, by their
/// [addresses](super::Buffer::address). The second part is a tuple or an `&ArgList` too: of `&buffer` for those that it
/// reads, and `&mut buffer` for those that it writes.
///
/// ```
/// # use cuglass::{Reaching, Result, vulkan::*};
/// # fn frame(gpu: &mut Bridge, step: Kernel, mut cells: Buffer<f32>, walls: Buffer<u8>) -> Result<()> {
/// let table = gpu.buffer_from(&[cells.address(gpu)?, walls.address(gpu)?])?;
/// gpu.launch(|pass| unsafe { pass.run(&step, cells.grid(), Reaching((&table,), (&mut cells, &walls))) })?;
/// # Ok(()) }
/// ```
pub struct Reaching<Arguments, Buffers>(pub Arguments, pub Buffers);

impl<A: Api, Arguments: Args<A>, Buffers: Args<A>> Args<A> for Reaching<Arguments, Buffers> {
    fn values(&self) -> impl ExactSizeIterator<Item = Value<'_, A::Backend>> + Clone {
        self.0.values()
    }

    fn reached(&self) -> impl Iterator<Item = Value<'_, A::Backend>> {
        self.0.reached().chain(self.1.values()).chain(self.1.reached())
    }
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

pub(super) use for_tuples;

macro_rules! tuple_of_args {
    ($($name:ident)*) => {
        impl<A: Api, $($name: Arg<A>),*> Args<A> for ($($name,)*) {
            #[allow(non_snake_case)]
            fn values(&self) -> impl ExactSizeIterator<Item = Value<'_, A::Backend>> + Clone {
                let ($($name,)*) = self;
                [$($name.value()),*].into_iter()
            }
        }
    };
}

for_tuples!(tuple_of_args);

impl<A: Api> Args<A> for &[Value<'_, A::Backend>] {
    fn values(&self) -> impl ExactSizeIterator<Item = Value<'_, A::Backend>> + Clone {
        self.iter().copied()
    }
}

/// An argument that a list or a struct owns.
pub(super) enum Entry<B: Backend> {
    /// A range of its owner's bytes.
    Bytes(Range<usize>, Option<Number>),
    Struct(Arc<Members<B>>),
    Stored(Arc<Members<B>>, BufferRef<B>),
    Image(ImageRef<B>, ImageView, Access),
    Buffer(BufferRef<B>, BufferView, Access),
    Lent(Param, ArgKind),
}

impl<B: Backend> Entry<B> {
    /// `keep` stores the bytes of a plain value with the owner, and says where.
    pub fn new(value: Value<'_, B>, keep: impl FnOnce(&[u8]) -> Range<usize>) -> Self {
        match value {
            Value::Bytes(bytes) => Self::Bytes(keep(bytes), None),
            Value::Number(bytes, number) => Self::Bytes(keep(bytes), Some(number)),
            Value::Struct(members) => Self::Struct(members.clone()),
            Value::Stored(members, buffer) => Self::Stored(members.clone(), buffer.clone()),
            Value::Image(image, view, access) => Self::Image(image.clone(), view, access),
            Value::Buffer(buffer, view, access) => Self::Buffer(buffer.clone(), view, access),
            Value::Lent(param, kind) => Self::Lent(*param, kind),
        }
    }

    /// `bytes` are its owner's.
    pub fn value<'a>(&'a self, bytes: &'a [u8]) -> Value<'a, B> {
        match self {
            Self::Bytes(range, None) => Value::Bytes(&bytes[range.clone()]),
            Self::Bytes(range, Some(number)) => Value::Number(&bytes[range.clone()], *number),
            Self::Struct(members) => Value::Struct(members),
            Self::Stored(members, buffer) => Value::Stored(members, buffer),
            Self::Image(image, view, access) => Value::Image(image, *view, *access),
            Self::Buffer(buffer, view, access) => Value::Buffer(buffer, *view, *access),
            Self::Lent(param, kind) => Value::Lent(param, *kind),
        }
    }
}

/// A kernel's arguments, listed at run time. It keeps its images and buffers alive.
///
/// A list can be launched many times. One that is cleared and filled again in each frame allocates only in the first.
///
/// ```
/// # use cuglass::{ArgList, Result, vulkan::*};
/// # fn frame(gpu: &mut Bridge, blend: Kernel, mut sum: Buffer<f32>, layers: &[Buffer<f32>]) -> Result<()> {
/// let mut args = ArgList::new();
/// args.push(&mut sum).push(0.5f32);
/// for layer in layers {
///     args.push(layer);
/// }
/// gpu.launch(|pass| unsafe { pass.run(&blend, sum.grid(), &args) })?;
/// # Ok(()) }
/// ```
pub struct ArgList<A: Api> {
    entries: Vec<Entry<A::Backend>>,
    bytes: Vec<u8>,
}

impl<A: Api> ArgList<A> {
    /// An empty list.
    pub fn new() -> Self {
        Self { entries: Vec::new(), bytes: Vec::new() }
    }

    /// Appends an argument.
    pub fn push(&mut self, arg: impl Arg<A>) -> &mut Self {
        let entry = Entry::new(arg.value(), |bytes| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(bytes);
            start..self.bytes.len()
        });
        self.entries.push(entry);
        self
    }

    /// Appends one argument that is passed by value, and whose type is known only at run time.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.push(Value::Bytes(bytes))
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
    }
}

impl<A: Api> Default for ArgList<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: Api> Args<A> for &ArgList<A> {
    fn values(&self) -> impl ExactSizeIterator<Item = Value<'_, A::Backend>> + Clone {
        self.entries.iter().map(|entry| entry.value(&self.bytes))
    }
}
