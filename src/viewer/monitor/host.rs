//! Arrays in host memory. These need no CUDA, so the host gives them the bytes that `kernels/convert.cu` would.

use half::{bf16, f16};

use super::array::Spanned;
use super::canvas::{Recipe, Room};
use crate::error::{Result, error};
use crate::viewer::readings::is_doubles;
use crate::{ArrayDesc, Element};

/// The words of a frame's image or points.
///
/// # Safety
/// Each element of the array can be read.
pub(super) unsafe fn gather(array: &Spanned, recipe: &Recipe) -> Result<Vec<u32>> {
    // SAFETY: promised by the caller.
    unsafe {
        match array.desc.element {
            Element::U8 | Element::Bool => gather_as(array, recipe, <f32 as From<u8>>::from),
            Element::U16 => gather_as(array, recipe, <f32 as From<u16>>::from),
            Element::F16 => gather_as(array, recipe, f16::to_f32),
            Element::Bf16 => gather_as(array, recipe, bf16::to_f32),
            Element::F32 => gather_as(array, recipe, |value: f32| value),
            Element::F64 => gather_as(array, recipe, |value: f64| value as f32),
        }
    }
}

/// Rounds 0 to 1 into a byte. Adding 2^23 leaves it in the low bits, and needs no call to round.
fn to_byte(value: f32) -> u8 {
    (value.clamp(0.0, 1.0) * 255.0 + 8_388_608.0).to_bits() as u8
}

/// # Safety
/// As for `gather`, and the elements are `T`s.
unsafe fn gather_as<T>(array: &Spanned, recipe: &Recipe, widen: impl Fn(T) -> f32) -> Result<Vec<u32>> {
    let ArrayDesc { element, height, width, channels, offset, strides } = array.desc;
    let words_in_one =
        if matches!(recipe.room, Room::Points(_)) { 4 } else { 1 + usize::from(is_doubles(&array.desc)) };
    let len = height as usize * width as usize * words_in_one;
    let mut words = bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(OutOfMemory, "the host has no room for {} bytes", len * 4; "show a part of the array"))?;
    let [low, high] = recipe.mapping.range.fixed()?.unwrap_or([0.0, 1.0]);
    let (scale, alpha_scale) = (1.0 / (0.5 * high - 0.5 * low), 1.0 / element.natural_top());
    let unit = |value: f32| to_byte((0.5 * value - 0.5 * low) * scale);
    let are_bytes = element == Element::U8 && channels >= 3 && [low, high] == [0.0, 255.0];
    let first = std::ptr::with_exposed_provenance::<T>(array.address).wrapping_add(offset);
    for (y, row) in (0..).zip(words.chunks_mut((width as usize * words_in_one).max(1))) {
        let at = |x: isize, channel: isize| {
            // SAFETY: the indices are within the shape, and the caller vouches for the memory.
            widen(unsafe {
                first.wrapping_offset(y * strides[0] + x * strides[1] + channel * strides[2]).read_unaligned()
            })
        };
        let colour = |[r, g, b, a]: [f32; 4]| {
            let is_nan = r.is_nan() | g.is_nan() | b.is_nan() | a.is_nan();
            let (blue, alpha) =
                (if channels > 2 { unit(b) } else { 0 }, if channels > 3 { to_byte(a * alpha_scale) } else { 255 });
            u32::from_le_bytes(if is_nan { recipe.mapping.nan } else { [unit(r), unit(g), blue, alpha] })
        };
        if are_bytes && strides[1..] == [channels as isize, 1] {
            // SAFETY: as above, and the row is packed.
            let bytes = unsafe {
                std::slice::from_raw_parts(first.wrapping_offset(y * strides[0]).cast(), row.len() * channels as usize)
            };
            match channels {
                3 => row
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(word, &[r, g, b])| *word = u32::from_le_bytes([r, g, b, 255])),
                _ => bytemuck::cast_slice_mut(row).copy_from_slice(bytes),
            }
            continue;
        }
        match (words_in_one, channels) {
            (4, _) => (0..).zip(row.as_chunks_mut().0).for_each(|(x, point)| {
                *point = [0, 1, 2, if channels > 3 { 3 } else { 1 }].map(|channel| at(x, channel).to_bits());
            }),
            (2, _) => (0..).zip(row.as_chunks_mut().0).for_each(|(x, bits)| {
                // SAFETY: as above, and the elements are doubles.
                *bits = unsafe {
                    first.wrapping_offset(y * strides[0] + x * strides[1]).cast::<[u32; 2]>().read_unaligned()
                };
            }),
            // With its strides known, the commonest layout compiles to vector code.
            (_, 3) if strides[1..] == [3, 1] => {
                let pixels = first.wrapping_offset(y * strides[0]).cast::<[T; 3]>();
                for (x, word) in row.iter_mut().enumerate() {
                    // SAFETY: as above.
                    let [r, g, b] = unsafe { pixels.add(x).read_unaligned() }.map(&widen);
                    *word = colour([r, g, b, 0.0]);
                }
            }
            (_, 1) => (0..).zip(row).for_each(|(x, word)| *word = at(x, 0).to_bits()),
            (_, 2) => (0..).zip(row).for_each(|(x, word)| *word = colour([at(x, 0), at(x, 1), 0.0, 0.0])),
            (_, 3) => (0..).zip(row).for_each(|(x, word)| *word = colour([at(x, 0), at(x, 1), at(x, 2), 0.0])),
            _ => (0..).zip(row).for_each(|(x, word)| *word = colour([at(x, 0), at(x, 1), at(x, 2), at(x, 3)])),
        }
    }
    Ok(words)
}
