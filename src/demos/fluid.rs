//! Incompressible flow with dye. A step is one pass of some twenty-five kernels.

use bytemuck::{Pod, Zeroable};

use super::{Demo, kernels};
use crate::viewer::{Tick, Viewer};
use crate::vulkan::{Bridge, Buffer, Image, Kernel, Pass};
use crate::{Format, ImageDesc, LaunchConfig, Result, Sampling};

/// The cells along a side that one block of `relax` finishes.
const TILE: u32 = 24;
const FROM_GUESS: u32 = 1;
const FROM_COARSE: u32 = 2;
const COLOURS: [[f32; 3]; 5] =
    [[1.0, 0.06, 0.12], [1.0, 0.55, 0.03], [0.02, 0.8, 0.55], [0.03, 0.3, 1.0], [0.6, 0.08, 1.0]];

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Jet {
    at: [f32; 2],
    velocity: [f32; 2],
    colour: [f32; 3],
    radius: f32,
}

/// One grid of the pressure solver.
struct Level {
    size: [u32; 2],
    pressure: Buffer<f32>,
    rough: Buffer<f32>,
    source: Buffer<f32>,
}

pub struct Fluid {
    kernels: [Kernel; 7],
    pub flow: Image,
    /// The flow before it is made incompressible.
    pub stirred: Image,
    curl: Image,
    dye: [Image; 2],
    levels: Vec<Level>,
    steps: u32,
    pointer: Option<[f32; 2]>,
}

impl Fluid {
    pub fn new(gpu: &mut Bridge, (width, height): (u32, u32)) -> Result<Self> {
        let module = gpu.module(include_str!("../../kernels/demos/fluid.ptx"))?;
        let kernels =
            kernels(&module, ["find_curl", "advect", "find_divergence", "relax", "coarsen", "project", "carry_dye"])?;
        let mut image = |format, zoom| gpu.image(ImageDesc::new(format, width * zoom, height * zoom));
        let flow = image(Format::Rg32Float, 1)?;
        let stirred = image(Format::Rg32Float, 1)?;
        let curl = image(Format::R32Float, 1)?;
        let dye = [image(Format::Rgba16Float, 2)?, image(Format::Rgba16Float, 2)?];
        let halved = |size: &[u32; 2]| size.iter().any(|&side| side > TILE).then(|| size.map(|side| side.div_ceil(2)));
        let level = |size: [u32; 2]| {
            let len = size[0] as usize * size[1] as usize;
            Ok(Level { size, pressure: gpu.buffer(len)?, rough: gpu.buffer(len)?, source: gpu.buffer(len)? })
        };
        let levels = std::iter::successors(Some([width, height]), halved).map(level).collect::<Result<_>>()?;
        Ok(Self { kernels, flow, stirred, curl, dye, levels, steps: 0, pointer: None })
    }

    /// Five jets that circle the centre and sway, and one that follows the mouse.
    fn jets(&mut self, tick: &Tick) -> [Jet; 6] {
        let aspect = self.flow.desc().width as f32 / self.flow.desc().height as f32;
        let time = self.steps as f32 / 60.0;
        let mut jets = [Jet::default(); 6];
        for (index, (jet, colour)) in jets.iter_mut().zip(COLOURS).enumerate() {
            let place = index as f32 * std::f32::consts::TAU / 5.0 + 0.12 * time;
            let aim = place + std::f32::consts::PI + 0.5 + 0.8 * (1.1 * time + 2.1 * index as f32).sin();
            let at = [aspect * (0.5 + 0.38 * place.cos()), 0.5 + 0.36 * place.sin()];
            *jet = Jet { at, velocity: [0.008 * aim.cos(), 0.008 * aim.sin()], colour, radius: 0.016 };
        }
        let pointer = tick.pointer.filter(|_| tick.pressed).map(|[x, y]| [x * aspect, y]);
        if let Some((from, at)) = std::mem::replace(&mut self.pointer, pointer).zip(pointer) {
            jets[5] = Jet {
                at,
                velocity: [0, 1].map(|axis| (at[axis] - from[axis]).clamp(-0.03, 0.03)),
                colour: [1.0; 3],
                radius: 0.03,
            };
        }
        jets
    }
}

/// One V-cycle for the pressure on the first of the levels, starting from the last step's if `start` says so.
///
/// # Safety
/// The kernels are `relax` and `coarsen`.
unsafe fn solve(pass: &mut Pass<'_>, [relax, coarsen]: [&Kernel; 2], levels: &mut [Level], start: u32) -> Result<()> {
    let Some((Level { size, pressure, rough, source }, coarser)) = levels.split_first_mut() else { return Ok(()) };
    let tiles = LaunchConfig {
        grid_dim: (size[0].div_ceil(TILE), size[1].div_ceil(TILE), 1),
        block_dim: (16, 32, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: these are the kernels' arguments. `source` stands in for the buffers that `start` leaves unread.
    unsafe {
        let Some(next) = coarser.first_mut() else {
            return pass.run(relax, tiles, (pressure, &*source, &*source, &*source, *size, 0u32, 80u32));
        };
        pass.run(relax, tiles, (&mut *rough, &*pressure, &*source, &*source, *size, start, 4u32))?;
        pass.run(
            coarsen,
            ImageDesc::rgba8(next.size[0], next.size[1]).grid(0),
            (&mut next.source, &*rough, &*source, *size),
        )?;
        solve(pass, [relax, coarsen], coarser, 0)?;
        pass.run(
            relax,
            tiles,
            (pressure, &*rough, &coarser[0].pressure, &*source, *size, FROM_GUESS | FROM_COARSE, 4u32),
        )
    }
}

impl Demo for Fluid {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        if !tick.advance {
            return Ok(());
        }
        let jets = self.jets(tick);
        let grid = self.flow.grid();
        let smooth = Sampling::LINEAR.in_texels();
        let Self {
            kernels: [find_curl, advect, find_divergence, relax, coarsen, project, carry_dye],
            flow,
            stirred,
            curl,
            dye: [dye, next],
            levels,
            ..
        } = self;
        // SAFETY: these are the arguments in kernels/demos/fluid.cu, with sizes that match.
        gpu.launch(|pass| unsafe {
            pass.run(find_curl, grid, (curl.overwrite(), flow.texture(smooth)))?;
            pass.run(advect, grid, (stirred.overwrite(), flow.texture(smooth), curl.texture(smooth), jets, 0.03f32))?;
            pass.run(find_divergence, grid, (&mut levels[0].source, &mut *stirred))?;
            solve(pass, [relax, coarsen], levels, FROM_GUESS)?;
            pass.run(project, grid, (&mut *flow, &mut *stirred, &levels[0].pressure))?;
            pass.run(carry_dye, dye.grid(), (next.overwrite(), dye.texture(smooth), flow.texture(smooth), jets))
        })?;
        std::mem::swap(dye, next);
        self.steps += 1;
        Ok(())
    }

    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        viewer.show(&self.dye[0])
    }
}
