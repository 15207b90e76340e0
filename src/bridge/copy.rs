//! Copies on the GPU between images and linear memory.

use bytemuck::{Pod, Zeroable};

use super::{
    Api, Backend, Bridge, BufferRef, DeviceMemory, DeviceMemoryMut, Image, ImageRef, Kernel, Located, Resource,
};
use crate::cuda::Direction;
use crate::error::{ErrorKind, Result, ensure};
use crate::kernel::Access;
use crate::{LaunchConfig, Packing, Region, Route, Rows};

const PTX: &str = include_str!("../../kernels/copy.ptx");

/// A checked copy between rows in a buffer and a region of an image.
pub struct BufferImageCopy<'a, B: Backend> {
    /// As seen from the image.
    pub direction: Direction,
    pub buffer: &'a BufferRef<B>,
    /// The first row's offset and the rows' pitch, in bytes. Both are multiples of a texel or block.
    pub offset: usize,
    pub pitch: usize,
    pub image: &'a ImageRef<B>,
    pub region: Region,
}

impl<B: Backend> BufferImageCopy<'_, B> {
    /// The pitch in texels, as Vulkan and OpenGL take it.
    pub(crate) fn row_length(&self) -> u32 {
        let format = B::image_desc(self.image).format;
        (self.pitch / format.block_bytes() as usize) as u32 * format.block_side()
    }
}

/// `Params` in kernels/copy.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CopyParams {
    offset: u64,
    pitch: u64,
    origin: [u32; 3],
    width: u32,
    height: u32,
    into_image: u32,
}

/// The kernel of kernels/copy.cu, as the bridge caches it.
struct CopyKernel<A: Api>(Kernel<A>);

/// The launch of that kernel for a region, and for rows at an offset and a pitch in bytes.
pub(super) fn copy_launch(direction: Direction, region: Region, offset: u64, pitch: u64) -> (LaunchConfig, CopyParams) {
    let Region { origin, extent: [width, height, depth], .. } = region;
    let grid = LaunchConfig {
        grid_dim: (width.div_ceil(64), height.div_ceil(16), depth),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    };
    (grid, CopyParams { offset, pitch, origin, width, height, into_image: (direction == Direction::In).into() })
}

impl<A: Api> Bridge<A> {
    /// Copies linear or pitched memory to a region of an image, in order with the graphics work and the stream.
    pub fn copy_to_image(
        &mut self,
        from: &impl DeviceMemory<A>,
        rows: Rows,
        image: &mut Image<A>,
        region: Region,
    ) -> Result<()> {
        self.with_cuda_context(|gpu, context| gpu.copy(Direction::In, &from.locate(context)?, rows, image, region))
    }

    /// Copies a region of an image to linear or pitched memory, in order with the graphics work and the stream.
    pub fn copy_from_image(
        &mut self,
        image: &Image<A>,
        region: Region,
        to: &mut impl DeviceMemoryMut<A>,
        rows: Rows,
    ) -> Result<()> {
        self.with_cuda_context(|gpu, context| gpu.copy(Direction::Out, &to.locate_mut(context)?, rows, image, region))
    }

    fn copy(
        &mut self,
        direction: Direction,
        memory: &Located<'_, A::Backend>,
        rows: Rows,
        image: &Image<A>,
        region: Region,
    ) -> Result<()> {
        image.check_at_rest(self)?;
        let footprint = image.desc().check_region(&region)?;
        let buffer = match *memory {
            Located::Buffer(buffer) => buffer,
            Located::Cuda { address, bytes, .. } => {
                rows.check(&footprint, bytes)?;
                let context = self.lend_context(None)?;
                let access = if direction == Direction::In { Access::ReadWrite } else { Access::Read };
                return self.with_handoff(&context, &[(Resource::Image(image.inner.clone()), access)], || {
                    let array = A::Backend::cuda_array(&image.inner, &context.link)?;
                    // SAFETY: `locate` has checked the memory's context, and cudarc frees it only behind the stream.
                    unsafe { array.device_copy(context.cuda(), direction, region, (address, bytes), rows) }
                });
            }
        };
        let size = A::Backend::buffer_size(buffer.check_at_rest(self.backend.queue(), "buffer")?);
        let pitch = rows.check(&footprint, size as usize)?;
        let format = image.desc().format;
        let texel = format.block_bytes() as usize;
        // Vulkan starts a copy of depth only at a whole word.
        let alignment = if format.packing() == Packing::Depth { texel.max(4) } else { texel };
        ensure!(pitch.is_multiple_of(texel) && rows.offset.is_multiple_of(alignment), Misaligned,
            "{format:?} rows in a buffer cannot be at offset {} with a pitch of {pitch}", rows.offset;
            "make both multiples of {alignment} bytes");
        let copy = BufferImageCopy { direction, buffer, offset: rows.offset, pitch, image: &image.inner, region };
        if self.backend.prefers_copy_kernel(&copy) {
            match self.copy_by_kernel(&copy, image) {
                Err(error) if matches!(error.kind(), ErrorKind::RouteUnavailable | ErrorKind::MissingUsage) => {}
                copied => return copied,
            }
        }
        self.backend.copy(&copy)
    }

    /// The kernel of kernels/copy.cu, for recording.
    pub(super) fn copy_kernel(&mut self) -> Result<Kernel<A>> {
        let load =
            |gpu: &mut Self| gpu.own_module(PTX, "the copy", Some(Route::Recorded))?.kernel("copy").map(CopyKernel);
        self.with_cached(load, |_, CopyKernel(kernel)| Ok(kernel.clone()))
    }

    fn copy_by_kernel(&mut self, copy: &BufferImageCopy<'_, A::Backend>, image: &Image<A>) -> Result<()> {
        let (grid, params) = copy_launch(copy.direction, copy.region, copy.offset as u64, copy.pitch as u64);
        let buffer = Located::Buffer(copy.buffer);
        let rows = buffer.as_arg(if copy.direction == Direction::In { Access::Read } else { Access::ReadWrite });
        let kernel = self.copy_kernel()?;
        // SAFETY: these are the arguments in kernels/copy.cu. The region and the rows are in bounds and aligned.
        self.launch(|pass| unsafe { pass.run(&kernel, grid, (image.surface(copy.region.level), rows, params)) })
            .map(drop)
    }
}
