//! Resources that CUDA has registered, and maps for each hand-off.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use cudarc::driver::sys::CUgraphicsRegisterFlags::*;
use cudarc::driver::sys::{self, CUgraphicsResource, CUresult};
use smallvec::SmallVec;

use crate::cuda::driver::{check, cu, cu_get, symbol};
use crate::cuda::{Array, Context, Direction, Flat, Owned, driver};
use crate::error::{ErrorKind, Result, ensure, error, retry};
use crate::gl::device::GlContext;
use crate::kernel::{Access, INLINE_RESOURCES};
use crate::{ImageDesc, Region, Shape};

// cudaGL.h, which cudarc leaves out.
type GetDevices = unsafe extern "system" fn(*mut c_uint, *mut sys::CUdevice, c_uint, c_int) -> CUresult;
type RegisterBuffer = unsafe extern "system" fn(*mut CUgraphicsResource, u32, c_uint) -> CUresult;
type RegisterImage = unsafe extern "system" fn(*mut CUgraphicsResource, u32, u32, c_uint) -> CUresult;

/// The CUDA devices that the current context draws on.
pub(crate) fn ordinals(api: &GlContext) -> Result<Vec<usize>> {
    const ALL: c_int = 1;
    let mut count = 0;
    let mut devices = [0; 16];
    // SAFETY: the type is the header's, and the list has the room that is stated.
    unsafe {
        let get = symbol::<GetDevices>(&driver::load()?.library, "cuGLGetDevices_v2", ErrorKind::NoDriver)?;
        if !api.vendor.contains("NVIDIA") || get(&mut count, devices.as_mut_ptr(), 16, ALL) != CUresult::CUDA_SUCCESS {
            return Ok(Vec::new());
        }
        let drawn_on = |&ordinal: &c_int| {
            cu_get!(cuDeviceGet(ordinal)).is_ok_and(|device| devices[..count.min(16) as usize].contains(&device))
        };
        Ok((0..cu_get!(cuDeviceGetCount())?).filter(drawn_on).map(|ordinal| ordinal as usize).collect())
    }
}

/// Drop it only once the GPU is done with it.
pub(crate) struct Registration {
    resource: Owned<CUgraphicsResource>,
    flags: AtomicU32,
    mapped: AtomicBool,
}

impl Registration {
    /// # Safety
    /// `register` fills in a new resource. The OpenGL context is current.
    unsafe fn new(
        context: &Arc<Context>,
        call: &str,
        register: impl FnOnce(*mut CUgraphicsResource) -> CUresult,
    ) -> Result<Self> {
        let _current = context.enter_relaxed()?;
        let mut raw = std::ptr::null_mut();
        check(call, register(&raw mut raw))?;
        // SAFETY: the resource is new. With no OpenGL context current, unregistering it only fails.
        let resource = unsafe { Owned::new(context, raw, sys::cuGraphicsUnregisterResource) };
        Ok(Self { resource, flags: 0.into(), mapped: false.into() })
    }

    /// # Safety
    /// The name is a buffer with storage, in the current OpenGL context, which is on the CUDA context's GPU.
    pub unsafe fn buffer(context: &Arc<Context>, name: u32) -> Result<Self> {
        const CALL: &str = "cuGraphicsGLRegisterBuffer";
        // SAFETY: the type is the header's, and the caller vouches for the rest.
        unsafe {
            let register = symbol::<RegisterBuffer>(&driver::load()?.library, CALL, ErrorKind::NoDriver)?;
            Self::new(context, CALL, |raw| register(raw, name, 0))
        }
    }

    /// # Safety
    /// As for `buffer`, of a texture or renderbuffer.
    pub unsafe fn image(context: &Arc<Context>, name: u32, target: u32, desc: &ImageDesc) -> Result<Self> {
        const CALL: &str = "cuGraphicsGLRegisterImage";
        let gather = if desc.shape == Shape::D2 { CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER as c_uint } else { 0 };
        let mut result = CUresult::CUDA_SUCCESS;
        // SAFETY: the type is the header's, and the caller vouches for the rest.
        let registered = unsafe {
            let register = symbol::<RegisterImage>(&driver::load()?.library, CALL, ErrorKind::NoDriver)?;
            Self::new(context, CALL, |raw| {
                result = register(raw, name, target, CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST as c_uint | gather);
                result
            })
        };
        ensure!(result != CUresult::CUDA_ERROR_INVALID_VALUE, UnsupportedFormat,
            "CUDA cannot register a {:?} image in {:?}", desc.shape, desc.format;
            "it takes 2D, 3D, 2D array and cube images in unorm, integer and float formats with equal channels; \
             for others, let a bridge with Sharing::Memory make the image");
        registered
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.resource.context
    }

    /// The mapped buffer's address and size. The CUDA context must be current.
    pub fn pointer(&self) -> Result<(sys::CUdeviceptr, usize)> {
        let mut size = 0;
        // SAFETY: the call checks that the resource is a mapped buffer, and only writes its results.
        Ok((unsafe { cu_get!(cuGraphicsResourceGetMappedPointer_v2(&mut size, self.resource.raw)) }?, size))
    }

