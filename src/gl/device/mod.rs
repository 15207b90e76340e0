//! The context as the bridge uses it: its functions, and the ownership of its objects.
//!
//! glow lacks most of these functions. All but the pixel store's take an object's name, so no binding changes.
//! The user may have an error pending, so the bridge checks beforehand, and never causes or reads one.

pub(crate) mod current;
pub(crate) mod headless;

use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use glow::HasContext;

use self::current::{Identity, current};
use crate::error::{Result, ensure, error};

pub(crate) type Loader<'a> = &'a mut dyn FnMut(&CStr) -> *const c_void;

/// Declares a table of functions, each named as in C without its `gl`.
macro_rules! functions {
    ($table:ident { $($(#[$only:meta])* $name:ident($($parameter:ty),*) $(-> $result:ty)?;)+ }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $($(#[$only])* pub $name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)+
        }

        impl $table {
            /// # Safety
            /// The loader gives the current context's functions, or null.
            pub unsafe fn load(loader: $crate::gl::device::Loader<'_>) -> $crate::Result<Self> {
                Ok(Self {$($(#[$only])* $name: {
                    let found = $crate::gl::device::find(loader, concat!("gl", stringify!($name), "\0"))?;
                    // SAFETY: the type is the one in the OpenGL registry.
                    unsafe { std::mem::transmute::<*const c_void, unsafe extern "system" fn($($parameter),*) $(-> $result)?>(found) }
                },)+})
            }
        }
    };
}

pub(crate) use functions;

pub(crate) fn find(loader: Loader<'_>, name: &str) -> Result<*const c_void> {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
    let found = loader(name);
    ensure!(!found.is_null(), MissingRequirement, "the OpenGL loader has no {}", name.to_string_lossy();
        "pass the get_proc_address of the context's display, and ask for OpenGL 4.5");
    Ok(found)
}

functions! { Functions {
    BindBuffer(u32, u32);
    ClearNamedBufferData(u32, u32, u32, u32, *const c_void);
    ClearTexImage(u32, i32, u32, u32, *const c_void);
    ClientWaitSync(*mut c_void, u32, u64) -> u32;
    CompressedTextureSubImage2D(u32, i32, i32, i32, i32, i32, u32, i32, *const c_void);
    CompressedTextureSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, i32, *const c_void);
    CopyImageSubData(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32);
    CopyNamedBufferSubData(u32, u32, isize, isize, isize);
    CreateBuffers(i32, *mut u32);
    CreateTextures(u32, i32, *mut u32);
    DeleteBuffers(i32, *const u32);
    DeleteSync(*mut c_void);
    DeleteTextures(i32, *const u32);
    FenceSync(u32, u32) -> *mut c_void;
    Flush();
    GetCompressedTextureSubImage(u32, i32, i32, i32, i32, i32, i32, i32, i32, *mut c_void);
    GetIntegerv(u32, *mut i32);
    GetInternalformativ(u32, u32, u32, i32, *mut i32);
    GetNamedBufferParameteri64v(u32, u32, *mut i64);
    GetNamedBufferSubData(u32, isize, isize, *mut c_void);
    GetNamedRenderbufferParameteriv(u32, u32, *mut i32);
    GetString(u32) -> *const c_char;
    GetTextureLevelParameteriv(u32, i32, u32, *mut i32);
    GetTextureParameteriv(u32, u32, *mut i32);
    GetTextureSubImage(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, i32, *mut c_void);
    IsBuffer(u32) -> u8;
    IsRenderbuffer(u32) -> u8;
    IsTexture(u32) -> u8;
    MemoryBarrier(u32);
    NamedBufferStorage(u32, isize, *const c_void, u32);
    PixelStorei(u32, i32);
    TextureParameteri(u32, u32, i32);
    TextureStorage1D(u32, i32, u32, i32);
    TextureStorage2D(u32, i32, u32, i32, i32);
    TextureStorage3D(u32, i32, u32, i32, i32, i32);
    TextureSubImage1D(u32, i32, i32, i32, u32, u32, *const c_void);
    TextureSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
    TextureSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
}}

/// What an older context needs in place of OpenGL 4.5.
const EXTENSIONS: [&str; 8] = [
    "GL_ARB_direct_state_access",
    "GL_ARB_get_texture_sub_image",
    "GL_ARB_clear_texture",
    "GL_ARB_buffer_storage",
    "GL_ARB_copy_image",
    "GL_ARB_internalformat_query2",
    "GL_ARB_shader_image_load_store",
    "GL_ARB_compressed_texture_pixel_storage",
];

/// A context. Its functions may be called only while it is current.
pub(crate) struct GlContext {
    functions: Functions,
    identity: Identity,
    pub glow: Arc<glow::Context>,
    pub vendor: String,
    pub renderer: String,
    /// Whatever destroys the context, if it is the bridge's own.
    pub owner: Option<Box<dyn Any + Send + Sync>>,
}

impl std::ops::Deref for GlContext {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.functions
    }
}

