//! The same frame through each of cuglass's verbs.

use std::sync::Arc;

use cuglass::ash::vk;
use cuglass::cuda::LentImageMut;
use cuglass::cudarc::driver::{CudaFunction, CudaStream, PushKernelArg};
use cuglass::frames::Ring;
use cuglass::vulkan::{Bridge, Host, Image, Options, Submission};
use cuglass::{ImageDesc, Route};

use crate::renderer::{IN_FLIGHT, Renderer};
use crate::{Case, Draws};

pub const PTX: &str = include_str!("../../tests/kernels/frame.ptx");

/// The device and the stream that all cases share.
pub struct Setup {
    pub host: Host,
    pub stream: Arc<CudaStream>,
    pub gl: std::cell::OnceCell<crate::gl::Shared>,
    pub wgpu: std::cell::OnceCell<(wgpu::Device, wgpu::Queue)>,
}

impl Setup {
    pub fn new(host: Host, stream: Arc<CudaStream>) -> Self {
        Self { host, stream, gl: Default::default(), wgpu: Default::default() }
    }

    pub fn attach(&self, route: Option<Route>) -> Bridge {
        // SAFETY: the host owns its objects, and one thread has the queue.
        unsafe { Bridge::attach_with(self.host.clone(), self.stream.clone(), Options { route, ..Default::default() }) }
            .unwrap()
    }

    /// The `fill` kernel, loaded by cudarc. This makes the context current.
    pub fn fill(&self) -> CudaFunction {
        self.stream.context().load_module(PTX.into()).unwrap().load_function("fill").unwrap()
    }

    pub fn describe(&self) -> String {
        let gpu = self.attach(None);
        let extension = gpu.launch_extension().map_or(c"no recording", |extension| extension.name());
        format!("{}, {}, {}", gpu.vulkan_device().name, gpu.vulkan_device().driver, extension.to_string_lossy())
    }
}

struct Frame<F> {
    renderer: Renderer,
    gpu: Bridge,
    image: Image,
    run: F,
}

impl<F: FnMut(&mut Bridge, &mut Image, &mut Renderer, u32)> Case for Frame<F> {
    fn frame(&mut self, number: u32) {
        (self.run)(&mut self.gpu, &mut self.image, &mut self.renderer, number);
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.renderer
    }
}

fn case(
    mut gpu: Bridge,
    width: u32,
    height: u32,
    run: impl FnMut(&mut Bridge, &mut Image, &mut Renderer, u32) + 'static,
) -> Box<dyn Case> {
    let image = gpu.image(ImageDesc::rgba8(width, height)).unwrap();
    // SAFETY: the image rests in GENERAL layout, and is dropped after the renderer.
    Box::new(Frame { renderer: unsafe { Renderer::new(gpu.host(), &[image.view().unwrap()]) }, gpu, image, run })
}

/// A case in which the renderer submits its own draw, after `fill`.
pub fn then_draw(
    gpu: Bridge,
    width: u32,
    height: u32,
    mut fill: impl FnMut(&mut Bridge, &mut Image, vk::CommandBuffer, u32) + 'static,
) -> Box<dyn Case> {
    case(gpu, width, height, move |gpu, image, renderer, number| {
        fill(gpu, image, renderer.begin(), number);
        renderer.draw(number);
        renderer.submit(None);
    })
}

pub fn record(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let gpu = setup.attach(None);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    then_draw(gpu, width, height, move |_, image, commands, number| {
        // SAFETY: the command buffer is recording, and these are the kernel's arguments.
        unsafe { fill.record(commands, image.grid(), (image, width, height, number)) }.unwrap();
    })
}

