//! Copies between resources and the host, through a small ring of mapped blocks.
//!
//! A large copy goes in pieces, so that the host works on one while the GPU works on another.

use std::sync::Arc;

use ash::vk;

use super::host_buffer::Mapped;
use crate::bridge::{self, PIECE_BYTES, Resource};
use crate::cuda::{self, Direction};
use crate::error::Result;
use crate::kernel::Access;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::queue::{Batch, DeferredDrop, Queue};

const BLOCKS: usize = 4;

type Subresource<'a> = bridge::Subresource<'a, VulkanBackend>;

fn pieces(part: Subresource<'_>, direction: Direction) -> Result<Vec<Subresource<'_>>> {
    match part {
        Subresource::Image(image, _) => image.check_copy(direction)?,
        Subresource::Buffer(buffer, ..) => buffer.check_copy(direction)?,
    }
    Ok(part.pieces())
}

/// Room for a piece in a block.
#[derive(Clone, Copy)]
struct Slot {
    block: usize,
    offset: usize,
    size: usize,
}

pub(crate) struct Staging {
    queue: Arc<Queue>,
    /// The context in which to pin the blocks, on the staged route.
    pin: Option<Arc<cuda::Context>>,
    /// Each with the last submission that uses it, unless that was not tracked. They are made when first reached.
    blocks: Vec<(DeferredDrop<Mapped>, Option<u64>)>,
    current: usize,
    used: usize,
}

impl Staging {
    pub fn new(queue: &Arc<Queue>, pin: Option<Arc<cuda::Context>>) -> Self {
        Self { queue: queue.clone(), pin, blocks: Vec::new(), current: 0, used: 0 }
    }

    /// Starts a copy. If the GPU has finished with the current block, it is used again, so that no other need be made.
    fn rewind(&mut self) -> Result<()> {
        if let Some(&(_, Some(last))) = self.blocks.get(self.current)
            && self.queue.has_passed(last)?
        {
            self.used = 0;
        }
        Ok(())
    }

    /// Finds room that the GPU is not using. It stays untouched for the next `BLOCKS - 1` calls.
    fn reserve(&mut self, size: usize) -> Result<Slot> {
        let mut block = self.current;
        let mut offset = self.used.next_multiple_of(256);
        if offset + size > PIECE_BYTES {
            if let (_, last @ None) = &mut self.blocks[block] {
                *last = Some(self.queue.mark()?);
            }
            block = (block + 1) % BLOCKS;
            offset = 0;
        }
        if block == self.blocks.len() {
            let mapped = Mapped::new(&self.queue.device, PIECE_BYTES, self.pin.as_ref())?;
            self.blocks.push((DeferredDrop::new(&self.queue, mapped), None));
        } else if let (0, Some(last)) = (offset, self.blocks[block].1) {
            self.queue.wait(last, "an earlier copy")?;
        }
        self.current = block;
        self.used = offset + size;
        self.blocks[block].1 = None;
        Ok(Slot { block, offset, size })
    }

    /// # Safety
    /// The GPU is not using the slot.
    unsafe fn bytes(&mut self, slot: Slot) -> &mut [u8] {
        // SAFETY: the slot lies within the block, and `self` is borrowed.
        unsafe { self.blocks[slot.block].0.bytes(slot.offset, slot.size) }
    }

    fn submit(&mut self, direction: Direction, piece: Subresource<'_>, slot: Slot) -> Result<u64> {
        let device = &self.queue.device;
        let raw_device = self.queue.device.raw();
        let host = self.blocks[slot.block].0.raw();
        let at = slot.offset as u64;
        let general = vk::ImageLayout::GENERAL;
        let uses = match piece {
            Subresource::Image(image, _) => [(Resource::Image(image.clone()), Access::ReadWrite)],
            Subresource::Buffer(buffer, ..) => [(Resource::Buffer(buffer.clone()), Access::ReadWrite)],
        };
        let range = |src_offset, dst_offset| [vk::BufferCopy { src_offset, dst_offset, size: slot.size as u64 }];
        // SAFETY: the piece has been checked and fits the slot, and the command buffer is recording.
        let record = |commands| unsafe {
            barrier::record(device, commands, BarrierPoint::BeforeCopy, &uses);
            match (piece, direction) {
                (Subresource::Image(image, region), Direction::In) => {
                    raw_device.cmd_copy_buffer_to_image(
                        commands,
                        host,
                        image.image.raw,
                        general,
                        &[image.copy(&region, at)],
                    );
                }
                (Subresource::Image(image, region), Direction::Out) => {
                    raw_device.cmd_copy_image_to_buffer(
                        commands,
                        image.image.raw,
                        general,
                        host,
                        &[image.copy(&region, at)],
                    );
                }
                (Subresource::Buffer(buffer, start, _), Direction::In) => {
                    raw_device.cmd_copy_buffer(commands, host, buffer.buffer.raw, &range(at, start))
                }
                (Subresource::Buffer(buffer, start, _), Direction::Out) => {
                    raw_device.cmd_copy_buffer(commands, buffer.buffer.raw, host, &range(start, at))
                }
            }
            if direction == Direction::Out {
                barrier::to_host(device, commands);
            }
            barrier::record(device, commands, BarrierPoint::AfterCopy, &uses);
            Ok(())
        };
        // Small uploads share the one signal that is given when their block is full.
        let tracked = direction == Direction::Out || slot.size > PIECE_BYTES / 2;
        let number = self.queue.enqueue(Batch::default(), tracked, Some(record))?;
        self.blocks[slot.block].1 = tracked.then_some(number);
        Ok(number)
    }

    /// Fills a part. `fill` gets each piece, its offset within the part, and the memory to put it in.
    pub fn upload(
        &mut self,
        part: Subresource<'_>,
        mut fill: impl FnMut(Subresource<'_>, usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.rewind()?;
        let mut offset = 0;
        for piece in pieces(part, Direction::In)? {
            let slot = self.reserve(piece.bytes())?;
            // SAFETY: the slot was just reserved.
            fill(piece, offset, unsafe { self.bytes(slot) })?;
            self.submit(Direction::In, piece, slot)?;
            offset += slot.size;
        }
        Ok(())
    }

    /// Reads a part. `take` gets each piece, its offset within the part, and its bytes.
    pub fn download(
        &mut self,
        part: Subresource<'_>,
        mut take: impl FnMut(Subresource<'_>, usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.rewind()?;
        let mut offset = 0;
        let mut pending = None;
        for piece in pieces(part, Direction::Out)?.into_iter().map(Some).chain([None]) {
            let next = piece.map(|piece| {
                let slot = self.reserve(piece.bytes())?;
                self.submit(Direction::Out, piece, slot).map(|number| (piece, slot, number))
            });
            if let Some((piece, slot, number)) = std::mem::replace(&mut pending, next.transpose()?) {
                self.queue.wait(number, "a copy to the host")?;
                // SAFETY: the slot's copy has completed, and one later reservation cannot reach it.
                take(piece, offset, unsafe { self.bytes(slot) })?;
                offset += slot.size;
            }
        }
        Ok(())
    }
}
