//! Running the kernels that turn an array into an image.

use bytemuck::Pod;

use super::copy::{Accessed, DeviceMemory, Located};
use super::{Bridge, Buffer, Image, Module, Pass};
use crate::convert::{self, ArrayDesc, Job, Mapping};
use crate::error::Result;
use crate::kernel::args::Access;
use crate::shared::Graphics;
use crate::{LaunchConfig, Report, Route};

/// The kernels and tables of [`Bridge::convert`], for conversions inside a pass of your own.
pub struct Converter {
    module: Module,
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
        Ok(Self { module, palettes: gpu.buffer_from(&convert::palettes())?, found: gpu.buffer(2)? })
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
        self.add_located(pass, &Located::Shared(&from.core), array, image, mapping)
    }

    /// Waits for the work on the queue, and returns the least and greatest finite value that the last
    /// conversion with [`ValueRange::Auto`](crate::ValueRange::Auto) found, if it found any.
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
        let pair = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the arguments in kernels/convert.cu, and `Job::new` has checked that every
        // element lies within the memory.
        unsafe {
            if let Some(find_range) = find_range {
                pass.run(&self.module.kernel("forget_range")?, pair, (self.found.overwrite(),))?;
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
        self.with_context(|gpu, context| {
            let from = from.locate(context)?;
            let route = matches!(from, Located::Cuda(..)).then_some(gpu.link()?.route());
            let slot = usize::from(route.is_some());
            let mut converter = gpu.converters[slot].take().map_or_else(|| Converter::on(gpu, route), Ok)?;
            let report = gpu.launch(|pass| converter.add_located(pass, &from, array, image, mapping));
            gpu.converters[slot] = Some(converter);
            report
        })
    }
}
