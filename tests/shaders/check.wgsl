// Copies a numbered frame into a 128 x 128 target, and counts texels with any other number.
struct Frame { number: u32, delay: u32 }

var<immediate> frame: Frame;
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> wrong: atomic<u32>;

@fragment
fn main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    // The read depends on this loop, which never reaches 0.
    var slow = 1u;
    for (var i = 0u; i < frame.delay; i++) {
        slow = (slow * 1664525u + (slow >> 7u)) | 1u;
    }
    let at = vec2u(position.xy / 128.0 * vec2f(textureDimensions(image)));
    let texel = textureLoad(image, at + select(0u, 1u, slow == 0u), 0);
    if pack4x8unorm(texel) != frame.number {
        atomicAdd(&wrong, 1u);
    }
    return texel;
}
