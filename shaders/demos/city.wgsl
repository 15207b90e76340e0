// Lights the pillars, in HDR.
#include camera
#include city

@fragment
fn main(in: Corner) -> @location(0) vec4f {
    let below = in.top - in.point.y;
    let key = max(dot(in.normal, normalize(vec3f(-0.6, 0.6, 0.35))), 0.0);
    let stone = (vec3f(0.012, 0.02, 0.045) + vec3f(0.05, 0.075, 0.12) * key) * exp(-3.5 * below) * (1.0 + 1.2 * in.top);
    let lamp = in.glow * (step(below, 0.06) + 0.03 * exp(-6.0 * below));
    return vec4f((stone + lamp) * exp(-0.1 * distance(in.point, frame.lens.eye) + 0.4), 1.0);
}
