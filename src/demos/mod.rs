//! The demos of the `cuglass` program, which the tests and the benchmark run too. They use only the public API, and
//! are no part of it.

pub mod fluid;
pub mod nbody;
pub mod ocean;
pub mod own_device;
pub mod postprocess;
pub mod reaction;
pub mod volume;

use crate::Result;
use crate::viewer::{Camera, Tick, Viewer};
use crate::vulkan::{Bridge, Image, Kernel, Module, Pass};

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

/// How much a demo computes and draws.
#[derive(Clone, Copy)]
pub struct Workload {
    /// Bodies, or cells along a side of the cloud or the sea. It is 0 for the other demos.
    pub count: u32,
    /// The width and height of the grid or the rendering.
    pub grid: (u32, u32),
}

impl Name {
    pub fn workload(self, size: Size) -> Workload {
        let (count, grid) = match self {
            Self::Fluid => (0, size.grid(0.8)),
            Self::Nbody => (((65536.0 * size.scale) as u32).max(2), (0, 0)),
            Self::Postprocess => (0, size.grid(1.5)),
            Self::Volume => ((8.0 * size.scale.cbrt()).ceil() as u32 * 32, size.grid(1.0)),
            Self::Ocean => ((8.0 * size.scale.sqrt()).ceil() as u32 * 64, Size { scale: 1.0, ..size }.grid(1.5)),
            Self::Reaction => (0, size.grid(1.0)),
        };
        Workload { count, grid }
    }
}

pub trait Demo {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()>;
    fn show(&self, viewer: &mut Viewer) -> Result<()>;
    fn camera(&self) -> Camera {
        Camera::default()
    }
}

pub fn start(name: Name, gpu: &mut Bridge, size: Size) -> Result<Box<dyn Demo>> {
    let Workload { count, grid } = name.workload(size);
    Ok(match name {
        Name::Fluid => Box::new(fluid::Fluid::new(gpu, grid)?),
        Name::Nbody => Box::new(nbody::Galaxies::new(gpu, count as usize)?),
        Name::Postprocess => Box::new(postprocess::City::new(gpu, grid)?),
        Name::Volume => Box::new(volume::Cloud::new(gpu, count, grid)?),
        Name::Ocean => Box::new(ocean::Ocean::new(gpu, count, grid)?),
        Name::Reaction => Box::new(reaction::Reaction::new(gpu, grid)?),
    })
}

fn kernels<const N: usize>(module: &Module, names: [&str; N]) -> Result<[Kernel; N]> {
    let found = names.iter().map(|name| module.kernel(name)).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| found[index].clone()))
}

/// Fills an image's lower mip levels.
///
/// # Safety
/// `shrink` is a kernel that calls `halve` in kernels/demos/common.cuh.
unsafe fn make_levels(pass: &mut Pass<'_>, shrink: &Kernel, image: &Image) -> Result<()> {
    // SAFETY: the caller vouches that the kernel takes these two surfaces.
    (1..image.desc().levels).try_for_each(|level| unsafe {
        pass.run(shrink, image.desc().grid(level), (image.surface(level), image.surface(level - 1)))
    })
}
