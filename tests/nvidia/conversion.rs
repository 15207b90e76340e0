//! `convert` against the CPU.

use std::any::TypeId;

use cuglass::bridge::{Api, Bridge, Image};
use cuglass::convert::{Converter, Strided};
use cuglass::gl::OpenGl;
use cuglass::viewer::{Event, Style, Viewer, ViewerOptions};
use cuglass::{ArrayDesc, Colormap, Element, ErrorKind, Format, ImageDesc, Mapping, Route, ValueRange};
use half::{bf16, f16};
use support::{random_bytes, refused};

use crate::rig;
use crate::texels::{close, decode, each};

on!(every_api: arrays_agree_with_the_cpu);
on!([recorded, lent, staged, gl_memory]: photographs_keep_their_bytes_and_gamma_is_applied_once);
on!([recorded, lent, staged]: ranges_survive_extremes, doubles_keep_their_detail, integers_and_magnitudes_are_mapped);
on!(every_api: an_array_is_gathered_at_any_strides);

const WIDTH: u32 = 131;
const HEIGHT: u32 = 19;

/// Random numbers, as bytes and as values. Floats go outside 0 to 1, and a few are not finite.
fn numbers(element: Element, len: usize, rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<f32>) {
    let number = |_| {
        let float =
            *[f32::NAN, f32::INFINITY, f32::NEG_INFINITY].get(rng.usize(..200)).unwrap_or(&(rng.f32() * 1.5 - 0.25));
        let byte = rng.u8(9..250);
        let word = rng.u16(..);
        match element {
            Element::U8 => (vec![byte], byte.into()),
            Element::U16 => (word.to_le_bytes().into(), word.into()),
            Element::F16 => (f16::from_f32(float).to_le_bytes().into(), f16::from_f32(float).to_f32()),
            Element::Bf16 => (bf16::from_f32(float).to_le_bytes().into(), bf16::from_f32(float).to_f32()),
            Element::F64 => (f64::from(float).to_le_bytes().into(), float),
            Element::Bool => (vec![byte & 1], (byte & 1).into()),
            _ => (float.to_le_bytes().into(), float),
        }
    };
    let (bytes, values): (Vec<Vec<u8>>, _) = (0..len).map(number).unzip();
    (bytes.concat(), values)
}

fn arrays_agree_with_the_cpu<A: Api>(gpu: &mut Bridge<A>) {
    let mut rng = fastrand::Rng::with_seed(9);
    // OpenGL has no BGRA images.
    let has_bgra = TypeId::of::<A>() != TypeId::of::<OpenGl>();
    let byte_formats = &[Format::Rgba8Unorm, Format::Bgra8Unorm][..1 + usize::from(has_bgra)];
    let elements = [Element::U8, Element::U16, Element::F16, Element::Bf16, Element::F32, Element::F64, Element::Bool];
    let cases = elements
        .into_iter()
        .flat_map(|element| (1..=4).flat_map(move |channels| (0..6).map(move |variant| (element, channels, variant))));
    each(cases, |&(element, channels, variant)| {
        let (bytes, values) = numbers(element, 300 * 20 * 4, &mut rng);
        let array = match variant % 3 {
            0 => ArrayDesc::hwc(element, HEIGHT, WIDTH, channels),
            1 => ArrayDesc::chw(element, channels, HEIGHT, WIDTH),
            // Every other pixel, upside down, with the channels reversed.
            _ => ArrayDesc::hwc(element, HEIGHT, WIDTH, channels).with_strides(19 * 1200 + 3, [-1200, 8, -1]),
        };
        let at = |pixel: u32, channel: u32| {
            let steps = [pixel / WIDTH, pixel % WIDTH, channel]
                .into_iter()
                .zip(array.strides)
                .map(|(count, stride)| count as isize * stride);
            f64::from(values[(array.offset as isize + steps.sum::<isize>()) as usize])
        };
        let top =
            if matches!(element, Element::U8 | Element::U16) { 256f64.powi(element.bytes() as i32) - 1.0 } else { 1.0 };
        let colours = (0..WIDTH * HEIGHT)
            .flat_map(|pixel| (0..channels.min(3)).map(move |channel| at(pixel, channel)))
            .filter(|v| v.is_finite());
        let [least, greatest] = colours.fold([f64::MAX, f64::MIN], |[low, high], v| [low.min(v), high.max(v)]);
        let (range, [low, high]) = match rng.u8(..6) {
            0 => (ValueRange::Natural, [0.0, top]),
            1 => (ValueRange::Fixed(0.75 * top, 0.25 * top), [0.75 * top, 0.25 * top]),
            2 => (ValueRange::Open(Some(0.25 * top), None), [0.25 * top, greatest]),
            3 => (ValueRange::Open(None, Some(0.75 * top)), [least, 0.75 * top]),
            4 => (ValueRange::Centred, [-greatest.max(-least), greatest.max(-least)]),
            _ => (ValueRange::Auto, [least, greatest]),
        };
        let mapping = Mapping {
            range,
            colormap: [Colormap::Grey, Colormap::Viridis][rng.usize(..2)],
            nan: [255, 51, 0, 102],
            linear: false,
        };
        let format = if variant < 3 { Format::Rgba16Float } else { byte_formats[rng.usize(..byte_formats.len())] };

        let mut image = Image::new(gpu, ImageDesc::new(format, WIDTH, HEIGHT)).unwrap();
        if rng.bool() {
            let buffer = gpu.buffer_from(&bytes).unwrap();
            assert_eq!(gpu.convert(&buffer, &array, &mut image, &mapping).unwrap().route, gpu.report().unwrap().route);
        } else {
            let slice = gpu.stream().unwrap().clone_htod(&bytes).unwrap();
            assert_ne!(gpu.convert(&slice, &array, &mut image, &mapping).unwrap().route, Route::Recorded);
        }

        let expected = (0..WIDTH * HEIGHT).map(|pixel| {
            let unit = |channel| {
                if channel < channels { ((at(pixel, channel) - low) / (high - low)).clamp(0.0, 1.0) } else { 0.0 }
            };
            let [r, g, b] = mapping.colormap.color((unit(0) * 255.0).round() as u8).map(|byte| f64::from(byte) / 255.0);
            match channels {
                _ if (0..channels).any(|channel| at(pixel, channel).is_nan()) => [1.0, 0.2, 0.0, 0.4],
                1 => [r, g, b, 1.0],
                _ => {
                    [unit(0), unit(1), unit(2), if channels == 4 { (at(pixel, 3) / top).clamp(0.0, 1.0) } else { 1.0 }]
                }
            }
        });
        let found: Vec<_> = gpu
            .read_image(&image)
            .unwrap()
            .chunks(format.block_bytes() as usize)
            .map(|texel| decode(format, texel))
            .collect();
        // A value on the line between two colours of a map may take either.
        let tolerance = if channels == 1 { 3.1 / 255.0 } else { 0.51 / 255.0 };
        close(&found, &Vec::from_iter(expected), tolerance, (element, channels, format, mapping));
    });
}

