// The renderer's last pass, after CUDA's: darkens the corners.
@group(0) @binding(0) var picture: texture_2d<f32>;

@fragment
fn main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let offset = position.xy / vec2f(textureDimensions(picture)) - 0.5;
    return vec4f(textureLoad(picture, vec2i(position.xy), 0).rgb * (1.0 - 1.2 * dot(offset, offset)), 1.0);
}
