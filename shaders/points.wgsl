// Adds each point's light to the pixels around it.
#include camera
#include view
#include doubles
#include points

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = point_index(id);
    if index >= view.count { return; }
    if index == 0u && atomicLoad(&found.first) != 0u { found.anchor = anchor(); }
    let clip = project(view.lens, point_position(index));
    if !is_finite(clip.x + clip.y + clip.w) || clip.w <= 0.0 || any(abs(clip.xy) > vec2f(2.0 * clip.w)) { return; }
    let size = vec2i(textureDimensions(screen));
    let centre = (clip.xy / clip.w * 0.5 + 0.5) * vec2f(size);
    let colour = decode(mapped(unit(point_value(index), range())).rgb) * view.strength * FULL;
    let low = max(vec2i(centre - view.radius), vec2i(0));
    let high = min(vec2i(centre + view.radius), size - 1);
    for (var y = low.y; y <= high.y; y++) {
        for (var x = low.x; x <= high.x; x++) {
            let offset = (vec2f(vec2i(x, y)) + 0.5 - centre) / view.radius;
            let weight = 1.0 - dot(offset, offset);
            if weight <= 0.0 { continue; }
            for (var channel = 0; channel < 3; channel++) {
                // A sum that wraps would turn the brightest pixels dark.
                let at = (y * size.x + x) * 3 + channel;
                if atomicAdd(&light[at], u32(colour[channel] * weight * weight + 0.5)) > 0x80000000u { atomicStore(&light[at], 0x40000000u); }
            }
        }
    }
}
