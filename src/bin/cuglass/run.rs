//! `cuglass run`: a user's kernel over a picture.

use std::io::Read;
use std::path::{Path, PathBuf};

use cuglass::vulkan::{Bridge, Kernel};
use cuglass::{Format, ImageDesc, ModuleOptions, Sampling, Source};

use crate::failure::{Failure, say};
use crate::picture::{Output, Picture};
use crate::{GpuArgs, frames, parse_size};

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
    /// Where to save the result; its extension chooses the format
    #[arg(long, short, default_value = "out.png")]
    out: PathBuf,
    /// The size of the result [default: the input's, or 1280x720]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<(u32, u32)>,
    /// The time of the first frame, in seconds
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    time: f32,
    /// Frames to run, a sixtieth of a second apart; the last is saved
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// The kernel to run, if the file has several
    #[arg(long)]
    entry: Option<String>,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn main(args: &Args) -> Result<(), Failure> {
    let output = Output::check(&args.out)?;
    let code = read_kernel(&args.kernel).map_err(|cause| Failure::file("read", &args.kernel, cause))?;
    // Opening the GPU and decoding a photograph each take a good part of a second.
    let (input, gpu) = std::thread::scope(|scope| {
        let gpu = scope.spawn(|| -> Result<_, Failure> {
            let gpu = args.gpu.open()?;
            Ok((load(&gpu, args, &code)?, gpu))
        });
        (args.input.as_deref().map(Picture::read).transpose(), gpu.join())
    });
    let input = input?;
    let (kernel, mut gpu) = gpu.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;

    let (width, height) = args.size.or(input.as_ref().map(Picture::size)).unwrap_or((1280, 720));
    let input = input.unwrap_or_else(Picture::black);
    let source = input.upload(&mut gpu)?;
    let format = if output.keeps_more_than_8_bits(&input) { Format::Rgba32Float } else { Format::Rgba8Srgb };
    let mut target = gpu.image(ImageDesc::new(format, width, height))?;
    let grid = target.grid();
    frames::run(&mut gpu, args.frames, |gpu, index| {
        let time = args.time + index as f32 / 60.0;
        // SAFETY: running the user's kernel is what the user asked for. It is given the documented arguments.
        gpu.launch(|pass| unsafe { pass.run(&kernel, grid, (&mut target, source.texture(Sampling::LINEAR), time)) })
    })?;
    output.save(Picture::download(&mut gpu, &target, input.profile)?)?;
    say!("saved:  {}", args.out.display());
    Ok(())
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
    let text = || encoding_rs::UTF_8.decode(code).0;
    let module = match args.kernel.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("cubin" | "fatbin") => gpu.module_with(code, &options)?,
        Some("ptx") => gpu.module_with(&*text(), &options)?,
        _ => {
            let folder = args.kernel.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            gpu.compile(&Source::new(&name, text()).option(format!("-I{}", folder.display())))?
        }
    };
    let names: Vec<_> = module.kernel_names().collect();
    match (&args.entry, &names[..]) {
        (Some(entry), _) => Ok(module.kernel(entry)?),
        (None, [only]) => Ok(module.kernel(only)?),
        (None, _) => Err(Failure::Input(format!(
            "{name} has several kernels\nhelp: choose one with --entry: {}",
            names.join(", ")
        ))),
    }
}
