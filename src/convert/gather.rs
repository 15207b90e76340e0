//! Copies of an array's own numbers, with no gaps. `kernels/gather.cu` does the work.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{CUdeviceptr, CUstream};
use cudarc::driver::{DeviceSlice, LaunchConfig};

use super::Strided;
use super::kernels::OwnKernels;
use crate::Report;
use crate::bridge::{Api, Bridge, Buffer, DeviceMemory, Located, Module};
use crate::cuda::LentBufferMut;
use crate::error::{Result, ensure, error};
use crate::kernel::Access;

struct Gather;

impl OwnKernels for Gather {
    const NAME: &str = "the gathering";
    const PTX: &str = include_str!("../../kernels/gather.ptx");
}

const LARGEST_CHUNK: u64 = 16;
const THREADS: u32 = 256;
const CHUNKS_IN_BLOCK: u32 = 4 * THREADS;

/// `Params` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    first: i64,
    strides: [i64; 4],
    destination: u64,
    shape: [u32; 3],
    count: u32,
    tail: u32,
    is_one_row: u32,
}

/// A checked copy.
struct Job {
    params: Params,
    chunk_bytes: u64,
}

impl Job {
    /// `memory` has the addresses that the array lies within. It goes to byte `destination` of the buffer at `to`.
    fn new(array: &Strided, memory: &Range<u64>, destination: usize, to: &Range<u64>) -> Result<Self> {
        let room = (to.end - to.start) as usize;
        let bytes = array.packed_bytes();
        ensure!(bytes > 0, InvalidSize, "an array of shape {:?} is empty", array.shape; "give it an element");
        array.check(memory)?;
        ensure!(destination.saturating_add(bytes) <= room, OutOfBounds,
            "the numbers take {bytes} bytes from byte {destination}, and their buffer has {room}"; "make it larger");
        ensure!((destination as u64).is_multiple_of(LARGEST_CHUNK), Misaligned,
            "the numbers cannot start at byte {destination}"; "give a multiple of {LARGEST_CHUNK}");
        ensure!(to.start.is_multiple_of(LARGEST_CHUNK), Misaligned, "the buffer is not aligned for the copy";
            "place it at a multiple of {LARGEST_CHUNK} bytes");
        let Strided { element, offset, shape, strides } = array.merged();
        let size = element.bytes() as i64;
        let mut strides = strides.map(|stride| stride as i64 * size);
        let first = offset as i64 * size;
        let is_one_row = shape[..3] == [1; 3];
        let is_row_packed = strides[3] == size;
        let run = size as u64 * if is_row_packed { shape[3].into() } else { 1 };
        // A chunk's size is the greatest power of two that divides every address, which is the lowest bit of any.
        let mut bits = LARGEST_CHUNK | (memory.start + first as u64);
        if !(is_one_row && is_row_packed) {
            bits |= strides[..3].iter().fold(run, |bits, stride| bits | stride.cast_unsigned());
        }
        let chunk_bytes = 1 << bits.trailing_zeros();
        ensure!(is_row_packed || chunk_bytes == run, Misaligned,
            "the array has gaps, and is not aligned for {element:?}"; "start it at a multiple of {size} bytes");
        let too_long = || error!(InvalidSize, "an array of {bytes} bytes is too long to copy"; "copy a part of it");
        let count = u32::try_from(bytes as u64 / chunk_bytes).map_err(|_| too_long())?;
        let mut row = shape[3];
        if is_row_packed {
            row = (run / chunk_bytes) as u32;
            strides[3] = chunk_bytes as i64;
        }
        let params = Params {
            first,
            strides,
            destination: destination as u64,
            shape: [shape[1], shape[2], row],
            count,
            tail: (bytes as u64 % chunk_bytes) as u32,
            is_one_row: is_one_row.into(),
        };
        Ok(Self { params, chunk_bytes })
    }

    fn kernel(&self) -> &'static str {
        ["gather_1", "gather_2", "gather_4", "gather_8", "gather_16"][self.chunk_bytes.ilog2() as usize]
    }

    fn grid(&self) -> LaunchConfig {
        let blocks = self.params.count.div_ceil(CHUNKS_IN_BLOCK).max(1);
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 }
    }
}

/// The kernels of [`Bridge::gather`], for the inside of a loan or of a producer's closure. It works on any stream and
/// on any thread.
pub struct Gatherer<A: Api>(Module<A>);

