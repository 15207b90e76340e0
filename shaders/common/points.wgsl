// Points are summed as light, in fixed point, so that their order does not matter. A pixel has four words: red, green,
// blue and the sum of the weights. For opaque points, the first is a packed colour and the last the nearest depth.
@group(0) @binding(4) var<storage, read> points: array<u32>;
@group(0) @binding(5) var<storage, read_write> light: array<atomic<u32>>;

const FULL = 1024.0;

// `PointBlend`.
const MEAN = 0u;
const ADDITIVE = 1u;
const OPAQUE = 2u;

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

// A point on the screen. It covers no pixel if `low` is past `high`.
struct Disc {
    centre: vec2f,
    low: vec2i,
    high: vec2i,
    // It is greater for a nearer point, and never 0.
    nearness: u32,
}

fn disc_of(index: u32) -> Disc {
    let clip = project(view.lens, point_position(index));
    if !is_finite(clip.x + clip.y + clip.w) || clip.w <= 0.0 || any(abs(clip.xy) > vec2f(2.0 * clip.w)) {
        return Disc(vec2f(0.0), vec2i(1), vec2i(0), 0u);
    }
    let size = vec2i(textureDimensions(screen));
    let centre = (clip.xy / clip.w * 0.5 + 0.5) * vec2f(size);
    let low = max(vec2i(centre - view.radius), vec2i(0));
    let high = min(vec2i(centre + view.radius), size - 1);
    return Disc(centre, low, high, ~bitcast<u32>(clip.w));
}

// 1 at a disc's centre, and 0 at its rim.
fn falloff(disc: Disc, pixel: vec2i) -> f32 {
    let offset = (vec2f(pixel) + 0.5 - disc.centre) / view.radius;
    return 1.0 - dot(offset, offset);
}

fn first_word(pixel: vec2i) -> i32 { return (pixel.y * i32(textureDimensions(screen).x) + pixel.x) * 4; }
