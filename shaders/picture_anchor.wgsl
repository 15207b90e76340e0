// Finds the first finite texel in a field of doubles, the greatest exponent, and roughly the two ends.
#include camera
#include view
#include doubles
#include field

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(source);
    if all(id.xy < size) { survey(bits_at(id.xy), id.y * size.x + id.x); }
}
