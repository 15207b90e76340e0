//! Every barrier that the bridge records.
//!
//! No specification says in which stage a recorded kernel runs. NVIDIA's driver, the only one that has
//! the extensions, orders it with the compute stage, and the race test holds that. Each access named in a
//! barrier costs a cache flush, so the masks are as narrow as the resources allow.

use ash::vk::{
    self, AccessFlags as Flags, ImageLayout as Layout, ImageUsageFlags as Usage, PipelineStageFlags as Stage,
};
use smallvec::SmallVec;

use super::{Batch, Queue};
use crate::bridge::{Resource, Use, distinct};
use crate::error::Result;
use crate::kernel::{Access, INLINE_RESOURCES};
use crate::vulkan::ImageLayouts;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::Device;
use crate::vulkan::resource::raw_image::RawImage;

/// Where a barrier stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BarrierPoint {
    BeforeKernels,
    /// Before kernels that start a submission to an external queue, which has ordered all earlier writes itself.
    BeforeFirstKernels,
    BetweenKernels,
    AfterKernels,
    /// After kernels that end a submission to an external queue, which will order all later uses itself.
    AfterLastKernels,
    BeforeCopy,
    AfterCopy,
    /// Before a semaphore signal that gives the resources to CUDA or another process.
    Release,
    /// After the semaphore wait that brings them back.
    Acquire,
}

/// The stages and accesses on one side of a barrier.
type Scope = (Stage, Flags);

const ANY_WRITE: Scope = (Stage::ALL_COMMANDS, Flags::MEMORY_WRITE);
const ANY_USE: Scope =
    (Stage::ALL_COMMANDS, Flags::from_raw(Flags::MEMORY_READ.as_raw() | Flags::MEMORY_WRITE.as_raw()));

/// What a barrier needs to know of an image.
#[derive(Clone, Copy, Default)]
struct ImageState {
    raw: vk::Image,
    range: vk::ImageSubresourceRange,
    resting_layout: Layout,
    queue_family: u32,
    /// Whether another library, such as wgpu, also has the image.
    is_co_owned: bool,
}

