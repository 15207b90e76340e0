//! The latest-frame exchange. `slots.rs` says how its slots go round.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUstream;
use parking_lot::Mutex;

use super::slots::Slots;
use super::{Frame, check_bridge, make_frames, uses_of};
use crate::bridge::{Api, Backend, Bridge, Holder, LendContext, Resource};
use crate::cuda::{self, Event};
use crate::error::{Result, ensure, error, finally, retry};
use crate::vulkan::Vulkan;

struct Slot<F> {
    frame: F,
    /// The end of the work that filled it.
    filled: Event,
    /// Which call of `publish` that was.
    number: u64,
}

struct State<F, A: Api> {
    slots: Slots<Slot<F>, <A::Backend as Backend>::Fence>,
    /// Whether the consumer has looked for a frame since the last was published.
    was_asked: bool,
    /// Whether either end has been dropped.
    is_closed: bool,
}

impl<F, A: Api> State<F, A> {
    /// Frees the slots that are no longer needed, and says whether the oldest frame left is complete.
    fn recycle(&mut self, context: &LendContext<A>) -> Result<bool> {
        self.slots.recycle(|slot| slot.filled.is_passed(), |fence| A::Backend::has_passed(&context.queue, fence))
    }
}

struct Exchange<F, A: Api> {
    state: Mutex<State<F, A>>,
    /// For the producer's stream.
    context: LendContext<A>,
}

/// Makes an exchange of four frames between a producer on `stream` and the bridge.
///
/// The stream is the producer's own, in the bridge's context; `gpu.stream()?.fork()` makes one.
pub fn latest<F: Frame<A>, A: Api>(
    gpu: &mut Bridge<A>,
    stream: Arc<CudaStream>,
    make: impl FnMut(&mut Bridge<A>) -> Result<F>,
) -> Result<(Producer<F, A>, Consumer<F, A>)> {
    latest_of(gpu, stream, 4, make)
}

/// [`latest`] with two to four frames, which saves memory.
///
/// With three, a producer that is ahead of the GPU is shown less often. With two, nothing can be published after
/// [`Consumer::latest`] until the renderer has finished with the frame before.
pub fn latest_of<F: Frame<A>, A: Api>(
    gpu: &mut Bridge<A>,
    stream: Arc<CudaStream>,
    count: usize,
    make: impl FnMut(&mut Bridge<A>) -> Result<F>,
) -> Result<(Producer<F, A>, Consumer<F, A>)> {
    ensure!((2..=4).contains(&count), InvalidSize, "an exchange cannot have {count} frames"; "give it 2 to 4");
    ensure!(&stream != gpu.stream()?, InvalidValue,
        "a producer on the bridge's own stream would hold up the display"; "give it `gpu.stream()?.fork()`");
    let context = gpu.lend_context(Some(&stream))?;
    let frames = make_frames(gpu, count, make)?;
    let uses = uses_of(&frames);
    gpu.backend.swap_frames(&uses, &[])?;
    gpu.backend.finish()?;
    Resource::set_holder_of_all(&uses, Holder::Cuda);
    let new_event = || Event::new(&context.link.context);
    let free = frames.into_iter().map(|frame| Ok(Slot { frame, filled: new_event()?, number: 0 }));
    let state = State { slots: Slots::new(free.collect::<Result<_>>()?), was_asked: true, is_closed: false };
    let last_frame = new_event()?;
    let exchange = Arc::new(Exchange { state: Mutex::new(state), context });
    let producer = Producer { exchange: exchange.clone(), count: 0, last_frame, is_last_frame_marked: true };
    Ok((producer, Consumer { exchange, shown: None }))
}

/// The simulation's end of an exchange.
pub struct Producer<F: Frame<A>, A: Api = Vulkan> {
    exchange: Arc<Exchange<F, A>>,
    count: u64,
    /// For `publish_on`: the end of the last frame's work, on whichever stream that was.
    last_frame: Event,
    /// False after a plain `publish`, which has no use for that event and does not move it.
    is_last_frame_marked: bool,
}

impl<F: Frame<A>, A: Api> Producer<F, A> {
    /// Whether the display has asked for a frame since the last was published, and there is room for one. A
    /// simulation that publishes only then, and once more at its end, draws no more frames than are shown.
    /// This does not call the driver.
    pub fn is_wanted(&self) -> bool {
        let state = self.exchange.state.lock();
        state.was_asked && !state.slots.free.is_empty()
    }

    /// Whether the consumer has been dropped.
    pub fn is_abandoned(&self) -> bool {
        self.exchange.state.lock().is_closed
    }

    /// Has `work` queue the writing of a frame on the stream. The frame is shown once that has run, unless a
    /// later one overtakes it. If `work` fails, nothing is published.
    pub fn publish<T>(
        &mut self,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        self.is_last_frame_marked = false;
        self.exchange.publish(&mut self.count, work)
    }

