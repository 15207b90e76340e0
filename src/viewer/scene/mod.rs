//! Drawing images, fields, points and volumes. All of it is compute shaders, which are fast on compute cards too.

pub(crate) mod overlay;
#[allow(dead_code, reason = "the demos and tests use the rest")]
pub(crate) mod pipeline;
pub(crate) mod probe;
pub(crate) mod readings;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ash::vk;
use bytemuck::{Pod, Zeroable};

use self::pipeline::{Binding, Pipeline, spirv};
use self::probe::{ArrayProbe, Colouring, MOST_TEXEL_BYTES, Numbers};
use self::readings::{DOUBLES, Found, Readings};
use super::input::controls::Controls;
use super::{Lens, Style};
use crate::colormap::palettes;
use crate::error::Result;
use crate::kernel::args::{Access, Resource};
use crate::vulkan::device::{Call, Owned};
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::queue::{DeferredDrop, barrier};
use crate::vulkan::resource::transfer::Mapped;
use crate::vulkan::{Bridge, Buffer, Image};
use crate::{Format, Numeric, ValueRange};

/// A checked thing to show.
pub(crate) enum Subject<'a> {
    Picture(&'a Image),
    Field(&'a Image),
    /// A field that holds the bits of doubles.
    Doubles(&'a Image),
    Volume(&'a Image),
    Points {
        buffer: vk::Buffer,
        count: u32,
        /// The 32-bit words from one point to the next.
        words: u32,
        /// Whether each point is four doubles.
        has_doubles: bool,
    },
}

impl<'a> Subject<'a> {
    /// What the image of an array stands for, by the format that `Style::for_array` gave it.
    pub fn of_array(image: &'a Image) -> Self {
        match image.desc().format {
            Format::R32Float => Self::Field(image),
            DOUBLES => Self::Doubles(image),
            _ => Self::Picture(image),
        }
    }

    /// The image, if it is shown flat.
    pub fn flat(&self) -> Option<&Image> {
        match self {
            Self::Picture(image) | Self::Field(image) | Self::Doubles(image) => Some(image),
            _ => None,
        }
    }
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
}

/// What a frame sends back to the host, and how to read it.
struct Readback {
    /// A [`Found`], followed by the numbers of the probed texel.
    memory: DeferredDrop<Mapped>,
    probed: Option<[i32; 2]>,
    of_doubles: bool,
    /// The array that those numbers are from, if the frame copied any.
    numbers_of: Option<Colouring>,
}

const READBACK_BYTES: usize = size_of::<Found>() + MOST_TEXEL_BYTES;

pub(crate) struct Scene {
    /// By the shader's name, each made when first needed.
    pipelines: HashMap<&'static str, DeferredDrop<Pipeline>>,
    pub sampler: DeferredDrop<Owned<vk::Sampler>>,
    palettes: Buffer<u32>,
    found: Buffer<Found>,
    /// One for each frame in flight.
    readbacks: [Readback; 2],
    light: Option<Buffer<[u32; 3]>>,
}

macro_rules! shader {
    ($name:literal) => {
        ($name, &spirv!($name)[..])
    };
}

impl Scene {
    pub fn new(gpu: &mut Bridge) -> Result<Self> {
        let (linear, clamp) = (vk::Filter::LINEAR, vk::SamplerAddressMode::CLAMP_TO_EDGE);
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(linear)
            .min_filter(linear)
            .address_mode_u(clamp)
            .address_mode_v(clamp)
            .address_mode_w(clamp);
        // SAFETY: the settings need no feature, and the sampler is retired before it is destroyed.
        let sampler = unsafe {
            Owned::new(&gpu.queue.device, gpu.host().device.create_sampler(&info, None).call("vkCreateSampler")?)
        };
        let readback = || -> Result<_> {
            let mapped = Mapped::new(&gpu.queue.device, READBACK_BYTES, None)?;
            // SAFETY: the buffer is new.
            unsafe { mapped.bytes(0, READBACK_BYTES) }.fill(0);
            let memory = DeferredDrop::new(&gpu.queue, mapped);
            Ok(Readback { memory, probed: None, of_doubles: false, numbers_of: None })
        };
        let sampler = DeferredDrop::new(&gpu.queue, sampler);
        let readbacks = [readback()?, readback()?];
        Ok(Self {
            pipelines: HashMap::new(),
            sampler,
            palettes: gpu.buffer_from(&palettes())?,
            found: gpu.buffer(1)?,
            readbacks,
            light: None,
        })
    }

    /// # Safety
    /// The GPU has finished the last frame in this slot.
    pub unsafe fn readings(&self, slot: usize) -> Readings {
        let Readback { memory, probed, of_doubles, numbers_of } = &self.readbacks[slot];
        // SAFETY: the caller has waited for the frame, so the GPU is not writing the memory.
        let (found, numbers) = unsafe { memory.bytes(0, READBACK_BYTES) }.split_at(size_of::<Found>());
        let numbers = numbers_of.zip(*probed).map(|(colouring, at)| colouring.exact(at, numbers));
        Readings { numbers, ..bytemuck::pod_read_unaligned::<Found>(found).read(*probed, *of_doubles) }
    }

    /// Submits the drawing of a subject over all of the screen, and returns the submission's number.
    ///
    /// # Safety
    /// The GPU has finished the last frame in this slot, and the subject has been checked.
    #[expect(clippy::too_many_arguments)]
    pub unsafe fn draw(
        &mut self,
        gpu: &mut Bridge,
        slot: usize,
        screen: &Image,
        subject: &Subject<'_>,
        style: &Style,
        array: Option<ArrayProbe>,
        controls: &Controls,
    ) -> Result<u64> {
        let (width, height) = (screen.desc().width, screen.desc().height);
        let tiles = |[width, height, depth]: [u32; 3]| [width.div_ceil(16), height.div_ceil(16), depth];
        let (origin, step) = controls.placement();
        let probed = controls.probed_texel();
        let of_doubles = matches!(subject, Subject::Doubles(_) | Subject::Points { has_doubles: true, .. });
        let (mut found, range) = match of_doubles {
            true => style.range.exact()?.map(Found::anchored).unwrap_or_default(),
            false => (Found::default(), style.range.fixed()?.unwrap_or([0.0, 1.0])),
        };
        let camera = match of_doubles {
            true => found.centre_on(&controls.camera, &controls.framing),
            false => controls.framing.in_world(&controls.camera),
        };
        let mut constants = Constants {
            has_doubles: of_doubles.into(),
            lens: camera.lens(width, height),
            step,
            strength: style.strength,
            origin,
            range,
            probe: probed.unwrap_or([-1; 2]),
            auto_range: (style.range == ValueRange::Auto).into(),
            palette: style.colormap as u32 * 256,
            nan: style.nan,
            radius: (style.point_size * controls.scale / 2.0).clamp(1.0, 32.0),
            ..Default::default()
        };
        let mut bindings = vec![
            Binding::Storage(screen.view()?),
            Binding::Buffer(self.found.raw()),
            Binding::Buffer(self.palettes.raw()),
            Binding::Sampler(self.sampler.raw),
        ];
        let (whole, mut uses) = (tiles([width, height, 1]), Vec::new());
        let mut passes = match *subject {
            Subject::Picture(image) | Subject::Field(image) | Subject::Doubles(image) | Subject::Volume(image) => {
                let format = image.desc().format;
                constants.count = format.channels();
                constants.mode = match subject {
                    Subject::Field(_) => 2,
                    Subject::Doubles(_) => 3,
                    _ => matches!(format.numeric(), Numeric::Srgb | Numeric::Float).into(),
                };
                bindings.push(Binding::Sampled(image.view()?));
                uses.push((Resource::Image(image.inner.clone()), Access::Read));
                let [range, draw] = match subject {
                    Subject::Volume(_) => [shader!("volume_range"), shader!("volume")],
                    _ => [shader!("picture_range"), shader!("picture")],
                };
                vec![(range, tiles(image.desc().extent(0))), (draw, whole)]
            }
            Subject::Points { buffer, count, words, .. } => {
                let pixels = width as usize * height as usize;
                let light =
                    self.light.take().filter(|light| light.len() == pixels).map_or_else(|| gpu.buffer(pixels), Ok)?;
                bindings.extend([Binding::Buffer(buffer), Binding::Buffer(self.light.insert(light).raw())]);
                (constants.mode, constants.count) = (words, count);
                let each = [count.div_ceil(256).min(256), count.div_ceil(65536), 1];
                vec![(shader!("points_range"), each), (shader!("points"), each), (shader!("points_glow"), whole)]
            }
        };
        if constants.auto_range == 0 {
            passes.remove(0);
        } else if of_doubles {
            let anchor = if subject.flat().is_some() { shader!("picture_anchor") } else { shader!("points_anchor") };
            passes.insert(0, (anchor, passes[0].1));
        }
        let (device, queue) = (&gpu.host().device, &gpu.queue);
        for &((name, code), _) in &passes {
            // SAFETY: these are the shaders' bindings, and the caller vouches that this slot's set is idle. A retired
            // pipeline is dropped only once the queue has passed it.
            unsafe {
                match self.pipelines.entry(name) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        let pipeline =
                            Pipeline::compute(device, code, &bindings).call("making the viewer's pipeline")?;
                        new.insert(DeferredDrop::new(queue, pipeline.idle_when_dropped()))
                    }
                }
                .bind(slot, &bindings);
            }
        }
        let readback = &mut self.readbacks[slot];
        readback.probed = probed;
        readback.of_doubles = of_doubles;
        readback.numbers_of = None;
        let mut copies = vec![(self.found.raw(), vk::BufferCopy::default().size(size_of::<Found>() as u64))];
        if let Some(ArrayProbe { colouring, numbers: Some(Numbers::InBuffer { buffer, offset }) }) = array {
            let size = colouring.array.pixel_bytes() as u64;
            copies.push((buffer, vk::BufferCopy { src_offset: offset, dst_offset: size_of::<Found>() as u64, size }));
            readback.numbers_of = Some(colouring);
        }
        let on_host = readback.memory.raw();
        // SAFETY: the command buffer is recording, and every pipeline has just been bound.
        queue.submit_tracked(|commands| unsafe {
            barrier::record(&queue.device, commands, BarrierPoint::BeforeCopy, &uses);
            device.cmd_update_buffer(commands, self.found.raw(), 0, bytemuck::bytes_of(&found));
            for &((name, _), [x, y, z]) in &passes {
                barrier::record(&queue.device, commands, BarrierPoint::BeforeKernels, &[]);
                let constants = bytemuck::cast_slice(bytemuck::bytes_of(&constants));
                self.pipelines[name].run(commands, constants, |device| device.cmd_dispatch(commands, x, y, z));
            }
            barrier::record(&queue.device, commands, BarrierPoint::AfterCopy, &uses);
            for &(buffer, copy) in &copies {
                device.cmd_copy_buffer(commands, buffer, on_host, &[copy]);
            }
            barrier::to_host(&queue.device, commands);
            Ok(())
        })
    }
}
