//! The viewer's loop: what starts a frame, and what ends one.

use std::time::{Duration, Instant};

use super::output::termination::Ending;
use super::output::window;
use super::scene::Subject;
use super::scene::overlay::{Labels, number};
use super::scene::probe::{ArrayProbe, Numbers, Probe};
use super::{Camera, Event, Output, Style, Viewer};
use crate::error::Result;
use crate::{ImageDesc, ValueRange};

/// The time and the input for one frame.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tick {
    /// Frames before this one.
    pub index: u64,
    /// Whether a simulation should move on: not while it is paused, except for a step.
    pub advance: bool,
    /// Seconds for which it has run. In files, each frame is a sixtieth.
    pub time: f32,
    /// What this frame adds to `time`.
    pub dt: f32,
    /// The cursor over the picture last shown, from 0, 0 at its top left to 1, 1.
    pub pointer: Option<[f32; 2]>,
    /// Whether the left button is down.
    pub pressed: bool,
    /// The orbit camera.
    pub camera: Camera,
    /// All that has happened since the last frame, the viewer's own keys included.
    pub events: Vec<Event>,
}

impl Viewer {
    /// Starts a frame. Gives `None` once the window is closed, or the files are complete.
    pub fn next_frame(&mut self) -> Result<Option<Tick>> {
        if let Output::Window(_, Some(own)) = &self.output {
            // A window that is hidden or still empty has no vertical blank to pace it.
            let patience =
                Duration::from_millis(if self.is_visible() && (self.shown > 0 || self.ticks == 0) { 0 } else { 16 });
            window::pump(Some(own), patience).into_iter().for_each(|event| self.handle(event));
        }
        if let Some(ending) = self.ending.take_if(|ending| ending.is_signalled()) {
            ending.start_saving();
            if let Err(error) = self.finish() {
                log::error!("{error}");
            }
            ending.let_process_end();
        }
        if self.controls.closed || self.options.frames.is_some_and(|frames| self.shown >= frames) {
            return self.finish().map(|()| None);
        }
        let elapsed = std::mem::replace(&mut self.last_tick, Instant::now()).elapsed().as_secs_f32();
        self.seconds_a_frame += (elapsed - self.seconds_a_frame) * (elapsed * 4.0).min(1.0);
        let controls = &mut self.controls;
        let advance = std::mem::take(&mut controls.step) || !controls.paused;
        let dt = match self.output {
            _ if !advance || self.ticks == 0 => 0.0,
            Output::Window(..) if !controls.paused => f64::from(elapsed.min(0.25)),
            _ => 1.0 / 60.0,
        };
        (self.time, self.ticks) = (self.time + dt, self.ticks + 1);
        Ok(Some(Tick {
            index: self.ticks - 1,
            advance,
            time: self.time as f32,
            dt: dt as f32,
            pointer: controls.pointer().zip(controls.picture).map(|(at, size)| [at[0] / size[0], at[1] / size[1]]),
            pressed: controls.left_down,
            camera: controls.camera,
            events: std::mem::take(&mut self.events),
        }))
    }

    fn is_visible(&self) -> bool {
        !self.controls.hidden && self.controls.size.0 > 0 && self.controls.size.1 > 0
    }

