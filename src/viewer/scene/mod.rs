//! Drawing images, fields, points and volumes. All of it is compute shaders, which are fast on compute cards too.

pub(crate) mod overlay;
pub mod pipeline;
mod readback;
mod scale;
mod steps;
mod subject;
mod view;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use ash::vk::{self, AccessFlags, PipelineStageFlags};

use self::pipeline::{Binding, Pipeline, Sampler, wait_for_writes};
pub(crate) use self::readback::{Focus, Probe, Readings};
use self::readback::{Found, Readback};
pub(crate) use self::scale::Scale;
use self::steps::{Inputs, MOST_GROUPS, Step, Steps};
pub(crate) use self::subject::Subject;
use self::view::{Variant, View};
use super::arrays::{Content, Limits, Numbers};
use super::input::controls::Controls;
use super::{Style, reuse};
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Buffer, DeferredDrop, Fence, Image};
use crate::{Colormap, Format, ImageDesc};

/// What to draw, and how.
pub(crate) struct Drawing<'a> {
    pub subject: &'a Subject<'a>,
    pub style: &'a Style,
    /// They have the size of the screen.
    pub controls: &'a Controls,
    /// Whether a picture's alpha is stored, in place of a chequerboard behind it.
    pub keeps_alpha: bool,
}

pub(crate) struct Scene {
    /// By the shader's name, each made when first needed.
    pipelines: HashMap<(&'static str, Variant), DeferredDrop<Pipeline>>,
    pub sampler: DeferredDrop<Sampler>,
    pub limits: Limits,
    view: Buffer<View>,
    /// A [`Found`], followed by the keys of each workgroup that searches for a range.
    found: Buffer<u8>,
    palettes: Buffer<u32>,
    /// One for each frame in flight.
    readbacks: [Readback; 2],
    /// The light that points have added to each pixel.
    light: Option<Buffer<[u32; 4]>>,
    /// What an array that is a volume fills.
    voxels: Option<Image>,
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
            limits: Limits::of(gpu),
            view: gpu.buffer(1)?,
            found: gpu.buffer(size_of::<Found>() + MOST_GROUPS as usize * size_of::<[u64; 2]>())?,
            readbacks: [Readback::new(gpu)?, Readback::new(gpu)?],
            light: None,
            voxels: None,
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

    /// What the frame that was last submitted in this slot reads back.
    pub fn focus(&self, slot: usize) -> Focus {
        self.readbacks[slot].focus
    }

    /// Makes the memory that a subject's shaders work in, and frees that of other kinds of subject.
    fn make_room(&mut self, gpu: &mut Bridge, subject: &Subject<'_>, screen: &Image) -> Result<()> {
        let light = self.light.take();
        let mut voxels = self.voxels.take();
        match *subject {
            Subject::Numbers { content: Content::Points { .. }, .. } => {
                let pixels = screen.desc().width as usize * screen.desc().height as usize;
                let most = self.limits.part_bytes / size_of::<[u32; 4]>();
                ensure!(pixels <= most, InvalidSize, "points cannot be drawn in a picture of {pixels} pixels";
                    "keep it within {most}");
                self.light = Some(light.filter(|light| light.len() >= pixels).map_or_else(|| gpu.buffer(pixels), Ok)?);
            }
            Subject::Numbers {
                content: &Content::Volume(Numbers { shape: [depth, height, width, _], .. }), ..
            } => {
                let desc = ImageDesc::volume(Format::R16Float, width, height, depth);
                self.voxels = Some(reuse(&mut voxels, gpu, desc)?);
            }
            _ => {}
        }
        Ok(())
    }

    /// The resources of a shader, in the order of their bindings.
    fn bindings(&self, inputs: Inputs, subject: &Subject<'_>, screen: &Image) -> Result<Vec<Binding>> {
        let mut bindings = vec![Binding::Storage(screen.view()?), Binding::Uniform(self.view.raw())];
        bindings.extend([self.found.raw(), self.palettes.raw()].map(Binding::Buffer));
        let image = subject.image().or(self.voxels.as_ref()).map(Image::view).transpose()?;
        match (inputs, subject) {
            (Inputs::None, _) => {}
            (Inputs::Image, _) => bindings.extend(image.map(Binding::Sampled)),
            (Inputs::Voxels, _) => {
                bindings.extend(image.map(Binding::Sampled));
                bindings.push(Binding::Sampler(self.sampler.raw()));
            }
            (_, &Subject::Numbers { buffer, bytes, .. }) => {
                // A binding past the end of the buffer is never read, but must be valid.
                let part_bytes = self.limits.part_bytes;
                let starts = (0..bytes).step_by(part_bytes).cycle().take(Limits::PARTS);
                let part = |start: usize| start as u64..bytes.min(start + part_bytes) as u64;
                bindings.extend(starts.map(part).map(|part| Binding::BufferPart(buffer, [part.start, part.end])));
            }
            _ => unreachable!("only the shaders of numbers bind a buffer"),
        }
        match inputs {
            Inputs::BufferAndLight => bindings.extend(self.light.as_ref().map(|light| Binding::Buffer(light.raw()))),
            Inputs::BufferAndVoxels => bindings.extend(image.map(Binding::Storage)),
            _ => {}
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
        let Steps { steps, focus, .. } = Steps::new(drawing, self.limits.part_bytes)?;
        self.make_room(gpu, drawing.subject, screen)?;
        let mut bound = HashSet::new();
        for step in &steps {
            let &Step::Dispatch(shader, variant, _) = step else { continue };
            if !bound.insert((shader.name, variant)) {
                continue;
            }
            let bindings = self.bindings(shader.inputs, drawing.subject, screen)?;
            let pipeline = match self.pipelines.entry((shader.name, variant)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let constants = bytemuck::cast_slice(bytemuck::bytes_of(&variant));
                    // SAFETY: these are the shader's bindings and constants, and the pipeline's drop is deferred.
                    let pipeline = unsafe {
                        Pipeline::specialized(&gpu.host().device, shader.code, constants, &bindings)?
                            .idle_when_dropped()
                    };
                    new.insert(gpu.defer_drop(pipeline))
                }
            };
            // SAFETY: the caller has waited for this slot's descriptor set.
            unsafe { pipeline.bind(slot, &bindings) };
        }
        self.readbacks[slot].focus = focus;
        gpu.submit_ordered(drawing.subject.image().as_slice(), |commands| {
            // SAFETY: the command buffer is recording, and every pipeline has just been bound.
            unsafe {
                steps.iter().for_each(|step| self.record(commands, slot, step));
                // The screen is copied next, unless the overlay is drawn on it.
                let device = self.sampler.device();
                wait_for_writes(device, commands, PipelineStageFlags::TRANSFER, AccessFlags::TRANSFER_READ);
            }
            Ok(())
        })
    }

    /// # Safety
    /// The command buffer is recording, and the step's pipeline has been made and bound.
    unsafe fn record(&self, commands: vk::CommandBuffer, slot: usize, step: &Step) {
        let device = self.sampler.device();
        // SAFETY: the caller vouches for the command buffer and the pipeline, and the view has its buffer's size.
        unsafe {
            match *step {
                Step::Set(ref view) => {
                    wait_for_writes(device, commands, PipelineStageFlags::TRANSFER, AccessFlags::TRANSFER_WRITE);
                    device.cmd_update_buffer(commands, self.view.raw(), 0, bytemuck::bytes_of(&**view));
                }
                Step::Dispatch(shader, variant, [x, y, z]) => {
                    let access = AccessFlags::UNIFORM_READ | AccessFlags::SHADER_READ | AccessFlags::SHADER_WRITE;
                    wait_for_writes(device, commands, PipelineStageFlags::COMPUTE_SHADER, access);
                    let pipeline = &self.pipelines[&(shader.name, variant)];
                    pipeline.run(commands, &[], |device| device.cmd_dispatch(commands, x, y, z));
                }
                Step::ReadBack => self.readbacks[slot].record(device, commands, self.found.raw()),
            }
        }
    }
}
