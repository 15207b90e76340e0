// Shows an image or a scalar field, panned and zoomed.
#include camera
#include view
#include field

fn shade(value: vec4f, ends: vec2f) -> vec4f {
    if view.mode >= 2u { return mapped(value.x, ends); }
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
            sum = shade(texel(vec2u(at)), ends);
        } else {
            let taps = min(ceil(view.step), 4.0);
            for (var y = 0.5; y < taps; y += 1.0) {
                for (var x = 0.5; x < taps; x += 1.0) {
                    let offset = (vec2f(x, y) / taps - 0.5) * view.step;
                    sum += shade(filtered(at + offset), ends) / (taps * taps);
                }
            }
        }
        let chequer = vec3f(0.2 + 0.08 * f32(((id.x >> 3u) ^ (id.y >> 3u)) & 1u));
        colour = mix(chequer, select(sum.rgb, encode(sum.rgb), view.mode == 1u), saturate(sum.a));
    }
    textureStore(screen, id.xy, vec4f(colour, 1.0));
}
