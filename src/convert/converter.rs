//! Conversions in a pass.

use bytemuck::Pod;

use super::job::{Convert, FOUND_WORDS, Job, Operands};
use super::kernels::OwnKernels;
use super::{ArrayDesc, Mapping};
use crate::bridge::{Api, Bridge, Buffer, DeviceMemory, Image, Located, Module, Pass};
use crate::error::Result;
use crate::kernel::Access;
use crate::{Colormap, Report};

/// The kernels and tables of [`Bridge::convert`], for conversions inside a pass of your own.
pub struct Converter<A: Api> {
    module: Module<A>,
    tables: Tables<A>,
}

/// The buffers that a conversion uses, on either route.
struct Tables<A: Api> {
    palettes: Buffer<u32, A>,
    found: Buffer<u32, A>,
}

impl<A: Api> Converter<A> {
    /// Loads the kernels on the bridge's usual route, unless the bridge has them already.
    pub fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        Ok(Self { module: Convert::on_usual_route(gpu)?, tables: Tables::new(gpu)? })
    }

    /// Adds a conversion to a pass, as [`Bridge::convert`] describes it.
    pub fn add<T: Pod>(
        &mut self,
        pass: &mut Pass<'_, A>,
        from: &Buffer<T, A>,
        array: &ArrayDesc,
        image: &mut Image<A>,
        mapping: &Mapping,
    ) -> Result<()> {
        self.tables.add(&self.module, pass, &Located::Buffer(&from.inner), array, image, mapping)
    }

    /// Waits for the graphics work, and returns the least and greatest finite value that the last conversion with
    /// [`ValueRange::Auto`](crate::ValueRange::Auto) found, if it found any. Doubles are rounded.
    pub fn found_range(&self, gpu: &mut Bridge<A>) -> Result<Option<[f32; 2]>> {
        let keys = gpu.read_buffer(&self.tables.found)?;
        // These are the keys of the negated least value and of the greatest, as `to_key` in the kernels makes them.
        let value = |key: u32| f32::from_bits(if key >> 31 == 1 { key ^ (1 << 31) } else { !key });
        Ok((keys[1] != 0).then(|| [-value(keys[0]), value(keys[1])]))
    }
}

impl<A: Api> Tables<A> {
    fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        Ok(Self { palettes: gpu.buffer_from(&Colormap::table())?, found: Buffer::new(gpu, FOUND_WORDS)? })
    }

    /// Adds a conversion to a pass. Memory that only CUDA knows needs the module whose kernels run on the stream.
    fn add(
        &mut self,
        module: &Module<A>,
        pass: &mut Pass<'_, A>,
        from: &Located<'_, A::Backend>,
        array: &ArrayDesc,
        image: &mut Image<A>,
        mapping: &Mapping,
    ) -> Result<()> {
        let job = Job::new(array, &from.range(), image.desc(), mapping)?;
        pass.plan.has_hidden_memory |= job.finds_range();
        let operands = Operands {
            array: from.as_arg(Access::Read),
            image: image.first_level_to_fill(),
            palettes: self.palettes.span(Access::Read),
            found: &|access| self.found.span(access),
        };
        // SAFETY: a job gives the arguments in kernels/convert.cu, and has checked that the array is in its memory.
        job.run(module, operands, &mut |kernel, grid, args| unsafe { pass.run(kernel, grid, args) })
    }
}

impl<A: Api> Bridge<A> {
    /// Turns an array in device memory into level 0 of a 2D image of the same width and height, in order with the
    /// graphics work and the stream. From a [`Buffer`] this is recorded where it can be; from cudarc memory it is lent.
    pub fn convert(
        &mut self,
        from: &impl DeviceMemory<A>,
        array: &ArrayDesc,
        image: &mut Image<A>,
        mapping: &Mapping,
    ) -> Result<Report> {
        self.with_cuda_context(|gpu, context| {
            let from = from.locate(context)?;
            let module = Convert::for_memory(gpu, &from)?;
            gpu.with_cached(Tables::new, |gpu, tables| {
                gpu.launch(|pass| tables.add(&module, pass, &from, array, image, mapping))
            })
        })
    }
}