impl<A: Api> Gatherer<A> {
    /// Loads the kernels, unless the bridge has them already.
    pub fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        Gather::on_stream(gpu).map(Self)
    }

    /// Queues a copy of an array to a lent buffer, from byte `destination` on, which is a multiple of 16. `memory` has
    /// the addresses that the array lies within.
    ///
    /// # Safety
    /// - The stream is alive and in the bridge's context, and the buffer is lent to it or to one ordered with it.
    /// - The memory is in that context, and stays valid until the stream has passed this point.
    pub unsafe fn gather<T>(
        &self,
        stream: CUstream,
        memory: Range<CUdeviceptr>,
        array: &Strided,
        to: &LentBufferMut<'_, T>,
        destination: usize,
    ) -> Result<()> {
        let job = Job::new(array, &memory, destination, &(to.raw()..to.raw() + to.num_bytes() as u64))?;
        // SAFETY: these are the arguments in kernels/gather.cu, and the job has checked both ends. The caller vouches
        // for the memory and the stream.
        unsafe { self.0.kernel(job.kernel())?.launch_on(stream, job.grid(), (memory.start, job.params, to)) }
    }
}

impl<A: Api> Bridge<A> {
    /// Copies an array's own numbers to the start of a buffer, with no gaps and with its last axis changing fastest.
    /// From a [`Buffer`] this is recorded where it can be; from cudarc memory it is lent.
    pub fn gather<T: Pod>(
        &mut self,
        from: &impl DeviceMemory<A>,
        array: &Strided,
        to: &mut Buffer<T, A>,
    ) -> Result<Report> {
        self.with_cuda_context(|gpu, context| {
            let from = from.locate(context)?;
            let job = Job::new(array, &from.range(), 0, &Located::<A::Backend>::Buffer(&to.inner).range())?;
            let kernel = Gather::for_memory(gpu, &from)?.kernel(job.kernel())?;
            let args = (from.as_arg(Access::Read), job.params, to);
            // SAFETY: these are the arguments in kernels/gather.cu, and the job has checked both ends.
            gpu.launch(|pass| unsafe { pass.run(&kernel, job.grid(), args) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Element;

    /// The address of each byte that the kernel copies, in order. Each chunk must be aligned.
    fn bytes_copied(job: &Job, start: u64) -> Vec<i64> {
        let Params { first, strides, shape, count, tail, is_one_row, .. } = job.params;
        let chunk_bytes = job.chunk_bytes as i64;
        let mut addresses = Vec::new();
        for mut index in 0..count {
            let mut address = start as i64 + first;
            for axis in (1..4).rev().filter(|_| is_one_row == 0) {
                address += i64::from(index % shape[axis - 1]) * strides[axis];
                index /= shape[axis - 1];
            }
            address += i64::from(index) * strides[if is_one_row == 1 { 3 } else { 0 }];
            assert_eq!(address % chunk_bytes, 0);
            addresses.extend(address..address + chunk_bytes);
        }
        let after = start as i64 + first + i64::from(count) * chunk_bytes;
        addresses.extend(after..after + i64::from(tail));
        addresses
    }

    #[test]
    fn chunks_are_aligned_and_hold_exactly_the_bytes_of_the_array() {
        let mut rng = fastrand::Rng::with_seed(9);
        let mut chunk_sizes = std::collections::HashSet::new();
        for _ in 0..5000 {
            let element = rng.choice([Element::U8, Element::F16, Element::F32, Element::Complex128]).unwrap();
            let size = element.bytes() as i64;
            let shape = [rng.u32(1..3), rng.u32(1..3), rng.u32(1..4), rng.choice([1, 3, 8, 16]).unwrap()];
            let strides = [(); 4].map(|()| rng.choice([-16, -1, 0, 1, 1, 1, 3, 8, 16, 48]).unwrap());
            let array = Strided { element, offset: 512 + rng.usize(..3), shape, strides };
            let start = 4096 + rng.u64(..2) * size as u64;
            let job = Job::new(&array, &(start..1 << 20), 16, &(0..1 << 20)).unwrap();
            let addresses = array.indices().into_iter().map(|index| start as i64 + index as i64 * size);
            assert_eq!(bytes_copied(&job, start), Vec::from_iter(addresses.flat_map(|at| at..at + size)), "{array:?}");
            chunk_sizes.insert(job.chunk_bytes);
        }
        assert_eq!(chunk_sizes.len(), 5);
    }

    #[test]
    fn a_misaligned_source_gets_small_chunks_and_such_a_destination_is_refused() {
        let array = Strided { element: Element::F32, offset: 0, shape: [1, 1, 1, 8], strides: [0, 0, 0, 1] };
        assert_eq!(Job::new(&array, &(4..36), 0, &(0..32)).unwrap().chunk_bytes, 4);
        let refusal = Job::new(&array, &(0..32), 0, &(4..36)).err().unwrap();
        assert_eq!(refusal.kind(), crate::ErrorKind::Misaligned);
    }
}
