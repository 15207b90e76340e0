//! The time from a new process to its first frame.

use std::time::Instant;

use cuglass::ImageDesc;
use cuglass::ash::{self, vk};
use cuglass::cudarc::driver::CudaContext;
use cuglass::vulkan::{Bridge, Requirements};

use super::{SIZES, compare};
use crate::Args;
use crate::routes::PTX;

/// Draws a frame and reads it back.
fn first_frame() {
    let mut gpu = Bridge::headless().unwrap();
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    let mut image = gpu.image(ImageDesc::rgba8(97, 61)).unwrap();
    // SAFETY: these are the kernel's arguments.
    gpu.launch(|pass| unsafe { pass.run(&fill, image.grid(), (&mut image, 97, 61, 1)) }).unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [1; 97 * 61]);
    std::mem::forget((gpu, fill, image));
}

/// Makes a context, a module, an instance and a device that can share memory, on two threads, and draws nothing.
fn bare() {
    let cuda = std::thread::spawn(|| std::mem::forget(CudaContext::new(0).unwrap().load_module(PTX.into()).unwrap()));
    let application = vk::ApplicationInfo::default().api_version(Requirements::API_VERSION);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions = Requirements::SHARING.map(|name| name.as_ptr());
    // SAFETY: every NVIDIA device has these extensions, and nothing is destroyed.
    unsafe {
        let entry = std::mem::ManuallyDrop::new(ash::Entry::load().unwrap());
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None).unwrap();
        let is_nvidia = |device: &_| instance.get_physical_device_properties(*device).vendor_id == 0x10de;
        let device = instance.enumerate_physical_devices().unwrap().into_iter().find(is_nvidia).unwrap();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        instance.create_device(device, &info, None).unwrap();
    }
    cuda.join().unwrap();
}

/// What the new process does. It prints its time.
pub fn as_child(kind: &str) {
    let start = Instant::now();
    match kind {
        "bare" => bare(),
        "capture" | "lend" => return super::capture::as_child(kind == "capture"),
        _ => first_frame(),
    }
    print!("{}", start.elapsed().as_micros());
}

/// The microseconds that a new process reports.
pub fn time_child(kind: &str) -> f64 {
    let output = std::process::Command::new(std::env::current_exe().unwrap()).args(["--start-up", kind]).output();
    String::from_utf8(output.unwrap().stdout).unwrap().parse().unwrap()
}

pub fn run(args: &Args) {
    compare(args, "ops/start-up", SIZES[0], || time_child("cuglass"), || time_child("bare"));
}
