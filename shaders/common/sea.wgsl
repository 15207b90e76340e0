struct Frame { lens: Lens, patch_size: f32, cells: u32 }
// `rest` is where the water lies when it is calm. In the sky, `point` is a direction.
struct Corner { @builtin(position) position: vec4f, @location(0) point: vec3f, @location(1) rest: vec2f, @location(2) is_sky: f32 }

var<immediate> frame: Frame;
@group(0) @binding(0) var shift: texture_2d<f32>;
@group(0) @binding(1) var slope: texture_2d<f32>;
@group(0) @binding(2) var repeating: sampler;
