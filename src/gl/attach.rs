//! Attaching a bridge to a context, and what it then reports.

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;

use super::backend::GlBackend;
use super::device::{GlContext, Loader};
use super::external::{memory, registered};
use super::queue::Queue;
use super::{Bridge, OpenGl};
use crate::bridge::{Backend, CudaLink};
use crate::cuda;
use crate::error::{Error, Result, error};
use crate::kernel::{Reason, Route, staging_reason};
use crate::platform::Platform;

/// How CUDA reaches an OpenGL resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sharing {
    /// Both import one allocation, and semaphores order them. It takes every format and shape, and gains from
    /// a ring. It needs NVIDIA's Vulkan driver, and is only for what the bridge makes.
    Memory,
    /// CUDA registers the resource, and maps it for each hand-off.
    Registered,
    /// CUDA has a copy, which travels through host memory.
    Staged,
}

/// Settings for a bridge.
#[derive(Clone, Debug)]
pub struct Options {
    /// Pins how the resources that the bridge makes are shared. If the machine cannot do that, it is an error.
    /// With `None`, `CUGLASS_ROUTE` may pin the lent or the staged route.
    pub sharing: Option<Sharing>,
    /// Allows staging where the context is not on CUDA's GPU.
    pub allow_staged: bool,
    /// The longest that the host waits for the GPU. By default, a minute.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { sharing: None, allow_staged: false, timeout: cuda::DEFAULT_TIMEOUT }
    }
}

impl Options {
    /// The same options, with any route that `CUGLASS_ROUTE` pins.
    pub(crate) fn with_env(self) -> Result<Self> {
        if self.sharing.is_some() {
            return Ok(self);
        }
        match Route::pinned(None)? {
            None => Ok(self),
            Some(Route::Lent) => Ok(Self { allow_staged: false, ..self }),
            Some(Route::Staged) => Ok(Self { sharing: Some(Sharing::Staged), ..self }),
            Some(Route::Recorded) => Err(error!(RouteUnavailable,
                "CUGLASS_ROUTE pins the recorded route, and OpenGL cannot record kernels";
                "unset it, or set it to lent")),
        }
    }

    pub(crate) fn may_stage(&self) -> bool {
        self.sharing.map_or(self.allow_staged, |sharing| sharing == Sharing::Staged)
    }
}

pub(crate) fn unpaired(renderer: &str, cuda: &str) -> Error {
    let hint = match Platform::detect() {
        Platform::Native if cfg!(windows) => "choose the NVIDIA GPU for this program in Windows's graphics settings",
        Platform::Wsl => "WSL2 has no NVIDIA OpenGL driver: run natively on Windows or Linux",
        Platform::Container => {
            "start the container with `-e NVIDIA_DRIVER_CAPABILITIES=all`; with two GPUs, also set \
             __NV_PRIME_RENDER_OFFLOAD=1 and __GLX_VENDOR_LIBRARY_NAME=nvidia"
        }
        Platform::Native => "with two GPUs, set __NV_PRIME_RENDER_OFFLOAD=1 and __GLX_VENDOR_LIBRARY_NAME=nvidia",
    };
    error!(NoDevice, "CUDA and OpenGL cannot share memory: CUDA has {cuda}, and GL_RENDERER is \"{renderer}\"";
        "{hint}. Options::allow_staged copies through host memory instead")
}

/// Links the current context to a CUDA context. Also gives the reason why kernels take the link's route.
fn link_to(api: &GlContext, context: Arc<cuda::Context>, options: &Options) -> Result<(Arc<CudaLink>, Reason)> {
    let cuda::DeviceInfo { name, ordinal, .. } = &*context.device;
    let pinned = options.sharing.map(|sharing| if sharing == Sharing::Staged { Route::Staged } else { Route::Lent });
    let sharing = match registered::ordinals(api)?.contains(ordinal) {
        true => Ok(()),
        false => Err(unpaired(&api.renderer, &format!("{name} (device {ordinal})"))),
    };
    let staging = staging_reason(pinned, options.allow_staged, sharing)?;
    let link = CudaLink::new(context, staging.is_none());
    Ok((link, staging.unwrap_or_else(|| Reason::Device("OpenGL cannot record kernels".into()))))
}

