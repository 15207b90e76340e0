//! Text and the colour bar, laid out by egui and drawn over the picture.

use ash::vk;
use egui::epaint::{ImageData, Primitive, Vertex};
use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, pos2, vec2};

use super::pipeline::{Binding, Pipeline, Raster, Target, spirv};
use crate::error::Result;
use crate::vulkan::device::Call;
use crate::vulkan::queue::DeferredDrop;
use crate::vulkan::resource::transfer::Mapped;
use crate::vulkan::{Bridge, Image};
use crate::{Colormap, ImageDesc, Region};

/// Enough for a screen of text.
const MOST_VERTICES: usize = 90_000;
const MARGIN: f32 = 8.0;

/// What to show.
#[derive(Default)]
pub(crate) struct Labels<'a> {
    pub status: Option<String>,
    pub bar: Option<(Colormap, [f64; 2])>,
    pub message: Option<&'a str>,
}

pub(crate) struct Overlay {
    pipeline: DeferredDrop<Pipeline>,
    context: egui::Context,
    atlas: Image,
    /// One for each frame in flight.
    vertices: [DeferredDrop<Mapped>; 2],
    count: u32,
    points: [f32; 2],
}

pub(crate) fn as_target(image: &Image) -> Result<Target> {
    let ImageDesc { format, width, height, .. } = *image.desc();
    Ok(Target { view: image.view()?, format: format.to_vulkan(), width, height, depth: None })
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

fn paint(painter: &Painter, labels: &Labels<'_>) {
    let area = painter.clip_rect().shrink(MARGIN);
    if let Some(status) = &labels.status {
        boxed_text(painter, area.left_top(), Align2::LEFT_TOP, status.clone(), Color32::WHITE);
    }
    if let Some((colormap, [low, high])) = labels.bar {
        let bar = Rect::from_min_max(
            pos2(area.right() - 16.0, area.center().y - area.height() / 4.0),
            pos2(area.right(), area.center().y + area.height() / 4.0),
        );
        painter.rect_filled(bar.expand(1.0), 0.0, Color32::BLACK);
        let mut mesh = egui::Mesh::default();
        for index in 0..=255 {
            let ([r, g, b], y) =
                (colormap.color(index), |step: f32| bar.bottom() - bar.height() * (f32::from(index) + step) / 256.0);
            mesh.add_colored_rect(Rect::from_x_y_ranges(bar.x_range(), y(1.0)..=y(0.0)), Color32::from_rgb(r, g, b));
        }
        painter.add(mesh);
        for (at, value) in
            [(bar.left_top(), high), (bar.left_center(), low / 2.0 + high / 2.0), (bar.left_bottom(), low)]
        {
            boxed_text(
                painter,
                at - vec2(4.0, 0.0),
                Align2::RIGHT_CENTER,
                number(value, Some([low, high])),
                Color32::WHITE,
            );
        }
    }
    if let Some(message) = labels.message {
        let start: Vec<_> = message.lines().take(24).map(|line| line.chars().take(300).collect::<String>()).collect();
        boxed_text(
            painter,
            area.left_bottom(),
            Align2::LEFT_BOTTOM,
            start.join("\n"),
            Color32::from_rgb(255, 150, 140),
        );
    }
}

impl Overlay {
    /// # Safety
    /// The screen outlives its last use, and the sampler the overlay.
    pub unsafe fn new(gpu: &mut Bridge, screen: &Image, sampler: vk::Sampler) -> Result<Self> {
        let atlas = gpu.image(ImageDesc::rgba8(1, 1))?;
        let mapped = || {
            Mapped::new(&gpu.queue.device, MOST_VERTICES * size_of::<Vertex>(), None)
                .map(|made| DeferredDrop::new(&gpu.queue, made))
        };
        let vertices = [mapped()?, mapped()?];
        let bindings = [Binding::Buffer(vertices[0].raw()), Binding::Sampled(atlas.view()?), Binding::Sampler(sampler)];
        // SAFETY: these are the shaders' bindings, and `prepare` renews them for each frame. A retired pipeline is
        // dropped only once the queue has passed it.
        let pipeline = unsafe {
            Pipeline::draw(
                &gpu.host().device,
                spirv!("overlay"),
                &bindings,
                as_target(screen)?,
                Raster::Blend(spirv!("overlay_vertices")),
            )
            .map(|pipeline| pipeline.idle_when_dropped())
        };
        Ok(Self {
            pipeline: DeferredDrop::new(&gpu.queue, pipeline.call("making the overlay's pipeline")?),
            context: Default::default(),
            atlas,
            vertices,
            count: 0,
            points: [1.0; 2],
        })
    }

    /// # Safety
    /// The GPU is idle, and the screen outlives its last use.
    pub unsafe fn resize(&mut self, screen: &Image) -> Result<()> {
        // SAFETY: promised by the caller.
        unsafe { self.pipeline.retarget(as_target(screen)?) }.call("vkCreateFramebuffer")
    }

    /// Lays out a frame.
    ///
    /// # Safety
    /// The GPU has finished the last frame in this slot, and the sampler is alive.
    pub unsafe fn prepare(
        &mut self,
        gpu: &mut Bridge,
        slot: usize,
        size: (u32, u32),
        scale: f32,
        labels: &Labels<'_>,
        sampler: vk::Sampler,
    ) -> Result<()> {
        self.points = [size.0 as f32 / scale, size.1 as f32 / scale];
        let mut input = egui::RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, self.points.into())),
            ..Default::default()
        };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point = Some(scale);
        let mut output =
            self.context.run_pass(input, |context| paint(&context.layer_painter(egui::LayerId::background()), labels));
        let changes = output.textures_delta.set.remove(&egui::TextureId::default()).unwrap_or_default();
        output.textures_delta.clear();
        for change in changes {
            let ImageData::Color(image) = &change.image;
            let ([width, height], [x, y]) =
                (image.resolution().map(|side| side as u32), change.pos.unwrap_or_default().map(|at| at as u32));
            if change.is_whole() {
                self.atlas = gpu.image(ImageDesc::rgba8(width, height))?;
            }
            gpu.write_region(
                &mut self.atlas,
                Region { level: 0, origin: [x, y, 0], extent: [width, height, 1] },
                image.pixels(),
            )?;
        }

        let meshes = self.context.tessellate(output.shapes, output.pixels_per_point);
        let meshes = meshes
            .iter()
            .filter_map(|clipped| if let Primitive::Mesh(mesh) = &clipped.primitive { Some(mesh) } else { None });
        let corners = meshes.flat_map(|mesh| mesh.indices.iter().map(|&index| mesh.vertices[index as usize]));
        // SAFETY: the caller vouches that this slot's buffer and descriptors are idle.
        let room: &mut [Vertex] = unsafe {
            self.pipeline.bind(
                slot,
                &[
                    Binding::Buffer(self.vertices[slot].raw()),
                    Binding::Sampled(self.atlas.view()?),
                    Binding::Sampler(sampler),
                ],
            );
            bytemuck::cast_slice_mut(self.vertices[slot].bytes(0, MOST_VERTICES * size_of::<Vertex>()))
        };
        self.count = room.iter_mut().zip(corners).map(|(place, corner)| *place = corner).count() as u32;
        Ok(())
    }

    /// # Safety
    /// The command buffer is recording, and `prepare` has been called for this frame.
    pub unsafe fn record(&self, commands: vk::CommandBuffer) {
        if self.count > 0 {
            // SAFETY: promised by the caller.
            unsafe {
                self.pipeline.run(commands, &self.points.map(f32::to_bits), |device| {
                    device.cmd_draw(commands, self.count, 1, 0, 0)
                })
            }
        }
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
