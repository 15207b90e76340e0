//! One allocation, in both APIs.

use offset_allocator::Allocation;

use crate::cuda::virtual_memory::Mapping;
use crate::vulkan::resource::memory::{Memory, Origin, placed};
use crate::vulkan::resource::raw_buffer::RawBuffer;

use super::space::{AddressSpace, Slot};
use crate::error::Result;

/// Both drivers allocate in multiples of this.
pub(super) const GRANULARITY: u64 = 2 << 20;

/// It must be idle when it is dropped.
pub(super) struct Block {
    _cuda: Mapping,
    /// A buffer over all of it, which holds the memory in Vulkan.
    pub whole: RawBuffer,
    pub address: u64,
    /// Its place in the address space.
    pub slot: Allocation,
}

impl Block {
    /// Makes a block with undefined contents, which is not yet bound to the sparse buffer. There is none if no
    /// addresses can be had.
    pub fn new(space: &AddressSpace, size: u64) -> Result<Option<Self>> {
        let Some(Slot { slot, address, reservation }) = space.reserve(size)? else { return Ok(None) };
        let made = Mapping::allocate(reservation, size).and_then(|(cuda, handle)| {
            let whole = RawBuffer::new(space.device(), size, Origin::Imported { handle, size, dedicated: false })?;
            Ok(Self { _cuda: cuda, whole, address, slot })
        });
        made.inspect_err(|_| space.release(slot)).map(Some)
    }

    pub fn memory(&self) -> Result<&Memory> {
        Ok(&placed(&self.whole.memory, "block")?.0)
    }
}
