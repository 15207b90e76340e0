//! Two galaxies, drawn from the buffer that the kernels write.

use std::f32::consts::TAU;

use super::{Demo, kernels};
use crate::viewer::{Camera, PointBlend, Style, Tick, Viewer};
use crate::vulkan::{Bridge, Buffer, Kernel};
use crate::{Colormap, LaunchConfig, Result, ValueRange};

pub const SOFTENING: f32 = 0.04;
pub const DT: f32 = 0.02;
/// A galaxy has a mass of 1. Every fourth body is in its bulge, which has most of that.
const BULGE_MASS: f32 = 0.8;
const BULGE_RADIUS: f32 = 0.25;
const DISC_RADIUS: f32 = 0.3;

pub struct Galaxies {
    kernels: [Kernel; 2],
    pub bodies: Buffer<[f32; 4]>,
    pub velocities: Buffer<[f32; 4]>,
}

/// A position and a velocity in a galaxy at rest that turns about y, and a share of its mass.
fn star(in_bulge: bool, rng: &mut fastrand::Rng) -> ([f32; 3], [f32; 3], f32) {
    let mut normal = || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (TAU * rng.f32()).cos();
    let direction = [normal(), normal(), normal()];
    let jitter = [normal(), normal(), normal()];
    if in_bulge {
        // Plummer's sphere, without its farthest fringe.
        let radius = BULGE_RADIUS / ((0.95 * rng.f32()).powf(-2.0 / 3.0) - 1.0).sqrt();
        let length = direction.iter().map(|v| v * v).sum::<f32>().sqrt().max(1e-6);
        let spread = (1.0 / (6.0 * radius.hypot(BULGE_RADIUS))).sqrt();
        return (direction.map(|v| v * radius / length), jitter.map(|v| v * spread), 4.0 * BULGE_MASS);
    }
    let radius = -DISC_RADIUS * ((0.1 + 0.9 * rng.f32()) * (0.1 + 0.9 * rng.f32())).ln();
    let (sin, cos) = (TAU * rng.f32()).sin_cos();
    let in_disc = (1.0 - BULGE_MASS) * (1.0 - (1.0 + radius / DISC_RADIUS) * (-radius / DISC_RADIUS).exp());
    let speed = ((BULGE_MASS * (radius / radius.hypot(BULGE_RADIUS)).powi(3) + in_disc) / radius.hypot(SOFTENING))
        .max(0.0)
        .sqrt();
    let velocity = [-sin * speed + 0.03 * jitter[0], 0.02 * jitter[1], cos * speed + 0.03 * jitter[2]];
    ([cos * radius, 0.015 * direction[1], sin * radius], velocity, (1.0 - BULGE_MASS) * 4.0 / 3.0)
}

impl Galaxies {
    pub fn new(gpu: &mut Bridge, count: usize) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(1);
        let body = |index: usize| {
            let (side, tilt) = if index.is_multiple_of(2) { (1.0, 0.15f32) } else { (-1.0, 0.7) };
            let tilted = |[x, y, z]: [f32; 3]| [x, y * tilt.cos() - z * tilt.sin(), y * tilt.sin() + z * tilt.cos()];
            let (position, velocity, share) = star((index / 2).is_multiple_of(4), &mut rng);
            let [x, y, z] = tilted(position);
            let [u, v, w] = tilted(velocity);
            ([x + 2.0 * side, y, z, share * 2.0 / count as f32], [u - 0.3 * side, v, w + 0.3 * side, 0.0])
        };
        let (bodies, velocities): (Vec<_>, Vec<_>) = (0..count).map(body).unzip();
        let kernels = kernels(&gpu.module(include_str!("../../kernels/demos/nbody.ptx"))?, ["kick", "drift"])?;
        Ok(Self { kernels, bodies: gpu.buffer_from(&bodies)?, velocities: gpu.buffer_from(&velocities)? })
    }
}

impl Demo for Galaxies {
    fn step(&mut self, gpu: &mut Bridge, tick: &Tick) -> Result<()> {
        let Self { kernels: [kick, drift], bodies, velocities } = self;
        let groups = LaunchConfig {
            grid_dim: (bodies.len().div_ceil(128) as u32, 1, 1),
            block_dim: (32, 8, 1),
            shared_mem_bytes: 0,
        };
        if tick.advance {
            // SAFETY: these are the arguments and the block in kernels/demos/nbody.cu, with a velocity for each body.
            gpu.launch(|pass| unsafe {
                pass.run(kick, groups, (&mut *velocities, &*bodies, SOFTENING, DT))?;
                pass.run(drift, bodies.grid(), (bodies, &*velocities, DT))
            })?;
        }
        Ok(())
    }

    /// The light stars of the discs are blue, and the heavy ones of the bulges orange.
    fn show(&self, viewer: &mut Viewer) -> Result<()> {
        let count = self.bodies.len() as f32;
        let range = ValueRange::Fixed(10.5 / f64::from(count), -1.9 / f64::from(count));
        let strength = 0.35 * 65536.0 / count;
        viewer.show_points(
            &self.bodies,
            &Style {
                range,
                colormap: Colormap::RedBlue,
                color_bar: false,
                strength,
                point_blend: PointBlend::Additive,
                ..Default::default()
            },
        )
    }

    fn camera(&self) -> Camera {
        Camera { distance: 7.0, yaw: 0.0, pitch: 1.0, ..Default::default() }
    }
}
