//! The default command: reaction-diffusion in CUDA, drawn by a Vulkan pipeline.

use std::path::PathBuf;

use cuglass::vulkan::Bridge;
use cuglass::{Format, ImageDesc};

use crate::failure::{Failure, say};
use crate::picture::{Output, Picture};
use crate::pipeline::{Binding, Pipeline, Target, spirv};
use crate::{GpuArgs, frames, parse_size};

const PTX: &str = include_str!("../../../kernels/reaction.ptx");
const STEPS_IN_A_FRAME: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The size of the grid and the picture
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = parse_size)]
    size: (u32, u32),
    /// Frames to run, of 20 steps each
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// Where to save the last frame
    #[arg(long, short, default_value = "cuglass.png")]
    out: PathBuf,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn main(args: &Args) -> Result<(), Failure> {
    let output = Output::check(&args.out)?;
    let picture = simulate(&mut args.gpu.open()?, args.size, args.frames)?;
    output.save(picture)?;
    say!("saved:  {}", args.out.display());
    Ok(())
}

fn simulate(gpu: &mut Bridge, (width, height): (u32, u32), count: u32) -> Result<Picture, Failure> {
    let module = gpu.module(PTX)?;
    let (seed, react, show) = (module.kernel("seed")?, module.kernel("react")?, module.kernel("show")?);
    let mut field = gpu.image(ImageDesc::new(Format::R32Float, width, height))?;
    let target = gpu.image(ImageDesc::new(Format::Rgba8Srgb, width, height))?;
    let len = width as usize * height as usize;
    let (mut cells, mut next) = (gpu.buffer::<[f32; 2]>(len)?, gpu.buffer::<[f32; 2]>(len)?);
    let grid = field.grid();
    let canvas = Target { view: target.view()?, format: target.desc().format.to_vulkan(), width, height };
    // SAFETY: the shader reads one sampled image, and both images outlive the pipeline.
    let relief = unsafe {
        Pipeline::draw(&gpu.host().device, spirv!("relief"), &[Binding::Sampled(field.view()?)], canvas, None)
    }?;

    // SAFETY: here and below, the arguments are those in kernels/reaction.cu, with a cell for each texel.
    gpu.launch(|pass| unsafe { pass.run(&seed, grid, (cells.overwrite(), width, height)) })?;
    frames::run(gpu, count, |gpu, _| {
        // SAFETY: as above.
        let report = gpu.launch(|pass| unsafe {
            for _ in 0..STEPS_IN_A_FRAME {
                pass.run(&react, grid, (&mut next, &cells, width, height))?;
                std::mem::swap(&mut cells, &mut next);
            }
            pass.run(&show, grid, (field.overwrite(), &cells))
        })?;
        gpu.submit(|commands| {
            // SAFETY: the command buffer is recording.
            unsafe { relief.fill(commands, &[]) };
            Ok(())
        })?;
        Ok(report)
    })?;
    Ok(Picture::download(gpu, &target, None)?)
}
