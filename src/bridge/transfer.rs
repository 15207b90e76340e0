//! Copies between resources and the host.

use std::mem::MaybeUninit;
use std::ops::Range;

use bytemuck::Pod;

use super::{Api, Backend, Bridge, Buffer, Image, Subresource};
use crate::error::{Result, ensure, error};
use crate::{Format, Region, parallel};

/// Copies a piece on the host. One thread moves less than the bus does, so a large piece is split among several.
fn copy_piece<T: Send>(to: &mut [T], from: &[u8], copy: impl Fn(&mut [T], &[u8]) + Sync) {
    let threads = (from.len() >> 20).clamp(1, *parallel::CORES);
    let share = from.len().div_ceil(threads).max(1);
    parallel::for_each(to.chunks_mut(share).zip(from.chunks(share)), threads, |(to, from)| copy(to, from));
}

/// `source` has the subresource's size.
fn write<B: Backend>(backend: &mut B, to: Subresource<'_, B>, source: &[u8]) -> Result<()> {
    backend.upload(to, &mut |_, offset, piece| {
        copy_piece(piece, &source[offset..][..piece.len()], <[u8]>::copy_from_slice);
        Ok(())
    })
}

/// Writes all of `to`, which has the subresource's size.
fn read_into<B: Backend>(backend: &mut B, from: Subresource<'_, B>, to: &mut [MaybeUninit<u8>]) -> Result<()> {
    let mut filled = 0;
    backend.download(from, &mut |_, offset, piece| {
        assert_eq!(offset, filled, "pieces come in order");
        copy_piece(&mut to[offset..][..piece.len()], piece, |to, from| _ = to.write_copy_of_slice(from));
        filled += piece.len();
        Ok(())
    })?;
    assert_eq!(filled, to.len(), "the pieces make up the subresource");
    Ok(())
}

fn as_bytes<T: Pod>(elements: &mut [MaybeUninit<T>]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the bytes are those of the slice, and neither type requires anything of them.
    unsafe { std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}

/// The subresource holds whole elements.
fn read<T: Pod, B: Backend>(backend: &mut B, from: Subresource<'_, B>) -> Result<Vec<T>> {
    let size = from.bytes();
    let count = size / size_of::<T>();
    let mut elements = Vec::<T>::new();
    elements
        .try_reserve_exact(count)
        .map_err(|_| error!(OutOfMemory, "the host has no room for {size} bytes"; "read a part at a time"))?;
    // Zeroing the elements first would take as long as the copy.
    read_into(backend, from, as_bytes(&mut elements.spare_capacity_mut()[..count]))?;
    // SAFETY: all their bytes have been written, and any bytes are a `T`.
    unsafe { elements.set_len(count) };
    Ok(elements)
}

/// Checks that the host's side of a copy has the size of a region.
fn check_size(given: usize, needed: usize, region: Region, format: Format) -> Result<()> {
    ensure!(given == needed, InvalidSize, "{given} bytes were given for {:?} texels of {format:?}", region.extent;
        "give exactly {needed}, with no padding between rows");
    Ok(())
}

impl<A: Api> Bridge<A> {
    /// Fills level 0 of an image from tightly packed texels, in order with the graphics work.
    pub fn write_image<T: Pod>(&mut self, image: &mut Image<A>, texels: &[T]) -> Result<()> {
        self.write_region(image, image.desc().region(0), texels)
    }

    /// Fills a region of an image from tightly packed texels, in order with the graphics work.
    pub fn write_region<T: Pod>(&mut self, image: &mut Image<A>, region: Region, texels: &[T]) -> Result<()> {
        let to = image.subresource(self, region)?;
        check_size(size_of_val(texels), to.bytes(), region, image.desc().format)?;
        write(&mut self.backend, to, bytemuck::cast_slice(texels))
    }

    /// Waits for the graphics work, and reads level 0 of an image as tightly packed texels.
    pub fn read_image<T: Pod>(&mut self, image: &Image<A>) -> Result<Vec<T>> {
        self.read_region(image, image.desc().region(0))
    }

    /// Waits for the graphics work, and reads a region of an image as tightly packed texels.
    pub fn read_region<T: Pod>(&mut self, image: &Image<A>, region: Region) -> Result<Vec<T>> {
        let from = image.subresource(self, region)?;
        let format = image.desc().format;
        ensure!(from.bytes().checked_rem(size_of::<T>()) == Some(0), InvalidSize,
            "{} bytes cannot be read as elements of {} bytes", from.bytes(), size_of::<T>();
            "read bytes, channels or texels; one of {format:?} has {} bytes", format.block_bytes());
        read(&mut self.backend, from)
    }

    /// [`Bridge::read_region`] into memory of yours, which has exactly the region's size. All of it is written.
    pub fn read_region_into<T: Pod>(
        &mut self,
        image: &Image<A>,
        region: Region,
        texels: &mut [MaybeUninit<T>],
    ) -> Result<()> {
        let from = image.subresource(self, region)?;
        check_size(size_of_val(texels), from.bytes(), region, image.desc().format)?;
        read_into(&mut self.backend, from, as_bytes(texels))
    }

    /// Makes a buffer that holds a copy of `elements`.
    pub fn buffer_from<T: Pod>(&mut self, elements: &[T]) -> Result<Buffer<T, A>> {
        let mut buffer = Buffer::new(self, elements.len())?;
        self.write_buffer(&mut buffer, 0, elements)?;
        Ok(buffer)
    }

    /// Writes elements from index `first` on, in order with the graphics work.
    pub fn write_buffer<T: Pod>(&mut self, buffer: &mut Buffer<T, A>, first: usize, elements: &[T]) -> Result<()> {
        let to = buffer.subresource(self, first..first.saturating_add(elements.len()))?;
        write(&mut self.backend, to, bytemuck::cast_slice(elements))
    }

    /// Waits for the graphics work, and reads a buffer.
    pub fn read_buffer<T: Pod>(&mut self, buffer: &Buffer<T, A>) -> Result<Vec<T>> {
        self.read_range(buffer, 0..buffer.len())
    }

    /// Waits for the graphics work, and reads some of a buffer's elements.
    pub fn read_range<T: Pod>(&mut self, buffer: &Buffer<T, A>, range: Range<usize>) -> Result<Vec<T>> {
        let from = buffer.subresource(self, range)?;
        read(&mut self.backend, from)
    }

    /// Waits for the graphics work, and reads elements from index `first` on into all of some memory of yours.
    pub fn read_buffer_into<T: Pod>(
        &mut self,
        buffer: &Buffer<T, A>,
        first: usize,
        elements: &mut [MaybeUninit<T>],
    ) -> Result<()> {
        let from = buffer.subresource(self, first..first.saturating_add(elements.len()))?;
        read_into(&mut self.backend, from, as_bytes(elements))
    }
}
