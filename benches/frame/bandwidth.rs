//! `convert` against the card's copy bandwidth.

use std::time::Instant;

use cuglass::vulkan::{Bridge, Buffer, Converter, Image};
use cuglass::{ArrayDesc, Colormap, Element, Format, ImageDesc, Mapping, ValueRange};

use crate::routes::Setup;
use crate::{Args, BATCHES, median, print_json};

const CALLS_IN_A_BATCH: usize = 200;
/// Inputs and outputs take turns, so that none is still in the L2 cache at 4K.
const SETS: usize = 4;

struct Case {
    name: &'static str,
    array: ArrayDesc,
    format: Format,
    mapping: Mapping,
    /// Whether a batch is one pass, in place of a submission for each call.
    in_pass: bool,
}

fn cases(width: u32, height: u32) -> Vec<Case> {
    let case =
        |name, array| Case { name, array, format: Format::Rgba8Srgb, mapping: Mapping::default(), in_pass: false };
    let viridis = Mapping { colormap: Colormap::Viridis, ..Default::default() };
    let field = ArrayDesc::hw(Element::F32, height, width);
    let packed = |element, channels| ArrayDesc::hwc(element, height, width, channels);
    vec![
        Case { mapping: viridis, ..case("convert/hw-f32", field) },
        Case { mapping: viridis, in_pass: true, ..case("convert/hw-f32-in-pass", field) },
        Case { mapping: Mapping { range: ValueRange::Auto, ..viridis }, ..case("convert/hw-f32-auto", field) },
        case("convert/hwc3-f32", packed(Element::F32, 3)),
        case("convert/chw3-f32", ArrayDesc::chw(Element::F32, 3, height, width)),
        case("convert/hwc4-f32", packed(Element::F32, 4)),
        Case { format: Format::Rgba16Float, ..case("convert/hwc4-f32-half", packed(Element::F32, 4)) },
        case("convert/hwc3-u8", packed(Element::U8, 3)),
    ]
}

/// Microseconds a call. `batch` makes the calls, on the sets that it is given, and waits for them.
fn time(calls: usize, batch: impl FnOnce(Vec<usize>)) -> f64 {
    let sets = (0..SETS).cycle().take(calls).collect();
    let start = Instant::now();
    batch(sets);
    start.elapsed().as_secs_f64() * 1e6 / calls as f64
}

/// Texels in the last row whose red is not what the input gives.
fn wrong_texels(gpu: &mut Bridge, case: &Case, values: &[f32], image: &Image) -> u32 {
    let ArrayDesc { element, width, height, strides, .. } = case.array;
    let row: Vec<u8> = gpu
        .read_region(image, cuglass::Region { level: 0, origin: [0, height - 1, 0], extent: [width, 1, 1] })
        .unwrap();
    let differs = |(x, texel): (isize, &[u8])| {
        let index = ((height as isize - 1) * strides[0] + x * strides[1]) as usize;
        let level = if element == Element::U8 {
            cuglass::bytemuck::cast_slice(values)[index]
        } else {
            (values[index] * 255.0).round() as u8
        };
        let red = if texel.len() == 4 {
            texel[0]
        } else {
            (half::f16::from_le_bytes([texel[0], texel[1]]).to_f32() * 255.0).round() as u8
        };
        red != case.mapping.colormap.color(level)[0]
    };
    (0..).zip(row.chunks(case.format.block_bytes() as usize)).filter(|&texel| differs(texel)).count() as u32
}

/// Prints the cases, and says whether all gave the right texels.
pub fn run(setup: &Setup, args: &Args) -> bool {
    let [(width, height)] = args.sizes(&[(3840, 2160)])[..] else { return true };
    let cases: Vec<_> = cases(width, height).into_iter().filter(|case| args.wants(case.name)).collect();
    if cases.is_empty() {
        return true;
    }
    let mut gpu = setup.attach(None);
    let stream = &setup.stream;
    let pixels = width as usize * height as usize;
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..pixels * 4).map(|_| f32::from(rng.u8(..)) / 255.0).collect();
    let inputs: Vec<Buffer<f32>> = (0..SETS).map(|_| gpu.buffer_from(&values).unwrap()).collect();
    let mut copies: Vec<_> =
        (0..SETS).map(|_| (stream.clone_htod(&values).unwrap(), stream.clone_htod(&values).unwrap())).collect();
    let mut copy = |sets: Vec<usize>| {
        for set in sets {
            let (from, to) = &mut copies[set];
            stream.memcpy_dtod(from, to).unwrap();
        }
        stream.synchronize().unwrap();
    };
    let mut converter = Converter::new(&mut gpu).unwrap();
    if !args.json {
        println!(
            "\n{:<24}{:>12}{:>10}{:>12}{:>10}{:>10}{:>7}",
            "case", "size", "µs", "latency µs", "GB/s", "of a copy", "wrong"
        );
    }
    let mut all_right = true;
    for case in &cases {
        let mut images: Vec<_> =
            (0..SETS).map(|_| gpu.image(ImageDesc::new(case.format, width, height)).unwrap()).collect();
        let mut convert = |sets: Vec<usize>| {
            let mut sets = sets.into_iter();
            let Case { array, mapping, .. } = case;
            match case.in_pass {
                true => gpu
                    .launch(|pass| {
                        sets.try_for_each(|set| converter.add(pass, &inputs[set], array, &mut images[set], mapping))
                    })
                    .map(drop),
                false => sets.try_for_each(|set| gpu.convert(&inputs[set], array, &mut images[set], mapping).map(drop)),
            }
            .unwrap();
            gpu.wait().unwrap();
        };
        // The first call after a copy switches the GPU back from CUDA, so it is not timed.
        let mut timed = |calls| (time(1, &mut convert), time(calls, &mut convert)).1;
        let (mut own, mut baseline): (Vec<_>, Vec<_>) =
            (0..=BATCHES).map(|_| (timed(CALLS_IN_A_BATCH), time(CALLS_IN_A_BATCH, &mut copy))).unzip();
        let us = median(&mut own[1..]);
        let copy_us = median(&mut baseline[1..]);
        let latency = median(&mut [(); 11].map(|()| timed(1)));
        let wrong = wrong_texels(&mut gpu, case, &values, &images[0]);
        all_right &= wrong == 0;
        // The floor: each input byte read once, and each texel written once.
        let bytes =
            pixels * (case.array.channels as usize * case.array.element.bytes() + case.format.block_bytes() as usize);
        let rate = bytes as f64 / us / 1e3;
        let copy_rate = (pixels * 32) as f64 / copy_us / 1e3;
        if args.json {
            print_json(case.name, (width, height), us, latency, wrong);
        } else {
            let size = format!("{width}×{height}");
            let share = format!("{:.0}%", 100.0 * rate / copy_rate);
            println!("{:<24}{size:>12}{us:>10.1}{latency:>12.1}{rate:>10.0}{share:>10}{wrong:>7}", case.name);
        }
    }
    all_right
}
