//! Sharing a resource with another process.

use std::time::Duration;

use ash::vk;
use bytemuck::Pod;

use super::semaphore;
use super::ticket::{Description, Ticket};
use crate::bridge::{Holder, Resource, Tracked, Use};
use crate::cuda::{OsHandle, SemaphoreKind};
use crate::error::{Result, ensure, error, finally};
use crate::kernel::Access;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::Owned;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::queue::{Batch, DeferredDrop};
use crate::vulkan::resource::memory::Origin;
use crate::vulkan::resource::raw_buffer::RawBuffer;
use crate::vulkan::resource::raw_image::RawImage;
use crate::vulkan::{Bridge, Buffer, Image};

/// An [`Image`] or a [`Buffer`].
pub trait Exportable: Sized {
    #[doc(hidden)]
    fn resource(&self) -> Resource<VulkanBackend>;

    /// The same contents, in memory that holds nothing else.
    #[doc(hidden)]
    fn set_apart(self, _: &mut Bridge) -> Result<Self> {
        Ok(self)
    }

    /// # Safety
    /// The handle is to the memory that is described.
    #[doc(hidden)]
    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self>;
}

fn origin(description: &Description, handle: OsHandle) -> Origin {
    Origin::Imported { handle, size: description.allocation_bytes, dedicated: true }
}

impl Exportable for Image {
    fn resource(&self) -> Resource<VulkanBackend> {
        Resource::Image(self.inner.clone())
    }

    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self> {
        let queue = &bridge.backend.queue;
        let raw = RawImage::new(&queue.device, &description.image_desc()?, origin(description, memory))?;
        Ok(Self { inner: Tracked::new(queue, raw) })
    }
}

impl<T: Pod> Exportable for Buffer<T> {
    fn resource(&self) -> Resource<VulkanBackend> {
        Resource::Buffer(self.inner.clone())
    }

    fn set_apart(self, bridge: &mut Bridge) -> Result<Self> {
        self.check_at_rest(bridge)?;
        if self.inner.lease.is_none() {
            return Ok(self);
        }
        bridge.backend.copy_out_of_heap(&self.inner).map(Self::wrap)
    }

    unsafe fn import(bridge: &Bridge, description: &Description, memory: OsHandle) -> Result<Self> {
        description.check_buffer::<T>()?;
        let queue = &bridge.backend.queue;
        let raw = RawBuffer::new(&queue.device, description.buffer_bytes, origin(description, memory))?;
        Ok(Self::wrap(Tracked::new(queue, raw)))
    }
}

/// A timeline for each process, which counts the turns that it has finished.
struct Turns {
    own: Owned<vk::Semaphore>,
    other: Owned<vk::Semaphore>,
}

/// A resource that two processes use in turns, the exporter first.
pub struct Exported<R> {
    resource: R,
    uses: [Use<VulkanBackend>; 1],
    timelines: DeferredDrop<Turns>,
    /// The turns that this process has finished.
    turns: u64,
    is_holding: bool,
    /// The importer's turn comes once the exporter has finished one more than it has.
    is_importer: bool,
}

impl<R> Exported<R> {
    /// Waits up to `limit` for the other process to finish its turn, runs `work`, and passes the resource
    /// on once the GPU has done what `work` submitted. It is passed on after an error or a panic too.
    /// If `work` leaves it lent, that is an error, and it is passed on when the next turn is asked for.
    ///
    /// The waiting is the host's, so a process that stalls or dies gives the other a
    /// [`Timeout`](crate::ErrorKind::Timeout), and never a stuck GPU. The call can then be tried again.
    pub fn turn<T>(
        &mut self,
        gpu: &mut Bridge,
        limit: Duration,
        work: impl FnOnce(&mut Bridge, &mut R) -> Result<T>,
    ) -> Result<T> {
        let queue = gpu.backend.queue.clone();
        let other = self.timelines.check_owner(&queue, "exported resource")?.other.raw;
        self.pass_on()?;
        let others_turns = self.turns + u64::from(self.is_importer);
        let ready = (other, others_turns);
        ensure!(semaphore::wait(&queue.device, ready, limit)?.is_some(), Timeout,
            "the other process did not finish its turn within {limit:?}"; "check that it is still running");
        // Before its first turn, the exporter has never released the resource.
        if others_turns > 0 {
            barrier::submit(
                &queue,
                BarrierPoint::Acquire,
                &self.uses,
                Batch { wait: Some(ready), ..Default::default() },
            )?;
        }
        self.is_holding = true;
        Resource::set_holder_of_all(&self.uses, Holder::Graphics);
        finally(self, |this| work(gpu, &mut this.resource), |this, _| this.pass_on())
    }

