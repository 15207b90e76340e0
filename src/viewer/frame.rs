//! The viewer's loop: what starts a frame, and what ends one.

use std::time::{Duration, Instant};

use super::output::termination::Ending;
use super::output::video::USUAL_FPS;
use super::output::{Outputs, Window, window};
use super::scene::overlay::{Bar, Labels, number};
use super::scene::{Drawing, Focus, Probe, Readings, Subject};
use super::{Camera, Event, Picture, Style, Viewer};
use crate::ImageDesc;
use crate::error::Result;

/// The time and the input for one frame.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tick {
    /// Frames before this one.
    pub index: u64,
    /// Whether a simulation should move on: not while it is paused, except for a step.
    pub advance: bool,
    /// Seconds for which it has run. In files, each frame is one of
    /// [`ViewerOptions::fps`](super::ViewerOptions::fps).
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
        self.take_events()?;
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
        // A rate that flickers would keep a still picture from being one.
        if (self.shown_rate * self.seconds_a_frame - 1.0).abs() > 0.05 {
            self.shown_rate = 1.0 / self.seconds_a_frame;
        }
        let controls = &mut self.controls;
        let advance = std::mem::take(&mut controls.step) || !controls.paused;
        let is_filmed = self.outputs.files.as_ref().is_some_and(|files| files.still_path().is_none());
        let dt = if !advance || self.ticks == 0 {
            0.0
        } else if self.outputs.is_live() && !is_filmed && !controls.paused {
            f64::from(elapsed.min(0.25))
        } else {
            1.0 / self.options.fps.unwrap_or(USUAL_FPS)
        };
        self.time += dt;
        self.ticks += 1;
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

    /// Handles what has happened in the window and in the browsers.
    fn take_events(&mut self) -> Result<()> {
        if let Some(Window { own: Some(own), .. }) = &self.outputs.window {
            // A window that is hidden or still empty has no vertical blank to pace it.
            let is_paced = !self.controls.is_window_hidden() && (self.shown > 0 || self.ticks == 0);
            for event in window::pump(Some(own), Duration::from_millis(if is_paced { 0 } else { 16 })) {
                self.handle(event);
            }
        }
        let is_own_bridge = self.check_bridge().is_ok();
        let Some(browser) = self.outputs.browser.as_mut().filter(|_| is_own_bridge) else { return Ok(()) };
        browser.catch_up(&mut self.gpu, &self.screen)?;
        let (size, events) = browser.hub.take_input();
        // Beside a window, a page shows that window's picture.
        if let Some(size) = size.filter(|_| self.outputs.window.is_none()) {
            if size.pixels != self.controls.size {
                self.handle(Event::Resized(size.pixels.0, size.pixels.1));
            }
            if size.scale != self.controls.scale {
                self.handle(Event::Scale(size.scale));
            }
        }
        events.into_iter().for_each(|event| self.handle(event));
        Ok(())
    }

    /// Closes the window, says goodbye to the browsers and completes the files. Later frames are not shown.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.controls.closed = true;
        // A signal that comes now waits until the picture has been saved.
        let _ending = self.ending.take().inspect(Ending::start_saving);
        let is_own_bridge = self.check_bridge().is_ok();
        let mut outputs = std::mem::take(&mut self.outputs);
        let Outputs { window, files, browser, .. } = &mut outputs;
        if let Some(Window { presenter, own }) = window.take() {
            presenter.close(is_own_bridge.then_some(&mut self.gpu));
            if let Some(own) = own {
                drop(own);
                window::pump(None, Duration::ZERO);
            }
        }
        let written = files.take().map_or(Ok(()), |files| files.finish(|_| self.read_apart()));
        let browser = browser.as_mut().filter(|_| is_own_bridge);
        written.and(browser.map_or(Ok(()), |browser| browser.offer(&mut self.gpu, &self.screen)))
    }

    /// Ends a frame: draws a checked subject and the overlay, and sends the result on.
    pub(crate) fn draw(&mut self, subject: &Subject<'_>, style: &Style) -> Result<()> {
        self.check_bridge()?;
        self.note_route();
        self.shown += 1;
        let is_presented = self.outputs.window.is_some() && !self.controls.is_window_hidden();
        if !is_presented && self.outputs.files.is_none() && self.outputs.browser.is_none() {
            return self.gpu.collect();
        }
        let slot = self.drawn as usize % 2;
        self.gpu.wait_for(self.in_flight[slot])?;
        self.fit_screen()?;
        // SAFETY: the last frame in this slot has just been waited for.
        unsafe {
            let readings = self.draw_scene(slot, subject, style)?;
            self.probe = readings.probe;
            self.draw_overlay(slot, &readings, style)?;
        }
        self.drawn += 1;
        if std::mem::take(&mut self.controls.screenshot) {
            self.screenshot();
        }
        if let Some(browser) = &mut self.outputs.browser {
            browser.add_frame(&mut self.gpu, &self.screen)?;
        }
        self.add_to_files(subject, style)?;
        match (&mut self.outputs.window, &mut self.pacer) {
            (Some(window), _) if is_presented => window.presenter.present(&mut self.gpu, &self.screen)?,
            (None, Some(pacer)) => pacer.wait(),
            _ => {}
        }
        Ok(())
    }

    fn add_to_files(&mut self, subject: &Subject<'_>, style: &Style) -> Result<()> {
        // A live screen changes its size, and has labels that a file should not.
        if self.outputs.is_live() && self.outputs.files.as_ref().is_some_and(|files| files.still_path().is_some()) {
            self.draw_apart(subject, style, self.options.size)?;
        }
        let Some(mut files) = self.outputs.files.take() else { return Ok(()) };
        let added = files.add_frame(|size| match self.outputs.is_live() {
            true => self.snapshot(subject, style, size),
            false => Picture::read(&mut self.gpu, &self.screen),
        });
        self.outputs.files = Some(files);
        added
    }

    /// Finds the route to show: that of this frame's kernels or, with none, the last frame's while paused.
    fn note_route(&mut self) {
        let before_pause = self.route.filter(|_| self.controls.paused);
        let usual = self.gpu.report().ok().map(|report| report.route);
        self.route = self.gpu.take_slowest_route().or(before_pause).or(usual);
    }

    /// Makes the screen's image again if the window has a new size.
    fn fit_screen(&mut self) -> Result<()> {
        let wanted = ImageDesc::rgba8(self.controls.size.0, self.controls.size.1);
        if *self.screen.desc() != wanted {
            let screen = self.gpu.image(wanted)?;
            self.wait_for_gpu()?;
            // SAFETY: the GPU is idle, and the screen's drop is deferred.
            unsafe { self.overlay.resize(&screen) }?;
            self.screen = screen;
        }
        Ok(())
    }

    /// Submits the subject, and gives what the shaders found: in this frame if it goes to a file, and otherwise in the
    /// one two frames ago, which needs no wait.
    ///
    /// # Safety
    /// The GPU has finished the last frame in this slot.
    unsafe fn draw_scene(&mut self, slot: usize, subject: &Subject<'_>, style: &Style) -> Result<Readings> {
        let is_last = Some(self.shown) == self.options.frames;
        let is_written = self
            .outputs
            .files
            .as_ref()
            .is_some_and(|files| is_last || self.outputs.is_live() || files.still_path().is_none());
        let drawing = Drawing { subject, style, controls: &self.controls, keeps_alpha: false };
        // SAFETY: the caller has waited for the slot, and the second reading follows a wait of its own.
        unsafe {
            let earlier = self.scene.readings(slot);
            self.in_flight[slot] = self.scene.draw(&mut self.gpu, slot, &self.screen, &drawing)?;
            if !is_written {
                return Ok(earlier);
            }
            self.gpu.wait_for(self.in_flight[slot])?;
            Ok(self.scene.readings(slot))
        }
    }

    /// # Safety
    /// The GPU has finished the last overlay in this slot.
    unsafe fn draw_overlay(&mut self, slot: usize, readings: &Readings, style: &Style) -> Result<()> {
        let Focus { scale, has_bar, .. } = self.scene.focus(slot);
        let range = scale.fixed().or(readings.range);
        let bar = range.and_then(|range| Some(Bar { colormap: scale.bar(range)?, range, is_log: scale.is_log }));
        let has_status = self.outputs.is_live() && self.controls.overlay;
        let panel = self.panel.lock();
        let labels = Labels {
            status: has_status.then(|| self.status(range)),
            bar: bar.filter(|_| has_bar && style.color_bar && self.controls.overlay),
            message: self.message.as_deref(),
            caption: Some(&*panel.caption).filter(|caption| !caption.is_empty() && self.controls.overlay),
            panel: has_status.then_some(&panel),
        };
        // SAFETY: the caller has waited for the slot.
        if let Some(fence) = unsafe { self.overlay.draw(&mut self.gpu, slot, &self.controls, &labels) }? {
            self.in_flight[slot] = fence;
        }
        Ok(())
    }

    fn status(&self, range: Option<[f64; 2]>) -> String {
        let mut parts = vec![format!("{:.0} fps", self.shown_rate)];
        parts.extend(self.route.map(|route| route.to_string()));
        parts.extend(self.controls.paused.then(|| "paused".into()));
        if let Some(Probe { cell, at: [x, y], values, channels }) = self.probe {
            let numbers: Vec<_> = values[..channels].iter().map(|&value| number(value, range)).collect();
            parts.extend(cell.map(|cell| format!("cell {cell}")));
            parts.push(format!("{x}, {y}: {}", numbers.join(" ")));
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
