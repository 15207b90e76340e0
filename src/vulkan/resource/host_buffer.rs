//! Buffers in host memory that the GPU can reach.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;

use super::memory::{self, Origin};
use super::raw_buffer::RawBuffer;
use crate::bridge::{Backend, byte_size};
use crate::cuda;
use crate::error::Result;
use crate::vulkan::Bridge;
use crate::vulkan::device::{Call, Device};
use crate::vulkan::queue::DeferredDrop;

/// A buffer in host memory. It must be idle when it is dropped.
pub(crate) struct Mapped {
    _pinned: Option<cuda::Owned<*mut c_void>>,
    buffer: RawBuffer,
    pointer: *mut u8,
}

// SAFETY: the mapping belongs to this value, and is reached only through an `unsafe` method.
unsafe impl Send for Mapped {}
// SAFETY: a shared reference reaches the mapping only through an `unsafe` method, whose caller keeps others away.
unsafe impl Sync for Mapped {}

impl Mapped {
    /// Makes a buffer with undefined contents, and pins it in a context if one is given.
    pub fn new(device: &Arc<Device>, size: usize, pin: Option<&Arc<cuda::Context>>) -> Result<Self> {
        let buffer = RawBuffer::new(device, size as u64, Origin::HostVisible)?;
        let (memory, _) = memory::placed(&buffer.memory, "buffer")?;
        // SAFETY: the memory is host-visible and not yet mapped. Freeing it unmaps it.
        let pointer = unsafe { device.raw().map_memory(memory.raw.raw, 0, vk::WHOLE_SIZE, Default::default()) }
            .call("vkMapMemory")?;
        // SAFETY: the range is mapped, and is unpinned before it is unmapped.
        let pinned = pin.and_then(|context| unsafe { context.pin(pointer, size) });
        Ok(Self { _pinned: pinned, buffer, pointer: pointer.cast() })
    }

    pub fn raw(&self) -> vk::Buffer {
        self.buffer.buffer.raw
    }

    /// # Safety
    /// The range is within the buffer, and neither the GPU nor another borrow is using it.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn bytes(&self, offset: usize, size: usize) -> &mut [u8] {
        // SAFETY: the mapping is coherent, and the caller vouches that the range is in bounds and not in use.
        unsafe { std::slice::from_raw_parts_mut(self.pointer.add(offset), size) }
    }
}

/// A buffer in coherent host memory, for what your own commands read or write in each frame. Unlike the bridge's reads
/// and writes, it takes no submission and no wait of its own. It cannot be lent.
///
/// It may be dropped at any time after the last commands that use it have been submitted.
pub struct HostBuffer(DeferredDrop<Mapped>);

impl HostBuffer {
    /// The Vulkan buffer, which has the same usages as any that the bridge makes.
    pub fn raw(&self) -> vk::Buffer {
        self.0.raw()
    }

    /// Its bytes.
    ///
    /// # Safety
    /// The GPU does not use the buffer while they are borrowed. Its writes have been made visible to the host.
    pub unsafe fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this is the whole buffer, `self` is borrowed, and the caller keeps the GPU away.
        unsafe { self.0.bytes(0, self.0.buffer.size as usize) }
    }
}

impl Bridge {
    /// Makes a buffer of this many bytes in host memory, filled with zeros.
    pub fn host_buffer(&mut self, bytes: usize) -> Result<HostBuffer> {
        byte_size::<u8>(bytes)?;
        let mapped = self.backend.allocate(|backend| Mapped::new(&backend.queue.device, bytes, None))?;
        let mut buffer = HostBuffer(DeferredDrop::new(&self.backend.queue, mapped));
        // SAFETY: the GPU has never had the buffer.
        unsafe { buffer.bytes() }.fill(0);
        Ok(buffer)
    }
}
