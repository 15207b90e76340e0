//! What a loan gives. All of these are launch arguments for cudarc, and none can outlive the loan.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg, SyncOnDrop, sys};

use super::{Array, Context, Direction, Linear};
use crate::error::Result;
use crate::format::Format;
use crate::param::{BufferView, ImageView, Param};
use crate::sampling::Sampling;
use crate::shape::{ImageDesc, Region, Rows};

/// A surface object: a `cudaSurfaceObject_t` or a `cuglass::Surface` in the kernel.
pub struct Surface<'a>(pub(crate) Param, PhantomData<&'a ()>);

/// A texture object: a `cudaTextureObject_t` or a `cuglass::Texture` in the kernel.
pub struct Texture<'a>(pub(crate) Param, PhantomData<&'a ()>);

impl Surface<'_> {
    /// The `CUsurfObject`, valid until the loan ends.
    pub fn raw(&self) -> sys::CUsurfObject {
        self.0.handle
    }
}

impl Texture<'_> {
    /// The `CUtexObject`, valid until the loan ends.
    pub fn raw(&self) -> sys::CUtexObject {
        self.0.handle
    }
}

/// An image that CUDA may read.
pub struct LentImage<'a> {
    array: &'a Array,
    context: &'a Context,
}

impl<'a> LentImage<'a> {
    pub(crate) fn new(array: &'a Array, context: &'a Context) -> Self {
        Self { array, context }
    }

    /// The image's format, shape and size.
    pub fn desc(&self) -> &ImageDesc {
        &self.array.desc
    }

    /// The image as a texture. The object is made on first use and kept with the image.
    pub fn texture(&self, sampling: Sampling) -> Result<Texture<'a>> {
        Ok(Texture(self.array.param(&ImageView::Texture(sampling))?, PhantomData))
    }

    /// The `CUarray` of a mip level, valid until the loan ends.
    pub fn raw_array(&self, level: u32) -> Result<sys::CUarray> {
        self.array.level(level)
    }

    /// Queues a copy of a region to linear or pitched device memory.
    pub fn copy_to<T: Pod>(&self, region: Region, to: &mut impl DevicePtrMut<T>, rows: Rows) -> Result<()> {
        let context = self.context;
        let bytes = to.num_bytes();
        let _borrowed = context.borrow_from(to.stream())?;
        let (address, _ordered) = to.device_ptr_mut(context.stream());
        // SAFETY: the memory is in this context, and cudarc frees it only after the stream has passed this point.
        unsafe { self.array.device_copy(context, Direction::Out, region, (address, bytes), rows) }
    }
}

/// An image that CUDA may read and write. As a launch argument it is a [`Surface`] on level 0.
pub struct LentImageMut<'a> {
    image: LentImage<'a>,
    pub(crate) top: Param,
}

impl<'a> LentImageMut<'a> {
    pub(crate) fn new(array: &'a Array, context: &'a Context) -> Result<Self> {
        Ok(Self { image: LentImage::new(array, context), top: array.param(&ImageView::Surface(0))? })
    }

    /// A mip level as a surface. The object is made on first use and kept with the image.
    pub fn surface(&self, level: u32) -> Result<Surface<'a>> {
        Ok(Surface(self.array.param(&ImageView::Surface(level))?, PhantomData))
    }

    /// Queues a copy from linear or pitched device memory to a region.
    pub fn copy_from<T: Pod>(&mut self, from: &impl DevicePtr<T>, rows: Rows, region: Region) -> Result<()> {
        let context = self.context;
        let _borrowed = context.borrow_from(from.stream())?;
        let (address, _ordered) = from.device_ptr(context.stream());
        // SAFETY: the memory is in this context, and cudarc frees it only after the stream has passed this point.
        unsafe { self.array.device_copy(context, Direction::In, region, (address, from.num_bytes()), rows) }
    }
}

impl<'a> Deref for LentImageMut<'a> {
    type Target = LentImage<'a>;

    fn deref(&self) -> &Self::Target {
        &self.image
    }
}