fn photographs_keep_their_bytes_and_gamma_is_applied_once<A: Api>(gpu: &mut Bridge<A>) {
    let bytes = random_bytes(1, (WIDTH * HEIGHT * 4) as usize);
    let photo = gpu.buffer_from(&bytes).unwrap();
    let quarter = gpu.buffer_from(&[0.25f32, 1.0, 0.0]).unwrap();
    for (format, encoded) in [(Format::Rgba8Unorm, 64), (Format::Rgba8Srgb, 137)] {
        let mut image = Image::new(gpu, ImageDesc::new(format, WIDTH, HEIGHT).with_levels(2)).unwrap();
        gpu.convert(&photo, &ArrayDesc::hwc(Element::U8, HEIGHT, WIDTH, 4), &mut image, &Mapping::default()).unwrap();
        assert!(gpu.read_image::<u8>(&image).unwrap() == bytes, "{format:?}");
        let everywhere = ArrayDesc::hwc(Element::F32, HEIGHT, WIDTH, 3).with_strides(0, [0, 0, 1]);
        gpu.convert(&quarter, &everywhere, &mut image, &Mapping { linear: true, ..Default::default() }).unwrap();
        assert!(
            gpu.read_image::<[u8; 4]>(&image).unwrap().iter().all(|&texel| texel == [encoded, 255, 0, 255]),
            "{format:?}"
        );
    }
}

fn ranges_survive_extremes<A: Api>(gpu: &mut Bridge<A>) {
    let mut image = Image::new(gpu, ImageDesc::rgba8(3, 1)).unwrap();
    let auto = Mapping { range: ValueRange::Auto, ..Default::default() };
    let mut converter = Converter::new(gpu).unwrap();
    for (values, reds, range) in [
        ([-3e38, 1e38, 3e38], [0, 170, 255], Some([-3e38, 3e38])),
        ([-3e-30, -1e-30, 3e-30], [0, 85, 255], Some([-3e-30, 3e-30])),
        ([f32::MIN, 0.0, f32::MIN], [0, 255, 0], Some([f32::MIN, 0.0])),
        ([0.0, 1e-39, 3e-39], [0, 85, 255], Some([0.0, 3e-39])),
        ([7.0, 7.0, 7.0], [0, 0, 0], Some([7.0, 7.0])),
        ([f32::NAN; 3], [255; 3], None),
    ] {
        let buffer = gpu.buffer_from(&values).unwrap();
        gpu.launch(|pass| converter.add(pass, &buffer, &ArrayDesc::hw(Element::F32, 1, 3), &mut image, &auto)).unwrap();
        let found: Vec<u8> = gpu.read_image::<[u8; 4]>(&image).unwrap().iter().map(|texel| texel[0]).collect();
        assert_eq!((&found[..], converter.found_range(gpu).unwrap()), (&reds[..], range));
    }
}

