//! What every bridge has, written once: images, buffers, kernels, loans and copies.
//!
//! Each API's module names these types for itself, as `vulkan::Bridge` or `gl::Image`, and adds its own handles and
//! calls to them. Code that is generic over [`Api`] works on all of them:
//!
//! ```
//! use cuglass::bridge::{Api, Bridge, Image, Kernel};
//! use cuglass::{ImageDesc, Result};
//!
//! fn render<A: Api>(gpu: &mut Bridge<A>, paint: &Kernel<A>) -> Result<Vec<[u8; 4]>> {
//!     let mut image = Image::new(gpu, ImageDesc::rgba8(640, 480))?;
//!     gpu.launch(|pass| unsafe { pass.run(paint, image.grid(), (&mut image,)) })?;
//!     gpu.read_image(&image)
//! }
//! ```

mod action;
mod api;
mod args;
mod buffer;
mod capture;
mod copy;
mod deletion;
mod device_memory;
mod handoff;
mod image;
mod kernel;
mod lend;
mod loan;
mod loan_list;
pub(crate) mod loss;
mod module;
mod pack;
mod pass;
mod resource;
pub(crate) mod staged;
mod structs;
mod subresource;
mod transfer;
mod variable;

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use parking_lot::Mutex;

pub(crate) use self::action::{Action, Plan, Step, Work};
pub use self::api::Api;
pub(crate) use self::api::{Backend, CudaLink, RingTurn, Sealed};
pub(crate) use self::args::Value;
pub use self::args::{Arg, ArgList, Args, Reaching};
pub(crate) use self::buffer::byte_size;
pub use self::buffer::{Buffer, BufferArg, BufferRange};
pub use self::capture::CaptureStream;
use self::capture::Captures;
pub(crate) use self::copy::BufferImageCopy;
pub(crate) use self::deletion::{DeferredDrop, DeletionQueue, Dropped, PendingDeletes};
pub(crate) use self::device_memory::Located;
pub use self::device_memory::{DeviceMemory, DeviceMemoryMut};
pub use self::handoff::LendContext;
pub(crate) use self::handoff::take_back;
pub use self::image::{Image, ImageArg};
pub use self::kernel::Kernel;
pub use self::lend::{Lend, Overwrite, ReadOnly};
pub use self::loan::Loan;
pub use self::loan_list::{LentList, LoanList};
pub use self::module::Module;
pub(crate) use self::module::ModuleRef;
pub use self::pass::Pass;
pub(crate) use self::resource::{BufferRef, Holder, ImageRef, Resource, Tracked, Use, Uses, distinct, get_or_make};
pub use self::structs::Struct;
pub(crate) use self::subresource::{PIECE_BYTES, Subresource, Visit};
pub use self::variable::Variable;
use crate::error::Result;
use crate::{Report, Route, cuda};

/// Joins a graphics API to a CUDA stream, and makes the images, buffers and kernels that they share.
///
/// Dropping it waits for the graphics work. What it made may outlive it.
pub struct Bridge<A: Api> {
    /// What is loaded on first use and then kept, such as the library's own kernels: at most one value of each type.
    cache: Vec<Box<dyn Any + Send + Sync>>,
    /// The memory of the last pass, kept for the next.
    spare_plan: Option<Box<Plan<A::Backend>>>,
    /// Made by the first capture.
    captures: Option<Arc<Mutex<Captures<A>>>>,
    slowest_route: Option<Route>,
    pub(crate) backend: A::Backend,
    #[cfg_attr(not(feature = "wgpu"), expect(dead_code, reason = "only wgpu has state outside its back end"))]
    pub(crate) api: A,
}

impl<A: Api> Bridge<A> {
    pub(crate) fn new(api: A, backend: A::Backend) -> Self {
        Self { cache: Vec::new(), spare_plan: None, captures: None, slowest_route: None, backend, api }
    }

    /// The device, as CUDA sees it.
    pub fn cuda_device(&self) -> Result<&cuda::DeviceInfo> {
        Ok(&self.backend.link()?.context.device)
    }

    /// The stream that [`Bridge::lend`] lends to, and that lent kernels run on.
    pub fn stream(&self) -> Result<&Arc<CudaStream>> {
        Ok(self.backend.link()?.context.stream())
    }

    /// The route of a module that needs nothing that only CUDA provides, and why.
    pub fn report(&self) -> Result<Report> {
        self.backend.report()
    }

    /// The slowest route that any launch, loan or frame has taken since the last call, if there was one.
    pub fn take_slowest_route(&mut self) -> Option<Route> {
        self.slowest_route.take()
    }

    pub(crate) fn note_route(&mut self, route: Route) {
        self.slowest_route = self.slowest_route.max(Some(route));
    }

    /// Waits for the graphics work, for the work of loans that have ended, and for that of rings and producers that
    /// have been dropped.
    ///
    /// On OpenGL it also unregisters what has been dropped, for which CUDA waits for its other streams too.
    pub fn wait(&mut self) -> Result<()> {
        self.backend.wait()
    }

    /// Waits for the graphics work and for every stream in the CUDA context, and frees all that has been dropped.
    /// Otherwise up to 256 MiB of what was lent stays allocated, since CUDA frees only between kernels.
    pub fn trim(&mut self) -> Result<()> {
        if let Some(captures) = &self.captures {
            captures.lock().trim();
        }
        self.backend.trim()
    }

    /// Calls `work` with the bridge's cached value of type `C`, which `make` gives when it is first needed.
    pub(crate) fn with_cached<C: Any + Send + Sync, T>(
        &mut self,
        make: impl FnOnce(&mut Self) -> Result<C>,
        work: impl FnOnce(&mut Self, &mut C) -> Result<T>,
    ) -> Result<T> {
        let found = self.cache.extract_if(.., |value| value.is::<C>()).next();
        let mut value = match found.and_then(|value| value.downcast().ok()) {
            Some(value) => value,
            None => Box::new(make(self)?),
        };
        let result = work(self, &mut value);
        self.cache.push(value);
        result
    }
}

impl<A: Api> std::fmt::Debug for Bridge<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Bridge").field(&self.backend.device_name()).field(&self.report().ok()).finish()
    }
}
