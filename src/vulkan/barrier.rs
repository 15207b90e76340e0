//! Every barrier that the bridge records.
//!
//! No specification says in which stage a recorded kernel runs. NVIDIA's driver, the only one that has
//! the extensions, orders it with the compute stage, and the race test holds that. Each access named in a
//! barrier costs a cache flush, so the masks are as narrow as the resources allow.

use ash::vk::{
    self, AccessFlags as Flags, ImageLayout as Layout, ImageUsageFlags as Usage, PipelineStageFlags as Stage,
};
use smallvec::SmallVec;

use super::Bridge;
use super::gpu::Gpu;
use super::image_core::ImageCore;
use super::queue::{Batch, Queue};
use crate::error::Result;
use crate::kernel::args::{Access, MAX_ARGS, Resource, Use, distinct};

/// Where a barrier stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    BeforeKernels,
    /// The same, where the queue's owner has ordered all earlier writes, and only layouts are left to change.
    BeforeFirstKernels,
    BetweenKernels,
    AfterKernels,
    /// The same, where it will order all later uses.
    AfterLastKernels,
    BeforeCopy,
    AfterCopy,
    /// Before a semaphore signal that gives the resources to CUDA or another process.
    Release,
    /// After the semaphore wait that brings them back.
    Acquire,
}

type Scope = (Stage, Flags);

/// Whether only shaders, attachments and copies can next touch what this use writes.
fn needs_only_image_caches((resource, access): &Use<Bridge>) -> bool {
    let ordinary = Usage::TRANSFER_SRC
        | Usage::TRANSFER_DST
        | Usage::SAMPLED
        | Usage::STORAGE
        | Usage::COLOR_ATTACHMENT
        | Usage::DEPTH_STENCIL_ATTACHMENT
        | Usage::INPUT_ATTACHMENT;
    match resource {
        Resource::Image(image) => ordinary.contains(image.usage),
        Resource::Buffer(_) => *access == Access::Read,
    }
}

fn changes_layout((resource, _): &Use<Bridge>) -> bool {
    matches!(resource, Resource::Image(image) if image.layout != Layout::GENERAL)
}

/// The barriers around kernels that share a command buffer with other work.
pub(super) const AMID_WORK: [Step; 2] = [Step::BeforeKernels, Step::AfterKernels];

/// The barriers around kernels that are a submission of their own.
pub(super) fn around_submission(queue: &Queue, uses: &[Use<Bridge>]) -> [Step; 2] {
    let may_be_written = |(resource, _): &Use<Bridge>| match resource {
        Resource::Image(image) => image.companion.iter().any(|companion| companion.takes_writes()),
        Resource::Buffer(buffer) => buffer.companion.iter().any(|companion| companion.takes_writes()),
    };
    match queue.delegate {
        None => AMID_WORK,
        Some(_) if uses.iter().any(may_be_written) => [Step::BeforeKernels, Step::AfterLastKernels],
        Some(_) => [Step::BeforeFirstKernels, Step::AfterLastKernels],
    }
}

fn scopes(step: Step, uses: &[Use<Bridge>]) -> (Scope, Scope) {
    let any_write = (Stage::ALL_COMMANDS, Flags::MEMORY_WRITE);
    let any_use = (Stage::ALL_COMMANDS, Flags::MEMORY_READ | Flags::MEMORY_WRITE);
    let kernel_write = (Stage::COMPUTE_SHADER, Flags::SHADER_WRITE);
    let kernel_use = (Stage::COMPUTE_SHADER, Flags::SHADER_READ | Flags::SHADER_WRITE);
    let image_use = kernel_use.1
        | Flags::INPUT_ATTACHMENT_READ
        | Flags::COLOR_ATTACHMENT_READ
        | Flags::COLOR_ATTACHMENT_WRITE
        | Flags::DEPTH_STENCIL_ATTACHMENT_READ
        | Flags::DEPTH_STENCIL_ATTACHMENT_WRITE
        | Flags::TRANSFER_READ
        | Flags::TRANSFER_WRITE;
    let later_use = if uses.iter().all(needs_only_image_caches) { (Stage::ALL_COMMANDS, image_use) } else { any_use };
    match step {
        Step::BeforeKernels => (any_write, kernel_use),
        // wgpu's semaphore is waited for at this stage. Naming a later one would idle the GPU again.
        Step::BeforeFirstKernels => ((Stage::TOP_OF_PIPE, Flags::empty()), kernel_use),
        Step::BetweenKernels => (kernel_write, kernel_use),
        Step::AfterKernels => (kernel_write, later_use),
        Step::AfterLastKernels => (kernel_write, (Stage::BOTTOM_OF_PIPE, Flags::empty())),
        Step::BeforeCopy | Step::AfterCopy => (any_write, any_use),
        Step::Release => (any_write, (Stage::BOTTOM_OF_PIPE, Flags::empty())),
        Step::Acquire => ((Stage::ALL_COMMANDS, Flags::empty()), later_use),
    }
}

