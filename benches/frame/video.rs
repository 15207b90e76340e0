//! Video conversion and `gather`, beside a CUDA copy that moves as many bytes.

use std::time::Instant;

use cuglass::convert::{VideoDesc, VideoFormat};
use cuglass::vulkan::{Bridge, Buffer, Image};
use cuglass::{ArrayDesc, Element, Format, ImageDesc};

use crate::routes::Setup;
use crate::{Args, BATCHES, median, print_json};

const CALLS_IN_A_BATCH: usize = 200;
/// Inputs and outputs take turns, so that none is still in the L2 cache at 4K.
const SETS: usize = 4;

/// The two ends of a case. Each has room for any.
struct Set {
    frame: Buffer<u8>,
    other: Buffer<u8>,
    image: Image,
}

type Call = Box<dyn Fn(&mut Bridge, &mut Set)>;

/// Each case's name, its image's format, the bytes that it reads and writes, and its call.
fn cases(width: u32, height: u32) -> Vec<(&'static str, Format, usize, Call)> {
    let texels = width as usize * height as usize;
    let [nv12, p010] = [VideoFormat::Nv12, VideoFormat::P010].map(|format| VideoDesc::new(format, width, height));
    let decode = |frame: VideoDesc| -> Call {
        Box::new(move |gpu, set| _ = gpu.convert_video(&set.frame, &frame, &mut set.image).unwrap())
    };
    let gather = |array: ArrayDesc| -> Call {
        Box::new(move |gpu, set| _ = gpu.gather(&set.frame, &array.strided(), &mut set.other).unwrap())
    };
    let encode: Call = Box::new(move |gpu, set| _ = gpu.convert_to_video(&set.image, &nv12, &mut set.frame).unwrap());
    vec![
        ("video/nv12-in", Format::Rgba8Unorm, nv12.bytes() + 4 * texels, decode(nv12)),
        ("video/p010-in", Format::Rgb10a2Unorm, p010.bytes() + 4 * texels, decode(p010)),
        ("video/nv12-out", Format::Rgba8Unorm, nv12.bytes() + 4 * texels, encode),
        ("gather/packed", Format::R8Unorm, 24 * texels, gather(ArrayDesc::hwc(Element::F32, height, width, 3))),
        ("gather/transposed", Format::R8Unorm, 24 * texels, gather(ArrayDesc::chw(Element::F32, 3, height, width))),
    ]
}

/// Microseconds a call, in a batch that ends with `finish`. A first call wakes the GPU, and is not timed.
fn time<State>(state: &mut State, call: impl Fn(&mut State, usize), finish: impl Fn(&mut State)) -> f64 {
    call(state, 0);
    finish(state);
    let start = Instant::now();
    (0..CALLS_IN_A_BATCH).for_each(|index| call(state, index % SETS));
    finish(state);
    start.elapsed().as_secs_f64() * 1e6 / CALLS_IN_A_BATCH as f64
}

pub fn run(setup: &Setup, args: &Args) {
    let stream = &setup.stream;
    for (width, height) in args.sizes(&[(333, 77), (1920, 1080), (3840, 2160)]) {
        for (name, format, bytes, call) in cases(width, height).into_iter().filter(|case| args.wants(case.0)) {
            let mut gpu = setup.attach(None);
            let room = 12 * width as usize * height as usize;
            let mut new_set = || Set {
                frame: gpu.buffer_from(&support::random_bytes(1, room)).unwrap(),
                other: gpu.buffer(room).unwrap(),
                image: gpu.image(ImageDesc::new(format, width, height)).unwrap(),
            };
            let sets = [(); SETS].map(|()| new_set());
            let mut own = (gpu, sets);
            let mut pairs = [(); SETS].map(|()| [(); 2].map(|()| stream.alloc_zeros::<u8>(bytes / 2).unwrap()));
            let mut batch = || {
                let copy = |pairs: &mut [[_; 2]; SETS], set: usize| {
                    let [from, to] = &mut pairs[set];
                    stream.memcpy_dtod(from, to).unwrap();
                };
                (
                    time(&mut own, |(gpu, sets), set| call(gpu, &mut sets[set]), |(gpu, _)| gpu.wait().unwrap()),
                    time(&mut pairs, copy, |_| stream.synchronize().unwrap()),
                )
            };
            let (mut calls, mut copies): (Vec<_>, Vec<_>) = (0..=BATCHES).map(|_| batch()).unzip();
            let [us, floor] = [&mut calls, &mut copies].map(|times| median(&mut times[1..]));
            if args.json {
                print_json(name, (width, height), us, 0.0, 0);
                print_json(&format!("{name}-floor"), (width, height), floor, 0.0, 0);
            } else {
                println!("{name:<24}{:>12}{us:>10.1} µs, and a copy {floor:.1}", format!("{width}×{height}"));
            }
        }
    }
}