    /// The mapped image, and its first level. The CUDA context must be current.
    pub fn array(&self) -> Result<(sys::CUmipmappedArray, sys::CUarray)> {
        // SAFETY: the call checks that the resource is a mapped image, and only writes its result.
        unsafe {
            let array = cu_get!(cuGraphicsResourceGetMappedMipmappedArray(self.resource.raw))?;
            Ok((array, cu_get!(cuMipmappedArrayGetLevel(array, 0))?))
        }
    }

    /// Copies a mapped cube map into an array of CUDA's own, or back. CUDA maps its faces only one by one, and
    /// the array that it gives for the whole cannot be sampled. The CUDA context must be current.
    pub fn copy_cube(&self, direction: Direction, copy: &Array) -> Result<()> {
        for (level, face) in (0..copy.desc.levels).flat_map(|level| (0..6).map(move |face| (level, face))) {
            let [width, height, _] = copy.desc.extent(level);
            let region = Region { level, origin: [0, 0, face], extent: [width, height, 1] };
            let pitch = region.footprint(copy.desc.format).row_bytes;
            // SAFETY: the first call checks that the resource is mapped. The face has the region's size and format.
            unsafe {
                let face = cu_get!(cuGraphicsSubResourceGetMappedArray(self.resource.raw, face, level))?;
                copy.copy(self.context(), direction, &region, Flat::Array(face), pitch)?;
            }
        }
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Ok(_current) = retry(|| self.context().enter()) {
            let _ = set_mapped(self.context(), &[(self, Access::Read)], false);
        }
    }
}

/// Maps or unmaps, in one call on the context's stream, those that are not so already. Both contexts must be current.
pub(crate) fn set_mapped(context: &Context, all: &[(&Registration, Access)], mapped: bool) -> Result<()> {
    use sys::CUgraphicsMapResourceFlags::*;
    let mut raw = SmallVec::<[_; INLINE_RESOURCES]>::new();
    for &(registration, access) in all.iter().filter(|(registration, _)| registration.mapped.load(Relaxed) != mapped) {
        let flags = match access {
            Access::Read => CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY,
            Access::ReadWrite => CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE,
            Access::Overwrite => CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD,
        } as c_uint;
        if mapped && registration.flags.load(Relaxed) != flags {
            // SAFETY: the resource is alive and not mapped.
            unsafe { cu!(cuGraphicsResourceSetMapFlags_v2(registration.resource.raw, flags)) }?;
            registration.flags.store(flags, Relaxed);
        }
        raw.push(registration.resource.raw);
    }
    let count = raw.len() as c_uint;
    let stream = context.stream().cu_stream();
    // SAFETY: the resources are alive, and the driver checks that they are distinct.
    unsafe {
        match (count, mapped) {
            (0, _) => {}
            (_, true) => cu!(cuGraphicsMapResources(count, raw.as_mut_ptr(), stream))?,
            (_, false) => cu!(cuGraphicsUnmapResources(count, raw.as_mut_ptr(), stream))?,
        }
    }
    for (registration, _) in all.iter() {
        registration.mapped.store(mapped, Relaxed);
    }
    Ok(())
}

/// CUDA's view of a registered resource, which is kept for as long as each map gives the same handles.
pub(crate) struct MappedView<V>(UnsafeCell<Option<([u64; 2], V)>>);

// SAFETY: `update` is promised that nothing else is using the cell.
unsafe impl<V: Send + Sync> Sync for MappedView<V> {}

impl<V> MappedView<V> {
    pub fn new() -> Self {
        Self(UnsafeCell::new(None))
    }

    /// Makes the view anew if the handles have changed, and returns the old one, which the GPU may still use.
    ///
    /// # Safety
    /// No reference from `get` is alive, and no other thread is using this.
    pub unsafe fn update(&self, handles: [u64; 2], make: impl FnOnce() -> V) -> Option<V> {
        // SAFETY: the caller vouches that nothing else refers to the view.
        let view = unsafe { &mut *self.0.get() };
        let is_same = view.as_ref().is_some_and(|(known, _)| *known == handles);
        if is_same { None } else { view.replace((handles, make())).map(|(_, old)| old) }
    }

    pub fn get(&self) -> Result<&V> {
        // SAFETY: only `update` writes, and never beside a reader.
        let view = unsafe { &*self.0.get() }.as_ref().map(|(_, view)| view);
        view.ok_or_else(|| error!(Driver, "a registered resource was used before it was mapped"; ""))
    }
}

#[cfg(test)]
mod tests {
    use super::MappedView;

    #[test]
    fn a_view_is_made_again_exactly_when_its_handles_change() {
        let mapping = MappedView::new();
        assert!(mapping.get().is_err());
        // SAFETY: each reference is gone before the next update.
        let map = |handles, view| (unsafe { mapping.update(handles, || view) }, *mapping.get().unwrap());
        assert_eq!(map([1, 2], 'a'), (None, 'a'));
        assert_eq!(map([1, 2], 'b'), (None, 'a'));
        assert_eq!(map([1, 3], 'c'), (Some('a'), 'c'));
        assert_eq!(map([1, 2], 'd'), (Some('c'), 'd'));
    }
}
