//! A kernel on the screen. This is the README's example.

use cuglass::viewer::Viewer;
use cuglass::{ImageDesc, Source};

const PAINT: &str = "#include <cuglass.cuh>
__global__ void paint(cuglass::Surface image, float time) {
    float2 uv = image.uv(cuglass::pixel());
    image.store(cuglass::pixel(), make_float4(uv.x, uv.y, 0.5f + 0.5f * sinf(time), 1));
}";

fn main() -> cuglass::Result<()> {
    let mut viewer = Viewer::new("paint")?;
    let paint = viewer.gpu().compile(&Source::new("paint.cu", PAINT))?.kernel("paint")?;
    let mut image = viewer.gpu().image(ImageDesc::rgba8(1280, 720))?;
    while let Some(tick) = viewer.next_frame()? {
        // SAFETY: the arguments match the kernel's parameters.
        viewer.gpu().launch(|pass| unsafe { pass.run(&paint, image.grid(), (&mut image, tick.time)) })?;
        viewer.show(&image)?;
    }
    Ok(())
}
