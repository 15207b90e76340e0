//! Copies on the GPU between images and linear memory.

use ash::vk;
use bytemuck::{Pod, Zeroable};
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop, sys};

use super::buffer::SharedBuffer;
use crate::bridge::Graphics;
use crate::cuda::Direction;
use crate::error::{ErrorKind, Result, ensure};
use crate::kernel::args::{Access, Arg, Resource, Value};
use crate::param::BufferView;
use crate::shape::{Region, Rows};
use crate::vulkan::queue::barrier;
use crate::vulkan::queue::barrier::BarrierPoint;
use crate::vulkan::{Bridge, Buffer, Image};
use crate::{LaunchConfig, Route, cuda};

const PTX: &str = include_str!("../../../kernels/copy.ptx");

/// `Params` in kernels/copy.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyParams {
    offset: u64,
    pitch: u64,
    origin: [u32; 3],
    width: u32,
    height: u32,
    into_image: u32,
}

/// Where some device memory is.
pub enum Located<'a> {
    Shared(&'a SharedBuffer),
    /// An address, a size in bytes, and what orders the stream's use of them with their own stream's.
    Cuda(sys::CUdeviceptr, usize, (SyncOnDrop<'a>, cuda::Borrowed<'a>)),
}

/// Device memory as a kernel's pointer.
pub(crate) struct Accessed<'a>(pub &'a Located<'a>, pub Access);

impl Arg<Bridge> for Accessed<'_> {
    fn value(&self) -> Value<'_, Bridge> {
        match self.0 {
            Located::Shared(buffer) => Value::Buffer(buffer, BufferView::Span(0), self.1),
            Located::Cuda(address, ..) => Value::Bytes(bytemuck::bytes_of(address)),
        }
    }
}

/// Linear memory on the GPU: a [`Buffer`], which Vulkan reaches with no switch, or a cudarc slice or view,
/// for which the image is lent.
pub trait DeviceMemory {
    #[doc(hidden)]
    fn locate<'a>(&'a self, context: Result<&'a cuda::Context>) -> Result<Located<'a>>;
}

/// [`DeviceMemory`] that can be written.
pub trait DeviceMemoryMut {
    #[doc(hidden)]
    fn locate_mut<'a>(&'a mut self, context: Result<&'a cuda::Context>) -> Result<Located<'a>>;
}

impl<T: Pod> DeviceMemory for Buffer<T> {
    fn locate<'a>(&'a self, _: Result<&'a cuda::Context>) -> Result<Located<'a>> {
        Ok(Located::Shared(&self.inner))
    }
}

impl<T: Pod> DeviceMemoryMut for Buffer<T> {
    fn locate_mut<'a>(&'a mut self, context: Result<&'a cuda::Context>) -> Result<Located<'a>> {
        self.locate(context)
    }
}

macro_rules! cudarc_memory {
    ($($type:ty: $trait:ident $method:ident $pointer:ident $($mut:ident)?;)+) => {$(
        impl<T: Pod> $trait for $type {
            fn $method<'a>(&'a $($mut)? self, context: Result<&'a cuda::Context>) -> Result<Located<'a>> {
                let (context, bytes) = (context?, DeviceSlice::num_bytes(self));
                let borrowed = context.borrow_from(DeviceSlice::stream(self))?;
                let (address, ordered) = self.$pointer(context.stream());
                Ok(Located::Cuda(address, bytes, (ordered, borrowed)))
            }
        }
    )+};
}

cudarc_memory! {
    CudaSlice<T>: DeviceMemory locate device_ptr;
    CudaView<'_, T>: DeviceMemory locate device_ptr;
    CudaViewMut<'_, T>: DeviceMemory locate device_ptr;
    CudaSlice<T>: DeviceMemoryMut locate_mut device_ptr_mut mut;
    CudaViewMut<'_, T>: DeviceMemoryMut locate_mut device_ptr_mut mut;
}

impl Bridge {
    /// Copies linear or pitched memory to a region of an image, in order with the queue and the stream.
    pub fn copy_to_image(
        &mut self,
        from: &impl DeviceMemory,
        rows: Rows,
        image: &mut Image,
        region: Region,
    ) -> Result<()> {
        self.with_context(|gpu, context| gpu.copy(Direction::In, from.locate(context)?, rows, image, region))
    }

    /// Copies a region of an image to linear or pitched memory, in order with the queue and the stream.
    pub fn copy_from_image(
        &mut self,
        image: &Image,
        region: Region,
        to: &mut impl DeviceMemoryMut,
        rows: Rows,
    ) -> Result<()> {
        self.with_context(|gpu, context| gpu.copy(Direction::Out, to.locate_mut(context)?, rows, image, region))
    }