fn image_barrier(image: &ImageCore, from: Scope, to: Scope, layouts: [Layout; 2]) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .image(image.image.raw)
        .subresource_range(image.range())
        .src_access_mask(from.1)
        .dst_access_mask(to.1)
        .old_layout(layouts[0])
        .new_layout(layouts[1])
}

/// Records a barrier. Images are in `GENERAL` layout from a step before to a step after, and in their
/// own outside that.
///
/// # Safety
/// The command buffer is recording outside a render pass, and the resources are this device's.
pub(crate) unsafe fn record(gpu: &Gpu, commands: vk::CommandBuffer, step: Step, uses: &[Use<Bridge>]) {
    let (from, to) = scopes(step, uses);
    let transfers = matches!(step, Step::Release | Step::Acquire);
    let families = |own| match step {
        Step::Release => (own, vk::QUEUE_FAMILY_EXTERNAL),
        Step::Acquire => (vk::QUEUE_FAMILY_EXTERNAL, own),
        _ => (vk::QUEUE_FAMILY_IGNORED, vk::QUEUE_FAMILY_IGNORED),
    };
    let mut images = SmallVec::<[_; MAX_ARGS]>::new();
    let mut buffers = SmallVec::<[_; MAX_ARGS]>::new();
    let listed = if transfers || uses.iter().any(changes_layout) { distinct(uses) } else { SmallVec::new() };
    for (resource, access) in listed {
        match resource {
            Resource::Image(image) if transfers || image.layout != Layout::GENERAL => {
                let layouts = match step {
                    // Safe wgpu code can use a texture while it is lent, so it stays in the layout that wgpu expects.
                    Step::Release | Step::Acquire if image.companion.is_some() => [image.layout; 2],
                    // This is what lets a kernel take a swapchain image that has never been presented.
                    Step::BeforeKernels | Step::BeforeFirstKernels if access == Access::Overwrite => {
                        [Layout::UNDEFINED, Layout::GENERAL]
                    }
                    Step::BeforeKernels | Step::BeforeFirstKernels | Step::BeforeCopy | Step::Release => {
                        [image.layout, Layout::GENERAL]
                    }
                    _ => [Layout::GENERAL, image.layout],
                };
                if transfers || layouts[1] == Layout::GENERAL {
                    image.companion.iter().for_each(|companion| companion.before_use());
                }
                let (source, destination) = families(image.family);
                images.push(
                    image_barrier(image, from, to, layouts)
                        .src_queue_family_index(source)
                        .dst_queue_family_index(destination),
                );
            }
            Resource::Buffer(buffer) if transfers => {
                let (source, destination) = families(buffer.family);
                let barrier = vk::BufferMemoryBarrier::default().buffer(buffer.buffer.raw).size(vk::WHOLE_SIZE);
                let barrier = barrier.src_access_mask(from.1).dst_access_mask(to.1);
                buffers.push(barrier.src_queue_family_index(source).dst_queue_family_index(destination));
            }
            _ => {}
        }
    }
    let only_layouts = matches!(step, Step::BeforeFirstKernels | Step::AfterLastKernels);
    if only_layouts && images.is_empty() {
        return;
    }
    let global = (!transfers && !only_layouts)
        .then(|| vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1));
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

/// Submits a barrier alone, for resources of this queue's bridge.
pub(crate) fn submit(queue: &Queue, step: Step, uses: &[Use<Bridge>], batch: Batch<'_>) -> Result<()> {
    queue.submit_with(batch, |commands| {
        // SAFETY: the command buffer is recording, and callers have checked whose the resources are.
        unsafe { record(&queue.gpu, commands, step, uses) };
        Ok(())
    })
}

/// Puts a new image in `GENERAL` layout.
///
/// # Safety
/// As for [`record`].
pub(super) unsafe fn initialise(gpu: &Gpu, commands: vk::CommandBuffer, image: &ImageCore) {
    let (from, to) = scopes(Step::BeforeCopy, &[]);
    let barrier = image_barrier(image, from, to, [Layout::UNDEFINED, Layout::GENERAL]);
    // SAFETY: promised by the caller.
    unsafe { gpu.device().cmd_pipeline_barrier(commands, from.0, to.0, Default::default(), &[], &[], &[barrier]) }
}

/// Lets the host read what a copy has written.
///
/// # Safety
/// As for [`record`].
pub(crate) unsafe fn to_host(gpu: &Gpu, commands: vk::CommandBuffer) {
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
