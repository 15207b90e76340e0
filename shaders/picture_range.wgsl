// Finds the range of a scalar field.
#include camera
#include view
#include doubles
#include field

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) { widen_range(texel(id.xy).x); }
}
