//! Random calls on two bridges, with destroyed, foreign and lent buffers among them, against the same on the CPU.

use boundary::Watch;
use cuglass::Result;
use fastrand::Rng;

use super::calls::{Bridge, Owned, TABLE_LEN, Way};
use crate::bridge::CuglassRoute;
use crate::buffer::CuglassBuffer;
use crate::handles;
use crate::kernel::CuglassModule;
use crate::loan::CuglassLoan;
use crate::status::CuglassStatus;

const BUFFER_COUNT: usize = 8;

/// A buffer, and what it should hold.
struct Modelled {
    loan: Option<Owned<CuglassLoan>>,
    /// This is gone once the buffer has been destroyed, while `handle` goes on being passed.
    owned: Option<Owned<CuglassBuffer>>,
    handle: *mut CuglassBuffer,
    /// The index of its bridge.
    side: usize,
    words: Vec<u32>,
}

impl Modelled {
    /// The status of a call that is given this buffer and one of the bridges.
    fn status_on(&self, side: usize) -> CuglassStatus {
        if self.owned.is_none() {
            CuglassStatus::InvalidHandle
        } else if side != self.side {
            CuglassStatus::ForeignResource
        } else if self.loan.is_some() {
            CuglassStatus::OutOfTurn
        } else {
            CuglassStatus::Ok
        }
    }
}

struct Side {
    gpu: Bridge,
    /// A bridge with no CUDA has none.
    module: Option<Owned<CuglassModule>>,
}

impl Side {
    fn open(route: Option<CuglassRoute>) -> Self {
        let gpu = Bridge::open(route).unwrap();
        Self { module: route.map(|_| gpu.module().unwrap()), gpu }
    }
}

struct Model {
    /// These are dropped first, since a bridge with an open loan cannot be destroyed.
    buffers: Vec<Modelled>,
    sides: [Side; 2],
    rng: Rng,
}

/// Checks the status of a call, and gives its result if it has one.
fn expect<T>(outcome: Result<T>, status: CuglassStatus) -> Option<T> {
    let error = outcome.as_ref().err();
    assert_eq!(error.map_or(CuglassStatus::Ok, CuglassStatus::of), status, "{error:?}");
    outcome.ok()
}

impl Model {
    fn new(routes: [Option<CuglassRoute>; 2]) -> Self {
        let mut model = Self { buffers: Vec::new(), sides: routes.map(Side::open), rng: Rng::with_seed(1) };
        model.buffers = (0..BUFFER_COUNT).map(|_| model.new_buffer()).collect();
        model
    }

    /// One in eight is too large to share a block.
    fn new_buffer(&mut self) -> Modelled {
        let side = self.rng.usize(..2);
        let len = TABLE_LEN + if self.rng.u8(..8) == 0 { 300_000 } else { self.rng.usize(..5000) };
        let owned = self.sides[side].gpu.buffer(len).unwrap();
        Modelled { loan: None, handle: owned.handle, owned: Some(owned), side, words: vec![0; len] }
    }

    fn step(&mut self) {
        let index = self.rng.usize(..BUFFER_COUNT);
        match self.rng.u8(..16) {
            0 | 1 => self.buffers[index] = self.new_buffer(),
            2 => self.buffers[index].owned = None,
            _ => self.use_buffer(index),
        }
        let of_sides = self.sides.iter().map(|side| 1 + side.module.iter().count());
        let of_buffers = self.buffers.iter().map(|buffer| buffer.owned.iter().count() + buffer.loan.iter().count());
        assert_eq!(handles::count(), of_sides.chain(of_buffers).sum::<usize>());
    }

    fn use_buffer(&mut self, index: usize) {
        let Self { buffers, sides, rng } = self;
        let buffer = &mut buffers[index];
        let side = if rng.u8(..8) == 0 { 1 - buffer.side } else { buffer.side };
        let Side { gpu, module } = &sides[side];
        let status = buffer.status_on(side);
        let start = rng.usize(..buffer.words.len());
        let end = rng.usize(start + 1..=buffer.words.len());
        let word = rng.u32(..);
        match (rng.u8(..8), module) {
            (0, _) => {
                let words = vec![word; end - start];
                if expect(gpu.write(buffer.handle, start, &words), status).is_some() {
                    buffer.words[start..end].fill(word);
                }
            }
            (1, _) if status == CuglassStatus::Ok => {
                expect(gpu.write(buffer.handle, buffer.words.len() - 1, &[word; 2]), CuglassStatus::OutOfBounds);
            }
            (2 | 3, Some(_)) => {
                let way = if rng.bool() { Way::Lend } else { Way::Capture };
                if expect(gpu.fill(way, buffer.handle, end, word), status).is_some() {
                    buffer.words[..end].fill(word);
                }
            }
            (4, Some(module)) => {
                if expect(gpu.look_up(module, buffer.handle, &[word; TABLE_LEN]), status).is_some() {
                    buffer.words[..TABLE_LEN].fill(word);
                }
            }
            (5, Some(_)) => match buffer.loan.take() {
                Some(loan) => loan.end().unwrap(),
                None => buffer.loan = expect(gpu.begin_loan(buffer.handle), status),
            },
            _ => {
                let found = expect(gpu.read(buffer.handle, start, end - start), status);
                assert!(found.is_none_or(|found| found == buffer.words[start..end]), "other words were read");
            }
        }
    }

    /// Destroys every buffer, and has the bridges give their memory back.
    fn empty(&mut self) {
        for buffer in &mut self.buffers {
            buffer.loan = None;
            buffer.owned = None;
        }
        self.sides.iter().for_each(|side| side.gpu.trim().unwrap());
    }
}

/// The first round leaves what is made on first use. No later one may leave more.
fn soak(routes: [Option<CuglassRoute>; 2]) {
    let watch = Watch::start();
    let mut model = Model::new(routes);
    let mut first = None;
    for round in 0..10 {
        (0..1000).for_each(|_| model.step());
        model.empty();
        let first = first.get_or_insert_with(|| watch.census());
        assert_eq!(&watch.census_back_to(first), first, "after round {round}");
    }
    drop(model);
    assert_eq!(handles::count(), 0);
}

#[test]
fn random_calls_agree_with_the_cpu_and_leave_nothing() {
    soak([None, None]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn random_calls_with_cuda_agree_with_the_cpu_and_leave_nothing() {
    soak([Some(CuglassRoute::Recorded), Some(CuglassRoute::Lent)]);
}
