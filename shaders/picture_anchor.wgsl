// Finds the first finite texel in a field of doubles, the greatest exponent, and roughly the two ends.
#include camera
#include view
#include field

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(source);
    if any(id.xy >= size) { return; }
    let bits = bits_at(id.xy);
    let top = max(exponent(bits), 1u);
    let first = ~(id.y * size.x + id.x);
    if top == 0x7ffu { return; }
    if top > atomicLoad(&found.top) { atomicMax(&found.top, top); }
    if first > atomicLoad(&found.first) { atomicMax(&found.first, first); }
    let key = key_of(bits.y);
    if ~key > atomicLoad(&found.upper_low) { atomicMax(&found.upper_low, ~key); }
    if key > atomicLoad(&found.upper_high) { atomicMax(&found.upper_high, key); }
}
