//! Images and buffers as the shared code sees them: whose they are, who holds them, and lists of their uses.

use std::ops::Deref;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Backend, CudaLink, DeferredDrop, DeletionQueue};
use crate::error::{Result, ensure};
use crate::kernel::{Access, INLINE_RESOURCES};
use crate::param::{Param, View};

/// Who may use a resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    /// The resource is at rest.
    Graphics,
    /// CUDA has it, until a loan ends or a consumer takes the frame.
    Cuda,
    /// CUDA has it from one draw of the ring to the next.
    Ring,
    /// It has been exported, and this is not its turn in this process.
    OtherProcess,
}

/// An image or a buffer, with who holds it.
pub struct Tracked<T: Send + 'static, Q: DeletionQueue> {
    raw: DeferredDrop<T, Q>,
    holder: AtomicU8,
}

pub(crate) type ImageRef<B> = Arc<Tracked<<B as Backend>::RawImage, <B as Backend>::Queue>>;
pub(crate) type BufferRef<B> = Arc<Tracked<<B as Backend>::RawBuffer, <B as Backend>::Queue>>;

impl<T: Send + 'static, Q: DeletionQueue> Tracked<T, Q> {
    pub(crate) fn new(queue: &Arc<Q>, raw: T) -> Arc<Self> {
        Arc::new(Self { raw: DeferredDrop::new(queue, raw), holder: AtomicU8::new(Holder::Graphics as u8) })
    }

    pub(crate) fn is_held_by(&self, holder: Holder) -> bool {
        self.holder.load(Ordering::Relaxed) == holder as u8
    }

    /// Checks that the resource is this queue's, whoever holds it.
    pub(crate) fn check_owner(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        self.raw.check_owner(queue, what)
    }

    /// Checks that the resource is this queue's and is not lent. It may be a ring's slot, as commands that are
    /// recorded in `Ring::draw` need. `what` names it in the error.
    pub(crate) fn check_not_lent(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        self.raw.check_owner(queue, what)?;
        ensure!(!self.is_held_by(Holder::Cuda), OutOfTurn, "the {what} is lent to CUDA";
            "end its loan first; a loan that is dropped without `end_loan` never gives it back");
        ensure!(!self.is_held_by(Holder::OtherProcess), OutOfTurn, "the {what} is shared with another process";
            "use it inside `Exported::turn`");
        Ok(self)
    }

    /// Checks that the resource is this queue's and that graphics holds it, as a call that submits work needs.
    pub(crate) fn check_at_rest(&self, queue: &Arc<Q>, what: &str) -> Result<&T> {
        ensure!(!self.is_held_by(Holder::Ring), OutOfTurn,
            "the {what} is a slot of a ring, which CUDA holds between draws";
            "use it in the commands of `Ring::draw`, and copy it there if you need it elsewhere");
        self.check_not_lent(queue, what)
    }
}

impl<T: Send + 'static, Q: DeletionQueue> Deref for Tracked<T, Q> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.raw
    }
}

/// A reference to an image or a buffer.
pub enum Resource<B: Backend> {
    Image(ImageRef<B>),
    Buffer(BufferRef<B>),
}

impl<B: Backend> Resource<B> {
    pub(crate) fn check_not_lent(&self, queue: &Arc<B::Queue>) -> Result<()> {
        match self {
            Self::Image(image) => image.check_not_lent(queue, "image").map(drop),
            Self::Buffer(buffer) => buffer.check_not_lent(queue, "buffer").map(drop),
        }
    }

    /// Checks that the resources are this queue's, and that graphics holds them.
    pub(crate) fn check_all_at_rest(uses: &[Use<B>], queue: &Arc<B::Queue>) -> Result<()> {
        uses.iter().try_for_each(|(resource, _)| match resource {
            Self::Image(image) => image.check_at_rest(queue, "image").map(drop),
            Self::Buffer(buffer) => buffer.check_at_rest(queue, "buffer").map(drop),
        })
    }

    pub(crate) fn set_holder_of_all(uses: &[Use<B>], holder: Holder) {
        for (resource, _) in uses {
            match resource {
                Self::Image(image) => image.holder.store(holder as u8, Ordering::Relaxed),
                Self::Buffer(buffer) => buffer.holder.store(holder as u8, Ordering::Relaxed),
            }
        }
    }

    /// The resource as a parameter of a kernel on a stream.
    pub(crate) fn cuda_param(&self, link: &CudaLink, view: &View) -> Result<Param> {
        match (self, view) {
            (Self::Image(image), View::Image(view)) => B::cuda_array(image, link)?.param(view),
            (Self::Buffer(buffer), View::Buffer(view)) => B::cuda_memory(buffer, link)?.param(view),
            _ => unreachable!("an argument pairs a resource with a view of its kind"),
        }
    }

    fn identity(&self) -> usize {
        match self {
            Self::Image(image) => Arc::as_ptr(image).addr(),
            Self::Buffer(buffer) => Arc::as_ptr(buffer).addr(),
        }
    }
}

impl<B: Backend> Clone for Resource<B> {
    fn clone(&self) -> Self {
        match self {
            Self::Image(image) => Self::Image(image.clone()),
            Self::Buffer(buffer) => Self::Buffer(buffer.clone()),
        }
    }
}

/// A resource, and what CUDA does with it.
pub(crate) type Use<B> = (Resource<B>, Access);

/// A list of uses that allocates only when it is long.
pub(crate) type Uses<B> = SmallVec<[Use<B>; INLINE_RESOURCES]>;

/// Each resource once, with an access that covers all its uses.
pub(crate) fn distinct<B: Backend>(uses: &[Use<B>]) -> SmallVec<[(&Resource<B>, Access); INLINE_RESOURCES]> {
    merge_repeats(uses, Resource::identity)
}

fn merge_repeats<R>(
    uses: &[(R, Access)],
    identity: impl Fn(&R) -> usize,
) -> SmallVec<[(&R, Access); INLINE_RESOURCES]> {
    let mut order: SmallVec<[usize; INLINE_RESOURCES]> = (0..uses.len()).collect();
    order.sort_unstable_by_key(|&index| (identity(&uses[index].0), index));
    let mut merged: SmallVec<[_; INLINE_RESOURCES]> =
        order.into_iter().map(|index| (&uses[index].0, uses[index].1)).collect();
    merged.dedup_by(|(later, later_access), (first, first_access)| {
        let is_same = identity(later) == identity(first);
        // An overwrite that comes first stays one, since nothing after it can see the old contents.
        if is_same && *first_access == Access::Read && *later_access != Access::Read {
            *first_access = Access::ReadWrite;
        }
        is_same
    });
    merged
}

/// `OnceLock::get_or_try_init`, which is not yet stable.
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

#[test]
fn repeated_uses_merge_by_what_comes_first() {
    use Access::*;
    for (first, later, merged) in [
        (Overwrite, Read, Overwrite),
        (Read, Overwrite, ReadWrite),
        (Read, Read, Read),
        (ReadWrite, Overwrite, ReadWrite),
    ] {
        let uses = [(1, first), (2, Read), (1, later)];
        assert_eq!(merge_repeats(&uses, |&name| name)[..], [(&1, merged), (&2, Read)]);
    }
}
