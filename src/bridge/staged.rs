//! The staged route: CUDA has its own copy of each resource, which travels through host memory.

use super::{Backend, CudaLink, Resource, Subresource, Use, distinct};
use crate::cuda::{Direction, Flat};
use crate::error::Result;
use crate::kernel::Access;

/// Whether a resource is copied in to CUDA, or out of it. `succeeded` says whether all the work on it was queued.
fn is_copied(direction: Direction, access: Access, succeeded: bool) -> bool {
    match (direction, access) {
        (Direction::In, access) => access != Access::Overwrite,
        (Direction::Out, Access::Read) => false,
        (Direction::Out, Access::ReadWrite) => true,
        // A copy that was never filled must not replace the original.
        (Direction::Out, Access::Overwrite) => succeeded,
    }
}

/// Copies to CUDA what it will read.
pub(crate) fn copy_to_cuda<B: Backend>(backend: &mut B, uses: &[Use<B>]) -> Result<()> {
    copy(backend, uses, Direction::In, true)
}

/// Copies from CUDA what it wrote.
pub(crate) fn copy_from_cuda<B: Backend>(backend: &mut B, uses: &[Use<B>], succeeded: bool) -> Result<()> {
    copy(backend, uses, Direction::Out, succeeded)
}

/// This leaves the bridge's stream idle.
fn copy<B: Backend>(backend: &mut B, uses: &[Use<B>], direction: Direction, succeeded: bool) -> Result<()> {
    let link = backend.link()?.clone();
    let _current = link.context.enter()?;
    // A copy queued behind a kernel that overruns would later land in host memory that has been reused.
    link.context.wait()?;
    let mut visit = |piece: Subresource<'_, B>, _, host: &mut [u8]| copy_piece(&link, direction, piece, host);
    for (resource, access) in distinct(uses) {
        if !is_copied(direction, access, succeeded) {
            continue;
        }
        for subresource in subresources(resource) {
            match direction {
                Direction::In => backend.download(subresource, &mut visit)?,
                Direction::Out => backend.upload(subresource, &mut visit)?,
            }
        }
    }
    Ok(())
}

/// Each level of an image, or all of a buffer.
fn subresources<B: Backend>(resource: &Resource<B>) -> Vec<Subresource<'_, B>> {
    match resource {
        Resource::Image(image) => {
            let desc = B::image_desc(image);
            (0..desc.levels).map(|level| Subresource::Image(image, desc.region(level))).collect()
        }
        Resource::Buffer(buffer) => vec![Subresource::Buffer(buffer, 0, B::buffer_size(buffer) as usize)],
    }
}

/// Copies between CUDA's copy of a piece and the host, and waits for that.
fn copy_piece<B: Backend>(
    link: &CudaLink,
    direction: Direction,
    piece: Subresource<'_, B>,
    host: &mut [u8],
) -> Result<()> {
    // SAFETY: the piece is within its resource and as large as `host`, which outlives the wait below.
    unsafe {
        match piece {
            Subresource::Image(image, region) => {
                let pitch = region.footprint(B::image_desc(image).format).row_bytes;
                let array = B::cuda_array(image, link)?;
                array.copy(&link.context, direction, &region, Flat::Host(host.as_mut_ptr()), pitch)?;
            }
            Subresource::Buffer(buffer, start, size) => {
                B::cuda_memory(buffer, link)?.copy(direction, start, host.as_mut_ptr(), size)?;
            }
        }
    }
    link.context.wait()
}

#[test]
fn each_hint_saves_one_copy_and_a_failed_overwrite_keeps_the_original() {
    let copies = |access, succeeded| [Direction::In, Direction::Out].map(|way| is_copied(way, access, succeeded));
    assert_eq!(copies(Access::Read, true), [true, false]);
    assert_eq!(copies(Access::ReadWrite, false), [true, true]);
    assert_eq!(copies(Access::Overwrite, true), [false, true]);
    assert_eq!(copies(Access::Overwrite, false), [false, false]);
}
