//! The bridge itself: attaching it, and what it reports.

use std::cell::OnceCell;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;

use super::Module;
use super::device::{GlContext, Loader};
use super::external::memory::MemoryObjects;
use super::external::{memory, registered};
use super::queue::Queue;
use super::resource::transfer::Scratch;
use crate::bridge::module::Loaded;
use crate::bridge::{CudaLink, DeletionQueue, Graphics};
use crate::error::{Error, Result, error};
use crate::kernel::{ModuleOptions, Reason, Report, Route, choose_route};
use crate::platform::Platform;
use crate::{cuda, kernel};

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
                "CUGLASS_ROUTE pins the recorded route, and OpenGL cannot record kernels"; "unset it, or set it to lent")),
        }
    }

    pub(crate) fn may_stage(&self) -> bool {
        self.sharing.map_or(self.allow_staged, |sharing| sharing == Sharing::Staged)
    }
}

/// Joins an OpenGL context to a CUDA stream, and makes the images, buffers and kernels that they share.
///
/// The context must be current for each call. No call changes its bindings, pixel store or pending error.
/// Dropping the bridge waits for the GPU. It stays on its thread, as the context does:
///
/// ```compile_fail,E0277
/// fn send(gpu: cuglass::gl::Bridge) {
///     std::thread::spawn(move || drop(gpu));
/// }
/// ```
pub struct Bridge {
    pub(crate) queue: Arc<Queue>,
    pub(crate) link: Result<CudaLink>,
    reason: Reason,
    functions: Result<Arc<memory::Functions>>,
    /// Opened when first needed, so that a bridge that only adopts never loads Vulkan.
    objects: OnceCell<Result<MemoryObjects>>,
    pub(crate) scratch: Option<Scratch>,
    _this_thread: PhantomData<*const ()>,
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

/// The CUDA device that the current context draws on or, if it draws on none, the first.
///
/// # Safety
/// The loader gives the current context's functions, or null.
pub unsafe fn cuda_device(mut loader: impl FnMut(&CStr) -> *const c_void) -> Result<cuda::DeviceInfo> {
    // SAFETY: promised by the caller.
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
        // SAFETY: promised by the caller.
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
        // SAFETY: promised by the caller.
        unsafe { Self::assemble(GlContext::load(&mut loader)?, &mut loader, Some(stream), options) }
    }

    /// Attaches to the current context alone. Images, buffers and copies work; whatever needs CUDA is an error.
    ///
    /// # Safety
    /// As for [`Bridge::attach`].
    pub unsafe fn without_cuda(mut loader: impl FnMut(&CStr) -> *const c_void, options: Options) -> Result<Self> {
        // SAFETY: promised by the caller.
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
        let mut link = Err(
            error!(NoDriver, "this bridge was made without CUDA"; "make it with Bridge::attach or Bridge::headless"),
        );
        let mut reason = Reason::Pinned;
        if let Some(context) = &context {
            let cuda::DeviceInfo { name, ordinal, .. } = &context.device;
            let shared = options.sharing != Some(Sharing::Staged) && registered::ordinals(&api)?.contains(ordinal);
            if shared {
                reason = Reason::Device("OpenGL cannot record kernels".into());
            } else if options.sharing != Some(Sharing::Staged) {
                let error = unpaired(&api.renderer, &format!("{name} (device {ordinal})"));
                reason = Reason::Device(error.problem().into());
                options.may_stage().then_some(()).ok_or(error)?;
            }
            link = Ok(CudaLink { context: context.clone(), shares_memory: shared });
        }
        let functions = match options.sharing {
            Some(Sharing::Registered) => {
                Err(error!(RouteUnavailable, "the bridge is pinned to Sharing::Registered"; "leave it unpinned"))
            }
            // SAFETY: promised by the caller.
            _ => unsafe { memory::load(&api, loader) },
        };
        let (queue, objects) = (Queue::new(api, context, options.timeout), OnceCell::new());
        let bridge = Self { queue, link, reason, functions, objects, scratch: None, _this_thread: PhantomData };
        if options.sharing == Some(Sharing::Memory) {
            bridge.objects()?;
        }
        Ok(bridge)
    }

    /// The memory route, or why there is none. The context must be current.
    pub(crate) fn objects(&self) -> Result<&MemoryObjects> {
        let open = || MemoryObjects::open(&self.queue, self.functions.clone()?, &self.link()?.context);
        let open = || open().inspect_err(|error| log::info!("no memory objects: {}", error.problem()));
        self.objects.get_or_init(open).as_ref().map_err(Error::clone)
    }

    /// How the resources that the bridge makes are shared. Adopted ones are registered, unless this is staged.
    pub fn sharing(&self) -> Result<Sharing> {
        self.queue.begin_call()?;
        Ok(match self.link()?.shares_memory {
            true if self.objects().is_ok() => Sharing::Memory,
            true => Sharing::Registered,
            false => Sharing::Staged,
        })
    }

    /// The context's functions, for drawing. Your own `glow::Context` serves as well.
    pub fn gl(&self) -> &Arc<glow::Context> {
        &self.queue.api.glow
    }

    /// The context's `GL_RENDERER`.
    pub fn renderer(&self) -> &str {
        &self.queue.api.renderer
    }

    /// The route that kernels take, and why.
    pub fn report(&self) -> Result<Report> {
        Ok(Report { route: self.link()?.route(), reason: self.reason.clone() })
    }

    /// [`Bridge::module`] with options.
    pub fn module_with(&self, code: impl AsRef<[u8]>, options: &ModuleOptions) -> Result<Module> {
        let link = self.link()?.clone();
        let (_, report) = choose_route::<()>(&options.name, options.route, link.route(), || Err(self.reason.clone()))?;
        let cuda =
            self.queue.check_loss_on_error(kernel::Module::load(&link.context, code.as_ref(), options, false))?;
        Ok(Module::new(&self.queue, Loaded { recorded: (), cuda, link, report }))
    }

    /// Waits for the context's commands and the stream's work. It also unregisters what has been dropped, for which
    /// CUDA waits for its other streams too.
    pub fn wait(&mut self) -> Result<()> {
        self.queue.begin_call()?;
        self.queue.pending_deletes().release_all()?;
        self.queue.finish()
    }
}

impl std::fmt::Debug for Bridge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Bridge").field(&self.renderer()).field(&self.report().ok()).finish()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.queue.close();
    }
}
