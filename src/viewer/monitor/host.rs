//! Arrays in host memory. These need no CUDA, so the host gives them the bytes that `kernels/convert.cu` would.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use super::array::ArraySpan;
use super::slot::{Capacity, FrameDesc, point_words};
use crate::error::{Result, error};
use crate::parallel::{self, CORES};
use crate::viewer::scene::readings::is_doubles;
use crate::{ArrayDesc, Element};

/// A frame that is yet to be uploaded.
pub(super) struct HostFrame {
    /// Its image or points.
    pub words: Vec<u32>,
    /// The numbers that the frame keeps for the probe, with no gaps.
    pub numbers: Option<Vec<u8>>,
}

fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(OutOfMemory, "the host has no room for {bytes} bytes"; "show a part of the array"))
}

/// One row of an array whose elements can all be read.
#[derive(Clone, Copy)]
struct Row<T> {
    first: *const T,
    width: usize,
    channels: usize,
    /// From one pixel and one channel to the next.
    strides: [isize; 2],
}

impl<T: Pod> Row<T> {
    /// # Safety
    /// Each element of the array is a `T` that can be read, and stays so while the rows are used.
    unsafe fn all_of(array: &ArraySpan) -> impl Iterator<Item = Self> {
        let ArrayDesc { height, width, channels, offset, strides: [row, pixel, channel], .. } = array.desc;
        let first = std::ptr::with_exposed_provenance::<T>(array.address).wrapping_add(offset);
        (0..height as isize).map(move |y| Self {
            first: first.wrapping_offset(y * row),
            width: width as usize,
            channels: channels as usize,
            strides: [pixel, channel],
        })
    }

    fn at(&self, x: usize, channel: usize) -> T {
        assert!(x < self.width && channel < self.channels);
        let index = x as isize * self.strides[0] + channel as isize * self.strides[1];
        // SAFETY: the indices are within the shape, and the caller of `all_of` has vouched for the memory.
        unsafe { self.first.wrapping_offset(index).read_unaligned() }
    }

    /// The row's elements, if they are aligned and have no gaps.
    fn packed(&self) -> Option<&[T]> {
        let is_packed = self.strides == [self.channels as isize, 1] && self.first.is_aligned();
        // SAFETY: these are the row's elements, which the caller of `all_of` has vouched for.
        is_packed.then(|| unsafe { std::slice::from_raw_parts(self.first, self.width * self.channels) })
    }
}

/// Rounds 0 to 1 into a byte. Adding 2^23 leaves it in the low bits, and needs no call to round.
fn to_byte(value: f32) -> u8 {
    (value.clamp(0.0, 1.0) * 255.0 + 8_388_608.0).to_bits() as u8
}

/// Maps a range onto 0 to 1, as `Mapper` in the kernels does.
fn float_mapper([low, high]: [f64; 2]) -> impl Fn(f32) -> f32 + Copy {
    let [low, high] = [low as f32, high as f32];
    // With this power of two, neither the widest range overflows nor the narrowest's reciprocal.
    let factor = if (high - low).abs() < 1e-30 { 2f32.powi(64) } else { 0.5 };
    let scale = 1.0 / (factor * high - factor * low);
    move |value| (factor * value - factor * low) * scale
}

/// Maps a range onto 0 to 1 before it rounds to a float, as `from_doubles` in the kernels does.
fn double_mapper([low, high]: [f64; 2]) -> impl Fn(f64) -> f32 + Copy {
    let factor = if (high - low).is_infinite() { 0.5 } else { 1.0 };
    let span = factor * high - factor * low;
    move |value| ((factor * value - factor * low) / span) as f32
}

/// Makes a frame of an array. Where the mask, an array of `Bool` with the same shape, is set, the frame has NaN.
///
/// # Safety
/// Each element of the array and of the mask can be read.
pub(super) unsafe fn gather(array: &ArraySpan, mask: Option<&ArraySpan>, frame_desc: &FrameDesc) -> Result<HostFrame> {
    let desc = &array.desc;
    let mut words = zeroed(desc.height as usize * desc.width as usize * words_in_one(desc, frame_desc))?;
    // SAFETY: the caller vouches for the array and the mask. A band and the part to keep lie within the array.
    unsafe {
        in_bands(array, &mut words, |band, words| convert(band, frame_desc, words));
        if let Some(mask) = mask {
            apply_mask(Row::all_of(mask), desc, frame_desc, &mut words);
        }
        let Some(part) = frame_desc.part_to_keep() else { return Ok(HostFrame { words, numbers: None }) };
        let mut numbers = zeroed(part.packed_bytes())?;
        in_bands(&ArraySpan { desc: part, ..*array }, &mut numbers, |band, numbers| match part.element.bytes() {
            1 => pack::<u8>(band, numbers),
            2 => pack::<u16>(band, numbers),
            4 => pack::<u32>(band, numbers),
            _ => pack::<u64>(band, numbers),
        });
        Ok(HostFrame { words, numbers: Some(numbers) })
    }
}

