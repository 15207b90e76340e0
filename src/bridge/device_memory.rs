//! Linear memory on the GPU, whether the bridge or cudarc has it.

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop, sys};

use super::{Api, Backend, Bridge, Buffer, BufferRef, Value};
use crate::cuda;
use crate::error::{Error, Result};
use crate::kernel::Access;
use crate::param::BufferView;

/// Where some device memory is.
pub enum Located<'a, B: Backend> {
    Buffer(&'a BufferRef<B>),
    Cuda {
        address: sys::CUdeviceptr,
        bytes: usize,
        /// While these live, the bridge's stream is ordered with the one that the memory lives on.
        _ordering: (SyncOnDrop<'a>, cuda::Borrowed<'a>),
    },
}

impl<B: Backend> Located<'_, B> {
    /// The memory as a kernel's pointer.
    pub(crate) fn as_arg(&self, access: Access) -> Value<'_, B> {
        match self {
            Self::Buffer(buffer) => Value::Buffer(buffer, BufferView::START, access),
            Self::Cuda { address, .. } => Value::Bytes(bytemuck::bytes_of(address)),
        }
    }

    /// Its addresses. A buffer's may differ by route, so they are given as the lowest that are aligned alike.
    pub(crate) fn range(&self) -> std::ops::Range<sys::CUdeviceptr> {
        match *self {
            Self::Buffer(buffer) => B::misalignment(buffer)..B::misalignment(buffer) + B::buffer_size(buffer),
            Self::Cuda { address, bytes, .. } => address..address + bytes as u64,
        }
    }
}

/// Linear memory on the GPU: a [`Buffer`], which the graphics API reaches with no switch, or a cudarc slice or view,
/// for which the image is lent.
pub trait DeviceMemory<A: Api> {
    #[doc(hidden)]
    fn locate<'a>(&'a self, context: Result<&'a cuda::Context>) -> Result<Located<'a, A::Backend>>;
}

/// [`DeviceMemory`] that can be written.
pub trait DeviceMemoryMut<A: Api> {
    #[doc(hidden)]
    fn locate_mut<'a>(&'a mut self, context: Result<&'a cuda::Context>) -> Result<Located<'a, A::Backend>>;
}

impl<T: Pod, A: Api> DeviceMemory<A> for Buffer<T, A> {
    fn locate<'a>(&'a self, _: Result<&'a cuda::Context>) -> Result<Located<'a, A::Backend>> {
        Ok(Located::Buffer(&self.inner))
    }
}

impl<T: Pod, A: Api> DeviceMemoryMut<A> for Buffer<T, A> {
    fn locate_mut<'a>(&'a mut self, _: Result<&'a cuda::Context>) -> Result<Located<'a, A::Backend>> {
        Ok(Located::Buffer(&self.inner))
    }
}

/// Implements one of the two traits for a type of cudarc's, on that type's method for its address.
macro_rules! cudarc_memory {
    ($($type:ty: $trait:ident $method:ident $pointer:ident $($mut:ident)?;)+) => {$(
        impl<T: Pod, A: Api> $trait<A> for $type {
            fn $method<'a>(&'a $($mut)? self, context: Result<&'a cuda::Context>) -> Result<Located<'a, A::Backend>> {
                let context = context?;
                let bytes = DeviceSlice::num_bytes(self);
                let borrowed = context.borrow_from(DeviceSlice::stream(self))?;
                let (address, tracked) = self.$pointer(context.stream());
                Ok(Located::Cuda { address, bytes, _ordering: (tracked, borrowed) })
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

impl<A: Api> Bridge<A> {
    /// Runs `work` with the CUDA context current, if there is one. cudarc would make it current, and leave it so.
    pub(crate) fn with_cuda_context<T>(
        &mut self,
        work: impl FnOnce(&mut Self, Result<&cuda::Context>) -> Result<T>,
    ) -> Result<T> {
        let context = self.backend.link().map(|link| link.context.clone());
        let _current = context.as_ref().ok().map(|context| context.enter()).transpose()?;
        work(self, context.as_deref().map_err(Error::clone))
    }
}
