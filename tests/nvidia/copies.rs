//! Copies between regions of images and pitched memory.

use cuglass::bridge::{self, Api, Buffer, Image};
use cuglass::vulkan::Bridge;
use cuglass::{ErrorKind, Format, Region, Rows, Shape};
use support::{same, table};

use crate::texels::{self, each};

on!([recorded, lent, staged, lavapipe, wgpu_recorded, gl_memory, gl_registered, gl_staged]:
    random_regions_agree_with_the_cpu
);
on!([lent]: memory_from_another_cudarc_context_value_is_ordered, the_copy_kernel_fills_its_rows_and_no_more);

/// The library only records this kernel. Here it is on a stream, where compute-sanitizer can see it.
fn the_copy_kernel_fills_its_rows_and_no_more(gpu: &mut Bridge) {
    let copy = crate::rig::kernel(gpu, include_str!("../../kernels/copy.ptx"), "copy");
    let formats = [Format::R8Uint, Format::R16Uint, Format::R32Uint, Format::Rg32Uint, Format::Rgba32Uint];
    for (format, &shape) in formats.into_iter().flat_map(|format| Shape::ALL.iter().map(move |shape| (format, shape))) {
        let desc = table::odd_image(format, shape);
        let (mut from, levels) = texels::random_image(gpu, desc, 3);
        let mut to = gpu.image(desc).unwrap();
        let [width, height, depth] = desc.extent(0);
        let mut rows = gpu.buffer::<u8>(levels[0].len()).unwrap();
        let grid = cuglass::LaunchConfig {
            grid_dim: (width.div_ceil(64), height.div_ceil(16), depth),
            block_dim: (16, 16, 1),
            shared_mem_bytes: 0,
        };
        for (image, into_image) in [(&mut from, 0), (&mut to, 1)] {
            let params = [0, 0, width * format.block_bytes(), 0, 0, 0, 0, width, height, into_image];
            crate::rig::launch!(gpu, copy, grid, (image, &mut rows, params)).unwrap();
        }
        same(&gpu.read_image(&to).unwrap(), &levels[0], desc);
    }
}

/// cudarc keeps no order between this stream and the bridge's.
fn memory_from_another_cudarc_context_value_is_ordered(gpu: &mut Bridge) {
    let stream = cuglass::cudarc::driver::CudaContext::new(0).unwrap().default_stream();
    let mut image = gpu.image(cuglass::ImageDesc::rgba8(4096, 4096)).unwrap();
    let [mut a, mut b] = [1u32, 2].map(|v| stream.clone_htod(&vec![v; 1 << 24]).unwrap());
    let mut out = stream.alloc_zeros::<u32>(1).unwrap();
    let whole = image.desc().region(0);
    let corner = Region { level: 0, origin: [4095, 4095, 0], extent: [1; 3] };
    for value in 3..6u32 {
        (0..200).for_each(|_| stream.memcpy_dtod(&a, &mut b).unwrap());
        stream.memcpy_htod(&[value], &mut a.slice_mut((1 << 24) - 1..)).unwrap();
        gpu.copy_to_image(&a, Rows::PACKED, &mut image, whole).unwrap();
        gpu.copy_from_image(&image, corner, &mut out, Rows::PACKED).unwrap();
        assert_eq!(stream.clone_dtoh(&out).unwrap(), [value]);
    }
}

/// The byte ranges of a region's rows within its level.
fn rows_in_level(format: Format, size: [u32; 3], region: &Region) -> Vec<std::ops::Range<usize>> {
    let blocks = |texels: u32| texels.div_ceil(format.block_side()) as usize;
    let bytes = format.block_bytes() as usize;
    let [x, y, z] = region.origin;
    let [width, height, depth] = region.extent;
    let rows =
        (z..z + depth).flat_map(|z| (0..blocks(height)).map(move |row| z as usize * blocks(size[1]) + blocks(y) + row));
    rows.map(|row| (row * blocks(size[0]) + blocks(x)) * bytes)
        .map(|start| start..start + blocks(width) * bytes)
        .collect()
}