    /// Runs `work` with the context current, if there is one. cudarc would make it so, and leave it.
    pub(crate) fn with_context<T>(
        &mut self,
        work: impl FnOnce(&mut Self, Result<&cuda::Context>) -> Result<T>,
    ) -> Result<T> {
        let context = self.link().map(|link| link.context.clone());
        let _current = context.as_ref().ok().map(|context| context.enter()).transpose()?;
        work(self, context.as_deref().map_err(Clone::clone))
    }

    /// Vulkan's own copies to and from an image reach a tenth of the card's bandwidth, so a recorded kernel does
    /// them where one can. Says whether one did. The rows, an offset and a pitch, have been checked.
    fn copy_by_kernel(
        &mut self,
        direction: Direction,
        buffer: &SharedBuffer,
        rows: [usize; 2],
        image: &Image,
        region: &Region,
    ) -> Result<bool> {
        let is_aligned = buffer.recorded_param(&BufferView::Span(0)).is_ok_and(|span| span.handle.is_multiple_of(16));
        let has_surface =
            image.desc().check_surface(region.level).is_ok() && image.usage().contains(vk::ImageUsageFlags::STORAGE);
        if !(is_aligned && has_surface && self.recorder.is_ok()) {
            return Ok(false);
        }
        let ([offset, pitch], [width, height, depth]) = (rows.map(|bytes| bytes as u64), region.extent);
        let into_image = (direction == Direction::In).into();
        let params = CopyParams { offset, pitch, origin: region.origin, width, height, into_image };
        let grid = LaunchConfig {
            grid_dim: (width.div_ceil(64), height.div_ceil(16), depth),
            block_dim: (16, 16, 1),
            shared_mem_bytes: 0,
        };
        let kernel = self
            .copier
            .take()
            .map_or_else(|| self.own_module(PTX, "the copy", Some(Route::Recorded))?.kernel("copy"), Ok);
        let launched = kernel.and_then(|kernel| {
            let kernel = self.copier.insert(kernel).clone();
            let rows = Accessed(
                &Located::Shared(buffer),
                if direction == Direction::In { Access::Read } else { Access::ReadWrite },
            );
            // SAFETY: these are the arguments in kernels/copy.cu, and the region and the rows are in bounds and aligned.
            self.launch(|pass| unsafe { pass.run(&kernel, grid, (image.surface(region.level), rows, params)) })
        });
        match launched {
            Err(error) if error.kind() == ErrorKind::RouteUnavailable => Ok(false),
            launched => launched.map(|_| true),
        }
    }

    fn copy(
        &mut self,
        direction: Direction,
        memory: Located<'_>,
        rows: Rows,
        image: &Image,
        region: Region,
    ) -> Result<()> {
        let core = image.inner.check_at_rest(&self.queue, "image")?;
        let access = if direction == Direction::In { Access::ReadWrite } else { Access::Read };
        let used = (Resource::Image(image.inner.clone()), access);
        let buffer = match memory {
            Located::Shared(buffer) => buffer,
            Located::Cuda(address, bytes, _ordered) => {
                let link = self.link()?.clone();
                // SAFETY: `locate` has checked the context, and cudarc frees the memory only after the stream has passed it.
                let copy =
                    unsafe { core.cuda(&link)?.device_copy(&link.context, direction, region, (address, bytes), rows) }?;
                return self.handoff(&[used], copy);
            }
        };
        let format = core.desc.format;
        let pitch =
            rows.check(&core.desc.check_region(&region)?, buffer.check_at_rest(&self.queue, "buffer")?.size as usize)?;
        let (texel, start) =
            (format.block_bytes() as usize, if format.packing() == crate::Packing::Depth { 4 } else { 1 });
        ensure!(pitch.is_multiple_of(texel) && rows.offset.is_multiple_of(texel.max(start)), InvalidSize,
            "Vulkan cannot copy {format:?} rows at offset {} with a pitch of {pitch}", rows.offset;
            "make both multiples of {} bytes", texel.max(start));
        if self.copy_by_kernel(direction, buffer, [rows.offset, pitch], image, &region)? {
            return Ok(());
        }
        core.check_copy(direction)?;
        buffer.check_copy(if direction == Direction::In { Direction::Out } else { Direction::In })?;
        let copy =
            [core.copy(&region, rows.offset as u64).buffer_row_length((pitch / texel) as u32 * format.block_side())];
        let (device, uses, general) = (&self.queue.device, [used], vk::ImageLayout::GENERAL);
        // SAFETY: the ranges and usages have been checked, and the command buffer is recording.
        self.queue.submit(|commands| unsafe {
            barrier::record(device, commands, BarrierPoint::BeforeCopy, &uses);
            match direction {
                Direction::In => {
                    device.raw().cmd_copy_buffer_to_image(commands, buffer.buffer.raw, image.raw(), general, &copy)
                }
                Direction::Out => {
                    device.raw().cmd_copy_image_to_buffer(commands, image.raw(), general, buffer.buffer.raw, &copy)
                }
            }
            barrier::record(device, commands, BarrierPoint::AfterCopy, &uses);
            Ok(())
        })
    }
}