fn doubles_keep_their_detail<A: Api>(gpu: &mut Bridge<A>) {
    let mut image = Image::new(gpu, ImageDesc::rgba8(1, 1)).unwrap();
    for values in [[1e15, 1e15 + 1.0, 1e15 + 3.0], [-1.5e308, -0.5e308, 1.5e308], [0.0, 1e-310, 3e-310]] {
        let buffer = gpu.buffer_from::<f64>(&values).unwrap();
        for range in [ValueRange::Auto, ValueRange::Fixed(values[0], values[2])] {
            let mapping = Mapping { range, ..Default::default() };
            gpu.convert(&buffer, &ArrayDesc::hwc(Element::F64, 1, 1, 3), &mut image, &mapping).unwrap();
            assert_eq!(gpu.read_image::<u8>(&image).unwrap(), [0, 85, 255, 255], "{values:?} {range:?}");
        }
    }
}

fn integers_and_magnitudes_are_mapped<A: Api>(gpu: &mut Bridge<A>) {
    use cuglass::bytemuck::cast_slice;
    let mut image = Image::new(gpu, ImageDesc::rgba8(1, 1)).unwrap();
    let cases: [(Element, &[u8]); 8] = [
        (Element::I8, cast_slice(&[-100i8, -40, 80])),
        (Element::I16, cast_slice(&[-30_000i16, -10_000, 30_000])),
        (Element::I32, cast_slice(&[i32::MIN, i32::MIN + 1, i32::MIN + 3])),
        (Element::U32, cast_slice(&[u32::MAX - 3, u32::MAX - 2, u32::MAX])),
        (Element::I64, cast_slice(&[-(1i64 << 50) - 1, -(1 << 50), -(1 << 50) + 2])),
        (Element::U64, cast_slice(&[0, 1u64 << 62, 3 << 62])),
        (Element::Complex64, cast_slice(&[0f32, 0.0, 3e37, -4e37, -12e37, 9e37])),
        (Element::Complex128, cast_slice(&[0f64, 0.0, 3e300, -4e300, -12e300, 9e300])),
    ];
    for (element, bytes) in cases {
        let buffer = gpu.buffer_from(bytes).unwrap();
        let mapping = Mapping { range: ValueRange::Auto, ..Default::default() };
        gpu.convert(&buffer, &ArrayDesc::hwc(element, 1, 1, 3), &mut image, &mapping).unwrap();
        assert_eq!(gpu.read_image::<u8>(&image).unwrap(), [0, 85, 255, 255], "{element:?}");
    }
}

fn an_array_is_gathered_at_any_strides<A: Api>(gpu: &mut Bridge<A>) {
    let mut rng = fastrand::Rng::with_seed(10);
    let bytes = random_bytes(2, 1 << 20);
    let buffer = gpu.buffer_from(&bytes).unwrap();
    let slice = gpu.stream().unwrap().clone_htod(&bytes).unwrap();
    for element in [Element::U8, Element::F16, Element::F32, Element::I64, Element::Complex128] {
        for (shape, strides) in [
            ([1, 1, 1, 1], [0; 4]),
            ([1, 7, 331, 3], [0, 993, 3, 1]),
            ([2, 3, 40, 16], [4096, 1024, -32, 1]),
            ([3, 5, 7, 11], [1, 0, -200, 3]),
        ] {
            let array = Strided { element, offset: 2048 + rng.usize(..2), shape, strides };
            let along = |starts: Vec<isize>, (size, stride): (u32, isize)| {
                starts.iter().flat_map(|start| (0..size as isize).map(move |index| start + index * stride)).collect()
            };
            let indices = shape.into_iter().zip(strides).fold(vec![array.offset as isize], along);
            let numbers = indices.iter().map(|&index| &bytes[index as usize * element.bytes()..][..element.bytes()]);
            let mut expected = Vec::from_iter(numbers).concat();
            expected.extend([0; 20]);
            let mut to = gpu.buffer_from(&vec![0u8; expected.len()]).unwrap();
            if rng.bool() { gpu.gather(&buffer, &array, &mut to) } else { gpu.gather(&slice, &array, &mut to) }
                .unwrap();
            assert!(gpu.read_buffer(&to).unwrap() == expected, "{array:?}");
        }
    }
}

