//! `cuglass demo`.

use std::path::PathBuf;

use cuglass::demos::{self, Name, Size, own_device};
use cuglass::viewer::{Viewer, ViewerOptions};

use crate::failure::Failure;
use crate::progress::Progress;
use crate::{GpuArgs, OutputArgs, parse_size};

#[derive(clap::Args)]
pub struct Args {
    /// The size of the window or picture
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = parse_size)]
    size: (u32, u32),
    /// Multiplies the number of cells, bodies or pixels that are computed
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    scale: f32,
    /// Stop after this many frames [default: never in a window or a browser, 300 in a file]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Draw to NAME.png, NAME-%04d.png or NAME.mp4 and open no window [default with no display: cuglass.png]
    #[arg(long, short)]
    out: Option<PathBuf>,
    #[command(flatten)]
    outputs: OutputArgs,
    #[command(flatten)]
    gpu: GpuArgs,
}

fn parse_scale(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|scale| (0.001..=32.0).contains(scale)).ok_or("expected a number from 0.001 to 32")
}

pub fn main(name: Name, args: &Args) -> Result<(), Failure> {
    let defaults = args.outputs.viewer_options();
    let out = args.out.clone().or(defaults.out.clone());
    let frames = args.frames.or(defaults.frames);
    out.as_deref().map(cuglass::viewer::check_out).transpose()?;
    let gpu = args.gpu.open_with(if name == Name::Postprocess {
        own_device::attach
    } else {
        cuglass::vulkan::Bridge::headless_with
    })?;
    let title = format!("cuglass: {name:?}").to_lowercase();
    let mut viewer = Viewer::with_bridge(gpu, ViewerOptions { title, size: args.size, out, frames, ..defaults })?;
    let mut demo =
        demos::start(name, viewer.gpu(), Size { width: args.size.0, height: args.size.1, scale: args.scale })?;
    viewer.set_camera(demo.camera());
    Progress::of_viewer(&mut viewer, |viewer, tick| {
        demo.step(viewer.gpu(), &tick)?;
        Ok(demo.show(viewer)?)
    })
}
