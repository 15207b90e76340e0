//! A buffer as CUDA holds it.

use std::sync::Arc;

use cudarc::driver::sys;

use super::driver::{cu, cu_get};
use super::{Context, Direction, ExternalMemory, Owned};
use crate::error::Result;
use crate::param::{BufferView, Param};

/// A range of device memory. Drop it only once the GPU is done with it.
pub struct Linear {
    mapping: Owned<sys::CUdeviceptr>,
    _memory: Option<ExternalMemory>,
}

impl Linear {
    /// Allocates memory of CUDA's own, with undefined contents.
    pub(crate) fn allocate(context: &Arc<Context>, size: u64) -> Result<Self> {
        let _current = context.enter()?;
        // SAFETY: the allocation is new, and freed by the rule for dropping a `Linear`.
        let mapping = unsafe { Owned::new(context, cu_get!(cuMemAlloc_v2(size as usize))?, sys::cuMemFree_v2) };
        Ok(Self { mapping, _memory: None })
    }

    /// Maps part of an imported allocation.
    pub(crate) fn map(memory: &ExternalMemory, offset: u64, size: u64) -> Result<Self> {
        let context = &memory.memory.context;
        let _current = context.enter()?;
        let desc = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset, size, flags: 0, reserved: [0; 16] };
        // SAFETY: the driver checks the range, and documents `cuMemFree` as the way to unmap it.
        let mapping = unsafe {
            Owned::new(context, cu_get!(cuExternalMemoryGetMappedBuffer(memory.memory.raw, &desc))?, sys::cuMemFree_v2)
        };
        Ok(Self { mapping, _memory: Some(memory.clone()) })
    }

    /// The kernel parameter for a view of this memory.
    pub(crate) fn param(&self, view: &BufferView) -> Result<Param> {
        match view {
            BufferView::Span(len) => Ok(Param::span(self.address(), *len)),
        }
    }

    pub(crate) fn address(&self) -> sys::CUdeviceptr {
        self.mapping.raw
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.mapping.context
    }

    /// Queues, on the context's stream, a copy between `len` bytes at `offset` and the host.
    ///
    /// # Safety
    /// Both ranges are in bounds, and `host` stays valid until the stream has run the copy.
    pub(crate) unsafe fn copy(&self, direction: Direction, offset: u64, host: *mut u8, len: usize) -> Result<()> {
        let _current = self.context().enter()?;
        let (device, stream) = (self.address() + offset, self.context().stream().cu_stream());
        // SAFETY: promised by the caller.
        unsafe {
            match direction {
                Direction::In => cu!(cuMemcpyHtoDAsync_v2(device, host.cast(), len, stream)),
                Direction::Out => cu!(cuMemcpyDtoHAsync_v2(host.cast(), device, len, stream)),
            }
        }
    }
}
