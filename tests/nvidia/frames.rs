//! The ring, the latest-frame exchange, and arrays in the viewer.

use std::sync::mpsc::channel;

use cuglass::ash::vk;
use cuglass::cuda::LentImageMut;
use cuglass::cudarc::driver::{CudaFunction, CudaStream, PushKernelArg};
use cuglass::frames::{Ring, latest, latest_of};
use cuglass::viewer::pipeline::{Binding, Pipeline, Raster, Target};
use cuglass::viewer::{Style, Viewer, ViewerOptions};
use cuglass::vulkan::{Bridge, Image};
use cuglass::{ArrayDesc, Colormap, Element, Error, ErrorKind, ImageDesc};
use support::display::eventually;
use support::shaders::{self, spirv};
use support::{refused, same};

use crate::lending::function;
use crate::rig::{self, FRAME};

on!([lent, staged]:
    a_ring_draws_every_frame_whole,
    the_display_sees_whole_frames_in_order_and_the_last,
    neither_side_waits_for_the_other,
    fewer_slots_pass_on_each_frame_that_is_waited_for
);

/// Numbers an image, its lower half after a delay in GPU cycles.
pub fn number(
    exchange: &CudaFunction,
    stream: &std::sync::Arc<CudaStream>,
    image: &LentImageMut<'_>,
    number: u32,
    delay: u32,
) -> cuglass::Result<()> {
    let mut unused = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: these are the kernel's arguments.
    unsafe {
        stream
            .launch_builder(exchange)
            .arg(image)
            .arg(image)
            .arg(&mut unused)
            .arg(&number)
            .arg(&delay)
            .launch(image.desc().grid(0))
    }?;
    Ok(())
}

fn a_ring_draws_every_frame_whole(gpu: &mut Bridge) {
    let exchange = function(gpu, FRAME, "exchange");
    let device = gpu.host().device.clone();
    let mut ring = Ring::new(gpu, 3, |gpu| gpu.image(ImageDesc::rgba8(256, 256))).unwrap();
    let screen = gpu.image(ImageDesc::rgba8(128, 128)).unwrap();
    let wrong = gpu.buffer::<u32>(1).unwrap();
    let target = Target::of(&screen, None).unwrap();
    let check = |image: &Image| {
        let bindings = [Binding::Sampled(image.view().unwrap()), Binding::Buffer(wrong.raw())];
        // SAFETY: these are the shader's bindings, and they outlive the pipeline.
        unsafe { Pipeline::draw(&device, &spirv(shaders::CHECK), &bindings, target, Raster::Fill) }.unwrap()
    };
    let checks = Vec::from_iter(ring.slots().iter().map(check));

    refused(gpu.read_image::<u32>(&ring.slots()[0]), ErrorKind::OutOfTurn, "ring");
    refused(ring.draw(gpu, |_, _, _| Ok(())), ErrorKind::OutOfTurn, "fill one first");
    refused(ring.fill(gpu, |_, _| Err::<(), _>(Error::other("mine"))), ErrorKind::Other, "mine");
    let mut rng = fastrand::Rng::with_seed(10);
    let mut filled = 0;
    let mut drawn = 0;
    while drawn < 3000 {
        let (cycles, turns) = [(0, 0), (400_000, 0), (0, 20_000)][(drawn / 50 % 3) as usize];
        if ring.pending() == 0 || (ring.pending() < 3 && rng.bool()) {
            filled += 1;
            ring.fill(gpu, |stream, image| number(&exchange, stream, &image, filled, cycles)).unwrap();
            continue;
        }
        drawn += 1;
        // SAFETY: the command buffer is recording.
        ring.draw(gpu, |commands, slot, _| unsafe {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            let write = vk::AccessFlags::SHADER_WRITE;
            let counted = vk::MemoryBarrier::default()
                .src_access_mask(write)
                .dst_access_mask(write | vk::AccessFlags::SHADER_READ);
            device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[counted], &[], &[]);
            checks[slot].fill(commands, &[drawn, turns]);
            Ok(())
        })
        .unwrap();
    }
    assert_eq!(gpu.read_buffer(&wrong).unwrap(), [0]);
    same(&gpu.read_image(&screen).unwrap(), &[3000u32; 128 * 128], "the last draw");
    (ring.pending()..3).for_each(|_| ring.fill(gpu, |_, _| Ok(())).unwrap());
    refused(ring.fill(gpu, |_, _| Ok(())), ErrorKind::OutOfTurn, "draw one first");
}