/// Calls `work` with bands of an array's rows and their shares of `to`. A large array takes several threads.
fn in_bands<T: Send>(array: &ArraySpan, to: &mut [T], work: impl Fn(&ArraySpan, &mut [T]) + Sync) {
    const BYTES_FOR_A_THREAD: usize = 1 << 20;
    const MOST_THREADS: usize = 8;
    let ArrayDesc { height, width, .. } = array.desc;
    let threads = (size_of_val(to) / BYTES_FOR_A_THREAD).clamp(1, MOST_THREADS.min(*CORES));
    let row_len = to.len() / height as usize;
    let rows_in_band = (height as usize).div_ceil(threads);
    let bands = (0..).step_by(rows_in_band).zip(to.chunks_mut((rows_in_band * row_len).max(1)));
    parallel::for_each(bands, threads.min(height as usize), |(top, to): (u32, _)| {
        let desc = array.desc.crop(top, 0, (to.len() / row_len) as u32, width);
        work(&ArraySpan { desc, ..*array }, to);
    });
}

/// # Safety
/// Each element of the array can be read.
unsafe fn convert(array: &ArraySpan, frame_desc: &FrameDesc, words: &mut [u32]) {
    let range = frame_desc.colouring.map_or([0.0, 1.0], |colouring| colouring.range);
    let unit = float_mapper(range);
    macro_rules! widened {
        ($widen:expr) => {
            convert_as(array, frame_desc, words, $widen, |value| unit($widen(value)))
        };
    }
    // SAFETY: the caller vouches for the array, and each type is the element's.
    unsafe {
        match array.desc.element {
            Element::U8 | Element::Bool => widened!(<f32 as From<u8>>::from),
            Element::U16 => widened!(<f32 as From<u16>>::from),
            Element::F16 => widened!(|bits| f16::from_bits(bits).to_f32()),
            Element::Bf16 => widened!(|bits| bf16::from_bits(bits).to_f32()),
            Element::F32 => widened!(std::convert::identity::<f32>),
            Element::F64 => convert_as(array, frame_desc, words, |value: f64| value as f32, double_mapper(range)),
        }
    }
}

/// The words of one texel or point.
fn words_in_one(array: &ArrayDesc, frame_desc: &FrameDesc) -> usize {
    match frame_desc.capacity {
        Capacity::Points { has_doubles, .. } => point_words(has_doubles),
        Capacity::Image(..) => 1 + usize::from(is_doubles(array)),
    }
}

/// The channels that a point's four numbers come from. With no value of its own, it is coloured by y.
fn point_channels(channels: usize) -> [usize; 4] {
    [0, 1, 2, if channels > 3 { 3 } else { 1 }]
}

