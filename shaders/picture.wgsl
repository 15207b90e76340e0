// Shows an image or a scalar field, panned and zoomed.
#include camera
#include view
#include doubles
#include field

// A texel in a form that can be blended: a colour with no infinity or NaN, or a field's place in its range.
fn blendable(at: vec2u, ends: Range) -> vec4f {
    let value = texel(at);
    if view.mode >= 2u { return vec4f(unit(value.x, ends)); }
    let is_number = (bitcast<vec4u>(value) & vec4u(0x7fffffffu)) <= vec4u(0x7f800000u);
    return select(vec4f(0.0), clamp(value, vec4f(-1e30), vec4f(1e30)), is_number);
}

// `blendable` between texels. A sampler would make NaN of an infinity times a weight of zero, and flush small values.
fn filtered(at: vec2f, ends: Range) -> vec4f {
    let size = vec2f(textureDimensions(source));
    if view.mode < 2u {
        let sampled = textureSampleLevel(source, smoothly, at / size, 0.0);
        if is_finite(sampled.r + sampled.g + sampled.b + sampled.a) { return sampled; }
    }
    let inside = clamp(at - 0.5, vec2f(0.0), size - 1.0);
    var sum = vec4f(0.0);
    for (var corner = 0u; corner < 4u; corner++) {
        let nearby = floor(inside) + vec2f(vec2u(corner & 1u, corner >> 1u));
        let weights = 1.0 - abs(inside - nearby);
        if any(weights <= vec2f(0.0)) { continue; }
        let value = blendable(vec2u(nearby), ends);
        // NaN in a field is not blended.
        if view.mode >= 2u && value.x < 0.0 { return value; }
        sum += weights.x * weights.y * value;
    }
    return sum;
}

fn shade(value: vec4f) -> vec4f {
    if view.mode >= 2u { return mapped(value.x); }
    return select(value, vec4f(value.xxx, 1.0), view.count == 1u);
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(screen)) { return; }
    let size = vec2f(textureDimensions(source));
    if all(id.xy == vec2u(0u)) {
        if view.probe.x >= 0 { found.probe = textureLoad(source, view.probe, 0); }
        if atomicLoad(&found.first) != 0u { found.anchor = anchor(); }
    }
    let at = view.origin + (vec2f(id.xy) + 0.5) * view.step;
    var colour = BACKGROUND;
    if all(at >= vec2f(0.0)) && all(at < size) {
        let ends = range();
        var sum = vec4f(0.0);
        // Texels are sharp at their own size and when large, and averaged when small.
        if view.step == 1.0 || view.step <= 0.25 {
            sum = shade(blendable(vec2u(at), ends));
        } else {
            let taps = min(ceil(view.step), 4.0);
            for (var y = 0.5; y < taps; y += 1.0) {
                for (var x = 0.5; x < taps; x += 1.0) {
                    let offset = (vec2f(x, y) / taps - 0.5) * view.step;
                    sum += shade(filtered(at + offset, ends)) / (taps * taps);
                }
            }
        }
        let chequer = vec3f(0.2 + 0.08 * f32(((id.x >> 3u) ^ (id.y >> 3u)) & 1u));
        colour = mix(chequer, select(sum.rgb, encode(sum.rgb), view.mode == 1u), saturate(sum.a));
    }
    textureStore(screen, id.xy, vec4f(colour, 1.0));
}
