//! A kernel moves a mesh in an OpenGL vertex buffer.

mod program;
mod window;

use cuglass::Source;
use cuglass::glow::{self, HasContext};

const SIDE: u32 = 128;
const WAVE: &str = "#include <cuglass.cuh>
__global__ void wave(float4* vertices, int side, float time) {
    int i = cuglass::index();
    float x = 2.0f * (i % side) / side - 1, z = 2.0f * (i / side) / side - 1, r = hypotf(x, z);
    vertices[i] = make_float4(x, 0.3f * cosf(14 * r - 3 * time) * expf(-2 * r), z, 1);
}";
const VERTEX: &str = "#version 450
layout(location = 0) in vec4 point;
out float height;
void main() {
    vec3 p = vec3(0.8 * point.x + 0.6 * point.z, point.y, 0.8 * point.z - 0.6 * point.x);
    gl_Position = vec4(1.8 * p.x, 3.2 * (0.87 * p.y + 0.5 * p.z) + 0.4, 0, 3 + 0.87 * p.z - 0.5 * p.y);
    height = point.y;
}";
const FRAGMENT: &str = "#version 450
in float height;
out vec4 colour;
void main() { colour = vec4(mix(vec3(0.1, 0.4, 0.9), vec3(1, 0.7, 0.2), smoothstep(-0.05, 0.15, height)), 1); }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    window::run(|gpu| {
        let gl = gpu.gl().clone();
        let wave = gpu.compile(&Source::new("wave.cu", WAVE))?.kernel("wave")?;
        let mut vertices = gpu.buffer::<[f32; 4]>((SIDE * SIDE) as usize)?;
        let corners = (0..SIDE * (SIDE - 1)).filter(|i| i % SIDE < SIDE - 1);
        let lines = gpu.buffer_from(&Vec::from_iter(corners.flat_map(|i| [i, i + 1, i, i + SIDE])))?;
        // SAFETY: the context is current.
        unsafe {
            program::program(&gl, VERTEX, FRAGMENT);
            gl.bind_buffer(glow::ELEMENT_ARRAY_BUFFER, Some(lines.raw()));
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(vertices.raw()));
            gl.vertex_attrib_pointer_f32(0, 4, glow::FLOAT, false, 0, 0);
            gl.enable_vertex_attrib_array(0);
            gl.viewport(0, 0, window::WIDTH, window::HEIGHT);
        }
        // SAFETY: there is a vertex for each thread and each index.
        Ok(move |gpu: &mut cuglass::gl::Bridge, time: f32| unsafe {
            gpu.launch(|pass| pass.run(&wave, vertices.grid(), (vertices.overwrite(), SIDE, time)))?;
            gl.clear(glow::COLOR_BUFFER_BIT);
            gl.draw_elements(glow::LINES, lines.len() as i32, glow::UNSIGNED_INT, 0);
            Ok(())
        })
    })
}
