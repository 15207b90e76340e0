//! Frames of video as images, and images as frames. `kernels/video.cu` does the work.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::kernels::OwnKernels;
use super::{ChromaLocation, VideoDesc, VideoFormat};
use crate::bridge::{Api, Bridge, DeviceMemory, DeviceMemoryMut, Image, Module};
use crate::cuda::{LentImage, LentImageMut};
use crate::error::{Result, ensure};
use crate::kernel::Access;
use crate::{Filter, ImageDesc, Numeric, Report, Sampling, Shape};

/// How the kernels read an image.
const TEXELS: Sampling = Sampling::NEAREST.in_texels();

struct Video;

impl OwnKernels for Video {
    const NAME: &str = "the video conversion";
    const PTX: &str = include_str!("../../kernels/video.ptx");
}

/// `Params` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    luma: [u64; 2],
    chroma: [u64; 2],
    size: [u32; 2],
    matrix: [[f32; 4]; 3],
    is_cosited: [u32; 2],
    is_filtered: u32,
    encodes: u32,
}

/// A checked conversion.
struct Job {
    kernel: &'static str,
    grid: LaunchConfig,
    params: Params,
}

impl Params {
    /// `memory` has the addresses that the frame lies within.
    fn new(frame: &VideoDesc, memory: &Range<u64>, image: &ImageDesc, matrix: [[f32; 4]; 3]) -> Result<Self> {
        let VideoDesc { width, height, luma, chroma, chroma_location, .. } = *frame;
        let format = image.format;
        ensure!(image.shape == Shape::D2 && !format.is_integer() && format.channels() >= 3, UnsupportedFormat,
            "a frame of video cannot be a {:?} image in {format:?}", image.shape;
            "use a 2D image of colours, in a normalised or float format");
        ensure!((width, height) == (image.width, image.height), InvalidSize,
            "the frame is {width} wide and {height} high, and the image {} and {}", image.width, image.height;
            "give the size that is shown, without the rows and columns that a codec adds");
        frame.check(memory)?;
        Ok(Self {
            luma: [luma.offset as u64, luma.pitch as u64],
            chroma: [chroma.offset as u64, chroma.pitch as u64],
            size: [width, height],
            matrix,
            is_cosited: [chroma_location != ChromaLocation::Centre, chroma_location == ChromaLocation::TopLeft]
                .map(u32::from),
            is_filtered: (frame.chroma_filter == Filter::Linear).into(),
            encodes: (format.numeric() == Numeric::Srgb).into(),
        })
    }
}

/// The launch for a frame, in which a block of 16 × 16 threads takes a tile of this size.
fn tiles(frame: &VideoDesc, [width, height]: [u32; 2]) -> LaunchConfig {
    let grid_dim = (frame.width.div_ceil(width), frame.height.div_ceil(height), 1);
    LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 }
}

impl Job {
    fn decoding(frame: &VideoDesc, memory: &Range<u64>, image: &ImageDesc) -> Result<Self> {
        let kernel = match (frame.format, image.format.has_four_bytes()) {
            (VideoFormat::Nv12, true) => "nv12_to_bytes",
            (VideoFormat::Nv12, false) => "nv12_to_any_format",
            (VideoFormat::P010, true) => "p010_to_bytes",
            (VideoFormat::P010, false) => "p010_to_any_format",
        };
        Ok(Self { kernel, grid: tiles(frame, [16, 128]), params: Params::new(frame, memory, image, frame.decoding())? })
    }

    fn encoding(frame: &VideoDesc, memory: &Range<u64>, image: &ImageDesc) -> Result<Self> {
        let kernel = match frame.format {
            VideoFormat::Nv12 => "nv12_from_image",
            VideoFormat::P010 => "p010_from_image",
        };
        Ok(Self { kernel, grid: tiles(frame, [32, 32]), params: Params::new(frame, memory, image, frame.encoding())? })
    }
}

