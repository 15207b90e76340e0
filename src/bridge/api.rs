//! The seam between what all bridges share and what each graphics API does in its own way.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use parking_lot::Mutex;

use super::{BufferImageCopy, BufferRef, DeletionQueue, ImageRef, Plan, Resource, Step, Subresource, Use, Uses, Visit};
use crate::error::{ErrorKind, Result};
use crate::kernel;
use crate::param::{Param, View};
use crate::{ImageDesc, Reason, Report, Route, cuda};

/// A graphics API that a [`Bridge`](super::Bridge) joins to CUDA: `vulkan::Vulkan`, `wgpu::Wgpu` or `gl::OpenGl`.
///
/// It is sealed. Use it as a bound, as the [module](super) shows.
pub trait Api: Sealed {}

/// The private half of [`Api`].
pub trait Sealed: Sized + 'static {
    /// What does the API's work. wgpu has Vulkan's.
    type Backend: Backend;
}

/// How a bridge reaches CUDA.
pub struct CudaLink {
    pub(crate) context: Arc<cuda::Context>,
    /// Whether CUDA maps the graphics API's memory. If not, it has copies.
    pub(crate) shares_memory: bool,
    /// Orders one stream after another. It is made when first needed.
    order_event: Mutex<Option<cuda::Event>>,
}

impl CudaLink {
    pub(crate) fn new(context: Arc<cuda::Context>, shares_memory: bool) -> Arc<Self> {
        Arc::new(Self { context, shares_memory, order_event: Mutex::new(None) })
    }

    /// The route of kernels that run on the stream.
    pub(crate) fn route(&self) -> Route {
        if self.shares_memory { Route::Lent } else { Route::Staged }
    }

    /// Makes later work on one stream wait for the work so far on another.
    ///
    /// # Safety
    /// Both streams are alive, and in the link's context.
    pub(crate) unsafe fn order(&self, first: CUstream, then: CUstream) -> Result<()> {
        let mut kept = self.order_event.lock();
        let event = match &mut *kept {
            Some(event) => event,
            none => none.insert(cuda::Event::new(&self.context)?),
        };
        // SAFETY: the caller vouches for the streams.
        unsafe { event.order(first, then) }
    }
}

/// One fill or one draw of a ring's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingTurn {
    pub slot: usize,
    /// Which frame this is, counting from 1.
    pub frame: u64,
    /// The frame that was in the slot before, or 0 if there was none. It must be drawn before this one is filled.
    pub previous_frame: u64,
}

