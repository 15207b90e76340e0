// A field of pillars that rise and fall, some with a lit top. Each instance is a pillar of five faces.
#include camera
#include city

@group(0) @binding(0) var<storage, read> pillars: array<vec4f>;

@vertex
fn main(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32) -> Corner {
    let pillar = pillars[instance];
    var normals = array(vec3f(0.0, 1.0, 0.0), vec3f(1.0, 0.0, 0.0), vec3f(-1.0, 0.0, 0.0), vec3f(0.0, 0.0, 1.0), vec3f(0.0, 0.0, -1.0));
    var corners = array(vec2f(-1.0, -1.0), vec2f(1.0, -1.0), vec2f(-1.0, 1.0), vec2f(-1.0, 1.0), vec2f(1.0, -1.0), vec2f(1.0, 1.0));
    let normal = normals[index / 6u];
    let unit = normal + corners[index % 6u].x * normal.yzx + corners[index % 6u].y * normal.zxy;
    let top = 0.3 * sin(length(pillar.xy) * 1.3 - frame.time) + 0.35 * pillar.z + select(0.0, 0.2, pillar.w > 0.955);
    let point = vec3f(pillar.x + 0.115 * unit.x, select(-1.5, top, unit.y > 0.0), pillar.y + 0.115 * unit.z);
    var lamps = array(vec3f(9.0, 2.2, 0.35), vec3f(0.4, 3.5, 9.0), vec3f(9.0, 0.6, 2.6));
    return Corner(project(frame.lens, point), point, normal, select(vec3f(0.0), lamps[instance % 3u], pillar.w > 0.955), top);
}