    /// [`Producer::publish`] for work on a stream that cudarc does not own, which may differ from frame to frame.
    /// That stream waits for the last frame, and the producer's own waits for this one.
    ///
    /// # Safety
    /// The stream is alive and in the bridge's context.
    pub unsafe fn publish_on<T>(
        &mut self,
        stream: CUstream,
        work: impl for<'a> FnOnce(F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        // Taking a slot can overwrite the last frame, so a stream that will be refused is refused first.
        // SAFETY: the caller keeps the stream alive.
        unsafe { self.exchange.context.link.context.enter().and_then(|_current| cuda::check_not_capturing(stream)) }?;
        let Self { exchange, count, last_frame, is_last_frame_marked } = self;
        exchange.publish(count, |own, frame| {
            if !*is_last_frame_marked {
                last_frame.record(exchange.context.cuda())?;
                *is_last_frame_marked = true;
            }
            // SAFETY: the context is current, and the caller vouches for the stream.
            unsafe { last_frame.precede(stream) }?;
            // Work that fails may have queued some of its kernels, so the own stream waits in any case.
            // SAFETY: the producer keeps its own stream alive, and the caller vouches for the other.
            let join = || unsafe { last_frame.order(stream, own.cu_stream()) };
            finally((), |()| work(frame), |(), _| retry(join))
        })
    }

    /// An event behind the work of every frame so far.
    pub fn event(&self) -> Result<Event> {
        let context = &self.exchange.context;
        Event::behind(&context.link.context, context.cuda())
    }
}

impl<F: Frame<A>, A: Api> Exchange<F, A> {
    /// `count` is the number of frames published so far.
    fn publish<T>(
        &self,
        count: &mut u64,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        let slot = {
            let mut state = self.state.lock();
            state.recycle(&self.context)?;
            state.was_asked = false;
            state.slots.take_to_fill().ok_or_else(
                || error!(OutOfTurn, "the renderer has both frames of the exchange"; "wait for it, or make a third"),
            )?
        };
        let cuda = self.context.cuda();
        let fill = |slot: &mut Slot<F>| {
            let frame = slot.frame.lent(&self.context)?;
            cuda.run_user_work(|| Ok(()), || work(cuda.stream(), frame), |_| slot.filled.record(cuda))
        };
        finally(slot, fill, |slot, succeeded| {
            let slots = &mut self.state.lock().slots;
            if succeeded {
                *count += 1;
                slots.published.push_back(Slot { number: *count, ..slot });
            } else {
                slots.free.push(slot);
            }
            Ok(())
        })
    }
}

impl<F: Frame<A>, A: Api> Drop for Producer<F, A> {
    fn drop(&mut self) {
        self.exchange.state.lock().is_closed = true;
        self.exchange.context.defer_drop(Box::new(self.exchange.clone()));
    }
}

/// The display's end of an exchange.
pub struct Consumer<F: Frame<A>, A: Api = Vulkan> {
    exchange: Arc<Exchange<F, A>>,
    shown: Option<Slot<F>>,
}

impl<F: Frame<A>, A: Api> Consumer<F, A> {
    /// The newest complete frame, or `None` before the first. It is never older than the last one returned.
    /// Submit the commands that use it before calling this again.
    pub fn latest(&mut self, gpu: &mut Bridge<A>) -> Result<Option<&F>> {
        let Exchange { state, context } = &*self.exchange;
        check_bridge(context, gpu)?;
        gpu.note_route(context.link.route());
        let old = uses_of(self.shown.iter().map(|slot| &slot.frame));
        Resource::check_all_at_rest(&old, &context.queue)?;
        let newest = {
            let mut state = state.lock();
            state.was_asked = true;
            if state.recycle(context)? { state.slots.take_to_show() } else { None }
        };
        let Some(newest) = newest else { return Ok(self.shown()) };
        let new = uses_of([&newest.frame]);
        match gpu.backend.swap_frames(&old, &new) {
            Ok(fence) => {
                Resource::set_holder_of_all(&old, Holder::Cuda);
                Resource::set_holder_of_all(&new, Holder::Graphics);
                state.lock().slots.returning = self.shown.replace(newest).map(|slot| (slot, fence));
                Ok(self.shown())
            }
            Err(error) => {
                state.lock().slots.free.push(newest);
                Err(error)
            }
        }
    }

    /// The frame that `latest` last returned, for drawing it again.
    pub fn shown(&self) -> Option<&F> {
        self.shown.as_ref().map(|slot| &slot.frame)
    }

    /// Which call of `publish`, counting from 1, made the frame that `latest` last returned.
    pub fn number(&self) -> u64 {
        self.shown.as_ref().map_or(0, |slot| slot.number)
    }

    /// Whether the producer has been dropped, and `latest` has returned its last frame.
    pub fn is_finished(&self) -> bool {
        let state = self.exchange.state.lock();
        state.is_closed && state.slots.published.is_empty()
    }
}

impl<F: Frame<A>, A: Api> Drop for Consumer<F, A> {
    fn drop(&mut self) {
        self.exchange.state.lock().is_closed = true;
    }
}
