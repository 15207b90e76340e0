//! Conversions on any stream, into what is lent.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::job::{Convert, FOUND_WORDS, Job, Operands};
use super::kernels::OwnKernels;
use super::{ArrayDesc, Mapping};
use crate::Colormap;
use crate::bridge::{Api, Arg, Backend, Bridge, Module, Value};
use crate::cuda::{Direction, LentImageMut, Linear};
use crate::error::Result;

/// An array in CUDA memory that any library may own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CudaArray {
    /// The addresses that it lies within. Its offset counts from the first.
    pub memory: Range<CUdeviceptr>,
    /// Its type and layout.
    pub desc: ArrayDesc,
}

/// The kernels of [`Bridge::convert`], for the inside of a loan or of a producer's closure. It works on any stream and
/// on any thread, and a clone shares its kernels and tables.
///
/// Every launch is checked, as [`Kernel::launch_on`](crate::bridge::Kernel::launch_on) does.
pub struct StreamConverter<A: Api> {
    module: Module<A>,
    /// The range that was last found, followed by the colour maps.
    tables: Arc<Linear>,
}

impl<A: Api> StreamConverter<A> {
    /// Loads the kernels, unless the bridge has them already.
    pub fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        let module = Convert::on_stream(gpu)?;
        let context = &gpu.backend.link()?.context;
        let mut words = vec![0; FOUND_WORDS];
        words.extend(Colormap::table());
        let bytes = size_of_val(&words[..]);
        let tables = Linear::allocate(context, bytes as u64)?;
        let _current = context.enter()?;
        // SAFETY: both ranges have this size. CUDA has read pageable memory by the time that the call returns.
        unsafe { tables.copy(Direction::In, 0, words.as_mut_ptr().cast(), bytes) }?;
        context.wait()?;
        Ok(Self { module, tables: Arc::new(tables) })
    }

    /// Queues the conversion of an array into level 0 of a lent 2D image of the same width and height.
    ///
    /// # Safety
    /// - The stream is alive and in the bridge's context, and the image is lent to it or to one ordered with it.
    /// - The array's memory is in that context, and stays valid until the stream has passed this point.
    /// - Conversions with an automatic range, by this converter and its clones, are ordered with each other.
    pub unsafe fn convert(
        &self,
        stream: CUstream,
        from: &CudaArray,
        to: &LentImageMut<'_>,
        mapping: &Mapping,
    ) -> Result<()> {
        let job = Job::new(&from.desc, &from.memory, to.desc(), mapping)?;
        let found = self.tables.address();
        let palettes = found + (FOUND_WORDS * size_of::<u32>()) as u64;
        let operands = Operands {
            array: Value::Bytes(bytemuck::bytes_of(&from.memory.start)),
            image: Arg::<A>::value(&to),
            palettes: Value::Bytes(bytemuck::bytes_of(&palettes)),
            found: &|_| Value::Bytes(bytemuck::bytes_of(&found)),
        };
        // SAFETY: a job gives the arguments in kernels/convert.cu, and has checked that the array is in its memory.
        // The caller vouches for that memory and the stream.
        job.run(&self.module, operands, &mut |kernel, grid, args| unsafe { kernel.launch_on(stream, grid, args) })
    }
}

impl<A: Api> Clone for StreamConverter<A> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), tables: self.tables.clone() }
    }
}
