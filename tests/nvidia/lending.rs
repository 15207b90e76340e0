//! `lend`, with cudarc's own launches and copies.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuglass::ash::vk;
use cuglass::cudarc::driver::{CudaFunction, DeviceSlice, PushKernelArg, result, sys};
use cuglass::vulkan::{Bridge, Submission};
use cuglass::{Error, ErrorKind, ImageDesc, Route, Sampling};
use support::{refused, same};

use crate::intercept::{self, ALLOCATIONS_FREED, SUBMISSIONS};
use crate::rig::{self, BASIC, kernel, launch};

on!([lent, staged]:
    lent_resources_are_cudarc_arguments,
    lent_buffers_take_cudarc_copies,
    failures_still_hand_back,
    a_capture_is_refused,
    the_users_submission_follows_only_a_success
);

pub fn function<A: cuglass::Api>(gpu: &cuglass::bridge::Bridge<A>, ptx: &str, name: &str) -> CudaFunction {
    gpu.stream().unwrap().context().load_module(ptx.into()).unwrap().load_function(name).unwrap()
}

fn lent_resources_are_cudarc_arguments(gpu: &mut Bridge) {
    let [scramble, fetch, scale_add] = ["scramble", "fetch", "scale_add"].map(|name| function(gpu, BASIC, name));
    let mut image = gpu.image(ImageDesc::rgba8(50, 1)).unwrap();
    let mut seen = gpu.buffer::<[f32; 4]>(50).unwrap();
    let mut sums = gpu.buffer_from(&[5u32; 50]).unwrap();
    let mut ones = gpu.buffer_from(&[1u32]).unwrap();
    let grid = image.grid();
    let line = sums.grid();
    // SAFETY: these are the kernels' arguments.
    gpu.lend(
        (&mut image, seen.overwrite(), (&mut sums, ones.read_only())),
        |stream, (mut image, mut seen, (sums, ones))| unsafe {
            stream.launch_builder(&scramble).arg(&mut image).arg(&100u32).launch(grid)?;
            let texture = image.texture(Sampling::NEAREST.in_texels())?;
            stream.launch_builder(&fetch).arg(&mut seen).arg(&texture).arg(&50).arg(&1).launch(grid)?;
            stream.launch_builder(&scale_add).arg(&sums).arg(&ones).arg(&2u32).launch(line)?;
            Ok(())
        },
    )
    .unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), Vec::from_iter(100..150));
    assert_eq!(
        gpu.read_buffer(&seen).unwrap(),
        Vec::from_iter((100..150).map(|red| [red as f32 / 255.0, 0.0, 0.0, 0.0]))
    );
    assert_eq!(gpu.read_buffer(&sums).unwrap(), [11; 50]);
}

fn lent_buffers_take_cudarc_copies(gpu: &mut Bridge) {
    let mut buffers: Vec<_> = (0..40u32).map(|n| gpu.buffer_from(&[n; 1000]).unwrap()).collect();
    let side = gpu.stream().unwrap().fork().unwrap();
    let before = gpu.lend(buffers.iter_mut().collect::<Vec<_>>(), |stream, mut lent| {
        let before = side.clone_dtoh(&lent[7])?;
        for (n, buffer) in (0u32..).zip(&mut lent) {
            let own = stream.clone_htod(&vec![n * 2; buffer.len()])?;
            if n % 2 == 0 { stream } else { &side }.memcpy_dtod(&own, buffer)?;
        }
        Ok(before)
    });
    assert_eq!(before.unwrap(), [7; 1000]);
    for (n, buffer) in (0..).zip(&buffers) {
        same(&gpu.read_buffer(buffer).unwrap(), &[n * 2; 1000], n);
    }
}

fn failures_still_hand_back(gpu: &mut Bridge) {
    let mut buffer = gpu.buffer_from(&[9u32; 4]).unwrap();
    refused(
        gpu.lend(buffer.overwrite(), |_, _| Err::<(), _>(Error::other("before any work"))),
        ErrorKind::Other,
        "before",
    );
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [9; 4]);
    let failed = gpu.lend(&mut buffer, |stream, mut lent| {
        stream.memcpy_htod(&[1; 4], &mut lent)?;
        Err::<(), _>(Error::other(std::fmt::Error))
    });
    assert!(failed.unwrap_err().downcast_ref::<std::fmt::Error>().is_some());
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [1; 4]);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        gpu.lend(&mut buffer, |stream, mut lent| -> cuglass::Result<()> {
            stream.memcpy_htod(&[2; 4], &mut lent)?;
            panic!("in the closure")
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [2; 4]);
}

