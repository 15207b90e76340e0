//! The latest-frame exchange.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use parking_lot::Mutex;

use super::slots::{SLOT_COUNT, Slots};
use super::{Display, Frame, check_bridge, uses};
use crate::bridge::{DeletionQueue, LendContext};
use crate::cuda::Event;
use crate::error::{Result, ensure};

struct Slot<F> {
    frame: F,
    /// The end of the work that filled it.
    filled: Event,
    number: u64,
}

struct State<F, B: Display> {
    slots: Slots<Slot<F>, B::Fence>,
    /// Whether the consumer has looked for a frame since the last was published.
    asked: bool,
    closed: bool,
}

struct Exchange<F, B: Display> {
    state: Mutex<State<F, B>>,
    lend_context: LendContext<B>,
}

impl<F, B: Display> State<F, B> {
    fn tidy(&mut self, lend_context: &LendContext<B>) -> Result<bool> {
        self.slots.recycle(|slot| slot.filled.is_passed(), |fence| B::has_passed(&lend_context.queue, fence))
    }
}

/// Makes an exchange of four frames between a producer on `stream` and the bridge.
///
/// The stream is the producer's own, in the bridge's context; `gpu.stream()?.fork()` makes one.
pub fn latest<F: Frame<B>, B: Display>(
    gpu: &mut B,
    stream: Arc<CudaStream>,
    make: impl FnMut(&mut B) -> Result<F>,
) -> Result<(Producer<F, B>, Consumer<F, B>)> {
    let own = gpu.lend_context()?;
    ensure!(&stream != own.context.stream(), RouteUnavailable,
        "a producer on the bridge's own stream would hold up the display"; "give it `gpu.stream()?.fork()`");
    let lend_context = own.with_stream(stream)?;
    let frames = super::make(gpu, SLOT_COUNT, make)?;
    gpu.swap(&uses(&frames), &[])?;
    gpu.finish()?;
    let slot = |frame| Ok(Slot { frame, filled: Event::new(&lend_context.context)?, number: 0 });
    let free = frames.into_iter().map(slot).collect::<Result<_>>()?;
    let exchange = Arc::new(Exchange {
        state: Mutex::new(State { slots: Slots::new(free), asked: true, closed: false }),
        lend_context,
    });
    Ok((Producer { exchange: exchange.clone(), count: 0 }, Consumer { exchange, shown: None }))
}

/// The simulation's end of an exchange.
pub struct Producer<F: Frame<B>, B: Display = crate::vulkan::Bridge> {
    exchange: Arc<Exchange<F, B>>,
    count: u64,
}

impl<F: Frame<B>, B: Display> Producer<F, B> {
    /// Whether the display has asked for a frame since the last was published, and there is room for one. A
    /// simulation that publishes only then, and once more at its end, draws no more frames than are shown.
    /// This does not call the driver.
    pub fn is_wanted(&self) -> bool {
        let state = self.exchange.state.lock();
        state.asked && !state.slots.free.is_empty()
    }

    /// Whether the consumer has been dropped.
    pub fn is_abandoned(&self) -> bool {
        self.exchange.state.lock().closed
    }

    /// Has `work` queue the writing of a frame on the stream. The frame is shown once that has run, unless a
    /// later one overtakes it. If `work` fails, nothing is published.
    pub fn publish<T>(
        &mut self,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, F::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        let Exchange { state, lend_context } = &*self.exchange;
        let mut slot = {
            let mut state = state.lock();
            state.tidy(lend_context)?;
            state.asked = false;
            let slot = Some(state.slots.take_to_fill());
            Taken { slot, state: &self.exchange.state, publish: false }
        };
        let Some(Slot { frame, filled, number }) = &mut slot.slot else {
            unreachable!("the consumer holds at most two of four slots")
        };
        let lent = frame.lent(lend_context)?;
        let value = lend_context.context.with_handoff(
            &mut (),
            |_| Ok(()),
            || work(lend_context.context.stream(), lent),
            |_, _| filled.set(),
        )?;
        self.count += 1;
        (*number, slot.publish) = (self.count, true);
        Ok(value)
    }
}

/// A slot that goes back to the exchange however `publish` ends.
struct Taken<'a, F, B: Display> {
    slot: Option<Slot<F>>,
    state: &'a Mutex<State<F, B>>,
    publish: bool,
}

impl<F, B: Display> Drop for Taken<'_, F, B> {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        if self.publish {
            state.slots.published.extend(self.slot.take())
        } else {
            state.slots.free.extend(self.slot.take())
        }
    }
}

impl<F: Frame<B>, B: Display> Drop for Producer<F, B> {
    fn drop(&mut self) {
        self.exchange.state.lock().closed = true;
        let lend_context = &self.exchange.lend_context;
        lend_context.queue.defer_drop_behind(&lend_context.context, Box::new(self.exchange.clone()));
    }
}

/// The display's end of an exchange.
pub struct Consumer<F: Frame<B>, B: Display = crate::vulkan::Bridge> {
    exchange: Arc<Exchange<F, B>>,
    shown: Option<Slot<F>>,
}

impl<F: Frame<B>, B: Display> Consumer<F, B> {
    /// The newest complete frame, or `None` before the first. It is never older than the last one returned.
    /// Submit the commands that use it before calling this again.
    pub fn latest(&mut self, gpu: &mut B) -> Result<Option<&F>> {
        let Exchange { state, lend_context } = &*self.exchange;
        check_bridge(lend_context, gpu)?;
        gpu.note_frame();
        let fresh = {
            let mut state = state.lock();
            state.asked = true;
            if state.tidy(lend_context)? { state.slots.take_to_show() } else { None }
        };
        let mut fresh = Taken { slot: fresh, state, publish: false };
        if let Some(slot) = &fresh.slot {
            let (new, old) = (uses([&slot.frame]), uses(self.shown.iter().map(|slot| &slot.frame)));
            let fence = gpu.swap(&old, &new)?;
            state.lock().slots.returning =
                std::mem::replace(&mut self.shown, fresh.slot.take()).map(|slot| (slot, fence));
        }
        Ok(self.shown())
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
        state.closed && state.slots.published.is_empty()
    }
}

impl<F: Frame<B>, B: Display> Drop for Consumer<F, B> {
    fn drop(&mut self) {
        self.exchange.state.lock().closed = true;
    }
}
