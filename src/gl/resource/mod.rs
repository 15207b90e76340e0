//! The OpenGL and CUDA objects behind images and buffers.

pub(crate) mod adopt;
mod copy;
pub(crate) mod create;
mod pixel_store;
pub(crate) mod storage;
pub(crate) mod transfer;

use std::any::Any;
use std::num::NonZeroU32;
use std::sync::OnceLock;

use bytemuck::Pod;

use super::device::Name;
use super::external::registered::{MappedView, Registration};
use super::{Buffer, Image, Sharing};
use crate::bridge::{CudaLink, get_or_make};
use crate::error::Result;
use crate::{ImageDesc, cuda, vulkan};

/// A resource on CUDA's side. The fields drop in the order that the drivers need.
pub(crate) enum CudaSide<View, ExportedSemaphore> {
    Memory(#[expect(dead_code, reason = "it is only kept")] Name, Box<ExportedSemaphore>),
    Registered(MappedView<View>, Registration),
    Staged(OnceLock<View>),
}

impl<View, ExportedSemaphore> CudaSide<View, ExportedSemaphore> {
    pub fn registration(&self) -> Option<&Registration> {
        if let Self::Registered(_, registration) = self { Some(registration) } else { None }
    }

    pub fn is_memory_object(&self) -> bool {
        matches!(self, Self::Memory(..))
    }

    fn sharing(&self) -> Sharing {
        match self {
            Self::Memory(..) => Sharing::Memory,
            Self::Registered(..) => Sharing::Registered,
            Self::Staged(_) => Sharing::Staged,
        }
    }
}

/// Drop it only once the GPU is done with it. A registration goes before the name, which keeps its own memory.
pub struct RawImage {
    pub(crate) side: CudaSide<cuda::Array, vulkan::resource::raw_image::RawImage>,
    pub(crate) name: Name,
    pub(crate) target: u32,
    pub(crate) desc: ImageDesc,
}

/// As for [`RawImage`].
pub struct RawBuffer {
    pub(crate) side: CudaSide<cuda::Linear, vulkan::resource::raw_buffer::RawBuffer>,
    pub(crate) name: Name,
    /// The bytes of its whole elements, and of all its storage.
    pub(crate) size: u64,
    pub(crate) storage: u64,
}

impl RawImage {
    pub(crate) fn cuda(&self, link: &CudaLink) -> Result<&cuda::Array> {
        match &self.side {
            CudaSide::Memory(_, exported) => exported.cuda(link),
            CudaSide::Registered(mapping, _) => mapping.get(),
            CudaSide::Staged(copy) => get_or_make(copy, || cuda::Array::allocate(&link.context, &self.desc)),
        }
    }
}

impl RawBuffer {
    pub(crate) fn cuda(&self, link: &CudaLink) -> Result<&cuda::Linear> {
        match &self.side {
            CudaSide::Memory(_, exported) => exported.cuda(link),
            CudaSide::Registered(mapping, _) => mapping.get(),
            CudaSide::Staged(copy) => get_or_make(copy, || cuda::Linear::allocate(&link.context, self.size)),
        }
    }
}

/// Whether a dropped object is an image or a buffer that CUDA has registered.
pub(crate) fn is_registered(object: &dyn Any) -> bool {
    object.downcast_ref::<RawImage>().is_some_and(|image| image.side.registration().is_some())
        || object.downcast_ref::<RawBuffer>().is_some_and(|buffer| buffer.side.registration().is_some())
}

fn nonzero(name: &Name) -> NonZeroU32 {
    // Making and adopting both refuse the name 0.
    NonZeroU32::new(name.raw).unwrap_or(NonZeroU32::MAX)
}

impl Image {
    /// The texture, for your own commands. Issue none of them while it is lent. For an adopted
    /// renderbuffer this holds the renderbuffer's name.
    pub fn raw(&self) -> glow::NativeTexture {
        glow::NativeTexture(nonzero(&self.inner.name))
    }

    /// What it binds to, such as `glow::TEXTURE_2D`.
    pub fn target(&self) -> u32 {
        self.inner.target
    }

    /// How CUDA reaches it.
    pub fn sharing(&self) -> Sharing {
        self.inner.side.sharing()
    }
}

impl<T: Pod> Buffer<T> {
    /// The buffer, for your own commands. Issue none of them while it is lent.
    pub fn raw(&self) -> glow::NativeBuffer {
        glow::NativeBuffer(nonzero(&self.inner.name))
    }

    /// How CUDA reaches it.
    pub fn sharing(&self) -> Sharing {
        self.inner.side.sharing()
    }
}
