//! Everything besides the frame, each beside the same through the drivers alone.

mod by_hand;
mod capture;
mod files;
pub mod start_up;
mod wgpu;

use std::sync::Once;
use std::time::Instant;

use cuglass::ash::vk;
use cuglass::bridge::{self, Api, Pass};
use cuglass::cudarc::driver::{DevicePtr, PushKernelArg, result};
use cuglass::vulkan::Bridge;
use cuglass::{ImageDesc, Route, Rows};
use support::plain::{self, PlainImage};
use support::threads;

use crate::routes::{PTX, Setup};
use crate::{Args, BATCHES, baselines, median, print_json};

const SIZES: [(u32, u32); 2] = [(97, 61), (3001, 1999)];
const CALLS: usize = 100;

fn microseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    drop(work());
    start.elapsed().as_secs_f64() * 1e6
}

/// Microseconds for each of many calls, with the wait for the last.
fn each_call(gpu: &mut Bridge, mut call: impl FnMut(&mut Bridge)) -> f64 {
    let batch = || {
        (0..CALLS).for_each(|_| call(gpu));
        gpu.wait().unwrap();
    };
    microseconds(batch) / CALLS as f64
}

/// Prints a case beside its floor. Each closure gives one sample, and they take turns.
fn compare(args: &Args, name: &str, size: (u32, u32), mut ours: impl FnMut() -> f64, mut floor: impl FnMut() -> f64) {
    if args.wants(name) {
        let (mut us, mut floors): (Vec<_>, Vec<_>) = (0..=BATCHES).map(|_| (ours(), floor())).skip(1).unzip();
        let us = median(&mut us);
        let floor = median(&mut floors);
        if args.json {
            print_json(name, size, us, us, 0);
            print_json(&format!("{name}-floor"), size, floor, floor, 0);
        } else {
            static HEADING: Once = Once::new();
            HEADING.call_once(|| {
                println!("\n{:<24}{:>16}{:>12}{:>12}{:>8}", "operation", "size", "µs", "floor µs", "ratio")
            });
            println!("{name:<24}{:>16}{us:>12.1}{floor:>12.1}{:>8.2}", format!("{}×{}", size.0, size.1), us / floor);
        }
    }
}

fn modules(setup: &Setup, args: &Args, gpu: &Bridge) {
    const LARGE: &str = include_str!("../../../kernels/demos/fluid.ptx");
    // No cache has seen this text.
    let fresh = |ptx: &str| format!("{ptx}\n.global .u64 unique = {};", fastrand::u64(..));
    for ptx in [PTX, LARGE] {
        let names = Vec::from_iter(gpu.module(ptx).unwrap().kernel_names().map(String::from));
        let load = |ptx: String| {
            let module = setup.stream.context().load_module(ptx.into()).unwrap();
            Vec::from_iter(names.iter().map(|name| module.load_function(name).unwrap()))
        };
        let ours = |ptx: String| microseconds(|| gpu.module(ptx).unwrap());
        let bare = |ptx| microseconds(|| load(ptx));
        let size = (ptx.len() as u32, 1);
        compare(args, "ops/module-cold", size, || ours(fresh(ptx)), || bare(fresh(ptx)));
        compare(args, "ops/module-cached", size, || ours(ptx.into()), || bare(ptx.into()));
    }
}

fn images(setup: &Setup, args: &Args, gpu: &mut Bridge, size @ (width, height): (u32, u32)) {
    let host = &setup.host;
    let stream = &setup.stream;
    let desc = ImageDesc::rgba8(width, height);
    let bare_image = || PlainImage::new(host, plain::rgba8(width, height), true, vk::ImageLayout::UNDEFINED);
    let make = |gpu: &mut Bridge, lend: bool| {
        let mut image = gpu.image(desc).unwrap();
        lend.then(|| gpu.lend(&mut image, |_, _| Ok(())).unwrap());
        drop(image);
        gpu.wait().unwrap();
    };
    compare(args, "ops/resize", size, || microseconds(|| make(gpu, false)), || microseconds(bare_image));
    let bare_import = || {
        let image = bare_image();
        drop(baselines::import(setup, &image, width, height));
    };
    compare(args, "ops/resize-lent", size, || microseconds(|| make(gpu, true)), || microseconds(bare_import));

    let texels = vec![7u32; (width * height) as usize];
    let mut image = gpu.image(desc).unwrap();
    let mut linear = stream.clone_htod(&texels).unwrap();
    let mut second = stream.clone_htod(&texels).unwrap();
    let upload = || microseconds(|| gpu.write_image(&mut image, &texels).and_then(|()| gpu.wait()).unwrap());
    compare(args, "ops/upload", size, upload, || {
        microseconds(|| stream.memcpy_htod(&texels, &mut linear).and_then(|()| stream.synchronize()))
    });
    let read = || microseconds(|| gpu.read_image::<u32>(&image).unwrap());
    compare(args, "ops/read-back", size, read, || microseconds(|| stream.clone_dtoh(&linear).unwrap()));

    let shared = gpu.buffer_from(&texels).unwrap();
    let copies = || each_call(gpu, |gpu| gpu.copy_to_image(&shared, Rows::PACKED, &mut image, desc.region(0)).unwrap());
    let mut bare =
        || (0..CALLS).try_for_each(|_| stream.memcpy_dtod(&linear, &mut second)).and_then(|()| stream.synchronize());
    compare(args, "ops/copy", size, copies, || microseconds(|| bare().unwrap()) / CALLS as f64);
}

