//! Failures of the graphics half, on Mesa's software drivers. The boundary sees every thread, so tests take turns.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::time::Duration;

use boundary::{Fault, Watch, fail_each_call};
use cuglass::viewer::{Style, Viewer, ViewerOptions};
use cuglass::vulkan::{Bridge, Host, OnVulkan, Options};
use cuglass::{ErrorKind, ImageDesc, Rows, bridge, gl};
use parking_lot::Mutex;
use support::device::{self, Driver, Validation};
use support::{browser, refused};

static ALONE: Mutex<()> = Mutex::new(());
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

fn options() -> Options {
    Options { timeout: Duration::from_secs(10), ..Default::default() }
}

fn attach(host: &Host) -> cuglass::Result<Bridge> {
    // SAFETY: the host owns its objects, and nothing else has the queue.
    unsafe { Bridge::without_cuda(host.clone(), options()) }
}

fn copy_about<A: OnVulkan>(gpu: &mut bridge::Bridge<A>) -> cuglass::Result<()> {
    let mut image = bridge::Image::new(gpu, ImageDesc::rgba8(3, 2))?;
    let words = gpu.buffer_from(&[7u32; 6])?;
    let region = image.view().map(|_| image.desc().region(0))?;
    gpu.copy_to_image(&words, Rows::PACKED, &mut image, region)?;
    drop(words);
    assert_eq!(gpu.read_image::<u32>(&image)?, [7; 6]);
    Ok(())
}

#[test]
fn any_call_may_fail_or_find_the_device_lost() {
    let _alone = ALONE.lock();
    let validation = Validation::default();
    let watch = Watch::start();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    fail_each_call(&watch, &mut attach(&host).unwrap(), copy_about, |gpu| gpu.wait().unwrap());
    let calls = fail_each_call(&watch, &mut (), |()| copy_about(&mut attach(&host)?), |()| ());

    let before = watch.census();
    for after in 0..calls / 2 {
        let mut gpu = attach(&host).unwrap();
        let device = host.device.clone();
        // SAFETY: one thread has the queue.
        let idle = move || unsafe { device.device_wait_idle() }.unwrap();
        let ((), struck) = watch.run(Fault::VulkanLost, after, idle, move || {
            refused((0..3).try_for_each(|_| copy_about(&mut gpu)), ErrorKind::DeviceLost, "DEVICE_LOST");
            refused(gpu.wait(), ErrorKind::DeviceLost, "DEVICE_LOST");
            refused(gpu.buffer::<u8>(1), ErrorKind::DeviceLost, "DEVICE_LOST");
        });
        assert_eq!(watch.census(), before, "{struck:?}");
    }
}

#[test]
fn a_reset_opengl_context_gives_errors_and_never_wrong_bytes() {
    let _alone = ALONE.lock();
    let context = support::gl::Context::llvmpipe();
    let watch = Watch::start();
    let reset = |after: &usize| {
        // SAFETY: the loader is the current context's.
        let mut gpu =
            unsafe { gl::Bridge::without_cuda(boundary::around(context.loader()), Default::default()) }.unwrap();
        let kept = gpu.buffer::<u32>(1).unwrap();
        let work = |gpu: &mut gl::Bridge| {
            let mut image = gpu.image(ImageDesc::rgba8(3, 2))?;
            let words = gpu.buffer_from(&[7u32; 6])?;
            gpu.write_image(&mut image, &[8u32; 6])?;
            assert_eq!([gpu.read_buffer(&words)?, gpu.read_image(&image)?], [[7; 6], [8; 6]]);
            drop((image, words));
            gpu.wait()
        };
        let (outcome, struck) = watch.run(Fault::GlLost, *after, context.idle(), || {
            work(&mut gpu).inspect_err(|_| refused(gpu.wait(), ErrorKind::DeviceLost, "has been lost"))
        });
        assert_eq!(outcome.is_err(), struck.is_some(), "{struck:?}: {outcome:?}");
        // The context answers again by now, so it is the bridge that remembers.
        struck.inspect(|_| refused(gpu.read_buffer(&kept), ErrorKind::DeviceLost, "has been lost")).is_some()
    };
    assert!((0..).take_while(reset).count() > 50);
}

