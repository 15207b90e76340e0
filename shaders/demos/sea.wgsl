// Water that mirrors an evening sky, with light through its crests and foam where it is squeezed.
#include camera
#include sea

const SUN = vec3f(-0.3289, 0.1296, -0.9354);

fn sky(d: vec3f) -> vec3f {
    let toward = max(dot(d, SUN), 1e-6);
    let air = mix(vec3f(0.06, 0.18, 0.45), vec3f(0.75, 0.55, 0.42), exp(-7.0 * abs(d.y)));
    return air + vec3f(1.0, 0.55, 0.2) * (0.5 * pow(toward, 24.0) + 1.5 * pow(toward, 400.0) + 40.0 * pow(toward, 9000.0));
}

@fragment
fn main(in: Corner) -> @location(0) vec4f {
    let surface = textureSample(slope, repeating, in.rest / frame.patch_size).xyz;
    var colour = sky(normalize(in.point));
    if in.is_sky < 0.5 {
        let view = normalize(in.point - frame.lens.eye);
        let normal = normalize(vec3f(-surface.x, max(1.0 - 0.5 * surface.z, 0.4), -surface.y));
        let mirror = 0.02 + 0.98 * pow(1.0 - clamp(dot(-view, normal), 0.08, 0.999), 5.0);
        let crest = saturate(0.25 * in.point.y + 0.25);
        let water = vec3f(0.002, 0.018, 0.04) + vec3f(0.005, 0.13, 0.11) * crest * crest;
        colour = mix(mix(water, sky(reflect(view, normal)), mirror), vec3f(0.5, 0.5, 0.52), smoothstep(0.62, 1.0, surface.z));
        colour = mix(sky(normalize(vec3f(view.x, 0.0, view.z))), colour, exp(-distance(in.point, frame.lens.eye) / 5000.0));
    }
    return vec4f(1.0 - exp(-1.3 * colour), 1.0);
}
