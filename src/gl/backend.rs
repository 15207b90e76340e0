//! The OpenGL bridge, as the code that all bridges share sees it.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::queue::Queue;
use super::resource::{BufferCore, ImageCore};
use super::{Bridge, Buffer, Image, Module};
use crate::bridge::api::Visit;
use crate::bridge::module::Loaded;
use crate::bridge::subresource::Part;
use crate::bridge::{Graphics, Lender, Link, Retiring};
use crate::cuda::Direction;
use crate::error::{Error, Result};
use crate::kernel::args::{Backend, Use};
use crate::param::{BufferView, ImageView, Param};
use crate::{ImageDesc, cuda};

crate::bridge::verbs::verbs!();

impl Backend for Bridge {
    type Image = Retiring<ImageCore, Queue>;
    type Buffer = Retiring<BufferCore, Queue>;
    type Lender = Lender<Self>;
}

impl Graphics for Bridge {
    type Queue = Queue;
    type ImageCore = ImageCore;
    type BufferCore = BufferCore;
    type Recorded = ();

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

    /// A registered resource has no handle until it is mapped, so `launch` fills them all in then.
    fn image_param(_: &Loaded<Self>, image: &ImageCore, view: &ImageView, _: bool) -> Result<Param> {
        view.check(&image.desc).map(|()| Param::zeroed())
    }

    fn buffer_param(_: &Loaded<Self>, _: &BufferCore, _: &BufferView) -> Result<Param> {
        Ok(Param::zeroed())
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn link(&self) -> Result<&Link> {
        self.queue.loss.check()?;
        self.link.as_ref().map_err(Error::clone)
    }

    fn upload(&mut self, part: Part<'_, Self>, fill: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::In, part, fill)
    }

    fn download(&mut self, part: Part<'_, Self>, take: Visit<'_, Self>) -> Result<()> {
        self.transfer(Direction::Out, part, take)
    }

    fn hand_off<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.bracket(uses, work)
    }
}
