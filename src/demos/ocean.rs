//! Waves from cuFFT, in a lent buffer, drawn as a mesh.

use std::f32::consts::TAU;

use ash::vk;

use super::{Demo, kernels, make_levels};
use crate::cudarc::cufft::{self, CudaFft};
use crate::viewer::pipeline::{Binding, Pipeline, Raster, Sampler, Target, spirv};
use crate::viewer::{Camera, Tick, Viewer};
use crate::vulkan::{Bridge, Buffer, Image, Kernel};
use crate::{Error, Format, ImageDesc, Result};

/// The side in metres of the square that repeats.
pub const PATCH: f32 = 180.0;
/// Quads along a side of the mesh.
const CELLS: u32 = 384;

pub struct Ocean {
    sea: Pipeline,
    /// It is dropped after the pipeline, whose drop waits for the device.
    _sampler: Sampler,
    fft: CudaFft,
    kernels: [Kernel; 3],
    pub waves: Buffer<[f32; 2]>,
    fields: Buffer<[f32; 2]>,
    pub shift: Image,
    pub slope: Image,
    picture: Image,
    _depth: Image,
}

/// Random amplitudes with Phillips's spectrum, for a wind of 11 m/s and waves with a deviation of 0.9 m.
fn phillips(n: u32) -> Vec<[f32; 2]> {
    let mut rng = fastrand::Rng::with_seed(3);
    let wave = |index: u32| {
        let [kx, kz] =
            [index % n, index / n].map(|at| TAU / PATCH * if 2 * at < n { at as f32 } else { at as f32 - n as f32 });
        let k = kx.hypot(kz);
        let nyquist = index % n == n / 2 || index / n == n / 2;
        let downwind = (0.5 * kx + 0.866 * kz) / k;
        let energy = (-(9.81 / (121.0 * k)).powi(2)).exp() / k.powi(4)
            * (0.1 + downwind.max(0.0).powi(2))
            * (-(0.1 * k).powi(2)).exp();
        let size = (-energy * (1.0 - rng.f32()).ln()).sqrt();
        let (sin, cos) = (TAU * rng.f32()).sin_cos();
        if index == 0 || nyquist { [0.0; 2] } else { [size * cos, size * sin] }
    };
    let waves: Vec<_> = (0..n * n).map(wave).collect();
    let deviation = (2.0 * waves.as_flattened().iter().map(|&part| f64::from(part * part)).sum::<f64>()).sqrt() as f32;
    waves.into_iter().map(|wave| wave.map(|part| 0.9 * part / deviation)).collect()
}

impl Ocean {
    pub fn new(gpu: &mut Bridge, n: u32, (width, height): (u32, u32)) -> Result<Self> {
        // SAFETY: cuFFT has no initialiser with preconditions.
        if !unsafe { cufft::sys::is_culib_present() } {
            return Err(Error::other(
                "cuFFT was not found\nhelp: install the CUDA toolkit, and put its libraries on the library path",
            ));
        }
        let shift = gpu.image(ImageDesc::new(Format::Rgba16Float, n, n).mipmapped())?;
        let slope = gpu.image(*shift.desc())?;
        let side = n as i32;
        let fft = CudaFft::plan_many(
            &[side; 2],
            None,
            1,
            side * side,
            None,
            1,
            side * side,
            cufft::sys::cufftType::CUFFT_C2C,
            3,
            gpu.stream()?.clone(),
        );
        let kernels =
            kernels(&gpu.module(include_str!("../../kernels/demos/ocean.ptx"))?, ["evolve", "assemble", "shrink"])?;
        let waves = gpu.buffer_from(&phillips(n))?;
        let fields = gpu.buffer(3 * (n * n) as usize)?;
        let picture = gpu.image(ImageDesc::new(Format::Rgba8Srgb, width, height))?;
        let depth = gpu.image(ImageDesc::new(Format::Depth32Float, width, height))?;
        let device = &gpu.host().device;
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
            .anisotropy_enable(gpu.host().enabled.features.sampler_anisotropy == vk::TRUE)
            .max_anisotropy(4.0)
            .max_lod(vk::LOD_CLAMP_NONE);
        // SAFETY: the settings are valid, and the images keep the device alive.
        let sampler = unsafe { Sampler::new(device, &info) }?;
        let bindings =
            [Binding::Sampled(shift.view()?), Binding::Sampled(slope.view()?), Binding::Sampler(sampler.raw())];
        let target = Target::of(&picture, Some(&depth))?;
        // SAFETY: these are the shaders' bindings, and they and the target outlive the pipeline.
        let sea =
            unsafe { Pipeline::draw(device, spirv!("sea"), &bindings, target, Raster::Solid(spirv!("sea_vertices"))) }?;
        Ok(Self {
            sea,
            _sampler: sampler,
            fft: fft.map_err(Error::other)?,
            kernels,
            waves,
            fields,
            shift,
            slope,
            picture,
            _depth: depth,
        })
    }
}

impl Demo for Ocean {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        let Self { sea, fft, kernels: [evolve, assemble, shrink], waves, fields, shift, slope, picture, .. } = self;
        let grid = shift.grid();
        let n = shift.desc().width;
        let mut camera = tick.camera;
        camera.pitch = camera.pitch.max(0.06);
        let lens = camera.lens(picture.desc().width, picture.desc().height);
        let constants = [bytemuck::cast_slice(&[lens]), &[PATCH.to_bits(), CELLS][..]].concat();
        // SAFETY: these are the kernels' arguments; the plan is for three n × n fields; the command buffer is
        // recording.
        unsafe {
            gpu.launch(|pass| pass.run(evolve, grid, (fields.overwrite(), &*waves, n, PATCH, tick.time)))?;
            gpu.lend(&mut *fields, |_, fields| {
                let data = fields.raw() as *mut cufft::sys::float2;
                cufft::result::exec_c2c(fft.handle(), data, data, cufft::FftDirection::Inverse as i32)
                    .map_err(Error::other)
            })?;
            gpu.launch(|pass| {
                pass.run(assemble, grid, (&mut *shift, &mut *slope, &*fields, PATCH))?;
                make_levels(pass, shrink, shift).and(make_levels(pass, shrink, slope))
            })?;
            gpu.submit(|commands| {
                sea.run(commands, &constants, |device| device.cmd_draw(commands, 3 + 6 * CELLS * CELLS, 1, 0, 0));
                Ok(())
            })
        }
    }

    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        viewer.show_rendering(&self.picture)
    }

    fn camera(&self) -> Camera {
        Camera { distance: 50.0, yaw: 0.1, pitch: 0.16, ..Default::default() }
    }
}