fn random_regions_agree_with_the_cpu<A: Api>(gpu: &mut bridge::Bridge<A>) {
    let stream = gpu.stream().unwrap().clone();
    let mut rng = fastrand::Rng::with_seed(8);
    let formats = [
        Format::R8Unorm,
        Format::Rg8Uint,
        Format::Bgra8Srgb,
        Format::Rgba16Float,
        Format::Rgba32Sint,
        Format::Depth16Unorm,
        Format::Bc1Unorm,
        Format::Bc7Srgb,
    ];
    let mut copied = 0;
    let all = formats.into_iter().flat_map(|format| Shape::ALL.iter().map(move |&shape| (format, shape)));
    each(all.filter(|&(format, shape)| table::odd_image(format, shape).check().is_ok()), |&(format, shape)| {
        let desc = table::odd_image(format, shape);
        // The tests of formats hold each API to the ones that it must have.
        if Image::new(gpu, desc).is_err_and(|error| error.kind() == ErrorKind::UnsupportedFormat) {
            return;
        }
        copied += 1;
        let (mut image, mut model) = texels::random_image(gpu, desc, 3);
        // Through a shared buffer, through CUDA's memory, and inside a `lend`, which compressed images cannot write in.
        for way in 0..if format.block_side() == 1 { 3 } else { 2 } {
            let level = rng.u32(..3);
            let size = desc.extent(level);
            let steps = [format.block_side(), format.block_side(), 1];
            let origin = [0, 1, 2].map(|axis| rng.u32(..size[axis]) / steps[axis] * steps[axis]);
            let extent = [0, 1, 2]
                .map(|axis| rng.u32(1..=size[axis]).next_multiple_of(steps[axis]).min(size[axis] - origin[axis]));
            let region = Region { level, origin, extent };
            let ranges = rows_in_level(format, size, &region);
            let offset = 16;
            let pitch = ranges[0].len() + 3 * format.block_bytes() as usize;
            let rows = Rows { offset, pitch: Some(pitch) };
            let new = texels::random_texels(format, offset + pitch * ranges.len(), &mut rng);

            // Reads the region's old texels, and writes new ones.
            let mut old = stream.alloc_zeros::<u8>(new.len()).unwrap();
            let source = stream.clone_htod(&new).unwrap();
            let found = if way == 0 {
                let mut old = Buffer::<u8, A>::new(gpu, new.len()).unwrap();
                let source = gpu.buffer_from(&new).unwrap();
                gpu.copy_from_image(&image, region, &mut old, rows).unwrap();
                gpu.copy_to_image(&source, rows, &mut image, region).unwrap();
                gpu.read_buffer(&old).unwrap()
            } else {
                match way {
                    1 => gpu
                        .copy_from_image(&image, region, &mut old, rows)
                        .and_then(|()| gpu.copy_to_image(&source, rows, &mut image, region)),
                    _ => gpu.lend(&mut image, |_, mut lent| {
                        lent.copy_to(region, &mut old, rows).and_then(|()| lent.copy_from(&source, rows, region))
                    }),
                }
                .unwrap();
                stream.clone_dtoh(&old).unwrap()
            };

            let mut expected = vec![0; new.len()];
            let texels = &mut model[level as usize];
            for (start, range) in (offset..).step_by(pitch).zip(ranges) {
                expected[start..][..range.len()].copy_from_slice(&texels[range.clone()]);
                texels[range.clone()].copy_from_slice(&new[start..][..range.len()]);
            }
            same(&found, &expected, (format, shape, way, region, "out"));
            same(&gpu.read_region(&image, desc.region(level)).unwrap(), texels, (format, shape, way, region, "in"));
        }
    });
    assert!(copied >= 16, "only {copied} kinds of image were copied");
}
