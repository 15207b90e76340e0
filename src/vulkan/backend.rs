//! Vulkan, as the code that all bridges share sees it. Each job is done in the folder or file of its name.

use std::sync::Arc;

use super::device::Device;
use super::frames::RingTimelines;
use super::handoff::Timelines;
use super::queue::Queue;
use super::queue::external::ExternalQueue;
use super::record::module::RawModule;
use super::record::recorder::Recorder;
use super::resource::raw_buffer::RawBuffer;
use super::resource::raw_image::RawImage;
use super::resource::transfer::Staging;
use super::{Options, record, resource};
use crate::bridge::{
    Backend, BufferImageCopy, BufferRef, CudaLink, DeletionQueue, ImageRef, Plan, Resource, RingTurn, Step,
    Subresource, Use, Uses, Visit,
};
use crate::error::{Error, Result, ensure};
use crate::kernel;
use crate::param::{Param, View};
use crate::{ImageDesc, Reason, Report, Route, cuda};

pub struct VulkanBackend {
    pub(crate) queue: Arc<Queue>,
    pub(crate) options: Options,
    link: Result<Arc<CudaLink>>,
    /// Present when memory is shared.
    pub(crate) timelines: Option<Timelines>,
    pub(crate) recorder: Result<Arc<Recorder>, Reason>,
    /// Whether buffers are made in the queue's heap.
    pub(crate) uses_heap: bool,
    staging: Staging,
}

impl VulkanBackend {
    /// A back end that neither shares memory nor records yet.
    pub(crate) fn new(
        device: Arc<Device>,
        external_queue: Option<Arc<dyn ExternalQueue>>,
        link: Result<Arc<CudaLink>>,
        not_recording: Reason,
        options: Options,
    ) -> Result<Self> {
        let context = link.as_ref().ok().map(|link| link.context.clone());
        let queue = Queue::new(device, external_queue, context.clone(), options.timeout)?;
        let is_staged = link.as_ref().is_ok_and(|link| !link.shares_memory);
        let staging = Staging::new(&queue, context.filter(|_| is_staged));
        Ok(Self { queue, options, link, timelines: None, recorder: Err(not_recording), uses_heap: false, staging })
    }

    /// The link, if memory is shared over it. `what` names the thing that needs that.
    pub(crate) fn sharing_link(&self, what: &str) -> Result<&CudaLink> {
        let link = self.link()?;
        ensure!(link.shares_memory, RouteUnavailable, "the staged route cannot give {what}";
            "use Vulkan and CUDA on the same NVIDIA GPU");
        Ok(link)
    }
}

