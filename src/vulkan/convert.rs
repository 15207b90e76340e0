//! Running the kernels that turn an array into an image.

use super::copy::{DeviceMemory, Located};
use super::{Bridge, Buffer, Image, Module};
use crate::convert::{self, ArrayDesc, Job, Mapping, ValueRange};
use crate::error::Result;
use crate::kernel::args::{Access, Arg, Value};
use crate::param::BufferView;
use crate::{LaunchConfig, ModuleOptions, Report};

pub(super) struct Converter {
    /// The kernels for shared buffers, and for memory that only CUDA knows.
    modules: [Option<Module>; 2],
    palettes: Buffer<u32>,
    found: Buffer<u32>,
}

impl Arg<Bridge> for &Located<'_> {
    fn value(&self) -> Value<'_, Bridge> {
        match self {
            Located::Shared(buffer) => Value::Buffer(buffer, BufferView::Span(0), Access::Read),
            Located::Cuda(address, ..) => Value::Bytes(bytemuck::bytes_of(address)),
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
            let (address, bytes) = match &from {
                Located::Shared(buffer) => (0, buffer.size as usize),
                Located::Cuda(address, bytes, _) => (*address, *bytes),
            };
            let job = Job::new(array, address, bytes, image.desc(), mapping)?;
            let mut converter = match gpu.converter.take() {
                Some(converter) => converter,
                None => Converter {
                    modules: [None, None],
                    palettes: gpu.buffer_from(&convert::palettes())?,
                    found: gpu.buffer(2)?,
                },
            };
            let report = converter.run(gpu, &from, &job, image, mapping.range == ValueRange::Auto);
            gpu.converter = Some(converter);
            report
        })
    }

    /// Waits for the work on the queue, and returns the least and greatest finite value that the last
    /// conversion with [`ValueRange::Auto`] found, if it found any.
    pub fn found_range(&mut self) -> Result<Option<[f32; 2]>> {
        let Some(converter) = self.converter.take() else { return Ok(None) };
        let found = self.read_buffer(&converter.found);
        self.converter = Some(converter);
        Ok(convert::decode_range(&found?))
    }
}

impl Converter {
    fn run(
        &mut self,
        gpu: &mut Bridge,
        from: &Located<'_>,
        job: &Job,
        image: &mut Image,
        auto: bool,
    ) -> Result<Report> {
        let on_stream = matches!(from, Located::Cuda(..));
        let module = match &mut self.modules[usize::from(on_stream)] {
            Some(module) => module,
            empty => {
                let route = on_stream.then_some(gpu.link()?.route());
                empty.insert(gpu.module_with(
                    convert::PTX,
                    &ModuleOptions { name: "the conversion".into(), route, ..Default::default() },
                )?)
            }
        };
        let (grid, one) = (job.grid, LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 });
        // SAFETY: these are the arguments in kernels/convert.cu, and `Job::new` has checked that every
        // element lies within the memory.
        gpu.launch(|pass| unsafe {
            if auto {
                pass.run(&module.kernel("forget_range")?, one, (self.found.overwrite(),))?;
                pass.run(&module.kernel(job.find_range)?, grid, (from, job.params, &mut self.found))?;
            }
            let convert = module.kernel(job.convert)?;
            match image.desc().levels {
                1 => pass.run(&convert, grid, (from, job.params, &self.found, &self.palettes, image.overwrite())),
                _ => pass.run(&convert, grid, (from, job.params, &self.found, &self.palettes, image)),
            }
        })
    }
}
