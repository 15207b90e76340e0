//! A kernel post-processes the renderbuffer that an OpenGL renderer already has. The left half is left as drawn.

mod program;
mod window;

use cuglass::glow::{self, HasContext};
use cuglass::{Sampling, Source};
use window::{HEIGHT, WIDTH};

const SCENE: &str = "#version 450
layout(location = 0) uniform float time;
out vec4 colour;
void main() {
    vec2 p = gl_FragCoord.xy / 160 + vec2(0.3 * time, 0), cell = floor(p), d = 2.3 * (fract(p) - 0.5);
    float light = max(dot(vec3(d, sqrt(max(1 - dot(d, d), 0))), vec3(-0.4, 0.6, 0.7)), 0.1);
    colour = vec4(length(d) < 1 ? light * (0.6 + 0.4 * cos(cell.x + 2 * cell.y + vec3(0, 2, 4))) : vec3(0.1), 1);
}";
const HALFTONE: &str = "#include <cuglass.cuh>
__global__ void halftone(cuglass::Surface out, cuglass::Texture in) {
    int2 p = cuglass::pixel();
    float4 c = in.load(p);
    auto dot = [&](float v, float a) { return __saturatef(5 * (v - 0.5f + sinf(0.5f * (p.x + a * p.y)) * sinf(0.5f * (p.y - a * p.x)) / 2) + 0.5f); };
    out.store(p, 2 * p.x < out.width ? c : make_float4(dot(c.x, 0.27f), dot(c.y, -0.27f), dot(c.z, 0), 1));
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    window::run(|gpu| {
        let gl = gpu.gl().clone();
        let halftone = gpu.compile(&Source::new("halftone.cu", HALFTONE))?.kernel("halftone")?;
        // SAFETY: the context is current, and the renderbuffer is never deleted.
        let (scene, drawn) = unsafe {
            let scene = gl.create_framebuffer().ok();
            let colour = gl.create_renderbuffer().ok();
            gl.bind_renderbuffer(glow::RENDERBUFFER, colour);
            gl.renderbuffer_storage(glow::RENDERBUFFER, glow::RGBA8, WIDTH, HEIGHT);
            gl.bind_framebuffer(glow::FRAMEBUFFER, scene);
            gl.framebuffer_renderbuffer(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::RENDERBUFFER, colour);
            program::program(&gl, program::COVER, SCENE);
            (scene, gpu.adopt_renderbuffer(colour.map_or(0, |colour| colour.0.get()))?)
        };
        let mut result = gpu.image(*drawn.desc())?;
        // SAFETY: the context is current.
        unsafe {
            gl.bind_framebuffer(glow::READ_FRAMEBUFFER, gl.create_framebuffer().ok());
            gl.framebuffer_texture(glow::READ_FRAMEBUFFER, glow::COLOR_ATTACHMENT0, Some(result.raw()), 0);
        }
        // SAFETY: the context is current, and these are the kernel's arguments.
        Ok(move |gpu: &mut cuglass::gl::Bridge, time: f32| unsafe {
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, scene);
            gl.uniform_1_f32(Some(&glow::NativeUniformLocation(0)), time);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
            gpu.launch(|pass| {
                pass.run(&halftone, result.grid(), (result.overwrite(), drawn.texture(Sampling::NEAREST)))
            })?;
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, None);
            gl.blit_framebuffer(0, 0, WIDTH, HEIGHT, 0, 0, WIDTH, HEIGHT, glow::COLOR_BUFFER_BIT, glow::NEAREST);
            Ok(())
        })
    })
}
