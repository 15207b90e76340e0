//! Operations beside the same work in Vulkan by hand, which shows how much of a gap to CUDA is the API's own.

use cuglass::ash::vk::{self, AccessFlags, ImageLayout, PipelineStageFlags};
use cuglass::vulkan::Bridge;
use cuglass::{ImageDesc, Rows};
use support::plain::{self, PlainBuffer, PlainImage};

use super::{CALLS, compare, each_call, microseconds};
use crate::Args;
use crate::renderer::Renderer;

/// Microseconds for each of many submissions by hand, with the wait for the last. Each is ordered after the last one's transfers.
fn each_submission(renderer: &mut Renderer, record: impl Fn(vk::CommandBuffer)) -> f64 {
    let stage = PipelineStageFlags::TRANSFER;
    let written = AccessFlags::TRANSFER_WRITE;
    let barrier = [vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(written)];
    let batch = || {
        for _ in 0..CALLS {
            let commands = renderer.begin();
            // SAFETY: the command buffer is recording.
            unsafe {
                renderer.device().cmd_pipeline_barrier(commands, stage, stage, Default::default(), &barrier, &[], &[])
            };
            record(commands);
            renderer.submit(None);
        }
        renderer.finish();
    };
    microseconds(batch) / CALLS as f64
}

pub fn run(args: &Args, gpu: &mut Bridge, size @ (width, height): (u32, u32)) {
    let host = gpu.host().clone();
    let device = &host.device;
    let desc = ImageDesc::rgba8(width, height);
    let general = ImageLayout::GENERAL;
    // SAFETY: it is given no image, and draws nothing.
    let mut renderer = unsafe { Renderer::new(&host, &[]) };

    let empty = || each_call(gpu, |gpu| _ = gpu.submit_ordered(&[], |_| Ok(())).unwrap());
    compare(args, "ops/submit", size, empty, || each_submission(&mut renderer, |_| ()));

    let texels = gpu.buffer::<u32>(width as usize * height as usize).unwrap();
    let mut image = gpu.image(desc).unwrap();
    let from = PlainBuffer::new(&host, 4 * texels.len() as u64, false);
    let to = PlainImage::new(&host, plain::rgba8(width, height), false, general);
    let colours = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
    let whole = vk::BufferImageCopy::default().image_subresource(colours).image_extent(vk::Extent3D {
        width,
        height,
        depth: 1,
    });
    let copies = || each_call(gpu, |gpu| gpu.copy_to_image(&texels, Rows::PACKED, &mut image, desc.region(0)).unwrap());
    // SAFETY: the command buffer is recording, and the buffer has the image's size.
    let copy = |commands| unsafe { device.cmd_copy_buffer_to_image(commands, from.raw, to.raw, general, &[whole]) };
    compare(args, "ops/copy-vulkan", size, copies, || each_submission(&mut renderer, copy));

    let mut make = || gpu.image(desc).map(drop).and_then(|()| gpu.wait()).unwrap();
    let mut make_by_hand = || {
        let image = PlainImage::new(&host, plain::rgba8(width, height), true, ImageLayout::UNDEFINED);
        let first = [plain::transition(image.raw, ImageLayout::UNDEFINED, general)];
        let all = PipelineStageFlags::ALL_COMMANDS;
        let commands = renderer.begin();
        // SAFETY: the command buffer is recording, and the image is dropped once it has completed.
        unsafe {
            device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &first);
            device.cmd_clear_color_image(commands, image.raw, general, &Default::default(), &[plain::WHOLE]);
        }
        renderer.submit(None);
        renderer.finish();
    };
    compare(args, "ops/resize-zeroed", size, || microseconds(&mut make), || microseconds(&mut make_by_hand));
}
