//! Handing resources to the CUDA stream and back.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::Bridge;
use super::external::semaphore::Pair;
use super::queue::barrier::BarrierPoint;
use super::queue::{Batch, DeferredDrop, Queue, Submission, barrier};
use crate::bridge::{CudaLink, DeletionQueue, Graphics, subresource};
use crate::cuda::SemaphoreKind;
use crate::error::{Result, retry};
use crate::kernel::Lend;
use crate::kernel::args::{Use, Uses};

/// One timeline for each direction. Each counts the hand-offs that way, so loans may overlap.
pub struct Timelines {
    /// To CUDA, and from it.
    pub(crate) pairs: DeferredDrop<[Pair; 2]>,
    counts: [u64; 2],
}

fn acquire(queue: &Queue, uses: &[Use<Bridge>], batch: Batch<'_>) -> Result<()> {
    retry(|| barrier::submit(queue, BarrierPoint::Acquire, uses, batch))
}

impl Timelines {
    pub fn new(queue: &Arc<Queue>, link: &CudaLink) -> Result<Self> {
        queue.recovery.watch(&link.context)?;
        // SAFETY: hand-offs and rings wait only after a signal, and count upward.
        let pair = |name| unsafe { Pair::new(&queue.device, &link.context, SemaphoreKind::Timeline, name) };
        Ok(Self {
            pairs: DeferredDrop::new(queue, [pair("cuglass to CUDA")?, pair("cuglass from CUDA")?]),
            counts: [0; 2],
        })
    }

    /// Has the stream raise the timeline from CUDA, after its work so far. The context must be current.
    pub(crate) fn signal_from_cuda(&self, value: u64) -> Result<()> {
        let [_, from_cuda] = &*self.pairs;
        from_cuda.cuda.signal(value)?;
        self.pairs.queue.recovery.note_cuda_signal();
        Ok(())
    }

    fn give(&mut self, uses: &[Use<Bridge>]) -> Result<()> {
        self.counts[0] += 1;
        let (queue, [to_cuda, _]) = (&self.pairs.queue, &*self.pairs);
        barrier::submit(
            queue,
            BarrierPoint::Release,
            uses,
            Batch { signal: Some((to_cuda.vulkan.raw, self.counts[0])), ..Default::default() },
        )?;
        to_cuda.cuda.wait(self.counts[0]).inspect_err(|_| {
            let _ = acquire(queue, uses, Batch::default());
        })
    }

    fn take_back(&mut self, link: &CudaLink, uses: &[Use<Bridge>], then: Submission<'_>) -> Result<()> {
        self.counts[1] += 1;
        let (queue, [_, from_cuda]) = (&self.pairs.queue, &*self.pairs);
        // A capture that another stream began cannot be ended from here, and would swallow the signal.
        let signalled = link.context.check_not_capturing().and_then(|()| self.signal_from_cuda(self.counts[1]));
        if let Err(error) = signalled {
            // Without the signal the queue would wait for ever, so the host waits in its place.
            let _ = link.context.wait();
            return acquire(queue, uses, Batch::default()).and(Err(error));
        }
        acquire(queue, uses, Batch { wait: Some((from_cuda.vulkan.raw, self.counts[1])), signal: None, then })
    }
}

impl Bridge {
    /// Lends resources to CUDA for the work that `work` queues on the bridge's stream.
    ///
    /// That work starts after everything already submitted to the queue, and everything submitted later
    /// starts after it. The GPU keeps this order; the CPU waits only on the staged route. The resources
    /// come back after an error or a panic too. See [`Lend`] for what can be lent.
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
    pub fn lend<R: Lend<Self>, T>(
        &mut self,
        resources: R,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.lend_then(resources, None, work)
    }

    /// [`Bridge::lend`], and then your own submission in the same batch as the resources' return, which
    /// saves the GPU a few microseconds. If the result is an error, your work was not submitted.
    ///
    /// # Safety
    /// `then` is valid for `vkQueueSubmit` on the bridge's queue.
    pub unsafe fn lend_and_submit<R: Lend<Self>, T>(
        &mut self,
        resources: R,
        then: Submission<'_>,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.lend_then(resources, Some(then), work)
    }

    fn lend_then<R: Lend<Self>, T>(
        &mut self,
        resources: R,
        then: Option<Submission<'_>>,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut uses = Uses::new();
        let held = resources.hold(&mut uses);
        let lend_context = self.lend_context()?;
        let lent = self.queue.check_loss_on_error(R::view(&held, &lend_context))?;
        self.handoff_then(&uses, then, || work(lend_context.context.stream(), lent))
    }

    /// Runs `work`, with the context current, between the two halves of a hand-off of this bridge's resources.
    pub(crate) fn handoff_then<T>(
        &mut self,
        uses: &[Use<Self>],
        then: Option<Submission<'_>>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let context = self.link()?.context.clone();
        then.iter().try_for_each(|then| self.queue.check_takes(then))?;
        let done = context.with_handoff(
            self,
            |gpu| gpu.give(uses),
            work,
            |gpu, succeeded| gpu.take_back(uses, succeeded, then),
        );
        self.queue.check_loss_on_error(done)
    }

    /// The first half of a hand-off. The context must be current.
    pub(crate) fn give(&mut self, uses: &[Use<Self>]) -> Result<()> {
        self.note_route(self.link()?.route());
        match &mut self.timelines {
            Some(timelines) => timelines.give(uses),
            None => subresource::stage_in(self, uses),
        }
    }

    /// The second half, with the user's submission if their work succeeded. The context must be current.
    pub(crate) fn take_back(
        &mut self,
        uses: &[Use<Self>],
        succeeded: bool,
        then: Option<Submission<'_>>,
    ) -> Result<()> {
        let then = then.filter(|_| succeeded);
        if let (Some(timelines), Ok(link)) = (&mut self.timelines, &self.link) {
            return timelines.take_back(link, uses, then.unwrap_or_default());
        }
        subresource::stage_out(self, uses, succeeded)?;
        then.map_or(Ok(()), |then| self.queue.submit_with(Batch { then, ..Default::default() }, |_| Ok(())))
    }
}
