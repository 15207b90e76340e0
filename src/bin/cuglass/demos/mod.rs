//! The demos, on cuglass's public API alone. The tests and the benchmark include them too.

pub mod fluid;
pub mod nbody;
pub mod ocean;
pub mod own_device;
#[allow(dead_code, reason = "the viewer and the tests use the rest")]
#[path = "../../../viewer/scene/pipeline.rs"]
pub mod pipeline;
pub mod postprocess;
pub mod reaction;
pub mod volume;

use cuglass::viewer::{Camera, Tick, Viewer};
use cuglass::vulkan::{Bridge, Image, Kernel, Module, Pass};
use cuglass::{Error, ImageDesc, Result};
use pipeline::Target;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Name {
    /// Incompressible flow with dye; drag to stir it
    Fluid,
    /// Two galaxies collide
    Nbody,
    /// Bloom, depth of field and tone mapping inside a renderer's command buffer
    Postprocess,
    /// A cloud, ray marched through a 3D texture
    Volume,
    /// Waves from cuFFT, drawn as a mesh
    Ocean,
    /// Reaction-diffusion
    Reaction,
}

/// The size of the picture, and a factor on the number of cells, bodies or pixels that are computed.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: u32,
    pub height: u32,
    pub scale: f32,
}

impl Size {
    /// The picture's width and height times `zoom`, with `scale` times the area.
    fn grid(&self, zoom: f32) -> (u32, u32) {
        let side = |pixels: u32| ((pixels as f32 * zoom * self.scale.sqrt()).round() as u32).max(16);
        (side(self.width), side(self.height))
    }
}

/// The least that a step must do: bytes through memory, each read or written once, and arithmetic instructions.
#[derive(Clone, Copy, Default)]
#[allow(dead_code, reason = "the benchmark reads it")]
pub struct Floor {
    pub bytes: usize,
    pub operations: f64,
}

pub trait Demo {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()>;
    fn show(&self, viewer: &mut Viewer) -> Result<()>;
    #[allow(dead_code, reason = "the benchmark calls it")]
    fn floor(&self) -> Floor;
    fn camera(&self) -> Camera {
        Camera::default()
    }
}

pub fn start(name: Name, gpu: &mut Bridge, size: Size) -> Result<Box<dyn Demo>> {
    Ok(match name {
        Name::Fluid => Box::new(fluid::Fluid::new(gpu, size.grid(0.8))?),
        Name::Nbody => Box::new(nbody::Galaxies::new(gpu, ((65536.0 * size.scale) as usize).max(2))?),
        Name::Postprocess => Box::new(postprocess::City::new(gpu, size.grid(1.5))?),
        Name::Volume => {
            Box::new(volume::Cloud::new(gpu, ((8.0 * size.scale.cbrt()).ceil() as u32) * 32, size.grid(1.0))?)
        }
        Name::Ocean => Box::new(ocean::Ocean::new(
            gpu,
            ((8.0 * size.scale.sqrt()).ceil() as u32) * 64,
            Size { scale: 1.0, ..size }.grid(1.5),
        )?),
        Name::Reaction => Box::new(reaction::Reaction::new(gpu, size.grid(1.0))?),
    })
}

fn kernels<const N: usize>(module: &Module, names: [&str; N]) -> Result<[Kernel; N]> {
    let found = names.iter().map(|name| module.kernel(name)).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| found[index].clone()))
}

fn target(colour: &Image, depth: Option<&Image>) -> Result<Target> {
    let ImageDesc { format, width, height, .. } = *colour.desc();
    Ok(Target {
        view: colour.view()?,
        format: format.to_vulkan(),
        width,
        height,
        depth: depth.map(Image::view).transpose()?,
    })
}

/// Fills an image's lower mip levels.
///
/// # Safety
/// `shrink` is a kernel that calls `halve` in kernels/demos/common.cuh.
unsafe fn make_levels(pass: &mut Pass<'_>, shrink: &Kernel, image: &Image) -> Result<()> {
    // SAFETY: promised by the caller.
    (1..image.desc().levels).try_for_each(|level| unsafe {
        pass.run(shrink, image.desc().grid(level), (image.surface(level), image.surface(level - 1)))
    })
}

fn vulkan_failed(result: ash::vk::Result) -> Error {
    Error::other(format!("the demo's own Vulkan call failed with VK_{result:?}"))
}
