//! Running the kernels that turn an array into an image.

use bytemuck::Pod;

use super::{ArrayDesc, ConvertParams, FOUND_WORDS, Job, Mapping};
use crate::bridge::Graphics;
use crate::error::Result;
use crate::kernel::args::Access;
use crate::vulkan::resource::copy::{Accessed, DeviceMemory, Located};
use crate::vulkan::{Bridge, Buffer, Image, Module, Pass};
use crate::{LaunchConfig, Report, Route, colormap, convert};

/// The kernels and tables of [`Bridge::convert`], for conversions inside a pass of your own.
pub struct Converter {
    pub(crate) module: Module,
    palettes: Buffer<u32>,
    found: Buffer<u32>,
}

impl Converter {
    /// Loads the kernels, on the bridge's usual route.
    pub fn new(gpu: &mut Bridge) -> Result<Self> {
        Self::on(gpu, None)
    }

    fn on(gpu: &mut Bridge, route: Option<Route>) -> Result<Self> {
        let module = gpu.own_module(convert::PTX, "the conversion", route)?;
        Ok(Self { module, palettes: gpu.buffer_from(&colormap::palettes())?, found: gpu.buffer(FOUND_WORDS)? })
    }

    /// Adds a conversion to a pass, as [`Bridge::convert`] describes it.
    pub fn add<T: Pod>(
        &mut self,
        pass: &mut Pass<'_>,
        from: &Buffer<T>,
        array: &ArrayDesc,
        image: &mut Image,
        mapping: &Mapping,
    ) -> Result<()> {
        self.add_located(pass, &Located::Shared(&from.inner), array, image, mapping)
    }

    /// Waits for the work on the queue, and returns the least and greatest finite value that the last
    /// conversion with [`ValueRange::Auto`](crate::ValueRange::Auto) found, if it found any. Doubles are rounded.
    pub fn found_range(&self, gpu: &mut Bridge) -> Result<Option<[f32; 2]>> {
        Ok(convert::decode_range(&gpu.read_buffer(&self.found)?))
    }

    /// Memory that only CUDA knows needs a converter that is on the stream.
    fn add_located(
        &mut self,
        pass: &mut Pass<'_>,
        from: &Located<'_>,
        array: &ArrayDesc,
        image: &mut Image,
        mapping: &Mapping,
    ) -> Result<()> {
        let (address, bytes) = match from {
            Located::Shared(buffer) => (0, buffer.size as usize),
            Located::Cuda(address, bytes, _) => (*address, *bytes),
        };
        let Job { params, grid, find_range, convert } = Job::new(array, address, bytes, image.desc(), mapping)?;
        let (convert, from) = (self.module.kernel(&convert)?, || Accessed(from, Access::Read));
        let each_word =
            LaunchConfig { grid_dim: (1, 1, 1), block_dim: (FOUND_WORDS as u32, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the arguments in kernels/convert.cu, and `Job::new` has checked that every
        // element lies within the memory.
        unsafe {
            if let Some(find_range) = find_range {
                pass.run(&self.module.kernel("forget_range")?, each_word, (self.found.overwrite(),))?;
                pass.run(&self.module.kernel(&find_range)?, grid, (from(), params, &mut self.found))?;
            }
            match image.desc().levels {
                1 => pass.run(&convert, grid, (from(), params, &self.found, &self.palettes, image.overwrite())),
                _ => pass.run(&convert, grid, (from(), params, &self.found, &self.palettes, image)),
            }
        }
    }
}

impl Bridge {
    /// Turns an array in device memory into level 0 of a 2D image of the same width and height, in order
    /// with the queue and the stream. From a [`Buffer`] this is recorded where it can be; from cudarc
    /// memory it is lent.
    pub fn convert(
        &mut self,
        from: &impl DeviceMemory,
        array: &ArrayDesc,
        image: &mut Image,
        mapping: &Mapping,
    ) -> Result<Report> {
        self.convert_and_pack(from, array, image, mapping, None)
    }

    /// [`Bridge::convert`], with a copy of some of the array's own numbers in the same launch. `part` must lie within
    /// the array, and the buffer must have room for it with no gaps.
    pub(crate) fn convert_and_pack(
        &mut self,
        from: &impl DeviceMemory,
        array: &ArrayDesc,
        image: &mut Image,
        mapping: &Mapping,
        packing: Option<(&ArrayDesc, &mut Buffer<u8>)>,
    ) -> Result<Report> {
        self.with_context(|gpu, context| {
            let from = from.locate(context)?;
            gpu.with_converter(matches!(from, Located::Cuda(..)), |gpu, converter| {
                gpu.launch(|pass| {
                    converter.add_located(pass, &from, array, image, mapping)?;
                    let Some((part, packed)) = packing else { return Ok(()) };
                    let kernel = converter.module.kernel("to_packed")?;
                    let args = (Accessed(&from, Access::Read), ConvertParams::of(part), packed);
                    // SAFETY: these are the arguments in kernels/convert.cu. The conversion has just checked that the
                    // array, and so the part, lies within the memory.
                    unsafe { pass.run(&kernel, part.grid(), args) }
                })
            })
        })
    }

    /// Calls `work` with the bridge's own converter, which is loaded when first needed. Memory that only CUDA knows
    /// needs one that runs on the stream.
    pub(crate) fn with_converter<T>(
        &mut self,
        on_stream: bool,
        work: impl FnOnce(&mut Self, &mut Converter) -> Result<T>,
    ) -> Result<T> {
        // A bridge that does not record has one converter for both.
        let route = (on_stream || self.recorder.is_err()).then_some(self.link()?.route());
        let slot = usize::from(route.is_some());
        let mut converter = self.converters[slot].take().map_or_else(|| Converter::on(self, route), Ok)?;
        let result = work(self, &mut converter);
        self.converters[slot] = Some(converter);
        result
    }
}
