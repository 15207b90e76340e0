//! Frames of video as images, and images as frames.

use std::ffi::c_void;
use std::ops::Range;

use cuglass::convert::{ChromaLocation, VideoConverter, VideoDesc, VideoFormat, VideoMatrix, VideoRange};
use cuglass::cudarc::driver::sys::CUstream_st;
use cuglass::{Filter, Result};

use crate::arguments::{check_not_null, choice, reference, returning};
use crate::bridge::{CuglassBridge, with_bridge};
use crate::buffer::CuglassBuffer;
use crate::image::CuglassImage;
use crate::loan::borrow_stream;
use crate::status::{CuglassStatus, status_of};

/// The samples of a frame: a plane of luma, and one of blue and red chroma in turns, with half as many rows and columns.
#[repr(C)]
pub enum CuglassVideoFormat {
    /// A byte for each sample.
    Nv12 = 0,
    /// Two bytes for each sample, with ten bits at their top.
    P010 = 1,
}

/// The standard whose matrix makes luma and chroma from red, green and blue.
#[repr(C)]
pub enum CuglassVideoMatrix {
    Bt709 = 0,
    Bt601 = 1,
    Bt2020 = 2,
}

/// Where a chroma sample lies among its four of luma.
#[repr(C)]
pub enum CuglassChromaLocation {
    Left = 0,
    Centre = 1,
    TopLeft = 2,
}

/// A frame of 4:2:0 video, whose luma starts its memory. For NV12 in BT.709's limited range with no gaps, the size is
/// enough.
#[repr(C)]
pub struct CuglassVideoDesc {
    /// The size that is shown, without the rows and columns that a codec adds.
    pub width: u32,
    pub height: u32,
    /// A `CuglassVideoFormat`.
    pub format: u32,
    /// A `CuglassVideoMatrix`.
    pub matrix: u32,
    /// The bytes from one row of luma to the next. 0 stands for no gaps.
    pub pitch: usize,
    /// The same for chroma. 0 stands for `pitch`.
    pub chroma_pitch: usize,
    /// The bytes from the first sample of luma to the first of chroma. 0 stands for `height` rows.
    pub chroma_offset: usize,
    /// A `CuglassChromaLocation`.
    pub chroma_location: u32,
    /// Whether samples use every level, and not 16 to 235 of a byte's.
    pub full_range: bool,
    /// Whether chroma is repeated on the way to an image, and not filtered linearly.
    pub nearest_chroma: bool,
}

impl CuglassVideoDesc {
    /// # Safety
    /// The pointer is null or valid.
    unsafe fn read(frame: *const Self) -> Result<VideoDesc> {
        let formats = [
            (CuglassVideoFormat::Nv12 as u32, VideoFormat::Nv12),
            (CuglassVideoFormat::P010 as u32, VideoFormat::P010),
        ];
        let matrices = [
            (CuglassVideoMatrix::Bt709 as u32, VideoMatrix::Bt709),
            (CuglassVideoMatrix::Bt601 as u32, VideoMatrix::Bt601),
            (CuglassVideoMatrix::Bt2020 as u32, VideoMatrix::Bt2020),
        ];
        let locations = [
            (CuglassChromaLocation::Left as u32, ChromaLocation::Left),
            (CuglassChromaLocation::Centre as u32, ChromaLocation::Centre),
            (CuglassChromaLocation::TopLeft as u32, ChromaLocation::TopLeft),
        ];
        // SAFETY: the caller vouches for the pointer.
        let given = unsafe { reference(frame, "frame") }?;
        let mut frame =
            VideoDesc::new(choice(given.format, &formats, "CuglassVideoFormat")?, given.width, given.height);
        if given.pitch != 0 {
            frame = frame.with_pitch(given.pitch, given.height);
        }
        if given.chroma_pitch != 0 {
            frame.chroma.pitch = given.chroma_pitch;
        }
        if given.chroma_offset != 0 {
            frame.chroma.offset = given.chroma_offset;
        }
        Ok(VideoDesc {
            matrix: choice(given.matrix, &matrices, "CuglassVideoMatrix")?,
            range: if given.full_range { VideoRange::Full } else { VideoRange::Limited },
            chroma_location: choice(given.chroma_location, &locations, "CuglassChromaLocation")?,
            chroma_filter: if given.nearest_chroma { Filter::Nearest } else { Filter::Linear },
            ..frame
        })
    }
}

