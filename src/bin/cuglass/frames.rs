//! Running and timing a number of frames.

use std::time::{Duration, Instant};

use cuglass::Report;
use cuglass::vulkan::Bridge;
use indicatif::{ProgressBar, ProgressDrawTarget};

use crate::failure::say;

/// Runs `frame` at least once, with a progress bar if that takes long, and prints the route and the time.
pub fn run(
    gpu: &mut Bridge,
    count: u32,
    mut frame: impl FnMut(&mut Bridge, u32) -> cuglass::Result<Report>,
) -> cuglass::Result<()> {
    let bar = ProgressBar::with_draw_target(Some(count.into()), ProgressDrawTarget::hidden());
    gpu.wait()?;
    let mut start = Instant::now();
    let report = frame(gpu, 0)?;
    // The first frame makes views and imports, so it is timed only if it is alone.
    if count > 1 {
        gpu.wait()?;
        start = Instant::now();
    }
    let mut shown = false;
    for index in 1..count {
        frame(gpu, index)?;
        bar.set_position(index.into());
        if !shown && start.elapsed() > Duration::from_millis(500) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            shown = true;
        }
    }
    gpu.wait()?;
    let each = start.elapsed() / (count - 1).max(1);
    bar.finish_and_clear();
    say!("device: {}", gpu.cuda_device()?.name);
    say!("route:  {report}");
    say!("time:   {each:.1?} a frame, over {count}");
    Ok(())
}
