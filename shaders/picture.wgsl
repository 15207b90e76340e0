// Shows an image's own colours.
#include image
#include flat

// Infinity and NaN would spread to the texels that they are blended with.
fn colour_at(at: vec3u) -> vec4f {
    let stored = textureLoad(source, at.zy, 0);
    let is_number = (bitcast<vec4u>(stored) & vec4u(~SIGN)) <= vec4u(0x7f800000u);
    let colour = select(vec4f(0.0), clamp(stored, vec4f(-1e30), vec4f(1e30)), is_number);
    return select(colour, vec4f(colour.xxx, 1.0), channels() == 1u);
}