/// The value that a query writes.
pub(crate) fn get<T: Default>(query: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    query(&raw mut value);
    value
}

fn none_current() -> crate::Error {
    error!(NoContext, "no OpenGL context is current on this thread";
        "make the context current before each call on its bridge")
}

impl GlContext {
    /// # Safety
    /// The loader gives the current context's functions, or null.
    pub unsafe fn load(loader: Loader<'_>) -> Result<Self> {
        let identity = current().ok_or_else(none_current)?;
        // SAFETY: a context is current, and the caller vouches for the loader. glow panics if it gets no version.
        unsafe {
            let functions = Functions::load(loader)?;
            let text = |which| {
                let text = (functions.GetString)(which);
                if text.is_null() { String::new() } else { CStr::from_ptr(text).to_string_lossy().into_owned() }
            };
            let vendor = text(glow::VENDOR);
            let renderer = text(glow::RENDERER);
            let version = text(glow::VERSION);
            ensure!(!version.is_empty(), NoContext, "the loader's functions do not reach the current context";
                "pass the get_proc_address of that context's display");
            let glow = Arc::new(glow::Context::from_loader_function_cstr(loader));
            let recent = (glow.version().major, glow.version().minor) >= (4, 5)
                || EXTENSIONS.iter().all(|&name| glow.supported_extensions().contains(name));
            ensure!(recent && !glow.version().is_embedded, MissingRequirement,
                "the context on \"{renderer}\" is {version}"; "ask for desktop OpenGL 4.5");
            Ok(Self { functions, identity, glow, vendor, renderer, owner: None })
        }
    }

    pub fn is_current(&self) -> bool {
        current() == Some(self.identity)
    }

    /// After a reset, a query writes nothing. Asking for the reset's status would take that news from the user.
    /// The context must be current.
    pub fn check_not_reset(&self) -> Result<()> {
        // SAFETY: the query gives one integer.
        ensure!(get(|version| unsafe { (self.GetIntegerv)(glow::MAJOR_VERSION, version) }) != 0, DeviceLost,
            "the OpenGL context has been lost"; "make a new context and bridge");
        Ok(())
    }

    pub fn check_current(&self) -> Result<()> {
        ensure!(current().ok_or_else(none_current)? == self.identity, NoContext,
            "another OpenGL context is current on this thread";
            "make the bridge's context current, or attach a bridge to this one");
        Ok(())
    }
}

/// The name of an object, which is deleted when dropped, unless it is the user's. If the context is not
/// current by then, the object is left to go with it.
pub(crate) struct Name {
    pub raw: u32,
    pub api: Arc<GlContext>,
    delete: Option<Delete>,
}

pub(crate) type Delete = unsafe extern "system" fn(i32, *const u32);

impl Name {
    /// # Safety
    /// `create` makes one object of the kind that `delete` takes.
    pub unsafe fn create(api: &Arc<GlContext>, create: impl FnOnce(*mut u32), delete: Delete) -> Self {
        Self { raw: get(create), api: api.clone(), delete: Some(delete) }
    }

    pub fn adopt(api: &Arc<GlContext>, raw: u32) -> Self {
        Self { raw, api: api.clone(), delete: None }
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        if let Some(delete) = self.delete.filter(|_| self.api.is_current()) {
            // SAFETY: `create` was given this name's function, and the context is current. OpenGL keeps an object
            // until its commands have finished.
            unsafe { delete(1, &self.raw) }
        }
    }
}
