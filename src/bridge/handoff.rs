//! The two halves of a hand-off: resources go to a CUDA stream, and come back.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{Api, Backend, Bridge, BufferRef, CudaLink, DeletionQueue, ImageRef, Use, staged};
use crate::cuda::{self, LentBuffer, LentImage, LentImageMut};
use crate::error::{Result, finally, retry};

/// The stream that resources are lent to. A [`Frame`](crate::frames::Frame) passes it on to its parts.
pub struct LendContext<A: Api> {
    pub(crate) queue: Arc<<A::Backend as Backend>::Queue>,
    pub(crate) link: Arc<CudaLink>,
    /// Present if the stream is not the bridge's own.
    other_stream: Option<cuda::Context>,
    /// Whether the work is only captured, to be recorded.
    is_recording: bool,
}

impl<A: Api> LendContext<A> {
    /// The stream, with its context.
    pub(crate) fn cuda(&self) -> &cuda::Context {
        self.other_stream.as_ref().unwrap_or(&self.link.context)
    }

    /// The same, for work that is only captured.
    pub(super) fn for_recording(self) -> Self {
        Self { is_recording: true, ..self }
    }

    fn array<'a>(&self, image: &'a ImageRef<A::Backend>) -> Result<&'a cuda::Array> {
        match self.is_recording {
            true => A::Backend::captured_array(image, &self.link),
            false => A::Backend::cuda_array(image, &self.link),
        }
    }

    pub(crate) fn image<'a>(&'a self, image: &'a ImageRef<A::Backend>) -> Result<LentImage<'a>> {
        Ok(LentImage::new(self.array(image)?, self.cuda()))
    }

    pub(crate) fn image_mut<'a>(&'a self, image: &'a ImageRef<A::Backend>) -> Result<LentImageMut<'a>> {
        LentImageMut::new(self.array(image)?, self.cuda())
    }

    pub(crate) fn buffer<'a, T>(&'a self, buffer: &'a BufferRef<A::Backend>) -> Result<LentBuffer<'a, T>> {
        let len = A::Backend::buffer_size(buffer) as usize / size_of::<T>();
        Ok(LentBuffer::new(A::Backend::cuda_memory(buffer, &self.link)?, self.cuda(), len))
    }

    /// Drops an object once the stream has passed its work so far.
    pub(crate) fn defer_drop(&self, object: Box<dyn Send>) {
        self.queue.defer_drop_behind(&self.link.context, self.cuda(), object);
    }

    /// Makes the stream wait for the work so far on the bridge's own.
    fn fork(&self) -> Result<()> {
        let Some(other) = &self.other_stream else { return Ok(()) };
        // SAFETY: both streams are alive, and `with_stream` has checked that they share a context.
        unsafe { self.link.order(self.link.context.stream().cu_stream(), other.stream().cu_stream()) }
    }

    /// Makes the bridge's own stream wait for the work so far on this one. The context must be current.
    fn join(&self) -> Result<()> {
        let Some(other) = &self.other_stream else { return Ok(()) };
        // SAFETY: both streams are alive, and `with_stream` has checked that they share a context.
        let order = || unsafe { self.link.order(other.stream().cu_stream(), self.link.context.stream().cu_stream()) };
        // If the GPU cannot keep the order, the host waits in its place.
        retry(order).inspect_err(|_| _ = other.wait())
    }
}

/// Brings resources back from the bridge's stream, on whichever route that is. The CUDA context must be current.
pub(crate) fn take_back<B: Backend>(backend: &mut B, link: &CudaLink, uses: &[Use<B>], succeeded: bool) -> Result<()> {
    if link.shares_memory { backend.acquire(link, uses) } else { staged::copy_from_cuda(backend, uses, succeeded) }
}

impl<A: Api> Bridge<A> {
    /// For lending to a stream of the bridge's context or, with `None`, to the bridge's own.
    pub(crate) fn lend_context(&self, stream: Option<&Arc<CudaStream>>) -> Result<LendContext<A>> {
        let link = self.backend.link()?.clone();
        let other = stream.filter(|&stream| !Arc::ptr_eq(stream, link.context.stream()));
        let other_stream = other.map(|stream| link.context.with_stream(stream.clone())).transpose()?;
        Ok(LendContext { queue: self.backend.queue().clone(), link, other_stream, is_recording: false })
    }

    /// Gives this bridge's resources to a stream. If this fails, graphics still has them.
    pub(crate) fn begin_handoff(&mut self, to: &LendContext<A>, uses: &[Use<A::Backend>]) -> Result<()> {
        let begun = to.link.context.enter().and_then(|_current| {
            self.backend.check_handoff(uses)?;
            to.link.context.check_not_capturing()?;
            if let Some(other) = &to.other_stream {
                other.check_not_capturing()?;
            }
            self.note_route(to.link.route());
            match to.link.shares_memory {
                true => self.backend.release(uses)?,
                false => staged::copy_to_cuda(&mut self.backend, uses)?,
            }
            to.fork().inspect_err(|_| _ = take_back(&mut self.backend, &to.link, uses, false))
        });
        to.queue.check_loss_on_error(begun)
    }

    /// Ends a hand-off with `take_back`, which stands for the function of that name and runs whatever else fails.
    pub(crate) fn end_handoff_with(
        &mut self,
        from: &LendContext<A>,
        succeeded: bool,
        take_back: impl FnOnce(&mut A::Backend, bool) -> Result<()>,
    ) -> Result<()> {
        let own = &from.link.context;
        let ended = match &from.other_stream {
            None => own.after_user_work(succeeded, |succeeded| take_back(&mut self.backend, succeeded)),
            Some(other) => {
                let joined = other.after_user_work(succeeded, |_| from.join());
                let succeeded = succeeded && joined.is_ok();
                joined.and(own.after_user_work(succeeded, |succeeded| take_back(&mut self.backend, succeeded)))
            }
        };
        // A failure of the work, too, may be the first sign of a loss.
        if !succeeded || ended.is_err() {
            from.queue.look_for_loss();
        }
        ended
    }

    /// Takes resources back from a stream. `succeeded` says whether all the work on them was queued.
    pub(crate) fn end_handoff(
        &mut self,
        from: &LendContext<A>,
        uses: &[Use<A::Backend>],
        succeeded: bool,
    ) -> Result<()> {
        self.end_handoff_with(from, succeeded, |backend, succeeded| take_back(backend, &from.link, uses, succeeded))
    }

    /// Runs `work`, with the CUDA context current, between the two halves of a hand-off of this bridge's resources.
    pub(crate) fn with_handoff<T>(
        &mut self,
        context: &LendContext<A>,
        uses: &[Use<A::Backend>],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _current = context.cuda().enter()?;
        self.begin_handoff(context, uses)?;
        finally(self, |_| work(), |gpu, succeeded| gpu.end_handoff(context, uses, succeeded))
    }
}
