// Every number is handled as the two words of a double, the lower first. Many GPUs have no doubles in shaders, and
// any may flush a small float to zero. So a number becomes a float only as its distance from another, in units of
// the last place of the greatest. That keeps its detail at any offset and scale.
const SIGN = 0x80000000u;
const ZERO = vec2u(0u);
const INFINITY = vec2u(0u, 0x7ff00000u);
const NAN = vec2u(0u, 0x7ff80000u);

fn exponent(double: vec2u) -> u32 { return (double.y >> 20u) & 0x7ffu; }
fn is_negative(double: vec2u) -> bool { return double.y >= SIGN; }
fn is_zero(double: vec2u) -> bool { return (double.x | (double.y & ~SIGN)) == 0u; }
fn is_bounded(double: vec2u) -> bool { return exponent(double) != 0x7ffu; }
fn is_nan(double: vec2u) -> bool { return !is_bounded(double) && (double.x | (double.y & 0xfffffu)) != 0u; }

// The exponent that gives the unit for two doubles. Subnormal numbers have the unit of exponent 1.
fn top_of(one: vec2u, other: vec2u) -> u32 { return max(max(exponent(one), exponent(other)), 1u); }

// The double for the bits of a float.
fn from_float(bits: u32) -> vec2u {
    let stored_exponent = (bits >> 23u) & 255u;
    let is_subnormal = stored_exponent == 0u;
    // A subnormal float is its mantissa, as a whole number, times 2^-149.
    let normal = select(bits & ~SIGN, bitcast<u32>(f32(bits & 0x7fffffu)), is_subnormal);
    var bias = select(1023u - 127u, 1023u - 127u - 149u, is_subnormal);
    bias = select(bias, 0x7ffu - 255u, stored_exponent == 255u);
    bias = select(bias, 0u, normal == 0u);
    return vec2u(normal << 29u, (bits & SIGN) | ((normal >> 3u) + (bias << 20u)));
}

// The double for the bits of a half-precision float.
fn from_half(bits: u32) -> vec2u {
    let stored_exponent = (bits >> 10u) & 31u;
    let bias = select(127u - 15u, 255u - 31u, stored_exponent == 31u);
    let normal = ((bits & 0x7fffu) << 13u) + (bias << 23u);
    let subnormal = bitcast<u32>(f32(bits & 0x3ffu) * 0x1p-24f);
    return from_float(((bits << 16u) & SIGN) | select(normal, subnormal, stored_exponent == 0u));
}

// The double for a whole number of two words. Bits past the 53rd are dropped.
fn from_unsigned(whole: vec2u) -> vec2u {
    if all(whole == ZERO) { return ZERO; }
    let is_short = whole.y == 0u;
    let words = select(whole, vec2u(0u, whole.x), is_short);
    let zeros = countLeadingZeros(words.y);
    let upper = (words.y << zeros) | ((words.x >> 1u) >> (31u - zeros));
    let lower = words.x << zeros;
    let biased = 1023u + select(63u, 31u, is_short) - zeros;
    return vec2u((upper << 21u) | (lower >> 11u), (biased << 20u) | ((upper >> 11u) & 0xfffffu));
}

// The same for two's complement.
fn from_signed(whole: vec2u) -> vec2u {
    let negated = vec2u(0u - whole.x, ~whole.y + u32(whole.x == 0u));
    return from_unsigned(select(whole, negated, whole.y >= SIGN)) | vec2u(0u, whole.y & SIGN);
}

// The lowest 32 bits of the whole part of a finite double's size.
fn whole_part(double: vec2u) -> u32 {
    let upper = (double.y & 0xfffffu) | 0x100000u;
    let fraction_bits = 1023 + 52 - i32(exponent(double));
    if fraction_bits > 52 { return 0u; }
    if fraction_bits >= 32 { return upper >> u32(fraction_bits - 32); }
    if fraction_bits > 0 { return (upper << u32(32 - fraction_bits)) | (double.x >> u32(fraction_bits)); }
    return double.x << u32(min(-fraction_bits, 31));
}

// A finite double as three digits in base 65,536, each exact in an f32. The unit is the last place at exponent `top`.
// What is far greater than that stays finite.
fn digits(double: vec2u, top: u32) -> vec3f {
    let leading = (double.y & 0xfffffu) | select(0x100000u, 0u, exponent(double) == 0u);
    let shift = clamp(i32(max(exponent(double), 1u)) - i32(top), -100, 40);
    let signed_power = bitcast<f32>((double.y & SIGN) | (u32(shift + 127) << 23u));
    return vec3f(vec3u(leading, double.x >> 16u, double.x & 0xffffu)) * signed_power;
}

// How far one finite double is above another, in that unit.
fn distance_from(origin: vec2u, double: vec2u, top: u32) -> f32 {
    let difference = digits(double, top) - digits(origin, top);
    return (difference.x * 65536.0 + difference.y) * 65536.0 + difference.z;
}

// A finite double over the power of two that exponent `top` stands for.
fn scaled(double: vec2u, top: u32) -> f32 { return distance_from(ZERO, double, top) * 0x1p-52f; }

// The length of a vector, to a float's precision.
fn magnitude(x: vec2u, y: vec2u) -> vec2u {
    if is_nan(x) || is_nan(y) { return NAN; }
    if !is_bounded(x) || !is_bounded(y) { return INFINITY; }
    let top = top_of(x, y);
    let size = from_float(bitcast<u32>(length(vec2f(scaled(x, top), scaled(y, top)))));
    let biased = i32(exponent(size) + top) - 1023;
    if is_zero(size) || biased <= 0 { return ZERO; }
    return vec2u(size.x, (u32(min(biased, 0x7fe)) << 20u) | (size.y & 0xfffffu));
}

// The logarithm to base 2, to a float's precision. For what is not positive, it is minus infinity.
fn logarithm(double: vec2u) -> vec2u {
    if is_nan(double) { return double; }
    if is_zero(double) || is_negative(double) { return INFINITY | vec2u(0u, SIGN); }
    if !is_bounded(double) { return double; }
    let top = top_of(double, ZERO);
    return from_float(bitcast<u32>(log2(scaled(double, top)) + f32(i32(top) - 1023)));
}
