//! Other people's scheduling: libraries, graphs, threads, and raw memory and semaphores.

use cuglass::ash::vk;
use cuglass::cuda::SemaphoreKind;
use cuglass::cudarc::cublas::{CudaBlas, Gemv, GemvConfig, sys::cublasOperation_t};
use cuglass::cudarc::driver::{PushKernelArg, result, sys};
use cuglass::vulkan::Bridge;
use cuglass::{ArrayDesc, Element, ErrorKind, ImageDesc, Mapping};

use crate::adoption::{Pool, scrambled};
use crate::lending::function;
use crate::rig::{self, BASIC, kernel, launch};
use crate::support::{plain, refused, same};

on!([lent, staged]: cublas_takes_lent_buffers, a_graph_is_captured_once_and_replayed, a_worker_thread_keeps_its_context);

fn cublas_takes_lent_buffers(gpu: &mut Bridge) {
    let blas = CudaBlas::new(gpu.stream().unwrap().clone()).unwrap();
    let (mut matrix, mut vector) =
        (gpu.buffer_from(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap(), gpu.buffer_from(&[1f32, 10.0, 100.0]).unwrap());
    let mut product = gpu.buffer::<f32>(2).unwrap();
    let config = GemvConfig {
        trans: cublasOperation_t::CUBLAS_OP_N,
        m: 2,
        n: 3,
        alpha: 1.0,
        lda: 2,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    gpu.lend((matrix.read_only(), vector.read_only(), &mut product), |_, (matrix, vector, mut product)| {
        // SAFETY: the sizes are those of the buffers.
        unsafe { blas.gemv(config, &matrix, &vector, &mut product) }.map_err(cuglass::Error::other)
    })
    .unwrap();
    assert_eq!(gpu.read_buffer(&product).unwrap(), [531.0, 642.0]);
}

fn a_graph_is_captured_once_and_replayed(gpu: &mut Bridge) {
    let (scramble, mut image) = (function(gpu, BASIC, "scramble"), gpu.image(ImageDesc::rgba8(333, 7)).unwrap());
    let grid = image.grid();
    let graph = gpu.lend(&mut image, |stream, image| {
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        // SAFETY: these are the kernel's arguments, and the graph runs only while the image is lent.
        unsafe { stream.launch_builder(&scramble).arg(&image).arg(&5u32).launch(grid) }?;
        Ok(stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?)
    });
    let (graph, mut model) = (graph.unwrap().unwrap(), vec![0; 333 * 7]);
    for round in 0..3 {
        gpu.lend(&mut image, |_, _| Ok(graph.launch()?)).unwrap();
        model = scrambled(&model, 5);
        same(&gpu.read_image(&image).unwrap(), &model, round);
    }
}

fn a_worker_thread_keeps_its_context(gpu: &mut Bridge) {
    let slice = gpu.stream().unwrap().clone_htod(&[1f32; 333]).unwrap();
    let work = |gpu: &mut Bridge| {
        let before = result::ctx::get_current().unwrap();
        let (scramble, mut image) = (kernel(gpu, BASIC, "scramble"), gpu.image(ImageDesc::rgba8(333, 1)).unwrap());
        gpu.convert(&slice, &ArrayDesc::hw(Element::F32, 1, 333), &mut image, &Mapping::default()).unwrap();
        launch!(gpu, scramble, image.grid(), (&mut image, 5u32)).unwrap();
        gpu.lend(&mut image, |stream, _| Ok(stream.synchronize()?)).unwrap();
        same(&gpu.read_image(&image).unwrap(), &scrambled(&[u32::MAX; 333], 5), before);
        drop((scramble, image));
        gpu.wait().unwrap();
        assert_eq!(result::ctx::get_current().unwrap(), before);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(result::ctx::get_current().unwrap(), None);
            work(gpu);
            let mut other = std::ptr::null_mut();
            // SAFETY: this is the function's type in cuda.h. cudarc declares it only for some toolkits.
            unsafe {
                let create = sys::culib()
                    .get::<unsafe extern "C" fn(*mut sys::CUcontext, u32, i32) -> sys::CUresult>("cuCtxCreate_v2");
                create.unwrap()(&mut other, 0, 0).result().unwrap();
                work(gpu);
                sys::cuCtxDestroy_v2(other).result().unwrap();
            }
        });
    });
}

/// An engine's own loop: Vulkan fills a buffer and an image, CUDA works on both, and Vulkan takes them back.
#[cfg(unix)]
fn own_scheduling(kind: SemaphoreKind) {
    use std::os::fd::FromRawFd;

    use cuglass::cuda::{ExternalMemory, OsHandle};

    let (_validation, mut gpu) = rig::lent();
    let (host, stream, general) = (gpu.host().clone(), gpu.stream().unwrap().clone(), vk::ImageLayout::GENERAL);
    let (pool, scramble, device) = (Pool::new(&host, general), function(&gpu, BASIC, "scramble"), &host.device);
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
        let (to_cuda, to_vulkan) = (gpu.semaphore(kind).unwrap(), gpu.semaphore(kind).unwrap());
        let image = gpu.adopt_image(pool.image, &plain::rgba8(333, 77), general, None).unwrap();

        for value in 1..4u64 {
            gpu.submit(|commands| {
                device.cmd_fill_buffer(commands, pool.buffer, 0, 4000, value as u32);
                device.cmd_clear_color_image(commands, pool.image, general, &Default::default(), &[plain::WHOLE]);
                Ok(())
            })
            .unwrap();
            let (values, signal, wait) = ([value], [to_cuda.raw()], [to_vulkan.raw()]);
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
            refused(to_vulkan.cuda().signal(2), ErrorKind::OutOfBounds, "from 3 to 2");
        }
    }
}

#[cfg(unix)]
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
            let (mut image, mut buffer) = (gpu.image(ImageDesc::rgba8(9, 9)).unwrap(), gpu.buffer::<u8>(9).unwrap());
            gpu.lend((&mut image, &mut buffer), |_, _| Ok(())).unwrap();
            let (exported, ticket) = gpu.export(image).unwrap();
            // SAFETY: the ticket is whole, and the semaphore is never used.
            drop(unsafe { (gpu.import::<cuglass::vulkan::Image>(ticket).unwrap(), gpu.semaphore(SemaphoreKind::Binary).unwrap(), exported, buffer) });
            gpu.wait().unwrap();
            std::fs::read_dir("/proc/self/fd").unwrap().count()
        };
        let counts: Vec<_> = (0..30).map(|_| open_after_a_round()).collect();
        assert!(counts[29] <= counts[2], "{counts:?}");
    }
}
