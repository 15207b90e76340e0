//! `cuglass doctor`: what this machine has, and which routes work on it.

use cuglass::ash::vk;
use cuglass::bridge::{self, Api, Image};
use cuglass::vulkan::{self, Bridge, Options};
use cuglass::{Error, ErrorKind, Format, ImageDesc, Route, cuda};

use crate::failure::{Failure, say};

const PTX: &str = include_str!("../../../kernels/demos/reaction.ptx");

fn line(label: &str, finding: cuglass::Result<String>) {
    let text = finding.unwrap_or_else(|error| format!("FAILED: {error}"));
    say!("{label:<10}{}", text.replace('\n', "\n          "));
}

fn hex(uuid: &[u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(*uuid))
}

fn list<T>(devices: &cuglass::Result<Vec<T>>, describe: impl Fn(&T) -> String) -> cuglass::Result<String> {
    let lines: Vec<_> = devices.as_ref().map_err(Clone::clone)?.iter().map(describe).collect();
    Ok(if lines.is_empty() { "no device".into() } else { lines.join("\n") })
}

/// Has a kernel turn a buffer into an image, and checks the image through the bridge's graphics API.
fn try_kernel<A: Api>(gpu: &mut bridge::Bridge<A>) -> cuglass::Result<()> {
    let show = gpu.module(PTX)?.kernel("show")?;
    let expected: Vec<f32> = (0..67 * 41).map(|i| i as f32).collect();
    let cells = gpu.buffer_from(&expected.iter().map(|&v| [0.0, v]).collect::<Vec<_>>())?;
    let mut image = Image::new(gpu, ImageDesc::new(Format::R32Float, 67, 41))?;
    // SAFETY: these are the arguments of `show`, with a cell for each texel.
    gpu.launch(|pass| unsafe { pass.run(&show, image.grid(), (&mut image, &cells)) })?;
    if gpu.read_image::<f32>(&image)? != expected {
        let remedy = "update the driver, or pin another route";
        return Err(Error::new(ErrorKind::Driver, "the kernel ran, but its image is wrong", remedy));
    }
    Ok(())
}

fn try_gl() -> cuglass::Result<String> {
    if cfg!(windows) {
        return Ok("not tried, since on Windows a context needs a window".into());
    }
    let mut gpu = cuglass::gl::Bridge::headless()?;
    try_kernel(&mut gpu)?;
    Ok(format!("works through EGL, with Sharing::{:?}, on {}", gpu.sharing()?, gpu.renderer()))
}

fn try_route(route: Route) -> cuglass::Result<String> {
    let mut gpu = Bridge::headless_with(Options { route: Some(route), ..Default::default() })?;
    try_kernel(&mut gpu)?;
    Ok(match gpu.launch_extension() {
        Some(extension) => format!("works, through {}", extension.name().to_string_lossy()),
        None => format!("works, drawing on {}", gpu.vulkan_device().name),
    })
}

pub fn main() -> Result<(), Failure> {
    let version = |(major, minor)| format!("{major}.{minor}");
    let in_cuda = cuda::devices();
    let in_vulkan = vulkan::devices();
    let cuda_devices = list(&in_cuda, |device| {
        format!("{}: {}, sm_{}, UUID {}", device.ordinal, device.name, device.architecture, hex(&device.uuid))
    });
    line(
        "CUDA",
        cuda_devices.and_then(|devices| Ok(format!("driver for CUDA {}\n{devices}", version(cuda::driver_version()?)))),
    );
    line("NVRTC", cuglass::compiler_version().map(version));
    line(
        "Vulkan",
        list(&in_vulkan, |device| {
            let api = version((vk::api_version_major(device.api_version), vk::api_version_minor(device.api_version)));
            let extensions: Vec<_> = device.extensions.iter().map(|name| name.to_string_lossy()).collect();
            let name = &device.name;
            let kind = device.kind;
            let driver = &device.driver;
            let uuid = hex(&device.uuid);
            format!("{name}, {kind:?}, UUID {uuid}\n  Vulkan {api}, {driver}\n  {}", extensions.join(" "))
        }),
    );
    let (Ok(in_cuda), Ok(in_vulkan)) = (in_cuda, in_vulkan) else {
        return Err(Failure::Machine("no route works without both CUDA and Vulkan".into()));
    };
    let pairing = vulkan::pair(&in_cuda, &in_vulkan);
    line("pairing", pairing.map(|(cuda, vulkan)| format!("CUDA device {cuda} is Vulkan's {}", in_vulkan[vulkan].name)));

    let mut working = 0;
    for route in [Route::Recorded, Route::Lent, Route::Staged] {
        line(&route.to_string(), try_route(route).inspect(|_| working += 1));
    }
    line("OpenGL", try_gl());
    if working == 0 { Err(Failure::Machine("no route works".into())) } else { Ok(()) }
}
