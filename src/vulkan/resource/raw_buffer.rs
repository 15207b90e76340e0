//! The Vulkan and CUDA objects behind a buffer.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, BufferUsageFlags as Usage};

use super::memory;
use super::memory::{Memory, Origin, Placement, Target};
use crate::bridge::{CudaLink, get_or_make};
use crate::cuda;
use crate::cuda::Direction;
use crate::error::{Result, ensure, error};
use crate::kernel::LEND_INSTEAD;
use crate::param::{BufferView, Param};
use crate::vulkan::device::{Call, Device, Owned};
use crate::vulkan::external::owner::ExternalOwner;
use crate::vulkan::heap::Lease;
use crate::vulkan::record::recorder::Recorder;
use crate::vulkan::record::texture_copy::BufferCopies;

/// It must be idle when it is dropped. The fields drop in the order that the drivers need.
pub struct RawBuffer {
    pub(crate) cuda: OnceLock<cuda::Linear>,
    pub(crate) copies: BufferCopies,
    pub(crate) buffer: Owned<vk::Buffer>,
    /// Its memory, unless that is the heap's or unknown.
    pub(crate) memory: Option<Placement>,
    pub(crate) lease: Option<Arc<Lease>>,
    pub(crate) size: u64,
    pub(crate) usage: Usage,
    address: Option<vk::DeviceAddress>,
    /// Its queue family, as barriers name it.
    pub(crate) family: u32,
    pub(crate) external_owner: Option<Box<dyn ExternalOwner>>,
}

/// Makes a buffer with every usage, which is not yet bound, and says what it was made with.
fn create(
    device: &Arc<Device>,
    size: u64,
    handle_types: vk::ExternalMemoryHandleTypeFlags,
) -> Result<(Owned<vk::Buffer>, vk::BufferCreateInfo<'static>)> {
    let usage = Usage::TRANSFER_SRC
        | Usage::TRANSFER_DST
        | Usage::VERTEX_BUFFER
        | Usage::INDEX_BUFFER
        | Usage::INDIRECT_BUFFER
        | Usage::STORAGE_BUFFER
        | Usage::UNIFORM_BUFFER
        | Usage::SHADER_DEVICE_ADDRESS;
    // Vulkan fills whole words, so the last few bytes of an odd size would otherwise stay unset.
    let info =
        vk::BufferCreateInfo::default().size(size.next_multiple_of(4)).usage(usage).sharing_mode(device.sharing_mode());
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_types);
    // SAFETY: callers have checked the size, and the rule for dropping a `RawBuffer` holds.
    let buffer = unsafe {
        Owned::new(
            device,
            device
                .raw()
                .create_buffer(&info.queue_family_indices(&device.shared_families).push_next(&mut external), None)
                .call("vkCreateBuffer")?,
        )
    };
    device.name(buffer.raw, format_args!("cuglass {size} bytes"));
    Ok((buffer, info))
}

impl RawBuffer {
    /// Makes a buffer of at least one byte, with undefined contents.
    pub(crate) fn new(device: &Arc<Device>, size: u64, origin: Origin) -> Result<Self> {
        memory::check_size(device, size)?;
        let (buffer, info) = create(device, size, origin.handle_types())?;
        let memory = Memory::bind(device, Target::Buffer(&buffer), origin)?;
        Ok(Self::assemble(buffer, Some(memory), size, &info))
    }

    /// Makes a buffer in the heap's memory.
    ///
    /// # Safety
    /// The lease has room for the buffer at this offset of this memory, which is imported and suits such buffers.
    pub(crate) unsafe fn in_lease(
        device: &Arc<Device>,
        size: u64,
        memory: vk::DeviceMemory,
        offset: u64,
        lease: Lease,
    ) -> Result<Self> {
        let (buffer, info) = create(device, size, memory::HANDLE_TYPE)?;
        // SAFETY: the buffer is new, its alignment is checked, and the caller vouches for the memory.
        unsafe {
            let needs = device.raw().get_buffer_memory_requirements(buffer.raw);
            ensure!(offset.is_multiple_of(needs.alignment), Driver,
                "buffers must be {} bytes apart", needs.alignment; "");
            device.raw().bind_buffer_memory(buffer.raw, memory, offset).call("vkBindBufferMemory")?;
        }
        let address = Some(lease.address());
        Ok(Self { lease: Some(Arc::new(lease)), address, ..Self::assemble(buffer, None, size, &info) })
    }

    /// Takes a buffer that is bound.
    pub(crate) fn assemble(
        buffer: Owned<vk::Buffer>,
        memory: Option<Placement>,
        size: u64,
        info: &vk::BufferCreateInfo<'_>,
    ) -> Self {
        let query = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw);
        // SAFETY: the buffer is bound, and has the usage that the call needs.
        let address = info
            .usage
            .contains(Usage::SHADER_DEVICE_ADDRESS)
            .then(|| unsafe { buffer.device.raw().get_buffer_device_address(&query) });
        let family = buffer.device.family(info.sharing_mode);
        Self {
            cuda: OnceLock::new(),
            copies: BufferCopies::default(),
            buffer,
            memory,
            lease: None,
            size,
            usage: info.usage,
            address,
            family,
            external_owner: None,
        }
    }

    /// The buffer in CUDA.
    pub(crate) fn cuda(&self, link: &CudaLink) -> Result<&cuda::Linear> {
        get_or_make(&self.cuda, || {
            if !link.shares_memory {
                self.check_copy(Direction::In).and(self.check_copy(Direction::Out))?;
                return cuda::Linear::allocate(&link.context, self.size);
            }
            if let Some(lease) = &self.lease {
                // SAFETY: the lease is mapped in CUDA at this address, and is dropped after the result.
                return Ok(unsafe { cuda::Linear::adopt(&link.context, lease.address(), self.size) });
            }
            let (memory, offset) = memory::placed(&self.memory, "buffer")?;
            cuda::Linear::map(memory.in_cuda(&link.context)?, *offset, self.size)
        })
    }

    /// Checks that Vulkan may copy into or out of the buffer.
    pub(crate) fn check_copy(&self, direction: Direction) -> Result<()> {
        let needed = if direction == Direction::In { Usage::TRANSFER_DST } else { Usage::TRANSFER_SRC };
        ensure!(self.usage.contains(needed), MissingUsage,
            "this adopted buffer has no {needed:?} usage, which copies and the staged route need";
            "make it with that usage");
        Ok(())
    }

    /// Its address in a recorded kernel.
    pub(crate) fn address(&self) -> Result<vk::DeviceAddress> {
        self.address.ok_or_else(|| {
            error!(MissingUsage,
                "this adopted buffer has no SHADER_DEVICE_ADDRESS usage, which a recorded kernel needs";
                "make it with that usage, or {LEND_INSTEAD}")
        })
    }

    /// How far it starts past a multiple of 16 bytes, as its device address or else its offset in its memory tells.
    pub(crate) fn misalignment(&self) -> u64 {
        let offset = self.memory.as_ref().map_or(0, |&(_, offset)| offset);
        self.address.unwrap_or(offset) % 16
    }

    /// The kernel parameter for a checked view of this buffer, in a recorded launch.
    pub(crate) fn recorded_param(&self, recorder: &Recorder, view: &BufferView) -> Result<Param> {
        match view.texture(self.size) {
            Some((desc, sampling)) => self.copied_texture(recorder, view, &desc, sampling),
            None => Ok(view.span(self.address()?)),
        }
    }
}
