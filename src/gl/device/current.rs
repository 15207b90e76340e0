//! Which context is current on this thread, through EGL, GLX or WGL.

use std::sync::LazyLock;

use libloading::Library;

type Get = unsafe extern "system" fn() -> usize;

const SOURCES: &[(&str, &str)] = match cfg!(windows) {
    true => &[("opengl32.dll", "wglGetCurrentContext"), ("libEGL.dll", "eglGetCurrentContext")],
    false => &[("libEGL.so.1", "eglGetCurrentContext"), ("libGL.so.1", "glXGetCurrentContext")],
};

static GETTERS: LazyLock<Vec<(Get, Library)>> = LazyLock::new(|| {
    // SAFETY: these libraries have no initialiser with preconditions, and each function returns a pointer.
    let open = |&(library, function): &(&str, &str)| unsafe {
        let library = Library::new(library).ok()?;
        Some((*library.get::<Get>(function).ok()?, library))
    };
    SOURCES.iter().filter_map(open).collect()
});

/// A context: the window system that has it, and its handle there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity(usize, usize);

pub(crate) fn current() -> Option<Identity> {
    // SAFETY: these calls have no preconditions.
    let handles = GETTERS.iter().map(|(get, _)| unsafe { get() });
    handles.enumerate().find(|&(_, handle)| handle != 0).map(|(system, handle)| Identity(system, handle))
}
