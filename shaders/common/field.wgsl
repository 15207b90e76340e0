// The values of a scalar field. src/viewer/scene/readings.rs says how a field of doubles is stored and measured.
const DOUBLES = 3u;

@group(0) @binding(4) var source: texture_2d<f32>;

fn bits_at(at: vec2u) -> vec2u {
    let words = vec4u(round(textureLoad(source, at, 0) * 65535.0));
    return words.xz | (words.yw << vec2u(16u));
}

fn anchor() -> vec2u {
    let first = atomicLoad(&found.first);
    if first == 0u { return found.anchor; }
    let width = textureDimensions(source).x;
    return bits_at(vec2u(~first % width, ~first / width));
}

// A texel, of which a field's value is the first channel.
fn texel(at: vec2u) -> vec4f {
    if view.mode == DOUBLES { return vec4f(distance_from(anchor(), bits_at(at), atomicLoad(&found.top))); }
    return textureLoad(source, at, 0);
}
