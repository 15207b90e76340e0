//! The renderer that every case feeds, on ash alone: four frames in flight, each a draw that checks the image.

use cuglass::ash::{self, vk};
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::vulkan::Host;
use support::plain::{self, PlainBuffer, PlainImage};
use support::shaders::{self, spirv};

pub const IN_FLIGHT: usize = 4;
const SIDE: u32 = 128;

/// A point on a timeline.
pub type Point = (vk::Semaphore, u64);

pub struct Renderer {
    /// One for each image.
    checks: Vec<Pipeline>,
    /// The image that is drawn.
    pub image: usize,
    _screen: PlainImage,
    wrong: PlainBuffer,
    pool: vk::CommandPool,
    slots: Vec<(vk::CommandBuffer, vk::Fence)>,
    next: usize,
    host: Host,
}

impl Renderer {
    /// # Safety
    /// The images are sampled RGBA8 views in `GENERAL` layout, and outlive the renderer.
    pub unsafe fn new(host: &Host, images: &[vk::ImageView]) -> Self {
        let device = &host.device;
        let screen = PlainImage::new(host, plain::rgba8(SIDE, SIDE), false, vk::ImageLayout::GENERAL);
        let wrong = PlainBuffer::new(host, 4, false);
        let target =
            Target { view: screen.view, format: vk::Format::R8G8B8A8_UNORM, width: SIDE, height: SIDE, depth: None };
        let bindings = |image| [Binding::Sampled(image), Binding::Buffer(wrong.raw)];
        // SAFETY: these are the shader's bindings, and the objects are destroyed when idle.
        unsafe {
            let check = |&image| {
                Pipeline::draw(device, &spirv(shaders::CHECK), &bindings(image), target, Raster::Fill).unwrap()
            };
            let checks = images.iter().map(check).collect();
            let info = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let pool = device.create_command_pool(&info, None).unwrap();
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(IN_FLIGHT as u32);
            let fence = || {
                device
                    .create_fence(&vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED), None)
                    .unwrap()
            };
            let slots = device
                .allocate_command_buffers(&info)
                .unwrap()
                .into_iter()
                .map(|commands| (commands, fence()))
                .collect();
            Self { checks, image: 0, _screen: screen, wrong, pool, slots, next: 0, host: host.clone() }
        }
    }

    pub fn device(&self) -> &ash::Device {
        &self.host.device
    }

    /// Waits for a free slot, and gives its fence, unsignalled.
    pub fn next_fence(&mut self) -> vk::Fence {
        self.next = (self.next + 1) % IN_FLIGHT;
        self.finish();
        // SAFETY: the fence has signalled.
        unsafe { self.device().reset_fences(&[self.slots[self.next].1]) }.unwrap();
        self.slots[self.next].1
    }

    /// Waits for a free slot, and begins its command buffer.
    pub fn begin(&mut self) -> vk::CommandBuffer {
        self.begin_with(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)
    }

    pub fn begin_with(&mut self, flags: vk::CommandBufferUsageFlags) -> vk::CommandBuffer {
        self.next_fence();
        let begin = vk::CommandBufferBeginInfo::default().flags(flags);
        // SAFETY: the slot's fence has shown that its command buffer is free.
        unsafe { self.device().begin_command_buffer(self.slots[self.next].0, &begin) }.unwrap();
        self.slots[self.next].0
    }

    pub fn draw(&self, number: u32) {
        self.draw_in(self.slots[self.next].0, number);
    }

    /// Draws in a command buffer that is recording.
    pub fn draw_in(&self, commands: vk::CommandBuffer, number: u32) {
        // SAFETY: callers have begun the command buffer.
        unsafe { self.checks[self.image].fill(commands, &[number, 0]) }
    }

    /// Ends the slot's command buffer, and gives it and its fence to be submitted.
    pub fn end(&self) -> (vk::CommandBuffer, vk::Fence) {
        // SAFETY: `begin` has been called.
        unsafe { self.device().end_command_buffer(self.slots[self.next].0) }.unwrap();
        self.slots[self.next]
    }

    /// Submits the slot, between two points if they are given.
    pub fn submit(&self, between: Option<[Point; 2]>) {
        self.end();
        self.submit_again(between);
    }

    /// Submits the slot as it was last ended.
    pub fn submit_again(&self, between: Option<[Point; 2]>) {
        let (commands, fence) = self.slots[self.next];
        let (semaphores, values) =
            between.map_or_else(Default::default, |points| (points.map(|p| p.0), points.map(|p| p.1)));
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&values[..1])
            .signal_semaphore_values(&values[1..]);
        let mut info = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
        if between.is_some() {
            let stage = &[vk::PipelineStageFlags::FRAGMENT_SHADER];
            info = info
                .wait_semaphores(&semaphores[..1])
                .wait_dst_stage_mask(stage)
                .signal_semaphores(&semaphores[1..])
                .push_next(&mut timeline);
        }
        // SAFETY: the command buffer is complete, and one thread has the queue.
        unsafe { self.device().queue_submit(self.host.queue, &[info], fence) }.unwrap();
    }

    /// Waits for the current slot.
    pub fn finish(&self) {
        plain::poll(self.device(), self.slots[self.next].1);
    }
}

impl crate::Draws for Renderer {
    fn finish(&mut self) {
        Renderer::finish(self);
    }

    fn wrong_texels(&mut self, last: u32) -> u32 {
        let wrong = self.wrong.first_word();
        self.begin();
        self.draw(last + 1);
        self.submit(None);
        self.finish();
        assert_eq!(self.wrong.first_word() - wrong, SIDE * SIDE);
        wrong
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        self.finish();
        // SAFETY: the last submission has completed.
        unsafe {
            self.slots.iter().for_each(|&(_, fence)| self.device().destroy_fence(fence, None));
            self.device().destroy_command_pool(self.pool, None);
        }
    }
}
