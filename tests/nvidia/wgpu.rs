//! Numbered frames in both directions through wgpu, with each side slowed in turn.

use std::sync::atomic::{AtomicBool, Ordering};

use cuglass::frames::{Ring, latest};
use cuglass::vulkan::LaunchExtension;
use cuglass::wgpu::{Bridge, Options};
use cuglass::{ImageDesc, Route};
use support::device::{self, Driver};
use support::display::eventually;
use support::threads;
use support::wgpu::{Checker, Validation, clear, open, read};
use wgpu::{BufferUsages, TextureUsages};

use crate::frames::number;
use crate::lending::function;
use crate::rig::{self, BASIC, FRAME, LATE, kernel, launch};

fn bridge(driver: Driver, route: Route) -> (Validation, Bridge) {
    let (device, queue) = open(driver, Some(&Validation));
    let options = Options { allow_staged: true, ..rig::options((route == Route::Lent).then_some(route)) };
    let gpu = Bridge::attach_with(&device, &queue, device::stream(), options).unwrap();
    assert_eq!(gpu.report().unwrap().route, route);
    (Validation, gpu)
}

/// Another thread submits all the while, and may take any semaphore that the bridge adds.
fn race(driver: Driver, route: Route, frames: u32) {
    let (_validation, mut gpu) = bridge(driver, route);
    let device = gpu.device().clone();
    let queue = gpu.queue().clone();
    let exchange = kernel(&gpu, FRAME, "exchange");
    let (mut to_wgpu, shown) = gpu.image(ImageDesc::rgba8(256, 256), TextureUsages::empty()).unwrap();
    let (mut to_cuda, cleared) = gpu.image(ImageDesc::rgba8(256, 256), TextureUsages::RENDER_ATTACHMENT).unwrap();
    let (mut wrong, wrong_in_cuda) = gpu.buffer::<u32>(1, BufferUsages::COPY_SRC).unwrap();
    let checker = Checker::new(&device, &shown);
    let cleared = cleared.create_view(&Default::default());
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..frames).take_while(|_| !done.load(Ordering::Relaxed)) {
                queue.submit([]);
                std::thread::sleep(std::time::Duration::from_micros(500));
            }
        });
        for number in 0..frames {
            let slow = if driver == Driver::Lavapipe { 20 } else { 2000 };
            let (cycles, turns) = [(0u32, 0), (400_000, 0), (0, slow)][(number / 50 % 3) as usize];
            let grid = to_wgpu.grid();
            let args = (to_wgpu.overwrite(), &mut to_cuda, &mut wrong, number, cycles);
            let mut commands = Vec::new();
            if route == Route::Recorded && number % 2 == 1 {
                // SAFETY: these are the kernel's arguments, and the commands are submitted below.
                commands = unsafe { gpu.record(|pass| pass.run(&exchange, grid, args)) }.unwrap();
            } else {
                assert_eq!(launch!(gpu, exchange, grid, args).unwrap().route, route);
            }
            let mut encoder = device.create_command_encoder(&Default::default());
            checker.draw(&mut encoder, number, turns);
            drop(clear(&mut encoder, &cleared, Some(number + 1)));
            queue.submit(commands.into_iter().chain([encoder.finish()]));
            // The bridge limits its own submissions, and not those of `record`.
            if number % 25 == 0 {
                gpu.wait().unwrap();
            }
        }
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!([&checker.wrong, &wrong_in_cuda].map(|count| read(&device, &queue, count)[0]), [0, 0]);
}

