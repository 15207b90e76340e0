// Doubles, as their two words. src/viewer/scene/readings.rs says how they are measured.
fn exponent(bits: vec2u) -> u32 { return (bits.y >> 20u) & 0x7ffu; }

// A finite double as three digits in base 65,536, each exact in an f32. The unit is the last place at exponent `top`.
fn digits(bits: vec2u, top: u32) -> vec3f {
    let leading = (bits.y & 0xfffffu) | select(0x100000u, 0u, exponent(bits) == 0u);
    let shift = clamp(i32(max(exponent(bits), 1u)) - i32(top), -100, 40);
    return vec3f(vec3u(leading, bits.x >> 16u, bits.x & 0xffffu)) * ldexp(select(1.0, -1.0, bits.y >> 31u == 1u), shift);
}

// How far a double is above a finite origin, in that unit. NaN and the infinities stay what they are.
fn distance_from(origin: vec2u, bits: vec2u, top: u32) -> f32 {
    if exponent(bits) == 0x7ffu {
        return bitcast<f32>((bits.y & 0xff800000u) | select(0x400000u, 0u, ((bits.y & 0xfffffu) | bits.x) == 0u));
    }
    let difference = digits(bits, top) - digits(origin, top);
    return (difference.x * 65536.0 + difference.y) * 65536.0 + difference.z;
}

// Takes part in finding the first finite value, the greatest exponent, and roughly the two ends.
fn survey(bits: vec2u, index: u32) {
    let top = max(exponent(bits), 1u);
    if top == 0x7ffu { return; }
    if top > atomicLoad(&found.top) { atomicMax(&found.top, top); }
    if ~index > atomicLoad(&found.first) { atomicMax(&found.first, ~index); }
    let key = key_of(bits.y);
    if ~key > atomicLoad(&found.upper_low) { atomicMax(&found.upper_low, ~key); }
    if key > atomicLoad(&found.upper_high) { atomicMax(&found.upper_high, key); }
}
