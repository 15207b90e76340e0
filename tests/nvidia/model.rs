//! A random sequence of calls, across routes and threads, against the same on the CPU.

use std::sync::mpsc::{Sender, channel};

use cuglass::cudarc::driver::{CudaFunction, PushKernelArg};
use cuglass::vulkan::{Bridge, Image, Kernel};
use cuglass::{Format, ImageDesc, ModuleOptions, Region, Route, Rows};
use fastrand::Rng;
use support::device::Validation;
use support::same;

use crate::lending::function;
use crate::rig::{self, BASIC, launch};

struct Modelled {
    image: Image,
    texels: Vec<u32>,
}

impl Modelled {
    fn new(gpu: &mut Bridge, rng: &mut Rng) -> Self {
        let width = rng.u32(1..200);
        let height = rng.u32(1..100);
        Self {
            image: gpu.image(ImageDesc::new(Format::R32Uint, width, height)).unwrap(),
            texels: vec![0; (width * height) as usize],
        }
    }

    fn scramble(&mut self, key: u32) {
        let width = self.image.desc().width;
        for (index, texel) in (0u32..).zip(&mut self.texels) {
            *texel = texel.wrapping_mul(3).wrapping_add(index % width + index / width * 1000).wrapping_add(key);
        }
    }

    /// Copies the corner that both have, through a shared buffer or through CUDA's own memory.
    fn copy_to(&self, gpu: &mut Bridge, to: &mut Self, shared: bool) {
        let ours = *self.image.desc();
        let theirs = *to.image.desc();
        let width = ours.width.min(theirs.width);
        let height = ours.height.min(theirs.height);
        let region = Region { level: 0, origin: [0; 3], extent: [width, height, 1] };
        let len = (width * height) as usize;
        if shared {
            let mut between = gpu.buffer::<u32>(len).unwrap();
            gpu.copy_from_image(&self.image, region, &mut between, Rows::PACKED).unwrap();
            gpu.copy_to_image(&between, Rows::PACKED, &mut to.image, region).unwrap();
        } else {
            let mut between = gpu.stream().unwrap().alloc_zeros::<u32>(len).unwrap();
            gpu.copy_from_image(&self.image, region, &mut between, Rows::PACKED).unwrap();
            gpu.copy_to_image(&between, Rows::PACKED, &mut to.image, region).unwrap();
        }
        for (from, to) in self.texels.chunks(ours.width as usize).zip(to.texels.chunks_mut(theirs.width as usize)) {
            to[..width as usize].copy_from_slice(&from[..width as usize]);
        }
    }
}

struct Actor {
    gpu: Bridge,
    /// On the bridge's route, and on the stream.
    kernels: [Kernel; 2],
    in_cudarc: CudaFunction,
    pool: Vec<Modelled>,
    rng: Rng,
}

impl Actor {
    fn new(mut gpu: Bridge, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let on_stream = gpu.report().unwrap().route.max(Route::Lent);
        let load = |route| {
            gpu.module_with(BASIC, &ModuleOptions { route, ..Default::default() }).unwrap().kernel("scramble").unwrap()
        };
        let kernels = [None, Some(on_stream)].map(load);
        let in_cudarc = function(&gpu, BASIC, "scramble");
        Self { pool: vec![Modelled::new(&mut gpu, &mut rng)], gpu, kernels, in_cudarc, rng }
    }

    fn step(&mut self, bin: &Sender<Modelled>) {
        let Self { gpu, kernels, in_cudarc, pool, rng } = self;
        let mut one = pool.swap_remove(rng.usize(..pool.len()));
        let key = rng.u32(..);
        let grid = one.image.grid();
        match rng.u8(..10) {
            0 if pool.len() < 12 => pool.push(Modelled::new(gpu, rng)),
            1 if pool.len() > 3 => return bin.send(one).unwrap(),
            2 if !pool.is_empty() => one.copy_to(gpu, &mut pool[0], rng.bool()),
            3 => {
                let mut resized = Modelled::new(gpu, rng);
                one.copy_to(gpu, &mut resized, rng.bool());
                bin.send(std::mem::replace(&mut one, resized)).unwrap();
            }
            4 => same(&gpu.read_image(&one.image).unwrap(), &one.texels, gpu),
            5 if kernels[0].module().report().route == Route::Recorded => {
                // SAFETY: the command buffer is recording, and these are the kernel's arguments.
                gpu.submit(|commands| unsafe { kernels[0].record(commands, grid, (&mut one.image, key)) }).unwrap();
                one.scramble(key);
            }
            6 => {
                let lent = gpu.lend(&mut one.image, |stream, image| {
                    // SAFETY: these are the kernel's arguments.
                    Ok(unsafe { stream.launch_builder(in_cudarc).arg(&image).arg(&key).launch(grid) }?)
                });
                lent.unwrap();
                one.scramble(key);
            }
            _ => {
                launch!(gpu, kernels[rng.usize(..2)], grid, (&mut one.image, key)).unwrap();
                one.scramble(key);
            }
        }
        pool.push(one);
    }
}

/// Has each actor take a thousand steps. It moves to a new thread in each round, while this one drops what it is done with.
pub fn take_turns<Actor: Send, Dropped: Send>(actors: &mut [Actor], step: fn(&mut Actor, &Sender<Dropped>)) {
    for _ in 0..10 {
        let (bin, binned) = channel();
        std::thread::scope(|scope| {
            for actor in &mut *actors {
                let bin = bin.clone();
                scope.spawn(move || (0..100).for_each(|_| step(actor, &bin)));
            }
            drop(bin);
            binned.into_iter().for_each(drop);
        });
    }
}

gpu_tests! {
    fn random_calls_agree_with_the_cpu() {
        // The bridges submit from their own threads, so each needs its own queue.
        let validation = Validation::default();
        let open = |route: Option<Route>| rig::attach(rig::host(&validation, route.is_none()), rig::options(route));
        let bridges = [None, Some(Route::Lent), Some(Route::Staged)].map(|route| open(route).unwrap());
        let mut actors: Vec<_> = bridges.into_iter().zip(1..).map(|(gpu, seed)| Actor::new(gpu, seed)).collect();
        take_turns(&mut actors, Actor::step);
        for Actor { gpu, pool, .. } in &mut actors {
            pool.iter().for_each(|one| same(&gpu.read_image(&one.image).unwrap(), &one.texels, "at the end"));
        }
    }
}
