//! Lending resources to CUDA code: in two calls, or for the length of a closure.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUstream;

use super::{Api, Backend, Bridge, CudaLink, Holder, Lend, LendContext, Resource, Use, Uses, take_back};
use crate::error::{Result, ensure, finally};

/// The handle `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: usize = 2;

/// Resources that CUDA holds, from [`Bridge::begin_loan`] until [`Bridge::end_loan`].
///
/// A loan that is dropped without that call never gives its resources back: every call refuses them, and they are
/// freed once they have been dropped and the stream has passed its work.
#[must_use = "only `end_loan` gives the resources back"]
pub struct Loan<A: Api, R: Lend<A>> {
    held: R::Held,
    /// Empty once the loan has ended.
    uses: Uses<A::Backend>,
    context: LendContext<A>,
    _borrows: PhantomData<R>,
}

impl<A: Api, R: Lend<A>> Loan<A, R> {
    /// The stream that the resources are lent to.
    pub fn stream(&self) -> &Arc<CudaStream> {
        self.context.cuda().stream()
    }

    /// The resources as CUDA sees them. See [`Lend`] for what each becomes.
    pub fn lent(&self) -> Result<R::Lent<'_>> {
        R::view(&self.held, &self.context)
    }

    /// Lets a stream that cudarc does not own use the resources too: its later work waits for the work so far on the
    /// loan's stream.
    ///
    /// # Safety
    /// The stream is alive and in the bridge's context. Its work on the resources is passed to [`Loan::join`] before
    /// the loan ends or is dropped.
    pub unsafe fn fork(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the loan keeps its own stream alive, and the caller vouches for the other.
        unsafe { self.context.link.order(self.stream().cu_stream(), stream) }
    }

    /// Makes the loan's stream, and so the end of the loan, wait for the work so far on another.
    ///
    /// # Safety
    /// The stream is alive and in the bridge's context.
    pub unsafe fn join(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the loan keeps its own stream alive, and the caller vouches for the other.
        unsafe { self.context.link.order(stream, self.stream().cu_stream()) }
    }
}

impl<A: Api, R: Lend<A>> Drop for Loan<A, R> {
    fn drop(&mut self) {
        if !self.uses.is_empty() {
            self.context.defer_drop(Box::new(std::mem::take(&mut self.uses)));
        }
    }
}

impl<A: Api> Bridge<A> {
    /// Lends resources to CUDA for the work that `work` queues on the bridge's stream.
    ///
    /// That work starts after the graphics work so far, and later graphics work starts after it. The GPU keeps this
    /// order; the CPU waits only on the staged route. The resources come back after an error or a panic too.
    /// See [`Lend`] for what can be lent. On OpenGL, `work` must leave the context current.
    ///
    /// For work on any other stream, use [`Bridge::lend_to`].
    ///
    /// ```
    /// # use cuglass::{Result, cuda::*, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut points: Buffer<f32>) -> Result<()> {
    /// gpu.lend((&mut image, &mut points), |stream, (_surface, mut points)| Ok(stream.memset_zeros(&mut points)?))?;
    /// # Ok(()) }
    /// ```
    ///
    /// A lent resource cannot be used in any other way:
    ///
    /// ```compile_fail,E0502
    /// # use cuglass::{Result, cuda::*, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut points: Buffer<f32>) -> Result<()> {
    /// gpu.lend(&mut image, |_, _| Ok(image.raw()))?;
    /// # Ok(()) }
    /// ```
    ///
    /// It cannot be lent twice:
    ///
    /// ```compile_fail,E0499
    /// # use cuglass::{Result, cuda::*, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut points: Buffer<f32>) -> Result<()> {
    /// gpu.lend((&mut image, &mut image), |_, _| Ok(()))?;
    /// # Ok(()) }
    /// ```
    ///
    /// Its CUDA view cannot be kept:
    ///
    /// ```compile_fail,E0521
    /// # use cuglass::{Result, cuda::*, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut points: Buffer<f32>) -> Result<()> {
    /// let mut kept = None;
    /// gpu.lend(&mut image, |_, image| Ok(kept = Some(image.surface(0)?)))?;
    /// # Ok(()) }
    /// ```
    ///
    /// And what is lent for reading cannot be written:
    ///
    /// ```compile_fail,E0277
    /// # use cuglass::{Result, cuda::*, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut points: Buffer<f32>) -> Result<()> {
    /// gpu.lend(points.read_only(), |stream, mut points| Ok(stream.memset_zeros(&mut points)?))?;
    /// # Ok(()) }
    /// ```
    pub fn lend<R: Lend<A>, T>(
        &mut self,
        resources: R,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.lend_with(None, resources, work, take_back)
    }

