//! Texture and surface objects.

use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUaddress_mode, CUfilter_mode};

use super::driver::cu_get;
use super::{Context, Owned};
use crate::error::{Result, ensure};
use crate::format::{Format, Numeric};
use crate::sampling::{Address, Filter, Sampling};
use crate::shape::ImageDesc;

/// The memory behind a texture or surface object.
pub(super) enum Backing {
    Array(sys::CUarray),
    Mipmapped(sys::CUmipmappedArray),
    /// A row of texels at an address.
    Linear(sys::CUdeviceptr, ImageDesc),
    /// Rows at an address, this many bytes apart.
    Pitched(sys::CUdeviceptr, ImageDesc, usize),
}

impl Backing {
    /// The result may hold a format that cudarc's enum lacks, so it is never read in Rust.
    fn desc(&self) -> MaybeUninit<sys::CUDA_RESOURCE_DESC> {
        use sys::CUresourcetype::*;
        let mut described = MaybeUninit::<sys::CUDA_RESOURCE_DESC>::zeroed();
        let fields = described.as_mut_ptr();
        // SAFETY: the fields are only written, through raw pointers, and the format enum is a `u32`.
        unsafe {
            let res = &raw mut (*fields).res;
            (*fields).resType = match *self {
                Self::Array(array) => {
                    (*res).array.hArray = array;
                    CU_RESOURCE_TYPE_ARRAY
                }
                Self::Mipmapped(array) => {
                    (*res).mipmap.hMipmappedArray = array;
                    CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
                }
                Self::Linear(address, ImageDesc { format, width, .. }) => {
                    (*res).linear.devPtr = address;
                    (&raw mut (*res).linear.format).cast::<u32>().write(format.to_cuda());
                    (*res).linear.numChannels = format.channels();
                    (*res).linear.sizeInBytes = width as usize * format.block_bytes() as usize;
                    CU_RESOURCE_TYPE_LINEAR
                }
                Self::Pitched(address, ImageDesc { format, width, height, .. }, pitch) => {
                    (*res).pitch2D.devPtr = address;
                    (&raw mut (*res).pitch2D.format).cast::<u32>().write(format.to_cuda());
                    (*res).pitch2D.numChannels = format.channels();
                    (*res).pitch2D.width = width as usize;
                    (*res).pitch2D.height = height as usize;
                    (*res).pitch2D.pitchInBytes = pitch;
                    CU_RESOURCE_TYPE_PITCH2D
                }
            };
        }
        described
    }
}

/// # Safety
/// The backing is an array in `context`, which is current, and outlives the object and its kernels.
pub(super) unsafe fn surface(context: &Arc<Context>, backing: Backing) -> Result<Owned<u64>> {
    // SAFETY: the caller has made the context current, and keeps the array alive longer than the object.
    unsafe { Ok(Owned::new(context, cu_get!(cuSurfObjectCreate(backing.desc().as_ptr()))?, sys::cuSurfObjectDestroy)) }
}

/// # Safety
/// The backing holds `format` in `context`, which is current, and outlives the object and its kernels.
pub(super) unsafe fn texture(
    context: &Arc<Context>,
    backing: Backing,
    format: Format,
    cube: bool,
    sampling: &Sampling,
) -> Result<Owned<u64>> {
    ensure!(format.is_in_cuda() && format.channels_in_cuda() == format.channels(), UnsupportedFormat,
        "CUDA cannot sample {format:?}"; "read it as a surface, or sample it in a recorded kernel");
    let filter = |filter| match filter {
        Filter::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
        Filter::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
    };
    // The last two make CUDA filter as Vulkan does.
    let flags = [
        (sampling.reads_integers(format), sys::CU_TRSF_READ_AS_INTEGER),
        (sampling.normalized, sys::CU_TRSF_NORMALIZED_COORDINATES),
        (sampling.decode_srgb && sampling.numeric(format) == Numeric::Srgb, sys::CU_TRSF_SRGB),
        (cube, 0x40), // CU_TRSF_SEAMLESS_CUBEMAP
        (true, sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
    ];
    let desc = sys::CUDA_TEXTURE_DESC {
        addressMode: sampling.address.map(|address| match address {
            Address::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
            Address::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
            Address::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            Address::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
        }),
        filterMode: filter(sampling.filter),
        flags: flags.iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag).sum(),
        maxAnisotropy: sampling.anisotropy,
        mipmapFilterMode: filter(sampling.mip_filter),
        mipmapLevelBias: sampling.mip_bias,
        minMipmapLevelClamp: sampling.mip_clamp[0].min(15.0),
        maxMipmapLevelClamp: sampling.mip_clamp[1].min(15.0),
        borderColor: sampling.border_bits(format).map(f32::from_bits),
        reserved: [0; 12],
    };
    // SAFETY: the caller has made the context current, and keeps the texels alive longer than the object.
    unsafe {
        let texture = cu_get!(cuTexObjectCreate(backing.desc().as_ptr(), &desc, std::ptr::null()))?;
        Ok(Owned::new(context, texture, sys::cuTexObjectDestroy))
    }
}
