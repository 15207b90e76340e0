//! Memory that a renderer or CUDA owns.

use cuglass::ash::vk;
use cuglass::cudarc::driver::{result, sys};
use cuglass::vulkan::{Bridge, CudaAllocation, Host};
use cuglass::{ErrorKind, Route, Sampling, bytemuck};
use support::plain::{self, PlainBuffer, PlainImage};
use support::{random_bytes, refused, same};

use crate::rig::{BASIC, kernel, launch};

on!([recorded, lent, staged]: resources_in_a_pool, a_renderers_own_targets, memory_that_cuda_owns);

/// An exportable allocation with a buffer and an image, neither at its start. It must be idle when dropped.
pub struct Pool {
    pub memory: vk::DeviceMemory,
    pub buffer: vk::Buffer,
    pub image: vk::Image,
    host: Host,
}

impl Pool {
    pub const SIZE: u64 = 8 << 20;
    pub const BUFFER_AT: u64 = 4096 + 256;
    pub const IMAGE_AT: u64 = 1 << 20;

    pub fn buffer_info() -> vk::BufferCreateInfo<'static> {
        vk::BufferCreateInfo::default().size(4000).usage(PlainBuffer::USAGE)
    }

    pub fn new(host: &Host, layout: vk::ImageLayout) -> Self {
        let device = &host.device;
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let mut for_buffer = vk::ExternalMemoryBufferCreateInfo::default().handle_types(plain::HANDLE_TYPE);
        let mut for_image = vk::ExternalMemoryImageCreateInfo::default().handle_types(plain::HANDLE_TYPE);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(plain::HANDLE_TYPE);
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        // SAFETY: each object is made from valid ones, and both fit at their offsets.
        unsafe {
            let buffer = device.create_buffer(&Self::buffer_info().push_next(&mut for_buffer), None).unwrap();
            let image = device.create_image(&plain::rgba8(333, 77).push_next(&mut for_image), None).unwrap();
            let types = device.get_buffer_memory_requirements(buffer).memory_type_bits
                & device.get_image_memory_requirements(image).memory_type_bits;
            let needs = vk::MemoryRequirements { size: Self::SIZE, alignment: 1, memory_type_bits: types };
            let info = vk::MemoryAllocateInfo::default().push_next(&mut export).push_next(&mut addressed);
            let memory = plain::allocate(host, needs, vk::MemoryPropertyFlags::DEVICE_LOCAL, info);
            device.bind_buffer_memory(buffer, memory, Self::BUFFER_AT).unwrap();
            device.bind_image_memory(image, memory, Self::IMAGE_AT).unwrap();
            let first = [plain::transition(image, vk::ImageLayout::UNDEFINED, layout)];
            plain::run_now(host, |commands| {
                device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &first)
            });
            Self { memory, buffer, image, host: host.clone() }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the pool is idle.
        unsafe {
            self.host.device.destroy_buffer(self.buffer, None);
            self.host.device.destroy_image(self.image, None);
            self.host.device.free_memory(self.memory, None);
        }
    }
}

/// What the `scramble` kernel makes of an image 333 texels wide.
pub fn scrambled(texels: &[u32], key: u32) -> Vec<u32> {
    (0..)
        .zip(texels)
        .map(|(index, texel)| texel.wrapping_mul(3).wrapping_add(index % 333 + index / 333 * 1000 + key))
        .collect()
}

fn resources_in_a_pool(gpu: &mut Bridge) {
    let layout = vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
    let pool = Pool::new(gpu.host(), layout);
    let [scramble, scale_add] = ["scramble", "scale_add"].map(|name| kernel(gpu, BASIC, name));
    // SAFETY: the arguments are the pool's own, or are refused, and it outlives every use.
    let (mut buffer, mut image) = unsafe {
        let memory = gpu.adopt_memory(pool.memory, Pool::SIZE, false);
        refused(
            gpu.adopt_buffer::<u32>(pool.buffer, &Pool::buffer_info(), Some((&memory, Pool::SIZE - 256))),
            ErrorKind::OutOfBounds,
            "reach past",
        );
        (
            gpu.adopt_buffer::<u32>(pool.buffer, &Pool::buffer_info(), Some((&memory, Pool::BUFFER_AT))).unwrap(),
            gpu.adopt_image(pool.image, &plain::rgba8(333, 77), layout, Some((&memory, Pool::IMAGE_AT))).unwrap(),
        )
    };
    let texels: Vec<u32> = bytemuck::pod_collect_to_vec(&random_bytes(1, 333 * 77 * 4));
    let ones = gpu.buffer_from(&[1u32]).unwrap();
    gpu.write_image(&mut image, &texels).unwrap();
    gpu.write_buffer(&mut buffer, 0, &Vec::from_iter(0..1000)).unwrap();
    launch!(gpu, scramble, image.grid(), (&mut image, 5u32)).unwrap();
    launch!(gpu, scale_add, buffer.grid(), (&mut buffer, &ones, 2u32)).unwrap();
    same(&gpu.read_image(&image).unwrap(), &scrambled(&texels, 5), "the image");
    same(&gpu.read_buffer(&buffer).unwrap(), &Vec::from_iter((1..2000).step_by(2)), "the buffer");
    match gpu.report().unwrap().route {
        Route::Staged => refused(gpu.export(image), ErrorKind::RouteUnavailable, "staged"),
        _ => refused(gpu.export(image), ErrorKind::MissingUsage, "adopted"),
    }
}

