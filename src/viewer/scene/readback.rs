//! What a frame sends back to the host: its range, and the numbers under the cursor.

use ash::vk::{self, AccessFlags, PipelineStageFlags};
use bytemuck::{Pod, Zeroable};

use super::pipeline::wait_for_writes;
use super::scale::Scale;
use crate::error::Result;
use crate::vulkan::{Bridge, HostBuffer};

/// The start of `Found` in shaders/common/view.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Found {
    ends: [f64; 2],
    probe: [f64; 4],
    _for_shaders: [u32; 4],
}

/// The texel under the cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Probe {
    /// Its cell, if the picture is a grid.
    pub cell: Option<u32>,
    pub at: [i32; 2],
    /// Missing channels are 0, and missing alpha is 1.
    pub values: [f64; 4],
    pub channels: usize,
}

/// The array of a frame that is read back, which is the one under the cursor or else the first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Focus {
    pub scale: Scale,
    /// Whether its range is that of every array in the frame, or it is under the cursor.
    pub has_bar: bool,
    /// With no values yet.
    pub probe: Option<Probe>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Readings {
    /// `None` unless the range was searched for, and had a finite value.
    pub range: Option<[f64; 2]>,
    pub probe: Option<Probe>,
}

/// The copy of one frame's findings, with what it takes to read them.
pub(super) struct Readback {
    memory: HostBuffer,
    pub focus: Focus,
}

impl Readback {
    pub fn new(gpu: &mut Bridge) -> Result<Self> {
        Ok(Self { memory: gpu.host_buffer(size_of::<Found>())?, focus: Focus::default() })
    }

    /// Records the copy, behind the shaders that fill `found`.
    ///
    /// # Safety
    /// The command buffer is recording outside a render pass, and the buffer is the device's.
    pub unsafe fn record(&self, device: &ash::Device, commands: vk::CommandBuffer, found: vk::Buffer) {
        let copy = vk::BufferCopy::default().size(size_of::<Found>() as u64);
        // SAFETY: the caller vouches for the command buffer, and the range is within both buffers.
        unsafe {
            wait_for_writes(device, commands, PipelineStageFlags::TRANSFER, AccessFlags::TRANSFER_READ);
            device.cmd_copy_buffer(commands, found, self.memory.raw(), &[copy]);
            wait_for_writes(device, commands, PipelineStageFlags::HOST, AccessFlags::HOST_READ);
        }
    }

    /// # Safety
    /// The GPU has finished the frame.
    pub unsafe fn read(&mut self) -> Readings {
        // SAFETY: the frame is complete, and its copy was followed by a barrier for the host.
        let found: Found = bytemuck::pod_read_unaligned(unsafe { &self.memory.bytes()[..size_of::<Found>()] });
        let Focus { scale, mut probe, .. } = self.focus;
        if let Some(Probe { values, channels, .. }) = &mut probe {
            values[..*channels].copy_from_slice(&found.probe[..*channels]);
        }
        let range = found.ends.map(|end| if scale.is_log { end.exp2() } else { end });
        Readings { range: Some(range).filter(|[_, high]| scale.is_searched() && !high.is_nan()), probe }
    }
}
