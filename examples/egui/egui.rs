//! Reaction-diffusion in an egui panel, with sliders: `cargo run --release -p cuglass-egui --example egui`.

use cuglass::wgpu::{Bridge, Buffer, Image, Kernel, Options, request_device, wgpu};
use cuglass::{ImageDesc, Source};
use eframe::{egui, egui_wgpu};

const SIDE: u32 = 512;
const REACT: &str = "#include <cuglass.cuh>
__global__ void react(float2* next, const float2* cells, cuglass::Surface image, float feed, float kill) {
    int2 p = cuglass::pixel();
    auto at = [&](int x, int y) { return cells[(p.y + y & 511) * 512 + (p.x + x & 511)]; };
    float2 c = at(0, 0), l = at(-1, 0), r = at(1, 0), u = at(0, -1), d = at(0, 1);
    float rate = c.x * c.y * c.y, v = c.y + 0.1f * (l.y + r.y + u.y + d.y - 4 * c.y) + rate - (feed + kill) * c.y;
    next[p.y * 512 + p.x] = make_float2(c.x + 0.2f * (l.x + r.x + u.x + d.x - 4 * c.x) - rate + feed * (1 - c.x), v);
    image.store(p, make_float4(3 * v, 8 * v * v, 0.25f - v / 2, 1));
}";

struct App {
    gpu: Bridge,
    react: Kernel,
    cells: [Buffer<[f32; 2]>; 2],
    image: Image,
    texture: egui::TextureId,
    feed: f32,
    kill: f32,
}

impl App {
    fn new(state: &egui_wgpu::RenderState) -> cuglass::Result<Self> {
        let stream = cuglass::wgpu::cuda_device(&state.device)?.new_stream()?;
        let options = Options { allow_staged: true, ..Default::default() };
        let mut gpu = Bridge::attach_with(&state.device, &state.queue, stream, options)?;
        let react = gpu.compile(&Source::new("react.cu", REACT))?.kernel("react")?;
        let seed = |i: u32| if (i % SIDE / 8 * 7 + i / SIDE / 8).pow(2) % 83 == 1 { [0.5, 0.25] } else { [1.0, 0.0] };
        let seeds = Vec::from_iter((0..SIDE * SIDE).map(seed));
        let cells = [gpu.buffer_from(&seeds)?, gpu.buffer_from(&seeds)?];
        let (image, texture) = gpu.image(ImageDesc::rgba8(SIDE, SIDE), wgpu::TextureUsages::TEXTURE_BINDING)?;
        let view = texture.create_view(&Default::default());
        let texture = state.renderer.write().register_native_texture(&state.device, &view, wgpu::FilterMode::Linear);
        Ok(Self { gpu, react, cells, image, texture, feed: 0.037, kill: 0.06 })
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let Self { gpu, react, cells: [cells, next], image, texture, feed, kill } = self;
        let stepped = gpu.launch(|pass| {
            (0..16).try_for_each(|_| {
                std::mem::swap(cells, next);
                // SAFETY: these are the kernel's arguments, with a cell for each texel.
                unsafe { pass.run(react, image.grid(), (cells.overwrite(), &*next, image.overwrite(), *feed, *kill)) }
            })
        });
        egui::CentralPanel::default().show(ui, |ui| {
            ui.add(egui::Slider::new(feed, 0.01..=0.08).text("feed"));
            ui.add(egui::Slider::new(kill, 0.04..=0.07).text("kill"));
            ui.label(stepped.map_or_else(|error| error.to_string(), |report| format!("route: {}", report.route)));
            ui.image((*texture, egui::Vec2::splat(ui.available_size().min_elem())));
        });
        ui.request_repaint();
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let backends = wgpu::Backends::VULKAN;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let wanted =
        wgpu::RequestAdapterOptions { power_preference: wgpu::PowerPreference::HighPerformance, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&wanted))?;
    let (device, queue) = request_device(&adapter, &Default::default())?;
    let mut options = eframe::NativeOptions::default();
    options.wgpu_options.wgpu_setup = egui_wgpu::WgpuSetupExisting { instance, adapter, device, queue }.into();
    let start = |creation: &eframe::CreationContext<'_>| {
        Ok(Box::new(App::new(creation.wgpu_render_state.as_ref().ok_or("eframe is not on wgpu")?)?) as _)
    };
    Ok(eframe::run_native("cuglass in egui", options, Box::new(start))?)
}
