//! Reaction-diffusion in CUDA, lit by a fragment shader.

use super::{Demo, kernels};
use crate::viewer::pipeline::{Binding, Pipeline, Raster, Target, spirv};
use crate::viewer::{Tick, Viewer};
use crate::vulkan::{Bridge, Buffer, Image, Kernel};
use crate::{Format, ImageDesc, Result};

const STEPS: usize = 20;

pub struct Reaction {
    relief: Pipeline,
    kernels: [Kernel; 3],
    cells: [Buffer<[f32; 2]>; 2],
    field: Image,
    picture: Image,
}

impl Reaction {
    pub fn new(gpu: &mut Bridge, (width, height): (u32, u32)) -> Result<Self> {
        let kernels =
            kernels(&gpu.module(include_str!("../../kernels/demos/reaction.ptx"))?, ["seed", "react", "show"])?;
        let field = gpu.image(ImageDesc::new(Format::R32Float, width, height))?;
        let picture = gpu.image(ImageDesc::new(Format::Rgba8Srgb, width, height))?;
        let len = width as usize * height as usize;
        let mut cells = [gpu.buffer(len)?, gpu.buffer(len)?];
        // SAFETY: these are the kernel's arguments and the shader's binding, and the images outlive the pipeline.
        let relief = unsafe {
            gpu.launch(|pass| pass.run(&kernels[0], field.grid(), (cells[0].overwrite(), width, height)))?;
            Pipeline::draw(
                &gpu.host().device,
                spirv!("relief"),
                &[Binding::Sampled(field.view()?)],
                Target::of(&picture, None)?,
                Raster::Fill,
            )
        };
        Ok(Self { relief: relief?, kernels, cells, field, picture })
    }
}

impl Demo for Reaction {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        let [_, react, show] = &self.kernels;
        let [cells, next] = &mut self.cells;
        let grid = self.field.grid();
        let ImageDesc { width, height, .. } = *self.field.desc();
        // SAFETY: these are the kernels' arguments, with a cell for each texel, and the command buffer is recording.
        unsafe {
            gpu.launch(|pass| {
                for _ in 0..if tick.advance { STEPS } else { 0 } {
                    pass.run(react, grid, (&mut *next, &*cells, width, height))?;
                    std::mem::swap(cells, next);
                }
                pass.run(show, grid, (self.field.overwrite(), &*cells))
            })?;
            gpu.submit(|commands| {
                self.relief.fill(commands, &[]);
                Ok(())
            })
        }
    }

    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        viewer.show(&self.picture)
    }
}
