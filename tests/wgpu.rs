//! The wgpu half, on Mesa's software driver and under the validation layer.

use cuglass::wgpu::{Bridge, Options, request_device};
use cuglass::{ErrorKind, Format, ImageDesc, bytemuck};
use support::device::Driver::Lavapipe;
use support::refused;
use support::wgpu::{Checker, SIDE, Validation, adapter, clear, open, read};
use wgpu::{BufferUsages, TextureUsages};

fn bridge() -> (Validation, Bridge) {
    let (device, queue) = open(Lavapipe, Some(&Validation));
    (Validation, Bridge::without_cuda(&device, &queue, Options::default()).unwrap())
}

#[test]
fn wgpu_keeps_what_the_bridge_wrote_from_the_first_use_on() {
    let (_validation, mut gpu) = bridge();
    for usage in [TextureUsages::empty(), TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_DST] {
        let (mut image, texture) = gpu.image(ImageDesc::rgba8(5, 3), usage).unwrap();
        let checker = Checker::new(gpu.device(), &texture);
        for (written, expected) in [(7u32, 7), (8, 8), (9, 10)] {
            gpu.write_image(&mut image, &[written; 15]).unwrap();
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            checker.draw(&mut encoder, expected, 0);
            gpu.queue().submit([encoder.finish()]);
        }
        assert_eq!(read(gpu.device(), gpu.queue(), &checker.wrong), [SIDE * SIDE]);
    }
}

#[test]
fn the_bridge_sees_wgpus_passes_and_unsubmitted_writes() {
    let (_validation, mut gpu) = bridge();
    let (image, texture) =
        gpu.image(ImageDesc::rgba8(2, 1), TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_DST).unwrap();
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    drop(clear(&mut encoder, &texture.create_view(&Default::default()), Some(300)));
    gpu.queue().submit([encoder.finish()]);
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [300; 2]);
    gpu.queue().write_texture(
        texture.as_image_copy(),
        bytemuck::bytes_of(&[4u32, 5]),
        Default::default(),
        texture.size(),
    );
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [4, 5]);

    let (mut bytes, buffer) = gpu.buffer::<u8>(7, BufferUsages::COPY_SRC | BufferUsages::COPY_DST).unwrap();
    gpu.queue().write_buffer(&buffer, 0, &[1, 2, 0, 0]);
    gpu.write_buffer(&mut bytes, 4, &[9]).unwrap();
    assert_eq!(gpu.read_buffer(&bytes).unwrap(), [1, 2, 0, 0, 9, 0, 0]);
    let device = gpu.device().clone();
    let queue = gpu.queue().clone();
    queue.on_submitted_work_done(move || drop(image));
    drop((gpu, bytes));
    assert_eq!(read(&device, &queue, &buffer), [0x201, 9]);
}

#[test]
fn every_format_is_the_same_in_wgpu() {
    let adapter = adapter(Lavapipe, Some(&Validation));
    // SAFETY: the adapter is not destroyed.
    let raw = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }.unwrap();
    Format::ALL.iter().for_each(|format| assert_eq!(raw.texture_format_as_raw(format.to_wgpu()), format.to_vulkan()));
    let (_validation, mut gpu) = bridge();
    for format in [Format::Bgra8Srgb, Format::Depth32Float, Format::Bc7Srgb] {
        let (image, texture) =
            gpu.image(ImageDesc::new(format, 8, 8).with_layers(6).mipmapped(), TextureUsages::COPY_SRC).unwrap();
        texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::Cube),
            ..Default::default()
        });
        assert!(gpu.read_image::<u8>(&image).unwrap().iter().all(|&byte| byte == 0));
    }
}

#[test]
fn bad_devices_and_descriptions_are_refused_by_name() {
    use ErrorKind::*;
    let (_validation, mut gpu) = bridge();
    let attach =
        |(device, queue): (wgpu::Device, wgpu::Queue)| Bridge::without_cuda(&device, &queue, Options::default());
    let adapter = adapter(Lavapipe, Some(&Validation));
    let plain = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    refused(attach((gpu.device().clone(), plain.1.clone())), ForeignResource, "another device");
    refused(attach(plain), MissingRequirement, "VK_KHR_buffer_device_address");
    refused(attach(wgpu::Device::noop(&Default::default())), MissingRequirement, "Noop back end");
    let greedy = wgpu::DeviceDescriptor { required_features: wgpu::Features::all(), ..Default::default() };
    refused(request_device(&adapter, &greedy), MissingRequirement, "lacks the features");

    let none = TextureUsages::empty();
    refused(gpu.image(ImageDesc::new(Format::R16Unorm, 4, 4), none), MissingRequirement, "16BIT_NORM");
    refused(
        gpu.image(ImageDesc::new(Format::Rgba8Srgb, 4, 4), TextureUsages::STORAGE_BINDING),
        UnsupportedFormat,
        "STORAGE",
    );
    refused(gpu.image(ImageDesc::line(Format::R8Unorm, 4).with_layers(2), none), UnsupportedFormat, "1D");
    refused(gpu.image(ImageDesc::rgba8(1 << 20, 1), none), InvalidSize, "limits");
    refused(gpu.buffer::<u32>(4, BufferUsages::MAP_READ), InvalidValue, "MAP_READ");
    refused(gpu.buffer::<u32>(usize::MAX, BufferUsages::VERTEX), InvalidSize, "split it into buffers");
}

