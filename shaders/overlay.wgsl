// egui's triangles, which blend in sRGB values.
@group(0) @binding(1) var atlas: texture_2d<f32>;
@group(0) @binding(2) var smoothly: sampler;

@fragment
fn main(@location(0) uv: vec2f, @location(1) colour: vec4f) -> @location(0) vec4f {
    return colour * textureSampleLevel(atlas, smoothly, uv, 0.0);
}
