//! Every barrier that the bridge records.

use ash::vk::{self, AccessFlags as Flags, ImageLayout as Layout, PipelineStageFlags as Stage};
use smallvec::SmallVec;

use super::Bridge;
use super::gpu::Gpu;
use super::image_core::ImageCore;
use crate::kernel::args::{MAX_ARGS, Resource, Use, distinct};

/// Where a barrier stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Before the bridge's kernels or copies.
    Enter,
    /// Between two recorded kernels.
    Between,
    /// After the bridge's kernels or copies.
    Leave,
    /// Before CUDA takes the resources.
    Release,
    /// After CUDA gives them back.
    Acquire,
}

type Scope = (Stage, Flags);

// No specification says in which stage a recorded kernel runs, so next to unknown work it is every stage.
// Between kernels, NVIDIA's driver orders them by the compute stage in half the time.
const ANY_WRITE: Scope = (Stage::ALL_COMMANDS, Flags::MEMORY_WRITE);
const ANY_USE: Scope =
    (Stage::ALL_COMMANDS, Flags::from_raw(Flags::MEMORY_READ.as_raw() | Flags::MEMORY_WRITE.as_raw()));
const KERNEL_WRITE: Scope = (Stage::COMPUTE_SHADER, Flags::SHADER_WRITE);
const KERNEL_USE: Scope =
    (Stage::COMPUTE_SHADER, Flags::from_raw(Flags::SHADER_READ.as_raw() | Flags::SHADER_WRITE.as_raw()));

fn image_barrier(image: &ImageCore, from: Scope, to: Scope, layouts: [Layout; 2]) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .image(image.image.raw)
        .subresource_range(image.range())
        .src_access_mask(from.1)
        .dst_access_mask(to.1)
        .old_layout(layouts[0])
        .new_layout(layouts[1])
}

/// # Safety
/// The command buffer is recording outside a render pass, and the resources are this device's.
pub(super) unsafe fn record(gpu: &Gpu, commands: vk::CommandBuffer, step: Step, uses: &[Use<Bridge>]) {
    let (own, external) = (gpu.host.queue_family, vk::QUEUE_FAMILY_EXTERNAL);
    let (from, to, families) = match step {
        Step::Enter | Step::Leave => (ANY_WRITE, ANY_USE, None),
        Step::Between => (KERNEL_WRITE, KERNEL_USE, None),
        Step::Release => (ANY_WRITE, (Stage::BOTTOM_OF_PIPE, Flags::empty()), Some((own, external))),
        Step::Acquire => ((Stage::ALL_COMMANDS, Flags::empty()), ANY_USE, Some((external, own))),
    };
    let mut images = SmallVec::<[_; MAX_ARGS]>::new();
    let mut buffers = SmallVec::<[_; MAX_ARGS]>::new();
    if let Some((source, destination)) = families {
        for (resource, _) in distinct(uses) {
            match resource {
                Resource::Image(image) => images.push(
                    image_barrier(image, from, to, [Layout::GENERAL; 2])
                        .src_queue_family_index(source)
                        .dst_queue_family_index(destination),
                ),
                Resource::Buffer(buffer) => buffers.push(
                    vk::BufferMemoryBarrier::default()
                        .buffer(buffer.buffer.raw)
                        .size(vk::WHOLE_SIZE)
                        .src_access_mask(from.1)
                        .dst_access_mask(to.1)
                        .src_queue_family_index(source)
                        .dst_queue_family_index(destination),
                ),
            }
        }
    }
    let global = families.is_none().then(|| vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1));
    // SAFETY: promised by the caller.
    unsafe {
        gpu.device().cmd_pipeline_barrier(
            commands,
            from.0,
            to.0,
            Default::default(),
            global.as_slice(),
            &buffers,
            &images,
        )
    }
}

/// Puts a new image in its resting layout.
///
/// # Safety
/// As for [`record`].
pub(super) unsafe fn initialise(gpu: &Gpu, commands: vk::CommandBuffer, image: &ImageCore) {
    let (from, to) = ((Stage::TOP_OF_PIPE, Flags::empty()), ANY_USE);
    let barrier = image_barrier(image, from, to, [Layout::UNDEFINED, Layout::GENERAL]);
    // SAFETY: promised by the caller.
    unsafe { gpu.device().cmd_pipeline_barrier(commands, from.0, to.0, Default::default(), &[], &[], &[barrier]) }
}

/// Lets the host read what a copy has written.
///
/// # Safety
/// As for [`record`].
pub(super) unsafe fn to_host(gpu: &Gpu, commands: vk::CommandBuffer) {
    let barrier = vk::MemoryBarrier::default().src_access_mask(Flags::TRANSFER_WRITE).dst_access_mask(Flags::HOST_READ);
    // SAFETY: promised by the caller.
    unsafe {
        gpu.device().cmd_pipeline_barrier(
            commands,
            Stage::TRANSFER,
            Stage::HOST,
            Default::default(),
            &[barrier],
            &[],
            &[],
        )
    }
}
