//! Images, and how kernels sample them.

use std::ffi::c_void;

use cuglass::ash::vk;
use cuglass::bridge::{Api, Image};
use cuglass::{Address, Filter, Format, ImageDesc, Region, Result, Sampling, Shape};

use crate::arguments::{choice, reference, returning, slice, slice_to_fill};
use crate::bridge::{CuglassBridge, OfEitherApi, with_bridge};
use crate::handles::{self, Object};
use crate::status::{CuglassStatus, status_of};

/// How an image's texels are arranged.
#[repr(C)]
pub enum CuglassShape {
    Flat = 0,
    Line = 1,
    Volume = 2,
    LayeredFlat = 3,
    LayeredLine = 4,
    Cube = 5,
    LayeredCube = 6,
}

const SHAPES: [(u32, Shape); 7] = [
    (CuglassShape::Flat as u32, Shape::D2),
    (CuglassShape::Line as u32, Shape::D1),
    (CuglassShape::Volume as u32, Shape::D3),
    (CuglassShape::LayeredFlat as u32, Shape::Layered2D),
    (CuglassShape::LayeredLine as u32, Shape::Layered1D),
    (CuglassShape::Cube as u32, Shape::Cube),
    (CuglassShape::LayeredCube as u32, Shape::LayeredCube),
];

/// An image's format, size and shape. For a 2D image with one level, the first three fields are enough.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CuglassImageDesc {
    /// A `CuglassFormat`, or the same as a `VkFormat`.
    pub format: u32,
    pub width: u32,
    /// This is 1 for a line.
    pub height: u32,
    /// Its slices or layers, with six for each cube. 0 stands for 1.
    pub depth: u32,
    /// Its mip levels. 0 stands for 1.
    pub levels: u32,
    /// A `CuglassShape`.
    pub shape: u32,
}

/// A box of texels in one mip level.
#[repr(C)]
pub struct CuglassRegion {
    pub level: u32,
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

/// What a coordinate outside a texture reads.
#[repr(C)]
pub enum CuglassAddress {
    Clamp = 0,
    Wrap = 1,
    Mirror = 2,
    Border = 3,
}

/// The settings of a texture object. With zeros, it has no filter, and coordinates from 0 to 1 that clamp at the edges.
#[repr(C)]
pub struct CuglassSampling {
    /// Whether neighbouring texels are blended.
    pub linear: bool,
    /// Whether neighbouring mip levels are blended.
    pub linear_between_levels: bool,
    /// Whether coordinates count texels of level 0.
    pub in_texels: bool,
    /// Whether a normalised format gives its integers as they are, as under `cudaReadModeElementType`.
    pub read_elements: bool,
    /// Whether an sRGB format is left as it is stored, and not decoded to linear light.
    pub keep_srgb: bool,
    /// A `CuglassAddress` along each of x, y and z.
    pub address: [u32; 3],
    /// The red, green, blue and alpha of the border.
    pub border: [f32; 4],
    /// Added to the level of detail.
    pub mip_bias: f32,
    /// The greatest ratio of anisotropic filtering, up to 16. 0 is off.
    pub anisotropy: u32,
}

/// An image that kernels and the graphics API both use. In Vulkan it rests in `GENERAL` layout, unless it was adopted.
pub struct CuglassImage {
    texels: OfEitherApi,
    desc: ImageDesc,
}

impl Object for CuglassImage {
    const NAME: &str = "image";
}

impl CuglassImage {
    pub(crate) fn handle_for<A: Api>(image: Image<A>) -> *mut Self {
        handles::insert(Self { desc: *image.desc(), texels: OfEitherApi::new(image) })
    }

