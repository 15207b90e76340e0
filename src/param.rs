//! What a kernel receives for an image or a buffer. `kernels/cuglass.cuh` declares the same structs.

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

use crate::error::{Result, ensure};
use crate::format::Format;
use crate::sampling::Sampling;
use crate::shape::ImageDesc;

/// A handle or address, followed by what the kernel header wants to know about it.
///
/// Drivers copy as many bytes as the kernel's parameter has, so the one value serves both a bare
/// `cudaSurfaceObject_t`, `cudaTextureObject_t` or pointer and the header's larger struct.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Param {
    pub(crate) handle: u64,
    details: [u32; 6],
}

impl Param {
    pub(crate) fn surface(handle: u64, desc: &ImageDesc, level: u32) -> Self {
        let [width, height, depth] = desc.extent(level);
        let format = desc.format;
        let layout = format.channels()
            | format.block_bytes() << 4
            | (format.numeric() as u32) << 12
            | (format.packing() as u32) << 16
            | (desc.shape as u32) << 20;
        Self { handle, details: [width, height, depth, layout, 0, 0] }
    }

    pub(crate) fn texture(handle: u64, desc: &ImageDesc, sampling: &Sampling) -> Self {
        let mut param = Self::surface(handle, desc, 0);
        // Coordinates in texels are exact, so only normalised ones need the header to apply the address modes.
        let [x, y, _] = sampling.address.map(|address| address as u32);
        let addressing = if sampling.normalized { 1 | x << 1 | y << 3 } else { 0 };
        param.details[4..].copy_from_slice(&[desc.levels, addressing]);
        param
    }

    pub(crate) fn span(address: u64, len: usize) -> Self {
        bytemuck::cast([address, len as u64, 0, 0])
    }
}

/// A way for a kernel to see an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageView {
    /// A surface on a mip level.
    Surface(u32),
    Texture(Sampling),
}

impl ImageView {
    pub(crate) fn check(&self, desc: &ImageDesc) -> Result<()> {
        match self {
            Self::Surface(level) => desc.check_surface(*level),
            Self::Texture(sampling) => sampling.check(desc.format),
        }
    }

    pub(crate) fn param(&self, handle: u64, desc: &ImageDesc) -> Param {
        match self {
            Self::Surface(level) => Param::surface(handle, desc, *level),
            Self::Texture(sampling) => Param::texture(handle, desc, sampling),
        }
    }
}

/// A way for a kernel to see a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BufferView {
    /// Its address and this number of elements.
    Span(usize),
    /// A texture that is indexed like an array.
    Linear(Format),
    /// A 2D texture whose rows lie `pitch` bytes apart.
    Pitched { desc: ImageDesc, pitch: usize, sampling: Sampling },
}

/// A way for a kernel to see a resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Image(ImageView),
    Buffer(BufferView),
}

/// The driver objects behind a resource's parameters: made on first use, and kept while it lives.
pub(crate) struct ViewCache<Key, Object>(Mutex<Vec<(Key, Param, Object)>>);

impl<Key: Copy + PartialEq, Object> ViewCache<Key, Object> {
    /// Drivers have only a few thousand samplers, which settings that change on every frame would use up.
    const LIMIT: usize = 256;

    pub fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: &Key, make: impl FnOnce() -> Result<(Param, Object)>) -> Result<Param> {
        let mut made = self.0.lock();
        if let Some((_, param, _)) = made.iter().find(|(known, ..)| known == key) {
            return Ok(*param);
        }
        ensure!(made.len() < Self::LIMIT, InvalidSampling,
            "one resource has been sampled in {} different ways", Self::LIMIT;
            "pass values that change, such as a level of detail, to the kernel as arguments");
        let (param, object) = make()?;
        made.push((*key, param, object));
        Ok(param)
    }
}