fn the_users_submission_follows_only_a_success(gpu: &mut Bridge) {
    let device = gpu.host().device.clone();
    let mut lent = gpu.buffer::<u32>(1).unwrap();
    let copy = gpu.buffer::<u32>(1).unwrap();
    // SAFETY: this is a renderer's own command buffer and fence, used in order and destroyed when idle.
    unsafe {
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let fence = device.create_fence(&Default::default(), None).unwrap();
        let commands = device
            .allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            )
            .unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        device.cmd_copy_buffer(commands[0], lent.raw(), copy.raw(), &[vk::BufferCopy::default().size(4)]);
        device.end_command_buffer(commands[0]).unwrap();
        let then = Submission { commands: &commands, fence, ..Default::default() };
        refused(
            gpu.lend_and_submit(&mut lent, then, |_, _| Err::<(), _>(Error::other("mine"))),
            ErrorKind::Other,
            "mine",
        );
        gpu.wait().unwrap();
        assert_eq!(device.get_fence_status(fence), Ok(false));
        gpu.lend_and_submit(&mut lent, then, |stream, mut lent| Ok(stream.memcpy_htod(&[7], &mut lent)?)).unwrap();
        assert_eq!(
            (gpu.read_buffer(&copy).unwrap(), gpu.wait().is_ok(), device.get_fence_status(fence)),
            (vec![7], true, Ok(true))
        );
        device.destroy_fence(fence, None);
        device.destroy_command_pool(pool, None);
    }
}

/// A captured semaphore call never runs, so the queue would wait for ever.
fn a_capture_is_refused(gpu: &mut Bridge) {
    let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    let mut buffer = gpu.buffer_from(&[9u32; 4]).unwrap();
    refused(
        gpu.lend(&mut buffer, |stream, _| Ok(stream.begin_capture(mode)?)),
        ErrorKind::Capturing,
        "with the stream capturing",
    );
    let stream = gpu.stream().unwrap().clone();
    stream.begin_capture(mode).unwrap();
    refused(gpu.lend(&mut buffer, |_, _| Ok(())), ErrorKind::Capturing, "is capturing");
    // SAFETY: the stream is capturing, and nothing else has the graph.
    unsafe { result::graph::destroy(result::stream::end_capture(stream.cu_stream()).unwrap()) }.unwrap();
    assert_eq!(gpu.lend(&mut buffer, |stream, lent| Ok(stream.clone_dtoh(&lent)?)).unwrap(), [9; 4]);
}

gpu_tests! {
    fn the_current_context_is_left_as_it_was() {
        std::thread::spawn(|| {
            let (_validation, mut gpu) = rig::lent();
            let scramble = kernel(&gpu, BASIC, "scramble");
            let mut image = gpu.image(ImageDesc::rgba8(8, 8)).unwrap();
            launch!(gpu, scramble, image.grid(), (&mut image, 1u32)).unwrap();
            gpu.lend(&mut image, |stream, _| Ok(stream.synchronize()?)).unwrap();
            assert_eq!(result::ctx::get_current().unwrap(), None);
            drop((gpu, scramble, image));
            assert_eq!(result::ctx::get_current().unwrap(), None);
        })
        .join()
        .unwrap();
    }

    fn several_resources_share_one_hand_off_and_are_freed_once_passed() {
        let (_validation, mut gpu) = rig::open(Some(Route::Lent), intercept::install);
        let mut images: Vec<_> = (0..8).map(|_| gpu.image(ImageDesc::rgba8(8, 8)).unwrap()).collect();
        let submitted = SUBMISSIONS.get();
        let freed = ALLOCATIONS_FREED.get();
        gpu.lend(images.iter_mut().collect::<Vec<_>>(), |_, _| Ok(())).unwrap();
        assert_eq!(SUBMISSIONS.get() - submitted, 2);
        drop(images);
        assert_eq!(ALLOCATIONS_FREED.get(), freed);
        gpu.wait().unwrap();
        assert_eq!(ALLOCATIONS_FREED.get() - freed, 8);
    }
}
