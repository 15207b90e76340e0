// The texels of a 2D image, as numbers.
#include view
#include doubles

@group(0) @binding(4) var source: texture_2d<f32>;

// One channel at a cell, row and column.
fn number(at: vec3u, channel: u32) -> vec2u { return from_float(bitcast<u32>(textureLoad(source, at.zy, 0)[channel])); }