fn the_display_sees_whole_frames_in_order_and_the_last(gpu: &mut Bridge) {
    let exchange = function(gpu, FRAME, "exchange");
    let stream = gpu.stream().unwrap().fork().unwrap();
    let (mut producer, mut consumer) = latest(gpu, stream, |gpu| gpu.image(ImageDesc::rgba8(256, 64))).unwrap();
    let simulation = std::thread::spawn(move || {
        (1..=3000).for_each(|count| {
            producer.publish(|stream, image| number(&exchange, stream, &image, count, count % 7 * 100_000)).unwrap()
        });
    });
    let mut seen = vec![0];
    eventually("the producer ends", || {
        if let Some(texels) = consumer.latest(gpu).unwrap().map(|image| gpu.read_image::<u32>(image).unwrap()) {
            same(&texels, &[consumer.number() as u32; 256 * 64], "a frame");
            seen.push(consumer.number());
        }
        consumer.is_finished()
    });
    simulation.join().unwrap();
    seen.dedup();
    assert!(seen.is_sorted() && seen.len() > 3 && seen.last() == Some(&3000), "{seen:?}");
}

/// Each side in turn is held still, by a channel and not by a clock, while the other goes on.
fn neither_side_waits_for_the_other(gpu: &mut Bridge) {
    let own = gpu.stream().unwrap().clone();
    let stream = gpu.stream().unwrap().fork().unwrap();
    refused(latest(gpu, own, |gpu| gpu.buffer::<u32>(1)), ErrorKind::InvalidValue, "fork");
    let (mut producer, mut consumer) = latest(gpu, stream.clone(), |gpu| gpu.buffer::<u32>(1)).unwrap();
    assert!(consumer.latest(gpu).unwrap().is_none() && producer.is_wanted());
    for count in 1..=100 {
        producer.publish(|stream, mut word| Ok(stream.memcpy_htod(&[count], &mut word)?)).unwrap();
    }
    stream.synchronize().unwrap();
    assert!(!producer.is_wanted());

    // The stream stops at a host function, as it would at a slow kernel, with a frame queued behind it.
    unsafe extern "C" fn hold(release: *mut std::ffi::c_void) {
        // SAFETY: the pointer is the box below.
        let _ = unsafe { Box::from_raw(release.cast::<std::sync::mpsc::Receiver<()>>()) }
            .recv_timeout(std::time::Duration::from_secs(5));
    }
    let (release, held) = channel::<()>();
    // SAFETY: the function makes no CUDA call, and ends by itself.
    producer
        .publish(|stream, mut word| unsafe {
            cuglass::cudarc::driver::sys::cuLaunchHostFunc(
                stream.cu_stream(),
                Some(hold),
                Box::into_raw(Box::new(held)).cast(),
            )
            .result()?;
            Ok(stream.memset_zeros(&mut word)?)
        })
        .unwrap();
    for _ in 0..20 {
        let word = consumer.latest(gpu).unwrap().unwrap();
        assert_eq!(gpu.read_buffer(word).unwrap(), [100]);
    }
    release.send(()).expect("the display went on while the stream was held");
    drop(producer);
    eventually("the last frame is shown", || consumer.latest(gpu).is_ok() && consumer.is_finished());
    let word = consumer.latest(gpu).unwrap().unwrap();
    assert_eq!((gpu.read_buffer(word).unwrap(), consumer.number()), (vec![0], 101));
}

fn fewer_slots_pass_on_each_frame_that_is_waited_for(gpu: &mut Bridge) {
    let stream = gpu.stream().unwrap().fork().unwrap();
    let open = |gpu: &mut Bridge, count| latest_of(gpu, stream.clone(), count, |gpu| gpu.buffer::<u32>(1));
    refused(open(gpu, 1).map(drop), ErrorKind::InvalidSize, "2 to 4");
    for count in [2, 3] {
        let (mut producer, mut consumer) = open(gpu, count).unwrap();
        for number in 1..=12u32 {
            producer.publish(|stream, mut word| Ok(stream.memcpy_htod(&[number], &mut word)?)).unwrap();
            // Two of every three frames are overtaken.
            if number.is_multiple_of(3) {
                stream.synchronize().unwrap();
                let word = consumer.latest(gpu).unwrap().unwrap();
                assert_eq!(gpu.read_buffer(word).unwrap(), [number]);
            }
        }
    }
}

gpu_tests! {
    fn the_viewer_shows_arrays() {
        let folder = tempfile::tempdir().unwrap();
        let (_validation, gpu) = rig::lent();
        let stream = gpu.stream().unwrap().clone();
        let path = folder.path().join("a.png");
        let mut viewer =
            Viewer::with_bridge(gpu, ViewerOptions { size: (3, 1), out: Some(path.clone()), ..Default::default() })
                .unwrap();
        let values = stream.clone_htod(&[-50f32, f32::NAN, 150.0, 0.0, 0.2, 1.0]).unwrap();
        let style = Style { color_bar: false, ..Default::default() };
        let mut shown = |array| {
            viewer.show_array(&values, &array, &style).and_then(|()| viewer.save(&path)).unwrap();
            image::open(&path).unwrap().into_rgb8().into_raw()
        };
        assert_eq!(
            shown(ArrayDesc::hw(Element::F32, 1, 3)),
            [Colormap::Viridis.color(0), [255, 0, 255], Colormap::Viridis.color(255)].concat()
        );
        assert_eq!(shown(ArrayDesc::hwc(Element::F32, 1, 3, 3).with_strides(3, [0, 0, 1])), [0, 51, 255].repeat(3));
    }
}
