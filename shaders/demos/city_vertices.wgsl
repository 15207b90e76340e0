// A field of pillars that rise and fall, some with a lit top. Each instance is the three faces of a pillar that
// can be seen. They are drawn outward from the eye, so that the depth test spares the hidden pixels.
#include camera
#include city

const SIDE = 96;

@group(0) @binding(0) var<storage, read> pillars: array<vec4f>;

@vertex
fn main(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32) -> Corner {
    let nearest = clamp(vec2i(round(frame.lens.eye.xz * 4.0)) + SIDE / 2, vec2i(0), vec2i(SIDE - 1));
    let turn = vec2i(i32(instance) % SIDE, i32(instance) / SIDE);
    let cell = (nearest + select(-turn / 2, (turn + 1) / 2, turn % 2 == vec2i(1)) + SIDE) % SIDE;
    let number = cell.y * SIDE + cell.x;
    let pillar = pillars[number];
    let facing = select(vec2f(-1.0), vec2f(1.0), frame.lens.eye.xz > pillar.xy);
    let normal = vec3f(vec3(index / 6u) == vec3(1u, 0u, 2u)) * vec3f(facing.x, 1.0, facing.y);
    let corner = vec2f(vec2(0x32u >> (index % 6u), 0x2cu >> (index % 6u)) & vec2(1u)) * 2.0 - 1.0;
    let unit = normal + corner.x * normal.yzx + corner.y * normal.zxy;
    let ground = 0.3 * sin(length(pillar.xy) * 1.3 - frame.time);
    let top = ground + 0.35 * pillar.z + select(0.0, 0.2, pillar.w > 0.955);
    let point = vec3f(pillar.x + 0.115 * unit.x, select(ground - 0.3, top, unit.y > 0.0), pillar.y + 0.115 * unit.z);
    var lamps = array(vec3f(9.0, 2.2, 0.35), vec3f(0.4, 3.5, 9.0), vec3f(9.0, 0.6, 2.6));
    return Corner(project(frame.lens, point), point, normal, select(vec3f(0.0), lamps[(cell.x + cell.y) % 3], pillar.w > 0.955), top);
}