/// `widen` gives an element as a float, and `unit` as a colour from 0 to 1.
///
/// # Safety
/// Each element of the array is a `T` that can be read.
unsafe fn convert_as<T: Pod>(
    array: &ArraySpan,
    frame_desc: &FrameDesc,
    words: &mut [u32],
    widen: impl Fn(T) -> f32,
    unit: impl Fn(T) -> f32,
) {
    let desc = &array.desc;
    let row_words = desc.width as usize * words_in_one(desc, frame_desc);
    let alpha_scale = 1.0 / desc.element.natural_top();
    let colour = |pixel: &[T]| {
        let is_nan = pixel.iter().fold(false, |any, &value| any | widen(value).is_nan());
        let blue = pixel.get(2).map_or(0, |&blue| to_byte(unit(blue)));
        let alpha = pixel.get(3).map_or(255, |&alpha| to_byte(widen(alpha) * alpha_scale));
        let rgba = [to_byte(unit(pixel[0])), to_byte(unit(pixel[1])), blue, alpha];
        u32::from_le_bytes(if is_nan { frame_desc.mapping.nan } else { rgba })
    };
    // Doubles stay doubles, and all else becomes floats.
    let store = |value: T, to: &mut [u32]| match to {
        [word] => *word = widen(value).to_bits(),
        _ => bytemuck::cast_slice_mut(to).copy_from_slice(bytemuck::bytes_of(&value)),
    };
    let number_words = size_of::<T>().div_ceil(4);
    let are_bytes =
        desc.element == Element::U8 && frame_desc.colouring.is_some_and(|colouring| colouring.is_lossless());
    // SAFETY: the caller vouches for the array and its type.
    let rows = unsafe { Row::<T>::all_of(array) };
    for (row, to) in rows.zip(words.chunks_mut(row_words.max(1))) {
        match (frame_desc.capacity, row.channels, row.packed()) {
            (Capacity::Points { .. }, channels, _) => {
                for (x, point) in to.chunks_exact_mut(4 * number_words).enumerate() {
                    for (channel, to) in point_channels(channels).into_iter().zip(point.chunks_exact_mut(number_words))
                    {
                        store(row.at(x, channel), to);
                    }
                }
            }
            (_, 1, _) => to.chunks_exact_mut(number_words).enumerate().for_each(|(x, to)| store(row.at(x, 0), to)),
            (_, 4, Some(bytes)) if are_bytes => {
                bytemuck::cast_slice_mut::<_, u8>(to).copy_from_slice(bytemuck::cast_slice(bytes));
            }
            (_, 3, Some(bytes)) if are_bytes => {
                let pixels = bytemuck::cast_slice::<_, u8>(bytes).as_chunks().0;
                to.iter_mut().zip(pixels).for_each(|(word, &[r, g, b])| *word = u32::from_le_bytes([r, g, b, 255]));
            }
            // With its strides known, the commonest layout compiles to vector code.
            (_, 3, Some(values)) => {
                to.iter_mut().zip(values.as_chunks::<3>().0).for_each(|(word, pixel)| *word = colour(pixel));
            }
            (_, 2, _) => (0..).zip(to).for_each(|(x, word)| *word = colour(&[0, 1].map(|c| row.at(x, c)))),
            (_, 3, _) => (0..).zip(to).for_each(|(x, word)| *word = colour(&[0, 1, 2].map(|c| row.at(x, c)))),
            _ => (0..).zip(to).for_each(|(x, word)| *word = colour(&[0, 1, 2, 3].map(|c| row.at(x, c)))),
        }
    }
}

/// Copies an array's numbers with no gaps, as `to_packed` in the kernels does.
///
/// # Safety
/// Each element of the array has the size of a `T`, and can be read.
unsafe fn pack<T: Pod>(array: &ArraySpan, numbers: &mut [u8]) {
    let pixel_bytes = array.desc.pixel_bytes();
    // SAFETY: the caller vouches for the array and its type.
    let rows = unsafe { Row::<T>::all_of(array) };
    for (row, to) in rows.zip(numbers.chunks_exact_mut(array.desc.width as usize * pixel_bytes)) {
        if let Some(values) = row.packed() {
            to.copy_from_slice(bytemuck::cast_slice(values));
            continue;
        }
        for (x, pixel) in to.chunks_exact_mut(pixel_bytes).enumerate() {
            for (channel, number) in pixel.chunks_exact_mut(size_of::<T>()).enumerate() {
                number.copy_from_slice(bytemuck::bytes_of(&row.at(x, channel)));
            }
        }
    }
}

fn apply_mask(mask: impl Iterator<Item = Row<u8>>, array: &ArrayDesc, frame_desc: &FrameDesc, words: &mut [u32]) {
    let words_in_one = words_in_one(array, frame_desc);
    // A float or a double whose bits are all set is NaN.
    let nan = if frame_desc.colouring.is_some() { u32::from_le_bytes(frame_desc.mapping.nan) } else { u32::MAX };
    for (row, to) in mask.zip(words.chunks_mut((array.width as usize * words_in_one).max(1))) {
        for (x, one) in to.chunks_exact_mut(words_in_one).enumerate() {
            let is_masked = |channel| row.at(x, channel) != 0;
            if let Capacity::Points { .. } = frame_desc.capacity {
                let numbers = point_channels(row.channels).into_iter().zip(one.chunks_exact_mut(words_in_one / 4));
                numbers.filter(|&(channel, _)| is_masked(channel)).for_each(|(_, number)| number.fill(nan));
            } else if (0..row.channels).any(is_masked) {
                one.fill(nan);
            }
        }
    }
}
