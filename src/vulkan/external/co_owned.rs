//! Resources that another library, such as wgpu, owns together with the bridge.

use std::sync::Arc;

use ash::vk;

use super::owner::ExternalOwner;
use crate::ImageDesc;
use crate::bridge::{BufferRef, ImageRef};
use crate::error::Result;
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::device::{Object, Owned};
use crate::vulkan::heap::Lease;
use crate::vulkan::resource::memory::Placement;

/// A resource and its memory, which are freed when both libraries have dropped their references.
pub(crate) struct CoOwned<T: Object> {
    _resource: Owned<T>,
    _memory: Option<Placement>,
    _lease: Option<Arc<Lease>>,
}

impl<T: Object> ExternalOwner for Arc<CoOwned<T>> where CoOwned<T>: Send + Sync {}

/// Moves the ownership of a resource out of its `RawImage` or `RawBuffer`, which keeps only the handle.
///
/// # Safety
/// That struct gets a reference as its external owner, and each reference is dropped only when its library's work is
/// done.
unsafe fn co_own<T: Object>(
    resource: &mut Owned<T>,
    memory: &Option<Placement>,
    lease: Option<Arc<Lease>>,
) -> Arc<CoOwned<T>> {
    // SAFETY: the caller keeps the result alive beside the handle.
    let borrowed = unsafe { Owned::adopt(&resource.device, resource.raw) };
    Arc::new(CoOwned { _resource: std::mem::replace(resource, borrowed), _memory: memory.clone(), _lease: lease })
}

impl VulkanBackend {
    /// Makes an image that another library also has, and that rests in `layout`. `share` gets its handle, its usage
    /// and a reference to it, and returns an owner that keeps such a reference.
    ///
    /// # Safety
    /// The other library drops its reference only when its own work on the image is done.
    pub(crate) unsafe fn create_co_owned_image(
        &mut self,
        desc: &ImageDesc,
        layout: vk::ImageLayout,
        share: impl FnOnce(vk::Image, vk::ImageUsageFlags, Arc<CoOwned<vk::Image>>) -> Result<Box<dyn ExternalOwner>>,
    ) -> Result<ImageRef<Self>> {
        let mut raw = self.allocate_image(desc)?;
        // SAFETY: the owner from `share` keeps a reference. If `share` fails, the image has never been used.
        let co_owned = unsafe { co_own(&mut raw.image, &raw.memory, None) };
        raw.external_owner = Some(share(raw.image.raw, raw.usage, co_owned)?);
        raw.layout = layout;
        self.clear_new_image(raw)
    }

    /// Makes a buffer that another library also has, and that library's reference to it.
    ///
    /// # Safety
    /// The other library drops its reference only when its own work on the buffer is done.
    pub(crate) unsafe fn create_co_owned_buffer(
        &mut self,
        size: u64,
    ) -> Result<(BufferRef<Self>, Arc<CoOwned<vk::Buffer>>)> {
        let mut raw = self.allocate_buffer(size)?;
        // SAFETY: the buffer keeps one reference, and the caller vouches for the other.
        let co_owned = unsafe { co_own(&mut raw.buffer, &raw.memory, raw.lease.clone()) };
        raw.external_owner = Some(Box::new(co_owned.clone()));
        Ok((self.clear_new_buffer(raw)?, co_owned))
    }
}