/// What the shared code needs of a graphics API. Resources that are passed in have been checked to be its own.
pub trait Backend: Sized + 'static {
    type Queue: DeletionQueue;
    type RawImage: Send + Sync + 'static;
    type RawBuffer: Send + Sync + 'static;
    /// A module as the graphics API has it, for recording.
    type RawModule: Send + Sync + 'static;
    /// The semaphores that order the fills and draws of a ring.
    type RingSync: Send + 'static;
    /// Tells when the graphics work has finished with a frame that went to CUDA.
    type Fence: Send + 'static;

    /// Whether CUDA's handles to a resource are known only while it is lent.
    const MAPS_AT_HANDOFF: bool;

    // The device.

    fn device_name(&self) -> &str;
    fn queue(&self) -> &Arc<Self::Queue>;
    /// Fails if there is no CUDA, or once either side has been lost.
    fn link(&self) -> Result<&Arc<CudaLink>>;
    fn report(&self) -> Result<Report>;
    fn wait(&mut self) -> Result<()>;

    /// Frees memory that is kept for later resources. The graphics work has been waited for.
    fn release_spare_memory(&mut self) -> Result<()> {
        Ok(())
    }

    fn trim(&mut self) -> Result<()> {
        self.wait()?;
        self.release_spare_memory()?;
        self.link().map_or(Ok(()), |link| link.context.free_dropped())
    }

    /// Runs an allocation. If memory is short, frees all that has been dropped and tries once more.
    fn allocate<T>(&mut self, allocate: impl Fn(&Self) -> Result<T>) -> Result<T> {
        self.queue().check()?;
        match allocate(self) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.trim().and_then(|()| allocate(self)),
            result => self.queue().check_loss_on_error(result),
        }
    }

    // Resources.

    /// Makes an image that is filled with zero bytes, unless it is compressed.
    fn create_image(&mut self, desc: &ImageDesc) -> Result<ImageRef<Self>>;
    /// Makes a buffer of at least one byte, filled with zeros.
    fn create_buffer(&mut self, size: u64) -> Result<BufferRef<Self>>;
    fn image_desc(image: &Self::RawImage) -> &ImageDesc;
    fn buffer_size(buffer: &Self::RawBuffer) -> u64;
    /// How far a buffer starts past a multiple of 16 bytes. Only one that was adopted can.
    fn misalignment(_buffer: &Self::RawBuffer) -> u64 {
        0
    }
    fn cuda_array<'a>(image: &'a Self::RawImage, link: &CudaLink) -> Result<&'a cuda::Array>;
    fn cuda_memory<'a>(buffer: &'a Self::RawBuffer, link: &CudaLink) -> Result<&'a cuda::Linear>;
    /// A buffer's address in CUDA, if that stays the same for all its life.
    fn address(buffer: &Self::RawBuffer, link: &CudaLink) -> Result<u64>;

    /// Fills a subresource from the host, a piece at a time.
    fn upload(&mut self, to: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()>;
    /// Reads a subresource to the host, a piece at a time.
    fn download(&mut self, from: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()>;
    /// Copies between a buffer and an image, with the graphics API's own command.
    fn copy(&mut self, copy: &BufferImageCopy<'_, Self>) -> Result<()>;
    /// Whether a recorded kernel can do that copy, and is faster.
    fn prefers_copy_kernel(&self, copy: &BufferImageCopy<'_, Self>) -> bool;

    // The recorded route.

    /// The route that the bridge's options pin.
    fn pinned_route(&self) -> Option<Route>;
    /// Says why kernels cannot be recorded, if they cannot.
    fn can_record(&self) -> Result<(), Reason>;
    /// Gives the graphics API a module that CUDA has loaded, and lowers the module's limits to that API's.
    fn record_module(&self, module: &mut kernel::Module) -> Result<Self::RawModule, Reason>;
    /// A resource as a parameter of a recorded kernel. A `bare` one is the handle alone.
    fn recorded_param(module: &Self::RawModule, resource: &Resource<Self>, view: &View, bare: bool) -> Result<Param>;
    /// Checks that a recorded step can write a struct to a buffer.
    fn check_recorded_store(buffer: &Self::RawBuffer) -> Result<()>;
    /// Whether a recorded kernel finds a buffer at its address in CUDA.
    fn has_one_address(buffer: &Self::RawBuffer) -> bool;
    /// Whether an address is among those that are set aside for such buffers.
    fn is_in_heap(&self, _address: u64) -> bool {
        false
    }
    /// The array whose handles stand for an image while a capture is recorded.
    fn captured_array<'a>(image: &'a Self::RawImage, link: &CudaLink) -> Result<&'a cuda::Array> {
        Self::cuda_array(image, link)
    }
    /// Submits recorded steps of a plan.
    ///
    /// # Safety
    /// Each kernel is sound with its arguments.
    unsafe fn submit_recorded(&mut self, plan: &Plan<Self>, steps: &[Step<Self>]) -> Result<()>;

    // The lent route. For `release` and `acquire`, memory is shared and the CUDA context is current.

    /// Checks, before anything is submitted, that resources can be handed to CUDA.
    fn check_handoff(&self, uses: &[Use<Self>]) -> Result<()>;
    /// Gives resources to CUDA, and makes the bridge's stream wait for the graphics work so far.
    fn release(&mut self, uses: &[Use<Self>]) -> Result<()>;
    /// Takes resources back, and makes later graphics work wait for the work so far on the bridge's stream.
    fn acquire(&mut self, link: &CudaLink, uses: &[Use<Self>]) -> Result<()>;

    // Streams of frames.

    /// Gives a ring's slots to CUDA. With `None` they stay, and each fill is a whole hand-off.
    fn open_ring(&mut self, slots: &[Uses<Self>]) -> Result<Option<Self::RingSync>>;
    /// Makes the stream wait until the slot's previous frame has been drawn.
    fn begin_fill(sync: &Self::RingSync, turn: RingTurn) -> Result<()>;
    /// Has the stream tell the renderer that the frame is filled.
    fn end_fill(sync: &Self::RingSync, turn: RingTurn) -> Result<()>;
    /// Gives `old` to a producer, and takes `new`, on which the host has seen the producer's work complete.
    fn swap_frames(&mut self, old: &[Use<Self>], new: &[Use<Self>]) -> Result<Self::Fence>;
    /// This never waits.
    fn has_passed(queue: &Self::Queue, fence: &Self::Fence) -> Result<bool>;
    /// Waits for the graphics work and the bridge's stream, and for no other stream.
    fn finish(&mut self) -> Result<()>;
}