/// Making and dropping a buffer, beside `cuMemAlloc` and `cuMemFree`.
fn buffers(setup: &Setup, args: &Args, gpu: &mut Bridge) {
    setup.stream.context().bind_to_thread().unwrap();
    // SAFETY: the context is current. With nothing else allocated, CUDA would map a new block for each small buffer.
    let kept = unsafe { result::malloc_sync(1) }.unwrap();
    for (bytes, count) in [(1 << 10, 5000), (100_000, 2000), (24_000_000, 10)] {
        let mut ours = || (0..count).try_for_each(|_| gpu.buffer::<u8>(bytes).map(drop)).and_then(|()| gpu.wait());
        // SAFETY: the context is current, and each allocation is freed once, unused.
        let bare = || (0..count).try_for_each(|_| unsafe { result::free_sync(result::malloc_sync(bytes)?) });
        let each = |us: f64| us / f64::from(count);
        let ours = || each(microseconds(|| ours().unwrap()));
        compare(args, "ops/buffer", (bytes as u32, 1), ours, || each(microseconds(|| bare().unwrap())));
    }
    // SAFETY: the allocation was never used.
    unsafe { result::free_sync(kept) }.unwrap();
}

/// Microseconds a kernel, in ten passes of 200 that each depend on the last.
fn pass<A: Api>(setup: &Setup, args: &Args, name: &str, gpu: &mut bridge::Bridge<A>) {
    let churn = gpu.module(PTX).unwrap().kernel("churn").unwrap();
    let mut values = bridge::Buffer::<f32, A>::new(gpu, 256).unwrap();
    assert_eq!(churn.module().report().route, Route::Recorded);
    let mut ours = || {
        // SAFETY: these are the kernel's arguments, with a value for each thread.
        let mut add = |pass: &mut Pass<'_, A>| unsafe { pass.run(&churn, threads(256), (&mut values, 1u32)) };
        (0..10).for_each(|_| _ = gpu.launch(|pass| (0..200).try_for_each(|_| add(pass))).unwrap());
        gpu.wait().unwrap();
    };
    let stream = &setup.stream;
    let own = setup.stream.alloc_zeros::<f32>(256).unwrap();
    let churn = stream.context().load_module(PTX.into()).unwrap().load_function("churn").unwrap();
    let address = own.device_ptr(stream).0;
    let bare = || {
        for _ in 0..2000 {
            // SAFETY: these are the kernel's arguments, with a value for each thread.
            unsafe { stream.launch_builder(&churn).arg(&address).arg(&1u32).launch(threads(256)) }.unwrap();
        }
        stream.synchronize().unwrap();
    };
    compare(args, name, (256, 1), || microseconds(&mut ours) / 2000.0, || microseconds(bare) / 2000.0);
}

/// Whether cost stays in proportion. The floor is the same job at a fraction of the size, scaled up.
fn proportion(setup: &Setup, args: &Args) {
    let sample = |work: &dyn Fn(&mut Bridge)| {
        let mut gpu = setup.attach(Some(Route::Lent));
        microseconds(|| (work(&mut gpu), gpu.wait().unwrap()))
    };
    let buffer = |len: usize| {
        sample(&|gpu| gpu.buffer::<u32>(len).and_then(|mut words| gpu.lend(&mut words, |_, _| Ok(()))).unwrap())
    };
    compare(args, "scale/buffer-6-gib", (6 << 14, 1 << 14), || buffer(6 << 28), || buffer(6 << 24) * 16.0);
    let image = |side| {
        sample(&|gpu| {
            gpu.image(ImageDesc::rgba8(side, side)).and_then(|mut image| gpu.lend(&mut image, |_, _| Ok(()))).unwrap()
        })
    };
    compare(args, "scale/image", (16384, 16384), || image(16384), || image(4096) * 16.0);
    let many = |count| {
        sample(&|gpu| {
            let mut all = Vec::from_iter((0..count).map(|_| gpu.buffer::<u32>(64).unwrap()));
            gpu.lend(Vec::from_iter(&mut all), |_, _| Ok(())).unwrap();
        })
    };
    // One sample of each is long enough.
    let [large, small] = [const { std::cell::OnceCell::new() }; 2];
    compare(
        args,
        "scale/resources",
        (10_000, 1),
        || *large.get_or_init(|| many(10_000)),
        || *small.get_or_init(|| many(1000) * 10.0),
    );
}

pub fn run(setup: &Setup, args: &Args) {
    start_up::run(args);
    let mut gpu = setup.attach(None);
    modules(setup, args, &gpu);
    for size in args.sizes(&SIZES) {
        images(setup, args, &mut gpu, size);
        by_hand::run(args, &mut gpu, size);
        files::run(setup, args, size);
    }
    buffers(setup, args, &mut gpu);
    pass(setup, args, "ops/pass-200", &mut gpu);
    capture::run(setup, args);
    wgpu::run(setup, args);
    proportion(setup, args);
}
