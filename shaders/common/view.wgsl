// What the viewer's shaders share. `Constants` and the bindings are filled in src/viewer/scene/mod.rs.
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
    // For pictures: 0 as stored, 1 linear light, 2 a field, 3 a field of doubles. For points: the words in one.
    mode: u32,
    // The channels of a picture, or the number of points.
    count: u32,
    radius: f32,
    // Whether points are four doubles each.
    has_doubles: u32,
    // How points that overlap are blended.
    blend: u32,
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
    // For points of doubles: where the camera looks, and the exponent that sets the unit of length.
    centre: array<vec2u, 3>,
    centre_top: u32,
    // A point further than this from the eye is an outlier, and is not in the range. 0 for no limit.
    reach: f32,
}

var<immediate> view: Constants;
@group(0) @binding(0) var screen: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var<storage, read_write> found: Found;
@group(0) @binding(2) var<storage, read> palettes: array<u32>;
@group(0) @binding(3) var smoothly: sampler;

const BACKGROUND = vec3f(0.02, 0.02, 0.035);

fn is_nan(v: f32) -> bool { return (bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u; }
fn is_finite(v: f32) -> bool { return (bitcast<u32>(v) & 0x7f800000u) != 0x7f800000u; }
fn key_of(bits: u32) -> u32 { return bits ^ (bitcast<u32>(bitcast<i32>(bits) >> 31u) | 0x80000000u); }
fn from_key(key: u32) -> f32 { return bitcast<f32>(select(~key, key ^ 0x80000000u, key >= 0x80000000u)); }

// Shaders may flush small floats to zero in any arithmetic, so a field's values are handled as bits until they are scaled.
fn widen_range(v: f32) {
    let key = key_of(bitcast<u32>(v));
    if is_finite(v) {
        if ~key > atomicLoad(&found.low) { atomicMax(&found.low, ~key); }
        if key > atomicLoad(&found.high) { atomicMax(&found.high, key); }
    }
}

// The ends of the colour map, each in units of the last place of the greater.
struct Range { low: f32, high: f32, exponent: i32 }

fn exponent_of(v: f32) -> i32 { return max(i32((bitcast<u32>(v) >> 23u) & 255u), 1); }

// A value in units of the last place of a float with this exponent. Infinity and what is far greater stay finite.
fn in_last_places(v: f32, exponent: i32) -> f32 {
    let bits = bitcast<u32>(v);
    let mantissa = (bits & 0x7fffffu) | select(0x800000u, 0u, (bits & 0x7f800000u) == 0u);
    let shift = select(60, clamp(exponent_of(v) - exponent, -60, 60), is_finite(v));
    return f32(mantissa) * ldexp(select(1.0, -1.0, bits >> 31u == 1u), shift);
}

fn range() -> Range {
    let low = select(from_key(~atomicLoad(&found.low)), view.range.x, view.auto_range == 0u);
    let high = select(from_key(atomicLoad(&found.high)), view.range.y, view.auto_range == 0u);
    // With no finite value to find, the range is 0 to 0.
    if is_nan(high) { return Range(0.0, 0.0, 1); }
    let exponent = max(exponent_of(low), exponent_of(high));
    return Range(in_last_places(low, exponent), in_last_places(high, exponent), exponent);
}

// Where a value lies in the range, from 0 to 1, or -1 for NaN.
fn unit(v: f32, ends: Range) -> f32 {
    if is_nan(v) { return -1.0; }
    let above = in_last_places(v, ends.exponent) - ends.low;
    if ends.low == ends.high { return f32(above > 0.0); }
    return saturate(above / (ends.high - ends.low));
}

// The colour for what `unit` gives.
fn mapped(position: f32) -> vec4f {
    if position < 0.0 { return unpack4x8unorm(view.nan); }
    return unpack4x8unorm(palettes[view.palette + min(u32(position * 255.0 + 0.5), 255u)]);
}

fn encode(c: vec3f) -> vec3f { return select(1.055 * pow(saturate(c), vec3f(1.0 / 2.4)) - 0.055, 12.92 * c, c <= vec3f(0.0031308)); }
fn decode(c: vec3f) -> vec3f { return select(pow((c + 0.055) / 1.055, vec3f(2.4)), c / 12.92, c <= vec3f(0.04045)); }
