// What the viewer's shaders share. `Constants` and the bindings are filled in src/viewer/scene.rs.
struct Constants {
    lens: Lens,
    // Texels in a pixel, and the texel at the target's corner.
    step: f32,
    // Brightness of points, or density of a volume.
    strength: f32,
    origin: vec2f,
    range: vec2f,
    probe: vec2i,
    auto_range: u32,
    // Where the colour map starts.
    palette: u32,
    nan: u32,
    // For pictures: 0 as stored, 1 linear light, 2 a field, 3 a field of doubles. For points: the floats in one.
    mode: u32,
    // The channels of a picture, or the number of points.
    count: u32,
    radius: f32,
}

struct Found {
    // The keys of the negated least and the greatest value, as kernels/convert.cu makes them.
    low: atomic<u32>,
    high: atomic<u32>,
    // For doubles: the greatest exponent, and the complement of the anchor's index, or 0 if it is given below.
    top: atomic<u32>,
    first: atomic<u32>,
    probe: vec4f,
    anchor: vec2u,
    // As `low` and `high`, for the upper words of doubles.
    upper_low: atomic<u32>,
    upper_high: atomic<u32>,
}

var<immediate> view: Constants;
@group(0) @binding(0) var screen: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var<storage, read_write> found: Found;
@group(0) @binding(2) var<storage, read> palettes: array<u32>;
@group(0) @binding(3) var smoothly: sampler;

const BACKGROUND = vec3f(0.02, 0.02, 0.035);

fn is_nan(v: f32) -> bool { return (bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u; }
fn key_of(bits: u32) -> u32 { return bits ^ (bitcast<u32>(bitcast<i32>(bits) >> 31u) | 0x80000000u); }
fn to_key(v: f32) -> u32 { return key_of(bitcast<u32>(v)); }
fn from_key(key: u32) -> f32 { return bitcast<f32>(select(~key, key ^ 0x80000000u, key >= 0x80000000u)); }

fn widen_range(v: f32) {
    if (bitcast<u32>(v) & 0x7f800000u) != 0x7f800000u {
        if to_key(-v) > atomicLoad(&found.low) { atomicMax(&found.low, to_key(-v)); }
        if to_key(v) > atomicLoad(&found.high) { atomicMax(&found.high, to_key(v)); }
    }
}

fn range() -> vec2f {
    if view.auto_range == 0u { return view.range; }
    return vec2f(-from_key(atomicLoad(&found.low)), from_key(atomicLoad(&found.high)));
}

fn unit(v: f32, ends: vec2f) -> f32 {
    return select(saturate((0.5 * v - 0.5 * ends.x) / (0.5 * ends.y - 0.5 * ends.x)), 0.0, ends.x == ends.y);
}

fn mapped(v: f32, ends: vec2f) -> vec4f {
    if is_nan(v) { return unpack4x8unorm(view.nan); }
    return unpack4x8unorm(palettes[view.palette + min(u32(unit(v, ends) * 255.0 + 0.5), 255u)]);
}

fn encode(c: vec3f) -> vec3f { return select(1.055 * pow(saturate(c), vec3f(1.0 / 2.4)) - 0.055, 12.92 * c, c <= vec3f(0.0031308)); }
fn decode(c: vec3f) -> vec3f { return select(pow((c + 0.055) / 1.055, vec3f(2.4)), c / 12.92, c <= vec3f(0.04045)); }
