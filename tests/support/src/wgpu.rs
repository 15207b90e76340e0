//! A renderer's own wgpu device, and a draw that checks numbered frames.

use std::sync::{LazyLock, Mutex};

use cuglass::wgpu::request_device;
use wgpu::*;

use super::device::Driver;

/// The validation layer's errors, which wgpu only logs. Its own errors are panics.
static ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Collect;

impl log::Log for Collect {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        // Debian's layer is older than the mark that says a shader came from WGSL.
        let text = record.args().to_string();
        if text.starts_with("VALIDATION") && !text.ends_with("Invalid source language operand: 10") {
            ERRORS.lock().unwrap().push(text);
        }
    }

    fn flush(&self) {}
}

/// Dropping it fails the test if the layer reported an error.
pub struct Validation;

impl Drop for Validation {
    fn drop(&mut self) {
        let errors = std::mem::take(&mut *ERRORS.lock().unwrap());
        assert!(
            errors.is_empty() || std::thread::panicking(),
            "{} validation errors: {:#?}",
            errors.len(),
            &errors[..errors.len().min(3)]
        );
    }
}

fn instance(flags: InstanceFlags) -> Instance {
    Instance::new(InstanceDescriptor {
        backends: Backends::VULKAN,
        flags,
        ..InstanceDescriptor::new_without_display_handle()
    })
}

pub fn adapter(driver: Driver, validation: Option<&Validation>) -> Adapter {
    static PLAIN: LazyLock<Instance> = LazyLock::new(|| instance(InstanceFlags::empty()));
    static CHECKED: LazyLock<Instance> = LazyLock::new(|| {
        log::set_logger(&Collect).unwrap();
        log::set_max_level(log::LevelFilter::Error);
        instance(InstanceFlags::debugging())
    });
    let all =
        pollster::block_on(if validation.is_some() { &CHECKED } else { &PLAIN }.enumerate_adapters(Backends::VULKAN));
    let wanted = if driver == Driver::Nvidia { "NVIDIA" } else { "llvmpipe" };
    all.into_iter().find(|adapter| adapter.get_info().driver.contains(wanted)).expect("the driver is installed")
}

pub fn open(driver: Driver, validation: Option<&Validation>) -> (Device, Queue) {
    let adapter = adapter(driver, validation);
    let required_features = Features::IMMEDIATES | Features::TEXTURE_COMPRESSION_BC;
    let wanted = DeviceDescriptor { required_features, required_limits: adapter.limits(), ..Default::default() };
    let (device, queue) = request_device(&adapter, &wanted).unwrap();
    // wgpu 30 destroys a semaphore twice if a simulated fault strikes its first submission.
    queue.submit([]);
    (device, queue)
}

/// All of a buffer, by wgpu's own copy.
pub fn read(device: &Device, queue: &Queue, buffer: &Buffer) -> Vec<u32> {
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let host =
        device.create_buffer(&BufferDescriptor { label: None, size: buffer.size(), usage, mapped_at_creation: false });
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(buffer, 0, &host, 0, None);
    queue.submit([encoder.finish()]);
    host.map_async(MapMode::Read, .., Result::unwrap);
    device.poll(PollType::Wait { submission_index: None, timeout: Some(std::time::Duration::from_secs(20)) }).unwrap();
    cuglass::bytemuck::pod_collect_to_vec(&host.get_mapped_range(..).unwrap())
}

pub fn texture(device: &Device, (width, height): (u32, u32), usage: TextureUsages) -> Texture {
    device.create_texture(&TextureDescriptor {
        label: None,
        size: Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: TextureDimension::D2,
        format: TextureFormat::Rgba8Unorm,
        usage,
        view_formats: &[],
    })
}

/// Begins a pass that clears an RGBA8 view to a number.
pub fn clear<'a>(encoder: &'a mut CommandEncoder, view: &TextureView, number: Option<u32>) -> RenderPass<'a> {
    let colour = number.map(|number| number.to_le_bytes().map(|byte| f64::from(byte) / 255.0));
    let load = colour.map_or(LoadOp::Load, |[r, g, b, a]| LoadOp::Clear(Color { r, g, b, a }));
    let target = RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Operations { load, store: StoreOp::Store },
    };
    encoder.begin_render_pass(&RenderPassDescriptor { color_attachments: &[Some(target)], ..Default::default() })
}

pub const SIDE: u32 = 128;

/// Draws a numbered frame into a 128 × 128 target, and counts texels with any other number.
pub struct Checker {
    pipeline: RenderPipeline,
    group: BindGroup,
    screen: TextureView,
    pub wrong: Buffer,
}

impl Checker {
    pub fn new(device: &Device, image: &Texture) -> Self {
        let vertex = device.create_shader_module(include_wgsl!("../../../shaders/fullscreen.wgsl"));
        let fragment = device.create_shader_module(include_wgsl!("../../shaders/check.wgsl"));
        let targets = &[Some(TextureFormat::Rgba8Unorm.into())];
        let pipeline = device.create_render_pipeline(&RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: VertexState {
                module: &vertex,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(FragmentState {
                module: &fragment,
                entry_point: None,
                compilation_options: Default::default(),
                targets,
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let wrong = device.create_buffer(&BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false });
        let view = image.create_view(&Default::default());
        let entries = &[
            BindGroupEntry { binding: 0, resource: BindingResource::TextureView(&view) },
            BindGroupEntry { binding: 1, resource: wrong.as_entire_binding() },
        ];
        let group = device.create_bind_group(&BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries,
        });
        let screen = texture(device, (SIDE, SIDE), TextureUsages::RENDER_ATTACHMENT).create_view(&Default::default());
        Self { pipeline, group, screen, wrong }
    }

    pub fn draw(&self, encoder: &mut CommandEncoder, number: u32, delay: u32) {
        let mut pass = clear(encoder, &self.screen, None);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.set_immediates(0, cuglass::bytemuck::bytes_of(&[number, delay]));
        pass.draw(0..3, 0..1);
    }
}
