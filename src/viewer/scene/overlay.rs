//! Text and the colour bar, laid out by egui and drawn over the picture.

use ash::vk;
use egui::epaint::{ClippedPrimitive, ImageData, Primitive, Vertex};
use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, pos2, vec2};

use super::pipeline::{Binding, Pipeline, Raster, Target, spirv};
use crate::error::Result;
use crate::viewer::input::controls::Controls;
use crate::viewer::input::panel::{PADDING, Panel, Setting};
use crate::vulkan::{Bridge, DeferredDrop, Fence, HostBuffer, Image};
use crate::{Colormap, ImageDesc, Region};

/// Enough for a screen of text.
const MOST_VERTICES: usize = 90_000;
const MARGIN: f32 = 8.0;

/// The colour bar.
#[derive(Clone, Copy)]
pub(crate) struct Bar {
    pub colormap: Colormap,
    pub range: [f64; 2],
    pub is_log: bool,
}

/// What to show.
#[derive(Default)]
pub(crate) struct Labels<'a> {
    pub status: Option<String>,
    pub bar: Option<Bar>,
    pub message: Option<&'a str>,
    pub caption: Option<&'a str>,
    /// Its sliders and check boxes.
    pub panel: Option<&'a Panel>,
}

pub(crate) struct Overlay {
    pipeline: DeferredDrop<Pipeline>,
    context: egui::Context,
    atlas: Image,
    sampler: vk::Sampler,
    /// One for each frame in flight.
    vertices: [HostBuffer; 2],
}

/// A number with four significant digits, or as many more as tell the values in a range apart.
pub(crate) fn number(value: f64, range: Option<[f64; 2]>) -> String {
    let ratio = range.filter(|[low, high]| low != high).map_or(1.0, |[low, high]| low.abs() / (high - low).abs());
    let digits = (3.0 + ratio.log10().floor()).clamp(3.0, 16.0);
    match value.abs() {
        0.0 => "0".into(),
        size if size >= 0.001 && size.log10() < digits + 2.0 => {
            format!("{value:.*}", (digits - size.log10().floor()).max(0.0) as usize)
        }
        _ => format!("{value:.*e}", digits as usize),
    }
}

fn boxed_text(painter: &Painter, at: Pos2, anchor: Align2, text: String, colour: Color32) {
    let galley =
        painter.layout(text, FontId::monospace(13.0), colour, (painter.clip_rect().width() - 4.0 * MARGIN).max(50.0));
    let place = anchor.anchor_size(at, galley.size() + vec2(MARGIN, MARGIN));
    painter.rect_filled(place, 4.0, Color32::from_black_alpha(190));
    painter.galley(place.min + vec2(MARGIN, MARGIN) / 2.0, galley, colour);
}

/// As much of a text as is worth laying out.
fn start_of(text: &str, lines: usize) -> String {
    Vec::from_iter(text.lines().take(lines).map(|line| String::from_iter(line.chars().take(300)))).join("\n")
}

