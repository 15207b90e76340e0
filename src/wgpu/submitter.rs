//! Sending the bridge's commands through wgpu's queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;
use parking_lot::Mutex;
use wgpu::hal::api::Vulkan;
use wgpu::{CommandBuffer, Device, ErrorFilter, Queue, Texture, TextureTransition, TextureUses};

use crate::error::{Error, Result, ensure, error};
use crate::vulkan::queue::TimelinePoint;
use crate::vulkan::queue::external::{ExternalQueue, RecordCommands};

/// The state in which the bridge finds and leaves a texture.
pub(super) const AT_REST: TextureUses = TextureUses::RESOURCE;

/// The textures that wgpu must put at rest before the commands that are being recorded.
pub(super) type Touched = Arc<Mutex<Vec<Texture>>>;

pub(crate) struct Submitter {
    pub device: Device,
    pub queue: Queue,
    pub touched: Touched,
    gone: AtomicBool,
}

pub(super) fn lost() -> Error {
    error!(DeviceLost, "the wgpu device has been lost or destroyed"; "make a new device and bridge")
}

impl Submitter {
    pub fn new(device: &Device, queue: &Queue) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), queue: queue.clone(), touched: Touched::default(), gone: false.into() })
    }

    fn lose(&self) -> Error {
        self.gone.store(true, Ordering::Relaxed);
        lost()
    }

    /// Also says whether these calls ran out of memory, at which wgpu would otherwise panic.
    fn catching<T>(&self, calls: impl FnOnce() -> T) -> (T, Option<wgpu::Error>) {
        let scope = self.device.push_error_scope(ErrorFilter::OutOfMemory);
        (calls(), pollster::block_on(scope.pop()))
    }

    /// wgpu says nothing of work that a lost device has dropped, but it then gives out no encoder.
    fn check_alive(&self) -> Result<()> {
        let (is_alive, _) = self.catching(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            // SAFETY: nothing is done with the command buffer.
            unsafe { encoder.as_hal_mut::<Vulkan, _, _>(|raw| raw.is_some()) }
        });
        if is_alive { Ok(()) } else { Err(self.lose()) }
    }

    /// Makes the command buffers for what `record` records.
    pub fn encode(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<Vec<CommandBuffer>> {
        match self.catching(|| self.encode_unchecked(record)) {
            (encoded, Some(error)) => self.check_alive().and(encoded).and(Err(Error::other(error.to_string()))),
            (encoded, None) => encoded,
        }
    }

    /// wgpu gives its device up when a submission runs out of memory. With the device alive, it was a user's callback
    /// that did.
    pub fn send(&self, commands: Vec<CommandBuffer>) -> Result<()> {
        match self.catching(|| self.queue.submit(commands)) {
            (_, Some(error)) => self.check_alive().map(|()| log::error!("in a wgpu callback: {error}")),
            _ => Ok(()),
        }
    }

    /// An encoder takes raw commands or wgpu's own and never both, so transitions need one to themselves.
    fn encode_unchecked(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<Vec<CommandBuffer>> {
        let mut raw = self.device.create_command_encoder(&Default::default());
        // SAFETY: the command buffer is neither ended nor destroyed.
        let recorded = unsafe {
            raw.as_hal_mut::<Vulkan, _, _>(|encoder| record(encoder.ok_or_else(|| self.lose())?.raw_handle()))
        };
        let touched = std::mem::take(&mut *self.touched.lock());
        recorded?;
        // SAFETY: nothing is done with the textures.
        ensure!(touched.iter().all(|texture| unsafe { texture.as_hal::<Vulkan>() }.is_some()), InvalidName,
            "the image's wgpu texture has been destroyed";
            "drop the texture in place of destroying it, or make a new pair");
        let transitions = (!touched.is_empty()).then(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let all = touched.iter().map(|texture| TextureTransition { texture, selector: None, state: AT_REST });
            encoder.transition_resources(std::iter::empty(), all);
            encoder.finish()
        });
        Ok(transitions.into_iter().chain([raw.finish()]).collect())
    }

    fn with_raw_queue<T>(&self, add: impl FnOnce(&wgpu::hal::vulkan::Queue) -> T) -> Result<T> {
        // SAFETY: the queue is not destroyed, and only has semaphores added that outlive the submission.
        unsafe { self.queue.as_hal::<Vulkan>() }.map(|queue| add(&queue)).ok_or_else(|| self.lose())
    }

    fn signal(&self, signals: &[TimelinePoint]) -> Result<()> {
        self.with_raw_queue(|queue| {
            signals.iter().for_each(|&(semaphore, value)| queue.add_signal_semaphore(semaphore, Some(value)))
        })?;
        self.send(Vec::new())
    }
}

impl ExternalQueue for Submitter {
    /// An added semaphore goes with whichever submission is next, on any thread. So a wait is added before the
    /// commands are submitted, and a signal after.
    fn submit(
        &self,
        waits: &[TimelinePoint],
        record: Option<RecordCommands<'_>>,
        signals: &[TimelinePoint],
    ) -> Result<()> {
        for &(semaphore, value) in waits {
            self.with_raw_queue(|queue| {
                queue.add_wait_semaphore(semaphore, Some(value), vk::PipelineStageFlags::ALL_COMMANDS)
            })?;
        }
        if let Some(record) = record {
            self.send(self.encode(record)?)?;
        }
        if !signals.is_empty() {
            self.signal(signals)?;
        }
        // A dropped wait would let memory go that CUDA is using, and a dropped signal would strand the stream.
        if waits.is_empty() && signals.is_empty() { Ok(()) } else { self.check_alive() }
    }

    fn binding_queue(&self) -> Option<vk::Queue> {
        // SAFETY: the device is not destroyed.
        let device = unsafe { self.device.as_hal::<Vulkan>() }?;
        super::own_devices::binding_queue(device.raw_device().handle())
    }

    fn check(&self) -> Result<()> {
        if self.gone.load(Ordering::Relaxed) { Err(lost()) } else { Ok(()) }
    }
}
