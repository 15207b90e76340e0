//! The Vulkan bridge, as the code that all bridges share sees it.

use std::sync::Arc;

use super::queue::{Queue, Retiring};
use super::record::module::Recorded;
use super::resource::raw_buffer::BufferCore;
use super::resource::raw_image::ImageCore;
use super::{Bridge, Buffer, Image, Module};
use crate::bridge::api::Visit;
use crate::bridge::module::Loaded;
use crate::bridge::subresource::Part;
use crate::bridge::{Graphics, Lender, Link};
use crate::error::{Error, Result};
use crate::kernel::args::{Backend, Use};
use crate::param::{BufferView, ImageView, Param};
use crate::{ImageDesc, cuda};

/// The remedy for what only the recorded route cannot do.
pub(crate) const LEND_INSTEAD: &str = "load the module with ModuleOptions::route set to Route::Lent";

crate::bridge::verbs::verbs!();

impl Backend for Bridge {
    type Image = Retiring<ImageCore>;
    type Buffer = Retiring<BufferCore>;
    type Lender = Lender<Self>;
}

impl Graphics for Bridge {
    type Queue = Queue;
    type ImageCore = ImageCore;
    type BufferCore = BufferCore;
    type Recorded = Recorded;

    fn desc(image: &ImageCore) -> &ImageDesc {
        &image.desc
    }

    fn size(buffer: &BufferCore) -> u64 {
        buffer.size
    }

    fn array<'a>(image: &'a ImageCore, link: &Link) -> Result<&'a cuda::Array> {
        image.cuda(link)
    }

    fn linear<'a>(buffer: &'a BufferCore, link: &Link) -> Result<&'a cuda::Linear> {
        buffer.cuda(link)
    }

    fn image_param(module: &Loaded<Self>, image: &ImageCore, view: &ImageView, bare: bool) -> Result<Param> {
        match &module.recorded.module {
            Some(recorded) => image.recorded_param(&recorded.recorder, view, bare),
            None => image.cuda(&module.link)?.param(view),
        }
    }

    fn buffer_param(module: &Loaded<Self>, buffer: &BufferCore, view: &BufferView) -> Result<Param> {
        match &module.recorded.module {
            Some(_) => buffer.recorded_param(view),
            None => buffer.cuda(&module.link)?.param(view),
        }
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&Link> {
        self.queue.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn upload(&mut self, part: Part<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.staging.upload(part, fill)
    }

    fn download(&mut self, part: Part<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.staging.download(part, take)
    }

    fn hand_off<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.hand_off_then(uses, None, work)
    }
}
