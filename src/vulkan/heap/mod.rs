//! Memory for buffers that have one address in Vulkan and CUDA.
//!
//! CUDA allocates a block and maps it, and Vulkan imports it and binds it to a sparse buffer at the same address. A
//! large buffer has a block to itself, and small ones share.

mod allocate;
mod block;
mod space;

use std::sync::{Arc, Weak};

use offset_allocator::{Allocation, Allocator};
use parking_lot::Mutex;

use self::block::Block;
use self::space::AddressSpace;

/// Buffers in a shared block start at multiples of this, as CUDA's textures need.
const UNIT: u64 = 512;
/// Empty blocks are kept up to this size in all, so that making and dropping buffers in each frame makes no block.
const MOST_SPARE_BYTES: u64 = 32 << 20;

/// It must be idle when it is dropped. The fields drop in the order that the drivers need.
pub(crate) struct Heap {
    space: AddressSpace,
    blocks: Arc<Mutex<Blocks>>,
}

#[derive(Default)]
struct Blocks {
    shared: Vec<SharedBlock>,
    /// Blocks that hold no buffer, and are still bound to the sparse buffer.
    retired: Vec<Arc<Block>>,
    /// How many buffers have been given a part of a shared block.
    parts_leased: u64,
}

/// A block for small buffers. Its free memory is zero, so that making a buffer takes no submission.
struct SharedBlock {
    block: Arc<Block>,
    allocator: Allocator,
    /// What dropped buffers had. It is given back to the allocator once it has been zeroed.
    stale: Vec<Allocation>,
    leases: usize,
}

/// The memory of one buffer. Drop it only once the GPU is done with it.
pub(crate) struct Lease {
    block: Arc<Block>,
    /// A wgpu buffer can outlive the heap. Its block is then freed with the last buffer in it.
    heap: Weak<Mutex<Blocks>>,
    /// Its part of a shared block, unless it has the whole block.
    part: Option<Allocation>,
}

impl Lease {
    fn offset(&self) -> u64 {
        self.part.map_or(0, |part| u64::from(part.offset) * UNIT)
    }

    /// Its address in both APIs.
    pub fn address(&self) -> u64 {
        self.block.address + self.offset()
    }

    /// Whether the queue's work so far leaves it filled with zeros.
    pub fn starts_zeroed(&self) -> bool {
        self.part.is_some()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(heap) = self.heap.upgrade() else { return };
        let blocks = &mut *heap.lock();
        let Some(part) = self.part else { return blocks.retired.push(self.block.clone()) };
        let own = blocks.position(&self.block).expect("a block stays shared while it has a lease");
        let shared = &mut blocks.shared[own];
        shared.stale.push(part);
        shared.leases -= 1;
        let empty = || blocks.shared.iter().filter(|shared| shared.leases == 0);
        if blocks.shared[own].leases == 0
            && empty().map(|shared| shared.block.whole.size).sum::<u64>() > MOST_SPARE_BYTES
        {
            blocks.retired.push(blocks.shared.remove(own).block);
        }
    }
}

impl Blocks {
    fn position(&self, block: &Arc<Block>) -> Option<usize> {
        self.shared.iter().position(|shared| Arc::ptr_eq(&shared.block, block))
    }
}

impl Heap {
    /// Gives up the empty blocks that are kept for later buffers.
    pub fn retire_spare(&self) {
        let Blocks { shared, retired, .. } = &mut *self.blocks.lock();
        retired.extend(shared.extract_if(.., |shared| shared.leases == 0).map(|shared| shared.block));
    }

    /// Whether an address is among those that its blocks can have.
    pub fn spans(&self, address: u64) -> bool {
        self.space.addresses.contains(&address)
    }

    pub fn has_retired(&self) -> bool {
        !self.blocks.lock().retired.is_empty()
    }
}
