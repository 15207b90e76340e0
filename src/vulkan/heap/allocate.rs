//! Making buffers in the heap, and giving its blocks back.

use std::sync::Arc;

use ash::vk;
use offset_allocator::ext::min_allocator_size;
use offset_allocator::{Allocation, Allocator};

use super::block::{Block, GRANULARITY};
use super::space::{self, AddressSpace};
use super::{Heap, Lease, SharedBlock, UNIT};
use crate::bridge::Dropped;
use crate::error::{ErrorKind, Result, ensure};
use crate::vulkan::Bridge;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::queue::{Queue, TimelinePoint};
use crate::vulkan::resource::raw_buffer::RawBuffer;

/// A larger buffer has a block to itself.
const MOST_BYTES_TO_SHARE: u64 = 1 << 20;
const LARGEST_SHARED_BLOCK: u64 = 32 << 20;
/// Only submissions free what was dropped, so one is made among this many small buffers.
const COLLECT_EVERY: u64 = 64;

impl Heap {
    /// Makes a buffer, unless no addresses can be had for it.
    pub fn buffer(&self, queue: &Queue, size: u64) -> Result<Option<RawBuffer>> {
        // A part is rounded to one of the allocator's own sizes, or its hole would not take the same buffer again.
        let lease = match size <= MOST_BYTES_TO_SHARE {
            true => self.lease_part(queue, min_allocator_size(size.div_ceil(UNIT) as u32))?,
            false => self.lease_block(queue, size)?,
        };
        let Some(lease) = lease else { return Ok(None) };
        let memory = lease.block.memory()?.raw.raw;
        // SAFETY: the lease is this part of that memory, which was imported for a buffer of the same kind.
        unsafe { RawBuffer::in_lease(&queue.device, size, memory, lease.offset(), lease) }.map(Some)
    }

    fn lease_block(&self, queue: &Queue, size: u64) -> Result<Option<Lease>> {
        let block = self.new_block(queue, size.next_multiple_of(GRANULARITY))?;
        Ok(block.map(|block| Lease { block, heap: Arc::downgrade(&self.blocks), part: None }))
    }

    fn lease_part(&self, queue: &Queue, units: u32) -> Result<Option<Lease>> {
        let is_due = self.blocks.lock().parts_leased.is_multiple_of(COLLECT_EVERY);
        if is_due {
            queue.collect()?;
        }
        if let Some(lease) = self.lease_free_part(units) {
            return Ok(Some(lease));
        }
        queue.collect()?;
        self.reclaim_stale(queue)?;
        if let Some(lease) = self.lease_free_part(units) {
            return Ok(Some(lease));
        }
        // Blocks grow with the heap, so that there are few of them, and little of the heap is unused.
        let so_far: u64 = self.blocks.lock().shared.iter().map(|shared| shared.block.whole.size).sum();
        let size = (so_far / 4).next_multiple_of(GRANULARITY).clamp(GRANULARITY, LARGEST_SHARED_BLOCK);
        let Some(block) = self.new_block(queue, size)? else { return Ok(None) };
        if let Err(error) = zero(queue, [(&*block, 0, size)]) {
            self.blocks.lock().retired.push(block);
            return Err(error);
        }
        let room = (size / UNIT) as u32;
        let mut allocator = Allocator::with_max_allocs(room, room + 2);
        let part = allocator.allocate(units).expect("a block is at least twice as large as a buffer that shares it");
        self.blocks.lock().shared.push(SharedBlock { block: block.clone(), allocator, stale: Vec::new(), leases: 1 });
        Ok(Some(Lease { block, heap: Arc::downgrade(&self.blocks), part: Some(part) }))
    }

    fn lease_free_part(&self, units: u32) -> Option<Lease> {
        let blocks = &mut *self.blocks.lock();
        blocks.parts_leased += 1;
        blocks.shared.iter_mut().rev().find_map(|shared| {
            let part = shared.allocator.allocate(units)?;
            shared.leases += 1;
            Some(Lease { block: shared.block.clone(), heap: Arc::downgrade(&self.blocks), part: Some(part) })
        })
    }

    /// Zeroes what dropped buffers had, in one submission, and makes it free.
    fn reclaim_stale(&self, queue: &Queue) -> Result<()> {
        let mut parts: Vec<(Arc<Block>, Vec<Allocation>)> = Vec::new();
        let mut ranges = Vec::new();
        for SharedBlock { block, allocator, stale, .. } in &mut self.blocks.lock().shared {
            stale.sort_unstable_by_key(|part| part.offset);
            let end = |part: &Allocation| part.offset + allocator.allocation_size(*part);
            for run in stale.chunk_by(|before, after| end(before) == after.offset) {
                let [start, end] = [run[0].offset, end(&run[run.len() - 1])].map(|units| u64::from(units) * UNIT);
                ranges.push((block.clone(), start, end - start));
            }
            parts.push((block.clone(), std::mem::take(stale)));
        }
        if ranges.is_empty() {
            return Ok(());
        }
        // A submission frees dropped buffers, which takes the lock, so that is not held here.
        let zeroed = zero(queue, ranges.iter().map(|(block, start, size)| (&**block, *start, *size)));
        let blocks = &mut *self.blocks.lock();
        for (block, stale) in parts {
            let Some(own) = blocks.position(&block) else { continue };
            match zeroed {
                Ok(()) => stale.into_iter().for_each(|part| blocks.shared[own].allocator.free(part)),
                Err(_) => blocks.shared[own].stale.extend(stale),
            }
        }
        zeroed
    }

