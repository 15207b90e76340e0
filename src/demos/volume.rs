//! A cloud in a 3D texture, ray marched under a sky in a cube map.

use super::{Demo, kernels, make_levels};
use crate::viewer::{Camera, Tick, Viewer};
use crate::vulkan::{Bridge, Image, Kernel, Pass};
use crate::{Address, Format, ImageDesc, Result, Sampling};

pub struct Cloud {
    kernels: [Kernel; 4],
    lattice: Image,
    pub density: Image,
    pub sky: Image,
    pub picture: Image,
}

impl Cloud {
    /// `side` is a multiple of 32, so that each of the volume's levels is half the last.
    pub fn new(gpu: &mut Bridge, side: u32, (width, height): (u32, u32)) -> Result<Self> {
        let module = gpu.module(include_str!("../../kernels/demos/volume.ptx"))?;
        let kernels = kernels(&module, ["paint_sky", "shrink", "form_cloud", "march"])?;
        let mut lattice = gpu.image(ImageDesc::volume(Format::R8Unorm, 32, 32, 32))?;
        let mut random = vec![0u8; 32 * 32 * 32];
        fastrand::Rng::with_seed(1).fill(&mut random);
        gpu.write_image(&mut lattice, &random)?;
        let density = gpu.image(ImageDesc::volume(Format::R16Float, side, side, side).with_levels(6))?;
        let mut sky = gpu.image(ImageDesc::cube(Format::Rgba16Float, 256).mipmapped())?;
        // SAFETY: these are the kernels' arguments.
        gpu.launch(|pass| unsafe {
            pass.run(&kernels[0], sky.grid(), (&mut sky,)).and_then(|()| make_levels(pass, &kernels[1], &sky))
        })?;
        Ok(Self {
            kernels,
            lattice,
            density,
            sky,
            picture: gpu.image(ImageDesc::new(Format::Rgba8Srgb, width, height))?,
        })
    }

    /// Makes the density's mip levels, and the picture from them.
    pub fn render(&mut self, pass: &mut Pass<'_>, camera: &Camera, thickness: f32, sunlight: f32) -> Result<()> {
        let Self { kernels: [_, shrink, _, march], density, sky, picture, .. } = self;
        let lens = camera.lens(picture.desc().width, picture.desc().height);
        let grid = picture.grid();
        // SAFETY: these are the kernels' arguments.
        unsafe {
            make_levels(pass, shrink, density)?;
            pass.run(
                march,
                grid,
                (
                    picture.overwrite(),
                    density.texture(Sampling::LINEAR),
                    sky.texture(Sampling::LINEAR),
                    lens,
                    thickness,
                    sunlight,
                ),
            )
        }
    }
}

impl Demo for Cloud {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        gpu.launch(|pass| {
            let lattice = self.lattice.texture(Sampling::LINEAR.with_address(Address::Wrap));
            // SAFETY: these are the kernel's arguments, and the density is R16Float.
            unsafe { pass.run(&self.kernels[2], self.density.grid(), (&mut self.density, lattice, tick.time)) }?;
            self.render(pass, &tick.camera, 60.0, 1.0)
        })
        .map(drop)
    }

    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        viewer.show_rendering(&self.picture)
    }

    fn camera(&self) -> Camera {
        Camera { distance: 2.7, yaw: -0.25, pitch: 0.42, ..Default::default() }
    }
}
