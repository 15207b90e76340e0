//! An array that cudarc owns, on the screen with a colour map and a colour bar.

use cuglass::viewer::{Style, Viewer};
use cuglass::{ArrayDesc, Element};

fn main() -> cuglass::Result<()> {
    let mut viewer = Viewer::new("array")?;
    let ripple = |index: usize| ((index % 640) as f32 - 320.0).hypot((index / 640) as f32 - 180.0).sqrt().cos() * 40.0;
    let heights = viewer.gpu().stream()?.clone_htod(&Vec::from_iter((0..640 * 360).map(ripple)))?;
    while viewer.next_frame()?.is_some() {
        viewer.show_array(&heights, &ArrayDesc::hw(Element::F32, 360, 640), &Style::default())?;
    }
    Ok(())
}
