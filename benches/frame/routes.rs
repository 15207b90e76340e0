//! The same frame through each of cuglass's verbs.

use std::sync::Arc;

use cuglass::ash::vk;
use cuglass::cudarc::driver::{CudaStream, PushKernelArg};
use cuglass::vulkan::{Bridge, Host, Image, Options};
use cuglass::{ImageDesc, Route};

use crate::Case;
use crate::renderer::Renderer;

pub const PTX: &str = include_str!("../../tests/kernels/frame.ptx");

/// The device and the stream that all cases share.
pub struct Setup {
    pub host: Host,
    pub stream: Arc<CudaStream>,
}

impl Setup {
    pub fn new(host: Host, stream: Arc<CudaStream>) -> Self {
        Self { host, stream }
    }

    pub fn attach(&self, route: Option<Route>) -> Bridge {
        // SAFETY: the host owns its objects, and one thread has the queue.
        unsafe { Bridge::attach_with(self.host.clone(), self.stream.clone(), Options { route, ..Default::default() }) }
            .unwrap()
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
    fill: F,
}

impl<F: FnMut(&mut Bridge, &mut Image, vk::CommandBuffer, u32)> Case for Frame<F> {
    fn frame(&mut self, number: u32) {
        let commands = self.renderer.begin();
        (self.fill)(&mut self.gpu, &mut self.image, commands, number);
        self.renderer.draw(number);
        self.renderer.submit(None);
    }

    fn renderer(&mut self) -> &mut Renderer {
        &mut self.renderer
    }
}

fn case(
    mut gpu: Bridge,
    width: u32,
    height: u32,
    fill: impl FnMut(&mut Bridge, &mut Image, vk::CommandBuffer, u32) + 'static,
) -> Box<dyn Case> {
    let image = gpu.image(ImageDesc::rgba8(width, height)).unwrap();
    // SAFETY: the image rests in GENERAL layout, and is dropped after the renderer.
    Box::new(Frame { renderer: unsafe { Renderer::new(gpu.host(), image.view().unwrap()) }, gpu, image, fill })
}

pub fn record(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let gpu = setup.attach(None);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    case(gpu, width, height, move |_, image, commands, number| {
        // SAFETY: the command buffer is recording, and these are the kernel's arguments.
        unsafe { fill.record(commands, image.grid(), (image, width, height, number)) }.unwrap();
    })
}

pub fn launch(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let gpu = setup.attach(None);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    case(gpu, width, height, move |gpu, image, _, number| {
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe { pass.run(&fill, image.grid(), (image, width, height, number)) }).unwrap();
    })
}

pub fn lend(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let fill = setup.stream.context().load_module(PTX.into()).unwrap().load_function("fill").unwrap();
    case(setup.attach(Some(Route::Lent)), width, height, move |gpu, image, _, number| {
        let grid = image.grid();
        // SAFETY: these are the kernel's arguments.
        gpu.lend(image.overwrite(), |stream, surface| unsafe {
            Ok(stream.launch_builder(&fill).arg(&surface).arg(&width).arg(&height).arg(&number).launch(grid)?)
        })
        .unwrap();
    })
}

pub fn staged(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let gpu = setup.attach(Some(Route::Staged));
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    case(gpu, width, height, move |gpu, image, _, number| {
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe { pass.run(&fill, image.grid(), (image.overwrite(), width, height, number)) })
            .unwrap();
    })
}