impl<A: Api> Bridge<A> {
    /// Turns a frame of video in device memory into level 0 of a 2D image of the same size, in order with the graphics
    /// work and the stream. From a [`Buffer`](crate::bridge::Buffer) this is recorded where it can be; from cudarc
    /// memory it is lent.
    ///
    /// The colours keep the video's own primaries and transfer curve, and are stored as they are: an `Rgba8Unorm` and
    /// an `Rgba8Srgb` image get the same bytes.
    pub fn convert_video(
        &mut self,
        from: &impl DeviceMemory<A>,
        frame: &VideoDesc,
        to: &mut Image<A>,
    ) -> Result<Report> {
        self.with_cuda_context(|gpu, context| {
            let from = from.locate(context)?;
            let Job { kernel, grid, params } = Job::decoding(frame, &from.range(), to.desc())?;
            let kernel = Video::for_memory(gpu, &from)?.kernel(kernel)?;
            let args = (from.as_arg(Access::Read), params, to.first_level_to_fill());
            // SAFETY: these are the arguments in kernels/video.cu, and the job has checked the frame and the image.
            gpu.launch(|pass| unsafe { pass.run(&kernel, grid, args) })
        })
    }

    /// The reverse of [`Bridge::convert_video`], for an encoder. Alpha is ignored, and the bytes between rows stay.
    pub fn convert_to_video(
        &mut self,
        from: &Image<A>,
        frame: &VideoDesc,
        to: &mut impl DeviceMemoryMut<A>,
    ) -> Result<Report> {
        self.with_cuda_context(|gpu, context| {
            let to = to.locate_mut(context)?;
            let Job { kernel, grid, params } = Job::encoding(frame, &to.range(), from.desc())?;
            let kernel = Video::for_memory(gpu, &to)?.kernel(kernel)?;
            let args = (from.texture(TEXELS), params, to.as_arg(Access::ReadWrite));
            // SAFETY: these are the arguments in kernels/video.cu, and the job has checked the frame and the image.
            gpu.launch(|pass| unsafe { pass.run(&kernel, grid, args) })
        })
    }
}

/// The kernels of [`Bridge::convert_video`], for a codec's own memory inside a loan or a producer's closure. It works
/// on any stream and on any thread.
pub struct VideoConverter<A: Api>(Module<A>);

impl<A: Api> VideoConverter<A> {
    /// Loads the kernels, unless the bridge has them already.
    pub fn new(gpu: &mut Bridge<A>) -> Result<Self> {
        Video::on_stream(gpu).map(Self)
    }

    /// Queues [`Bridge::convert_video`]. `memory` has the addresses that the frame lies within.
    ///
    /// # Safety
    /// - The stream is alive and in the bridge's context, and the image is lent to it or to one ordered with it.
    /// - The memory is in that context, and stays valid until the stream has passed this point.
    pub unsafe fn convert_video(
        &self,
        stream: CUstream,
        memory: Range<CUdeviceptr>,
        frame: &VideoDesc,
        to: &LentImageMut<'_>,
    ) -> Result<()> {
        let Job { kernel, grid, params } = Job::decoding(frame, &memory, to.desc())?;
        // SAFETY: these are the arguments in kernels/video.cu, and the job has checked the frame and the image. The
        // caller vouches for the memory and the stream.
        unsafe { self.0.kernel(kernel)?.launch_on(stream, grid, (memory.start, params, to)) }
    }

    /// Queues [`Bridge::convert_to_video`].
    ///
    /// # Safety
    /// As for [`VideoConverter::convert_video`]. The memory can be written.
    pub unsafe fn convert_to_video(
        &self,
        stream: CUstream,
        from: &LentImage<'_>,
        frame: &VideoDesc,
        memory: Range<CUdeviceptr>,
    ) -> Result<()> {
        let Job { kernel, grid, params } = Job::encoding(frame, &memory, from.desc())?;
        let texture = from.texture(TEXELS)?;
        let args = (&texture, params, memory.start);
        // SAFETY: these are the arguments in kernels/video.cu, and the job has checked the frame and the image. The
        // caller vouches for the memory and the stream.
        unsafe { self.0.kernel(kernel)?.launch_on(stream, grid, args) }
    }
}
