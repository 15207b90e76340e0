// Draws a concentration as a lit, glossy relief.
@group(0) @binding(0) var field: texture_2d<f32>;

fn height(p: vec2i) -> f32 {
    let size = vec2i(textureDimensions(field));
    return textureLoad(field, (p + size) % size, 0).x;
}

@fragment
fn main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let p = vec2i(position.xy);
    let uv = position.xy / vec2f(textureDimensions(field));
    let slope = vec2f(height(p + vec2i(1, 0)) - height(p - vec2i(1, 0)), height(p + vec2i(0, 1)) - height(p - vec2i(0, 1)));
    let normal = normalize(vec3f(-slope * 9.0, 1.0));
    let light = normalize(vec3f(-0.5, -0.6, 0.7));

    let warm = mix(vec3f(0.95, 0.13, 0.16), vec3f(1.0, 0.55, 0.08), smoothstep(0.1, 0.55, uv.x));
    let coral = mix(warm, vec3f(0.05, 0.62, 0.66), smoothstep(0.55, 0.95, uv.x));
    let cover = smoothstep(0.1, 0.24, height(p));
    let shadow = 1.0 - 0.8 * smoothstep(0.05, 0.25, height(p - vec2i(3, 3)));
    let ground = vec3f(0.012, 0.02, 0.06) * shadow;
    let diffuse = 0.15 + 0.85 * max(dot(normal, light), 0.0);
    let gloss = pow(max(dot(normal, normalize(light + vec3f(0.0, 0.0, 1.0))), 0.0), 48.0);
    return vec4f(mix(ground, coral * diffuse + 0.45 * gloss, cover), 1.0);
}