/// Each of the renderer's command buffers is recorded once, with a number of its own.
pub fn replayed(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let gpu = setup.attach(None);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    case(gpu, width, height, move |_, image, renderer, number| {
        if number as usize > IN_FLIGHT {
            renderer.next_fence();
            return renderer.submit_again(None);
        }
        // SAFETY: the command buffer is recording, and these are the kernel's arguments.
        unsafe { fill.record(renderer.begin_with(Default::default()), image.grid(), (image, width, height, number)) }
            .unwrap();
        renderer.draw(number);
        renderer.submit(None);
    })
}

fn launch_on(gpu: Bridge, width: u32, height: u32) -> Box<dyn Case> {
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    then_draw(gpu, width, height, move |gpu, image, _, number| {
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe { pass.run(&fill, image.grid(), (image.overwrite(), width, height, number)) })
            .unwrap();
    })
}

pub fn launch(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    launch_on(setup.attach(None), width, height)
}

pub fn staged(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    launch_on(setup.attach(Some(Route::Staged)), width, height)
}

/// Launches the `fill` kernel through cudarc.
pub fn fill_lent(
    fill: &CudaFunction,
    stream: &CudaStream,
    image: LentImageMut<'_>,
    number: u32,
) -> cuglass::Result<()> {
    let desc = *image.desc();
    // SAFETY: these are the kernel's arguments.
    unsafe {
        stream.launch_builder(fill).arg(&image).arg(&desc.width).arg(&desc.height).arg(&number).launch(desc.grid(0))
    }?;
    Ok(())
}

/// Like the baseline, this sends the draw in the batch that waits for CUDA.
pub fn lend(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let fill = setup.fill();
    case(setup.attach(Some(Route::Lent)), width, height, move |gpu, image, renderer, number| {
        renderer.begin();
        renderer.draw(number);
        let (commands, fence) = renderer.end();
        let draw = Submission { commands: &[commands], fence, ..Default::default() };
        // SAFETY: the command buffer is complete, and the fence unsignalled.
        unsafe { gpu.lend_and_submit(image, draw, |stream, image| fill_lent(&fill, stream, image, number)) }.unwrap();
    })
}

pub fn lend_apart(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let fill = setup.fill();
    then_draw(setup.attach(Some(Route::Lent)), width, height, move |gpu, image, _, number| {
        gpu.lend(image, |stream, image| fill_lent(&fill, stream, image, number)).unwrap();
    })
}

/// The same on a stream that is not the bridge's.
pub fn lend_to(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let fill = setup.fill();
    let other = setup.stream.context().new_stream().unwrap();
    then_draw(setup.attach(Some(Route::Lent)), width, height, move |gpu, image, _, number| {
        gpu.lend_to(&other, image, |stream, image| fill_lent(&fill, stream, image, number)).unwrap();
    })
}

struct RingOfThree {
    renderer: Renderer,
    ring: Ring<Image>,
    gpu: Bridge,
    fill: CudaFunction,
}

pub fn ring(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let mut gpu = setup.attach(Some(Route::Lent));
    let ring = Ring::new(&mut gpu, 3, |gpu| gpu.image(ImageDesc::rgba8(width, height))).unwrap();
    let views: Vec<_> = ring.slots().iter().map(|image| image.view().unwrap()).collect();
    // SAFETY: the images rest in GENERAL layout, and are dropped after the renderer.
    Box::new(RingOfThree { renderer: unsafe { Renderer::new(gpu.host(), &views) }, ring, gpu, fill: setup.fill() })
}

impl Case for RingOfThree {
    fn frame(&mut self, number: u32) {
        let Self { renderer, ring, gpu, fill } = self;
        let fence = renderer.next_fence();
        ring.fill(gpu, |stream, image| fill_lent(fill, stream, image, number)).unwrap();
        let draw = |commands, slot, _: &Image| {
            renderer.image = slot;
            renderer.draw_in(commands, number);
            Ok(())
        };
        // SAFETY: the fence is unsignalled.
        unsafe { ring.draw_and_submit(gpu, Submission { fence, ..Default::default() }, draw) }.unwrap();
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.renderer
    }
}