/// CUDA numbers each slot late, or the draw reads it slowly, by turns.
fn a_ring_draws_every_frame_whole(route: Route) {
    let (_validation, mut gpu) = rig::on_wgpu(Some(route));
    let exchange = function(&gpu, FRAME, "exchange");
    let usage = TextureUsages::RENDER_ATTACHMENT;
    let mut ring = Ring::new(&mut gpu, 3, |gpu| gpu.image(ImageDesc::rgba8(256, 256), usage)).unwrap();
    let checkers = Vec::from_iter(ring.slots().iter().map(|(_, texture)| Checker::new(gpu.device(), texture)));
    let mut rng = fastrand::Rng::with_seed(10);
    let mut filled = 0;
    let mut drawn = 0;
    while drawn < 600 {
        let (cycles, turns) = [(0, 0), (400_000, 0), (0, 2000)][(drawn / 50 % 3) as usize];
        if ring.pending() == 0 || (ring.pending() < 3 && rng.bool()) {
            filled += 1;
            ring.fill(&mut gpu, |stream, image| number(&exchange, stream, &image, filled, cycles)).unwrap();
            continue;
        }
        drawn += 1;
        let submitted = ring.draw(&mut gpu, |encoder, slot, (_, texture)| {
            checkers[slot].draw(encoder, drawn, turns);
            // This leaves the texture in another layout, from which the bridge must bring it back.
            drop(clear(encoder, &texture.create_view(&Default::default()), Some(0)));
            Ok(())
        });
        submitted.unwrap();
    }
    for checker in checkers {
        assert_eq!(read(gpu.device(), gpu.queue(), &checker.wrong), [0]);
    }
}

