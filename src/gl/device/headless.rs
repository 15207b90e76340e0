//! An EGL context of the library's own, for users who have none.

use glutin::api::egl::context::PossiblyCurrentContext;
use glutin::api::egl::device::Device;
use glutin::api::egl::display::Display;
use glutin::config::{ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, Version};
use glutin::prelude::*;

use super::GlContext;
use crate::cuda;
use crate::error::{Error, Result, error};
use crate::gl::attach::unpaired;
use crate::gl::external::registered;
use crate::gl::{Bridge, Options};

struct Own(PossiblyCurrentContext);

// SAFETY: EGL's calls may be made on any thread. A context that is current on another refuses to become
// current here, and its destruction waits until it no longer is.
unsafe impl Send for Own {}
// SAFETY: a shared reference reaches nothing: only the drop uses the context.
unsafe impl Sync for Own {}

impl Drop for Own {
    fn drop(&mut self) {
        if self.0.is_current() {
            let _ = self.0.make_not_current_in_place();
        }
    }
}

fn egl_failed(cause: impl std::fmt::Display) -> Error {
    let remedy = match cfg!(windows) {
        true => "NVIDIA's Windows driver has no EGL, so open a window and attach to its context",
        false => "install libegl1 and the GPU's driver, or attach to a context of your own",
    };
    error!(NoDriver, "EGL gives no OpenGL 4.5 context: {cause}"; "{remedy}")
}

/// Makes a context on a device, and makes it current.
fn open(device: &Device) -> Result<(GlContext, Display)> {
    let template = ConfigTemplateBuilder::new()
        .with_surface_type(ConfigSurfaceTypes::empty())
        .with_api(glutin::config::Api::OPENGL);
    let attributes = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(Some(Version::new(4, 5))));
    // SAFETY: no window is named, and the loader is that of the context that has just been made current.
    unsafe {
        let display = Display::with_device(device, None).map_err(egl_failed)?;
        let config = display.find_configs(template.build()).map_err(egl_failed)?.next();
        let config = config.ok_or_else(|| egl_failed("the device has no configuration for it"))?;
        let context = display.create_context(&config, &attributes.with_profile(GlProfile::Core).build(None));
        let own = Own(context.and_then(|context| context.make_current_surfaceless()).map_err(egl_failed)?);
        let mut api = GlContext::load(&mut |name| display.get_proc_address(name))?;
        api.owner = Some(Box::new(own));
        Ok((api, display))
    }
}

impl Bridge {
    /// Opens the first GPU that both CUDA and EGL can use, with a stream and a context of its own.
    /// That context is left current on this thread, in place of any other.
    pub fn headless() -> Result<Self> {
        Self::headless_with(Options::default())
    }

    /// [`Bridge::headless`] with options.
    pub fn headless_with(options: Options) -> Result<Self> {
        let options = options.with_env()?;
        let in_cuda = cuda::devices()?;
        let devices = Vec::from_iter(Device::query_devices().map_err(egl_failed)?);
        let mut failure = egl_failed("it has no device");
        for must_share in [true, false].into_iter().filter(|&must_share| must_share || options.may_stage()) {
            for device in &devices {
                let Ok((api, display)) = open(device).inspect_err(|error| failure = error.clone()) else { continue };
                let ordinal = registered::ordinals(&api)?.first().copied().or((!must_share).then_some(0));
                if let Some(cuda) = ordinal.and_then(|ordinal| in_cuda.get(ordinal)) {
                    // SAFETY: the context is current, and lives as long as its functions.
                    return unsafe {
                        Self::assemble(
                            api,
                            &mut |name| display.get_proc_address(name),
                            Some(cuda.new_stream()?),
                            options,
                        )
                    };
                }
                failure = unpaired(&api.renderer, in_cuda.first().map_or("no device", |cuda| &cuda.name));
            }
        }
        Err(failure)
    }

    /// Makes a headless bridge's context current again, after another has been.
    pub fn make_current(&self) -> Result<()> {
        let own = self.backend.queue.api.owner.as_ref().and_then(|owner| owner.downcast_ref::<Own>());
        let own = own
            .ok_or_else(|| error!(NoContext, "this bridge's context is yours"; "make it current as you usually do"))?;
        own.0.make_current_surfaceless().map_err(egl_failed)
    }
}