/// The arguments of one `vkCmdPipelineBarrier`.
struct Barrier {
    point: BarrierPoint,
    from: Scope,
    to: Scope,
    buffers: SmallVec<[vk::BufferMemoryBarrier<'static>; INLINE_RESOURCES]>,
    images: SmallVec<[vk::ImageMemoryBarrier<'static>; INLINE_RESOURCES]>,
}

impl BarrierPoint {
    fn transfers_ownership(self) -> bool {
        matches!(self, Self::Release | Self::Acquire)
    }

    /// Whether the queue's owner orders the accesses here, and leaves only layouts to the barrier.
    fn only_changes_layouts(self) -> bool {
        matches!(self, Self::BeforeFirstKernels | Self::AfterLastKernels)
    }
}

impl Barrier {
    /// With `images_only`, all that was written is in images that only shaders, attachments and copies can use.
    fn new(point: BarrierPoint, images_only: bool) -> Self {
        let kernel_write = (Stage::COMPUTE_SHADER, Flags::SHADER_WRITE);
        let kernel_use = (Stage::COMPUTE_SHADER, Flags::SHADER_READ | Flags::SHADER_WRITE);
        let image_use = Flags::SHADER_READ
            | Flags::SHADER_WRITE
            | Flags::INPUT_ATTACHMENT_READ
            | Flags::COLOR_ATTACHMENT_READ
            | Flags::COLOR_ATTACHMENT_WRITE
            | Flags::DEPTH_STENCIL_ATTACHMENT_READ
            | Flags::DEPTH_STENCIL_ATTACHMENT_WRITE
            | Flags::TRANSFER_READ
            | Flags::TRANSFER_WRITE;
        let later_use = if images_only { (Stage::ALL_COMMANDS, image_use) } else { ANY_USE };
        let (from, to) = match point {
            BarrierPoint::BeforeKernels => (ANY_WRITE, kernel_use),
            // wgpu's semaphore is waited for at this stage. Naming a later one would idle the GPU again.
            BarrierPoint::BeforeFirstKernels => ((Stage::TOP_OF_PIPE, Flags::empty()), kernel_use),
            BarrierPoint::BetweenKernels => (kernel_write, kernel_use),
            BarrierPoint::AfterKernels => (kernel_write, later_use),
            BarrierPoint::AfterLastKernels => (kernel_write, (Stage::BOTTOM_OF_PIPE, Flags::empty())),
            BarrierPoint::BeforeCopy | BarrierPoint::AfterCopy => (ANY_WRITE, ANY_USE),
            BarrierPoint::Release => (ANY_WRITE, (Stage::BOTTOM_OF_PIPE, Flags::empty())),
            BarrierPoint::Acquire => ((Stage::ALL_COMMANDS, Flags::empty()), later_use),
        };
        Self { point, from, to, buffers: SmallVec::new(), images: SmallVec::new() }
    }

    /// The queue families that a resource passes from and to.
    fn families(&self, own: u32) -> (u32, u32) {
        match self.point {
            BarrierPoint::Release => (own, vk::QUEUE_FAMILY_EXTERNAL),
            BarrierPoint::Acquire => (vk::QUEUE_FAMILY_EXTERNAL, own),
            _ => (vk::QUEUE_FAMILY_IGNORED, vk::QUEUE_FAMILY_IGNORED),
        }
    }

    fn add_buffer(&mut self, buffer: vk::Buffer, queue_family: u32) {
        if !self.point.transfers_ownership() {
            return;
        }
        let (source, destination) = self.families(queue_family);
        let barrier = vk::BufferMemoryBarrier::default()
            .buffer(buffer)
            .size(vk::WHOLE_SIZE)
            .src_access_mask(self.from.1)
            .dst_access_mask(self.to.1)
            .src_queue_family_index(source)
            .dst_queue_family_index(destination);
        self.buffers.push(barrier);
    }

    /// Says whether the barrier must find the image at rest.
    fn add_image(&mut self, image: ImageState, access: Access) -> bool {
        let resting = image.resting_layout;
        if !self.point.transfers_ownership() && resting == Layout::GENERAL {
            return false;
        }
        let (old, new) = match self.point {
            // Safe wgpu code can use a texture while it is lent, so it stays in the layout that wgpu expects.
            BarrierPoint::Release | BarrierPoint::Acquire if image.is_co_owned => (resting, resting),
            // Discarding the contents lets a kernel take a swapchain image that has never been presented.
            BarrierPoint::BeforeKernels | BarrierPoint::BeforeFirstKernels if access == Access::Overwrite => {
                (Layout::UNDEFINED, Layout::GENERAL)
            }
            BarrierPoint::BeforeKernels
            | BarrierPoint::BeforeFirstKernels
            | BarrierPoint::BeforeCopy
            | BarrierPoint::Release => (resting, Layout::GENERAL),
            _ => (Layout::GENERAL, resting),
        };
        self.add_transition(image, old, new);
        self.point.transfers_ownership() || new == Layout::GENERAL
    }

    fn add_transition(&mut self, image: ImageState, old: Layout, new: Layout) {
        let (source, destination) = self.families(image.queue_family);
        let barrier = vk::ImageMemoryBarrier::default()
            .image(image.raw)
            .subresource_range(image.range)
            .src_access_mask(self.from.1)
            .dst_access_mask(self.to.1)
            .old_layout(old)
            .new_layout(new)
            .src_queue_family_index(source)
            .dst_queue_family_index(destination);
        self.images.push(barrier);
    }

    /// The barrier on all memory, where the step needs one.
    fn global(&self) -> Option<vk::MemoryBarrier<'static>> {
        let is_needed = !self.point.transfers_ownership() && !self.point.only_changes_layouts();
        is_needed.then(|| vk::MemoryBarrier::default().src_access_mask(self.from.1).dst_access_mask(self.to.1))
    }

    fn is_needless(&self) -> bool {
        self.point.only_changes_layouts() && self.images.is_empty()
    }

    /// # Safety
    /// The command buffer is recording outside a render pass, and the resources are this device's.
    unsafe fn record(&self, device: &Device, commands: vk::CommandBuffer) {
        if self.is_needless() {
            return;
        }
        let Self { from: (from, _), to: (to, _), buffers, images, .. } = self;
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the caller vouches for the command buffer and the resources.
        unsafe {
            device.raw().cmd_pipeline_barrier(commands, *from, *to, flags, self.global().as_slice(), buffers, images)
        }
    }
}

fn state_of(image: &RawImage) -> ImageState {
    ImageState {
        raw: image.image.raw,
        range: image.range_with_stencil(),
        resting_layout: image.layout,
        queue_family: image.family,
        is_co_owned: image.external_owner.is_some(),
    }
}

/// Whether only shaders, attachments and copies can next touch what this use writes.
fn needs_only_image_caches((resource, access): &Use<VulkanBackend>) -> bool {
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

fn changes_layout((resource, _): &Use<VulkanBackend>) -> bool {
    matches!(resource, Resource::Image(image) if image.layout != Layout::GENERAL)
}

/// The barriers around kernels that share a command buffer with other work.
pub(crate) const AMID_WORK: [BarrierPoint; 2] = [BarrierPoint::BeforeKernels, BarrierPoint::AfterKernels];

/// The barriers around kernels that are a submission of their own.
pub(crate) fn around_submission(queue: &Queue, uses: &[Use<VulkanBackend>]) -> [BarrierPoint; 2] {
    let may_be_written = |(resource, _): &Use<VulkanBackend>| match resource {
        Resource::Image(image) => image.external_owner.iter().any(|external_owner| external_owner.takes_writes()),
        Resource::Buffer(buffer) => buffer.external_owner.iter().any(|external_owner| external_owner.takes_writes()),
    };
    match queue.external_queue {
        None => AMID_WORK,
        Some(_) if uses.iter().any(may_be_written) => [BarrierPoint::BeforeKernels, BarrierPoint::AfterLastKernels],
        Some(_) => [BarrierPoint::BeforeFirstKernels, BarrierPoint::AfterLastKernels],
    }
}

/// Records a barrier. Images are in `GENERAL` layout from a step before to a step after, and in their
/// own outside that.
///
/// # Safety
/// The command buffer is recording outside a render pass, and the resources are this device's.
pub(crate) unsafe fn record(
    device: &Device,
    commands: vk::CommandBuffer,
    point: BarrierPoint,
    uses: &[Use<VulkanBackend>],
) {
    // SAFETY: this function has the same contract.
    unsafe { record_in(device, commands, point, uses, Surroundings::default()) }
}

/// What differs in a command buffer of the user's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Surroundings<'a> {
    /// These take the place of the layouts that their images rest in.
    pub layouts: &'a [ImageLayouts],
    /// Whether its queue may lack graphics, so that a barrier cannot name attachments.
    pub is_other_queue: bool,
}

impl Surroundings<'_> {
    /// The layout that an image has on the outer side of a barrier.
    fn layout(&self, point: BarrierPoint, image: &ImageState) -> Layout {
        let given = self.layouts.iter().find(|given| given.image == image.raw);
        given.map_or(image.resting_layout, |given| {
            if point == BarrierPoint::BeforeKernels { given.before } else { given.after }
        })
    }
}

