// Finds the range of a volume.
#include camera
#include view

@group(0) @binding(4) var source: texture_3d<f32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id < textureDimensions(source)) { widen_range(textureLoad(source, id, 0).x); }
}
