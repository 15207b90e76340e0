// Finds the depth of the nearest opaque point in each pixel.
#include points

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if point_index(id) >= point_count() { return; }
    let disc = disc_of(point_index(id));
    for (var y = disc.low.y; y <= disc.high.y; y++) {
        for (var x = disc.low.x; x <= disc.high.x; x++) {
            if falloff(disc, vec2i(x, y)) > 0.0 { atomicMax(&light[first_word(vec2i(x, y)) + 3], disc.nearness); }
        }
    }
}
