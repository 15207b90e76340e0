//! Everything is dropped in every order with work in flight, and each round starts again in the same process.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use boundary::Watch;
use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::frames::Ring;
use cuglass::{Format, ImageDesc, Route, vulkan};
use support::device;
use support::gl::Context;
use support::host_code::HostCode;

use crate::capture;
use crate::faults::{Bench, on_routes};
use crate::rig::{FRAME, VARIABLES, launch};

type Part = Box<dyn Send>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    Plainly,
    OnAnotherThread,
    InAPanic,
}

impl Manner {
    fn drop(self, part: Part) {
        match self {
            Self::Plainly => drop(part),
            Self::OnAnotherThread => std::thread::spawn(move || drop(part)).join().unwrap(),
            Self::InAPanic => in_a_panic(part),
        }
    }
}

fn in_a_panic<T>(part: T) {
    let unwind = || {
        let _held = part;
        resume_unwind(Box::new(()))
    };
    assert!(catch_unwind::<_, ()>(AssertUnwindSafe(unwind)).is_err());
}

fn orders() -> impl Iterator<Item = (Manner, [usize; 4])> {
    let all = (0..256)
        .map(|n| [n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6])
        .filter(|order| (0..4).all(|part| order.contains(&part)));
    all.flat_map(|order| [Manner::Plainly, Manner::OnAnotherThread, Manner::InAPanic].map(|manner| (manner, order)))
}

/// Starts a kernel of a few milliseconds, and gives its resources and itself.
fn start_work<A: Api>(gpu: &mut Bridge<A>) -> (Part, Part) {
    let exchange = gpu.module(FRAME).unwrap().kernel("exchange").unwrap();
    let mut wrong = Buffer::<u32, A>::new(gpu, 1).unwrap();
    let [mut to, mut from] =
        [Format::Rgba8Unorm, Format::R32Uint].map(|format| Image::new(gpu, ImageDesc::new(format, 64, 64)).unwrap());
    launch!(gpu, exchange, to.grid(), (&mut to, &mut from, &mut wrong, 0u32, 0u32)).unwrap();
    assert_eq!(gpu.read_buffer(&wrong).unwrap(), [0]);
    let mut ring = Ring::new(gpu, 2, |gpu| Buffer::<u32, A>::new(gpu, 9)).unwrap();
    launch!(gpu, exchange, to.grid(), (&mut to, &mut from, &mut wrong, 0u32, 10_000_000u32)).unwrap();
    ring.fill(gpu, |stream, mut words| Ok(stream.memset_zeros(&mut words)?)).unwrap();
    (Box::new((to, from, wrong, ring)), Box::new(exchange))
}

/// Sets a variable that a kernel reads, and captures a sort with scratch memory in a buffer that has a block to itself.
fn start_capture<A: Api>(gpu: &mut Bridge<A>) -> (Part, Part) {
    let module = gpu.module(VARIABLES).unwrap();
    let table = module.variable::<u32>("table").unwrap();
    let [mut keys, mut sums] = [(); 2].map(|()| Buffer::<u32, A>::new(gpu, 300_000).unwrap());
    gpu.write_variable(&table, &[3; 3000]).unwrap();
    launch!(gpu, module.kernel("look_up").unwrap(), keys.grid(), (&mut keys,)).unwrap();
    let code = HostCode::load("algorithms", "sort_and_scan");
    gpu.launch(|pass| capture::add(pass, code, (&mut keys, &mut sums), 0).map(drop)).unwrap();
    (Box::new((keys, sums)), Box::new(table))
}

/// The first round may leave what the drivers make once.
fn leaves_nothing(watch: &Watch, mut round: impl FnMut(Manner, [usize; 4])) {
    let mut before = None;
    for (manner, order) in orders() {
        round(manner, order);
        let census =
            watch.census_when(|census| census.len() == 1 && before.as_ref().is_none_or(|before| census == before));
        assert_eq!(&census, before.get_or_insert(census.clone()), "{manner:?} {order:?}");
        assert_eq!(census.len(), 1, "{manner:?} {order:?} left {census:?}");
    }
}

fn in_every_order_after(start: fn(&mut vulkan::Bridge) -> (Part, Part), route: Route) {
    let bench = Bench::new(route);
    leaves_nothing(&bench.watch, |manner, order| {
        let stream = bench.stream.context().new_stream().unwrap();
        let mut gpu = bench.attach(&stream).unwrap();
        let (resources, kernel) = start(&mut gpu);
        let mut parts = [Box::new(gpu) as Part, resources, kernel, Box::new(stream)].map(Some);
        order.into_iter().for_each(|part| manner.drop(parts[part].take().unwrap()));
    });
}

fn in_every_order(route: Route) {
    in_every_order_after(start_work, route);
}

fn in_every_order_after_a_capture(route: Route) {
    in_every_order_after(start_capture, route);
}

on_routes!(in_every_order, in_every_order_after_a_capture);

/// Once the bridge is gone, only the context's thread can free OpenGL's objects, so that one drops the rest.
fn in_every_order_on_gl(sharing: cuglass::gl::Sharing) {
    let context = Context::nvidia(true);
    let _keeps_cuda = device::stream();
    let watch = Watch::start();
    leaves_nothing(&watch, |manner, order| {
        let stream = device::stream();
        let options = cuglass::gl::Options { sharing: Some(sharing), ..Default::default() };
        // SAFETY: the loader is the current context's.
        let mut gpu = unsafe { cuglass::gl::Bridge::attach_with(context.loader(), stream.clone(), options) }.unwrap();
        let (resources, kernel) = start_work(&mut gpu);
        let mut gpu = Some(gpu);
        let mut parts = [None, Some(resources), Some(kernel), Some(Box::new(stream) as Part)];
        for part in order {
            match parts[part].take() {
                Some(part) if gpu.is_some() || manner != Manner::OnAnotherThread => manner.drop(part),
                Some(part) => drop(part),
                None if manner == Manner::InAPanic => in_a_panic(gpu.take()),
                None => gpu = None,
            }
        }
    });
}

gpu_tests! {
    fn in_every_order_on_gl_memory() {
        in_every_order_on_gl(cuglass::gl::Sharing::Memory);
    }

    fn in_every_order_on_gl_registered() {
        in_every_order_on_gl(cuglass::gl::Sharing::Registered);
    }
}
