// Shows a volume that glows with its colour map and absorbs in proportion to its value.
// Its longest side runs from -1 to 1, and row 0 is at the top.
#include image_3d
#include colours

// `FILLED` in src/viewer/scene/steps.rs: the element of an image that holds positions in the range.
const FILLED = 255u;

// A sampler makes NaN of an infinity times a weight of zero, and flushes small values, so there this takes one voxel.
fn value_at(uvw: vec3f) -> f32 {
    let sampled = textureSampleLevel(source, smoothly, uvw, 0.0).x;
    if is_finite(sampled) && (bitcast<u32>(sampled) & 0x7f800000u) != 0u && meaning() != LABELS { return sampled; }
    let size = textureDimensions(source);
    return textureLoad(source, min(vec3u(saturate(uvw) * vec3f(size)), size - 1u), 0).x;
}

fn position_at(uvw: vec3f) -> f32 {
    let sampled = value_at(uvw);
    if element() == FILLED { return select(-1.0, sampled, is_finite(sampled)); }
    return position(on_scale(from_float(bitcast<u32>(sampled))));
}

// What is clear is the low end of the range, the middle of a centred one, or label 0.
fn density(along: f32) -> f32 {
    if along < 0.0 { return 1.0; }
    if meaning() == LABELS { return f32(along > 0.0); }
    return select(along, abs(2.0 * along - 1.0), view.is_centred != 0u);
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    load_range();
    if any(id.xy >= textureDimensions(screen)) { return; }
    let size = vec3f(textureDimensions(source));
    let longest = max(size.x, max(size.y, size.z));
    let half = size / longest;
    let direction = ray(view.lens, (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(screen)));
    let across = 1.0 / select(direction, vec3f(1e-9), abs(direction) < vec3f(1e-9));
    let near = -view.lens.eye * across - abs(across) * half;
    let far = -view.lens.eye * across + abs(across) * half;
    let enter = max(max(near.x, near.y), max(near.z, 0.0));
    let length = max(min(far.x, min(far.y, far.z)) - enter, 0.0);
    let steps = min(ceil(length * clamp(longest, 64.0, 256.0) * 0.5), 512.0);

    var light = vec3f(0.0);
    var through = 1.0;
    for (var i = 0.5; i < steps && through > 0.004; i += 1.0) {
        let point = view.lens.eye + direction * (enter + length * i / steps);
        let along = position_at(point / half * vec3f(0.5, -0.5, 0.5) + 0.5);
        let absorbed = 1.0 - exp(-density(along) * view.strength * length / steps);
        light += through * absorbed * decode(mapped(along).rgb);
        through *= 1.0 - absorbed;
    }
    textureStore(screen, id.xy, vec4f(encode(light + through * decode(BACKGROUND)), 1.0));
}