    /// [`Bridge::lend`] for work on any stream of the bridge's context, the default stream too.
    pub fn lend_to<R: Lend<A>, T>(
        &mut self,
        stream: &Arc<CudaStream>,
        resources: R,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.lend_with(Some(stream), resources, work, take_back)
    }

    /// The first half of [`Bridge::lend_to`], for code that a closure cannot scope. The stream's later work starts
    /// after the graphics work so far.
    ///
    /// The bridge goes on working with its other resources, and loans may overlap and end in any order.
    ///
    /// ```
    /// # use cuglass::{Result, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut points: Buffer<f32>) -> Result<()> {
    /// let stream = gpu.stream()?.fork()?;
    /// let loan = gpu.begin_loan(&stream, &mut points)?;
    /// let queued = loan.lent().and_then(|mut points| Ok(stream.memset_zeros(&mut points)?));
    /// gpu.end_loan(loan).and(queued)
    /// # }
    /// ```
    ///
    /// What a loan gives cannot outlive it:
    ///
    /// ```compile_fail,E0505
    /// # use cuglass::{Result, vulkan::*};
    /// # fn frame(gpu: &mut Bridge, mut points: Buffer<f32>) -> Result<()> {
    /// let stream = gpu.stream()?.fork()?;
    /// let loan = gpu.begin_loan(&stream, &mut points)?;
    /// let mut lent = loan.lent()?;
    /// gpu.end_loan(loan)?;
    /// Ok(stream.memset_zeros(&mut lent)?)
    /// # }
    /// ```
    pub fn begin_loan<R: Lend<A>>(&mut self, stream: &Arc<CudaStream>, resources: R) -> Result<Loan<A, R>> {
        ensure!(stream.cu_stream().addr() != PER_THREAD_STREAM, InvalidValue,
            "the per-thread stream is another stream on each thread, and a loan can end on any";
            "use `lend_to`, or a stream of your own");
        let context = self.lend_context(Some(stream))?;
        self.open_loan(context, resources)
    }

    /// Gives a loan's resources back. Later graphics work starts after the work so far on the loan's stream.
    /// The loan is over even if this reports a driver's failure.
    pub fn end_loan<R: Lend<A>>(&mut self, loan: Loan<A, R>) -> Result<()> {
        self.check_began(&loan)?;
        self.close_loan(loan, true, take_back)
    }

    /// [`Bridge::end_loan`] for work that could not all be queued. On the staged route, what was lent to be overwritten
    /// then keeps its old contents.
    pub fn abort_loan<R: Lend<A>>(&mut self, loan: Loan<A, R>) -> Result<()> {
        self.check_began(&loan)?;
        self.close_loan(loan, false, take_back)
    }

    /// Checks that this bridge began a loan. Given to another, the loan is dropped and its resources stay lent.
    pub fn check_began<R: Lend<A>>(&self, loan: &Loan<A, R>) -> Result<()> {
        ensure!(Arc::ptr_eq(&loan.context.queue, self.backend.queue()), ForeignResource,
            "the loan was begun on another bridge"; "end each loan on the bridge that began it");
        Ok(())
    }

    fn open_loan<R: Lend<A>>(&mut self, context: LendContext<A>, resources: R) -> Result<Loan<A, R>> {
        let mut uses = Uses::new();
        let held = resources.hold(&mut uses);
        Resource::check_all_at_rest(&uses, &context.queue)?;
        self.begin_handoff(&context, &uses)?;
        Resource::set_holder_of_all(&uses, Holder::Cuda);
        Ok(Loan { held, uses, context, _borrows: PhantomData })
    }

    fn close_loan<R: Lend<A>>(
        &mut self,
        mut loan: Loan<A, R>,
        succeeded: bool,
        take_back: impl FnOnce(&mut A::Backend, &CudaLink, &[Use<A::Backend>], bool) -> Result<()>,
    ) -> Result<()> {
        let uses = std::mem::take(&mut loan.uses);
        let link = &loan.context.link;
        Resource::set_holder_of_all(&uses, Holder::Graphics);
        self.end_handoff_with(&loan.context, succeeded, |backend, succeeded| take_back(backend, link, &uses, succeeded))
    }

    /// A loan for the length of `work`, with the CUDA context current. It ends with `take_back`, which stands for the
    /// function of that name.
    pub(crate) fn lend_with<R: Lend<A>, T>(
        &mut self,
        stream: Option<&Arc<CudaStream>>,
        resources: R,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
        take_back: impl FnOnce(&mut A::Backend, &CudaLink, &[Use<A::Backend>], bool) -> Result<()>,
    ) -> Result<T> {
        let context = self.lend_context(stream)?;
        let _current = context.cuda().enter()?;
        let loan = self.open_loan(context, resources)?;
        finally(
            loan,
            |loan| work(loan.stream(), loan.lent()?),
            |loan, succeeded| self.close_loan(loan, succeeded, take_back),
        )
    }
}