fn paint_panel(painter: &Painter, panel: &Panel) {
    const LETTERS_IN_A_ROW: usize = 28;
    let write = |at, anchor, text: &str, most: usize| {
        let fitting = String::from_iter(start_of(text, 1).chars().take(most));
        painter.text(at, anchor, fitting, FontId::monospace(13.0), Color32::WHITE);
    };
    for (widget, place) in panel.layout() {
        painter.rect_filled(place, 0.0, Color32::from_black_alpha(190));
        let inside = place.shrink2(vec2(PADDING, 4.0));
        match widget.setting {
            Setting::Slider { range: [low, high], value } => {
                let reading = number(value, Some([low, high]));
                write(
                    inside.left_top(),
                    Align2::LEFT_TOP,
                    &widget.label,
                    LETTERS_IN_A_ROW.saturating_sub(reading.len() + 1),
                );
                write(inside.right_top(), Align2::RIGHT_TOP, &reading, LETTERS_IN_A_ROW);
                let track = Rect::from_x_y_ranges(inside.x_range(), inside.bottom() - 9.0..=inside.bottom() - 5.0);
                // Halving first keeps the widest range from overflowing.
                let along = (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
                painter.rect_filled(track, 2.0, Color32::GRAY);
                painter.circle_filled(track.lerp_inside(vec2(along as f32, 0.5)), 6.0, Color32::WHITE);
            }
            Setting::CheckBox(is_checked) => {
                let square = Rect::from_center_size(inside.left_center() + vec2(7.0, 0.0), vec2(14.0, 14.0));
                painter.rect_filled(square, 2.0, Color32::GRAY);
                painter.rect_filled(square.shrink(3.0), 1.0, if is_checked { Color32::WHITE } else { Color32::BLACK });
                write(
                    square.right_center() + vec2(PADDING, 0.0),
                    Align2::LEFT_CENTER,
                    &widget.label,
                    LETTERS_IN_A_ROW - 3,
                );
            }
        }
    }
}

fn paint(painter: &Painter, labels: &Labels<'_>) {
    let area = painter.clip_rect().shrink(MARGIN);
    if let Some(status) = &labels.status {
        boxed_text(painter, area.left_top(), Align2::LEFT_TOP, status.clone(), Color32::WHITE);
    }
    if let Some(Bar { colormap, range: [low, high], is_log }) = labels.bar {
        let bar = Rect::from_min_max(
            pos2(area.right() - 16.0, area.center().y - area.height() / 4.0),
            pos2(area.right(), area.center().y + area.height() / 4.0),
        );
        painter.rect_filled(bar.expand(1.0), 0.0, Color32::BLACK);
        let mut mesh = egui::Mesh::default();
        for index in 0..=255 {
            let [r, g, b] = colormap.color(index);
            let y = |step: f32| bar.bottom() - bar.height() * (f32::from(index) + step) / 256.0;
            mesh.add_colored_rect(Rect::from_x_y_ranges(bar.x_range(), y(1.0)..=y(0.0)), Color32::from_rgb(r, g, b));
        }
        painter.add(mesh);
        let middle = if is_log { low.sqrt() * high.sqrt() } else { low / 2.0 + high / 2.0 };
        for (at, value) in [(bar.left_top(), high), (bar.left_center(), middle), (bar.left_bottom(), low)] {
            boxed_text(
                painter,
                at - vec2(4.0, 0.0),
                Align2::RIGHT_CENTER,
                number(value, Some([low, high])),
                Color32::WHITE,
            );
        }
    }
    if let Some(panel) = labels.panel {
        paint_panel(painter, panel);
    }
    if let Some(caption) = labels.caption {
        boxed_text(painter, area.center_bottom(), Align2::CENTER_BOTTOM, start_of(caption, 8), Color32::WHITE);
    }
    if let Some(message) = labels.message {
        boxed_text(
            painter,
            area.left_bottom(),
            Align2::LEFT_BOTTOM,
            start_of(message, 24),
            Color32::from_rgb(255, 150, 140),
        );
    }
}

impl Overlay {
    /// # Safety
    /// The screen outlives its last use, and the sampler the overlay.
    pub unsafe fn new(gpu: &mut Bridge, screen: &Image, sampler: vk::Sampler) -> Result<Self> {
        let atlas = gpu.image(ImageDesc::rgba8(1, 1))?;
        let mut vertex_buffer = || gpu.host_buffer(MOST_VERTICES * size_of::<Vertex>());
        let vertices = [vertex_buffer()?, vertex_buffer()?];
        let bindings = [Binding::Buffer(vertices[0].raw()), Binding::Sampled(atlas.view()?), Binding::Sampler(sampler)];
        let target = Target::of(screen, None)?;
        let raster = Raster::Blend(spirv!("overlay_vertices"));
        // SAFETY: these are the shaders' bindings, `draw` renews them for each frame, and the drop is deferred.
        let pipeline = unsafe {
            Pipeline::draw(&gpu.host().device, spirv!("overlay"), &bindings, target, raster)?.idle_when_dropped()
        };
        Ok(Self { pipeline: gpu.defer_drop(pipeline), context: Default::default(), atlas, sampler, vertices })
    }

    /// # Safety
    /// The GPU is idle, and the screen outlives its last use.
    pub unsafe fn resize(&mut self, screen: &Image) -> Result<()> {
        // SAFETY: the pipeline is idle with the GPU, and the caller keeps the screen.
        unsafe { self.pipeline.retarget(Target::of(screen, None)?) }
    }

    /// Lays labels out in a window of this size in logical points, and uploads any glyphs that are new.
    fn lay_out(
        &mut self,
        gpu: &mut Bridge,
        points: [f32; 2],
        scale: f32,
        labels: &Labels<'_>,
    ) -> Result<Vec<ClippedPrimitive>> {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, points.into()));
        let mut input = egui::RawInput { screen_rect, ..Default::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point = Some(scale);
        let mut output =
            self.context.run_pass(input, |context| paint(&context.layer_painter(egui::LayerId::background()), labels));
        let changes = output.textures_delta.set.remove(&egui::TextureId::default()).unwrap_or_default();
        output.textures_delta.clear();
        for change in changes {
            let ImageData::Color(image) = &change.image;
            let [width, height] = image.resolution().map(|side| side as u32);
            let [x, y] = change.pos.unwrap_or_default().map(|at| at as u32);
            if change.is_whole() {
                self.atlas = gpu.image(ImageDesc::rgba8(width, height))?;
            }
            let region = Region { level: 0, origin: [x, y, 0], extent: [width, height, 1] };
            gpu.write_region(&mut self.atlas, region, image.pixels())?;
        }
        Ok(self.context.tessellate(output.shapes, output.pixels_per_point))
    }

    /// Submits the labels over the screen, unless there is nothing to draw.
    ///
    /// # Safety
    /// The GPU has finished the last overlay in this slot.
    pub unsafe fn draw(
        &mut self,
        gpu: &mut Bridge,
        slot: usize,
        controls: &Controls,
        labels: &Labels<'_>,
    ) -> Result<Option<Fence>> {
        let points = [controls.size.0, controls.size.1].map(|pixels| pixels as f32 / controls.scale);
        let primitives = self.lay_out(gpu, points, controls.scale, labels)?;
        let meshes = primitives.iter().filter_map(|clipped| match &clipped.primitive {
            Primitive::Mesh(mesh) => Some(mesh),
            _ => None,
        });
        let corners = meshes.flat_map(|mesh| mesh.indices.iter().map(|&index| mesh.vertices[index as usize]));
        let buffer = &mut self.vertices[slot];
        // SAFETY: the caller has waited for this slot's buffer.
        let vertices: &mut [Vertex] = bytemuck::cast_slice_mut(unsafe { buffer.bytes() });
        let mut count = 0;
        for (vertex, corner) in vertices.iter_mut().zip(corners) {
            *vertex = corner;
            count += 1;
        }
        if count == 0 {
            return Ok(None);
        }
        let bindings =
            [Binding::Buffer(buffer.raw()), Binding::Sampled(self.atlas.view()?), Binding::Sampler(self.sampler)];
        // SAFETY: the caller has waited for this slot's descriptor set.
        unsafe { self.pipeline.bind(slot, &bindings) };
        let fence = gpu.submit_ordered(&[], |commands| {
            // SAFETY: the command buffer is recording, and the vertices have just been written.
            unsafe {
                self.pipeline
                    .run(commands, &points.map(f32::to_bits), |device| device.cmd_draw(commands, count, 1, 0, 0))
            };
            Ok(())
        })?;
        Ok(Some(fence))
    }
}

#[test]
fn a_number_has_the_digits_that_its_range_needs() {
    assert_eq!(
        [0.0, 0.5, -1234.56, 2e5, 3e-300].map(|value| number(value, Some([0.0, 1.0]))),
        ["0", "0.5000", "-1235", "2.000e5", "3.000e-300"]
    );
    assert_eq!(number(1e9 + 0.25, Some([1e9, 1e9 + 0.5])), "1000000000.250");
    assert_eq!(number(7.0, Some([7.0, 7.0])), "7.000");
}
