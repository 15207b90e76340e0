//! Operations through the wgpu bridge, each beside wgpu's own way on a texture of its own.

use cuglass::wgpu::Bridge;
use cuglass::{ImageDesc, Rows, bytemuck};
use support::wgpu::{clear, texture};
use wgpu::{BufferUsages, CommandEncoder, TexelCopyBufferInfo, TexelCopyBufferLayout, TextureUsages};

use super::{SIZES, compare, microseconds, pass};
use crate::Args;
use crate::routes::Setup;

fn images(args: &Args, gpu: &mut Bridge, size @ (width, height): (u32, u32)) {
    let device = gpu.device().clone();
    let queue = gpu.queue().clone();
    let desc = ImageDesc::rgba8(width, height);
    let submit = |record: &dyn Fn(&mut CommandEncoder)| {
        let mut encoder = device.create_command_encoder(&Default::default());
        record(&mut encoder);
        queue.submit([encoder.finish()]);
    };
    let wait = || while !device.poll(wgpu::PollType::Poll).unwrap().is_queue_empty() {};
    let usage = TextureUsages::COPY_SRC | TextureUsages::COPY_DST | TextureUsages::RENDER_ATTACHMENT;
    let ours = || {
        drop(gpu.image(desc, usage).unwrap());
        gpu.wait().unwrap();
        wait();
    };
    let mut ours = ours;
    let bare = || {
        let view = texture(&device, size, usage).create_view(&Default::default());
        submit(&|encoder| drop(clear(encoder, &view, Some(0))));
        drop(view);
        wait();
    };
    compare(args, "ops/wgpu-resize", size, || microseconds(&mut ours), || microseconds(bare));

    let texels = vec![7u32; (width * height) as usize];
    let own = texture(&device, size, usage);
    let (mut image, _texture) = gpu.image(desc, usage).unwrap();
    let bytes = bytemuck::cast_slice(&texels);
    let rows = |pitch| TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
    let bare = || {
        queue.write_texture(own.as_image_copy(), bytes, rows(width * 4), own.size());
        queue.submit([]);
        wait();
    };
    let upload = || microseconds(|| gpu.write_image(&mut image, &texels).and_then(|()| gpu.wait()).unwrap());
    compare(args, "ops/wgpu-upload", size, upload, || microseconds(bare));

    let pitch = (width * 4).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let [host, source] = [BufferUsages::MAP_READ | BufferUsages::COPY_DST, BufferUsages::COPY_SRC].map(|usage| {
        let size = u64::from(pitch * height);
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    });
    let padded = |buffer| TexelCopyBufferInfo { buffer, layout: rows(pitch) };
    let bare = || {
        submit(&|encoder| encoder.copy_texture_to_buffer(own.as_image_copy(), padded(&host), own.size()));
        host.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        wait();
        let mut packed = Vec::with_capacity(bytes.len());
        let mapped = host.get_mapped_range(..).unwrap();
        mapped.chunks(pitch as usize).for_each(|row| packed.extend_from_slice(&row[..width as usize * 4]));
        drop(mapped);
        host.unmap();
        packed
    };
    let read = || microseconds(|| gpu.read_image::<u32>(&image).unwrap());
    compare(args, "ops/wgpu-read-back", size, read, || microseconds(bare));

    let shared = gpu.buffer_from(&texels).unwrap();
    let mut copies = || {
        (0..100).for_each(|_| gpu.copy_to_image(&shared, Rows::PACKED, &mut image, desc.region(0)).unwrap());
        gpu.wait().unwrap();
    };
    let bare = || {
        (0..100).for_each(|_| {
            submit(&|encoder| encoder.copy_buffer_to_texture(padded(&source), own.as_image_copy(), own.size()))
        });
        wait();
    };
    compare(args, "ops/wgpu-copy", size, || microseconds(&mut copies) / 100.0, || microseconds(bare) / 100.0);
}

pub fn run(setup: &Setup, args: &Args) {
    let (device, queue) = crate::wgpu::shared(setup);
    let mut gpu = Bridge::attach(&device, &queue, setup.stream.clone()).unwrap();
    args.sizes(&SIZES).into_iter().for_each(|size| images(args, &mut gpu, size));
    pass(setup, args, "ops/wgpu-pass-200", &mut gpu);
}
