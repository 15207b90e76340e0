//! What the shared code needs from a bridge.

use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaStream;

use super::module::Loaded;
use super::subresource::Subresource;
use super::{DeferredDrop, DeletionQueue};
use crate::error::Result;
use crate::kernel::args::{Backend, Resource, Use};
use crate::param::{BufferView, ImageView, Param};
use crate::{ImageDesc, Route, cuda};

/// How a bridge reaches CUDA.
#[derive(Clone)]
pub struct CudaLink {
    pub(crate) context: Arc<cuda::Context>,
    /// Whether CUDA maps the same memory. If not, it has copies.
    pub(crate) shares_memory: bool,
}

impl CudaLink {
    /// The route of kernels that run on the stream.
    pub(crate) fn route(&self) -> Route {
        if self.shares_memory { Route::Lent } else { Route::Staged }
    }
}

/// A bridge's resources, as one stream in its context sees them.
pub struct LendContext<B: Graphics> {
    pub(crate) queue: Arc<B::Queue>,
    pub(crate) link: CudaLink,
    pub(crate) context: Arc<cuda::Context>,
}

impl<B: Graphics> LendContext<B> {
    /// The same resources, as another stream in the context sees them.
    pub(crate) fn with_stream(&self, stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self { queue: self.queue.clone(), link: self.link.clone(), context: self.context.with_stream(stream)? })
    }

    /// Checks that the resources are this bridge's.
    pub(crate) fn check(&self, uses: &[Use<B>]) -> Result<()> {
        uses.iter().try_for_each(|(resource, _)| match resource {
            Resource::Image(image) => image.check_owner(&self.queue, "image").map(drop),
            Resource::Buffer(buffer) => buffer.check_owner(&self.queue, "buffer").map(drop),
        })
    }
}

/// Checks that no resource is a slot of a ring.
pub(crate) fn check_at_rest<B: Graphics>(queue: &Arc<B::Queue>, uses: &[Use<B>]) -> Result<()> {
    uses.iter().try_for_each(|(resource, _)| match resource {
        Resource::Image(image) => image.check_at_rest(queue, "image").map(drop),
        Resource::Buffer(buffer) => buffer.check_at_rest(queue, "buffer").map(drop),
    })
}

/// Gets a piece of a part, its offset within the part, and its bytes on the host.
pub type Visit<'a, B> = &'a mut dyn FnMut(Subresource<'_, B>, usize, &mut [u8]) -> Result<()>;

/// A bridge to a graphics API.
pub trait Graphics:
    Sized
    + Backend<
        Image = DeferredDrop<<Self as Graphics>::RawImage, <Self as Graphics>::Queue>,
        Buffer = DeferredDrop<<Self as Graphics>::RawBuffer, <Self as Graphics>::Queue>,
        LendContext = LendContext<Self>,
    >
{
    type Queue: DeletionQueue;
    type RawImage: Send + Sync;
    type RawBuffer: Send + Sync;
    /// What a module has in the graphics API.
    type Recorded: Send + Sync;

    fn desc(image: &Self::RawImage) -> &ImageDesc;
    fn size(buffer: &Self::RawBuffer) -> u64;

    /// An image in CUDA, during a hand-off.
    fn array<'a>(image: &'a Self::RawImage, link: &CudaLink) -> Result<&'a cuda::Array>;
    /// A buffer in CUDA, during a hand-off.
    fn linear<'a>(buffer: &'a Self::RawBuffer, link: &CudaLink) -> Result<&'a cuda::Linear>;

    /// An image as a parameter of a module's kernel. A `bare` one is the handle alone.
    fn image_param(module: &Loaded<Self>, image: &Self::RawImage, view: &ImageView, bare: bool) -> Result<Param>;
    fn buffer_param(module: &Loaded<Self>, buffer: &Self::RawBuffer, view: &BufferView) -> Result<Param>;

    fn queue(&self) -> &Arc<Self::Queue>;
    fn link(&self) -> Result<&CudaLink>;

    /// Fills a part from the host, a piece at a time.
    fn upload(&mut self, part: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()>;
    /// Reads a part to the host, a piece at a time.
    fn download(&mut self, part: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()>;

    /// Runs `work`, with the context current, between the two halves of a hand-off.
    fn handoff<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T>;

    /// Lends to the bridge's own stream.
    fn lend_context(&self) -> Result<LendContext<Self>> {
        let link = self.link()?.clone();
        Ok(LendContext { queue: self.queue().clone(), context: link.context.clone(), link })
    }
}

/// The CUDA side of a resource is made on first use, so that one that is only recorded costs CUDA nothing.
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
