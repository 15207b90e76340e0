//! Memsets and copies, against the same on the CPU.

use cuglass::bridge::{Api, Bridge, Image};
use cuglass::cudarc::driver::sys;
use cuglass::{Format, ImageDesc, Region, Rows};
use support::{random_bytes, same};

on!([recorded, lent, wgpu_recorded]: memsets_and_copies_at_any_alignment, copies_to_and_from_images);

const SIZE: usize = 1 << 16;

/// Rows of bytes in slices, somewhere in a buffer.
#[derive(Clone, Copy, Debug)]
struct Place {
    start: usize,
    origin: [usize; 3],
    pitch: usize,
    height: usize,
}

impl Place {
    /// Its start and its pitch are multiples of `align`.
    fn random(rng: &mut fastrand::Rng, [width, height, _]: [usize; 3], align: usize) -> Self {
        let origin = [align * rng.usize(..4), rng.usize(..2), rng.usize(..2)];
        let pitch = (origin[0] + width + rng.usize(..40)).next_multiple_of(align);
        Self { start: align * rng.usize(..1000), origin, pitch, height: origin[1] + height + rng.usize(..2) }
    }

    fn offset(&self, row: usize, slice: usize) -> usize {
        let [x, y, z] = self.origin;
        self.start + ((z + slice) * self.height + y + row) * self.pitch + x
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Set { element: usize, value: u32 },
    Copy { from: Place },
}

/// # Safety
/// The places lie in the buffers at these addresses.
unsafe fn queue(
    stream: sys::CUstream,
    [target, source]: [u64; 2],
    to: Place,
    extent: [usize; 3],
    step: Step,
) -> sys::CUresult {
    let [width, height, depth] = extent;
    let start = target + to.offset(0, 0) as u64;
    // SAFETY: the caller vouches for the places.
    unsafe {
        match step {
            Step::Set { element: 1, value } if height == 1 => sys::cuMemsetD8Async(start, value as u8, width, stream),
            Step::Set { element: 1, value } => {
                sys::cuMemsetD2D8Async(start, to.pitch, value as u8, width, height, stream)
            }
            Step::Set { element: 2, value } => {
                sys::cuMemsetD2D16Async(start, to.pitch, value as u16, width / 2, height, stream)
            }
            Step::Set { value, .. } => sys::cuMemsetD2D32Async(start, to.pitch, value, width / 4, height, stream),
            Step::Copy { from } if height * depth == 1 => {
                sys::cuMemcpyDtoDAsync_v2(start, source + from.offset(0, 0) as u64, width, stream)
            }
            Step::Copy { from } => {
                let device = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
                let copy = sys::CUDA_MEMCPY3D {
                    srcXInBytes: from.origin[0],
                    srcY: from.origin[1],
                    srcZ: from.origin[2],
                    srcLOD: 0,
                    srcMemoryType: device,
                    srcHost: std::ptr::null(),
                    srcDevice: source + from.start as u64,
                    srcArray: std::ptr::null_mut(),
                    reserved0: std::ptr::null_mut(),
                    srcPitch: from.pitch,
                    srcHeight: from.height,
                    dstXInBytes: to.origin[0],
                    dstY: to.origin[1],
                    dstZ: to.origin[2],
                    dstLOD: 0,
                    dstMemoryType: device,
                    dstHost: std::ptr::null_mut(),
                    dstDevice: target + to.start as u64,
                    dstArray: std::ptr::null_mut(),
                    reserved1: std::ptr::null_mut(),
                    dstPitch: to.pitch,
                    dstHeight: to.height,
                    WidthInBytes: width,
                    Height: height,
                    Depth: depth,
                };
                sys::cuMemcpy3DAsync_v2(&copy, stream)
            }
        }
    }
}

fn memsets_and_copies_at_any_alignment<A: Api>(gpu: &mut Bridge<A>) {
    let mut rng = fastrand::Rng::with_seed(41);
    let original = random_bytes(1, SIZE);
    let mut expected = random_bytes(2, SIZE);
    let mut source = gpu.buffer_from(&original).unwrap();
    let mut target = gpu.buffer_from(&expected).unwrap();
    for _ in 0..300 {
        let element = rng.choice([1, 2, 4]).unwrap();
        let is_copy = rng.bool();
        let longest = if rng.bool() { 20 } else { 300 };
        let extent = [element * rng.usize(1..longest), rng.usize(1..4), if is_copy { rng.usize(1..3) } else { 1 }];
        let to = Place::random(&mut rng, extent, element);
        let step = match is_copy {
            true => Step::Copy { from: Place::random(&mut rng, extent, element) },
            false => Step::Set { element, value: rng.u32(..) },
        };
        // SAFETY: the places are far smaller than the buffers.
        gpu.launch(|pass| unsafe {
            pass.capture((&mut target, source.read_only()), |stream, (target, source)| {
                Ok(queue(stream.cu_stream(), [target.raw(), source.raw()], to, extent, step).result()?)
            })
        })
        .unwrap();
        let [width, height, depth] = extent;
        for (row, slice) in (0..height).flat_map(|row| (0..depth).map(move |slice| (row, slice))) {
            for (at, byte) in expected[to.offset(row, slice)..][..width].iter_mut().enumerate() {
                *byte = match step {
                    Step::Set { element, value } => value.to_le_bytes()[at % element],
                    Step::Copy { from } => original[from.offset(row, slice) + at],
                };
            }
        }
        same(&gpu.read_buffer(&target).unwrap(), &expected, (step, to, extent));
    }
}

fn copies_to_and_from_images<A: Api>(gpu: &mut Bridge<A>) {
    for desc in [
        ImageDesc::rgba8(333, 77).with_levels(2),
        ImageDesc::new(Format::R8Unorm, 131, 40),
        ImageDesc::volume(Format::Rgba32Float, 40, 30, 6),
        ImageDesc::new(Format::Rg16Uint, 50, 20).with_layers(3),
    ] {
        let level = desc.levels - 1;
        let depth = desc.extent(level)[2];
        let region = Region { level, origin: [3, 2, depth / 2], extent: [21, 9, depth - depth / 2] };
        let bytes = random_bytes(3, region.bytes(desc.format));
        let mut image = Image::new(gpu, desc).unwrap();
        let mut source = gpu.buffer_from(&bytes).unwrap();
        let mut target = gpu.buffer_from(&vec![0u8; bytes.len()]).unwrap();
        // SAFETY: the closure makes only the library's checked copies.
        gpu.launch(|pass| unsafe {
            pass.capture((&mut image, source.read_only(), &mut target), |_, (mut image, source, mut target)| {
                image.copy_from(&source, Rows::default(), region)?;
                image.copy_to(region, &mut target, Rows::default())
            })
        })
        .unwrap();
        same(&gpu.read_region(&image, region).unwrap(), &bytes, desc);
        same(&gpu.read_buffer(&target).unwrap(), &bytes, desc);
    }
}