/// [`record`] in a command buffer of the user's.
///
/// # Safety
/// As for [`record`].
pub(crate) unsafe fn record_in(
    device: &Device,
    commands: vk::CommandBuffer,
    point: BarrierPoint,
    uses: &[Use<VulkanBackend>],
    surroundings: Surroundings<'_>,
) {
    let mut barrier = Barrier::new(point, !surroundings.is_other_queue && uses.iter().all(needs_only_image_caches));
    // The commonest launch needs only the global barrier, and is spared the sorting.
    if point.transfers_ownership() || !surroundings.layouts.is_empty() || uses.iter().any(changes_layout) {
        for (resource, access) in distinct(uses) {
            match resource {
                Resource::Buffer(buffer) => barrier.add_buffer(buffer.buffer.raw, buffer.family),
                Resource::Image(image) => {
                    let mut state = state_of(image);
                    state.resting_layout = surroundings.layout(point, &state);
                    let must_be_at_rest = barrier.add_image(state, access);
                    if must_be_at_rest && let Some(external_owner) = &image.external_owner {
                        external_owner.before_use();
                    }
                }
            }
        }
    }
    // SAFETY: the caller vouches for the command buffer and the resources.
    unsafe { barrier.record(device, commands) }
}

/// Submits a barrier alone, for resources of this queue's bridge.
pub(crate) fn submit(queue: &Queue, point: BarrierPoint, uses: &[Use<VulkanBackend>], batch: Batch<'_>) -> Result<()> {
    queue.submit_with(batch, |commands| {
        // SAFETY: the command buffer is recording, and callers have checked whose the resources are.
        unsafe { record(&queue.device, commands, point, uses) };
        Ok(())
    })
}

/// Puts a new image in `GENERAL` layout.
///
/// # Safety
/// As for [`record`].
pub(crate) unsafe fn initialise(device: &Device, commands: vk::CommandBuffer, image: &RawImage) {
    let mut barrier = Barrier::new(BarrierPoint::BeforeCopy, false);
    barrier.add_transition(state_of(image), Layout::UNDEFINED, Layout::GENERAL);
    // SAFETY: the caller vouches for the command buffer and the image.
    unsafe { barrier.record(device, commands) }
}

/// Lets the host read what a copy has written.
///
/// # Safety
/// As for [`record`].
pub(crate) unsafe fn to_host(device: &Device, commands: vk::CommandBuffer) {
    let barrier = vk::MemoryBarrier::default().src_access_mask(Flags::TRANSFER_WRITE).dst_access_mask(Flags::HOST_READ);
    // SAFETY: the caller vouches that the command buffer is recording outside a render pass.
    unsafe {
        device.raw().cmd_pipeline_barrier(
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

#[cfg(test)]
mod tests;
