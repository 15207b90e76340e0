// Shows a picture, panned and zoomed. The shader that includes this has the functions `number` and `colour_at`.
#include view

// `GAP` in src/viewer/arrays/content.rs.
const GAP = 2u;
const MOST_TAPS = 8.0;

fn texel_colour(texel: vec2u) -> vec4f {
    var at = vec3u(0u, texel.yx);
    if is_grid() {
        let pitch = view.values.shape.zy + GAP;
        let cell = texel / pitch;
        at = vec3u(cell.y * view.columns + cell.x, (texel % pitch).yx);
        if any(at >= view.values.shape) { return vec4f(BACKGROUND, 1.0); }
    }
    return colour_at(at);
}

// The mean over a pixel's square, which is at least a texel wide. Texels are sharp at their own size and when large.
fn filtered(at: vec2f) -> vec4f {
    let is_sharp = view.step == 1.0 || view.step <= 0.25 || meaning() == LABELS;
    let half_width = max(view.step, 1.0) / 2.0;
    let low = select(max(at - half_width, vec2f(0.0)), floor(at), is_sharp);
    let high = select(min(at + half_width, vec2f(view.size)), low + 1.0, is_sharp);
    // An even stride would see only one colour of a chequerboard.
    let stride = f32(u32(ceil(2.0 * half_width / MOST_TAPS)) | 1u);
    var sum = vec4f(0.0);
    var weights = 0.0;
    for (var y = floor(low.y); y < high.y; y += stride) {
        for (var x = floor(low.x); x < high.x; x += stride) {
            let covered = min(vec2f(x, y) + stride, high) - max(vec2f(x, y), low);
            sum += covered.x * covered.y * texel_colour(vec2u(vec2f(x, y)));
            weights += covered.x * covered.y;
        }
    }
    return sum / weights;
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    load_range();
    if id.y == 0u && id.x < view.probe.w { found.probe[id.x] = number(view.probe.xyz, id.x); }
    let pixel = view.corner + id.xy;
    if any(pixel >= textureDimensions(screen)) { return; }
    let at = view.origin + (vec2f(pixel) + 0.5) * view.step;
    if any(at < vec2f(0.0)) || any(at >= vec2f(view.size)) {
        if view.clears != 0u { textureStore(screen, pixel, vec4f(BACKGROUND, 1.0)); }
        return;
    }
    var colour = filtered(at);
    if meaning() == LINEAR_LIGHT { colour = vec4f(encode(colour.rgb), colour.a); }
    if view.keeps_alpha == 0u {
        let chequer = vec3f(0.2 + 0.08 * f32(((pixel.x >> 3u) ^ (pixel.y >> 3u)) & 1u));
        colour = vec4f(mix(chequer, colour.rgb, saturate(colour.a)), 1.0);
    }
    textureStore(screen, pixel, colour);
}
