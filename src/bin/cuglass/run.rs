//! `cuglass run`: a user's kernel over a picture.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cuglass::viewer::{self, Viewer, ViewerOptions};
use cuglass::vulkan::{Bridge, Image, Kernel};
use cuglass::{Format, ImageDesc, ModuleOptions, Report, Sampling, Source};

use crate::failure::{Failure, say};
use crate::picture::{OutputFile, Picture};
use crate::progress::Progress;
use crate::{GpuArgs, OutputArgs, parse_size};

pub const KERNEL_HELP: &str = "\
The kernel has a thread for each pixel, and sees linear light with straight alpha:

  #include <cuglass.cuh>
  __global__ void invert(cuglass::Surface out, cuglass::Texture in, float time) {
      int2 p = cuglass::pixel();  // out.width and out.height give the size
      float4 c = in.load(p);
      out.store(p, make_float4(1 - c.x, 1 - c.y, 1 - c.z, c.w));
  }";

const MAX_KERNEL_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// CUDA C++, or a .ptx, .cubin or .fatbin file
    kernel: PathBuf,
    /// The picture that the kernel reads [default: black]
    #[arg(long, short)]
    input: Option<PathBuf>,
    /// Save the result, in the format of this extension, and open no window; NAME-%04d.png and NAME.mp4 take
    /// every frame [default with no display: out.png]
    #[arg(long, short)]
    out: Option<PathBuf>,
    /// The size of the result [default: the input's, or 1280x720]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<(u32, u32)>,
    /// The time of the first frame, in seconds
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    time: f32,
    /// Frames to run; in a file they are a sixtieth of a second apart [default: 1 in a picture, 300 in a video]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// The kernel to run, if the file has several
    #[arg(long)]
    entry: Option<String>,
    #[command(flatten)]
    outputs: OutputArgs,
    #[command(flatten)]
    gpu: GpuArgs,
}

/// A user's kernel with its two images.
struct Job {
    kernel: Kernel,
    source: Image,
    target: Image,
}

impl Job {
    fn run(&mut self, gpu: &mut Bridge, time: f32) -> cuglass::Result<Report> {
        let grid = self.target.grid();
        let source = self.source.texture(Sampling::LINEAR);
        // SAFETY: running the user's kernel is what the user asked for. It is given the documented arguments.
        gpu.launch(|pass| unsafe { pass.run(&self.kernel, grid, (&mut self.target, source, time)) })
    }
}

pub fn main(args: &Args) -> Result<(), Failure> {
    let is_served = args.outputs.viewer_options().serve.is_some();
    let out = args.out.clone().or_else(|| (!viewer::has_display() && !is_served).then(|| "out.png".into()));
    let is_watched = args.outputs.serve.is_some() || args.outputs.window;
    let (sequence, still): (Option<PathBuf>, _) = match out {
        Some(out) if viewer::is_sequence(&out) || is_watched => (viewer::check_out(&out).map(|()| Some(out))?, None),
        out => (None, out.map(|out| OutputFile::check(&out).map(|output| (out, output))).transpose()?),
    };
    let code = read_kernel(&args.kernel).map_err(|cause| Failure::file("read", &args.kernel, cause))?;
    // Opening the GPU and decoding a photograph each take a good part of a second.
    let (input, gpu) = std::thread::scope(|scope| {
        let gpu = scope.spawn(|| -> Result<_, Failure> {
            let gpu = args.gpu.open_with(Bridge::headless_with)?;
            Ok((load(&gpu, args, &code)?, gpu))
        });
        (args.input.as_deref().map(Picture::read).transpose(), gpu.join())
    });
    let input = input?;
    let (kernel, mut gpu) = gpu.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;

    let (width, height) = args.size.or(input.as_ref().map(Picture::size)).unwrap_or((1280, 720));
    let input = input.unwrap_or_else(Picture::black);
    let deep = still.as_ref().is_some_and(|(_, output)| output.keeps_more_than_8_bits(&input));
    let target =
        gpu.image(ImageDesc::new(if deep { Format::Rgba32Float } else { Format::Rgba8Srgb }, width, height))?;
    let mut job = Job { kernel, source: input.upload(&mut gpu)?, target };
    let Some((path, output)) = still else { return watch(gpu, job, args, sequence, code) };

    let frames = args.frames.unwrap_or(1);
    let mut progress = Progress::new(Some(frames));
    let mut report = gpu.report()?;
    for index in 0..frames {
        report = job.run(&mut gpu, args.time + (index as f64 / args.outputs.fps.unwrap_or(60.0)) as f32)?;
        progress.count(&mut gpu)?;
    }
    progress.report(&gpu, report)?;
    output.save(Picture::download(&mut gpu, &job.target, input.profile)?)?;
    say!("saved:  {}", path.display());
    if args.out.is_none() {
        say!("There is no display. To watch in a browser, add --serve.");
    }
    Ok(())
}

