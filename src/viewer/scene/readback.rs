//! What a frame sends back to the host.

use ash::vk::{self, AccessFlags, PipelineStageFlags};

use super::Drawing;
use super::pipeline::wait_for_writes;
use super::probe::{ArrayProbe, Colouring, MOST_TEXEL_BYTES, Numbers};
use super::readings::{Found, Readings};
use crate::error::Result;
use crate::vulkan::{Bridge, HostBuffer};

/// The copy of one frame's findings, with what it takes to read them.
pub(super) struct Readback {
    /// A [`Found`], followed by the numbers of the probed texel.
    memory: HostBuffer,
    probed: Option<[i32; 2]>,
    has_doubles: bool,
    /// The array that those numbers are from, if the frame copied any.
    numbers_of: Option<Colouring>,
}

impl Readback {
    pub fn new(gpu: &mut Bridge) -> Result<Self> {
        let memory = gpu.host_buffer(size_of::<Found>() + MOST_TEXEL_BYTES)?;
        Ok(Self { memory, probed: None, has_doubles: false, numbers_of: None })
    }

    /// Records the copies, behind the shaders that fill `found`.
    ///
    /// # Safety
    /// The command buffer is recording outside a render pass, and the buffers are the device's.
    pub unsafe fn record(
        &mut self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        found: vk::Buffer,
        drawing: &Drawing<'_>,
    ) {
        let found_bytes = size_of::<Found>() as u64;
        self.probed = drawing.controls.probed_texel();
        self.has_doubles = drawing.subject.has_doubles();
        self.numbers_of = None;
        // SAFETY: the caller vouches for the command buffer, and each range is within its buffer.
        unsafe {
            wait_for_writes(device, commands, PipelineStageFlags::TRANSFER, AccessFlags::TRANSFER_READ);
            device.cmd_copy_buffer(commands, found, self.memory.raw(), &[vk::BufferCopy::default().size(found_bytes)]);
            if let Some(ArrayProbe { colouring, numbers: Some(Numbers::InBuffer { buffer, offset }) }) = drawing.array {
                let size = colouring.array.pixel_bytes() as u64;
                let copy = vk::BufferCopy { src_offset: offset, dst_offset: found_bytes, size };
                device.cmd_copy_buffer(commands, buffer, self.memory.raw(), &[copy]);
                self.numbers_of = Some(colouring);
            }
            wait_for_writes(device, commands, PipelineStageFlags::HOST, AccessFlags::HOST_READ);
        }
    }

    /// # Safety
    /// The GPU has finished the frame.
    pub unsafe fn read(&mut self) -> Readings {
        // SAFETY: the frame is complete, and ended with a barrier for the host.
        let (found, numbers) = unsafe { self.memory.bytes() }.split_at(size_of::<Found>());
        let numbers = self.numbers_of.zip(self.probed).map(|(colouring, at)| colouring.exact(at, numbers));
        Readings { numbers, ..bytemuck::pod_read_unaligned::<Found>(found).read(self.probed, self.has_doubles) }
    }
}
