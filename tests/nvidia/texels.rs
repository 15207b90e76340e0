//! The CPU's reading of texels, and the probes that the sampling kernel and shader take.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuglass::bridge::{Api, Bridge, Image};
use cuglass::bytemuck::{Pod, Zeroable};
use cuglass::{Format, ImageDesc, Numeric, Packing, Shape};
use half::f16;

/// Runs every case before it fails, so that one run shows all that is wrong.
pub fn each<T: std::fmt::Debug>(cases: impl IntoIterator<Item = T>, mut check: impl FnMut(&T)) {
    let (failed, passed): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| catch_unwind(AssertUnwindSafe(|| check(case))).is_err());
    assert!(
        failed.is_empty() && !passed.is_empty(),
        "{} of {} cases failed: {failed:?}",
        failed.len(),
        failed.len() + passed.len()
    );
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    pub at: [f32; 3],
    pub lod: f32,
    pub gradients: [f32; 4],
    pub layer: u32,
    pub mode: u32,
    pub padding: [u32; 2],
}

/// A probe at the centre of each texel of a level, in memory order.
pub fn centres(desc: &ImageDesc, level: u32) -> impl Iterator<Item = Probe> {
    let [width, height, depth] = desc.extent(level);
    let shape = desc.shape;
    (0..width * height * depth).map(move |index| {
        let x = index % width;
        let y = index / width % height;
        let z = index / width / height;
        let [u, v, w] = [(x, width), (y, height), (z, depth)].map(|(at, size)| (at as f32 + 0.5) / size as f32);
        let s = 2.0 * u - 1.0;
        let t = 2.0 * v - 1.0;
        let directions = [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]];
        let (at, layer) = if matches!(shape, Shape::Cube | Shape::LayeredCube) {
            (directions[z as usize % 6], z / 6)
        } else {
            ([u, v, w], z)
        };
        Probe { at, layer, lod: level as f32, ..Default::default() }
    })
}

/// Random texels, each with one encoding: floats from 0 to 1, and no second −1.
pub fn random_texels(format: Format, len: usize, rng: &mut fastrand::Rng) -> Vec<u8> {
    let size = (format.block_bytes() / format.channels()) as usize;
    let mut channel = || match (format.numeric(), size) {
        _ if format.packing() == Packing::Block => rng.u32(..),
        (Numeric::Float, 2) => f16::from_f32(0.01 + 0.99 * rng.f32()).to_bits().into(),
        (Numeric::Float, _) => (0.01 + 0.99 * rng.f32()).to_bits(),
        (Numeric::Snorm, 1) => rng.i32(-127..=127) as u32,
        (Numeric::Snorm, _) => rng.i32(-32767..=32767) as u32,
        _ => rng.u32(..),
    };
    std::iter::repeat_with(|| channel().to_le_bytes()).flat_map(|word| word.into_iter().take(size)).take(len).collect()
}

pub fn random_levels(desc: ImageDesc, seed: u64) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..desc.levels).map(|level| random_texels(desc.format, desc.region(level).bytes(desc.format), &mut rng)).collect()
}

/// An image with random texels in every level, and those texels.
pub fn random_image<A: Api>(gpu: &mut Bridge<A>, desc: ImageDesc, seed: u64) -> (Image<A>, Vec<Vec<u8>>) {
    let mut image = Image::new(gpu, desc).unwrap();
    let levels = random_levels(desc, seed);
    (0..).zip(&levels).for_each(|(level, bytes)| gpu.write_region(&mut image, desc.region(level), bytes).unwrap());
    (image, levels)
}

/// A texel's red, green, blue and alpha.
pub fn decode(format: Format, texel: &[u8]) -> [f64; 4] {
    let all = texel.iter().rev().fold(0u128, |all, &byte| all << 8 | u128::from(byte));
    let mut colour = [0.0, 0.0, 0.0, 1.0];
    let mut shift = 0;
    for (channel, value) in colour.iter_mut().enumerate().take(format.channels() as usize) {
        let bits = if format.packing() == Packing::Packed {
            [10, 10, 10, 2][channel]
        } else {
            format.block_bytes() * 8 / format.channels()
        };
        let top = u32::MAX >> (32 - bits);
        let raw = (all >> shift) as u32 & top;
        let unit = f64::from(raw) / f64::from(top);
        let signed = f64::from(((raw << (32 - bits)) as i32) >> (32 - bits));
        shift += bits;
        *value = match format.numeric() {
            Numeric::Srgb if channel < 3 && unit <= 0.04045 => unit / 12.92,
            Numeric::Srgb if channel < 3 => ((unit + 0.055) / 1.055).powf(2.4),
            Numeric::Unorm | Numeric::Srgb => unit,
            Numeric::Snorm => signed / f64::from(top / 2),
            Numeric::Uint => raw.into(),
            Numeric::Sint => signed,
            Numeric::Float if bits == 16 => f16::from_bits(raw as u16).into(),
            Numeric::Float => f32::from_bits(raw).into(),
        };
    }
    if format.packing() == Packing::Bgra {
        colour.swap(0, 2);
    }
    colour
}

/// The numbers that a kernel's four words stand for.
pub fn numbers(format: Format, words: &[[u32; 4]]) -> Vec<[f64; 4]> {
    let number = |word: u32| match format.numeric() {
        Numeric::Uint => f64::from(word),
        Numeric::Sint => f64::from(word as i32),
        _ => f64::from(f32::from_bits(word)),
    };
    words.iter().map(|texel| texel.map(number)).collect()
}

#[track_caller]
pub fn close(found: &[[f64; 4]], expected: &[[f64; 4]], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len());
    let agree = |index: &usize| found[*index].iter().zip(expected[*index]).all(|(a, b)| (a - b).abs() <= tolerance);
    let off: Vec<_> = (0..found.len()).filter(|index| !agree(index)).collect();
    if let Some(&at) = off.first() {
        panic!(
            "{what:?}: {} of {} differ; number {at} is {:.5?}, not {:.5?}",
            off.len(),
            found.len(),
            found[at],
            expected[at]
        );
    }
}
