//! The system libraries that a released wheel carries, for a compute server that has only NVIDIA's driver.
//!
//! Each is loaded only where the system has none. Whatever then asks for it by name gets that copy.

use std::path::{Path, PathBuf};

use libloading::Library;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

const VULKAN: &str = "libvulkan.so.1";
const EGL: &str = "libEGL.so.1";
/// What NVIDIA's Vulkan driver loads, each after the ones that it needs.
const FOR_NVIDIA: [&str; 7] =
    ["libXau.so.6", "libXdmcp.so.6", "libxcb.so.1", "libX11.so.6", "libXext.so.6", "libGLdispatch.so.0", EGL];

/// Loads a library for good, and says whether it is the wheel's copy. The error for a missing one comes at its use.
fn load(name: &str, carried: &Path) -> bool {
    // SAFETY: these libraries have no initialisers with preconditions, and are never unloaded.
    let open = |path: &Path| unsafe { Library::new(path) }.map(std::mem::forget).is_ok();
    !open(name.as_ref()) && open(&carried.join(name))
}

/// Whether the system has one of NVIDIA's manifests in a folder of this name.
fn has_manifest(folder: &str) -> bool {
    let files = ["/etc", "/usr/share"].into_iter().flat_map(|root| Path::new(root).join(folder).read_dir()).flatten();
    files.flatten().any(|file| file.file_name().to_string_lossy().contains("nvidia"))
}

/// Adds a folder to the end of a variable's list, which is `usual` if it is not set.
fn append(py: Python<'_>, variable: &str, usual: &str, folder: &Path) -> PyResult<()> {
    let mut list = std::env::var_os(variable).filter(|list| !list.is_empty()).unwrap_or_else(|| usual.into());
    list.push(":");
    list.push(folder);
    py.import("os")?.getattr("environ")?.set_item(variable, list)
}

/// Supplies what the system lacks, once, ahead of the first use of Vulkan.
pub fn supply(py: Python<'_>) -> PyResult<()> {
    static DONE: PyOnceLock<()> = PyOnceLock::new();
    let supply = || {
        let carried = py.import("cuglass")?.getattr("__file__")?.extract::<PathBuf>()?.with_file_name("loaders");
        if !carried.is_dir() {
            return Ok(());
        }
        load(VULKAN, &carried);
        if !Path::new("/dev/nvidiactl").exists() {
            return Ok(());
        }
        // The wheel's EGL knows none of the system's folders.
        let has_own_egl = Vec::from_iter(FOR_NVIDIA.into_iter().filter(|name| load(name, &carried))).contains(&EGL);
        if has_own_egl || !has_manifest("glvnd/egl_vendor.d") {
            let usual = "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d";
            append(py, "__EGL_VENDOR_LIBRARY_DIRS", usual, &carried.join("egl_vendor.d"))?;
        }
        if !has_manifest("vulkan/icd.d") {
            append(py, "XDG_DATA_DIRS", "/usr/local/share:/usr/share", &carried)?;
        }
        PyResult::Ok(())
    };
    DONE.get_or_try_init(py, supply).map(drop)
}
