//! Textures, renderbuffers and buffers that somebody else made.

use bytemuck::Pod;

use super::{CudaSide, RawBuffer, RawImage, storage};
use crate::ImageDesc;
use crate::bridge::{BufferRef, DeletionQueue, ImageRef, Tracked, byte_size};
use crate::cuda::Context;
use crate::error::{Result, ensure};
use crate::gl::backend::GlBackend;
use crate::gl::device::Name;
use crate::gl::external::registered::{MappedView, Registration};
use crate::gl::{Bridge, Buffer, Image};

impl Bridge {
    /// Adopts your texture, which stays yours, with all its levels. It is 2D, a rectangle, 3D, a 2D array or a cube.
    ///
    /// To resize it, drop the result, with any list that names it, and call [`Bridge::wait`], then reallocate it and adopt it again.
    ///
    /// # Safety
    /// - It is adopted only once at a time.
    /// - If it is deleted before the result's last use, no new object has taken its name by then.
    pub unsafe fn adopt_texture(&mut self, name: u32) -> Result<Image> {
        self.backend.begin_adoption()?;
        let (target, desc) = storage::of_texture(&self.backend.queue.api, name)?;
        self.backend.wrap_image(Name::adopt(&self.backend.queue.api, name), target, desc).map(|inner| Image { inner })
    }

    /// Adopts your renderbuffer, which stays yours.
    ///
    /// # Safety
    /// As for [`Bridge::adopt_texture`].
    pub unsafe fn adopt_renderbuffer(&mut self, name: u32) -> Result<Image> {
        self.backend.begin_adoption()?;
        let desc = storage::of_renderbuffer(&self.backend.queue.api, name)?;
        self.backend
            .wrap_image(Name::adopt(&self.backend.queue.api, name), glow::RENDERBUFFER, desc)
            .map(|inner| Image { inner })
    }

    /// Adopts your buffer, which stays yours, as all the whole elements that fit.
    ///
    /// # Safety
    /// As for [`Bridge::adopt_texture`].
    pub unsafe fn adopt_buffer<T: Pod>(&mut self, name: u32) -> Result<Buffer<T>> {
        self.backend.begin_adoption()?;
        let storage = storage::of_buffer(&self.backend.queue.api, name)?;
        let size = byte_size::<T>(storage as usize / size_of::<T>().max(1))?;
        self.backend.wrap_buffer(Name::adopt(&self.backend.queue.api, name), size, storage).map(Buffer::wrap)
    }
}

impl GlBackend {
    /// A ring or producer that has been dropped may still hold an earlier adoption of the same name.
    fn begin_adoption(&self) -> Result<()> {
        self.queue.pending_deletes().release_all()?;
        self.queue.begin_call()
    }

    /// Registers an object if memory is shared, and otherwise leaves it to be staged.
    fn side<View, ExportedSemaphore>(
        &self,
        register: impl FnOnce(&std::sync::Arc<Context>) -> Result<Registration>,
    ) -> Result<CudaSide<View, ExportedSemaphore>> {
        Ok(match &self.link {
            Ok(link) if link.shares_memory => {
                self.queue.unregister_dropped()?;
                CudaSide::Registered(MappedView::new(), register(&link.context)?)
            }
            _ => CudaSide::Staged(Default::default()),
        })
    }

    /// Takes an image that is as described, while the context is current.
    pub(crate) fn wrap_image(&self, name: Name, target: u32, desc: ImageDesc) -> Result<ImageRef<Self>> {
        desc.check()?;
        // SAFETY: the image has storage, and the link is shared.
        let side = self.side(|context| unsafe { Registration::image(context, name.raw, target, &desc) })?;
        let raw = RawImage { side, name, target, desc };
        raw.check().map(|()| Tracked::new(&self.queue, raw))
    }

    /// Takes a buffer with this much storage, while the context is current.
    pub(crate) fn wrap_buffer(&self, name: Name, size: u64, storage: u64) -> Result<BufferRef<Self>> {
        let is_registered = self.link.as_ref().is_ok_and(|link| link.shares_memory);
        // CUDA reports the size of a registered buffer modulo 4 GiB.
        ensure!(!is_registered || storage < 1 << 32, InvalidSize,
            "CUDA cannot register a buffer of {storage} bytes";
            "split it into buffers of under 4 GiB, or have a bridge with Sharing::Memory make it");
        // SAFETY: the buffer has storage, and the link is shared.
        let side = self.side(|context| unsafe { Registration::buffer(context, name.raw) })?;
        Ok(Tracked::new(&self.queue, RawBuffer { side, name, size, storage }))
    }
}
