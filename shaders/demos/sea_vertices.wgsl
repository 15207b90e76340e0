// A triangle of sky, then a mesh that is fine below the camera and reaches the horizon.
#include camera
#include sea

@vertex
fn main(@builtin(vertex_index) index: u32) -> Corner {
    if index < 3u {
        let clip = vec2f(f32(index & 1u), f32(index >> 1u)) * 4.0 - 1.0;
        return Corner(vec4f(clip, 0.0, 1.0), frame.lens.forward + clip.x * frame.lens.right - clip.y * frame.lens.up, vec2f(0.0), 1.0);
    }
    var corners = array(vec2u(0u, 0u), vec2u(1u, 0u), vec2u(0u, 1u), vec2u(0u, 1u), vec2u(1u, 0u), vec2u(1u, 1u));
    let cell = (index - 3u) / 6u;
    let t = vec2f(vec2u(cell % frame.cells, cell / frame.cells) + corners[(index - 3u) % 6u]) / f32(frame.cells) * 2.0 - 1.0;
    let reach = pow(max(max(abs(t.x), abs(t.y)), 1e-3), 7.0);
    let rest = frame.lens.eye.xz + t * (110.0 + 4000.0 * reach);
    let spacing = (110.0 + 32000.0 * reach) * 2.0 / f32(frame.cells);
    let level = log2(spacing * f32(textureDimensions(shift).x) / frame.patch_size);
    let point = vec3f(rest.x, 0.0, rest.y) + textureSampleLevel(shift, repeating, rest / frame.patch_size, level).xyz;
    return Corner(project(frame.lens, point), point, rest, 0.0);
}
