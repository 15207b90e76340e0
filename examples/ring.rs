//! Frames that all count, three at a time between CUDA and Vulkan.

use cuglass::ash::vk;
use cuglass::frames::Ring;
use cuglass::vulkan::Bridge;

fn main() -> cuglass::Result<()> {
    let mut gpu = Bridge::headless()?;
    let mut ring = Ring::new(&mut gpu, 3, |gpu| gpu.buffer::<u32>(1))?;
    let device = gpu.host().device.clone();
    let history = gpu.buffer::<u32>(10)?;
    for frame in 0..10u32 {
        ring.fill(&mut gpu, |stream, mut slot| Ok(stream.memcpy_htod(&[frame * frame], &mut slot)?))?;
        // A renderer would draw here, with the descriptors that it made for `ring.slots()[index]`.
        ring.draw(&mut gpu, |commands, _index, slot| {
            let copy = vk::BufferCopy { src_offset: 0, dst_offset: 4 * u64::from(frame), size: 4 };
            // SAFETY: the command buffer is recording, and the range is within both buffers.
            unsafe { device.cmd_copy_buffer(commands, slot.raw(), history.raw(), &[copy]) };
            Ok(())
        })?;
    }
    println!("{:?}", gpu.read_buffer(&history)?);
    Ok(())
}