/// The picture that the viewer saves of an array in a buffer.
fn shown<T: cuglass::bytemuck::Pod>(values: &[T], array: &ArrayDesc) -> Vec<u8> {
    let (_validation, mut gpu) = rig::recorded();
    let folder = tempfile::tempdir().unwrap();
    let buffer = gpu.buffer_from(values).unwrap();
    let out = folder.path().join("a.png");
    let options = ViewerOptions { size: (array.width, array.height), out: Some(out.clone()), ..Default::default() };
    let style = Style { colormap: Colormap::Grey, color_bar: false, ..Default::default() };
    Viewer::with_bridge(gpu, options).unwrap().show_array(&buffer, array, &style).unwrap();
    image::open(out).unwrap().into_rgb8().pixels().map(|pixel| pixel[0]).collect()
}

gpu_tests! {
    fn the_viewer_finds_the_range_of_bytes_and_of_doubles_far_from_zero() {
        let levels = Vec::from_iter(0..=255u8);
        assert_eq!(shown(&levels, &ArrayDesc::hw(Element::U8, 8, 32)), levels);
        let backward = Vec::from_iter(levels.iter().rev().map(|&level| 1e15 + f64::from(level)));
        assert_eq!(shown(&backward, &ArrayDesc::hw(Element::F64, 8, 32).with_strides(255, [-32, -1, 0])), levels);
    }

    fn a_field_has_distinct_ends_at_the_limits_of_floats() {
        let row = ArrayDesc::hw(Element::F32, 1, 3);
        assert_eq!(shown(&[f32::MIN, 0.0, 1.0], &row), [0, 255, 255]);
        assert_eq!(shown(&[f32::MAX, 0.0, 1.0], &row), [255, 0, 0]);
        assert_eq!(shown(&[f32::MIN, f32::MAX / 3.0, f32::MAX], &row), [0, 170, 255]);
        assert_eq!(shown(&[0f32, 1e-39, 3e-39], &row), [0, 85, 255]);
    }

    fn the_probe_of_colours_gives_the_arrays_own_numbers() {
        for open in [rig::lent, rig::recorded] {
            let (_validation, mut gpu) = open();
            let folder = tempfile::tempdir().unwrap();
            let values = Vec::from_iter((0..24).map(|index| index as f32 / 7.0 - 1.5));
            let floats = gpu.buffer_from(&values).unwrap();
            let halves = gpu.buffer_from(&Vec::from_iter(values.iter().map(|&value| f16::from_f32(value)))).unwrap();
            let options = ViewerOptions { size: (4, 2), out: Some(folder.path().join("a.png")), ..Default::default() };
            let mut viewer = Viewer::with_bridge(gpu, options).unwrap();
            let style = Style { range: ValueRange::Fixed(-1.0, 1.0), ..Default::default() };
            viewer.handle(Event::Cursor(Some([2.5, 1.5])));
            // The probe lags by two frames.
            for _ in 0..3 {
                viewer.show_array(&floats, &ArrayDesc::chw(Element::F32, 3, 2, 4), &style).unwrap();
            }
            assert_eq!(viewer.probe(), Some(([2, 1], [values[6], values[14], values[22], 1.0].map(f64::from))));
            for _ in 0..3 {
                viewer.show_array(&halves, &ArrayDesc::hwc(Element::F16, 2, 4, 3), &style).unwrap();
            }
            let rounded = [values[18], values[19], values[20], 1.0].map(|value| f16::from_f32(value).to_f64());
            assert_eq!(viewer.probe(), Some(([2, 1], rounded)));
        }
    }

    fn arrays_that_do_not_fit_are_refused() {
        let (_validation, mut gpu) = rig::lent();
        let mut image = gpu.image(ImageDesc::rgba8(4, 2)).unwrap();
        let slice = gpu.stream().unwrap().alloc_zeros::<u8>(40).unwrap();
        let field = ArrayDesc::hw(Element::F32, 2, 4);
        let plain = Mapping::default();
        refused(
            gpu.convert(&slice, &ArrayDesc::hw(Element::F32, 4, 2), &mut image, &plain),
            ErrorKind::InvalidSize,
            "height first",
        );
        refused(
            gpu.convert(&slice, &ArrayDesc::hwc(Element::U8, 2, 4, 5), &mut image, &plain),
            ErrorKind::InvalidSize,
            "chw",
        );
        refused(gpu.convert(&slice.slice(..28), &field, &mut image, &plain), ErrorKind::OutOfBounds, "has 7");
        refused(gpu.convert(&slice.slice(1..), &field, &mut image, &plain), ErrorKind::Misaligned, "aligned");
        refused(
            gpu.convert(&slice, &field, &mut image, &Mapping { range: ValueRange::Fixed(1.0, 1.0), ..plain }),
            ErrorKind::InvalidValue,
            "from 1 to 1",
        );
    }
}
