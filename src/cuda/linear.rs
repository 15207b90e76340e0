//! A buffer as CUDA holds it.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self};

use super::driver::{cu, cu_get};
use super::texture::{self, Backing};
use super::{Context, Direction, ExternalMemory, Owned};
use crate::error::{Result, ensure};
use crate::format::Packing;
use crate::param::{BufferView, Param, ViewCache};
use crate::shape::{ImageDesc, Rows, Shape};

/// A range of device memory with its texture objects. Drop it only once the GPU is done with it.
pub struct Linear {
    textures: ViewCache<BufferView, Owned<u64>>,
    mapping: Owned<sys::CUdeviceptr>,
    _memory: Option<ExternalMemory>,
    size: u64,
}

impl Linear {
    /// Allocates memory of CUDA's own, with undefined contents.
    pub(crate) fn allocate(context: &Arc<Context>, size: u64) -> Result<Self> {
        let _current = context.enter_relaxed()?;
        // SAFETY: the allocation is new, and freed by the rule for dropping a `Linear`.
        let mapping =
            unsafe { Owned::deferred(context, cu_get!(cuMemAlloc_v2(size as usize))?, sys::cuMemFree_v2, size) };
        Ok(Self { textures: ViewCache::new(), mapping, _memory: None, size })
    }

    /// Maps part of an imported allocation.
    pub(crate) fn map(memory: &ExternalMemory, offset: u64, size: u64) -> Result<Self> {
        memory.check_range(offset, size)?;
        let context = &memory.memory.context;
        let _current = context.enter_relaxed()?;
        let desc = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset, size, flags: 0, reserved: [0; 16] };
        // SAFETY: the range is within the allocation, and `cuMemFree` is the documented way to unmap it.
        let mapping = unsafe {
            let address = cu_get!(cuExternalMemoryGetMappedBuffer(memory.memory.raw, &desc))?;
            Owned::deferred(context, address, sys::cuMemFree_v2, 0)
        };
        Ok(Self { textures: ViewCache::new(), mapping, _memory: Some(memory.clone()), size })
    }

    /// # Safety
    /// The range is mapped in the context whenever the result is used.
    pub(crate) unsafe fn adopt(context: &Arc<Context>, address: sys::CUdeviceptr, size: u64) -> Self {
        // SAFETY: nothing is freed.
        let mapping = unsafe { Owned::new(context, address, |_| sys::CUresult::CUDA_SUCCESS) };
        Self { textures: ViewCache::new(), mapping, _memory: None, size }
    }

    /// The kernel parameter for a view of this memory.
    pub(crate) fn param(&self, view: &BufferView) -> Result<Param> {
        let context = self.context();
        let address = self.address();
        let Some((desc, sampling)) = view.texture(self.size) else { return Ok(view.span(address)) };
        self.textures.get(view, || {
            check_view(context, view, self.size)?;
            let step = context.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
            ensure!(address.is_multiple_of(step.into()), Misaligned, "this buffer is not aligned for a texture";
                "place it at a multiple of {step} bytes");
            let backing = match *view {
                BufferView::Pitched { pitch, .. } => Backing::Pitched(address, desc, pitch),
                _ => Backing::Linear(address, desc),
            };
            let _current = context.enter_relaxed()?;
            // SAFETY: the context is current, the texels lie in this memory, and the object is dropped just before it.
            let object = unsafe { texture::texture(context, backing, desc.format, false, &sampling) }?;
            Ok((Param::texture(object.raw, &desc, &sampling), object))
        })
    }

    /// The view that one of its texture objects was made for.
    pub(crate) fn view_of(&self, handle: u64) -> Option<(BufferView, Param)> {
        self.textures.find(|_, param| param.handle == handle)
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
        let device = self.address() + offset;
        let stream = self.context().stream().cu_stream();
        // SAFETY: the caller has checked both ranges, and keeps the host's valid for the stream.
        unsafe {
            match direction {
                Direction::In => cu!(cuMemcpyHtoDAsync_v2(device, host.cast(), len, stream)),
                Direction::Out => cu!(cuMemcpyDtoHAsync_v2(host.cast(), device, len, stream)),
            }
        }
    }
}

/// Checks a view of a buffer of `size` bytes. CUDA's limits hold on every route, so that a launch can take any.
pub(crate) fn check_view(context: &Context, view: &BufferView, size: u64) -> Result<()> {
    match *view {
        BufferView::Span { start, end, element_size } => {
            let len = size / element_size as u64;
            ensure!(start <= end && end as u64 <= len, OutOfBounds,
                "the range {start}..{end} is not within a buffer of {len} elements"; "count elements, not bytes");
        }
        BufferView::Linear(format) => {
            let texels = size / u64::from(format.block_bytes());
            let most = context.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?;
            ensure!((1..=most.into()).contains(&texels), InvalidSize,
                "a linear texture cannot have {texels} texels"; "give it 1 to {most}");
        }
        BufferView::Pitched { desc, pitch, .. } => {
            let most = [
                context.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)?,
                context.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)?,
                context.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)?,
            ];
            let fits = desc.width <= most[0] && desc.height <= most[1] && pitch <= most[2] as usize;
            ensure!(desc.shape == Shape::D2 && desc.levels == 1 && fits, InvalidSize,
                "a pitched texture cannot be {desc:?} with a pitch of {pitch}";
                "make it 2D with one level, and keep its width, height and pitch within {most:?}");
            let step = context.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)? as usize;
            ensure!(pitch.is_multiple_of(step), Misaligned, "a pitched texture cannot have a pitch of {pitch}";
                "use a multiple of {step} bytes, such as {}", pitch.next_multiple_of(step));
            desc.check()?;
            Rows::pitched(pitch).check(&desc.check_region(&desc.region(0))?, size as usize)?;
        }
    }
    let Some((ImageDesc { format, .. }, sampling)) = view.texture(size) else { return Ok(()) };
    ensure!(matches!(format.packing(), Packing::Rgba | Packing::Bgra), UnsupportedFormat,
        "a buffer cannot be a {format:?} texture"; "use a format with equal channels, or copy the buffer to an image");
    sampling.check(format)
}

/// Queues a copy from the host on the context's stream. The driver has taken the bytes when this returns.
///
/// # Safety
/// The context is current, and has room for the bytes at this address until the stream has run the copy.
pub(crate) unsafe fn write(context: &Context, address: sys::CUdeviceptr, bytes: &[u8]) -> Result<()> {
    // SAFETY: the caller vouches for the address. The bytes are in pageable memory, which the driver copies at once.
    unsafe { cu!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), context.stream().cu_stream())) }
}

/// Waits for the context's stream, and reads device memory.
///
/// # Safety
/// The context has this many bytes at this address.
pub(crate) unsafe fn read(context: &Context, address: sys::CUdeviceptr, size: usize) -> Result<Vec<u8>> {
    let _current = context.enter_relaxed()?;
    context.check_not_capturing()?;
    // The copy would wait for the stream too, but with no time limit.
    context.wait()?;
    let mut bytes = vec![0u8; size];
    // SAFETY: the caller vouches for the address. A copy to pageable memory is complete when the call returns.
    unsafe { cu!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, size, context.stream().cu_stream())) }?;
    Ok(bytes)
}
