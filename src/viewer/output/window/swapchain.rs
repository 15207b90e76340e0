//! A window's swapchain, which is made again whenever it no longer fits.

use std::rc::Rc;
use std::sync::Arc;

use ash::khr;
use ash::vk::{self, AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};

use super::surface::{Surface, WindowHandle};
use crate::error::{Result, retry};
use crate::viewer::pipeline::wait_for_writes;
use crate::vulkan::{Bridge, Call, Image, Submission};

/// A window that gives no image for this many nanoseconds is hidden, and its frame is skipped.
const ACQUIRE_TIMEOUT: u64 = 100_000_000;

/// Its methods take the bridge that it was made on, whose `&mut` grants the use of the queue. One that has presented
/// must be released before it is dropped, or it is leaked.
pub(super) struct Swapchain {
    raw: vk::SwapchainKHR,
    /// Each with the semaphore that its presentation waits for.
    images: Vec<(vk::Image, vk::Semaphore)>,
    extent: vk::Extent2D,
    /// The window's size when the swapchain was made, or `None` if it must be made again.
    made_for: Option<(u32, u32)>,
    mode: vk::PresentModeKHR,
    acquired: vk::Fence,
    /// Whether that fence belongs to an acquisition that has not been waited for.
    is_acquiring: bool,
    /// Whether an image has been acquired since the queue was last idle.
    is_in_use: bool,
    functions: khr::swapchain::Device,
    surface: Rc<Surface>,
}

/// Records the scaling of a picture onto a swapchain image, which it leaves ready to present.
///
/// # Safety
/// The command buffer is recording, the picture is in `GENERAL` layout, and the image has been acquired.
unsafe fn blit(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    picture: &Image,
    image: vk::Image,
    extent: vk::Extent2D,
) {
    let colour = vk::ImageAspectFlags::COLOR;
    let range = vk::ImageSubresourceRange::default().aspect_mask(colour).level_count(1).layer_count(1);
    let barrier = vk::ImageMemoryBarrier::default().image(image).subresource_range(range);
    let to_copy = barrier
        .old_layout(Layout::UNDEFINED)
        .new_layout(Layout::TRANSFER_DST_OPTIMAL)
        .dst_access_mask(Access::TRANSFER_WRITE);
    let to_present = barrier
        .old_layout(Layout::TRANSFER_DST_OPTIMAL)
        .new_layout(Layout::PRESENT_SRC_KHR)
        .src_access_mask(Access::TRANSFER_WRITE);
    let corners =
        |width: u32, height: u32| [Default::default(), vk::Offset3D { x: width as i32, y: height as i32, z: 1 }];
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(1);
    let regions = [vk::ImageBlit {
        src_subresource: layers,
        src_offsets: corners(picture.desc().width, picture.desc().height),
        dst_subresource: layers,
        dst_offsets: corners(extent.width, extent.height),
    }];
    let all = Stage::ALL_COMMANDS;
    // SAFETY: the caller vouches for the command buffer and both images.
    unsafe {
        wait_for_writes(device, commands, Stage::TRANSFER, Access::TRANSFER_READ);
        device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &[to_copy]);
        device.cmd_blit_image(
            commands,
            picture.raw(),
            Layout::GENERAL,
            image,
            Layout::TRANSFER_DST_OPTIMAL,
            &regions,
            vk::Filter::NEAREST,
        );
        device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &[to_present]);
    }
}

impl Swapchain {
    pub fn new(gpu: &mut Bridge, window: &Arc<dyn WindowHandle>, size: (u32, u32)) -> Result<Self> {
        let mut this = Self {
            raw: Default::default(),
            images: Vec::new(),
            extent: Default::default(),
            made_for: None,
            mode: vk::PresentModeKHR::FIFO,
            acquired: Default::default(),
            is_acquiring: false,
            is_in_use: false,
            surface: Rc::new(Surface::new(gpu, window)?),
            functions: khr::swapchain::Device::new(&gpu.host().instance, &gpu.host().device),
        };
        // The window manager may be resizing the new window.
        retry(|| this.rebuild(gpu, size))?;
        Ok(this)
    }

    /// Leaves no swapchain while the window has no area.
    fn rebuild(&mut self, gpu: &mut Bridge, size: (u32, u32)) -> Result<()> {
        self.release(gpu)?;
        let Some(info) = self.surface.swapchain_info(size)? else { return Ok(()) };
        self.extent = info.image_extent;
        self.mode = info.present_mode;
        let device = &self.surface.host.device;
        // SAFETY: the surface has just allowed these settings, and `destroy` frees all this when it is idle.
        unsafe {
            self.acquired = device.create_fence(&Default::default(), None).call("vkCreateFence")?;
            self.raw = self.functions.create_swapchain(&info, None).call("vkCreateSwapchainKHR")?;
            for image in self.functions.get_swapchain_images(self.raw).call("vkGetSwapchainImagesKHR")? {
                let ready = device.create_semaphore(&Default::default(), None).call("vkCreateSemaphore")?;
                self.images.push((image, ready));
            }
        }
        self.made_for = Some(size);
        Ok(())
    }

