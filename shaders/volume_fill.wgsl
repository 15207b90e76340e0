// Gives each voxel of an array its position in the range, in an image that a sampler can filter.
#include array
#include colours

@group(0) @binding(12) var voxels: texture_storage_3d<r16float, write>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    load_range();
    if any(id.zyx >= view.values.shape) { return; }
    let along = position(value(id.zyx, 0u));
    // NaN is stored as such, since a sampler would blend -1 with its neighbours.
    textureStore(voxels, id, vec4f(bitcast<f32>(select(bitcast<u32>(along), 0x7fc00000u, along < 0.0))));
}