    /// Ends this process's turn, if it has one.
    fn pass_on(&mut self) -> Result<()> {
        if self.is_holding {
            Resource::check_all_at_rest(&self.uses, &self.timelines.queue)?;
            let batch = Batch { signal: Some((self.timelines.own.raw, self.turns + 1)), ..Default::default() };
            barrier::submit(&self.timelines.queue, BarrierPoint::Release, &self.uses, batch)?;
            self.turns += 1;
            self.is_holding = false;
            Resource::set_holder_of_all(&self.uses, Holder::OtherProcess);
        }
        Ok(())
    }
}

impl<R: Exportable> Exported<R> {
    fn new(gpu: &Bridge, resource: R, timelines: Turns, is_importer: bool) -> Self {
        let uses = [(resource.resource(), Access::ReadWrite)];
        Resource::set_holder_of_all(&uses, Holder::OtherProcess);
        let timelines = DeferredDrop::new(&gpu.backend.queue, timelines);
        Self { resource, uses, timelines, turns: 0, is_holding: false, is_importer }
    }
}

impl Bridge {
    /// Both processes must make a resource in the same way, and a ticket names no queue families.
    fn check_can_share(&self, what: &str) -> Result<()> {
        self.backend.sharing_link(what)?;
        ensure!(self.backend.queue.device.shared_families.is_empty(), InvalidValue,
            "a bridge for several queue families cannot pass {what}";
            "attach a second bridge with no Options::other_queue_families for that");
        Ok(())
    }

    /// Shares an image or a buffer that this bridge made with one other process, which needs the ticket.
    ///
    /// A buffer may move to memory of its own for this, so take its handle and its address afterward.
    pub fn export<R: Exportable>(&mut self, resource: R) -> Result<(Exported<R>, Ticket)> {
        self.check_can_share("a resource to another process")?;
        let resource = resource.set_apart(self)?;
        let queue = &self.backend.queue;
        let device = &queue.device;
        let reference = resource.resource();
        let (mut description, placement, is_adopted) = match &reference {
            Resource::Image(image) => {
                (Description::image(&image.check_at_rest(queue, "image")?.desc), &image.memory, image.image.adopted)
            }
            Resource::Buffer(buffer) => (
                Description::buffer(buffer.check_at_rest(queue, "buffer")?.size),
                &buffer.memory,
                buffer.buffer.adopted,
            ),
        };
        let (memory, _) =
            placement.as_ref().filter(|(memory, _)| !is_adopted && memory.dedicated).ok_or_else(|| {
                error!(MissingUsage, "an adopted resource cannot be exported";
                "export one from `image` or `buffer`, and copy into it")
            })?;
        description.gpu = [device.info.uuid, device.driver_uuid];
        description.allocation_bytes = memory.size;
        let timeline = || semaphore::create(device, SemaphoreKind::Timeline, true, "cuglass exported");
        let timelines = Turns { own: timeline()?, other: timeline()? };
        let handles = [memory.export()?, semaphore::export(&timelines.own)?, semaphore::export(&timelines.other)?];
        let ticket = Ticket { description: bytemuck::bytes_of(&description).to_vec(), handles };
        Ok((Exported::new(self, resource, timelines, false), ticket))
    }

    /// Takes up a resource that another process exported from the same GPU.
    ///
    /// # Safety
    /// The ticket's handles are the ones that came with its description, and are imported only once.
    pub unsafe fn import<R: Exportable>(&mut self, ticket: Ticket) -> Result<Exported<R>> {
        self.check_can_share("a resource from another process")?;
        let device = &self.backend.queue.device;
        let description = Description::read(&ticket.description)?;
        ensure!(description.gpu == [device.info.uuid, device.driver_uuid], ForeignResource,
            "the ticket is for a GPU or driver other than {}'s", device.info.name; "run both processes on one GPU");
        let [memory, exporters, importers] = ticket.handles;
        // SAFETY: the caller vouches that the handles belong to the description, whose GPU is this one.
        unsafe {
            let resource = R::import(self, &description, memory)?;
            let own = semaphore::import(device, importers)?;
            let other = semaphore::import(device, exporters)?;
            Ok(Exported::new(self, resource, Turns { own, other }, true))
        }
    }
}
