// Points are summed as light, in fixed point, so that their order does not matter.
@group(0) @binding(4) var<storage, read> points: array<u32>;
@group(0) @binding(5) var<storage, read_write> light: array<atomic<u32>>;

const FULL = 1024.0;

fn point_index(id: vec3u) -> u32 { return id.y * 65536u + id.x; }

fn point_float(index: u32, column: u32) -> f32 { return bitcast<f32>(points[index * view.mode + column]); }

fn point_double(index: u32, column: u32) -> vec2u {
    let first = index * view.mode + 2u * column;
    return vec2u(points[first], points[first + 1u]);
}

fn anchor() -> vec2u {
    let first = atomicLoad(&found.first);
    if first == 0u { return found.anchor; }
    return point_double(~first, 3u);
}

// The fourth number, or failing that the height. A double is measured from the anchor.
fn point_value(index: u32) -> f32 {
    if view.has_doubles != 0u { return distance_from(anchor(), point_double(index, 3u), atomicLoad(&found.top)); }
    return point_float(index, select(1u, 3u, view.mode > 3u));
}

// Doubles are measured from where the camera looks.
fn point_position(index: u32) -> vec3f {
    var position: vec3f;
    for (var axis = 0u; axis < 3u; axis++) {
        if view.has_doubles != 0u {
            position[axis] = distance_from(found.centre[axis], point_double(index, axis), found.centre_top);
        } else {
            position[axis] = point_float(index, axis);
        }
    }
    return position;
}
