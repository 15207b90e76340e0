use cuglass::ash::vk;
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::vulkan::{Bridge, Options};
use cuglass::{Error, ErrorKind, Format, ImageDesc, Region};
use support::device::{self, Driver, Validation};
use support::shaders::{self, spirv};
use support::{random_bytes, refused, same};

use crate::bridge;

#[test]
fn images_of_every_format_start_as_zero_and_keep_their_bytes() {
    let (_validation, mut gpu) = bridge();
    for &format in Format::ALL {
        let mut image = gpu.image(ImageDesc::new(format, 37, 21).with_layers(2).mipmapped()).unwrap();
        for level in 0..image.desc().levels {
            let region = image.desc().region(level);
            let size = region.bytes(format);
            same(&gpu.read_region::<u8>(&image, region).unwrap(), &vec![0; size], format);
            // Depth must lie between 0 and 1.
            let mut bytes: Vec<_> = random_bytes(level.into(), size).iter().map(|byte| byte % 0x3f).collect();
            if matches!(format, Format::Depth24Unorm | Format::Depth24Stencil8) {
                bytes.iter_mut().skip(3).step_by(4).for_each(|unused| *unused = 0);
            }
            gpu.write_region(&mut image, region, &bytes).unwrap();
            same(&gpu.read_region::<u8>(&image, region).unwrap(), &bytes, format);
        }
    }
}

#[test]
fn a_region_changes_only_its_own_texels() {
    let (_validation, mut gpu) = bridge();
    for desc in [ImageDesc::volume(Format::R8Uint, 4, 3, 2), ImageDesc::new(Format::R8Uint, 4, 3).with_layers(2)] {
        let mut image = gpu.image(desc).unwrap();
        gpu.write_region(&mut image, Region { level: 0, origin: [1, 1, 1], extent: [2, 2, 1] }, &[1u8, 2, 3, 4])
            .unwrap();
        assert_eq!(gpu.read_image::<u8>(&image).unwrap(), [[0; 12], [0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0]].concat());
    }
}

#[test]
fn copies_larger_than_the_staging_ring_are_whole() {
    let (_validation, mut gpu) = bridge();
    let bytes = random_bytes(1, 3001 * 3001 * 4);
    let mut image = gpu.image(ImageDesc::rgba8(3001, 3001)).unwrap();
    gpu.write_image(&mut image, &bytes).unwrap();
    let buffer = gpu.buffer_from(&bytes[1..]).unwrap();
    assert!(gpu.read_image::<u8>(&image).unwrap() == bytes);
    assert!(gpu.read_buffer(&buffer).unwrap() == bytes[1..]);
}

#[test]
fn small_uploads_may_go_round_the_staging_ring_without_a_wait() {
    const LEN: usize = 150_000;
    let (_validation, mut gpu) = bridge();
    let mut words = gpu.buffer::<u32>(LEN * 150).unwrap();
    (0..150).for_each(|part| gpu.write_buffer(&mut words, part * LEN, &vec![part as u32; LEN]).unwrap());
    assert!(gpu.read_buffer(&words).unwrap().iter().enumerate().all(|(at, &word)| word as usize == at / LEN));
}

#[test]
fn random_writes_to_a_buffer_agree_with_a_vec() {
    let (_validation, mut gpu) = bridge();
    let mut model = vec![[0u8; 3]; 1001];
    let mut buffer = gpu.buffer::<[u8; 3]>(model.len()).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..200 {
        let start = rng.usize(..=model.len());
        let range = start..rng.usize(start..=model.len());
        if round % 4 == 0 {
            same(&gpu.read_range(&buffer, range.clone()).unwrap(), &model[range], round);
        } else {
            model[range.clone()].fill_with(|| [rng.u8(..), rng.u8(..), rng.u8(..)]);
            gpu.write_buffer(&mut buffer, start, &model[range]).unwrap();
        }
    }
    same(&gpu.read_buffer(&buffer).unwrap(), &model, "at the end");
}

#[test]
fn a_pipeline_draws_from_a_buffer_into_an_srgb_image() {
    let (_validation, mut gpu) = bridge();
    let colour = gpu.buffer_from(&[0xff00_ff80_u32]).unwrap();
    let image = gpu.image(ImageDesc::new(Format::Rgba8Srgb, 5, 3)).unwrap();
    let target =
        Target { view: image.view().unwrap(), format: vk::Format::R8G8B8A8_SRGB, width: 5, height: 3, depth: None };
    // SAFETY: the shader reads one storage buffer, and both resources outlive the pipeline.
    let paint = unsafe {
        Pipeline::draw(
            &gpu.host().device,
            &spirv(shaders::PAINT),
            &[Binding::Buffer(colour.raw())],
            target,
            Raster::Fill,
        )
    }
    .unwrap();
    gpu.submit(|commands| {
        // SAFETY: the command buffer is recording.
        unsafe { paint.fill(commands, &[]) };
        Ok(())
    })
    .unwrap();
    assert_eq!(gpu.read_image::<[u8; 4]>(&image).unwrap(), [[188, 255, 0, 255]; 15]);
}

