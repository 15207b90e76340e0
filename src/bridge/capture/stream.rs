//! The stream that captured code is given.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdeviceptr;

use super::scratch::Pool;
use crate::Route;
use crate::error::Result;

/// A pool of either route's memory, with the way to make more.
pub(super) trait Allocator {
    fn take(&mut self, bytes: u64) -> Result<u64>;
    fn give_back(&mut self, address: u64) -> Result<()>;
}

impl<M, Make: FnMut(u64) -> Result<(M, u64)>> Allocator for (&mut Pool<M>, Make) {
    fn take(&mut self, bytes: u64) -> Result<u64> {
        self.0.take(bytes, &mut self.1)
    }

    fn give_back(&mut self, address: u64) -> Result<()> {
        self.0.give_back(address)
    }
}

/// The stream on which the code of a [capture](crate::bridge::Pass::capture) queues its work. It is the calling
/// thread's default stream, `cudaStreamPerThread`.
pub struct CaptureStream<'a> {
    stream: &'a Arc<CudaStream>,
    route: Route,
    scratch: RefCell<&'a mut dyn Allocator>,
}

impl<'a> CaptureStream<'a> {
    pub(super) fn new(stream: &'a Arc<CudaStream>, route: Route, scratch: &'a mut dyn Allocator) -> Self {
        Self { stream, route, scratch: RefCell::new(scratch) }
    }

    /// [`Route::Recorded`] in an attempt to record, in which nothing runs. On any other route the work does run, and
    /// the code is not called again.
    pub fn route(&self) -> Route {
        self.route
    }

    /// Temporary device memory, as Thrust and CUB ask for, that does not keep the work from being recorded.
    ///
    /// It is aligned to 256 bytes, and its contents are undefined. It serves the work that this call of the code queues.
    pub fn scratch(&self, bytes: usize) -> Result<CUdeviceptr> {
        self.scratch.borrow_mut().take(bytes as u64)
    }

    /// Lets later work on this stream have an allocation from [`CaptureStream::scratch`]. The end of the call frees all.
    pub fn free_scratch(&self, address: CUdeviceptr) -> Result<()> {
        self.scratch.borrow_mut().give_back(address)
    }
}

impl Deref for CaptureStream<'_> {
    type Target = Arc<CudaStream>;

    fn deref(&self) -> &Self::Target {
        self.stream
    }
}
