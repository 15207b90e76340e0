// Passes a vertex buffer's positions through.
@vertex
fn main(@location(0) corner: vec2f) -> @builtin(position) vec4f {
    return vec4f(corner, 0.0, 1.0);
}
