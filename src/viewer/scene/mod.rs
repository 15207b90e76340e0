//! Drawing images, fields, points and volumes. All of it is compute shaders, which are fast on compute cards too.

pub(crate) mod overlay;
pub mod pipeline;
pub(crate) mod probe;
mod readback;
pub(crate) mod readings;
mod subject;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ash::vk;
use bytemuck::{Pod, Zeroable};

use self::pipeline::{Binding, Pipeline, Sampler, spirv, wait_for_writes};
use self::probe::ArrayProbe;
use self::readback::Readback;
use self::readings::{Found, Readings};
pub(crate) use self::subject::Subject;
use super::input::controls::Controls;
use super::{Lens, PointBlend, Style};
use crate::error::Result;
use crate::vulkan::{Bridge, Buffer, DeferredDrop, Fence, Image};
use crate::{Colormap, Numeric, ValueRange};

/// What to draw, and how.
pub(crate) struct Drawing<'a> {
    pub subject: &'a Subject<'a>,
    pub style: &'a Style,
    /// Present if the subject is the picture of an array's colours.
    pub array: Option<ArrayProbe>,
    pub controls: &'a Controls,
}

/// `Constants` in shaders/common/view.wgsl.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Constants {
    lens: Lens,
    step: f32,
    strength: f32,
    origin: [f32; 2],
    range: [f32; 2],
    probe: [i32; 2],
    auto_range: u32,
    palette: u32,
    nan: [u8; 4],
    mode: u32,
    count: u32,
    radius: f32,
    has_doubles: u32,
    blend: u32,
}

impl Constants {
    /// The shaders' settings for a drawing, and what they are to start from in finding its range.
    fn of(drawing: &Drawing<'_>, screen: &Image) -> Result<(Self, Found)> {
        let Drawing { subject, style, controls, .. } = *drawing;
        let (mut found, range) = match subject.has_doubles() {
            true => style.range.exact()?.map(Found::anchored).unwrap_or_default(),
            false => (Found::default(), style.range.fixed()?.unwrap_or([0.0, 1.0])),
        };
        let camera = match subject.has_doubles() {
            true => found.centre_on(&controls.camera, &controls.framing),
            false => controls.framing.in_world(&controls.camera),
        };
        found.reach = controls.framing.reach(&controls.camera).map_or(0.0, |reach| reach * camera.distance);
        let (mode, count) = match *subject {
            Subject::Picture(image) | Subject::Volume(image) => {
                let format = image.desc().format;
                (matches!(format.numeric(), Numeric::Srgb | Numeric::Float).into(), format.channels())
            }
            Subject::Field(image) => (2, image.desc().format.channels()),
            Subject::Doubles(image) => (3, image.desc().format.channels()),
            Subject::Points { count, words, .. } => (words, count),
        };
        let (origin, step) = controls.placement();
        let constants = Self {
            lens: camera.lens(screen.desc().width, screen.desc().height),
            step,
            strength: style.strength,
            origin,
            range,
            probe: controls.probed_texel().unwrap_or([-1; 2]),
            auto_range: (style.range == ValueRange::Auto).into(),
            palette: style.colormap as u32 * 256,
            nan: style.nan,
            mode,
            count,
            radius: (style.point_size * controls.scale / 2.0).clamp(1.0, 32.0),
            has_doubles: subject.has_doubles().into(),
            blend: style.point_blend as u32,
        };
        Ok((constants, found))
    }
}

/// One run of a compute shader.
struct Dispatch {
    name: &'static str,
    code: &'static [u8],
    groups: [u32; 3],
}

macro_rules! dispatch {
    ($name:literal, $groups:expr) => {
        Dispatch { name: $name, code: spirv!($name), groups: $groups }
    };
}

/// The shaders that draw a subject, in order.
fn dispatches(subject: &Subject<'_>, style: &Style, screen: &Image) -> Vec<Dispatch> {
    let finds_range = style.range == ValueRange::Auto;
    let tiles = |image: &Image| {
        let [width, height, depth] = image.desc().extent(0);
        [width.div_ceil(16), height.div_ceil(16), depth]
    };
    let (anchor, range, draw) = match *subject {
        Subject::Volume(volume) => {
            (None, dispatch!("volume_range", tiles(volume)), vec![dispatch!("volume", tiles(screen))])
        }
        Subject::Picture(image) | Subject::Field(image) | Subject::Doubles(image) => (
            Some(dispatch!("picture_anchor", tiles(image))),
            dispatch!("picture_range", tiles(image)),
            vec![dispatch!("picture", tiles(screen))],
        ),
        Subject::Points { count, .. } => {
            let each_point = [count.div_ceil(256).min(256), count.div_ceil(65536), 1];
            let depth = (style.point_blend == PointBlend::Opaque).then_some(dispatch!("points_depth", each_point));
            (
                Some(dispatch!("points_anchor", each_point)),
                dispatch!("points_range", each_point),
                depth
                    .into_iter()
                    .chain([dispatch!("points", each_point), dispatch!("points_resolve", tiles(screen))])
                    .collect(),
            )
        }
    };
    let anchor = anchor.filter(|_| finds_range && subject.has_doubles());
    anchor.into_iter().chain(finds_range.then_some(range)).chain(draw).collect()
}

