//! Random captures, variables and new buffers, on two routes and threads at once, against the same on the CPU.

use std::sync::mpsc::Sender;

use cuglass::Route;
use cuglass::vulkan::{Bridge, Buffer, Kernel, Variable};
use fastrand::Rng;
use support::device::Validation;
use support::host_code::HostCode;
use support::same;

use super::{add, host_code};
use crate::model::take_turns;
use crate::rig::{self, VARIABLES, launch};

const TABLE_LEN: usize = 3000;

struct Modelled {
    buffer: Buffer<u32>,
    words: Vec<u32>,
    address: u64,
}

impl Modelled {
    /// One in four is too large to share a block.
    fn new(gpu: &mut Bridge, rng: &mut Rng) -> Self {
        let len = if rng.u8(..4) == 0 { rng.usize(270_000..600_000) } else { rng.usize(TABLE_LEN..50_000) };
        let buffer = gpu.buffer(len).unwrap();
        Self { address: buffer.address(gpu).unwrap(), buffer, words: vec![0; len] }
    }

    fn check(&self, gpu: &mut Bridge) {
        same(&gpu.read_buffer(&self.buffer).unwrap(), &self.words, &*gpu);
        assert_eq!(self.buffer.address(gpu).unwrap(), self.address);
    }
}

struct Actor {
    gpu: Bridge,
    /// Code that can be recorded, and code that must be lent.
    codes: [HostCode; 2],
    look_up: Kernel,
    table: Variable<u32>,
    table_words: Vec<u32>,
    unused: Buffer<u32>,
    pool: Vec<Modelled>,
    rng: Rng,
}

impl Actor {
    fn new(mut gpu: Bridge, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let module = gpu.module(VARIABLES).unwrap();
        let table = module.variable("table").unwrap();
        Self {
            codes: ["plain", "device_pointer"].map(host_code),
            look_up: module.kernel("look_up").unwrap(),
            table_words: gpu.read_variable(&table).unwrap(),
            table,
            unused: gpu.buffer(1).unwrap(),
            pool: vec![Modelled::new(&mut gpu, &mut rng)],
            gpu,
            rng,
        }
    }

    fn step(&mut self, bin: &Sender<Modelled>) {
        let Self { gpu, codes, look_up, table, table_words, unused, pool, rng } = self;
        let mut one = pool.swap_remove(rng.usize(..pool.len()));
        let number = rng.u32(..);
        match rng.u8(..9) {
            0 if pool.len() < 12 => pool.push(Modelled::new(gpu, rng)),
            1 if pool.len() > 3 => return bin.send(one).unwrap(),
            2 => one.check(gpu),
            3 => {
                let start = rng.usize(..TABLE_LEN);
                let words = &mut table_words[start..rng.usize(start + 1..=TABLE_LEN)];
                words.fill(number);
                gpu.launch(|pass| pass.set_range(table, start, words)).unwrap();
            }
            4 => {
                launch!(gpu, look_up, one.buffer.grid(), (&mut one.buffer,)).unwrap();
                one.words[..TABLE_LEN].copy_from_slice(table_words);
            }
            choice => {
                let buffers = (&mut one.buffer, &mut *unused);
                // A refusal is remembered for the place of the call, so each code has its own.
                let launched = match choice {
                    5 => gpu.launch(|pass| add(pass, codes[1], buffers, number).map(drop)),
                    _ => gpu.launch(|pass| add(pass, codes[0], buffers, number).map(drop)),
                };
                launched.unwrap();
                one.words.iter_mut().for_each(|word| *word = word.wrapping_add(number));
            }
        }
        pool.push(one);
    }
}

gpu_tests! {
    fn random_calls_agree_with_the_cpu() {
        let validation = Validation::default();
        let open = |route: Option<Route>| rig::attach(rig::host(&validation, route.is_none()), rig::options(route));
        let bridges = [None, Some(Route::Lent)].map(|route| open(route).unwrap());
        let mut actors: Vec<_> = bridges.into_iter().zip(1..).map(|(gpu, seed)| Actor::new(gpu, seed)).collect();
        take_turns(&mut actors, Actor::step);
        for Actor { gpu, pool, table, table_words, .. } in &mut actors {
            pool.iter().for_each(|one| one.check(gpu));
            same(&gpu.read_variable(table).unwrap(), table_words, "the table");
        }
    }
}
