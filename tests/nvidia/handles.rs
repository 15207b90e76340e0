//! Raw external memory and semaphores, and the descriptors behind them.

use std::os::fd::FromRawFd;

use cuglass::ash::vk;
use cuglass::cuda::{ExternalMemory, OsHandle, SemaphoreKind};
use cuglass::cudarc::driver::PushKernelArg;
use cuglass::{ErrorKind, ImageDesc};
use support::{plain, refused, same};

use crate::adoption::{Pool, scrambled};
use crate::lending::function;
use crate::rig::{self, BASIC};

/// An engine's own loop: Vulkan fills a buffer and an image, CUDA works on both, and Vulkan takes them back.
fn own_scheduling(kind: SemaphoreKind) {
    let (_validation, mut gpu) = rig::lent();
    let host = gpu.host().clone();
    let stream = gpu.stream().unwrap().clone();
    let general = vk::ImageLayout::GENERAL;
    let pool = Pool::new(&host, general);
    let scramble = function(&gpu, BASIC, "scramble");
    let device = &host.device;
    // SAFETY: the descriptions are the pool's own, and each wait follows its signal.
    unsafe {
        let info = vk::MemoryGetFdInfoKHR::default().memory(pool.memory).handle_type(plain::HANDLE_TYPE);
        let fd =
            cuglass::ash::khr::external_memory_fd::Device::new(&host.instance, device).get_memory_fd(&info).unwrap();
        let memory = ExternalMemory::import(&stream, OsHandle::from_raw_fd(fd), Pool::SIZE, false).unwrap();
        refused(memory.buffer::<u32>(Pool::SIZE - 4, 2), ErrorKind::OutOfBounds, "reach past");
        let mut words = memory.buffer::<u32>(Pool::BUFFER_AT, 1000).unwrap();
        let mut picture = memory.image(Pool::IMAGE_AT, ImageDesc::rgba8(333, 77), true).unwrap();
        drop(memory);
        let to_cuda = gpu.semaphore(kind).unwrap();
        let to_vulkan = gpu.semaphore(kind).unwrap();
        let image = gpu.adopt_image(pool.image, &plain::rgba8(333, 77), general, None).unwrap();

        for value in 1..4u64 {
            gpu.submit(|commands| {
                device.cmd_fill_buffer(commands, pool.buffer, 0, 4000, value as u32);
                device.cmd_clear_color_image(commands, pool.image, general, &Default::default(), &[plain::WHOLE]);
                Ok(())
            })
            .unwrap();
            let values = [value];
            let signal = [to_cuda.raw()];
            let wait = [to_vulkan.raw()];
            let mut timeline = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
            device
                .queue_submit(
                    host.queue,
                    &[vk::SubmitInfo::default().signal_semaphores(&signal).push_next(&mut timeline)],
                    vk::Fence::null(),
                )
                .unwrap();

            to_cuda.cuda().wait(value).unwrap();
            let seen = stream.clone_dtoh(&words.get()).unwrap();
            stream
                .launch_builder(&scramble)
                .arg(&picture.get_mut().unwrap())
                .arg(&seen[999])
                .launch(image.grid())
                .unwrap();
            to_vulkan.cuda().signal(value).unwrap();

            let mut timeline = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&values);
            let info = vk::SubmitInfo::default()
                .wait_semaphores(&wait)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
            device.queue_submit(host.queue, &[info.push_next(&mut timeline)], vk::Fence::null()).unwrap();
            same(&gpu.read_image(&image).unwrap(), &scrambled(&[0; 333 * 77], value as u32), value);
        }
        if kind == SemaphoreKind::Timeline {
            refused(to_vulkan.cuda().signal(2), ErrorKind::InvalidValue, "from 3 to 2");
        }
    }
}

gpu_tests! {
    fn own_scheduling_with_timelines() {
        own_scheduling(SemaphoreKind::Timeline);
    }

    fn own_scheduling_with_binary_semaphores() {
        own_scheduling(SemaphoreKind::Binary);
    }

    fn resources_of_every_kind_leave_no_descriptor_open() {
        let (_validation, mut gpu) = rig::lent();
        let mut open_after_a_round = || {
            let mut image = gpu.image(ImageDesc::rgba8(9, 9)).unwrap();
            let mut buffer = gpu.buffer::<u8>(9).unwrap();
            gpu.lend((&mut image, &mut buffer), |_, _| Ok(())).unwrap();
            let (exported, ticket) = gpu.export(image).unwrap();
            // SAFETY: the ticket is whole, and the semaphore is never used.
            drop(unsafe {
                (
                    gpu.import::<cuglass::vulkan::Image>(ticket).unwrap(),
                    gpu.semaphore(SemaphoreKind::Binary).unwrap(),
                    exported,
                    buffer,
                )
            });
            gpu.trim().unwrap();
            std::fs::read_dir("/proc/self/fd").unwrap().count()
        };
        let counts: Vec<_> = (0..30).map(|_| open_after_a_round()).collect();
        assert!(counts[29] <= counts[2], "{counts:?}");
    }
}