pub(crate) struct Scene {
    /// By the shader's name, each made when first needed.
    pipelines: HashMap<&'static str, DeferredDrop<Pipeline>>,
    pub sampler: DeferredDrop<Sampler>,
    palettes: Buffer<u32>,
    found: Buffer<Found>,
    /// One for each frame in flight.
    readbacks: [Readback; 2],
    /// The light that points have added to each pixel.
    light: Option<Buffer<[u32; 4]>>,
}

impl Scene {
    pub fn new(gpu: &mut Bridge) -> Result<Self> {
        let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::LINEAR)
            .min_filter(vk::Filter::LINEAR)
            .address_mode_u(clamp)
            .address_mode_v(clamp)
            .address_mode_w(clamp);
        // SAFETY: the settings need no feature, and the sampler's drop is deferred.
        let sampler = gpu.defer_drop(unsafe { Sampler::new(&gpu.host().device, &info) }?);
        Ok(Self {
            pipelines: HashMap::new(),
            sampler,
            palettes: gpu.buffer_from(&Colormap::table())?,
            found: gpu.buffer(1)?,
            readbacks: [Readback::new(gpu)?, Readback::new(gpu)?],
            light: None,
        })
    }

    /// What the shaders found in the last frame in this slot.
    ///
    /// # Safety
    /// The GPU has finished that frame.
    pub unsafe fn readings(&mut self, slot: usize) -> Readings {
        // SAFETY: the caller has waited for the frame.
        unsafe { self.readbacks[slot].read() }
    }

    /// The resources of every shader for a subject, in the order of their bindings.
    fn bindings(&mut self, gpu: &mut Bridge, subject: &Subject<'_>, screen: &Image) -> Result<Vec<Binding>> {
        let mut bindings = vec![
            Binding::Storage(screen.view()?),
            Binding::Buffer(self.found.raw()),
            Binding::Buffer(self.palettes.raw()),
            Binding::Sampler(self.sampler.raw()),
        ];
        if let Some(image) = subject.image() {
            bindings.push(Binding::Sampled(image.view()?));
        }
        if let Subject::Points { buffer, .. } = *subject {
            let pixels = screen.desc().width as usize * screen.desc().height as usize;
            let kept = self.light.take().filter(|light| light.len() == pixels);
            let light = self.light.insert(kept.map_or_else(|| gpu.buffer(pixels), Ok)?);
            bindings.extend([Binding::Buffer(buffer), Binding::Buffer(light.raw())]);
        }
        Ok(bindings)
    }

    /// Submits the drawing of a subject over all of the screen.
    ///
    /// # Safety
    /// The GPU has finished the last frame in this slot, and the subject has been checked.
    pub unsafe fn draw(
        &mut self,
        gpu: &mut Bridge,
        slot: usize,
        screen: &Image,
        drawing: &Drawing<'_>,
    ) -> Result<Fence> {
        let (constants, found) = Constants::of(drawing, screen)?;
        let bindings = self.bindings(gpu, drawing.subject, screen)?;
        let dispatches = dispatches(drawing.subject, drawing.style, screen);
        for dispatch in &dispatches {
            let pipeline = match self.pipelines.entry(dispatch.name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    // SAFETY: these are the shader's bindings, and the pipeline's drop is deferred.
                    let pipeline =
                        unsafe { Pipeline::compute(&gpu.host().device, dispatch.code, &bindings)?.idle_when_dropped() };
                    new.insert(gpu.defer_drop(pipeline))
                }
            };
            // SAFETY: the caller has waited for this slot's descriptor set.
            unsafe { pipeline.bind(slot, &bindings) };
        }
        let constants = bytemuck::cast_slice(bytemuck::bytes_of(&constants));
        let device = self.sampler.device();
        // SAFETY: the command buffer is recording, and every pipeline has just been bound.
        gpu.submit_ordered(drawing.subject.image().as_slice(), |commands| unsafe {
            device.cmd_update_buffer(commands, self.found.raw(), 0, bytemuck::bytes_of(&found));
            for &Dispatch { name, groups: [x, y, z], .. } in &dispatches {
                let access = vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE;
                wait_for_writes(device, commands, vk::PipelineStageFlags::COMPUTE_SHADER, access);
                self.pipelines[name].run(commands, constants, |device| device.cmd_dispatch(commands, x, y, z));
            }
            self.readbacks[slot].record(device, commands, self.found.raw(), drawing);
            Ok(())
        })
    }
}
