//! A Vulkan renderer whose bloom, depth of field and tone mapping are CUDA kernels in its command buffer.

use super::own_device::Commands;
use super::{Demo, kernels};
use crate::viewer::pipeline::{Binding, Pipeline, Raster, Target, spirv};
use crate::viewer::{Camera, Tick, Viewer};
use crate::vulkan::{Bridge, Buffer, Image, Kernel, Pass};
use crate::{Filter, Format, ImageDesc, Result, Route, Sampling};

/// `NEAR` in shaders/common/camera.wgsl. Depth is this over the distance.
const NEAR: f32 = 0.02;
/// Along a side: `SIDE` in shaders/demos/city_vertices.wgsl.
const PILLARS: u32 = 96;

/// The CUDA part, between the renderer's two passes.
pub struct Effects {
    kernels: [Kernel; 3],
    pub colour: Image,
    pub depth: Image,
    pub bloom: Image,
    pub developed: Image,
}

impl Effects {
    pub fn new(gpu: &mut Bridge, (width, height): (u32, u32)) -> Result<Self> {
        let module = gpu.module(include_str!("../../kernels/demos/postprocess.ptx"))?;
        let half = ImageDesc::new(Format::Rgba16Float, width / 2, height / 2).mipmapped();
        Ok(Self {
            kernels: kernels(&module, ["bloom_down", "bloom_up", "develop"])?,
            colour: gpu.image(ImageDesc::new(Format::Rgba16Float, width, height))?,
            depth: gpu.image(ImageDesc::new(Format::Depth32Float, width, height))?,
            bloom: gpu.image(half.with_levels(half.levels.saturating_sub(3).max(1)))?,
            developed: gpu.image(ImageDesc::new(Format::Rgba8Srgb, width, height))?,
        })
    }

    /// `optics` is the depth that is sharp, the greatest blur in pixels, and the share of light that blooms.
    pub fn add(&mut self, pass: &mut Pass<'_>, optics: [f32; 3]) -> Result<()> {
        let Self { kernels: [down, up, develop], colour, depth, bloom, developed } = self;
        let levels = *bloom.desc();
        let smooth = Sampling { mip_filter: Filter::Nearest, ..Sampling::LINEAR };
        // SAFETY: these are the arguments in kernels/demos/postprocess.cu. No kernel samples the level that it writes.
        unsafe {
            pass.run(down, levels.grid(0), (bloom.surface(0), colour.texture(smooth), 0f32))?;
            for level in 1..levels.levels {
                pass.run(down, levels.grid(level), (bloom.surface(level), bloom.texture(smooth), (level - 1) as f32))?;
            }
            for level in (1..levels.levels).rev() {
                pass.run(up, levels.grid(level - 1), (bloom.surface(level - 1), bloom.texture(smooth), level as f32))?;
            }
            let colour = colour.texture(smooth.in_texels());
            let depth = depth.texture(Sampling::NEAREST.in_texels());
            pass.run(develop, developed.grid(), (developed.overwrite(), colour, depth, bloom.texture(smooth), optics))
        }
    }
}

pub struct City {
    commands: Commands,
    scene: Pipeline,
    vignette: Pipeline,
    effects: Effects,
    _pillars: Buffer<[f32; 4]>,
    picture: Image,
}

impl City {
    pub fn new(gpu: &mut Bridge, size: (u32, u32)) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(2);
        let place = |at: u32| (at as f32 - PILLARS as f32 / 2.0) * 0.25;
        let pillars = gpu.buffer_from(&Vec::from_iter(
            (0..PILLARS * PILLARS).map(|i| [place(i % PILLARS), place(i / PILLARS), rng.f32(), rng.f32()]),
        ))?;
        let effects = Effects::new(gpu, size)?;
        let picture = gpu.image(*effects.developed.desc())?;
        let device = &gpu.host().device;
        let hdr = Target::of(&effects.colour, Some(&effects.depth))?;
        let geometry = Raster::Solid(spirv!("city_vertices"));
        // SAFETY: this is the shaders' binding, and it and the target outlive the pipeline.
        let scene =
            unsafe { Pipeline::draw(device, spirv!("city"), &[Binding::Buffer(pillars.raw())], hdr, geometry) }?;
        let developed = [Binding::Sampled(effects.developed.view()?)];
        let target = Target::of(&picture, None)?;
        // SAFETY: this is the shader's binding, and it and the target outlive the pipeline.
        let vignette = unsafe { Pipeline::draw(device, spirv!("vignette"), &developed, target, Raster::Fill) }?;
        Ok(Self { commands: Commands::new(gpu.host())?, scene, vignette, effects, _pillars: pillars, picture })
    }
}

impl Demo for City {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        let Self { commands, scene, vignette, effects, picture, .. } = self;
        let ImageDesc { width, height, .. } = *picture.desc();
        let constants = [bytemuck::cast_slice(&[tick.camera.lens(width, height)]), &[tick.time.to_bits()][..]].concat();
        let optics = [NEAR / (0.85 * tick.camera.distance), height as f32 / 70.0, 0.2];
        // SAFETY: one thread has the queue, and each closure gets a command buffer that is recording.
        unsafe {
            let draw = |commands| {
                scene.run(commands, &constants, |device| device.cmd_draw(commands, 18, PILLARS * PILLARS, 0, 0))
            };
            let recorded = effects.kernels[0].module().report().route == Route::Recorded;
            if !recorded {
                // Without the extensions, the same kernels run between two submissions.
                commands.submit(|commands| {
                    draw(commands);
                    Ok(())
                })?;
                gpu.launch(|pass| effects.add(pass, optics))?;
            }
            commands.submit(|commands| {
                if recorded {
                    draw(commands);
                    gpu.record(commands, |pass| effects.add(pass, optics))?;
                }
                vignette.fill(commands, &[]);
                Ok(())
            })
        }
    }

    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        viewer.show_rendering(&self.picture)
    }

    fn camera(&self) -> Camera {
        Camera { distance: 5.0, yaw: 0.5, pitch: 0.5, field_of_view: 0.6, ..Default::default() }
    }
}