/// wgpu gives its device up after most failures, so each round has a new one.
#[test]
fn any_call_under_wgpu_may_fail() {
    let _alone = ALONE.lock();
    let validation = support::wgpu::Validation;
    let watch = Watch::for_wgpu();
    let round = |(): &mut ()| {
        let (device, queue) = watch.unarmed(|| support::wgpu::open(Driver::Lavapipe, Some(&validation)));
        let work = || {
            let mut gpu = cuglass::wgpu::Bridge::without_cuda(&device, &queue, options())?;
            let (image, _texture) = gpu.image(ImageDesc::rgba8(3, 2), wgpu::TextureUsages::COPY_SRC)?;
            let _buffers = gpu.buffer::<u32>(4, wgpu::BufferUsages::VERTEX)?;
            copy_about(&mut gpu)?;
            gpu.read_image::<u32>(&image).map(|texels| assert_eq!(texels, [0; 6]))
        };
        let outcome = work();
        watch.unarmed(|| drop((queue, device)));
        outcome
    };
    fail_each_call(&watch, &mut (), round, |()| ());
}

fn served(gpu: Bridge) -> cuglass::Result<Viewer> {
    let options =
        ViewerOptions { size: (16, 16), serve: Some("127.0.0.1:0".into()), frames: None, ..Default::default() };
    Viewer::with_bridge(gpu, options)
}

#[test]
fn any_call_of_a_served_viewer_may_fail() {
    let _alone = ALONE.lock();
    let validation = Validation::default();
    let watch = Watch::start();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    let round = |(): &mut ()| {
        let mut viewer = served(watch.unarmed(|| attach(&host))?)?;
        let _client = browser::connect(viewer.link().unwrap(), CLIENT_TIMEOUT);
        let image = watch.unarmed(|| viewer.gpu().image(ImageDesc::rgba8(3, 2)))?;
        viewer.next_frame()?;
        viewer.show_field(&image, &Style::default())
    };
    assert!(fail_each_call(&watch, &mut (), round, |()| ()) > 50);
}

/// Each client asks for a size of its own and waits for a frame. It then closes, sends garbage, or just goes.
#[test]
fn clients_that_come_and_go_leave_nothing() {
    let _alone = ALONE.lock();
    let validation = Validation::default();
    let watch = Watch::start();
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    let thread_count = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let before = watch.census();
    let mut viewer = served(attach(&host).unwrap()).unwrap();
    let image = viewer.gpu().image(ImageDesc::rgba8(3, 2)).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut counts = Vec::new();
    for _ in 0..120 {
        let mut client = browser::connect(viewer.link().unwrap(), CLIENT_TIMEOUT);
        let size = format!(r#"{{"type":"size","width":{},"height":{},"scale":1}}"#, rng.u32(8..99), rng.u32(8..99));
        let ending = rng.u8(..3);
        let visit = std::thread::spawn(move || {
            client.send(size.into()).unwrap();
            while !client.read().unwrap().is_binary() {}
            match ending {
                0 => client.close(None).unwrap(),
                1 => client.send("garbage".into()).unwrap(),
                _ => {}
            }
        });
        while !visit.is_finished() {
            viewer.next_frame().unwrap();
            viewer.show(&image).unwrap();
        }
        visit.join().unwrap();
        counts.push(watch.census().values().sum::<usize>() + thread_count());
    }
    // The last client's thread and objects may still be there at any count, so the least of several is compared.
    assert!(counts[100..].iter().min() <= counts[10..30].iter().max(), "{counts:?}");
    drop((image, viewer));
    assert_eq!(watch.census_back_to(&before), before);
}
