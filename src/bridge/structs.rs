//! Arguments that have images and buffers inside them.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};

use super::args::Entry;
use super::{Api, Arg, Backend, Buffer, BufferArg, Value};
use crate::error::{Result, ensure, error};
use crate::kernel::ArgKind;
use crate::param::Param;

/// The bytes of a struct, and the resources whose handles and addresses a launch writes over them.
pub struct Members<B: Backend> {
    pub(super) bytes: Vec<u8>,
    /// In the order of their places, which do not overlap.
    resources: Vec<(Range<usize>, Entry<B>)>,
}

impl<B: Backend> Members<B> {
    /// Each resource, with its place.
    pub(super) fn resources(&self) -> impl Iterator<Item = (Range<usize>, Value<'_, B>)> {
        self.resources.iter().map(|(place, entry)| (place.clone(), entry.value(&[])))
    }

    /// Puts a value in a place of its size, where it replaces the resources that it overlaps.
    fn put(&mut self, place: Range<usize>, value: Value<'_, B>) {
        let first = self.resources.partition_point(|(other, _)| other.end <= place.start);
        let end = self.resources.partition_point(|(other, _)| other.start < place.end);
        match value {
            Value::Bytes(bytes) | Value::Number(bytes, _) => {
                self.resources.drain(first..end);
                self.bytes[place].copy_from_slice(bytes);
            }
            Value::Struct(inner) => {
                self.put(place.clone(), Value::Bytes(&inner.bytes));
                for (within, resource) in inner.resources() {
                    self.put(place.start + within.start..place.start + within.end, resource);
                }
            }
            resource => drop(self.resources.splice(first..end, [(place, Entry::new(resource, |_| 0..0))])),
        }
    }
}

impl<B: Backend> Clone for Members<B> {
    fn clone(&self) -> Self {
        let resources = self.resources().map(|(place, resource)| (place, Entry::new(resource, |_| 0..0)));
        Self { bytes: self.bytes.clone(), resources: resources.collect() }
    }
}

/// A struct or an array whose members may be buffers, textures and surfaces. A reference to it is a kernel argument.
///
/// It keeps its images and buffers alive, and can be launched many times, on any route. Setting a member again
/// allocates nothing.
///
/// ```
/// # use cuglass::{Result, Sampling, Struct, vulkan::*};
/// # fn frame(gpu: &mut Bridge, trace: Kernel, mut pixels: Buffer<u32>, sky: Image) -> Result<()> {
/// // struct Scene { unsigned* pixels; cudaTextureObject_t sky; int width, height; };
/// let mut scene = Struct::zeroed(24);
/// scene.set(0, &mut pixels)?.set(8, sky.texture(Sampling::LINEAR))?.set(16, [1280, 720])?;
/// gpu.launch(|pass| unsafe { pass.run(&trace, pixels.grid(), (&scene,)) })?;
/// # Ok(()) }
/// ```
pub struct Struct<A: Api>(Arc<Members<A::Backend>>);

impl<A: Api> Struct<A> {
    /// A struct with the bytes of `value`. Declare its pointers and handles as `u64`, and set each at its
    /// `offset_of!`.
    pub fn new<T: NoUninit>(value: &T) -> Self {
        Self(Arc::new(Members { bytes: bytemuck::bytes_of(value).into(), resources: Vec::new() }))
    }

    /// A struct of this many zero bytes.
    pub fn zeroed(size: usize) -> Self {
        Self(Arc::new(Members { bytes: vec![0; size], resources: Vec::new() }))
    }

    /// An array of pointers, handles, values or structs, with no gaps.
    pub fn array(elements: impl IntoIterator<Item = impl Arg<A>>) -> Result<Self> {
        let mut array = Self::zeroed(0);
        for element in elements {
            let bytes = &mut Arc::make_mut(&mut array.0).bytes;
            let offset = bytes.len();
            bytes.resize(offset + bare_size(element.value().kind()), 0);
            array.set(offset, element)?;
        }
        Ok(array)
    }

    /// Sets the member at a byte offset. A buffer becomes a pointer, and an image a surface or texture object.
    pub fn set(&mut self, offset: usize, member: impl Arg<A>) -> Result<&mut Self> {
        let value = member.value();
        self.put(offset, bare_size(value.kind()), value)
    }

    /// [`Struct::set`] for a member that is the kernel header's `Span`, `Surface` or `Texture`.
    pub fn set_sized(&mut self, offset: usize, member: impl Arg<A>) -> Result<&mut Self> {
        let value = member.value();
        self.put(offset, value.kind().full_size(), value)
    }

    fn put(&mut self, offset: usize, size: usize, value: Value<'_, A::Backend>) -> Result<&mut Self> {
        let whole = self.0.bytes.len();
        ensure!(offset.checked_add(size).is_some_and(|end| end <= whole), InvalidMember,
            "a member of {size} bytes at offset {offset} lies outside its struct of {whole}";
            "give the struct its size in C++, with its padding, and count offsets in bytes");
        let has_handles = match value {
            Value::Bytes(_) | Value::Number(..) => false,
            Value::Struct(inner) => !inner.resources.is_empty(),
            Value::Image(..) | Value::Buffer(..) | Value::Lent(..) => true,
            Value::Stored(..) => {
                return Err(error!(InvalidMember, "a struct that is stored in a buffer cannot be a member";
                    "pass it as an argument of its own"));
            }
        };
        ensure!(!has_handles || offset.is_multiple_of(Param::BARE_SIZE), Misaligned,
            "a pointer or a handle cannot be at offset {offset} of a struct";
            "C++ pads it to a multiple of {} bytes", Param::BARE_SIZE);
        Arc::make_mut(&mut self.0).put(offset..offset + size, value);
        Ok(self)
    }

    /// The struct as an argument for a kernel that takes a pointer to it, such as a table of surfaces. Each launch
    /// first writes it to the start of `buffer`, with the handles of its route.
    pub fn stored_in<'a, T: Pod>(&'a self, buffer: &'a mut Buffer<T, A>) -> BufferArg<'a, A> {
        BufferArg(Value::Stored(&self.0, &buffer.inner))
    }
}

/// The size of a value, or of a resource as a pointer or a handle alone.
fn bare_size(kind: ArgKind) -> usize {
    if let ArgKind::Bytes(size, _) = kind { size } else { Param::BARE_SIZE }
}

impl<A: Api> Clone for Struct<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Api> std::fmt::Debug for Struct<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Struct({} bytes, {} resources)", self.0.bytes.len(), self.0.resources.len())
    }
}

impl<A: Api> Arg<A> for &Struct<A> {
    fn value(&self) -> Value<'_, A::Backend> {
        Value::Struct(&self.0)
    }
}
