// The values of a scalar field. src/viewer/readings.rs says how a field of doubles is stored and measured.
const DOUBLES = 3u;

@group(0) @binding(4) var source: texture_2d<f32>;

fn bits_at(at: vec2u) -> vec2u {
    let words = vec4u(round(textureLoad(source, at, 0) * 65535.0));
    return words.xz | (words.yw << vec2u(16u));
}

fn exponent(bits: vec2u) -> u32 { return (bits.y >> 20u) & 0x7ffu; }

fn anchor() -> vec2u {
    let first = atomicLoad(&found.first);
    if first == 0u { return found.anchor; }
    let width = textureDimensions(source).x;
    return bits_at(vec2u(~first % width, ~first / width));
}

// A finite double as three digits in base 65,536, each exact in an f32.
fn digits(bits: vec2u) -> vec3f {
    let leading = (bits.y & 0xfffffu) | select(0x100000u, 0u, exponent(bits) == 0u);
    let shift = clamp(i32(max(exponent(bits), 1u)) - i32(atomicLoad(&found.top)), -100, 40);
    return vec3f(vec3u(leading, bits.x >> 16u, bits.x & 0xffffu)) * ldexp(select(1.0, -1.0, bits.y >> 31u == 1u), shift);
}

// `zero` is the digits of the anchor.
fn from_anchor(at: vec2u, zero: vec3f) -> f32 {
    let bits = bits_at(at);
    if exponent(bits) == 0x7ffu {
        return bitcast<f32>((bits.y & 0xff800000u) | select(0x400000u, 0u, ((bits.y & 0xfffffu) | bits.x) == 0u));
    }
    let difference = digits(bits) - zero;
    return (difference.x * 65536.0 + difference.y) * 65536.0 + difference.z;
}

// A texel, of which a field's value is the first channel.
fn texel(at: vec2u) -> vec4f {
    if view.mode == DOUBLES { return vec4f(from_anchor(at, digits(anchor()))); }
    return textureLoad(source, at, 0);
}

// The same, between texels.
fn filtered(at: vec2f) -> vec4f {
    let size = vec2f(textureDimensions(source));
    if view.mode != DOUBLES { return textureSampleLevel(source, smoothly, at / size, 0.0); }
    let inside = clamp(at - 0.5, vec2f(0.0), size - 1.0);
    let zero = digits(anchor());
    var sum = 0.0;
    for (var corner = 0u; corner < 4u; corner++) {
        let nearby = floor(inside) + vec2f(vec2u(corner & 1u, corner >> 1u));
        let weights = 1.0 - abs(inside - nearby);
        if all(weights > vec2f(0.0)) { sum += weights.x * weights.y * from_anchor(vec2u(nearby), zero); }
    }
    return vec4f(sum);
}
