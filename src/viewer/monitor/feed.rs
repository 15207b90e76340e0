//! Arrays in CUDA memory. Each frame is copied on its arrays' stream, which the exchange's stream then follows.

use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys::CUstream;

use super::array::Span;
use super::slot::{FrameDesc, Slot};
use crate::convert::{Gatherer, Strided};
use crate::cuda::Event;
use crate::error::Result;
use crate::frames::{Consumer, Producer, latest_of};
use crate::viewer::arrays::suits;
use crate::vulkan::{Bridge, Vulkan};

/// The producer's end of an exchange.
pub(super) struct Feed {
    /// No other feed has this number.
    pub id: u64,
    /// The size of each slot in bytes.
    pub capacity: usize,
    /// Whether it has the slots for a display that takes frames while the producer runs.
    is_live: bool,
    producer: Producer<Slot>,
    gatherer: Gatherer<Vulkan>,
}

impl Feed {
    pub fn new(gpu: &mut Bridge, capacity: usize, is_live: bool) -> Result<(Self, Consumer<Slot>)> {
        /// For frames larger than this, memory counts for more than showing every frame that could be.
        const LARGE: usize = 16 << 20;
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let slots = match is_live {
            false => 2,
            true if capacity > LARGE => 3,
            true => 4,
        };
        let stream = gpu.cuda_device()?.new_stream()?;
        let new_slot = |gpu: &mut Bridge| Ok(Slot { numbers: gpu.buffer(capacity / 4)?, frame_desc: None.into() });
        let gatherer = Gatherer::new(gpu)?;
        let (producer, consumer) = latest_of(gpu, stream, slots, new_slot)?;
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        Ok((Self { id, capacity, is_live, producer, gatherer }, consumer))
    }

    /// Whether it can take a frame of this size to the display, which may have dropped its end in a call that failed.
    pub fn serves(&self, bytes: usize, is_live: bool) -> bool {
        suits(self.capacity, bytes) && (self.is_live || !is_live) && !self.producer.is_abandoned()
    }

    /// Queues a frame on its arrays' stream. Each copy is of the array in that span, to a byte of the slot.
    ///
    /// # Safety
    /// The stream is alive, it and the arrays are in the feed's context, and the arrays stay there until the stream has
    /// passed this point.
    pub unsafe fn publish(
        &mut self,
        spans: &[Span],
        copies: &[(Strided, usize)],
        frame_desc: FrameDesc,
        stream: CUstream,
    ) -> Result<()> {
        let gatherer = &self.gatherer;
        // SAFETY: the caller vouches for the stream and the arrays, and `publish_on` orders the slot with that stream.
        unsafe {
            self.producer.publish_on(stream, |slot| {
                *slot.frame_desc.lock() = Some(frame_desc);
                for (span, (array, destination)) in spans.iter().zip(copies).filter(|(span, _)| !span.is_empty()) {
                    gatherer.gather(stream, span.start as u64..span.end as u64, array, &slot.numbers, *destination)?;
                }
                Ok(())
            })
        }
    }

    /// An event behind the work of every frame so far.
    pub fn event(&self) -> Result<Event> {
        self.producer.event()
    }
}
