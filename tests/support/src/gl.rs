//! A renderer's own OpenGL context, and a draw that checks numbered frames.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex};

use cuglass::glow::{self, HasContext};
use glutin::api::egl::context::PossiblyCurrentContext;
use glutin::api::egl::device::Device;
use glutin::api::egl::display::Display;
use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, Version};
use glutin::prelude::*;

/// A current context. With `debug`, dropping it fails the test if OpenGL reported an error.
pub struct Context {
    pub gl: Arc<glow::Context>,
    pub egl: PossiblyCurrentContext,
    pub errors: Arc<Mutex<Vec<String>>>,
    display: Display,
}

impl Context {
    pub fn nvidia(debug: bool) -> Self {
        Self::open("EGL_NV_device_cuda", debug)
    }

    pub fn llvmpipe() -> Self {
        Self::open("EGL_MESA_device_software", true)
    }

    /// Asks for 3.3, as most renderers do.
    fn open(extension: &str, debug: bool) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let _alone = ALONE.lock();
        let device = Device::query_devices().unwrap().find(|device| device.extensions().contains(extension));
        let template =
            ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).with_api(Api::OPENGL);
        let attributes = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))));
        let errors = Arc::new(Mutex::new(Vec::new()));
        // SAFETY: no window is named, and the context is current when its functions are loaded.
        unsafe {
            let display = Display::with_device(&device.expect("the driver is installed"), None).unwrap();
            let config = display.find_configs(template.build()).unwrap().next().unwrap();
            let egl = display.create_context(&config, &attributes.with_debug(debug).build(None)).unwrap();
            let egl = egl.make_current_surfaceless().unwrap();
            let seen = errors.clone();
            let mut gl = glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name));
            if debug {
                gl.enable(glow::DEBUG_OUTPUT_SYNCHRONOUS);
                gl.debug_message_callback(move |_, kind, _, _, text| {
                    seen.lock().unwrap().extend((kind == glow::DEBUG_TYPE_ERROR).then(|| text.to_owned()))
                });
            }
            Self { gl: Arc::new(gl), egl, errors, display }
        }
    }

    /// The errors so far, which then do not fail the test.
    pub fn take_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.errors.lock().unwrap())
    }

    /// A wait for the context's commands, to be run on this thread.
    pub fn idle(&self) -> impl FnOnce() + Send + 'static {
        let gl = self.gl.clone();
        // SAFETY: the context is current.
        move || unsafe { gl.finish() }
    }

    pub fn loader(&self) -> impl Fn(&CStr) -> *const c_void {
        |name| self.display.get_proc_address(name)
    }

    /// A mutable 2D texture with one level, as older renderers make them. It stays bound.
    pub fn texture(&self, internal: u32, width: i32, height: i32) -> u32 {
        // SAFETY: the context is current.
        let texture = unsafe { self.gl.create_texture() }.unwrap();
        self.allocate(texture.0.get(), internal, width, height);
        texture.0.get()
    }

    pub fn allocate(&self, texture: u32, internal: u32, width: i32, height: i32) {
        let target = glow::TEXTURE_2D;
        let none = glow::PixelUnpackData::Slice(None);
        // SAFETY: the context is current.
        unsafe {
            self.gl.bind_texture(target, texture.try_into().ok().map(glow::NativeTexture));
            self.gl.tex_image_2d(target, 0, internal as i32, width, height, 0, glow::RGBA, glow::UNSIGNED_BYTE, none);
            self.gl.tex_parameter_i32(target, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        }
    }

    /// An RGBA8 renderbuffer, in a framebuffer that stays bound.
    pub fn renderbuffer(&self, samples: i32, width: i32, height: i32) -> u32 {
        // SAFETY: the context is current.
        unsafe {
            let gl = &self.gl;
            let name = self.gl.create_renderbuffer().ok();
            gl.bind_renderbuffer(glow::RENDERBUFFER, name);
            gl.renderbuffer_storage_multisample(glow::RENDERBUFFER, samples, glow::RGBA8, width, height);
            gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
            gl.framebuffer_renderbuffer(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::RENDERBUFFER, name);
            name.unwrap().0.get()
        }
    }

    /// A mutable buffer, which stays bound to `target`.
    pub fn buffer(&self, target: u32, bytes: &[u8]) -> u32 {
        // SAFETY: the context is current.
        unsafe {
            let buffer = self.gl.create_buffer().unwrap();
            self.gl.bind_buffer(target, Some(buffer));
            self.gl.buffer_data_u8_slice(target, bytes, glow::DYNAMIC_DRAW);
            buffer.0.get()
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = self.egl.make_current_surfaceless();
        // SAFETY: the context is current. The callback, which goes with `gl`, is not called after this.
        unsafe { self.gl.disable(glow::DEBUG_OUTPUT) };
        let _ = self.egl.make_not_current_in_place();
        let errors = self.errors.lock().unwrap().clone();
        assert!(
            errors.is_empty() || std::thread::panicking(),
            "{} OpenGL errors: {:?}",
            errors.len(),
            &errors[..errors.len().min(5)]
        );
    }
}

pub const SIDE: u32 = 128;

const CHECK_SHADERS: [(u32, &str); 2] = [
    (glow::VERTEX_SHADER, include_str!("../../shaders/check.vert")),
    (glow::FRAGMENT_SHADER, include_str!("../../shaders/check.frag")),
];

/// Draws a numbered frame into a 128 × 128 target, and counts texels with any other number.
pub struct Checker {
    gl: Arc<glow::Context>,
    count: Option<glow::Buffer>,
}

impl Checker {
    /// Binds all that it needs, which must then stay bound.
    pub fn new(context: &Context) -> Self {
        let gl = context.gl.clone();
        context.renderbuffer(0, SIDE as i32, SIDE as i32);
        let count = context.buffer(glow::SHADER_STORAGE_BUFFER, &[0; 4]).try_into().ok().map(glow::NativeBuffer);
        // SAFETY: the context is current.
        unsafe {
            let program = gl.create_program().unwrap();
            for (stage, source) in CHECK_SHADERS {
                let shader = gl.create_shader(stage).unwrap();
                gl.shader_source(shader, source);
                gl.compile_shader(shader);
                gl.attach_shader(program, shader);
            }
            gl.link_program(program);
            assert!(gl.get_program_link_status(program), "{}", gl.get_program_info_log(program));
            gl.use_program(Some(program));
            gl.bind_vertex_array(gl.create_vertex_array().ok());
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, count);
            gl.viewport(0, 0, SIDE as i32, SIDE as i32);
        }
        Self { gl, count }
    }

    pub fn draw(&self, texture: glow::Texture, number: u32, delay: u32) {
        // SAFETY: the context is current.
        unsafe {
            self.gl.bind_texture(glow::TEXTURE_2D, Some(texture));
            self.gl.uniform_2_u32(Some(&glow::NativeUniformLocation(0)), number, delay);
            self.gl.draw_arrays(glow::TRIANGLES, 0, 3);
        }
    }

    /// The count since it was last asked for.
    pub fn wrong(&self) -> u32 {
        let mut count = [0; 4];
        // SAFETY: the context is current.
        unsafe {
            self.gl.memory_barrier(glow::ALL_BARRIER_BITS);
            self.gl.bind_buffer(glow::SHADER_STORAGE_BUFFER, self.count);
            self.gl.get_buffer_sub_data(glow::SHADER_STORAGE_BUFFER, 0, &mut count);
            self.gl.buffer_sub_data_u8_slice(glow::SHADER_STORAGE_BUFFER, 0, &[0; 4]);
        }
        u32::from_ne_bytes(count)
    }
}
