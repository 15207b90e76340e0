//! What a live display costs a simulation that saturates its stream.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cuglass::cudarc::driver::PushKernelArg;
use cuglass::frames::latest;
use cuglass::viewer::{Viewer, ViewerOptions};
use cuglass::{ImageDesc, LaunchConfig};

use crate::routes::{PTX, Setup, fill_lent};
use crate::{Args, BATCHES, median, print_json};

const STEP_US: f64 = 35.0;
const STEPS_IN_A_BATCH: u32 = 10_000;
const SIZE: (u32, u32) = (1920, 1080);

/// Prints the two cases, and says whether the display ended on the last frame.
pub fn run(setup: &Setup, args: &Args) -> bool {
    if !args.wants("viewer/alone") && !args.wants("viewer/watched") {
        return true;
    }
    let folder = tempfile::tempdir().unwrap();
    let options = ViewerOptions {
        size: SIZE,
        out: Some(folder.path().join("last.png")),
        frames: Some(u64::MAX),
        ..Default::default()
    };
    let mut viewer = Viewer::with_bridge(setup.attach(None), options).unwrap();
    let stream = setup.stream.fork().unwrap();
    let (mut producer, mut consumer) =
        latest(viewer.gpu(), stream.clone(), |gpu| gpu.image(ImageDesc::rgba8(SIZE.0, SIZE.1))).unwrap();
    let fill = setup.fill();
    let churn = stream.context().load_module(PTX.into()).unwrap().load_function("churn").unwrap();
    let watching = &AtomicBool::new(false);

    let simulate = move || {
        let grid = LaunchConfig { grid_dim: (1024, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        let values = stream.alloc_zeros::<f32>(1 << 18).unwrap();
        // A bare address keeps cudarc from adding events to each step.
        let address = cuglass::cudarc::driver::DevicePtr::device_ptr(&values, &stream).0;
        let mut published = 0;
        let mut batch = |steps: u32, turns: u32, watched: bool| {
            watching.store(watched, Ordering::Relaxed);
            let start = Instant::now();
            for _ in 0..steps {
                // SAFETY: these are the kernel's arguments, with a value for each thread.
                unsafe { stream.launch_builder(&churn).arg(&address).arg(&turns).launch(grid) }.unwrap();
                if watched && producer.is_wanted() {
                    published += 1;
                    producer.publish(|stream, image| fill_lent(&fill, stream, image, published)).unwrap();
                }
            }
            stream.synchronize().unwrap();
            start.elapsed().as_secs_f64() * 1e6 / f64::from(steps)
        };
        let turns = (0..4).fold(3000, |turns, _| (f64::from(turns) * STEP_US / batch(500, turns, false)) as u32);
        batch(2000, turns, true);
        let times: (Vec<_>, Vec<_>) =
            (0..BATCHES).map(|_| (batch(STEPS_IN_A_BATCH, turns, false), batch(STEPS_IN_A_BATCH, turns, true))).unzip();
        (times, published)
    };
    let (((mut alone, mut watched), published), draws, wrong) = std::thread::scope(|scope| {
        let simulation = scope.spawn(simulate);
        let mut draws = 0u32;
        let mut next = Instant::now();
        while !consumer.is_finished() {
            next = (next + Duration::from_secs(1) / 60).max(Instant::now());
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
            if watching.load(Ordering::Relaxed) || simulation.is_finished() {
                viewer.next_frame().unwrap();
                consumer.latest(viewer.gpu()).unwrap().inspect(|image| viewer.show(image).unwrap());
                draws += 1;
            }
        }
        let results = simulation.join().unwrap();
        let last = consumer.latest(viewer.gpu()).unwrap().unwrap();
        let wrong = viewer.gpu().read_image::<u32>(last).unwrap().iter().filter(|&&texel| texel != results.1).count();
        (results, draws, wrong as u32)
    });
    let alone = median(&mut alone);
    let watched = median(&mut watched);
    if args.json {
        [("viewer/alone", alone), ("viewer/watched", watched)]
            .into_iter()
            .for_each(|(name, us)| print_json(name, SIZE, us, us, wrong));
    } else {
        println!("\nviewer/alone   {alone:.2} µs a step");
        println!(
            "viewer/watched {watched:.2} µs a step: {:.1}% of the rate; {published} frames published in {draws} \
             draws; {wrong} wrong",
            100.0 * alone / watched
        );
    }
    wrong == 0
}
