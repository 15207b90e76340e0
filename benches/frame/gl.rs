//! The same frame in OpenGL: mapped by hand, and through each way of sharing. With `N` textures, all are handed
//! over and the first is filled and drawn.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::Arc;

use cuglass::ImageDesc;
use cuglass::cudarc::driver::{PushKernelArg, sys};
use cuglass::frames::Ring;
use cuglass::gl::{Bridge, Options, Sharing};
use cuglass::glow::{self, HasContext};
use support::gl::{Checker, Context, SIDE};

use crate::routes::{Setup, fill_lent};
use crate::{Case, Draws};

/// The context that all cases share.
pub struct Shared(Context, Rc<Checker>);

/// Four frames in flight.
struct Renderer {
    gl: Arc<glow::Context>,
    checker: Rc<Checker>,
    fences: VecDeque<glow::Fence>,
    last: Option<glow::Texture>,
}

impl Renderer {
    fn draw(&mut self, texture: glow::Texture, number: u32) {
        self.checker.draw(texture, number, 0);
        self.last = Some(texture);
    }

    fn wait_until(&mut self, left: usize) {
        while self.fences.len() > left {
            let fence = self.fences.pop_front().unwrap();
            // SAFETY: the context is current, and the fence is its own.
            unsafe {
                let start = std::time::Instant::now();
                while self.gl.client_wait_sync(fence, glow::SYNC_FLUSH_COMMANDS_BIT, 0) == glow::TIMEOUT_EXPIRED {
                    assert!(start.elapsed().as_secs() < 10, "a frame did not finish");
                }
                self.gl.delete_sync(fence);
            }
        }
    }
}

impl Draws for Renderer {
    fn finish(&mut self) {
        self.wait_until(0);
    }

    /// The cases share a count, so the first to ask has the wrong texels of all.
    fn wrong_texels(&mut self, last: u32) -> u32 {
        let wrong = self.checker.wrong();
        self.checker.draw(self.last.unwrap(), last + 1, 0);
        assert_eq!(self.checker.wrong(), SIDE * SIDE);
        wrong
    }
}

struct Frame<F>(Renderer, F);

impl<F: FnMut(&mut Renderer, u32)> Case for Frame<F> {
    fn frame(&mut self, number: u32) {
        self.0.wait_until(3);
        self.1(&mut self.0, number);
        // SAFETY: the context is current.
        self.0.fences.push_back(unsafe { self.0.gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }.unwrap());
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.0
    }
}

fn shared(setup: &Setup) -> &Shared {
    setup.gl.get_or_init(|| {
        let context = Context::nvidia(false);
        let checker = Rc::new(Checker::new(&context));
        Shared(context, checker)
    })
}

fn case(setup: &Setup, frame: impl FnMut(&mut Renderer, u32) + 'static) -> Box<dyn Case> {
    let Shared(context, checker) = shared(setup);
    let gl = context.gl.clone();
    let checker = checker.clone();
    Box::new(Frame(Renderer { gl, checker, fences: VecDeque::new(), last: None }, frame))
}

/// On glow and the CUDA driver alone. It keeps one surface object, which is the fastest that this can be written.
/// Its few textures are left to the end of the process.
pub fn raw_map<const N: usize>(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    type Register = unsafe extern "system" fn(*mut sys::CUgraphicsResource, u32, u32, u32) -> sys::CUresult;
    let fill = setup.fill();
    let stream = setup.stream.clone();
    let gl = &shared(setup).0.gl;
    let mut resources = [null_mut(); N];
    let mut surface = 0;
    // SAFETY: both contexts are current, and the function has the type in cudaGL.h.
    let textures = resources.each_mut().map(|resource| unsafe {
        let texture = gl.create_named_texture(glow::TEXTURE_2D).unwrap();
        gl.texture_storage_2d(texture, 1, glow::RGBA8, width as i32, height as i32);
        let register = sys::culib().get::<Register>(b"cuGraphicsGLRegisterImage").unwrap();
        register(resource, texture.0.get(), glow::TEXTURE_2D, 4).result().unwrap();
        sys::cuGraphicsResourceSetMapFlags_v2(*resource, 2).result().unwrap();
        texture
    });
    let grid = ImageDesc::rgba8(width, height).grid(0);
    // SAFETY: both contexts are current, and these are the kernel's arguments.
    case(setup, move |renderer, number| unsafe {
        sys::cuGraphicsMapResources(N as u32, resources.as_mut_ptr(), stream.cu_stream()).result().unwrap();
        if surface == 0 {
            let mut resource: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            sys::cuGraphicsSubResourceGetMappedArray(&mut resource.res.array.hArray, resources[0], 0, 0)
                .result()
                .unwrap();
            sys::cuSurfObjectCreate(&mut surface, &resource).result().unwrap();
        }
        stream.launch_builder(&fill).arg(&surface).arg(&width).arg(&height).arg(&number).launch(grid).unwrap();
        sys::cuGraphicsUnmapResources(N as u32, resources.as_mut_ptr(), stream.cu_stream()).result().unwrap();
        renderer.draw(textures[0], number);
    })
}

fn attach(setup: &Setup, sharing: Sharing) -> Bridge {
    let options = Options { sharing: Some(sharing), ..Default::default() };
    // SAFETY: the loader is the current context's, which outlives the cases.
    unsafe { Bridge::attach_with(shared(setup).0.loader(), setup.stream.clone(), options) }.unwrap()
}

fn lend<const N: usize>(setup: &Setup, sharing: Sharing, desc: ImageDesc) -> Box<dyn Case> {
    let mut gpu = attach(setup, sharing);
    let fill = setup.fill();
    let mut images = [(); N].map(|()| gpu.image(desc).unwrap());
    case(setup, move |renderer, number| {
        let all = Vec::from_iter(images.iter_mut().map(|image| image.overwrite()));
        gpu.lend(all, |stream, mut all| fill_lent(&fill, stream, all.swap_remove(0), number)).unwrap();
        renderer.draw(images[0].raw(), number);
    })
}

pub fn registered<const N: usize>(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    lend::<N>(setup, Sharing::Registered, ImageDesc::rgba8(width, height))
}

pub fn memory<const N: usize>(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    lend::<N>(setup, Sharing::Memory, ImageDesc::rgba8(width, height))
}

pub fn ring(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let mut gpu = attach(setup, Sharing::Memory);
    let fill = setup.fill();
    let mut ring = Ring::new(&mut gpu, 3, |gpu| gpu.image(ImageDesc::rgba8(width, height))).unwrap();
    case(setup, move |renderer, number| {
        ring.fill(&mut gpu, |stream, image| fill_lent(&fill, stream, image, number)).unwrap();
        let draw = |_, image: &cuglass::gl::Image| {
            renderer.draw(image.raw(), number);
            Ok(())
        };
        ring.draw(&mut gpu, draw).unwrap();
    })
}
