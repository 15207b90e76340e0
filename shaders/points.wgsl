// Adds each point's light to the pixels around it.
#include points

fn add_to_mean(at: i32, colour: vec3f, weight: f32) {
    let share = MEAN_STRENGTH * FULL * weight;
    // A full pixel takes no more, so that no sum wraps.
    if atomicAdd(&light[at + 3], u32(share + 0.5)) > 0x40000000u {
        atomicSub(&light[at + 3], u32(share + 0.5));
        return;
    }
    for (var channel = 0; channel < 3; channel++) {
        atomicAdd(&light[at + channel], u32(colour[channel] * share + 0.5));
    }
}

fn add_to_sum(at: i32, colour: vec3f, weight: f32) {
    for (var channel = 0; channel < 3; channel++) {
        // A sum that wraps would turn the brightest pixels dark.
        if atomicAdd(&light[at + channel], u32(colour[channel] * view.strength * FULL * weight + 0.5)) > 0x80000000u {
            atomicStore(&light[at + channel], 0x40000000u);
        }
    }
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    load_range();
    let index = point_index(id);
    if index >= point_count() { return; }
    let disc = disc_of(index);
    if disc.nearness == 0u { return; }
    var encoded = colour_at(vec3u(0u, 0u, index)).rgb;
    // The black of label 0 would be lost against the background.
    if meaning() == LABELS && all(encoded == vec3f(0.0)) { encoded = vec3f(0.4); }
    let colour = decode(encoded);
    for (var y = disc.low.y; y <= disc.high.y; y++) {
        for (var x = disc.low.x; x <= disc.high.x; x++) {
            let weight = falloff(disc, vec2i(x, y));
            if weight <= 0.0 { continue; }
            let at = first_word(vec2i(x, y));
            if view.blend == MEAN {
                add_to_mean(at, colour, weight * weight);
            } else if view.blend == ADDITIVE {
                add_to_sum(at, colour, weight * weight);
            } else if atomicLoad(&light[at + 3]) == disc.nearness {
                // Of two points at one depth, the same one wins in every frame.
                atomicMax(&light[at], pack4x8unorm(vec4f(encoded, 1.0)));
            }
        }
    }
}