/// The CUDA device that the current context draws on or, if it draws on none, the first.
///
/// # Safety
/// The loader gives the current context's functions, or null.
pub unsafe fn cuda_device(mut loader: impl FnMut(&CStr) -> *const c_void) -> Result<cuda::DeviceInfo> {
    // SAFETY: the caller vouches that the loader is the current context's.
    let api = unsafe { GlContext::load(&mut loader) }?;
    cuda::DeviceInfo::of(registered::ordinals(&api)?.first().copied().unwrap_or(0))
}

impl Bridge {
    /// Attaches to the current context and your CUDA stream, which must be on the same GPU. `loader` is the
    /// function that you give to glow.
    ///
    /// # Safety
    /// - The loader gives the current context's functions, or null.
    /// - If the context is destroyed before the bridge and all that it made, no other is made until they are gone.
    /// - Only this context uses the bridge's images and buffers, and none deletes or reallocates them.
    pub unsafe fn attach(loader: impl FnMut(&CStr) -> *const c_void, stream: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: the caller vouches for the loader, and for the context's life and use.
        unsafe { Self::attach_with(loader, stream, Options::default()) }
    }

    /// [`Bridge::attach`] with options.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn attach_with(
        mut loader: impl FnMut(&CStr) -> *const c_void,
        stream: Arc<CudaStream>,
        options: Options,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the loader, and for the context's life and use.
        unsafe { Self::assemble(GlContext::load(&mut loader)?, &mut loader, Some(stream), options) }
    }

    /// Attaches to the current context alone. Images, buffers and copies work; whatever needs CUDA is an error.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn without_cuda(mut loader: impl FnMut(&CStr) -> *const c_void, options: Options) -> Result<Self> {
        // SAFETY: the caller vouches for the loader, and for the context's life and use.
        unsafe { Self::assemble(GlContext::load(&mut loader)?, &mut loader, None, options) }
    }

    /// # Safety
    /// The context is current, and the loader is its own.
    pub(crate) unsafe fn assemble(
        api: GlContext,
        loader: Loader<'_>,
        stream: Option<Arc<CudaStream>>,
        options: Options,
    ) -> Result<Self> {
        let options = if stream.is_some() { options.with_env()? } else { options };
        let context = stream.map(|stream| cuda::Context::for_bridge(stream, options.timeout)).transpose()?;
        let absent =
            error!(NoDriver, "this bridge was made without CUDA"; "make it with Bridge::attach or Bridge::headless");
        let (link, reason) = match context.clone().map(|context| link_to(&api, context, &options)).transpose()? {
            Some((link, reason)) => (Ok(link), reason),
            None => (Err(absent.clone()), Reason::Device(absent.problem().into())),
        };
        let functions = match options.sharing {
            Some(Sharing::Registered) => {
                Err(error!(RouteUnavailable, "the bridge is pinned to Sharing::Registered"; "leave it unpinned"))
            }
            // SAFETY: the caller vouches that the context is current, and that the loader is its own.
            _ => unsafe { memory::load(&api, loader) },
        };
        let backend = GlBackend::new(Queue::new(api, context, options.timeout), link, reason, functions);
        if options.sharing == Some(Sharing::Memory) {
            backend.memory_objects()?;
        }
        Ok(Self::new(OpenGl, backend))
    }

    /// How the resources that the bridge makes are shared. Adopted ones are registered, unless this is staged.
    pub fn sharing(&self) -> Result<Sharing> {
        self.backend.queue.begin_call()?;
        Ok(match self.backend.link()?.shares_memory {
            true if self.backend.memory_objects().is_ok() => Sharing::Memory,
            true => Sharing::Registered,
            false => Sharing::Staged,
        })
    }

    /// The context's functions, for drawing. Your own `glow::Context` serves as well.
    pub fn gl(&self) -> &Arc<glow::Context> {
        &self.backend.queue.api.glow
    }

    /// The context's `GL_RENDERER`.
    pub fn renderer(&self) -> &str {
        &self.backend.queue.api.renderer
    }
}
