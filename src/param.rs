//! What a kernel receives for an image or a buffer. `kernels/cuglass.cuh` declares the same structs.

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

use crate::error::{Result, ensure};
use crate::format::{Format, Numeric};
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

/// The kernel header's `Layout`.
fn layout(desc: &ImageDesc, numeric: Numeric) -> u32 {
    let format = desc.format;
    format.channels()
        | format.block_bytes() << 4
        | (numeric as u32) << 12
        | (format.packing() as u32) << 16
        | (desc.shape as u32) << 20
}

impl Param {
    /// The size of a handle or an address alone.
    pub(crate) const BARE_SIZE: usize = 8;

    /// What a kernel's parameter of this size gets.
    pub(crate) fn bytes(&self, size: usize) -> &[u8] {
        &bytemuck::bytes_of(self)[..size]
    }

    pub(crate) fn surface(handle: u64, desc: &ImageDesc, level: u32) -> Self {
        let [width, height, depth] = desc.extent(level);
        Self { handle, details: [width, height, depth, layout(desc, desc.format.numeric()), 0, 0] }
    }

    pub(crate) fn texture(handle: u64, desc: &ImageDesc, sampling: &Sampling) -> Self {
        let mut param = Self::surface(handle, desc, 0);
        // Coordinates in texels are exact, so only normalised ones need the header to apply the address modes.
        let [x, y, _] = sampling.address.map(|address| address as u32);
        let addressing = if sampling.normalized { 1 | x << 1 | y << 3 } else { 0 };
        param.details[3] = layout(desc, sampling.numeric(desc.format));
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
    /// The address and length of the elements from `start` up to `end`, which may lie outside it until that is checked.
    Span { start: usize, end: usize, element_size: usize },
    /// A texture that is indexed like an array.
    Linear(Format),
    /// A 2D texture whose rows lie `pitch` bytes apart.
    Pitched { desc: ImageDesc, pitch: usize, sampling: Sampling },
}

impl BufferView {
    /// The address of its first byte, with no length.
    pub(crate) const START: Self = Self::Span { start: 0, end: 0, element_size: 1 };

    /// How many bytes into the buffer it starts.
    pub(crate) fn offset(&self) -> u64 {
        match *self {
            Self::Span { start, element_size, .. } => (start as u64).saturating_mul(element_size as u64),
            _ => 0,
        }
    }

    /// The parameter for a checked view that is no texture, of a buffer at this address.
    pub(crate) fn span(&self, address: u64) -> Param {
        let len = if let Self::Span { start, end, .. } = *self { end - start } else { 0 };
        Param::span(address + self.offset(), len)
    }

    /// The texture that it makes of a buffer of `size` bytes, unless it is a span.
    pub(crate) fn texture(&self, size: u64) -> Option<(ImageDesc, Sampling)> {
        match *self {
            Self::Span { .. } => None,
            Self::Linear(format) => {
                let texels = (size / u64::from(format.block_bytes())).try_into().unwrap_or(u32::MAX);
                Some((ImageDesc::line(format, texels), Sampling::NEAREST.in_texels()))
            }
            Self::Pitched { desc, sampling, .. } => Some((desc, sampling)),
        }
    }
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

    /// The first that has been made and passes a test.
    pub fn find(&self, is_wanted: impl Fn(&Key, &Param) -> bool) -> Option<(Key, Param)> {
        self.0.lock().iter().map(|&(key, param, _)| (key, param)).find(|(key, param)| is_wanted(key, param))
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
