// Points are summed as light, in fixed point, so that their order does not matter.
@group(0) @binding(4) var<storage, read> points: array<f32>;
@group(0) @binding(5) var<storage, read_write> light: array<atomic<u32>>;

const FULL = 1024.0;

fn point_index(id: vec3u) -> u32 { return id.y * 65536u + id.x; }

// The fourth float, or failing that the height.
fn point_value(index: u32) -> f32 { return points[index * view.mode + select(1u, 3u, view.mode > 3u)]; }