impl Drop for VulkanBackend {
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl Backend for VulkanBackend {
    type Queue = Queue;
    type RawImage = RawImage;
    type RawBuffer = RawBuffer;
    type RawModule = RawModule;
    type RingSync = RingTimelines;
    /// The number of a submission.
    type Fence = u64;

    const MAPS_AT_HANDOFF: bool = false;

    fn device_name(&self) -> &str {
        &self.queue.device.info.name
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&Arc<CudaLink>> {
        self.queue.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn report(&self) -> Result<Report> {
        Ok(match &self.recorder {
            Ok(_) if self.options.route.is_some() => Report { route: Route::Recorded, reason: Reason::Pinned },
            Ok(_) => Report { route: Route::Recorded, reason: Reason::Recordable },
            Err(reason) => Report { route: self.link()?.route(), reason: reason.clone() },
        })
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.pending_deletes().release_all()?;
        self.queue.finish()
    }

    fn release_spare_memory(&mut self) -> Result<()> {
        let Some(heap) = self.queue.heap.get() else { return Ok(()) };
        heap.retire_spare();
        if heap.has_retired() { self.queue.finish() } else { Ok(()) }
    }

    fn create_image(&mut self, desc: &ImageDesc) -> Result<ImageRef<Self>> {
        let raw = self.allocate_image(desc)?;
        self.clear_new_image(raw)
    }

    fn create_buffer(&mut self, size: u64) -> Result<BufferRef<Self>> {
        let raw = self.allocate_buffer(size)?;
        self.clear_new_buffer(raw)
    }

    fn image_desc(image: &RawImage) -> &ImageDesc {
        &image.desc
    }

    fn buffer_size(buffer: &RawBuffer) -> u64 {
        buffer.size
    }

    fn misalignment(buffer: &RawBuffer) -> u64 {
        buffer.misalignment()
    }

    fn cuda_array<'a>(image: &'a RawImage, link: &CudaLink) -> Result<&'a cuda::Array> {
        image.cuda(link)
    }

    fn cuda_memory<'a>(buffer: &'a RawBuffer, link: &CudaLink) -> Result<&'a cuda::Linear> {
        buffer.cuda(link)
    }

    fn address(buffer: &RawBuffer, link: &CudaLink) -> Result<u64> {
        buffer.cuda(link).map(cuda::Linear::address)
    }

    fn upload(&mut self, to: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.staging.upload(to, fill)
    }

    fn download(&mut self, from: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.staging.download(from, take)
    }

    fn copy(&mut self, copy: &BufferImageCopy<'_, Self>) -> Result<()> {
        resource::copy::submit(&self.queue, copy)
    }

    /// Vulkan's own copies to and from an image reach a tenth of the card's bandwidth.
    fn prefers_copy_kernel(&self, copy: &BufferImageCopy<'_, Self>) -> bool {
        self.recorder.is_ok() && resource::copy::suits_kernel(copy)
    }

    fn pinned_route(&self) -> Option<Route> {
        self.options.route
    }

    fn can_record(&self) -> Result<(), Reason> {
        self.recorder.as_ref().map(drop).map_err(Reason::clone)
    }

    fn record_module(&self, module: &mut kernel::Module) -> Result<RawModule, Reason> {
        let recorder = self.recorder.as_ref().map_err(Reason::clone)?;
        RawModule::load(recorder, self.options.cache_dir.as_deref(), module)
    }

    fn recorded_param(module: &RawModule, resource: &Resource<Self>, view: &View, bare: bool) -> Result<Param> {
        match (resource, view) {
            (Resource::Image(image), View::Image(view)) => image.recorded_param(&module.recorded.recorder, view, bare),
            (Resource::Buffer(buffer), View::Buffer(view)) => buffer.recorded_param(&module.recorded.recorder, view),
            _ => unreachable!("an argument pairs a resource with a view of its kind"),
        }
    }

    fn check_recorded_store(buffer: &RawBuffer) -> Result<()> {
        buffer.check_copy(cuda::Direction::In)
    }

    fn has_one_address(buffer: &RawBuffer) -> bool {
        buffer.lease.is_some()
    }

    fn is_in_heap(&self, address: u64) -> bool {
        self.queue.heap.get().is_some_and(|heap| heap.spans(address))
    }

    fn captured_array<'a>(image: &'a RawImage, link: &CudaLink) -> Result<&'a cuda::Array> {
        image.for_capture(link)
    }

    unsafe fn submit_recorded(&mut self, plan: &Plan<Self>, steps: &[Step<Self>]) -> Result<()> {
        // SAFETY: the caller vouches for the kernels.
        unsafe { record::pass::submit(&self.queue, plan, steps) }
    }

    /// This imports the resources into CUDA or, on the staged route, allocates their copies.
    fn check_handoff(&self, uses: &[Use<Self>]) -> Result<()> {
        let link = self.link()?;
        uses.iter().try_for_each(|(resource, _)| match resource {
            Resource::Image(image) => image.cuda(link).map(drop),
            Resource::Buffer(buffer) => buffer.cuda(link).map(drop),
        })
    }

    fn release(&mut self, uses: &[Use<Self>]) -> Result<()> {
        self.handoff_timelines().release(uses)
    }

    fn acquire(&mut self, link: &CudaLink, uses: &[Use<Self>]) -> Result<()> {
        self.handoff_timelines().acquire(link, uses, Default::default())
    }

    fn open_ring(&mut self, slots: &[Uses<Self>]) -> Result<Option<RingTimelines>> {
        let link = self.link()?;
        link.shares_memory.then(|| RingTimelines::open(&self.queue, link, slots)).transpose()
    }

    fn begin_fill(sync: &RingTimelines, turn: RingTurn) -> Result<()> {
        sync.begin_fill(turn)
    }

    fn end_fill(sync: &RingTimelines, turn: RingTurn) -> Result<()> {
        sync.end_fill(turn)
    }

    fn swap_frames(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<u64> {
        super::frames::swap(self, old, new)
    }

    fn has_passed(queue: &Queue, submission: &u64) -> Result<bool> {
        queue.has_passed(*submission)
    }

    fn finish(&mut self) -> Result<()> {
        self.queue.finish()
    }
}
