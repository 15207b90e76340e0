//! Frames whose kernels are written as plain CUDA usually is.

use cuglass::{LaunchConfig, Reaching, Route};

use crate::Case;
use crate::routes::{Setup, then_draw};

const CONVOLUTION: &str = include_str!("../../tests/kernels/convolution.ptx");
const POINTERS: &str = include_str!("../../tests/kernels/pointers.ptx");
const RADIUS: i32 = 8;

/// Convolves a field of ones, along its rows and then its columns, into the image. The result must be the frame's
/// number, so the draw sees any weights of another frame.
fn convolution(
    setup: &Setup,
    (width, height): (u32, u32),
    route: Option<Route>,
    is_compiled_in: bool,
) -> Box<dyn Case> {
    let mut gpu = setup.attach(route);
    let module = gpu.module(CONVOLUTION).unwrap();
    let [rows, columns] = ["rows", "columns"].map(|name| module.kernel(&format!("{name}<{is_compiled_in}>")).unwrap());
    let weights = module.variable::<f32>("weights").unwrap();
    let ones = gpu.buffer_from(&vec![1f32; (width * height) as usize]).unwrap();
    let mut between = gpu.buffer::<f32>(ones.len()).unwrap();
    let tiles = |across, down| LaunchConfig {
        grid_dim: (width.div_ceil(across), height.div_ceil(down), 1),
        block_dim: (32, 8, 1),
        shared_mem_bytes: 0,
    };
    let row_tiles = tiles(256, 8);
    let column_tiles = tiles(32, 64);
    then_draw(gpu, width, height, move |gpu, image, commands, number| {
        let gain = if is_compiled_in { 1 } else { 1 + number % 16 };
        let weight = |tap: usize| (RADIUS + 1 - (tap as i32 - RADIUS).abs()) as f32 / 81.0 * gain as f32;
        let taps: [f32; 17] = std::array::from_fn(weight);
        // SAFETY: these are the kernels' arguments and tiles, and the command buffer is recording.
        unsafe {
            let build = |pass: &mut cuglass::vulkan::Pass<'_>| {
                if !is_compiled_in {
                    pass.set(&weights, &taps)?;
                }
                pass.run(&rows, row_tiles, (between.overwrite(), &ones, width, height))?;
                pass.run(
                    &columns,
                    column_tiles,
                    (image.overwrite(), &between, width, height, number.wrapping_sub(gain * gain)),
                )
            };
            match route {
                None => gpu.record(commands, build).unwrap(),
                Some(_) => drop(gpu.launch(build).unwrap()),
            }
        }
    })
}

pub fn constant_lent(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    convolution(setup, (width, height), Some(Route::Lent), false)
}

pub fn constant(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    convolution(setup, (width, height), None, false)
}

pub fn compiled_in(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    convolution(setup, (width, height), None, true)
}

/// The standard frame, from a kernel that reaches two words through a table of pointers in device memory.
pub fn pointers(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let mut gpu = setup.attach(None);
    let fill = gpu.module(POINTERS).unwrap().kernel("fill").unwrap();
    let [scale, offset] = [1u32, 7].map(|word| gpu.buffer_from(&[word]).unwrap());
    let addresses = [&scale, &offset].map(|word| word.address(&gpu).unwrap());
    let table = gpu.buffer_from(&addresses).unwrap();
    then_draw(gpu, width, height, move |_, image, commands, number| {
        let grid = image.grid();
        let args = Reaching((image, width, height, &table, number.wrapping_sub(7)), (&scale, &offset));
        // SAFETY: the command buffer is recording, these are the kernel's arguments, and the table points to the rest.
        unsafe { fill.record(commands, grid, args) }.unwrap();
    })
}