gpu_tests! {
    fn a_ring_draws_every_frame_whole_lent() {
        a_ring_draws_every_frame_whole(Route::Lent);
    }

    fn a_ring_draws_every_frame_whole_staged() {
        a_ring_draws_every_frame_whole(Route::Staged);
    }

    fn wgpu_draws_the_latest_frame_whole() {
        let (_validation, mut gpu) = rig::wgpu_recorded();
        let exchange = function(&gpu, FRAME, "exchange");
        let make = |gpu: &mut Bridge| gpu.image(ImageDesc::rgba8(256, 256), TextureUsages::COPY_SRC);
        let (mut producer, mut consumer) = latest(&mut gpu, device::stream(), make).unwrap();
        let simulation = std::thread::spawn(move || {
            for count in 1..=1000 {
                producer
                    .publish(|stream, image| number(&exchange, stream, &image, count, count % 7 * 100_000))
                    .unwrap();
            }
        });
        eventually("the producer ends", || {
            if consumer.latest(&mut gpu).unwrap().is_some() {
                let checker = Checker::new(gpu.device(), &consumer.shown().unwrap().1);
                let mut encoder = gpu.device().create_command_encoder(&Default::default());
                checker.draw(&mut encoder, consumer.number() as u32, 200);
                gpu.queue().submit([encoder.finish()]);
                assert_eq!(read(gpu.device(), gpu.queue(), &checker.wrong), [0]);
            }
            consumer.is_finished()
        });
        simulation.join().unwrap();
        assert_eq!(consumer.number(), 1000);
    }

    fn ten_thousand_frames_recorded() {
        race(Driver::Nvidia, Route::Recorded, 10_000);
    }

    fn ten_thousand_frames_lent() {
        race(Driver::Nvidia, Route::Lent, 10_000);
    }

    fn a_thousand_frames_staged_to_lavapipe() {
        race(Driver::Lavapipe, Route::Staged, 1000);
    }

    /// Here no barrier of the bridge's stands between a kernel and the next, or between a kernel and a draw.
    fn submissions_alone_order_what_wgpu_cannot_write() {
        let (_validation, mut gpu) = rig::wgpu_recorded();
        let fill = kernel(&gpu, FRAME, "fill");
        let scale_add = kernel(&gpu, BASIC, "scale_add");
        let (mut image, texture) = gpu.image(ImageDesc::rgba8(1024, 1024), TextureUsages::empty()).unwrap();
        let [mut sums, ones] = [0u32, 1].map(|value| gpu.buffer_from(&vec![value; 1 << 20]).unwrap());
        let checker = Checker::new(gpu.device(), &texture);
        for number in 0..2000u32 {
            for _ in 0..2 {
                launch!(gpu, scale_add, sums.grid(), (&mut sums, &ones, 1u32)).unwrap();
            }
            launch!(gpu, fill, image.grid(), (image.overwrite(), 1024, 1024, number)).unwrap();
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            checker.draw(&mut encoder, number, number % 2 * 200);
            gpu.queue().submit([encoder.finish()]);
            if number % 25 == 0 {
                gpu.wait().unwrap();
            }
        }
        assert!(gpu.read_buffer(&sums).unwrap().iter().all(|&sum| sum == 4000));
        assert_eq!(read(gpu.device(), gpu.queue(), &checker.wrong), [0]);
    }

    fn launches_with_no_wait_do_not_grow_the_host() {
        let resident_mib = || {
            let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
            statm.split(' ').nth(1).unwrap().parse::<i64>().unwrap() / 256
        };
        for route in [Route::Recorded, Route::Lent] {
            let mut gpu = Bridge::headless_with(rig::options(Some(route))).unwrap();
            let late_add = kernel(&gpu, LATE, "late_add");
            let [mut sum, zero] = [(); 2].map(|()| gpu.buffer_from(&[0u32]).unwrap());
            let before = resident_mib();
            for number in 1..=10_000u32 {
                launch!(gpu, late_add, threads(1), (&mut sum, &zero, number, 200_000i64)).unwrap();
            }
            let growth = resident_mib() - before;
            assert!(growth < 100, "{route}: {growth} MiB");
            assert_eq!(gpu.read_buffer(&sum).unwrap(), [10_000]);
        }
    }

    fn a_bridge_pinned_to_lending_leaves_recording_off() {
        let has_nvx =
            |route| Bridge::headless_with(rig::options(route)).unwrap().host().enabled.has(LaunchExtension::Nvx.name());
        assert_eq!([None, Some(Route::Lent)].map(has_nvx), [true, false]);
    }

    /// Its texels are a race, but the layer must find nothing wrong.
    fn a_shared_texture_may_be_submitted_while_it_is_lent() {
        let (_validation, mut gpu) = rig::wgpu_lent();
        let device = gpu.device().clone();
        let queue = gpu.queue().clone();
        let (mut image, texture) = gpu.image(ImageDesc::rgba8(8, 8), TextureUsages::RENDER_ATTACHMENT).unwrap();
        let checker = Checker::new(&device, &texture);
        let view = texture.create_view(&Default::default());
        for number in 1..4 {
            let lent = gpu.lend(&mut image, |_, _| {
                let mut encoder = device.create_command_encoder(&Default::default());
                checker.draw(&mut encoder, 0, 0);
                drop(clear(&mut encoder, &view, Some(number)));
                queue.submit([encoder.finish()]);
                Ok(())
            });
            lent.unwrap();
            assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [number; 64]);
        }
    }

    fn headless_bridges_come_and_go_on_several_threads() {
        let (done, results) = std::sync::mpsc::channel();
        let count = || {
            let mut gpu = Bridge::headless().unwrap();
            let tally = kernel(&gpu, BASIC, "tally");
            let mut out = gpu.buffer_from(&[0u32]).unwrap();
            launch!(gpu, tally, threads(1), (&mut out,)).unwrap();
            gpu.read_buffer(&out).unwrap()[0]
        };
        for done in [(); 3].map(|()| done.clone()) {
            std::thread::spawn(move || (0..4).try_for_each(|_| done.send(count())));
        }
        for _ in 0..12 {
            assert_eq!(results.recv_timeout(std::time::Duration::from_secs(20)), Ok(1));
        }
    }

    fn launch_and_lend_follow_the_queues_writes() {
        let mut gpu = Bridge::headless().unwrap();
        let scale_add = kernel(&gpu, BASIC, "scale_add");
        let ones = gpu.buffer_from(&[1u32]).unwrap();
        let (mut words, buffer) = gpu.buffer::<u32>(2, BufferUsages::COPY_SRC | BufferUsages::COPY_DST).unwrap();
        gpu.queue().write_buffer(&buffer, 0, &[5, 0, 0, 0]);
        assert_eq!(launch!(gpu, scale_add, words.grid(), (&mut words, &ones, 2u32)).unwrap().route, Route::Recorded);
        gpu.queue().write_buffer(&buffer, 4, &[7, 0, 0, 0]);
        assert_eq!(gpu.lend(&mut words, |stream, words| Ok(stream.clone_dtoh(&words)?)).unwrap(), [11, 7]);
        gpu.lend(&mut words, |stream, mut words| Ok(stream.memcpy_htod(&[3, 4], &mut words)?)).unwrap();
        assert_eq!(read(gpu.device(), gpu.queue(), &buffer), [3, 4]);
    }
}
