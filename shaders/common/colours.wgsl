// From numbers to colours. The shader that includes this has a function `number`.
#include view
#include doubles

fn on_scale(double: vec2u) -> vec2u {
    if is_log() { return logarithm(double); }
    return double;
}

// What the range applies to.
fn value(at: vec3u, channel: u32) -> vec2u {
    if is_pair() { return on_scale(magnitude(number(at, 0u), number(at, 1u))); }
    return on_scale(number(at, channel));
}

// Label 0 has the first colour, and all others go round the other 255.
fn label_index(label: vec2u) -> u32 {
    let size = whole_part(label);
    if size == 0u { return 0u; }
    let remainder = size % 255u;
    return select(remainder + 254u, 509u - remainder, is_negative(label)) % 255u + 1u;
}

// Where a value lies in the range, from 0 to 1, or -1 for NaN. `load_range` has been called.
fn position(double: vec2u) -> f32 {
    if is_nan(double) { return -1.0; }
    if meaning() == LABELS { return f32(label_index(double)) / 255.0; }
    var above = distance_from(range.low, double, range.top);
    if !is_bounded(double) { above = select(1e30, -1e30, is_negative(double)); }
    if range.span == 0.0 && above == 0.0 { return 0.5 * f32(view.is_centred); }
    if range.span == 0.0 { return f32(above > 0.0); }
    return saturate(above / range.span);
}

// The colour for what `position` gives.
fn mapped(along: f32) -> vec4f {
    if along < 0.0 { return unpack4x8unorm(view.nan); }
    return unpack4x8unorm(palettes[view.palette + min(u32(along * 255.0 + 0.5), 255u)]);
}

// A vector's direction is a hue on the colour map, and its length is how far that is from white.
fn flow_colour(at: vec3u) -> vec4f {
    let strength = position(value(at, 0u));
    if strength < 0.0 { return unpack4x8unorm(view.nan); }
    let x = number(at, 0u);
    let y = number(at, 1u);
    let top = top_of(x, y);
    // atan2 is undefined where its second argument is 0.
    let turns = atan2(scaled(y, top), scaled(x, top) + 1e-25) / 6.2831853;
    return mix(vec4f(1.0), mapped(fract(turns)), strength);
}

fn channel_colours(at: vec3u) -> vec4f {
    var colour = vec4f(0.0, 0.0, 0.0, 1.0);
    for (var channel = 0u; channel < min(channels(), 3u); channel++) {
        colour[channel] = position(value(at, channel));
    }
    if channels() == 4u {
        let alpha = number(at, 3u);
        colour.a = select(saturate(scaled(alpha, 1023u) / view.values.natural_top), -1.0, is_nan(alpha));
    }
    return select(colour, unpack4x8unorm(view.nan), any(colour < vec4f(0.0)));
}

// The colour at a cell, row and column.
fn colour_at(at: vec3u) -> vec4f {
    if meaning() == COLOURS { return channel_colours(at); }
    if meaning() == FLOW { return flow_colour(at); }
    return mapped(position(value(at, 0u)));
}
