//! The same frame in wgpu: from a WGSL compute pass, and through each verb.

use std::collections::VecDeque;
use std::time::Duration;

use cuglass::wgpu::{Bridge, Image, Options};
use cuglass::{ImageDesc, Route, bytemuck};
use support::device::Driver;
use support::wgpu::{Checker, SIDE, open, read, texture};
use wgpu::{CommandBuffer, CommandEncoder, Device, Queue, Texture, TextureUsages};

use crate::routes::{PTX, Setup, fill_lent};
use crate::{Case, Draws};

/// Four frames in flight.
struct Renderer {
    device: Device,
    queue: Queue,
    checker: Checker,
    submitted: VecDeque<wgpu::SubmissionIndex>,
}

impl Renderer {
    fn wait_until(&mut self, left: usize) {
        while self.submitted.len() > left {
            // It polls, as the other renderers do.
            let wait =
                wgpu::PollType::Wait { submission_index: self.submitted.pop_front(), timeout: Some(Duration::ZERO) };
            let start = std::time::Instant::now();
            while self.device.poll(wait.clone()).is_err() {
                assert!(start.elapsed().as_secs() < 10, "a frame did not finish");
            }
        }
    }

    /// `fill` may use the frame's encoder, and returns any command buffers that go before it.
    fn frame(&mut self, number: u32, fill: impl FnOnce(&mut CommandEncoder) -> Vec<CommandBuffer>) {
        self.wait_until(3);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let before = fill(&mut encoder);
        self.checker.draw(&mut encoder, number, 0);
        self.submitted.push_back(self.queue.submit(before.into_iter().chain([encoder.finish()])));
    }
}

impl Draws for Renderer {
    fn finish(&mut self) {
        self.wait_until(0);
    }

    fn wrong_texels(&mut self, last: u32) -> u32 {
        let wrong = read(&self.device, &self.queue, &self.checker.wrong)[0];
        self.frame(last + 1, |_| Vec::new());
        assert_eq!(read(&self.device, &self.queue, &self.checker.wrong)[0] - wrong, SIDE * SIDE);
        wrong
    }
}

struct Frame<F>(Renderer, F);

impl<F: FnMut(&mut CommandEncoder, u32) -> Vec<CommandBuffer>> Case for Frame<F> {
    fn frame(&mut self, number: u32) {
        self.0.frame(number, |encoder| self.1(encoder, number));
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.0
    }
}

pub fn shared(setup: &Setup) -> (Device, Queue) {
    setup.wgpu.get_or_init(|| open(Driver::Nvidia, None)).clone()
}

fn case(
    setup: &Setup,
    image: &Texture,
    fill: impl FnMut(&mut CommandEncoder, u32) -> Vec<CommandBuffer> + 'static,
) -> Box<dyn Case> {
    let (device, queue) = shared(setup);
    Box::new(Frame(Renderer { checker: Checker::new(&device, image), device, queue, submitted: VecDeque::new() }, fill))
}

/// One encoder and one submission a frame.
pub fn shader(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let (device, _) = shared(setup);
    let image = texture(&device, (width, height), TextureUsages::STORAGE_BINDING | TextureUsages::TEXTURE_BINDING);
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("../../tests/shaders/fill.wgsl")),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let view = image.create_view(&Default::default());
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(&view) }];
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries,
    });
    case(setup, &image, move |encoder, number| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.set_immediates(0, bytemuck::bytes_of(&[number, width, height]));
        pass.dispatch_workgroups(width.div_ceil(32), height.div_ceil(8), 1);
        Vec::new()
    })
}

fn attach(setup: &Setup, route: Route, width: u32, height: u32) -> (Bridge, Image, Texture) {
    let (device, queue) = shared(setup);
    let options = Options { route: Some(route), ..Default::default() };
    let mut gpu = Bridge::attach_with(&device, &queue, setup.stream.clone(), options).unwrap();
    let (image, texture) = gpu.image(ImageDesc::rgba8(width, height), TextureUsages::TEXTURE_BINDING).unwrap();
    (gpu, image, texture)
}

pub fn launch(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let (mut gpu, mut image, texture) = attach(setup, Route::Recorded, width, height);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    case(setup, &texture, move |_, number| {
        // SAFETY: these are the kernel's arguments.
        gpu.launch(|pass| unsafe { pass.run(&fill, image.grid(), (image.overwrite(), width, height, number)) })
            .unwrap();
        Vec::new()
    })
}

pub fn record(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let (mut gpu, mut image, texture) = attach(setup, Route::Recorded, width, height);
    let fill = gpu.module(PTX).unwrap().kernel("fill").unwrap();
    // SAFETY: these are the kernel's arguments, and the renderer submits the results at once.
    case(setup, &texture, move |_, number| unsafe {
        gpu.record(|pass| pass.run(&fill, image.grid(), (image.overwrite(), width, height, number))).unwrap()
    })
}

pub fn lend(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let (mut gpu, mut image, texture) = attach(setup, Route::Lent, width, height);
    let fill = setup.fill();
    case(setup, &texture, move |_, number| {
        gpu.lend(image.overwrite(), |stream, image| fill_lent(&fill, stream, image, number)).unwrap();
        Vec::new()
    })
}
