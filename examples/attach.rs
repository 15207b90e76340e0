//! A renderer with its own device records a kernel in its own command buffer.

use cuglass::ash::{self, vk};
use cuglass::vulkan::{self, Bridge, DeviceInfo, Host, Requirements};
use cuglass::{ImageDesc, Source, cuda};

const TINT: &str = "#include <cuglass.cuh>
__global__ void tint(cuglass::Surface image) {
    float4 c = image.load(cuglass::pixel());
    image.store(cuglass::pixel(), make_float4(c.x + 0.2f, c.y, c.z, 1));
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: the Vulkan objects are used on one thread, and destroyed after all that the bridge made.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(Requirements::API_VERSION);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;

        // Find the GPU that both APIs have.
        let in_cuda = cuda::devices()?;
        let physical = instance.enumerate_physical_devices()?;
        let in_vulkan: Vec<_> =
            physical.iter().map(|&device| DeviceInfo::of(&instance, device)).collect::<Result<_, _>>()?;
        let (cuda_index, vulkan_index) = vulkan::pair(&in_cuda, &in_vulkan)?;
        let physical_device = physical[vulkan_index];

        // Make the device with the bridge's needs, and the renderer's own.
        let mut enabled = Requirements::of(&instance, physical_device)?;
        enabled.features.fill_mode_non_solid = vk::TRUE;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(0).queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = enabled.create_device(&instance, physical_device, info)?;
        let queue = device.get_device_queue(0, 0);
        let pool = device.create_command_pool(&Default::default(), None)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;

        let host = Host {
            instance: instance.clone(),
            physical_device,
            device: device.clone(),
            queue,
            queue_family: 0,
            enabled,
            debug_names: false,
            owner: None,
        };
        let mut gpu = Bridge::attach(host, in_cuda[cuda_index].new_stream()?)?;
        let tint = gpu.compile(&Source::new("tint.cu", TINT))?.kernel("tint")?;
        let mut scene = gpu.image(ImageDesc::rgba8(1280, 720))?;

        device.begin_command_buffer(commands[0], &Default::default())?;
        // A render pass here would draw into `scene.view()?`.
        tint.record(commands[0], scene.grid(), (&mut scene,))?;
        // And one here would sample it.
        device.end_command_buffer(commands[0])?;
        device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
        println!("{:?}", gpu.read_image::<[u8; 4]>(&scene)?[0]);

        drop((gpu, tint, scene));
        device.destroy_command_pool(pool, None);
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}
