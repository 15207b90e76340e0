//! Images, buffers and memory that somebody else made.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use cudarc::driver::sys;

use super::memory::{Memory, Origin, Placement};
use super::raw_buffer::RawBuffer;
use super::raw_image::RawImage;
use crate::bridge::{Backend, Bridge, Buffer, Image, Tracked, byte_size};
use crate::cuda::external::check_range;
use crate::cuda::virtual_memory;
use crate::error::{Result, ensure};
use crate::vulkan::OnVulkan;
use crate::vulkan::device::Owned;
use crate::vulkan::external::owner::ExternalOwner;
use crate::{Format, ImageDesc, cuda};

/// One of your allocations that CUDA can import. It is imported once, however many resources lie in it.
#[derive(Clone)]
pub struct AdoptedMemory(Arc<Memory>);

/// Memory from `cuMemCreate`, made for export as a POSIX file descriptor or, on Windows, a Win32 handle.
#[derive(Clone, Copy, Debug)]
pub struct CudaAllocation {
    /// What `cuMemCreate` returned.
    pub handle: sys::CUmemGenericAllocationHandle,
    /// The size that it was given.
    pub size: u64,
    /// Where `cuMemMap` put its first byte.
    pub address: sys::CUdeviceptr,
}

fn describe(info: &vk::ImageCreateInfo<'_>, cube_arrays: bool) -> Result<ImageDesc> {
    ensure!(info.samples == vk::SampleCountFlags::TYPE_1, UnsupportedFormat,
        "the image is multisampled ({} samples), and CUDA has no such arrays", info.samples.as_raw();
        "resolve it into an image with one sample, and adopt that");
    let format = Format::from_vulkan(info.format)?;
    let vk::Extent3D { width, height, depth } = info.extent;
    let layers = info.array_layers;
    let cubes = info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE)
        && layers.is_multiple_of(6)
        && (layers == 6 || cube_arrays);
    let (single, count) = match info.image_type {
        vk::ImageType::TYPE_1D => (ImageDesc::line(format, width), layers),
        vk::ImageType::TYPE_3D => (ImageDesc::volume(format, width, height, depth), 1),
        _ if cubes => (ImageDesc::cube(format, width), layers / 6),
        _ => (ImageDesc::new(format, width, height), layers),
    };
    let desc = if count == 1 { single } else { single.with_layers(count) }.with_levels(info.mip_levels);
    desc.check().map(|()| desc)
}

impl<A: OnVulkan> Bridge<A> {
    /// Adopts an allocation, so that the images and buffers adopted in it can be lent.
    ///
    /// # Safety
    /// - The memory is this device's and has `size` bytes, and `dedicated` says whether it is a dedicated
    ///   allocation. It is adopted only once.
    /// - It was allocated for export as `OPAQUE_FD` or, on Windows, `OPAQUE_WIN32`, and there no handle to
    ///   it has been taken.
    pub unsafe fn adopt_memory(&self, memory: vk::DeviceMemory, size: u64, dedicated: bool) -> AdoptedMemory {
        // SAFETY: the memory is used only through resources in it, whose adoption promises that it is alive.
        AdoptedMemory(Arc::new(Memory::new(
            unsafe { Owned::adopt(&self.backend.queue.device, memory) },
            size,
            dedicated,
        )))
    }

    fn place(&self, memory: Option<(&AdoptedMemory, u64)>, needs: vk::MemoryRequirements) -> Result<Option<Placement>> {
        let Some((AdoptedMemory(memory), offset)) = memory else { return Ok(None) };
        ensure!(Arc::ptr_eq(&memory.raw.device, &self.backend.queue.device), ForeignResource,
            "the memory was adopted by another bridge"; "adopt it on this one");
        check_range(offset, needs.size, memory.size)?;
        ensure!(offset.is_multiple_of(needs.alignment), Misaligned, "the resource cannot be bound at offset {offset}";
            "give the offset at which it is bound, which is a multiple of {}", needs.alignment);
        Ok(Some((memory.clone(), offset)))
    }

    /// Adopts your image, which stays yours. `info` is what it was made with, or for a swapchain image would
    /// have been. The bridge finds it in `layout` and leaves it there.
    ///
    /// Any storage or sampled image can be recorded. To be lent it also needs its memory and offset.
    ///
    /// # Safety
    /// - The image is this device's and is bound, and the other arguments are true of it.
    /// - With `memory`, it was made with the same handle type in `VkExternalMemoryImageCreateInfo`.
    /// - If it is sRGB with `MUTABLE_FORMAT`, any list of view formats includes the plain one.
    /// - It is adopted only once, and destroyed only after the GPU has finished the last use of the result. A list
    ///   that names the result can still use it.
    /// - All of it is in `layout` at each use, except that a recorded `overwrite()` takes any layout if
    ///   `layout` is not `GENERAL`.
    pub unsafe fn adopt_image(
        &self,
        image: vk::Image,
        info: &vk::ImageCreateInfo<'_>,
        layout: vk::ImageLayout,
        memory: Option<(&AdoptedMemory, u64)>,
    ) -> Result<Image<A>> {
        // SAFETY: this function has the same contract.
        unsafe { self.adopt_image_of(None, image, info, layout, memory) }
    }

