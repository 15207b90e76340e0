// Finds the range of a scalar field.
#include camera
#include view

@group(0) @binding(4) var source: texture_2d<f32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) { widen_range(textureLoad(source, id.xy, 0).x); }
}
