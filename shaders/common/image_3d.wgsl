// The voxels of a 3D image, as numbers.
#include view
#include doubles

@group(0) @binding(4) var source: texture_3d<f32>;
@group(0) @binding(5) var smoothly: sampler;

// One channel at a slice, row and column.
fn number(at: vec3u, channel: u32) -> vec2u { return from_float(bitcast<u32>(textureLoad(source, at.zyx, 0)[channel])); }