    /// # Safety
    /// As for [`Bridge::adopt_image`]. An owner may see to the image's life and layout.
    pub(crate) unsafe fn adopt_image_of(
        &self,
        owner: Option<Box<dyn ExternalOwner>>,
        image: vk::Image,
        info: &vk::ImageCreateInfo<'_>,
        layout: vk::ImageLayout,
        memory: Option<(&AdoptedMemory, u64)>,
    ) -> Result<Image<A>> {
        let device = &self.backend.queue.device;
        let desc = describe(info, device.host.enabled.features.image_cube_array == vk::TRUE)?;
        ensure!(!matches!(layout, vk::ImageLayout::UNDEFINED | vk::ImageLayout::PREINITIALIZED), InvalidValue,
            "an image cannot be left in {layout:?} layout"; "name the layout that it has between your passes");
        ensure!(memory.is_none() || info.tiling == vk::ImageTiling::OPTIMAL, UnsupportedFormat,
            "CUDA maps only images with optimal tiling";
            "make it so, or adopt it without its memory for recorded kernels");
        // SAFETY: the caller vouches that the image is this device's. A swapchain image, which cannot be asked for
        // its needs, has no memory to give.
        let (image, needs) =
            unsafe { (Owned::adopt(device, image), memory.map(|_| device.raw().get_image_memory_requirements(image))) };
        let mut raw = RawImage::assemble(image, self.place(memory, needs.unwrap_or_default())?, &desc, info, layout);
        raw.external_owner = owner;
        Ok(Image { inner: Tracked::new(&self.backend.queue, raw) })
    }

    /// Adopts your buffer, which stays yours, as all the whole elements that fit. `info` is what it was made with.
    ///
    /// Any buffer with a device address can be recorded. To be lent it needs its memory and offset.
    ///
    /// # Safety
    /// As for [`Bridge::adopt_image`], with `VkExternalMemoryBufferCreateInfo`.
    pub unsafe fn adopt_buffer<T: Pod>(
        &self,
        buffer: vk::Buffer,
        info: &vk::BufferCreateInfo<'_>,
        memory: Option<(&AdoptedMemory, u64)>,
    ) -> Result<Buffer<T, A>> {
        // SAFETY: this function has the same contract.
        unsafe { self.adopt_buffer_of(None, buffer, info, memory) }
    }

    /// # Safety
    /// As for [`Bridge::adopt_buffer`]. An owner may see to the buffer's life.
    pub(crate) unsafe fn adopt_buffer_of<T: Pod>(
        &self,
        owner: Option<Box<dyn ExternalOwner>>,
        buffer: vk::Buffer,
        info: &vk::BufferCreateInfo<'_>,
        memory: Option<(&AdoptedMemory, u64)>,
    ) -> Result<Buffer<T, A>> {
        let device = &self.backend.queue.device;
        let size = byte_size::<T>(info.size as usize / size_of::<T>().max(1))?;
        // SAFETY: the caller vouches that the buffer is this device's.
        let (buffer, needs) =
            unsafe { (Owned::adopt(device, buffer), device.raw().get_buffer_memory_requirements(buffer)) };
        let mut raw = RawBuffer::assemble(buffer, self.place(memory, needs)?, size, info);
        raw.external_owner = owner;
        Ok(Buffer::wrap(Tracked::new(&self.backend.queue, raw)))
    }

    /// Makes a Vulkan buffer of the first `len` elements of memory that CUDA owns, with what the stream's
    /// work so far leaves in them. While the buffer is lent, your own pointers to the memory work as ever.
    ///
    /// # Safety
    /// - The allocation is as described, on this bridge's GPU, and the stream's context may write to it.
    /// - CUDA uses it only while the buffer is lent, and it stays mapped until the last such use has finished.
    pub unsafe fn adopt_cuda_memory<T: Pod>(&mut self, allocation: CudaAllocation, len: usize) -> Result<Buffer<T, A>> {
        let link = self.backend.link()?.clone();
        let size = byte_size::<T>(len)?;
        check_range(0, size, allocation.size)?;
        // SAFETY: the caller vouches that the handle is a live allocation.
        let handle = link
            .shares_memory
            .then(|| unsafe { virtual_memory::export(&link.context, allocation.handle) })
            .transpose()?;
        let origin = handle.map_or(Origin::Private, |handle| Origin::Imported {
            handle,
            size: allocation.size,
            dedicated: false,
        });
        let mut raw = RawBuffer::new(&self.backend.queue.device, size, origin)?;
        // SAFETY: the caller vouches that the range is mapped in this context for as long as it is used.
        raw.cuda = unsafe { cuda::Linear::adopt(&link.context, allocation.address, size) }.into();
        let mut buffer = Buffer::<T, A>::wrap(Tracked::new(&self.backend.queue, raw));
        self.lend(buffer.overwrite(), |_, _| Ok(()))?;
        Ok(buffer)
    }
}
