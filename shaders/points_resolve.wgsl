// Turns the points' light into colours, and clears it for the next frame.
#include points

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(screen);
    if any(id.xy >= size) { return; }
    var words: vec4u;
    for (var word = 0; word < 4; word++) {
        words[word] = atomicExchange(&light[first_word(vec2i(id.xy)) + word], 0u);
    }
    let sum = vec4f(words) / FULL;
    var colour = BACKGROUND;
    if view.blend == MEAN {
        // The background counts as one point of full weight.
        let weighted = sum * (min(view.strength, 256.0) / MEAN_STRENGTH);
        colour = encode((decode(BACKGROUND) + weighted.rgb) / (1.0 + weighted.a));
    } else if view.blend == ADDITIVE {
        colour = encode(decode(BACKGROUND) + sum.rgb / (1.0 + sum.rgb));
    } else if words.r != 0u {
        colour = unpack4x8unorm(words.r).rgb;
    }
    textureStore(screen, id.xy, vec4f(colour, 1.0));
}
