// `Lens` in src/viewer/input/camera.rs. `right` and `up` reach the edges of the picture at a distance of 1.
struct Lens { eye: vec3f, right: vec3f, up: vec3f, forward: vec3f }

const NEAR = 0.02;

// The direction through a point of the picture, with 0, 0 at its top left and 1, 1 at its bottom right.
fn ray(lens: Lens, uv: vec2f) -> vec3f {
    return normalize(lens.forward + (2.0 * uv.x - 1.0) * lens.right - (2.0 * uv.y - 1.0) * lens.up);
}

// Clip coordinates, in which depth is NEAR over the distance.
fn project(lens: Lens, point: vec3f) -> vec4f {
    let d = point - lens.eye;
    return vec4f(dot(d, lens.right) / dot(lens.right, lens.right), -dot(d, lens.up) / dot(lens.up, lens.up), NEAR, dot(d, lens.forward));
}