    /// Makes a block with undefined contents, and has the queue's next submission wait until it is bound.
    fn new_block(&self, queue: &Queue, size: u64) -> Result<Option<Arc<Block>>> {
        let mut block = Block::new(&self.space, size)?;
        if block.is_none() {
            // Buffers that have been dropped may still hold the addresses.
            queue.finish()?;
            block = Block::new(&self.space, size)?;
        }
        let Some(block) = block.map(Arc::new) else {
            log::warn!(
                "no shared addresses are left for {size} bytes, so kernels that follow pointers to them are lent"
            );
            return Ok(None);
        };
        // SAFETY: the queue is locked. The caller keeps the block in a lease or in one of the heap's lists.
        let bound = queue.bind_sparse(|| unsafe { self.space.bind(std::slice::from_ref(&block), false) });
        bound.inspect_err(|_| self.space.release(block.slot))?;
        Ok(Some(block))
    }

    /// Unbinds the retired blocks, if there are any. They may be freed once a submission that waits for the result has
    /// completed. After a failure they stay retired.
    ///
    /// # Safety
    /// The bridge may submit now.
    pub unsafe fn unbind_retired(&self) -> Result<Option<(TimelinePoint, Dropped)>> {
        let retired = &mut self.blocks.lock().retired;
        if retired.is_empty() {
            return Ok(None);
        }
        // SAFETY: the caller has the queue, and keeps the blocks until the unbinding has completed.
        let unbound = unsafe { self.space.bind(retired, true) }?;
        let blocks = retired.drain(..).inspect(|block| self.space.release(block.slot));
        Ok(Some((unbound, blocks.map(|block| Box::new(block) as _).collect())))
    }
}

/// Fills ranges of blocks with zeros. Each is given by its start and size.
fn zero<'a>(queue: &Queue, ranges: impl IntoIterator<Item = (&'a Block, u64, u64)>) -> Result<()> {
    let device = &queue.device;
    // SAFETY: the command buffer is recording, and the ranges are whole words of buffers with transfer usage.
    queue.submit(|commands| unsafe {
        barrier::record(device, commands, BarrierPoint::BeforeCopy, &[]);
        for (block, start, size) in ranges {
            device.raw().cmd_fill_buffer(commands, block.whole.buffer.raw, start, size, 0);
        }
        barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
        Ok(())
    })
}

impl Bridge {
    /// Starts to make buffers in a heap, if the device allows one and it passes its trial.
    pub(crate) fn open_heap(&mut self) -> Result<()> {
        let queue = self.backend.queue.clone();
        let Some(binding_queue) = queue.binding_queue().filter(|_| space::is_supported(&queue.device)) else {
            return Ok(());
        };
        let context = self.backend.sharing_link("a heap")?.context.clone();
        let opened = AddressSpace::new(&queue.device, &context, binding_queue).and_then(|space| {
            let heap = queue.heap.get_or_init(|| Heap { space, blocks: Default::default() });
            self.backend.uses_heap = true;
            self.try_heap(heap).inspect_err(|_| self.backend.uses_heap = false)
        });
        match opened {
            Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Timeout) => return Err(error),
            Err(error) => log::info!("a buffer will have another address on each route: {}", error.problem()),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Has CUDA write at an address, and Vulkan read at the same one. It reads with a copy, which cannot fault.
    fn try_heap(&mut self, heap: &Heap) -> Result<()> {
        const WORDS: [u32; 2] = [0x5eed_0001, 0x5eed_0002];
        let mut written = self.buffer::<u32>(WORDS.len())?;
        let copy = self.buffer::<u32>(WORDS.len())?;
        let address = written.inner.lease.as_ref().map(|lease| lease.address());
        ensure!(address.is_some(), RouteUnavailable, "CUDA can reserve none of Vulkan's addresses"; "");
        self.lend(&mut written, |stream, mut written| Ok(stream.memcpy_htod(&WORDS, &mut written)?))?;
        let from = address.unwrap_or_default() - heap.space.base;
        let regions = [vk::BufferCopy::default().src_offset(from).size(size_of_val(&WORDS) as u64)];
        let device = heap.space.device();
        self.submit_ordered(&[], |commands| {
            // SAFETY: the command buffer is recording, and the range lies in both buffers.
            unsafe { device.raw().cmd_copy_buffer(commands, heap.space.sparse.raw, copy.raw(), &regions) };
            Ok(())
        })?;
        ensure!(self.read_buffer(&copy)? == WORDS, RouteUnavailable,
            "the two APIs see other memory at one address"; "");
        Ok(())
    }
}
