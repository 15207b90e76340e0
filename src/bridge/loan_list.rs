//! The resources of a loan, listed at run time.

use bytemuck::Pod;

use super::{Api, Backend, BufferRef, ImageRef, Lend, LendContext, Resource, Use, Uses};
use crate::cuda::{LentBuffer, LentBufferMut, LentImage, LentImageMut};
use crate::error::{Result, ensure, error};
use crate::kernel::Access;

/// Images and buffers to lend together, listed at run time. It keeps them alive, and does not borrow them: while they
/// are lent, the bridge's calls refuse them with [`OutOfTurn`](crate::ErrorKind::OutOfTurn).
///
/// Neither making nor cloning a list of up to 16 allocates.
pub struct LoanList<A: Api> {
    pub(crate) uses: Uses<A::Backend>,
}

impl<A: Api> LoanList<A> {
    /// An empty list.
    pub fn new() -> Self {
        Self { uses: Uses::new() }
    }

    /// Appends anything that can be lent. Each image and each buffer takes the next index, counting from 0.
    pub fn push(&mut self, resources: impl Lend<A>) -> &mut Self {
        resources.hold(&mut self.uses);
        self
    }
}

impl<A: Api> Default for LoanList<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: Api> Clone for LoanList<A> {
    fn clone(&self) -> Self {
        Self { uses: self.uses.clone() }
    }
}

impl<A: Api> Lend<A> for LoanList<A> {
    type Lent<'a> = LentList<'a, A>;
    type Held = Self;

    fn hold(self, uses: &mut Uses<A::Backend>) -> Self {
        uses.extend(self.uses.iter().cloned());
        self
    }

    fn view<'a>(list: &'a Self, context: &'a LendContext<A>) -> Result<LentList<'a, A>> {
        Ok(LentList { uses: &list.uses, context })
    }
}

/// What the loan of a [`LoanList`] gives: its images and buffers, by index.
pub struct LentList<'a, A: Api> {
    uses: &'a [Use<A::Backend>],
    context: &'a LendContext<A>,
}

impl<'a, A: Api> LentList<'a, A> {
    /// An image, to read.
    pub fn image(&self, index: usize) -> Result<LentImage<'a>> {
        self.context.image(self.find_image(index, Access::Read)?)
    }

    /// An image that was not lent for reading only, to read and write.
    pub fn image_mut(&self, index: usize) -> Result<LentImageMut<'a>> {
        self.context.image_mut(self.find_image(index, Access::ReadWrite)?)
    }

    /// A buffer, to read as elements of any type that its size is a multiple of.
    pub fn buffer<T: Pod>(&self, index: usize) -> Result<LentBuffer<'a, T>> {
        self.context.buffer(self.find_buffer::<T>(index, Access::Read)?)
    }

    /// A buffer that was not lent for reading only, to read and write.
    pub fn buffer_mut<T: Pod>(&self, index: usize) -> Result<LentBufferMut<'a, T>> {
        self.context.buffer(self.find_buffer::<T>(index, Access::ReadWrite)?).map(LentBufferMut)
    }

    fn find(&self, index: usize, wanted: Access) -> Result<&'a Resource<A::Backend>> {
        let (resource, access) = self.uses.get(index).ok_or_else(
            || error!(OutOfBounds, "the loan has no resource {index}"; "it has {}, counted from 0", self.uses.len()),
        )?;
        ensure!(wanted == Access::Read || *access != Access::Read, InvalidValue,
            "resource {index} was lent for reading only"; "list it as `&mut resource` to write it");
        Ok(resource)
    }

    fn find_image(&self, index: usize, wanted: Access) -> Result<&'a ImageRef<A::Backend>> {
        match self.find(index, wanted)? {
            Resource::Image(image) => Ok(image),
            Resource::Buffer(_) => Err(error!(InvalidValue, "resource {index} is a buffer"; "ask for it as one")),
        }
    }

    fn find_buffer<T>(&self, index: usize, wanted: Access) -> Result<&'a BufferRef<A::Backend>> {
        let Resource::Buffer(buffer) = self.find(index, wanted)? else {
            return Err(error!(InvalidValue, "resource {index} is an image"; "ask for it as one"));
        };
        let size = A::Backend::buffer_size(buffer);
        ensure!(size.checked_rem(size_of::<T>() as u64) == Some(0), InvalidSize,
            "a buffer of {size} bytes does not hold elements of {}", size_of::<T>();
            "ask for its own type, or for bytes");
        Ok(buffer)
    }
}
