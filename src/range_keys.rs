//! The least and greatest of many floats, as the conversion kernels and the viewer's shaders find them.
//!
//! Both use integer atomics, on keys that are ordered as their floats are. The key 0 is below them all.

/// Reads the key of the negated least value and that of the greatest. `None` if no value was finite.
pub(crate) fn decode([low, high]: [u32; 2]) -> Option<[f32; 2]> {
    let value = |key: u32| f32::from_bits(if key >> 31 == 1 { key ^ (1 << 31) } else { !key });
    (high != 0).then(|| [-value(low), value(high)])
}