/// The addresses of a frame that starts at a device pointer.
fn memory_of(frame: &VideoDesc, pointer: *const c_void, name: &str) -> Result<Range<u64>> {
    check_not_null(pointer, name)?;
    Ok(pointer.addr() as u64..pointer.addr().saturating_add(frame.bytes()) as u64)
}

/// The bytes from a frame's first sample to the end of its last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_video_size(frame: *const CuglassVideoDesc, result: *mut usize) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe { returning(result, || Ok(CuglassVideoDesc::read(frame)?.bytes())) }
}

/// Turns a frame in a buffer into level 0 of a 2D image of the same size, in order with the graphics work. This is
/// recorded where kernels can be. The colours keep the video's own primaries and transfer curve.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_video_to_image(
    bridge: *mut CuglassBridge,
    from: *mut CuglassBuffer,
    frame: *const CuglassVideoDesc,
    to: *mut CuglassImage,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let frame = unsafe { CuglassVideoDesc::read(frame) }?;
        with_bridge!(bridge, gpu => CuglassBuffer::with(from, |from| {
            CuglassImage::with(to, |to| gpu.convert_video(&*from, &frame, to).map(drop))
        }))
    })
}

/// The reverse of `cuglass_video_to_image`, for an encoder. Alpha is ignored, and the bytes between rows stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_video_from_image(
    bridge: *mut CuglassBridge,
    from: *mut CuglassImage,
    frame: *const CuglassVideoDesc,
    to: *mut CuglassBuffer,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointer.
        let frame = unsafe { CuglassVideoDesc::read(frame) }?;
        with_bridge!(bridge, gpu => CuglassBuffer::with(to, |to| {
            CuglassImage::with(from, |from| gpu.convert_to_video(from, &frame, to).map(drop))
        }))
    })
}

/// `cuglass_video_to_image` from a decoder's own memory, in one loan of the image to `stream`. The memory is in the
/// bridge's CUDA context, and stays valid until the stream has passed this point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_video_to_image_on(
    bridge: *mut CuglassBridge,
    stream: *mut CUstream_st,
    from: *const c_void,
    frame: *const CuglassVideoDesc,
    to: *mut CuglassImage,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its stream, to which the image is lent.
    status_of(|| unsafe {
        let frame = CuglassVideoDesc::read(frame)?;
        let memory = memory_of(&frame, from, "from")?;
        with_bridge!(bridge, gpu => CuglassImage::with(to, |to| {
            let converter = VideoConverter::new(gpu)?;
            gpu.lend_to(&borrow_stream(gpu, stream)?, to, |stream, to| {
                converter.convert_video(stream.cu_stream(), memory, &frame, &to)
            })
        }))
    })
}

/// `cuglass_video_from_image` into an encoder's own memory, as `cuglass_video_to_image_on` describes that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_video_from_image_on(
    bridge: *mut CuglassBridge,
    stream: *mut CUstream_st,
    from: *mut CuglassImage,
    frame: *const CuglassVideoDesc,
    to: *mut c_void,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers and its stream, to which the image is lent.
    status_of(|| unsafe {
        let frame = CuglassVideoDesc::read(frame)?;
        let memory = memory_of(&frame, to, "to")?;
        with_bridge!(bridge, gpu => CuglassImage::with(from, |from| {
            let converter = VideoConverter::new(gpu)?;
            gpu.lend_to(&borrow_stream(gpu, stream)?, from.read_only(), |stream, from| {
                converter.convert_to_video(stream.cu_stream(), &from, &frame, memory)
            })
        }))
    })
}
