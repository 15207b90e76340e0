//! The OpenGL bridge, as the code that all bridges share sees it.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::queue::Queue;
use super::resource::{RawBuffer, RawImage};
use super::{Bridge, Buffer, Image, Module};
use crate::bridge::api::Visit;
use crate::bridge::module::Loaded;
use crate::bridge::subresource::Subresource;
use crate::bridge::{CudaLink, DeferredDrop, Graphics, LendContext};
use crate::cuda::Direction;
use crate::error::{Error, Result};
use crate::kernel::args::{Backend, Use};
use crate::param::{BufferView, ImageView, Param};
use crate::{ImageDesc, cuda};

crate::bridge::verbs::verbs!();

impl Backend for Bridge {
    type Image = DeferredDrop<RawImage, Queue>;
    type Buffer = DeferredDrop<RawBuffer, Queue>;
    type LendContext = LendContext<Self>;
}

impl Graphics for Bridge {
    type Queue = Queue;
    type RawImage = RawImage;
    type RawBuffer = RawBuffer;
    type Recorded = ();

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

    /// A registered resource has no handle until it is mapped, so `launch` fills them all in then.
    fn image_param(_: &Loaded<Self>, image: &RawImage, view: &ImageView, _: bool) -> Result<Param> {
        view.check(&image.desc).map(|()| Param::zeroed())
    }

    fn buffer_param(_: &Loaded<Self>, _: &RawBuffer, _: &BufferView) -> Result<Param> {
        Ok(Param::zeroed())
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&CudaLink> {
        self.queue.loss.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn upload(&mut self, part: Subresource<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::In, part, fill)
    }

    fn download(&mut self, part: Subresource<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::Out, part, take)
    }

    fn handoff<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_handoff(uses, work)
    }
}