/// Not exportable, and not in `GENERAL` layout.
fn a_renderers_own_targets(gpu: &mut Bridge) {
    let info = plain::rgba8(333, 77);
    let layout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
    let own_image = PlainImage::new(gpu.host(), info, false, layout);
    let own_buffer = PlainBuffer::new(gpu.host(), 333 * 77 * 16, false);
    let buffer_info = vk::BufferCreateInfo::default().size(333 * 77 * 16).usage(PlainBuffer::USAGE);
    // SAFETY: the arguments are the resources' own, and they outlive every use.
    let (mut image, mut seen) = unsafe {
        (
            gpu.adopt_image(own_image.raw, &info, layout, None).unwrap(),
            gpu.adopt_buffer::<[f32; 4]>(own_buffer.raw, &buffer_info, None).unwrap(),
        )
    };
    let [scramble, fetch] = ["scramble", "fetch"].map(|name| kernel(gpu, BASIC, name));
    gpu.write_image(&mut image, &[0u32; 333 * 77]).unwrap();
    // SAFETY: these are the kernels' arguments.
    let launched = gpu.launch(|pass| unsafe {
        pass.run(&scramble, image.grid(), (&mut image, 5u32))?;
        pass.run(&fetch, image.grid(), (&mut seen, image.texture(Sampling::NEAREST.in_texels()), 333, 77))
    });
    if gpu.report().unwrap().route == Route::Lent {
        refused(launched, ErrorKind::MissingUsage, "without exportable memory");
        return gpu.wait().unwrap();
    }
    launched.unwrap();
    let expected = scrambled(&[0; 333 * 77], 5);
    same(&gpu.read_image(&image).unwrap(), &expected, "the image");
    let expected: Vec<_> =
        expected.iter().map(|texel| texel.to_le_bytes().map(|byte| f32::from(byte) / 255.0)).collect();
    same(&gpu.read_buffer(&seen).unwrap(), &expected, "the buffer");
}

fn memory_that_cuda_owns(gpu: &mut Bridge) {
    let stream = gpu.stream().unwrap().clone();
    let size = 2 << 20;
    stream.context().bind_to_thread().unwrap();
    let mut handle = 0;
    let mut address = 0;
    let scale_add = kernel(gpu, BASIC, "scale_add");
    let ones = gpu.buffer_from(&[1u32]).unwrap();
    // SAFETY: this is the documented way to make, map and free such memory. The structs are written as
    // words, since their fields differ between toolkits: pinned, exportable, on device 0; and read-write there.
    unsafe {
        let properties = [1u64 | if cfg!(windows) { 2 } else { 1 } << 32, 1, 0, 0];
        let access = [1u32, 0, 3];
        sys::cuMemCreate(&mut handle, size, properties.as_ptr().cast(), 0).result().unwrap();
        sys::cuMemAddressReserve(&mut address, size, 0, 0, 0).result().unwrap();
        sys::cuMemMap(address, size, 0, handle, 0).result().unwrap();
        sys::cuMemSetAccess(address, size, access.as_ptr().cast(), 1).result().unwrap();
        sys::cuMemsetD32Async(address, 20, 1000, stream.cu_stream()).result().unwrap();

        let allocation = CudaAllocation { handle, size: size as u64, address };
        refused(gpu.adopt_cuda_memory::<u32>(allocation, size), ErrorKind::OutOfBounds, "reach past");
        let mut buffer = gpu.adopt_cuda_memory::<u32>(allocation, 1000).unwrap();
        assert_eq!(gpu.read_buffer(&buffer).unwrap(), [20; 1000]);
        gpu.launch(|pass| pass.run(&scale_add, buffer.grid(), (&mut buffer, &ones, 2u32))).unwrap();
        let mut through_own_pointer = [0u32; 1000];
        gpu.lend(buffer.read_only(), |stream, _| {
            stream.synchronize()?;
            Ok(result::memcpy_dtoh_sync(&mut through_own_pointer, address)?)
        })
        .unwrap();
        assert_eq!(through_own_pointer, [41; 1000]);

        drop(buffer);
        gpu.wait().unwrap();
        sys::cuMemUnmap(address, size).result().unwrap();
        sys::cuMemAddressFree(address, size).result().unwrap();
        sys::cuMemRelease(handle).result().unwrap();
    }
}
