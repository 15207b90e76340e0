//! The resources of a capture, found by the addresses and handles that CUDA has for them.

use std::ops::Range;

use cudarc::driver::sys::CUarray;

use crate::bridge::{Backend, CudaLink, ImageRef, Resource, Use, Value};
use crate::error::Result;
use crate::kernel::{Access, HandleKind};
use crate::param::Param;

pub(super) struct Listed<'a, B: Backend> {
    uses: &'a [Use<B>],
    link: &'a CudaLink,
    /// The addresses of each buffer, sorted.
    ranges: &'a [Range<u64>],
}

impl<'a, B: Backend> Listed<'a, B> {
    /// Each buffer has one address on both sides. `ranges` lends its memory.
    pub fn new(uses: &'a [Use<B>], link: &'a CudaLink, ranges: &'a mut Vec<Range<u64>>) -> Result<Self> {
        ranges.clear();
        for (resource, _) in uses {
            if let Resource::Buffer(buffer) = resource {
                let start = B::address(buffer, link)?;
                ranges.push(start..start + B::buffer_size(buffer));
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        Ok(Self { uses, link, ranges })
    }

    /// Whether these bytes lie in one of the buffers. With a size of 0, the address may be a buffer's end.
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let starting_before = &self.ranges[..self.ranges.partition_point(|range| range.start <= address)];
        starting_before.last().zip(address.checked_add(size)).is_some_and(|(range, end)| end <= range.end)
    }

    /// What a texture or surface object stands for, and the parameter that the code was given with it.
    pub fn view_of(&self, handle: u64, kind: HandleKind) -> Result<Option<(Value<'a, B>, Param)>> {
        let access = if kind == HandleKind::Surface { Access::ReadWrite } else { Access::Read };
        for (resource, _) in self.uses {
            let found = match resource {
                Resource::Image(image) => {
                    let view = B::captured_array(image, self.link)?.view_of(handle, kind == HandleKind::Surface);
                    view.map(|(view, param)| (Value::Image(image, view, access), param))
                }
                Resource::Buffer(_) if kind == HandleKind::Surface => None,
                Resource::Buffer(buffer) => {
                    let view = B::cuda_memory(buffer, self.link)?.view_of(handle);
                    view.map(|(view, param)| (Value::Buffer(buffer, view, access), param))
                }
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The image and the mip level that a CUDA array is.
    pub fn level_of(&self, array: CUarray) -> Result<Option<(&'a ImageRef<B>, u32)>> {
        for (resource, _) in self.uses {
            let Resource::Image(image) = resource else { continue };
            let levels = B::captured_array(image, self.link)?;
            if let Some(level) = (0..levels.desc.levels).find(|&level| levels.level(level).ok() == Some(array)) {
                return Ok(Some((image, level)));
            }
        }
        Ok(None)
    }
}
