//! OpenGL, as the code that all bridges share sees it. Each job is done in the folder or file of its name.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::sync::Arc;

use super::external::memory::{self, MemoryObjects};
use super::frames::RingSemaphores;
use super::queue::Queue;
use super::resource::transfer::Scratch;
use super::resource::{RawBuffer, RawImage};
use crate::bridge::{
    Backend, BufferImageCopy, BufferRef, CudaLink, DeletionQueue, ImageRef, Plan, Resource, RingTurn, Step,
    Subresource, Use, Uses, Visit, distinct,
};
use crate::cuda::{self, Direction};
use crate::error::{Error, Result, ensure, error};
use crate::kernel;
use crate::param::{Param, View};
use crate::{ImageDesc, Reason, Report, Route};

pub struct GlBackend {
    pub(crate) queue: Arc<Queue>,
    pub(crate) link: Result<Arc<CudaLink>>,
    /// Why kernels take the link's route.
    reason: Reason,
    functions: Result<Arc<memory::Functions>>,
    /// Opened when first needed, so that a bridge that only adopts never loads Vulkan.
    memory_objects: OnceCell<Result<MemoryObjects>>,
    pub(crate) scratch: Option<Scratch>,
    _this_thread: PhantomData<*const ()>,
}

impl GlBackend {
    pub(crate) fn new(
        queue: Arc<Queue>,
        link: Result<Arc<CudaLink>>,
        reason: Reason,
        functions: Result<Arc<memory::Functions>>,
    ) -> Self {
        Self {
            queue,
            link,
            reason,
            functions,
            memory_objects: OnceCell::new(),
            scratch: None,
            _this_thread: PhantomData,
        }
    }

    /// What sharing by memory objects needs, or why it cannot be had. The context must be current.
    pub(crate) fn memory_objects(&self) -> Result<&MemoryObjects> {
        let open = || MemoryObjects::open(&self.queue, self.functions.clone()?, &self.link()?.context);
        let open_and_log = || open().inspect_err(|error| log::info!("no memory objects: {}", error.problem()));
        self.memory_objects.get_or_init(open_and_log).as_ref().map_err(Error::clone)
    }
}

impl Drop for GlBackend {
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl Backend for GlBackend {
    type Queue = Queue;
    type RawImage = RawImage;
    type RawBuffer = RawBuffer;
    type RawModule = Infallible;
    type RingSync = RingSemaphores;
    /// The place in the bridge's stream after which the frame is CUDA's.
    type Fence = cuda::Event;

    /// A registered resource has no handle until it is mapped.
    const MAPS_AT_HANDOFF: bool = true;

    fn device_name(&self) -> &str {
        &self.queue.api.renderer
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&Arc<CudaLink>> {
        self.queue.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn report(&self) -> Result<Report> {
        Ok(Report { route: self.link()?.route(), reason: self.reason.clone() })
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.begin_call()?;
        self.queue.pending_deletes().release_all()?;
        self.queue.finish()
    }

    fn create_image(&mut self, desc: &ImageDesc) -> Result<ImageRef<Self>> {
        self.create_texture(desc)
    }

    fn create_buffer(&mut self, size: u64) -> Result<BufferRef<Self>> {
        self.create_buffer_object(size)
    }

    fn image_desc(image: &RawImage) -> &ImageDesc {
        &image.desc
    }

    fn buffer_size(buffer: &RawBuffer) -> u64 {
        buffer.size
    }

    fn cuda_array<'a>(image: &'a RawImage, link: &CudaLink) -> Result<&'a cuda::Array> {
        image.cuda(link)
    }

    fn cuda_memory<'a>(buffer: &'a RawBuffer, link: &CudaLink) -> Result<&'a cuda::Linear> {
        buffer.cuda(link)
    }

    fn address(buffer: &RawBuffer, link: &CudaLink) -> Result<u64> {
        ensure!(buffer.side.registration().is_none(), RouteUnavailable,
            "a registered OpenGL buffer may have another address each time that it is lent";
            "pass it as an argument or as a member of a `Struct`, or share it as a memory object");
        buffer.cuda(link).map(cuda::Linear::address)
    }

    fn upload(&mut self, to: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::In, to, fill)
    }

    fn download(&mut self, from: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::Out, from, take)
    }

    fn copy(&mut self, copy: &BufferImageCopy<'_, Self>) -> Result<()> {
        self.copy_through_pixel_buffer(copy)
    }

    fn prefers_copy_kernel(&self, _: &BufferImageCopy<'_, Self>) -> bool {
        false
    }

    fn pinned_route(&self) -> Option<Route> {
        None
    }

    fn can_record(&self) -> Result<(), Reason> {
        Err(self.reason.clone())
    }

    fn record_module(&self, _: &mut kernel::Module) -> Result<Infallible, Reason> {
        Err(self.reason.clone())
    }

    fn recorded_param(module: &Infallible, _: &Resource<Self>, _: &View, _: bool) -> Result<Param> {
        match *module {}
    }

    fn check_recorded_store(_: &Self::RawBuffer) -> Result<()> {
        Err(error!(RouteUnavailable, "OpenGL cannot record kernels"; ""))
    }

    fn has_one_address(_: &RawBuffer) -> bool {
        false
    }

    unsafe fn submit_recorded(&mut self, _: &Plan<Self>, _: &[Step<Self>]) -> Result<()> {
        Err(error!(RouteUnavailable, "OpenGL cannot record kernels"; ""))
    }

    /// This checks that the context is current, and that each name still has the storage that CUDA was given.
    fn check_handoff(&self, uses: &[Use<Self>]) -> Result<()> {
        self.queue.begin_call()?;
        distinct(uses).into_iter().try_for_each(|(resource, _)| match resource {
            Resource::Image(image) => image.check(),
            Resource::Buffer(buffer) => buffer.check(),
        })
    }

    fn release(&mut self, uses: &[Use<Self>]) -> Result<()> {
        self.release_to_cuda(uses)
    }

    fn acquire(&mut self, link: &CudaLink, uses: &[Use<Self>]) -> Result<()> {
        self.acquire_from_cuda(link, uses)
    }

    fn open_ring(&mut self, slots: &[Uses<Self>]) -> Result<Option<RingSemaphores>> {
        RingSemaphores::open(self, slots)
    }

    fn begin_fill(sync: &RingSemaphores, turn: RingTurn) -> Result<()> {
        sync.of(turn).wait_on_stream()
    }

    fn end_fill(sync: &RingSemaphores, turn: RingTurn) -> Result<()> {
        sync.of(turn).signal_on_stream()
    }

    fn swap_frames(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<cuda::Event> {
        super::frames::swap(self, old, new)
    }

    fn has_passed(_: &Queue, event: &cuda::Event) -> Result<bool> {
        event.is_passed()
    }

    fn finish(&mut self) -> Result<()> {
        self.queue.begin_call()?;
        self.queue.finish()
    }
}
