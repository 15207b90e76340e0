//! Modules and their kernels.

use std::ffi::{c_char, c_void};

use cuglass::bridge::{Api, Kernel, Module};
use cuglass::gl::OpenGl;
use cuglass::vulkan::Vulkan;
use cuglass::{ErrorKind, Result, Source};

use crate::arguments::{returning, slice, text};
use crate::bridge::{CuglassBridge, OfEitherApi, with_bridge};
use crate::handles::{self, Object};
use crate::status::{CuglassStatus, status_of};

/// Compiled kernels, and their variables.
pub struct CuglassModule(OfEitherApi);

/// A `__global__` function. It keeps its module alive.
pub struct CuglassKernel(OfEitherApi);

impl Object for CuglassModule {
    const NAME: &str = "module";
}

impl Object for CuglassKernel {
    const NAME: &str = "kernel";
}

impl CuglassModule {
    fn handle_for<A: Api>(module: Module<A>) -> *mut Self {
        handles::insert(Self(OfEitherApi::new(module)))
    }

    pub(crate) fn get<A: Api>(handle: *const Self) -> Result<Module<A>> {
        handles::get(handle)?.0.with(Self::NAME, |module: &mut Module<A>| Ok(module.clone()))
    }
}

impl CuglassKernel {
    fn find<A: Api>(module: *const CuglassModule, name: &str) -> Result<*mut Self> {
        Ok(handles::insert(Self(OfEitherApi::new(CuglassModule::get::<A>(module)?.kernel(name)?))))
    }

    pub(crate) fn get<A: Api>(handle: *const Self) -> Result<Kernel<A>> {
        handles::get(handle)?.0.with(Self::NAME, |kernel: &mut Kernel<A>| Ok(kernel.clone()))
    }
}

/// Loads a module from `size` bytes of PTX, a cubin or a fatbin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_module_load(
    bridge: *mut CuglassBridge,
    code: *const c_void,
    size: usize,
    result: *mut *mut CuglassModule,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let code = slice(code.cast::<u8>(), size, "code")?;
            with_bridge!(bridge, gpu => gpu.module(code).map(CuglassModule::handle_for))
        })
    }
}

/// Compiles CUDA C++ with NVRTC, and loads it. `name` is its file's, for errors. It may include `<cuglass.cuh>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_module_compile(
    bridge: *mut CuglassBridge,
    name: *const c_char,
    source: *const c_char,
    result: *mut *mut CuglassModule,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let source = Source::new(text(name, "name")?, text(source, "source")?);
            with_bridge!(bridge, gpu => gpu.compile(&source).map(CuglassModule::handle_for))
        })
    }
}

/// Destroys a module. Its kernels go on working.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_module_destroy(module: *mut CuglassModule) -> CuglassStatus {
    handles::destroy(module)
}

/// The kernel with this symbol or C++ name, such as `blur` or `fx::blur<float>`. Destroy it when you are done with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_module_kernel(
    module: *mut CuglassModule,
    name: *const c_char,
    result: *mut *mut CuglassKernel,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers.
    unsafe {
        returning(result, || {
            let name = text(name, "name")?;
            match CuglassKernel::find::<Vulkan>(module, name) {
                Err(error) if error.kind() == ErrorKind::ForeignResource => CuglassKernel::find::<OpenGl>(module, name),
                found => found,
            }
        })
    }
}

/// Destroys a kernel, once the commands that have been submitted have finished with it.
#[unsafe(no_mangle)]
pub extern "C" fn cuglass_kernel_destroy(kernel: *mut CuglassKernel) -> CuglassStatus {
    handles::destroy(kernel)
}

/// Gives captures `size` bytes of the PTX or fatbin of kernels that the program loads at run time, in place of any code
/// of this name. Kernels that nvcc has built into the program or its libraries need no such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_add_capture_code(
    bridge: *mut CuglassBridge,
    name: *const c_char,
    code: *const c_void,
    size: usize,
) -> CuglassStatus {
    status_of(|| {
        // SAFETY: the caller vouches for its pointers.
        let (name, code) = unsafe { (text(name, "name")?, slice(code.cast::<u8>(), size, "code")?) };
        with_bridge!(bridge, gpu => gpu.add_capture_code(name, code))
    })
}