    fn finish_acquiring(&mut self, gpu: &Bridge) -> Result<()> {
        if !self.is_acquiring {
            return Ok(());
        }
        let device = &self.surface.host.device;
        let timeout = gpu.timeout().as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the fence is alive, and is reset only once it has been signalled.
        unsafe {
            device.wait_for_fences(&[self.acquired], true, timeout).call("waiting for the window")?;
            self.is_acquiring = false;
            device.reset_fences(&[self.acquired]).call("vkResetFences")
        }
    }

    /// Waits for what has been presented, and destroys the swapchain. The surface stays.
    pub fn release(&mut self, gpu: &mut Bridge) -> Result<()> {
        if self.is_in_use {
            self.finish_acquiring(gpu)?;
            // This wait has a timeout. After it only presentation is left, which has no other way to be waited for.
            let submitted = gpu.fence()?;
            gpu.wait_for(submitted)?;
            // SAFETY: the borrow of the bridge keeps other threads off its queue.
            gpu.with_queue(|device, queue| unsafe { device.queue_wait_idle(queue) }).call("vkQueueWaitIdle")?;
            self.is_in_use = false;
        }
        // SAFETY: nothing is in use.
        unsafe { self.destroy() };
        Ok(())
    }

    /// # Safety
    /// No image is in use.
    unsafe fn destroy(&mut self) {
        let device = &self.surface.host.device;
        // SAFETY: each handle is this swapchain's own or null, and the caller vouches that it is idle.
        unsafe {
            self.functions.destroy_swapchain(std::mem::take(&mut self.raw), None);
            device.destroy_fence(std::mem::take(&mut self.acquired), None);
            for (_, ready) in self.images.drain(..) {
                device.destroy_semaphore(ready, None);
            }
        }
        self.made_for = None;
    }

    /// Whether the last call of `present` was paced by the display.
    pub fn waits_for_blank(&self) -> bool {
        self.made_for.is_some() && self.mode == vk::PresentModeKHR::FIFO
    }

    /// After an error, the next call makes the swapchain again.
    pub fn present(&mut self, gpu: &mut Bridge, picture: &Image) -> Result<()> {
        let size = (picture.desc().width, picture.desc().height);
        if self.made_for != Some(size) {
            self.made_for = None;
            self.rebuild(gpu, size)?;
        }
        if self.made_for.is_none() {
            return Ok(());
        }
        let is_out_of_date = self.try_present(gpu, picture);
        if !matches!(is_out_of_date, Ok(false)) {
            self.made_for = None;
        }
        is_out_of_date.map(drop)
    }

    /// Says whether the swapchain is out of date.
    fn try_present(&mut self, gpu: &mut Bridge, picture: &Image) -> Result<bool> {
        // SAFETY: the fence is unsignalled and idle, since every acquisition is waited for.
        let acquired =
            unsafe { self.functions.acquire_next_image(self.raw, ACQUIRE_TIMEOUT, Default::default(), self.acquired) };
        let index = match acquired {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => return Ok(true),
            Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => return Ok(false),
            acquired => acquired.call("vkAcquireNextImageKHR")?.0,
        };
        self.is_acquiring = true;
        self.is_in_use = true;
        self.finish_acquiring(gpu)?;
        let (image, ready) = self.images[index as usize];
        let then = Submission { signals: &[(ready, 0)], ..Default::default() };
        // SAFETY: the image has been acquired, so its semaphore's last wait is over. The command buffer is recording.
        unsafe {
            gpu.submit_with(then, |commands| {
                blit(&self.surface.host.device, commands, picture, image, self.extent);
                Ok(())
            })
        }?;
        let waits = [ready];
        let swapchains = [self.raw];
        let indices = [index];
        let info =
            vk::PresentInfoKHR::default().wait_semaphores(&waits).swapchains(&swapchains).image_indices(&indices);
        // SAFETY: the semaphore's signal has been submitted, and the borrow of the bridge grants its queue.
        match gpu.with_queue(|_, queue| unsafe { self.functions.queue_present(queue, &info) }) {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(true),
            presented => presented.call("vkQueuePresentKHR"),
        }
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        if self.is_in_use {
            log::error!("leaking a swapchain that may be in use");
            std::mem::forget(self.surface.clone());
        } else {
            // SAFETY: nothing is in use.
            unsafe { self.destroy() };
        }
    }
}