#[test]
fn bad_input_is_refused_and_the_bridge_goes_on() {
    use ErrorKind::*;
    let (_validation, mut gpu) = bridge();
    let (_other_validation, mut other) = bridge();
    let mut image = gpu.image(ImageDesc::rgba8(4, 4)).unwrap();
    let mut buffer = gpu.buffer_from(&[7u32; 4]).unwrap();
    refused(gpu.image(ImageDesc::rgba8(0, 4)), InvalidSize, "no texels");
    refused(gpu.image(ImageDesc::rgba8(1 << 20, 4)), InvalidSize, "too large");
    refused(gpu.image(ImageDesc::rgba8(u32::MAX, u32::MAX).with_layers(u32::MAX)), InvalidSize, "too large");
    refused(gpu.buffer::<u32>(0), InvalidSize, "empty");
    refused(gpu.buffer::<()>(9), InvalidSize, "empty");
    refused(gpu.buffer::<u64>(usize::MAX), InvalidSize, "stay under");
    refused(gpu.write_image(&mut image, &[0u8; 63]), InvalidSize, "exactly 64");
    refused(gpu.read_image::<[u8; 3]>(&image), InvalidSize, "elements of 3 bytes");
    refused(gpu.read_region::<u8>(&image, image.desc().region(1)), OutOfBounds, "no mip level 1");
    refused(
        gpu.read_region::<u8>(&image, Region { level: 0, origin: [u32::MAX, 0, 0], extent: [2, 1, 1] }),
        OutOfBounds,
        "[4, 4, 1]",
    );
    refused(gpu.write_buffer(&mut buffer, usize::MAX, &[1]), OutOfBounds, "0..4");
    refused(gpu.read_range(&buffer, 2..5), OutOfBounds, "0..4");
    refused(other.read_image::<u8>(&image), ForeignResource, "image belongs to another bridge");
    refused(other.write_buffer(&mut buffer, 0, &[1]), ForeignResource, "buffer belongs to another bridge");
    refused(gpu.module(".version"), NoDriver, "without CUDA");
    refused(gpu.lend(&mut image, |_, _| Ok(())), NoDriver, "without CUDA");
    refused(gpu.submit(|_| Err(Error::other("mine"))), Other, "mine");
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| gpu.submit(|_| panic!("in the closure")))).is_err()
    );
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [7; 4]);
}

#[test]
fn a_device_without_the_required_features_is_refused() {
    let validation = Validation::default();
    let host = device::open(Driver::Lavapipe, Some(&validation), |mut all| {
        all.vulkan12.timeline_semaphore = vk::FALSE;
        all
    });
    // SAFETY: the host owns its objects, and nothing else has the queue.
    refused(
        unsafe { Bridge::without_cuda(host, Options::default()) },
        ErrorKind::MissingRequirement,
        "timelineSemaphore",
    );
}

#[test]
fn resources_may_outlive_the_bridge_and_go_with_work_in_flight() {
    let (validation, mut gpu) = bridge();
    for _ in 0..100 {
        let mut image = gpu.image(ImageDesc::rgba8(256, 256)).unwrap();
        gpu.write_image(&mut image, &[1u32; 256 * 256]).unwrap();
    }
    let image = gpu.image(ImageDesc::rgba8(9, 9)).unwrap();
    let buffer = gpu.buffer::<u8>(9).unwrap();
    let owner = std::sync::Arc::downgrade(gpu.host().owner.as_ref().unwrap());
    drop(gpu);
    std::thread::spawn(move || drop(image)).join().unwrap();
    assert!(owner.upgrade().is_some(), "the buffer keeps the device alive");
    drop(buffer);
    assert!(owner.upgrade().is_none());
    drop(validation);
}

#[test]
#[ignore = "needs lavapipe and the validation layer, which scripts/test installs"]
fn your_own_commands_reach_a_host_buffer_behind_a_fence() {
    let (_validation, mut gpu) = bridge();
    let (_other_validation, mut other) = bridge();
    let device = gpu.host().device.clone();
    let words = gpu.buffer_from(&[1u32, 2]).unwrap();
    let mut host = gpu.host_buffer(12).unwrap();
    let fence = gpu.submit_ordered(&[], |commands| {
        // SAFETY: the command buffer is recording, and both buffers hold the range.
        unsafe { device.cmd_copy_buffer(commands, words.raw(), host.raw(), &[vk::BufferCopy::default().size(8)]) };
        Ok(())
    });
    let fence = fence.unwrap();
    refused(other.wait_for(fence), ErrorKind::ForeignResource, "another bridge");
    gpu.wait_for(fence).unwrap();
    // SAFETY: the GPU has finished with the buffer.
    assert_eq!(unsafe { host.bytes() }, [1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0]);
    refused(gpu.host_buffer(0), ErrorKind::InvalidSize, "empty");
}

#[test]
fn a_queue_is_shared_with_another_thread_under_its_lock() {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, Mutex};

    use cuglass::vulkan::{Bridge, Options};
    use support::device::{self, Driver, Validation};

    let validation = Validation::default();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    let lock = Arc::new(Mutex::new(()));
    // SAFETY: the host owns its objects, and the other thread takes the lock.
    let attach = |options| unsafe { Bridge::without_cuda(host.clone(), options) };
    refused(
        attach(Options { other_queue_families: vec![9], ..Default::default() }),
        ErrorKind::InvalidValue,
        "family 9",
    );
    let mut gpu = attach(Options { queue_lock: Some(lock.clone()), ..Default::default() }).unwrap();
    let mut buffer = gpu.buffer::<u32>(1).unwrap();
    assert!(gpu.with_queue(|_, _| lock.try_lock().is_err()));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let held = lock.lock().unwrap();
        scope.spawn(|| {
            gpu.write_buffer(&mut buffer, 0, &[7]).unwrap();
            is_done.store(true, Ordering::SeqCst);
        });
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(!is_done.load(Ordering::SeqCst), "the bridge submitted without the lock");
        drop(held);
    });
    assert_eq!(gpu.read_buffer(&buffer).unwrap(), [7]);
}
