//! An image as CUDA holds it.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};

use super::driver::{cu, cu_get};
use super::texture::{self, Backing};
use super::{Context, ExternalMemory, Owned};
use crate::error::{Result, ensure};
use crate::format::{Format, Packing};
use crate::param::{ImageView, Param, ViewCache};
use crate::sampling::Sampling;
use crate::shape::{ImageDesc, Region, Rows, Shape};

/// A mipmapped array with its surface and texture objects. Drop it only once the GPU is done with it.
pub struct Array {
    objects: ViewCache<ImageView, Owned<u64>>,
    array: Owned<sys::CUmipmappedArray>,
    _memory: Option<ExternalMemory>,
    pub(crate) desc: ImageDesc,
    /// Whether it is one texel that only gives out handles for an image which CUDA cannot reach.
    is_stand_in: bool,
}

/// Which way a copy goes, seen from the image or buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

/// The other end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Flat {
    Host(*mut u8),
    Device(sys::CUdeviceptr),
    /// A 2D array, from its first texel.
    #[cfg(feature = "gl")]
    Array(sys::CUarray),
}

/// Describes an array. The result may hold a format that cudarc's enum lacks, so it is never read in Rust.
fn describe(desc: &ImageDesc, color_target: bool) -> MaybeUninit<sys::CUDA_ARRAY3D_DESCRIPTOR> {
    let layered = matches!(desc.shape, Shape::Layered1D | Shape::Layered2D | Shape::LayeredCube);
    let flags = [
        (layered, sys::CUDA_ARRAY3D_LAYERED),
        (desc.shape.is_cube(), sys::CUDA_ARRAY3D_CUBEMAP),
        (desc.format.packing() != Packing::Block, sys::CUDA_ARRAY3D_SURFACE_LDST),
        (desc.shape == Shape::D2, sys::CUDA_ARRAY3D_TEXTURE_GATHER),
        (color_target, sys::CUDA_ARRAY3D_COLOR_ATTACHMENT),
    ];
    let mut described = MaybeUninit::new(sys::CUDA_ARRAY3D_DESCRIPTOR {
        Width: desc.width as usize,
        Height: if desc.shape.is_1d() { 0 } else { desc.height as usize },
        Depth: if matches!(desc.shape, Shape::D1 | Shape::D2) { 0 } else { desc.depth as usize },
        Format: sys::CUarray_format::CU_AD_FORMAT_FLOAT,
        NumChannels: desc.format.channels_in_cuda(),
        Flags: flags.iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag).sum(),
    });
    // SAFETY: the enum is a `u32`, and it is written through a raw pointer.
    unsafe { (&raw mut (*described.as_mut_ptr()).Format).cast::<u32>().write(desc.format.to_cuda()) };
    described
}

fn check_format(format: Format) -> Result<()> {
    ensure!(format.is_in_cuda(), UnsupportedFormat, "CUDA has no arrays of {format:?}, so the image cannot be lent";
        "read it as a texture in a recorded kernel, or use Format::Depth32Float");
    Ok(())
}

impl Array {
    /// Allocates an array of CUDA's own, with undefined contents.
    pub(crate) fn allocate(context: &Arc<Context>, desc: &ImageDesc) -> Result<Self> {
        check_format(desc.format)?;
        let _current = context.enter_relaxed()?;
        // SAFETY: the driver checks the description.
        unsafe {
            let array = cu_get!(cuMipmappedArrayCreate(describe(desc, false).as_ptr(), desc.levels))?;
            Ok(Self::own(context, array, None, desc))
        }
    }

    /// Makes an array whose handles stand for those of an image in a capture, and are never used by CUDA.
    pub(crate) fn stand_in(context: &Arc<Context>, desc: &ImageDesc) -> Result<Self> {
        Ok(Self { desc: *desc, is_stand_in: true, ..Self::allocate(context, &ImageDesc::rgba8(1, 1))? })
    }

