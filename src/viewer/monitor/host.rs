//! Arrays in host memory. These need no CUDA, so the host copies them as `kernels/gather.cu` would.

use crate::convert::Strided;
use crate::error::{Result, error};
use crate::parallel::{self, CORES};
use crate::viewer::arrays::read_number;

/// Memory for a frame of this many bytes. It is the last one's where that will do, since new pages are slow to fault in.
pub(super) fn reuse_or_allocate(mut spare: Vec<u32>, bytes: usize) -> Result<Vec<u32>> {
    if crate::viewer::arrays::suits(4 * spare.capacity(), bytes) {
        spare.resize(bytes / 4, 0);
        return Ok(spare);
    }
    drop(spare);
    bytemuck::try_zeroed_vec(bytes / 4)
        .map_err(|()| error!(OutOfMemory, "the host has no room for {bytes} bytes"; "show a part of the array"))
}

/// Copies an array, whose offset counts from `address`, with no gaps. A large one takes several threads.
///
/// # Safety
/// Each element of the array can be read.
pub(super) unsafe fn gather(address: usize, array: &Strided, to: &mut [u8]) {
    const BYTES_FOR_A_THREAD: usize = 2 << 20;
    const MOST_THREADS: usize = 8;
    let array = array.merged();
    let size = array.element.bytes();
    let to = &mut to[..array.packed_bytes()];
    let threads = (to.len() / BYTES_FOR_A_THREAD).clamp(1, MOST_THREADS.min(*CORES));
    let share = (to.len() / size).div_ceil(threads).max(1);
    parallel::for_each((0..).step_by(share).zip(to.chunks_mut(share * size)), threads, |(first, to)| {
        // SAFETY: the caller vouches for the array, and each share is within it.
        unsafe {
            match size {
                1 => copy_share::<1>(address, &array, first, to.as_chunks_mut().0),
                2 => copy_share::<2>(address, &array, first, to.as_chunks_mut().0),
                4 => copy_share::<4>(address, &array, first, to.as_chunks_mut().0),
                8 => copy_share::<8>(address, &array, first, to.as_chunks_mut().0),
                _ => copy_share::<16>(address, &array, first, to.as_chunks_mut().0),
            }
        }
    });
}

/// Fills `to` with an array's elements, from number `first` on.
///
/// # Safety
/// The array has that many elements of `SIZE` bytes, which can be read.
unsafe fn copy_share<const SIZE: usize>(address: usize, array: &Strided, first: usize, mut to: &mut [[u8; SIZE]]) {
    let shape = array.shape.map(|size| size as usize);
    let origin = std::ptr::with_exposed_provenance::<[u8; SIZE]>(address).wrapping_add(array.offset);
    let mut at = [0; 4];
    let mut rest = first;
    for axis in (0..4).rev() {
        at[axis] = rest % shape[axis];
        rest /= shape[axis];
    }
    while !to.is_empty() {
        let start = origin.wrapping_offset((0..4).map(|axis| at[axis] as isize * array.strides[axis]).sum());
        let (row, later) = to.split_at_mut(to.len().min(shape[3] - at[3]));
        // SAFETY: these elements are within the row that `at` is in, and an array of bytes needs no alignment.
        unsafe {
            match array.strides[3] {
                1 => row.copy_from_slice(std::slice::from_raw_parts(start, row.len())),
                stride => (0..).zip(row).for_each(|(column, to)| *to = start.wrapping_offset(column * stride).read()),
            }
        }
        to = later;
        at[3] = 0;
        for axis in (0..3).rev() {
            at[axis] += 1;
            if at[axis] < shape[axis] {
                break;
            }
            at[axis] = 0;
        }
    }
}

/// [`gather`] with NaN where a mask of the same shape is set. What is not a float becomes a double.
///
/// # Safety
/// Each element of the array and of the mask can be read.
pub(super) unsafe fn gather_masked(address: usize, array: &Strided, mask: (usize, &Strided), to: &mut [u8]) {
    let element = array.element;
    let mut hidden = vec![0; mask.1.packed_bytes()];
    // SAFETY: the caller vouches for both arrays.
    unsafe {
        gather(mask.0, mask.1, &mut hidden);
        gather(address, array, to);
    }
    let size = if element.is_float() { element.bytes() } else { size_of::<f64>() };
    // From the end, a double overwrites only numbers that have been read.
    for (index, &is_hidden) in hidden.iter().enumerate().rev() {
        let place = index * size..(index + 1) * size;
        if is_hidden != 0 {
            // A float of any size whose bits are all set is NaN.
            to[place].fill(u8::MAX);
        } else if !element.is_float() {
            let widened = read_number(element, &to[index * element.bytes()..]);
            to[place].copy_from_slice(&widened.to_le_bytes());
        }
    }
}
