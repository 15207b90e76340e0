//! The OpenGL and CUDA objects behind images and buffers.

use std::any::Any;
use std::num::NonZeroU32;
use std::sync::OnceLock;

use bytemuck::Pod;

use super::api::Name;
use super::registered::{Mapping, Registration};
use super::{Bridge, Sharing};
use crate::error::Result;
use crate::shared::{self, Link, get_or_make};
use crate::{ImageDesc, cuda, vulkan};

/// A resource on CUDA's side. The fields drop in the order that the drivers need.
pub(super) enum Side<View, Donated> {
    Memory(#[expect(dead_code, reason = "it is only kept")] Name, Box<Donated>),
    Registered(Mapping<View>, Registration),
    Staged(OnceLock<View>),
}

impl<View, Donated> Side<View, Donated> {
    pub fn registration(&self) -> Option<&Registration> {
        if let Self::Registered(_, registration) = self { Some(registration) } else { None }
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
pub struct ImageCore {
    pub(super) side: Side<cuda::Array, vulkan::image_core::ImageCore>,
    pub(super) name: Name,
    pub(super) target: u32,
    pub(super) desc: ImageDesc,
}

/// As for [`ImageCore`].
pub struct BufferCore {
    pub(super) side: Side<cuda::Linear, vulkan::buffer_core::BufferCore>,
    pub(super) name: Name,
    /// The bytes of its whole elements, and of all its storage.
    pub(super) size: u64,
    pub(super) storage: u64,
}

impl ImageCore {
    pub(super) fn cuda(&self, link: &Link) -> Result<&cuda::Array> {
        match &self.side {
            Side::Memory(_, donated) => donated.cuda(link),
            Side::Registered(mapping, _) => mapping.get(),
            Side::Staged(copy) => get_or_make(copy, || cuda::Array::allocate(&link.context, &self.desc)),
        }
    }
}

impl BufferCore {
    pub(super) fn cuda(&self, link: &Link) -> Result<&cuda::Linear> {
        match &self.side {
            Side::Memory(_, donated) => donated.cuda(link),
            Side::Registered(mapping, _) => mapping.get(),
            Side::Staged(copy) => get_or_make(copy, || cuda::Linear::allocate(&link.context, self.size)),
        }
    }
}

/// Whether a dropped object is an image or a buffer that CUDA has registered.
pub(super) fn is_registered(object: &dyn Any) -> bool {
    object.downcast_ref::<ImageCore>().is_some_and(|image| image.side.registration().is_some())
        || object.downcast_ref::<BufferCore>().is_some_and(|buffer| buffer.side.registration().is_some())
}

fn nonzero(name: &Name) -> NonZeroU32 {
    // Making and adopting both refuse the name 0.
    NonZeroU32::new(name.raw).unwrap_or(NonZeroU32::MAX)
}

/// A texture or renderbuffer that kernels and OpenGL both use.
pub type Image = shared::Image<Bridge>;

impl Image {
    /// The texture, for your own commands. Issue none of them from inside a `lend` of it. For an adopted
    /// renderbuffer this holds the renderbuffer's name.
    pub fn raw(&self) -> glow::NativeTexture {
        glow::NativeTexture(nonzero(&self.core.name))
    }

    /// What it binds to, such as `glow::TEXTURE_2D`.
    pub fn target(&self) -> u32 {
        self.core.target
    }

    /// How CUDA reaches it.
    pub fn sharing(&self) -> Sharing {
        self.core.side.sharing()
    }
}

/// An array that kernels and OpenGL both use, at any binding.
pub type Buffer<T> = shared::Buffer<T, Bridge>;

impl<T: Pod> Buffer<T> {
    /// The buffer, for your own commands. Issue none of them from inside a `lend` of it.
    pub fn raw(&self) -> glow::NativeBuffer {
        glow::NativeBuffer(nonzero(&self.core.name))
    }

    /// How CUDA reaches it.
    pub fn sharing(&self) -> Sharing {
        self.core.side.sharing()
    }
}
