//! Arrays in CUDA memory. Each becomes a frame on its owner's stream, which the exchange's stream then follows.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;

use super::array::ArraySpan;
use super::slot::{Capacity, FrameDesc, Slot};
use crate::LaunchConfig;
use crate::bridge::Graphics;
use crate::convert::{ConvertParams, Job};
use crate::cuda::{Context, Event};
use crate::error::Result;
use crate::frames::{Consumer, Producer, latest};
use crate::viewer::scene::readings::as_stored;
use crate::vulkan::{Bridge, Kernel, Module};

/// The producer's end of an exchange of frames of one size.
pub(super) struct Feed {
    pub capacity: Capacity,
    producer: Producer<Slot>,
    /// The end of the last frame, whichever stream that was on.
    order_event: Event,
    context: Arc<Context>,
    /// The conversion's, on the stream.
    kernels: Module,
    to_packed: Kernel,
}

impl Feed {
    pub fn new(gpu: &mut Bridge, frame_desc: FrameDesc) -> Result<(Self, Consumer<Slot>)> {
        let kernels = gpu.with_converter(true, |_, converter| Ok(converter.module.clone()))?;
        let stream = gpu.cuda_device()?.new_stream()?;
        let (producer, consumer) = latest(gpu, stream.clone(), |gpu| Slot::new(gpu, frame_desc))?;
        let context = gpu.link()?.context.with_stream(stream)?;
        Ok((
            Self {
                capacity: frame_desc.capacity,
                producer,
                order_event: Event::new(&context)?,
                context,
                to_packed: kernels.kernel("to_packed")?,
                kernels,
            },
            consumer,
        ))
    }

    /// Queues a frame on `theirs`.
    ///
    /// # Safety
    /// The feed's room holds the recipe's. The stream is alive, it and the array are in the feed's context, and
    /// the array stays there until the stream has passed this point.
    pub unsafe fn publish(&mut self, array: &ArraySpan, frame_desc: &FrameDesc, theirs: CUstream) -> Result<()> {
        let (address, unused) = (array.address as u64, 0u64);
        let (name, grid, params) = match frame_desc.capacity {
            Capacity::Image(desc, _) => {
                let job = Job::new(&as_stored(&array.desc), address, array.bytes, &desc, &frame_desc.mapping)?;
                (job.convert, job.grid, job.params)
            }
            Capacity::Points { count, .. } => {
                let grid = LaunchConfig {
                    grid_dim: (count.div_ceil(256).max(1), 1, 1),
                    block_dim: (256, 1, 1),
                    shared_mem_bytes: 0,
                };
                ("to_points".into(), grid, ConvertParams::of(&array.desc))
            }
        };
        let kernel = self.kernels.kernel(&name)?;
        let order_event = &self.order_event;
        let to_packed = &self.to_packed;
        self.producer.publish(|stream, slot| {
            let mut note_loss = slot.frame_desc.lock();
            *note_loss = frame_desc.following(&note_loss);
            let address = (&raw const address).cast();
            let params = (&raw const params).cast();
            let unused = (&raw const unused).cast();
            let target = (&raw const slot.target).cast();
            // SAFETY: these are the arguments in kernels/convert.cu. A recipe has no colour map and finds no range,
            // so the kernel reads neither table. The caller vouches for the rest.
            unsafe {
                order_event.precede(theirs)?;
                match frame_desc.capacity {
                    Capacity::Image(..) => {
                        kernel.function().launch(theirs, &grid, &[address, params, unused, unused, target])?
                    }
                    Capacity::Points { .. } => kernel.function().launch(theirs, &grid, &[address, params, target])?,
                }
                let packed = note_loss.part_to_keep().zip(slot.numbers).map_or(Ok(()), |(part, numbers)| {
                    let params = ConvertParams::of(&part);
                    let args = [address, (&raw const params).cast(), (&raw const numbers).cast()];
                    to_packed.function().launch(theirs, &part.grid(), &args)
                });
                // The first kernel has been queued, whatever became of the second.
                order_event.order(theirs, stream.cu_stream()).and(packed)
            }
        })
    }

    /// The end of the frames so far.
    pub fn mark(&self) -> Result<Event> {
        Event::now(&self.context)
    }

    /// Waits until the last frame is complete.
    pub fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.context.wait()
    }
}
