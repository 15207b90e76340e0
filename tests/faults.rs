//! Failures of the Vulkan half, on Mesa's software driver. The boundary sees every thread, so this is one test.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[allow(dead_code, reason = "the NVIDIA lane uses the rest")]
#[path = "support/boundary.rs"]
mod boundary;
mod support;

use boundary::{Fault, Watch, fail_each_call};
use cuglass::vulkan::{Bridge, Host, Options};
use cuglass::{ErrorKind, ImageDesc, Rows};
use support::device::{self, Driver, Validation};
use support::refused;

fn attach(host: &Host) -> cuglass::Result<Bridge> {
    // SAFETY: the host owns its objects, and nothing else has the queue.
    unsafe {
        Bridge::without_cuda(
            host.clone(),
            Options { timeout: std::time::Duration::from_secs(10), ..Default::default() },
        )
    }
}

fn copy_about(gpu: &mut Bridge) -> cuglass::Result<()> {
    let (mut image, words) = (gpu.image(ImageDesc::rgba8(3, 2))?, gpu.buffer_from(&[7u32; 6])?);
    let region = image.view().map(|_| image.desc().region(0))?;
    gpu.copy_to_image(&words, Rows::PACKED, &mut image, region)?;
    drop(words);
    assert_eq!(gpu.read_image::<u32>(&image)?, [7; 6]);
    Ok(())
}

#[test]
fn any_call_may_fail_or_find_the_device_lost() {
    let (validation, watch) = (Validation::default(), Watch::start());
    let host = device::open(Driver::Lavapipe, Some(&validation), |all| all);
    fail_each_call(&watch, &mut attach(&host).unwrap(), copy_about, |gpu| gpu.wait().unwrap());
    let calls = fail_each_call(&watch, &mut (), |()| copy_about(&mut attach(&host)?), |()| ());

    let before = watch.census();
    for after in 0..calls / 2 {
        let (mut gpu, device) = (attach(&host).unwrap(), host.device.clone());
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
