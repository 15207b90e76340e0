//! A simulation that runs flat out on its own thread, watched at the display's rate.

use cuglass::cudarc::driver::PushKernelArg;
use cuglass::viewer::{Style, Viewer};
use cuglass::{LaunchConfig, Source, frames};

const LORENZ: &str = r#"extern "C" __global__ void lorenz(float4* points) {
    float4& p = points[blockIdx.x * blockDim.x + threadIdx.x];
    float x = 25 * p.x, z = 25 * p.y + 25, y = 25 * p.z, dt = 1e-5f / 25;
    p = make_float4(p.x + dt * 10 * (y - x), p.y + dt * (x * y - 8 * z / 3), p.z + dt * (x * (28 - z) - y), z);
}"#;
const POINTS: usize = 1 << 17;

fn main() -> cuglass::Result<()> {
    let mut viewer = Viewer::new("watch")?;
    let stream = viewer.gpu().stream()?.fork()?;
    let ptx = Source::new("lorenz.cu", LORENZ).to_ptx(viewer.gpu().cuda_device()?.architecture)?;
    let lorenz = stream.context().load_module(ptx.into())?.load_function("lorenz")?;
    let start = |index: usize| [index as f32 / POINTS as f32 - 0.5, 0.0, 0.1, 0.0];
    let mut points = stream.clone_htod(&Vec::from_iter((0..POINTS).map(start)))?;
    let (mut producer, mut consumer) =
        frames::latest(viewer.gpu(), stream.clone(), |gpu| gpu.buffer::<[f32; 4]>(POINTS))?;

    let simulation = std::thread::spawn(move || -> cuglass::Result<()> {
        let grid = LaunchConfig { grid_dim: (POINTS as u32 / 256, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        while !producer.is_abandoned() {
            // SAFETY: there is a point for each thread.
            unsafe { stream.launch_builder(&lorenz).arg(&mut points).launch(grid) }?;
            // Only frames that will be seen are copied out.
            if producer.is_wanted() {
                producer.publish(|stream, mut frame| Ok(stream.memcpy_dtod(&points, &mut frame)?))?;
            }
        }
        Ok(())
    });
    while viewer.next_frame()?.is_some() && !consumer.is_finished() {
        if let Some(points) = consumer.latest(viewer.gpu())? {
            viewer.show_points(points, &Style { strength: 0.2, ..Default::default() })?;
        }
    }
    drop(consumer);
    simulation.join().expect("the simulation does not panic")
}
