// egui's vertices: a position in points, a place in the font atlas, and a colour.
struct Vertex { x: f32, y: f32, u: f32, v: f32, colour: u32 }
struct Screen { size: vec2f }
struct Out { @builtin(position) position: vec4f, @location(0) uv: vec2f, @location(1) colour: vec4f }

var<immediate> screen: Screen;
@group(0) @binding(0) var<storage, read> vertices: array<Vertex>;

@vertex
fn main(@builtin(vertex_index) index: u32) -> Out {
    let v = vertices[index];
    return Out(vec4f(vec2f(v.x, v.y) / screen.size * 2.0 - 1.0, 0.0, 1.0), vec2f(v.u, v.v), unpack4x8unorm(v.colour));
}
