//! Parts of resources, and their copies through the host.

use std::mem::MaybeUninit;
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::{Graphics, Image};
use crate::cuda::{Direction, Flat};
use crate::error::{Result, ensure, error};
use crate::kernel::args::{Access, Resource, Use, distinct};
use crate::{Packing, Region};

/// The largest piece. A large copy goes in several, so that it needs little host memory.
pub(crate) const PIECE_BYTES: usize = 8 << 20;

/// How many threads the host runs at once.
pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Works through jobs on this many threads, the caller's included.
pub(crate) fn share_out<T>(jobs: impl Iterator<Item = T> + Send, threads: usize, work: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs);
    let work_through = || std::iter::from_fn(|| jobs.lock().next()).for_each(&work);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // The others take the jobs of a thread that cannot start.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
}

/// Copies a piece on the host. One thread moves less than the bus does, so a large piece is shared among several.
fn copy_piece(to: &mut [MaybeUninit<u8>], from: &[u8]) {
    let threads = (from.len() >> 20).clamp(1, *CORES);
    let share = from.len().div_ceil(threads).max(1);
    let shares = to.chunks_mut(share).zip(from.chunks(share));
    share_out(shares, threads, |(to, from)| _ = to.write_copy_of_slice(from));
}

/// A checked part of a resource.
pub enum Subresource<'a, B: Graphics> {
    Image(&'a Arc<B::Image>, Region),
    /// An offset and a size in bytes.
    Buffer(&'a Arc<B::Buffer>, u64, usize),
}

impl<B: Graphics> Clone for Subresource<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Graphics> Copy for Subresource<'_, B> {}

impl<'a, B: Graphics> Subresource<'a, B> {
    /// Checks a region of an image.
    pub(crate) fn of(bridge: &B, image: &'a Image<B>, region: Region) -> Result<Self> {
        B::desc(image.inner.check_at_rest(bridge.queue(), "image")?).check_region(&region)?;
        Ok(Self::Image(&image.inner, region))
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Image(image, region) => region.bytes(B::desc(image).format),
            Self::Buffer(_, _, size) => *size,
        }
    }

    pub(crate) fn pieces(self) -> Vec<Self> {
        match self {
            Self::Image(image, region) => {
                region.split(B::desc(image).format, PIECE_BYTES).map(|piece| Self::Image(image, piece)).collect()
            }
            Self::Buffer(buffer, start, size) => (0..size)
                .step_by(PIECE_BYTES)
                .map(|at| Self::Buffer(buffer, start + at as u64, PIECE_BYTES.min(size - at)))
                .collect(),
        }
    }

    pub(crate) fn write<T: Pod>(self, bridge: &mut B, source: &[T]) -> Result<()> {
        let (source, size) = (bytemuck::cast_slice::<T, u8>(source), self.bytes());
        if let Self::Image(image, region) = self {
            ensure!(source.len() == size, InvalidSize,
                "{} bytes were given for {:?} texels of {:?}", source.len(), region.extent, B::desc(image).format;
                "give exactly {size}, with no padding between rows");
        }
        bridge.upload(self, &mut |_, offset, piece| {
            let from = &source[offset..][..piece.len()];
            // SAFETY: only initialised bytes are written.
            copy_piece(unsafe { &mut *(std::ptr::from_mut(piece) as *mut [MaybeUninit<u8>]) }, from);
            Ok(())
        })
    }

    pub(crate) fn read<T: Pod>(self, bridge: &mut B) -> Result<Vec<T>> {
        let (size, element) = (self.bytes(), size_of::<T>());
        if let Self::Image(image, _) = self {
            let format = B::desc(image).format;
            ensure!(size.checked_rem(element) == Some(0), InvalidSize, "{size} bytes cannot be read as elements of {element} bytes";
                "read bytes, channels or texels; one of {format:?} has {} bytes", format.block_bytes());
        }
        let mut all = Vec::<T>::new();
        all.try_reserve_exact(size / element)
            .map_err(|_| error!(OutOfMemory, "the host has no room for {size} bytes"; "read a part at a time"))?;
        let mut filled = 0;
        bridge.download(self, &mut |_, offset, piece| {
            assert!(offset == filled && offset + piece.len() <= size, "pieces come in order");
            // SAFETY: the piece fits in the room that was reserved.
            let room = unsafe { std::slice::from_raw_parts_mut(all.as_mut_ptr().byte_add(offset).cast(), piece.len()) };
            copy_piece(room, piece);
            filled += piece.len();
            Ok(())
        })?;
        // SAFETY: these bytes have been written, and any bytes are a `T`. Zeroing them first would take as long again.
        unsafe { all.set_len(filled / element) };
        Ok(all)
    }
}

/// Zeroes an image if it is compressed. Neither API has a command that clears blocks.
pub(crate) fn zero_blocks<B: Graphics>(bridge: &mut B, image: &Image<B>) -> Result<()> {
    let desc = image.desc();
    (0..desc.levels).filter(|_| desc.format.packing() == Packing::Block).try_for_each(|level| {
        bridge.upload(Subresource::Image(&image.inner, desc.region(level)), &mut |_, _, bytes| {
            bytes.fill(0);
            Ok(())
        })
    })
}

/// Copies to CUDA what it will read.
pub(crate) fn stage_in<B: Graphics>(bridge: &mut B, uses: &[Use<B>]) -> Result<()> {
    stage(bridge, uses, Direction::In, |access| access != Access::Overwrite)
}

/// Copies from CUDA what it wrote. After a failure, a copy that was never filled must not replace the original.
pub(crate) fn stage_out<B: Graphics>(bridge: &mut B, uses: &[Use<B>], succeeded: bool) -> Result<()> {
    let written = |access| access == Access::ReadWrite || (access == Access::Overwrite && succeeded);
    stage(bridge, uses, Direction::Out, written)
}

/// Copies the resources with a `wanted` access in to CUDA, or out of it, and leaves the stream idle.
fn stage<B: Graphics>(
    bridge: &mut B,
    uses: &[Use<B>],
    direction: Direction,
    wanted: impl Fn(Access) -> bool,
) -> Result<()> {
    let link = bridge.link()?.clone();
    let _current = link.context.enter()?;
    // A copy queued behind a kernel that overruns would later land in memory that has been reused.
    link.context.wait()?;
    let mut copy = |piece: Subresource<'_, B>, _, host: &mut [u8]| {
        // SAFETY: the piece is within its resource and as large as `host`, which outlives the wait below.
        unsafe {
            match piece {
                Subresource::Image(image, region) => {
                    let (host, pitch) =
                        (Flat::Host(host.as_mut_ptr()), region.footprint(B::desc(image).format).row_bytes);
                    B::array(image, &link)?.copy(&link.context, direction, &region, host, pitch)?;
                }
                Subresource::Buffer(buffer, start, size) => {
                    B::linear(buffer, &link)?.copy(direction, start, host.as_mut_ptr(), size)?
                }
            }
        }
        link.context.wait()
    };
    for (resource, _) in distinct(uses).into_iter().filter(|(_, access)| wanted(*access)) {
        let parts = match resource {
            Resource::Image(image) => (0..B::desc(image).levels)
                .map(|level| Subresource::Image(image, B::desc(image).region(level)))
                .collect(),
            Resource::Buffer(buffer) => vec![Subresource::Buffer(buffer, 0, B::size(buffer) as usize)],
        };
        for part in parts {
            match direction {
                Direction::In => bridge.download(part, &mut copy)?,
                Direction::Out => bridge.upload(part, &mut copy)?,
            }
        }
    }
    Ok(())
}