/// A buffer that CUDA may read: a `const T*` or a `cuglass::Span<const T>` in the kernel.
pub struct LentBuffer<'a, T> {
    memory: &'a Linear,
    context: &'a Context,
    len: usize,
    pub(crate) span: Param,
    _element: PhantomData<&'a [T]>,
}

impl<'a, T> LentBuffer<'a, T> {
    pub(crate) fn new(memory: &'a Linear, context: &'a Context, len: usize) -> Self {
        Self { memory, context, len, span: Param::span(memory.address(), len), _element: PhantomData }
    }

    /// The device address, valid until the loan ends.
    pub fn raw(&self) -> sys::CUdeviceptr {
        self.span.handle
    }

    /// The buffer as a linear texture, for `tex1Dfetch`. The object is made on first use and kept.
    pub fn texture(&self, format: Format) -> Result<Texture<'a>> {
        Ok(Texture(self.memory.param(&BufferView::Linear(format))?, PhantomData))
    }

    /// The buffer as a 2D texture whose rows lie `pitch` bytes apart. The object is made on first use and kept.
    pub fn pitched_texture(&self, desc: ImageDesc, pitch: usize, sampling: Sampling) -> Result<Texture<'a>> {
        Ok(Texture(self.memory.param(&BufferView::Pitched { desc, pitch, sampling })?, PhantomData))
    }
}

/// A buffer that CUDA may read and write: a `T*` or a `cuglass::Span<T>` in the kernel.
pub struct LentBufferMut<'a, T>(pub(crate) LentBuffer<'a, T>);

impl<'a, T> Deref for LentBufferMut<'a, T> {
    type Target = LentBuffer<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Lets cudarc's copies and libraries, such as cuBLAS and cuFFT, take a lent buffer.
macro_rules! device_pointer {
    ($($buffer:ident),+) => {$(
        impl<T> DeviceSlice<T> for $buffer<'_, T> {
            fn len(&self) -> usize {
                self.len
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.context.stream()
            }
        }

        impl<T> DevicePtr<T> for $buffer<'_, T> {
            fn device_ptr<'s>(&'s self, stream: &'s CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'s>) {
                (self.raw(), order(self.stream(), stream))
            }
        }
    )+};
}

device_pointer!(LentBuffer, LentBufferMut);

impl<T> DevicePtrMut<T> for LentBufferMut<'_, T> {
    fn device_ptr_mut<'s>(&'s mut self, stream: &'s CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'s>) {
        self.device_ptr(stream)
    }
}

/// The hand-off covers only the bridge's stream. Safe code can name another, so that one is made to
/// start after the hand-off and to finish before the buffer goes back.
fn order<'s>(own: &CudaStream, used: &'s CudaStream) -> SyncOnDrop<'s> {
    if own == used {
        return SyncOnDrop::Record(None);
    }
    used.context().record_err(used.join(own));
    SyncOnDrop::sync_stream(used)
}

macro_rules! launch_argument {
    ($([$($generics:tt)*] $type:ty => $($param:tt).+;)+) => {$(
        // SAFETY: the parameter is borrowed for as long as the launch holds its address.
        unsafe impl<'a, 'b: 'a, $($generics)*> PushKernelArg<&'b $type> for LaunchArgs<'a> {
            fn arg(&mut self, lent: &'b $type) -> &mut Self {
                self.arg(&lent.$($param).+)
            }
        }

        // SAFETY: the parameter is borrowed for as long as the launch holds its address.
        unsafe impl<'a, 'b: 'a, $($generics)*> PushKernelArg<&'b mut $type> for LaunchArgs<'a> {
            fn arg(&mut self, lent: &'b mut $type) -> &mut Self {
                self.arg(&*lent)
            }
        }
    )+};
}

// SAFETY: `Param` is `repr(C)` and plain data.
unsafe impl cudarc::driver::DeviceRepr for Param {}

launch_argument! {
    [] Surface<'_> => 0;
    [] Texture<'_> => 0;
    [] LentImageMut<'_> => top;
    [T] LentBuffer<'_, T> => span;
    [T] LentBufferMut<'_, T> => span;
}
