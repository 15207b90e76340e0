//! The Vulkan bridge, as the code that all bridges share sees it.

use std::sync::Arc;

use super::queue::{DeferredDrop, Queue};
use super::record::module::Recorded;
use super::resource::raw_buffer::RawBuffer;
use super::resource::raw_image::RawImage;
use super::{Bridge, Buffer, Image, Module};
use crate::bridge::api::Visit;
use crate::bridge::module::Loaded;
use crate::bridge::subresource::Subresource;
use crate::bridge::{CudaLink, Graphics, LendContext};
use crate::error::{Error, Result};
use crate::kernel::args::{Backend, Use};
use crate::param::{BufferView, ImageView, Param};
use crate::{ImageDesc, cuda};

/// The remedy for what only the recorded route cannot do.
pub(crate) const LEND_INSTEAD: &str = "load the module with ModuleOptions::route set to Route::Lent";

crate::bridge::verbs::verbs!();

impl Backend for Bridge {
    type Image = DeferredDrop<RawImage>;
    type Buffer = DeferredDrop<RawBuffer>;
    type LendContext = LendContext<Self>;
}

impl Graphics for Bridge {
    type Queue = Queue;
    type RawImage = RawImage;
    type RawBuffer = RawBuffer;
    type Recorded = Recorded;

    fn desc(image: &RawImage) -> &ImageDesc {
        &image.desc
    }

    fn size(buffer: &RawBuffer) -> u64 {
        buffer.size
    }

    fn array<'a>(image: &'a RawImage, link: &CudaLink) -> Result<&'a cuda::Array> {
        image.cuda(link)
    }

    fn linear<'a>(buffer: &'a RawBuffer, link: &CudaLink) -> Result<&'a cuda::Linear> {
        buffer.cuda(link)
    }

    fn image_param(module: &Loaded<Self>, image: &RawImage, view: &ImageView, bare: bool) -> Result<Param> {
        match &module.recorded.module {
            Some(recorded) => image.recorded_param(&recorded.recorder, view, bare),
            None => image.cuda(&module.link)?.param(view),
        }
    }

    fn buffer_param(module: &Loaded<Self>, buffer: &RawBuffer, view: &BufferView) -> Result<Param> {
        match &module.recorded.module {
            Some(_) => buffer.recorded_param(view),
            None => buffer.cuda(&module.link)?.param(view),
        }
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&CudaLink> {
        self.queue.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn upload(&mut self, part: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.staging.upload(part, fill)
    }

    fn download(&mut self, part: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.staging.download(part, take)
    }

    fn handoff<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.handoff_then(uses, None, work)
    }
}
