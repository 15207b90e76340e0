//! Timing frames, with a progress bar if they take long.

use std::time::{Duration, Instant};

use cuglass::viewer::{Tick, Viewer};
use cuglass::vulkan::Bridge;
use indicatif::{ProgressBar, ProgressDrawTarget};

use crate::failure::{Failure, say};

pub struct Progress {
    bar: ProgressBar,
    start: Instant,
    /// From the start to the end of the last frame.
    elapsed: Duration,
    total: Option<u64>,
    done: u64,
}

impl Progress {
    pub fn new(total: Option<u64>) -> Self {
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self { bar, start: Instant::now(), elapsed: Duration::ZERO, total, done: 0 }
    }

    /// Counts a frame. The first makes views and imports, so it is timed only if it is alone.
    pub fn count(&mut self, gpu: &mut Bridge) -> cuglass::Result<()> {
        self.done += 1;
        if self.done == 1 || Some(self.done) == self.total {
            gpu.wait()?;
        }
        let before = std::mem::replace(&mut self.elapsed, self.start.elapsed());
        if self.done == 1 {
            self.start = Instant::now();
        } else if self.total.is_some()
            && (self.done == 2 || before.as_millis() < 500)
            && self.elapsed.as_millis() >= 500
        {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(self.done);
        Ok(())
    }

    pub fn report(self, gpu: &Bridge, route: impl std::fmt::Display) -> cuglass::Result<()> {
        self.bar.finish_and_clear();
        say!("device: {}", gpu.cuda_device()?.name);
        say!("route:  {route}");
        say!(
            "time:   {:.1?} a frame, over {}",
            self.elapsed.div_f64(self.done.saturating_sub(1).max(1) as f64),
            self.done
        );
        Ok(())
    }

    /// Runs a viewer to its end, and reports.
    pub fn of_viewer(
        viewer: &mut Viewer,
        mut frame: impl FnMut(&mut Viewer, Tick) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut progress = Self::new(viewer.frames());
        while let Some(tick) = viewer.next_frame()? {
            frame(viewer, tick)?;
            progress.count(viewer.gpu())?;
        }
        let route = viewer.route().map_or("none".into(), |route| route.to_string());
        progress.report(viewer.gpu(), route)?;
        viewer.out().inspect(|out| say!("saved:  {}", out.display()));
        Ok(())
    }
}