/// Shows every frame. In a window or a browser, the kernel is loaded again whenever its file changes.
fn watch(gpu: Bridge, mut job: Job, args: &Args, out: Option<PathBuf>, mut code: Vec<u8>) -> Result<(), Failure> {
    let ImageDesc { width, height, .. } = *job.target.desc();
    let shrink = if out.is_some() { 1.0 } else { (width as f32 / 1600.0).max(height as f32 / 900.0).max(1.0) };
    let size = [width, height].map(|side| ((side as f32 / shrink) as u32).max(1)).into();
    let options = ViewerOptions {
        title: args.kernel.display().to_string(),
        size,
        out,
        frames: args.frames,
        ..args.outputs.viewer_options()
    };
    let mut viewer = Viewer::with_bridge(gpu, options)?;
    let mut looked = Instant::now();
    Progress::of_viewer(&mut viewer, |viewer, tick| {
        let due = viewer.is_live() && looked.elapsed() > Duration::from_millis(200);
        if due {
            looked = Instant::now();
        }
        // While an editor saves, the file may be missing for a moment.
        if due && let Some(changed) = read_kernel(&args.kernel).ok().filter(|now| *now != code) {
            code = changed;
            let reloaded = load(viewer.gpu(), args, &code).and_then(|kernel| {
                let last_good = std::mem::replace(&mut job.kernel, kernel);
                Ok(job.run(viewer.gpu(), args.time + tick.time).inspect_err(|_| job.kernel = last_good)?)
            });
            let log = reloaded.err().map(|failure| failure.parts().1);
            eprintln!("{}", log.as_deref().unwrap_or("reloaded"));
            viewer.set_message(log);
        } else if tick.advance {
            job.run(viewer.gpu(), args.time + tick.time)?;
        }
        Ok(viewer.show(&job.target)?)
    })
}

fn read_kernel(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut code = Vec::new();
    std::fs::File::open(path)?.take(MAX_KERNEL_BYTES + 1).read_to_end(&mut code)?;
    match code.len() as u64 {
        0..=MAX_KERNEL_BYTES => Ok(code),
        _ => Err(std::io::Error::other(format!("a kernel file may have at most {} MiB", MAX_KERNEL_BYTES >> 20))),
    }
}

fn load(gpu: &Bridge, args: &Args, code: &[u8]) -> Result<Kernel, Failure> {
    let name = args.kernel.display().to_string();
    let options = ModuleOptions { name: name.clone(), ..Default::default() };
    let module = match args.kernel.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("ptx" | "cubin" | "fatbin") => gpu.module_with(code, &options)?,
        _ => {
            let folder = args.kernel.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            gpu.compile(&Source::from_bytes(&name, code).option(format!("-I{}", folder.display())))?
        }
    };
    let names: Vec<_> = module.kernel_names().collect();
    match (&args.entry, &names[..]) {
        (Some(entry), _) => Ok(module.kernel(entry)?),
        (None, [only]) => Ok(module.kernel(only)?),
        (None, _) => Err(Failure::Input(format!(
            "{name} has several kernels\nhelp: choose one with --entry: {}",
            module.readable_names().join(", ")
        ))),
    }
}
