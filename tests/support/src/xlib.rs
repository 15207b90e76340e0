//! A window from a toolkit other than winit.

use std::ffi::{c_int, c_uint, c_ulong, c_void};

use cuglass::viewer::raw_window_handle::{self as handles, DisplayHandle, HandleError, WindowHandle};

/// It lasts as long as the process.
pub struct XlibWindow(std::ptr::NonNull<c_void>, c_ulong);

// SAFETY: only the test's thread uses it.
unsafe impl Send for XlibWindow {}
// SAFETY: a shared reference gives only the handles.
unsafe impl Sync for XlibWindow {}

impl XlibWindow {
    pub fn open(width: c_uint, height: c_uint) -> Self {
        type Create = unsafe extern "C" fn(
            *mut c_void,
            c_ulong,
            c_int,
            c_int,
            c_uint,
            c_uint,
            c_uint,
            c_ulong,
            c_ulong,
        ) -> c_ulong;
        // SAFETY: these are the functions' types in Xlib.h, and the library stays loaded.
        unsafe {
            let xlib = Box::leak(Box::new(libloading::Library::new("libX11.so.6").unwrap()));
            let display =
                xlib.get::<unsafe extern "C" fn(*const u8) -> *mut c_void>("XOpenDisplay").unwrap()(std::ptr::null());
            let root = xlib.get::<unsafe extern "C" fn(*mut c_void) -> c_ulong>("XDefaultRootWindow").unwrap()(display);
            let window =
                xlib.get::<Create>("XCreateSimpleWindow").unwrap()(display, root, 0, 0, width, height, 0, 0, 0);
            xlib.get::<unsafe extern "C" fn(*mut c_void, c_ulong) -> c_int>("XMapWindow").unwrap()(display, window);
            Self(std::ptr::NonNull::new(display).unwrap(), window)
        }
    }
}

impl handles::HasDisplayHandle for XlibWindow {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        // SAFETY: the display is never closed.
        Ok(unsafe { DisplayHandle::borrow_raw(handles::XlibDisplayHandle::new(Some(self.0), 0).into()) })
    }
}

impl handles::HasWindowHandle for XlibWindow {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        // SAFETY: the window is never destroyed.
        Ok(unsafe { WindowHandle::borrow_raw(handles::XlibWindowHandle::new(self.1).into()) })
    }
}
