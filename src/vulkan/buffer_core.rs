//! The Vulkan and CUDA objects behind a buffer.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, BufferUsageFlags as Usage};

use super::gpu::{Call, Gpu, Owned};
use super::link::{Link, get_or_make};
use super::memory::{self, Memory, Origin, Target};
use crate::cuda;
use crate::error::Result;
use crate::param::{BufferView, Param};

/// It must be idle when it is dropped. The fields drop in the order that the drivers need.
pub struct BufferCore {
    cuda: OnceLock<cuda::Linear>,
    pub(super) buffer: Owned<vk::Buffer>,
    pub(super) memory: Memory,
    pub(super) size: u64,
    pub(super) address: vk::DeviceAddress,
}

impl BufferCore {
    /// Makes a buffer of at least one byte, with undefined contents.
    pub(super) fn new(gpu: &Arc<Gpu>, size: u64, origin: Origin) -> Result<Self> {
        memory::check_size(gpu, size)?;
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(origin.handle_types());
        // Vulkan fills whole words, so the last few bytes of an odd size would otherwise stay unset.
        let info = vk::BufferCreateInfo::default().size(size.next_multiple_of(4)).usage(usage).push_next(&mut external);
        // SAFETY: the size is within the limit, and the rule for dropping a `BufferCore` holds.
        let buffer = unsafe { Owned::new(gpu, gpu.device().create_buffer(&info, None).call("vkCreateBuffer")?) };
        gpu.name(buffer.raw, format_args!("cuglass {size} bytes"));
        let memory = Memory::bind(gpu, Target::Buffer(&buffer), origin)?;
        // SAFETY: the buffer is bound, and both it and its memory were made for addresses.
        let address = unsafe {
            gpu.device().get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer.raw))
        };
        Ok(Self { cuda: OnceLock::new(), buffer, memory, size, address })
    }

    /// The buffer in CUDA.
    pub(super) fn cuda(&self, link: &Link) -> Result<&cuda::Linear> {
        get_or_make(&self.cuda, || match link.shared {
            true => cuda::Linear::map(&self.memory.to_cuda(&link.context)?, 0, self.size),
            false => cuda::Linear::allocate(&link.context, self.size),
        })
    }

    /// The kernel parameter for this buffer, in a recorded launch.
    pub(super) fn recorded_param(&self, view: &BufferView) -> Result<Param> {
        match view {
            BufferView::Span(len) => Ok(Param::span(self.address, *len)),
        }
    }
}
