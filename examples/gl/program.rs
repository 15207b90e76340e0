//! Linking GLSL.

use cuglass::glow::{self, HasContext};

/// A vertex shader whose first three vertices cover the target.
#[allow(dead_code, reason = "not every program needs it")]
pub const COVER: &str = "#version 450
void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }";

/// Links a program and uses it, with a new vertex array.
///
/// # Safety
/// The context is current.
pub unsafe fn program(gl: &glow::Context, vertex: &str, fragment: &str) -> glow::Program {
    // SAFETY: the caller has made the context current.
    unsafe {
        let program = gl.create_program().unwrap();
        for (stage, source) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
            let shader = gl.create_shader(stage).unwrap();
            gl.shader_source(shader, source);
            gl.compile_shader(shader);
            assert!(gl.get_shader_compile_status(shader), "{}", gl.get_shader_info_log(shader));
            gl.attach_shader(program, shader);
        }
        gl.link_program(program);
        gl.use_program(Some(program));
        gl.bind_vertex_array(gl.create_vertex_array().ok());
        program
    }
}
