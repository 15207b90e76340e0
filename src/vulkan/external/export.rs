//! Sharing a resource with another process.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use ash::vk;
use bytemuck::Pod;

use super::semaphore;
use super::ticket::{Description, Ticket};
use crate::cuda::{OsHandle, SemaphoreKind};
use crate::error::{Result, ensure, error};
use crate::kernel::args::{Access, Resource, Use};
use crate::vulkan::device::Owned;
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::{Batch, DeferredDrop, barrier};
use crate::vulkan::resource::memory::Origin;
use crate::vulkan::resource::raw_buffer::RawBuffer;
use crate::vulkan::resource::raw_image::RawImage;
use crate::vulkan::{Bridge, Buffer, Image};

/// An [`Image`] or a [`Buffer`].
pub trait Exportable: Sized {
    #[doc(hidden)]
    fn resource(&self) -> Resource<Bridge>;

    /// # Safety
    /// The handle is to the memory that is described.
    #[doc(hidden)]
    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self>;
}

fn origin(description: &Description, handle: OsHandle) -> Origin {
    Origin::Imported { handle, size: description.allocation_bytes, dedicated: true }
}

impl Exportable for Image {
    fn resource(&self) -> Resource<Bridge> {
        Resource::Image(self.inner.clone())
    }

    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self> {
        let core = RawImage::new(&bridge.queue.device, &description.image_desc()?, origin(description, memory))?;
        Ok(Self::new(&bridge.queue, core))
    }
}

impl<T: Pod> Exportable for Buffer<T> {
    fn resource(&self) -> Resource<Bridge> {
        Resource::Buffer(self.inner.clone())
    }

    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self> {
        description.check_buffer::<T>()?;
        Ok(Self::new(
            &bridge.queue,
            RawBuffer::new(&bridge.queue.device, description.buffer_bytes, origin(description, memory))?,
        ))
    }
}

/// A resource that two processes use in turns, the exporter first.
pub struct Exported<R> {
    resource: R,
    uses: [Use<Bridge>; 1],
    /// This side's timeline, which counts its turns, and the other side's.
    timelines: DeferredDrop<[Owned<vk::Semaphore>; 2]>,
    turns: u64,
    holding: bool,
    /// How many turns the other side is ahead when this side may go.
    behind: u64,
}

impl<R> Exported<R> {
    /// Waits up to `limit` for the other process to finish its turn, runs `work`, and passes the resource
    /// on once the GPU has done what `work` submitted. It is passed on after an error or a panic too.
    ///
    /// The waiting is the host's, so a process that stalls or dies gives the other a
    /// [`Timeout`](crate::ErrorKind::Timeout), and never a stuck GPU. The call can then be tried again.
    pub fn turn<T>(
        &mut self,
        gpu: &mut Bridge,
        limit: Duration,
        work: impl FnOnce(&mut Bridge, &mut R) -> Result<T>,
    ) -> Result<T> {
        let (queue, other) = (gpu.queue.clone(), self.timelines.check_owner(&gpu.queue, "exported resource")?[1].raw);
        self.pass_on()?;
        let ready = (other, self.turns + self.behind);
        ensure!(semaphore::wait(&queue.device, ready, limit)?.is_some(), Timeout,
            "the other process did not finish its turn within {limit:?}"; "check that it is still running");
        // Before its first turn, the exporter has never let go.
        if ready.1 > 0 {
            barrier::submit(
                &queue,
                BarrierPoint::Acquire,
                &self.uses,
                Batch { wait: Some(ready), ..Default::default() },
            )?;
        }
        self.holding = true;
        let outcome = catch_unwind(AssertUnwindSafe(|| work(gpu, &mut self.resource)));
        let passed = self.pass_on();
        let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        passed.map(|()| value)
    }

    /// Ends this side's turn, if it has one.
    fn pass_on(&mut self) -> Result<()> {
        if self.holding {
            let signal = Some((self.timelines[0].raw, self.turns + 1));
            barrier::submit(
                &self.timelines.queue,
                BarrierPoint::Release,
                &self.uses,
                Batch { signal, ..Default::default() },
            )?;
            (self.turns, self.holding) = (self.turns + 1, false);
        }
        Ok(())
    }
}

impl Bridge {
    /// Shares an image or a buffer that this bridge made with one other process, which needs the ticket.
    pub fn export<R: Exportable>(&mut self, resource: R) -> Result<(Exported<R>, Ticket)> {
        self.shared_link("a resource to another process")?;
        let (device, shared) = (&self.queue.device, resource.resource());
        let (mut description, placement, adopted) = match &shared {
            Resource::Image(image) => {
                (Description::image(&image.check_owner(&self.queue, "image")?.desc), &image.memory, image.image.adopted)
            }
            Resource::Buffer(buffer) => (
                Description::buffer(buffer.check_owner(&self.queue, "buffer")?.size),
                &buffer.memory,
                buffer.buffer.adopted,
            ),
        };
        let (memory, _) = placement.as_ref().filter(|(memory, _)| !adopted && memory.dedicated).ok_or_else(|| {
            error!(RouteUnavailable, "an adopted resource cannot be exported"; "export one from `image` or `buffer`, and copy into it")
        })?;
        (description.gpu, description.allocation_bytes) = ([device.info.uuid, device.driver_uuid], memory.size);
        let timeline = || semaphore::create(device, SemaphoreKind::Timeline, true, "cuglass exported");
        let timelines = [timeline()?, timeline()?];
        let handles = [memory.export()?, semaphore::export(&timelines[0])?, semaphore::export(&timelines[1])?];
        let ticket = Ticket { description: bytemuck::bytes_of(&description).to_vec(), handles };
        let timelines = DeferredDrop::new(&self.queue, timelines);
        Ok((
            Exported { resource, uses: [(shared, Access::ReadWrite)], timelines, turns: 0, holding: false, behind: 0 },
            ticket,
        ))
    }

    /// Takes up a resource that another process exported from the same GPU.
    ///
    /// # Safety
    /// The ticket's handles are the ones that came with its description, and are imported only once.
    pub unsafe fn import<R: Exportable>(&mut self, ticket: Ticket) -> Result<Exported<R>> {
        self.shared_link("a resource from another process")?;
        let (device, description) = (&self.queue.device, Description::read(&ticket.description)?);
        ensure!(description.gpu == [device.info.uuid, device.driver_uuid], ForeignResource,
            "the ticket is for a GPU or driver other than {}'s", device.info.name; "run both processes on one GPU");
        let [memory, other, own] = ticket.handles;
        // SAFETY: promised by the caller.
        let (resource, timelines) = unsafe {
            (
                R::import(self, &description, memory)?,
                [semaphore::import(device, own)?, semaphore::import(device, other)?],
            )
        };
        let uses = [(resource.resource(), Access::ReadWrite)];
        Ok(Exported {
            resource,
            uses,
            timelines: DeferredDrop::new(&self.queue, timelines),
            turns: 0,
            holding: false,
            behind: 1,
        })
    }
}
