//! Conversions in a pass.

use bytemuck::Pod;

use super::job::{self, FOUND_WORDS, Job, Operands};
use super::{ArrayDesc, Mapping};
use crate::bridge::{Api, Backend, Bridge, Buffer, DeviceMemory, Image, Located, Module, Pass, Value};
use crate::error::Result;
use crate::kernel::Access;
use crate::param::ImageView;
use crate::{Colormap, Report, Route};

/// The kernels and tables of [`Bridge::convert`], for conversions inside a pass of your own.
pub struct Converter<A: Api> {
    pub(super) module: Module<A>,
    palettes: Buffer<u32, A>,
    found: Buffer<u32, A>,
}

impl<A: Api> Converter<A> {
    /// Loads the kernels, on the bridge's usual route.
    pub fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        Self::on_route(gpu, None)
    }

    fn on_route(gpu: &mut Bridge<A>, route: Option<Route>) -> Result<Self> {
        Ok(Self {
            module: gpu.own_module(job::PTX, "the conversion", route)?,
            palettes: gpu.buffer_from(&Colormap::table())?,
            found: Buffer::new(gpu, FOUND_WORDS)?,
        })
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
        self.add_located(pass, &Located::Buffer(&from.inner), array, image, mapping)
    }

    /// Waits for the graphics work, and returns the least and greatest finite value that the last conversion with
    /// [`ValueRange::Auto`](crate::ValueRange::Auto) found, if it found any. Doubles are rounded.
    pub fn found_range(&self, gpu: &mut Bridge<A>) -> Result<Option<[f32; 2]>> {
        let keys = gpu.read_buffer(&self.found)?;
        // These are the keys of the negated least value and of the greatest, as `to_key` in the kernels makes them.
        let value = |key: u32| f32::from_bits(if key >> 31 == 1 { key ^ (1 << 31) } else { !key });
        Ok((keys[1] != 0).then(|| [-value(keys[0]), value(keys[1])]))
    }

    /// Memory that only CUDA knows needs a converter whose kernels run on the stream.
    fn add_located(
        &mut self,
        pass: &mut Pass<'_, A>,
        from: &Located<'_, A::Backend>,
        array: &ArrayDesc,
        image: &mut Image<A>,
        mapping: &Mapping,
    ) -> Result<()> {
        let job = Job::new(array, &from.range(), image.desc(), mapping)?;
        let access = if image.desc().levels == 1 { Access::Overwrite } else { Access::ReadWrite };
        let operands = Operands {
            array: from.as_arg(Access::Read),
            image: Value::Image(&image.inner, ImageView::Surface(0), access),
            palettes: self.palettes.span(Access::Read),
            found: &|access| self.found.span(access),
        };
        // SAFETY: a job gives the arguments in kernels/convert.cu, and has checked that the array is in its memory.
        job.run(&self.module, operands, &mut |kernel, grid, args| unsafe { pass.run(kernel, grid, args) })
    }
}

/// The converter whose kernels run on the stream, as the bridge caches it.
struct OnStream<A: Api>(Converter<A>);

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
            let convert = |gpu: &mut Self, converter: &mut Converter<A>| {
                gpu.launch(|pass| converter.add_located(pass, &from, array, image, mapping))
            };
            match from {
                Located::Buffer(_) if gpu.backend.can_record().is_ok() => gpu.with_cached(Converter::new, convert),
                _ => gpu.with_converter_on_stream(convert),
            }
        })
    }

    /// Calls `work` with the bridge's converter whose kernels run on the stream.
    pub(super) fn with_converter_on_stream<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Converter<A>) -> Result<T>,
    ) -> Result<T> {
        let route = self.backend.link()?.route();
        let load = |gpu: &mut Self| Converter::on_route(gpu, Some(route)).map(OnStream);
        self.with_cached(load, |gpu, OnStream(converter)| work(gpu, converter))
    }
}