#[test]
fn a_destroyed_device_is_an_error_and_everything_can_be_dropped() {
    let (_validation, mut gpu) = bridge();
    let (image, texture) = gpu.image(ImageDesc::rgba8(512, 512), TextureUsages::COPY_SRC).unwrap();
    gpu.device().destroy();
    refused(gpu.read_image::<u32>(&image), ErrorKind::DeviceLost, "destroyed");
    refused(gpu.wait(), ErrorKind::DeviceLost, "destroyed");
    drop((gpu, texture, image));
}

#[test]
fn a_destroyed_texture_is_an_error_and_the_bridge_goes_on() {
    let (_validation, mut gpu) = bridge();
    let (image, texture) = gpu.image(ImageDesc::rgba8(4, 4), TextureUsages::COPY_SRC).unwrap();
    texture.destroy();
    refused(gpu.read_image::<u32>(&image), ErrorKind::InvalidName, "destroyed");
    let words = gpu.buffer_from(&[3u32]).unwrap();
    assert_eq!(gpu.read_buffer(&words).unwrap(), [3]);
}

#[test]
fn a_mistake_in_a_callback_goes_to_the_users_handler() {
    let (_validation, mut gpu) = bridge();
    let device = gpu.device().clone();
    let (send, errors) = std::sync::mpsc::channel();
    device.on_uncaptured_error(std::sync::Arc::new(move |error| send.send(error.to_string()).unwrap()));
    let mistake = wgpu::BufferDescriptor {
        label: Some("mine"),
        size: 4,
        usage: BufferUsages::empty(),
        mapped_at_creation: false,
    };
    gpu.queue().on_submitted_work_done(move || drop(device.create_buffer(&mistake)));
    (0..3).for_each(|_| gpu.wait().unwrap());
    assert!(errors.try_recv().unwrap().contains("mine"));
}

#[test]
fn wgpu_does_not_zero_what_the_bridge_has_written_to_its_own_texture_or_buffer() {
    let (_validation, mut gpu) = bridge();
    let texture =
        support::wgpu::texture(gpu.device(), (5, 3), TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST);
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
    let buffer =
        gpu.device().create_buffer(&wgpu::BufferDescriptor { label: None, size: 12, usage, mapped_at_creation: false });
    // SAFETY: both are this device's, and are adopted once.
    let (mut image, mut words) =
        unsafe { (gpu.adopt_texture(&texture).unwrap(), gpu.adopt_storage_buffer::<u32>(&buffer).unwrap()) };
    gpu.write_image(&mut image, &[7u32; 15]).unwrap();
    gpu.write_buffer(&mut words, 1, &[8]).unwrap();
    let checker = Checker::new(gpu.device(), &texture);
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    checker.draw(&mut encoder, 7, 0);
    gpu.queue().submit([encoder.finish()]);
    assert_eq!(read(gpu.device(), gpu.queue(), &checker.wrong), [0]);
    assert_eq!(read(gpu.device(), gpu.queue(), &buffer), [0, 8, 0]);
    let named = cuglass::ash::vk::BufferDeviceAddressInfo::default().buffer(words.raw());
    // SAFETY: the buffer is alive. The validation layer objects if it lacks the usage.
    assert_ne!(unsafe { gpu.host().device.get_buffer_device_address(&named) }, 0);
    drop((texture, buffer));
    assert_eq!(gpu.read_buffer(&words).unwrap(), [0, 8, 0]);
}

#[test]
fn a_depth_target_is_adopted_and_what_cannot_be_is_named() {
    use wgpu::TextureFormat::*;
    let (_validation, mut gpu) = bridge();
    let usual = TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT;
    let mut adopt = |format, sample_count, usage| {
        let texture = gpu.device().create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: 8, height: 4, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
        });
        // SAFETY: the texture is this device's, and is new.
        unsafe { gpu.adopt_texture(&texture) }
    };
    for format in [Depth32Float, Depth24Plus, Depth24PlusStencil8, Rgba16Float, Rgba8UnormSrgb, R32Uint] {
        assert_eq!(adopt(format, 1, usual).unwrap().desc().format.to_wgpu(), format);
    }
    refused(adopt(Rgba8Unorm, 4, usual), ErrorKind::UnsupportedFormat, "multisampled");
    refused(adopt(Rgb10a2Uint, 1, usual), ErrorKind::UnsupportedFormat, "Rgb10a2Uint");
    refused(adopt(Rgba8Unorm, 1, TextureUsages::RENDER_ATTACHMENT), ErrorKind::MissingUsage, "TEXTURE_BINDING");
}

#[test]
fn options_for_queues_of_the_users_are_refused() {
    let validation = Validation;
    let (device, queue) = open(Lavapipe, Some(&validation));
    let options = Options { other_queue_families: vec![0], ..Default::default() };
    refused(Bridge::without_cuda(&device, &queue, options), ErrorKind::InvalidValue, "wgpu has one queue");
}
