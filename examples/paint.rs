//! A kernel paints an image that Vulkan can draw. This is the README's example.

use cuglass::{ImageDesc, Source, vulkan::Bridge};

const PAINT: &str = "#include <cuglass.cuh>
__global__ void paint(cuglass::Surface image, float time) {
    float2 uv = image.uv(cuglass::pixel());
    image.store(cuglass::pixel(), make_float4(uv.x, uv.y, 0.5f + 0.5f * sinf(time), 1));
}";

fn main() -> cuglass::Result<()> {
    let mut gpu = Bridge::headless()?;
    let paint = gpu.compile(&Source::new("paint.cu", PAINT))?.kernel("paint")?;
    let mut image = gpu.image(ImageDesc::rgba8(1280, 720))?;
    // SAFETY: the arguments match the kernel's parameters.
    let route = gpu.launch(|pass| unsafe { pass.run(&paint, image.grid(), (&mut image, 1.5f32)) })?;
    println!("{route}: Vulkan can now draw {:?}", image.view()?);
    Ok(())
}
