// Turns the points' light into colours, and clears it for the next frame.
#include camera
#include view
#include doubles
#include points

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(screen);
    if any(id.xy >= size) { return; }
    let at = (id.y * size.x + id.x) * 3u;
    let sum = vec3f(vec3u(atomicExchange(&light[at], 0u), atomicExchange(&light[at + 1u], 0u), atomicExchange(&light[at + 2u], 0u))) / FULL;
    textureStore(screen, id.xy, vec4f(encode(decode(BACKGROUND) + sum / (1.0 + sum)), 1.0));
}
