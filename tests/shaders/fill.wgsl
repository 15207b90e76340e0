// Writes a frame's number to every texel, as the `fill` kernel does.
struct Frame { number: u32, width: u32, height: u32 }

var<immediate> frame: Frame;
@group(0) @binding(0) var image: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < frame.width && id.y < frame.height {
        textureStore(image, id.xy, unpack4x8unorm(frame.number));
    }
}
