//! Existing cudarc code writes into a vertex buffer.

use cuglass::Source;
use cuglass::cudarc::driver::PushKernelArg;
use cuglass::vulkan::Bridge;

const FALL: &str = r#"extern "C" __global__ void fall(float2* points, const float* speeds, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) points[i].y += speeds[i];
}"#;

fn main() -> cuglass::Result<()> {
    let mut gpu = Bridge::headless()?;
    let stream = gpu.stream()?.clone();
    let ptx = Source::new("fall.cu", FALL).to_ptx(gpu.cuda_device()?.architecture)?;
    let fall = stream.context().load_module(ptx.into())?.load_function("fall")?;
    let speeds = stream.clone_htod(&[0.5f32, 1.0, 2.0])?;

    let mut points = gpu.buffer::<[f32; 2]>(3)?;
    let grid = points.grid();
    for _frame in 0..10 {
        gpu.lend(&mut points, |stream, mut points| {
            // SAFETY: the arguments match the kernel's parameters, and both arrays have three elements.
            unsafe { stream.launch_builder(&fall).arg(&mut points).arg(&speeds).arg(&3).launch(grid) }?;
            Ok(())
        })?;
        // A draw that is submitted here, with `points.raw()` as its vertex buffer, sees this frame.
    }
    println!("{:?}", gpu.read_buffer(&points)?);
    Ok(())
}
