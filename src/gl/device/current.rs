//! Which context is current on this thread, through EGL, GLX or WGL.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use libloading::Library;

type Get = unsafe extern "system" fn() -> usize;

type GetProcAddress = unsafe extern "system" fn(*const c_char) -> *const c_void;

/// Each window system's library, and the start of its functions' names.
const SOURCES: &[(&str, &str)] = match cfg!(windows) {
    true => &[("opengl32.dll", "wgl"), ("libEGL.dll", "egl")],
    false => &[("libEGL.so.1", "egl"), ("libGL.so.1", "glX")],
};

struct WindowSystem {
    get_current_context: Get,
    get_proc_address: GetProcAddress,
    library: Library,
}

static SYSTEMS: LazyLock<Vec<WindowSystem>> = LazyLock::new(|| {
    // SAFETY: these libraries have no initialiser with preconditions, and these are their functions' types.
    let open = |&(library, prefix): &(&str, &str)| unsafe {
        let library = Library::new(library).ok()?;
        Some(WindowSystem {
            get_current_context: *library.get(format!("{prefix}GetCurrentContext").as_str()).ok()?,
            get_proc_address: *library.get(format!("{prefix}GetProcAddress").as_str()).ok()?,
            library,
        })
    };
    SOURCES.iter().filter_map(open).collect()
});

/// A context: the window system that has it, and its handle there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity(usize, usize);

pub(crate) fn current() -> Option<Identity> {
    // SAFETY: these calls have no preconditions.
    let handles = SYSTEMS.iter().map(|system| unsafe { (system.get_current_context)() });
    handles.enumerate().find(|&(_, handle)| handle != 0).map(|(system, handle)| Identity(system, handle))
}

/// A loader for whichever context is current, for a program whose context another library has made. It gives null if
/// there is none.
pub fn get_proc_address(name: &CStr) -> *const c_void {
    let Some(Identity(system, _)) = current() else { return std::ptr::null() };
    let WindowSystem { get_proc_address, library, .. } = &SYSTEMS[system];
    // SAFETY: the name ends in a zero, and only the address of a symbol is taken.
    unsafe {
        match get_proc_address(name.as_ptr()) {
            // WGL leaves OpenGL 1.1 to its library's own symbols.
            found if found.is_null() => library.get::<*const c_void>(name).map_or(found, |symbol| *symbol),
            found => found,
        }
    }
}
