// Points are summed as light, in fixed point, so that their order does not matter until a pixel is full. A pixel has
// four words: red, green, blue and the sum of the weights.
// For opaque points, the first is a packed colour and the last the nearest depth.
#include array
#include colours

@group(0) @binding(12) var<storage, read_write> light: array<atomic<u32>>;

const FULL = 1024.0;
// A mean is summed at this strength, whichever is asked for. A sum then has room for all the threads of a GPU at once.
const MEAN_STRENGTH = 4.0;
// What stands for a coordinate that is infinite or NaN. It is further than any other.
const NOWHERE = 1e30;

// `PointBlend`.
const MEAN = 0u;
const ADDITIVE = 1u;
const OPAQUE = 2u;

fn point_index(id: vec3u) -> u32 { return id.y * 65536u + id.x; }

fn point_count() -> u32 { return view.positions.shape.z; }

// It is measured from where the camera looks. A point with two coordinates lies where z is 0.
fn point_position(index: u32) -> vec3f {
    var offset: vec3f;
    for (var axis = 0u; axis < 3u; axis++) {
        var coordinate = ZERO;
        if axis < view.positions.axes {
            let first = view.positions.first + index * view.positions.strides.z;
            coordinate = element_at(first + axis * view.positions.channel_stride, position_element());
        }
        let centre = vec2u(view.centre_lower[axis], view.centre_upper[axis]);
        offset[axis] = select(NOWHERE, distance_from(centre, coordinate, view.centre_top), is_bounded(coordinate));
    }
    return offset;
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
    let point = point_position(index);
    let clip = project(view.lens, point);
    if any(point == vec3f(NOWHERE)) || !is_finite(clip.x + clip.y + clip.w) || clip.w <= 0.0 || any(abs(clip.xy) > vec2f(2.0 * clip.w)) {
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