    /// Maps a Vulkan image with optimal tiling.
    ///
    /// # Safety
    /// Such an image is bound at `offset`, and `color_target` says whether it can be a colour attachment.
    pub(crate) unsafe fn map(
        memory: &ExternalMemory,
        offset: u64,
        desc: &ImageDesc,
        color_target: bool,
    ) -> Result<Self> {
        check_format(desc.format)?;
        let context = &memory.memory.context;
        let _current = context.enter_relaxed()?;
        let mut mapping = MaybeUninit::<sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC>::zeroed();
        let fields = mapping.as_mut_ptr();
        // SAFETY: the fields are written through raw pointers. The caller vouches for their values.
        unsafe {
            (*fields).offset = offset;
            (*fields).numLevels = desc.levels;
            (&raw mut (*fields).arrayDesc).copy_from(describe(desc, color_target).as_ptr(), 1);
            let array = cu_get!(cuExternalMemoryGetMappedMipmappedArray(memory.memory.raw, fields))?;
            Ok(Self::own(context, array, Some(memory.clone()), desc))
        }
    }

    /// # Safety
    /// The array is as described and in `context` whenever the result is used.
    #[cfg(feature = "gl")]
    pub(crate) unsafe fn adopt(context: &Arc<Context>, raw: sys::CUmipmappedArray, desc: &ImageDesc) -> Self {
        // SAFETY: nothing is freed.
        let array = unsafe { Owned::new(context, raw, |_| sys::CUresult::CUDA_SUCCESS) };
        Self { objects: ViewCache::new(), array, _memory: None, desc: *desc, is_stand_in: false }
    }

    /// # Safety
    /// The array is new, and was made in `context`.
    unsafe fn own(
        context: &Arc<Context>,
        raw: sys::CUmipmappedArray,
        memory: Option<ExternalMemory>,
        desc: &ImageDesc,
    ) -> Self {
        // Imported memory is counted when the import is dropped.
        let bytes = if memory.is_some() { 0 } else { desc.bytes() };
        // SAFETY: the caller vouches for the array, and an `Array` is dropped only once the GPU is done with it.
        let array = unsafe { Owned::deferred(context, raw, sys::cuMipmappedArrayDestroy, bytes) };
        Self { objects: ViewCache::new(), array, _memory: memory, desc: *desc, is_stand_in: false }
    }

    pub(crate) fn level(&self, level: u32) -> Result<sys::CUarray> {
        ensure!(!self.is_stand_in, MissingUsage, "this image was adopted without its memory, so it is no CUDA array";
            "adopt it with its memory, or use it as a surface or a texture");
        self.desc.check_level(level)?;
        let _current = self.array.context.enter()?;
        // SAFETY: the array is alive and has this level.
        unsafe { cu_get!(cuMipmappedArrayGetLevel(self.array.raw, level)) }
    }

    /// The kernel parameter for a surface or texture on this array.
    pub(crate) fn param(&self, view: &ImageView) -> Result<Param> {
        self.objects.get(view, || {
            view.check(&self.desc)?;
            let context = &self.array.context;
            let _current = context.enter_relaxed()?;
            // SAFETY: the context is current, and the objects are dropped just before the array.
            let object = unsafe {
                match view {
                    _ if self.is_stand_in => {
                        let texel = Backing::Array(cu_get!(cuMipmappedArrayGetLevel(self.array.raw, 0))?);
                        match view {
                            ImageView::Surface(_) => texture::surface(context, texel)?,
                            _ => texture::texture(context, texel, Format::Rgba8Unorm, false, &Sampling::NEAREST)?,
                        }
                    }
                    ImageView::Surface(level) => texture::surface(context, Backing::Array(self.level(*level)?))?,
                    ImageView::Texture(sampling) => {
                        // A mipmapped texture takes only normalised coordinates.
                        let backing = match sampling.normalized && self.desc.levels > 1 {
                            true => Backing::Mipmapped(self.array.raw),
                            false => Backing::Array(self.level(0)?),
                        };
                        let ImageDesc { format, shape, .. } = self.desc;
                        let sampling = if shape.is_1d() { sampling.along_x_only() } else { *sampling };
                        texture::texture(context, backing, format, shape.is_cube(), &sampling)?
                    }
                }
            };
            Ok((view.param(object.raw, &self.desc), object))
        })
    }

