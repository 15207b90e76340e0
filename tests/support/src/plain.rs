//! Images and buffers that a renderer makes for itself, on ash alone.

use cuglass::ash::vk;
use cuglass::vulkan::Host;

/// The longest wait, in nanoseconds.
pub const TIMEOUT: u64 = 20_000_000_000;

pub const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags = match cfg!(windows) {
    true => vk::ExternalMemoryHandleTypeFlags::OPAQUE_WIN32,
    false => vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD,
};

pub const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

pub fn rgba8(width: u32, height: u32) -> vk::ImageCreateInfo<'static> {
    use vk::ImageUsageFlags as Usage;
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(vk::Format::R8G8B8A8_UNORM)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::STORAGE | Usage::COLOR_ATTACHMENT | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
}

pub fn transition(image: vk::Image, from: vk::ImageLayout, to: vk::ImageLayout) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .image(image)
        .subresource_range(WHOLE)
        .old_layout(from)
        .new_layout(to)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
}

/// Runs some commands between full barriers, and waits for them.
pub fn run_now(host: &Host, record: impl FnOnce(vk::CommandBuffer)) {
    let device = &host.device;
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let write = vk::AccessFlags::MEMORY_WRITE;
    let read = vk::AccessFlags::MEMORY_READ;
    let full = [vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(read | write)];
    // SAFETY: the objects are used in order, and destroyed once the fence has signalled.
    unsafe {
        let in_family = vk::CommandPoolCreateInfo::default().queue_family_index(host.queue_family);
        let pool = device.create_command_pool(&in_family, None).unwrap();
        let fence = device.create_fence(&Default::default(), None).unwrap();
        let commands = device
            .allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            )
            .unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        device.cmd_pipeline_barrier(commands[0], all, all, Default::default(), &full, &[], &[]);
        record(commands[0]);
        device.cmd_pipeline_barrier(
            commands[0],
            all,
            all | vk::PipelineStageFlags::HOST,
            Default::default(),
            &full,
            &[],
            &[],
        );
        device.end_command_buffer(commands[0]).unwrap();
        device.queue_submit(host.queue, &[vk::SubmitInfo::default().command_buffers(&commands)], fence).unwrap();
        device.wait_for_fences(&[fence], true, TIMEOUT).unwrap();
        device.destroy_fence(fence, None);
        device.destroy_command_pool(pool, None);
    }
}

/// Waits for a fence. It polls, since waking from a sleep can take longer than several frames.
pub fn poll(device: &cuglass::ash::Device, fence: vk::Fence) {
    let start = std::time::Instant::now();
    // SAFETY: callers own the fence.
    while !unsafe { device.get_fence_status(fence) }.unwrap() {
        assert!(start.elapsed().as_nanos() < TIMEOUT.into(), "the GPU never finished");
    }
}

/// Allocates memory that the caller frees.
pub fn allocate(
    host: &Host,
    needs: vk::MemoryRequirements,
    flags: vk::MemoryPropertyFlags,
    info: vk::MemoryAllocateInfo<'_>,
) -> vk::DeviceMemory {
    // SAFETY: the type is one that the resource allows.
    unsafe {
        let types = host.instance.get_physical_device_memory_properties(host.physical_device).memory_types;
        let index = (0..32)
            .find(|&i| needs.memory_type_bits >> i & 1 == 1 && types[i as usize].property_flags.contains(flags))
            .unwrap();
        host.device.allocate_memory(&info.allocation_size(needs.size).memory_type_index(index), None).unwrap()
    }
}

/// A 2D colour image in an allocation of its own. It must be idle when dropped.
pub struct PlainImage {
    pub raw: vk::Image,
    pub view: vk::ImageView,
    pub memory: vk::DeviceMemory,
    pub size: u64,
    host: Host,
}

impl PlainImage {
    pub fn new(host: &Host, info: vk::ImageCreateInfo<'_>, exportable: bool, layout: vk::ImageLayout) -> Self {
        let device = &host.device;
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let types = if exportable { HANDLE_TYPE } else { Default::default() };
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(types);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(types);
        // SAFETY: callers describe valid images, and each object is made from valid ones.
        unsafe {
            let raw = device.create_image(&info.push_next(&mut external), None).unwrap();
            let needs = device.get_image_memory_requirements(raw);
            let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().image(raw);
            let allocation = vk::MemoryAllocateInfo::default().push_next(&mut dedicated).push_next(&mut export);
            let memory = allocate(host, needs, vk::MemoryPropertyFlags::DEVICE_LOCAL, allocation);
            device.bind_image_memory(raw, memory, 0).unwrap();
            let view =
                vk::ImageViewCreateInfo::default().image(raw).view_type(vk::ImageViewType::TYPE_2D).format(info.format);
            let view = device.create_image_view(&view.subresource_range(WHOLE), None).unwrap();
            let first = [transition(raw, vk::ImageLayout::UNDEFINED, layout)];
            if layout != vk::ImageLayout::UNDEFINED {
                run_now(host, |commands| {
                    device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &first)
                });
            }
            Self { raw, view, memory, size: needs.size, host: host.clone() }
        }
    }
}

impl Drop for PlainImage {
    fn drop(&mut self) {
        // SAFETY: the image is idle.
        unsafe {
            self.host.device.destroy_image_view(self.view, None);
            self.host.device.destroy_image(self.raw, None);
            self.host.device.free_memory(self.memory, None);
        }
    }
}

/// A zeroed buffer, on the GPU or in host memory. It must be idle when dropped.
pub struct PlainBuffer {
    pub raw: vk::Buffer,
    pub memory: vk::DeviceMemory,
    host: Host,
}

impl PlainBuffer {
    pub const USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
        vk::BufferUsageFlags::STORAGE_BUFFER.as_raw()
            | vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
            | vk::BufferUsageFlags::TRANSFER_DST.as_raw()
            | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw(),
    );

    pub fn new(host: &Host, size: u64, in_host_memory: bool) -> Self {
        use vk::MemoryPropertyFlags as Flags;
        let device = &host.device;
        let flags = if in_host_memory {
            Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED
        } else {
            Flags::DEVICE_LOCAL
        };
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        // SAFETY: each object is made from valid ones.
        unsafe {
            let raw =
                device.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(Self::USAGE), None).unwrap();
            let memory = allocate(
                host,
                device.get_buffer_memory_requirements(raw),
                flags,
                vk::MemoryAllocateInfo::default().push_next(&mut addressed),
            );
            device.bind_buffer_memory(raw, memory, 0).unwrap();
            run_now(host, |commands| device.cmd_fill_buffer(commands, raw, 0, vk::WHOLE_SIZE, 0));
            Self { raw, memory, host: host.clone() }
        }
    }

    pub fn first_word(&self) -> u32 {
        let device = &self.host.device;
        let copy = Self::new(&self.host, 4, true);
        // SAFETY: both buffers have a word, and the copy has completed when it is read.
        unsafe {
            run_now(&self.host, |commands| {
                device.cmd_copy_buffer(commands, self.raw, copy.raw, &[vk::BufferCopy::default().size(4)])
            });
            *device.map_memory(copy.memory, 0, 4, Default::default()).unwrap().cast()
        }
    }
}

impl Drop for PlainBuffer {
    fn drop(&mut self) {
        // SAFETY: the buffer is idle.
        unsafe {
            self.host.device.destroy_buffer(self.raw, None);
            self.host.device.free_memory(self.memory, None);
        }
    }
}
