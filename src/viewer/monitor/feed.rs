//! Arrays in CUDA memory. Each becomes a frame on its owner's stream, which the exchange's stream then follows.

use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys::CUstream;

use super::array::ArraySpan;
use super::slot::{Capacity, FrameDesc, LentStorage, Slot};
use crate::convert::{CudaArray, StreamConverter};
use crate::cuda::Event;
use crate::error::Result;
use crate::frames::{Consumer, Producer, latest};
use crate::viewer::scene::readings::as_stored;
use crate::vulkan::{Bridge, Vulkan};

/// The producer's end of an exchange of frames of one size.
pub(super) struct Feed {
    /// No other feed has this number.
    pub id: u64,
    pub capacity: Capacity,
    producer: Producer<Slot>,
    converter: StreamConverter<Vulkan>,
}

impl Feed {
    pub fn new(
        gpu: &mut Bridge,
        converter: StreamConverter<Vulkan>,
        frame_desc: FrameDesc,
    ) -> Result<(Self, Consumer<Slot>)> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let stream = gpu.cuda_device()?.new_stream()?;
        let (producer, consumer) = latest(gpu, stream, |gpu| Slot::new(gpu, frame_desc))?;
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        Ok((Self { id, capacity: frame_desc.capacity, producer, converter }, consumer))
    }

    /// Queues a frame on the array's stream.
    ///
    /// # Safety
    /// The stream is alive, it and the array are in the feed's context, and the array stays there until the stream has
    /// passed this point.
    pub unsafe fn publish(&mut self, array: &ArraySpan, frame_desc: &FrameDesc, stream: CUstream) -> Result<()> {
        let converter = &self.converter;
        let start = array.address as u64;
        let in_memory = |desc| CudaArray { memory: start..start + array.bytes as u64, desc };
        // SAFETY: the caller vouches for the stream and the array, and `publish_on` orders the slot with that stream.
        // A frame's mapping finds no range.
        unsafe {
            self.producer.publish_on(stream, |slot| {
                let mut held = slot.frame_desc.lock();
                *held = frame_desc.following(&held);
                match &slot.storage {
                    LentStorage::Points(points) => converter.to_points(stream, &in_memory(array.desc), points),
                    LentStorage::Image(image, numbers) => {
                        converter.convert(stream, &in_memory(as_stored(&array.desc)), image, &held.mapping)?;
                        match held.part_to_keep().zip(numbers.as_ref()) {
                            Some((part, numbers)) => converter.pack(stream, &in_memory(part), numbers),
                            None => Ok(()),
                        }
                    }
                }
            })
        }
    }

    /// An event behind the work of every frame so far.
    pub fn event(&self) -> Result<Event> {
        self.producer.event()
    }
}