    /// Closes the window or completes the files. Later frames are not shown.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.controls.closed = true;
        // A signal that comes now waits until the picture has been saved.
        let _ending = self.ending.take().inspect(Ending::start_saving);
        match std::mem::replace(&mut self.output, Output::Nowhere) {
            Output::Window(presenter, own) => {
                self.options.out = None;
                drop(presenter);
                if own.map(drop).is_some() {
                    window::pump(None, Duration::ZERO);
                }
                Ok(())
            }
            Output::Sequence(sequence) => sequence.finish(),
            Output::Still(path) if self.drawn > 0 => self.save(path),
            Output::Still(_) | Output::Nowhere => Ok(()),
        }
    }

    /// Ends a frame: draws a checked subject and the overlay, and sends the result on.
    pub(crate) fn draw(&mut self, subject: &Subject<'_>, style: &Style, array: Option<ArrayProbe>) -> Result<()> {
        self.check_bridge()?;
        self.route = self.gpu.route_taken.take().or(self.route.filter(|_| self.controls.paused)).or(self
            .gpu
            .report()
            .ok()
            .map(|report| report.route));
        self.shown += 1;
        if !self.is_visible() || matches!(self.output, Output::Nowhere) {
            return self.gpu.collect();
        }
        let (slot, (width, height)) = (self.drawn as usize % 2, self.controls.size);
        self.gpu.queue.wait(self.in_flight[slot], "an earlier frame")?;
        if *self.screen.desc() != ImageDesc::rgba8(width, height) {
            let screen = self.gpu.image(ImageDesc::rgba8(width, height))?;
            self.gpu.queue.finish()?;
            // SAFETY: the GPU is idle, and the screen is retired when it is replaced.
            unsafe { self.overlay.resize(&screen) }?;
            self.screen = screen;
        }
        let in_window = matches!(self.output, Output::Window(..));
        let is_kept = match self.output {
            Output::Sequence(_) => true,
            Output::Still(_) => Some(self.shown) == self.options.frames,
            _ => false,
        };
        // SAFETY: this slot's last frame has completed, and each reading follows a wait for it.
        unsafe {
            self.readings = self.scene.readings(slot);
            self.in_flight[slot] =
                self.scene.draw(&mut self.gpu, slot, &self.screen, subject, style, array, &self.controls)?;
            // A window's labels may lag by two frames. A file's may not.
            if is_kept {
                self.gpu.queue.wait(self.in_flight[slot], "a frame")?;
                self.readings = self.scene.readings(slot);
            }
            self.probe = self.read_probe(subject, array);
            let range = if style.range == ValueRange::Auto {
                self.readings.range
            } else {
                style.range.exact()?.or(Some([0.0, 1.0]))
            };
            let labels = Labels {
                status: (in_window && self.controls.overlay)
                    .then(|| self.status(array.map(|array| array.colouring.range).or(range))),
                bar: range.filter(|_| style.color_bar && self.controls.overlay).map(|range| (style.colormap, range)),
                message: self.message.as_deref(),
            };
            self.overlay.prepare(
                &mut self.gpu,
                slot,
                (width, height),
                self.controls.scale,
                &labels,
                self.scene.sampler.raw,
            )?;
            self.in_flight[slot] = self.gpu.queue.submit_tracked(|commands| {
                self.overlay.record(commands);
                Ok(())
            })?;
        }
        self.drawn += 1;
        if std::mem::take(&mut self.controls.screenshot) {
            self.screenshot();
        }
        match &mut self.output {
            Output::Window(presenter, _) => presenter.present(&mut self.gpu, &self.screen),
            Output::Sequence(sequence) => sequence.add(self.gpu.read_image(&self.screen)?),
            _ => Ok(()),
        }
    }

    /// What is under the cursor, in the terms of the array if the subject is a picture of one.
    fn read_probe(&self, subject: &Subject<'_>, array: Option<ArrayProbe>) -> Option<Probe> {
        let channels = match subject {
            Subject::Doubles(_) => 1,
            _ => subject.flat()?.desc().format.channels() as usize,
        };
        let shown = self.readings.probe.map(|(at, values)| Probe { at, values, channels, is_exact: true });
        match array {
            Some(ArrayProbe { numbers: Some(Numbers::OnHost(exact)), .. }) => Some(exact),
            Some(array) => self.readings.numbers.or(shown.map(|shown| array.colouring.undo(shown))),
            None => shown,
        }
    }

    fn status(&self, range: Option<[f64; 2]>) -> String {
        let mut parts = vec![format!("{:.0} fps", 1.0 / self.seconds_a_frame)];
        parts.extend(self.route.map(|route| route.to_string()));
        parts.extend(self.controls.paused.then(|| "paused".into()));
        if let Some(Probe { at: [x, y], values, channels, is_exact }) = self.probe {
            let numbers: Vec<_> = values[..channels].iter().map(|&value| number(value, range)).collect();
            let qualifier = if is_exact { "" } else { "shown as " };
            parts.push(format!("{x}, {y}: {qualifier}{}", numbers.join(" ")));
        }
        parts.join(" · ")
    }

    /// The value under the cursor, as of two frames ago at most: a texel's position and its channels. For
    /// [`Viewer::show_array`] they are the array's own numbers.
    pub fn probe(&self) -> Option<([i32; 2], [f64; 4])> {
        self.probe.map(|probe| (probe.at, probe.values))
    }

    /// A failure is shown, since it should not end the simulation.
    fn screenshot(&mut self) {
        let mut names = (1..).map(|number| self.options.screenshots.join(format!("cuglass-{number:04}.png")));
        if let Some(Err(error)) = names.find(|name| !name.exists()).map(|name| self.save(name)) {
            self.message = Some(error.to_string());
        }
    }
}
