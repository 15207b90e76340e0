// Finds the first finite texel in a field of doubles, and the greatest exponent.
#include camera
#include view
#include field

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(source);
    if any(id.xy >= size) { return; }
    let top = max(exponent(bits_at(id.xy)), 1u);
    let first = ~(id.y * size.x + id.x);
    if top == 0x7ffu { return; }
    if top > atomicLoad(&found.top) { atomicMax(&found.top, top); }
    if first > atomicLoad(&found.first) { atomicMax(&found.first, first); }
}