    pub(crate) fn with<A: Api, R>(handle: *const Self, work: impl FnOnce(&mut Image<A>) -> Result<R>) -> Result<R> {
        handles::get(handle)?.texels.with(Self::NAME, work)
    }
}

pub(crate) fn format_of(format: u32) -> Result<Format> {
    Format::from_vulkan(vk::Format::from_raw(format.cast_signed()))
}

impl CuglassImageDesc {
    pub(crate) fn to_rust(self) -> Result<ImageDesc> {
        let mut desc = ImageDesc::new(format_of(self.format)?, self.width, self.height).with_levels(self.levels.max(1));
        desc.shape = choice(self.shape, &SHAPES, "CuglassShape")?;
        desc.depth = self.depth.max(1);
        Ok(desc)
    }
}

impl From<ImageDesc> for CuglassImageDesc {
    fn from(ImageDesc { format, shape, width, height, depth, levels, .. }: ImageDesc) -> Self {
        let shape = SHAPES.iter().find(|(_, known)| *known == shape).expect("the table has every shape").0;
        Self { format: format.to_vulkan().as_raw().cast_unsigned(), width, height, depth, levels, shape }
    }
}

impl CuglassSampling {
    pub(crate) fn to_rust(&self) -> Result<Sampling> {
        let modes = [
            (CuglassAddress::Clamp as u32, Address::Clamp),
            (CuglassAddress::Wrap as u32, Address::Wrap),
            (CuglassAddress::Mirror as u32, Address::Mirror),
            (CuglassAddress::Border as u32, Address::Border),
        ];
        let [x, y, z] = self.address.map(|mode| choice(mode, &modes, "CuglassAddress"));
        let filter = |is_linear| if is_linear { Filter::Linear } else { Filter::Nearest };
        Ok(Sampling {
            filter: filter(self.linear),
            mip_filter: filter(self.linear_between_levels),
            address: [x?, y?, z?],
            border: self.border,
            normalized: !self.in_texels,
            decode_srgb: !self.keep_srgb,
            read_elements: self.read_elements,
            mip_bias: self.mip_bias,
            anisotropy: self.anisotropy.max(1),
            ..Sampling::NEAREST
        })
    }
}

/// A region, or with none, all of level 0.
fn region_of(region: Option<&CuglassRegion>, desc: &ImageDesc) -> Region {
    region.map_or(desc.region(0), |&CuglassRegion { level, origin, extent }| Region { level, origin, extent })
}

/// Makes an image, filled with zero bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_image_create(
    bridge: *mut CuglassBridge,
    desc: *const CuglassImageDesc,
    result: *mut *mut CuglassImage,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let desc = reference(desc, "desc")?.to_rust()?;
            with_bridge!(bridge, gpu => Image::new(gpu, desc).map(CuglassImage::handle_for))
        })
    }
}

/// Destroys an image, once the commands that have been submitted have finished with it. An adopted one stays yours.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_image_destroy(image: *mut CuglassImage) -> CuglassStatus {
    handles::destroy(image)
}

/// Its format, size and shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_image_desc(image: *mut CuglassImage, result: *mut CuglassImageDesc) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointer.
    unsafe { returning(result, || Ok(handles::get(image)?.desc.into())) }
}

/// Fills a region from `size` bytes of tightly packed texels, in order with the graphics work. A null `region` is all of
/// level 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_image_write(
    bridge: *mut CuglassBridge,
    image: *mut CuglassImage,
    region: *const CuglassRegion,
    texels: *const c_void,
    size: usize,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointers.
        let (region, texels) = unsafe { (region.as_ref(), slice(texels.cast::<u8>(), size, "texels")?) };
        let region = region_of(region, &handles::get(image)?.desc);
        with_bridge!(bridge, gpu => CuglassImage::with(image, |image| gpu.write_region(image, region, texels)))
    })
}

/// Waits for the graphics work, and reads a region as `size` bytes of tightly packed texels. A null `region` is all of
/// level 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_image_read(
    bridge: *mut CuglassBridge,
    image: *mut CuglassImage,
    region: *const CuglassRegion,
    texels: *mut c_void,
    size: usize,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointers.
        let (region, texels) = unsafe { (region.as_ref(), slice_to_fill(texels, size, "texels")?) };
        let region = region_of(region, &handles::get(image)?.desc);
        with_bridge!(bridge, gpu => CuglassImage::with(image, |image| gpu.read_region_into(image, region, texels)))
    })
}