    /// The view that one of its surface objects, or one of its texture objects, was made for.
    pub(crate) fn view_of(&self, handle: u64, is_surface: bool) -> Option<(ImageView, Param)> {
        self.objects.find(|view, param| param.handle == handle && matches!(view, ImageView::Surface(_)) == is_surface)
    }

    /// Checks a copy between a region and `bytes` of device memory, and queues it on the context's stream.
    ///
    /// # Safety
    /// The memory is in this array's context, and stays valid until the stream has run the copy.
    pub(crate) unsafe fn device_copy(
        &self,
        context: &Context,
        direction: Direction,
        region: Region,
        (address, bytes): (sys::CUdeviceptr, usize),
        rows: Rows,
    ) -> Result<()> {
        let pitch = rows.check(&self.desc.check_region(&region)?, bytes)?;
        // SAFETY: the region and the rows have just been checked, and the caller keeps the memory valid.
        unsafe { self.copy(context, direction, &region, Flat::Device(address + rows.offset as u64), pitch) }
    }

    /// Queues, on the context's stream, a copy between a region and rows that lie `pitch` bytes apart.
    ///
    /// # Safety
    /// - The region has been checked, and `pitch` is at least one of its rows.
    /// - `flat` holds all the rows, and stays valid until the stream has run the copy.
    pub(crate) unsafe fn copy(
        &self,
        context: &Context,
        direction: Direction,
        region: &Region,
        flat: Flat,
        pitch: usize,
    ) -> Result<()> {
        let format = self.desc.format;
        let size = region.footprint(format);
        let [x, y, z] = region.origin;
        let side = format.block_side();
        let array = End {
            origin: [(x / side * format.block_bytes()) as usize, (y / side) as usize, z as usize],
            array: self.level(region.level)?,
            ..End::new(CUmemorytype::CU_MEMORYTYPE_ARRAY)
        };
        let flat = match flat {
            Flat::Host(host) => End { host: host.cast(), ..End::new(CUmemorytype::CU_MEMORYTYPE_HOST) },
            Flat::Device(device) => End { device, ..End::new(CUmemorytype::CU_MEMORYTYPE_DEVICE) },
            #[cfg(feature = "gl")]
            Flat::Array(array) => End { array, ..End::new(CUmemorytype::CU_MEMORYTYPE_ARRAY) },
        };
        let (from, to) = if direction == Direction::In { (flat, array) } else { (array, flat) };
        // The driver ignores the pitch and height of the array's end.
        let copy = sys::CUDA_MEMCPY3D {
            srcXInBytes: from.origin[0],
            srcY: from.origin[1],
            srcZ: from.origin[2],
            srcLOD: 0,
            srcMemoryType: from.kind,
            srcHost: from.host,
            srcDevice: from.device,
            srcArray: from.array,
            reserved0: null_mut(),
            srcPitch: pitch,
            srcHeight: size.rows,
            dstXInBytes: to.origin[0],
            dstY: to.origin[1],
            dstZ: to.origin[2],
            dstLOD: 0,
            dstMemoryType: to.kind,
            dstHost: to.host,
            dstDevice: to.device,
            dstArray: to.array,
            reserved1: null_mut(),
            dstPitch: pitch,
            dstHeight: size.rows,
            WidthInBytes: size.row_bytes,
            Height: size.rows,
            Depth: size.slices,
        };
        let _current = context.enter()?;
        // SAFETY: the caller has checked the region and the pitch, and keeps the other end valid for the stream.
        unsafe { cu!(cuMemcpy3DAsync_v2(&copy, context.stream().cu_stream())) }
    }
}

/// One end of a `CUDA_MEMCPY3D`.
struct End {
    kind: CUmemorytype,
    origin: [usize; 3],
    host: *mut c_void,
    device: sys::CUdeviceptr,
    array: sys::CUarray,
}

impl End {
    fn new(kind: CUmemorytype) -> Self {
        Self { kind, origin: [0; 3], host: null_mut(), device: 0, array: null_mut() }
    }
}
