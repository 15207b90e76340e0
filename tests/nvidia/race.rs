//! Numbered frames in both directions, with each side slowed in turn.

use cuglass::ash::vk;
use cuglass::cudarc::driver::PushKernelArg;
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::vulkan::Bridge;
use cuglass::{Format, ImageDesc, Route};
use support::shaders::{self, spirv};

use crate::intercept::{self, SABOTAGE, Sabotage};
use crate::rig::{self, FRAME, kernel};

/// How the kernel gets into the pass.
#[derive(Clone, Copy)]
enum Way {
    Run,
    Capture,
}

/// Runs frames, and returns how many texels of another frame Vulkan saw, and how many CUDA saw.
fn wrong_texels(gpu: &mut Bridge, way: Way, frames: u32, before: impl FnOnce()) -> [u32; 2] {
    let exchange = kernel(gpu, FRAME, "exchange");
    let module = gpu.stream().unwrap().context().load_module(FRAME.into()).unwrap();
    let in_cuda = module.load_function("exchange").unwrap();
    gpu.add_capture_code("frame", FRAME).unwrap();
    let mut to_vulkan = gpu.image(ImageDesc::rgba8(256, 256)).unwrap();
    let mut to_cuda = gpu.image(ImageDesc::new(Format::R32Uint, 256, 256)).unwrap();
    let wrong_in_vulkan = gpu.buffer::<u32>(1).unwrap();
    let mut wrong_in_cuda = gpu.buffer::<u32>(1).unwrap();
    let screen = gpu.image(ImageDesc::rgba8(128, 128)).unwrap();
    let target = Target {
        view: screen.view().unwrap(),
        format: vk::Format::R8G8B8A8_UNORM,
        width: 128,
        height: 128,
        depth: None,
    };
    let bindings = [Binding::Sampled(to_vulkan.view().unwrap()), Binding::Buffer(wrong_in_vulkan.raw())];
    let device = gpu.host().device.clone();
    // SAFETY: these are the shader's bindings, and they outlive the pipeline.
    let check = unsafe { Pipeline::draw(&device, &spirv(shaders::CHECK), &bindings, target, Raster::Fill) }.unwrap();
    let whole =
        vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR).level_count(1).layer_count(1);
    let software = gpu.vulkan_device().kind == vk::PhysicalDeviceType::CPU;
    gpu.wait().unwrap();

    before();
    for number in 0..frames {
        // Neither side is slow, then CUDA is, then Vulkan is: each for about 0.2 ms a frame.
        let (cycles, turns) =
            [(0u32, 0), (400_000, 0), (0, if software { 50 } else { 20_000 })][(number / 50 % 3) as usize];
        let grid = to_vulkan.grid();
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe {
            let resources = (&mut to_vulkan, &mut to_cuda, &mut wrong_in_cuda);
            match way {
                Way::Run => pass.run(&exchange, grid, (resources.0, resources.1, resources.2, number, cycles)),
                Way::Capture => pass.capture(resources, |stream, (written, read, wrong)| {
                    let mut launch = stream.launch_builder(&in_cuda);
                    launch.arg(&written).arg(&read).arg(&wrong).arg(&number).arg(&cycles).launch(grid)?;
                    Ok(())
                }),
            }
        })
        .unwrap();
        // SAFETY: the command buffer is recording, and the image rests in GENERAL layout.
        gpu.submit(|commands| unsafe {
            check.fill(commands, &[number, turns]);
            let drawn = vk::PipelineStageFlags::FRAGMENT_SHADER;
            let cleared = vk::PipelineStageFlags::TRANSFER;
            device.cmd_pipeline_barrier(commands, drawn, cleared, Default::default(), &[], &[], &[]);
            let next = vk::ClearColorValue { uint32: [number + 1; 4] };
            device.cmd_clear_color_image(commands, to_cuda.raw(), vk::ImageLayout::GENERAL, &next, &[whole]);
            // The draws all add to one counter.
            let write = vk::AccessFlags::SHADER_WRITE;
            let read = vk::AccessFlags::SHADER_READ;
            let counted = vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(read | write);
            device.cmd_pipeline_barrier(commands, drawn, drawn, Default::default(), &[counted], &[], &[]);
            Ok(())
        })
        .unwrap();
    }
    gpu.stream().unwrap().synchronize().unwrap();
    [&wrong_in_vulkan, &wrong_in_cuda].map(|wrong| gpu.read_buffer(wrong).unwrap()[0])
}

/// How many frames a race gets to show itself. On the staged route the host waits for each side, and few are needed.
pub fn frame_count(route: Route) -> u32 {
    if route == Route::Staged { 600 } else { 10_000 }
}

fn numbered_frames_are_whole(gpu: &mut Bridge) {
    let frames = frame_count(gpu.report().unwrap().route);
    assert_eq!(wrong_texels(gpu, Way::Run, frames, || ()), [0, 0]);
}

on!(every_way: numbered_frames_are_whole);

fn captured_frames_are_whole(gpu: &mut Bridge) {
    let frames = frame_count(gpu.report().unwrap().route);
    assert_eq!(wrong_texels(gpu, Way::Capture, frames, || ()), [0, 0]);
}

on!([recorded, lent, staged]: captured_frames_are_whole);

fn sabotaged(sabotage: Sabotage) -> [u32; 2] {
    let (_validation, mut gpu) = rig::open(Some(Route::Lent), intercept::install);
    wrong_texels(&mut gpu, Way::Run, 300, || SABOTAGE.set(sabotage))
}

gpu_tests! {
    fn the_check_catches_vulkan_not_waiting() {
        assert_ne!(sabotaged(Sabotage::VulkanWait)[0], 0);
    }

    fn the_check_catches_cuda_not_waiting() {
        assert_ne!(sabotaged(Sabotage::CudaWait)[1], 0);
    }
}
