//! The two Vulkan extensions that put CUDA kernels in a command buffer.
//!
//! Their structs have the same fields, so everything but the choice of entry point is written once.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ash::vk::{self, Handle};
use ash::{nv, nvx};
use cudarc::driver::LaunchConfig;
use parking_lot::RwLock;

use crate::error::Result;
use crate::kernel::Function;
use crate::vulkan::device::{Call, Device, Owned};

/// NVIDIA's driver deadlocks when one thread makes or destroys a device while another is inside these
/// extensions, even on another device. The first takes this to write, and the second to read.
pub(crate) static DRIVER: RwLock<()> = RwLock::new(());

/// The extension through which kernels are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchExtension {
    /// `VK_NV_cuda_kernel_launch`, which is provisional. It is used where the other is absent or fails its trial, or
    /// when `CUGLASS_EXTENSION` is `nv`.
    Nv,
    /// `VK_NVX_binary_import`, which is tried first.
    Nvx,
}

impl LaunchExtension {
    /// The extension's name.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Nv => nv::cuda_kernel_launch::NAME,
            Self::Nvx => nvx::binary_import::NAME,
        }
    }
}

enum Entries {
    Nv(nv::cuda_kernel_launch::DeviceFn),
    Nvx(nvx::binary_import::DeviceFn),
}

/// Evaluates one expression with either extension's function and types, each under a name of your choice.
macro_rules! either {
    ($recorder:expr, $call:ident = $nv:ident | $nvx:ident, $($alias:ident = $nv_type:ident | $nvx_type:ident,)* => $body:expr) => {
        match &$recorder.entries {
            Entries::Nv(entries) => {
                $(use vk::$nv_type as $alias;)*
                let $call = entries.$nv;
                $body
            }
            Entries::Nvx(entries) => {
                $(use vk::$nvx_type as $alias;)*
                let $call = entries.$nvx;
                $body
            }
        }
    };
}

pub(crate) struct Recorder {
    entries: Entries,
    view_handle: vk::PFN_vkGetImageViewHandleNVX,
    pub samplers: super::image_views::Samplers,
    pub device: Arc<Device>,
}

impl Recorder {
    /// Loads an extension, if the device was made with it.
    pub fn new(device: &Arc<Device>, extension: LaunchExtension) -> Option<Self> {
        let instance = &device.host.instance;
        let raw_device = device.raw();
        let enabled = &device.host.enabled;
        let usable = |name, function| enabled.has(name) && device.has_function(function);
        let entries = match extension {
            LaunchExtension::Nv => {
                let feature = enabled.kernel_launch.cuda_kernel_launch_features == vk::TRUE;
                (feature && usable(extension.name(), c"vkCmdCudaLaunchKernelNV"))
                    .then(|| Entries::Nv(nv::cuda_kernel_launch::Device::new(instance, raw_device).fp().clone()))
            }
            LaunchExtension::Nvx => usable(extension.name(), c"vkCmdCuLaunchKernelNVX")
                .then(|| Entries::Nvx(nvx::binary_import::Device::new(instance, raw_device).fp().clone())),
        }?;
        usable(nvx::image_view_handle::NAME, c"vkGetImageViewHandleNVX").then(|| Self {
            entries,
            view_handle: nvx::image_view_handle::Device::new(instance, raw_device).fp().get_image_view_handle_nvx,
            samplers: Default::default(),
            device: device.clone(),
        })
    }

    pub fn extension(&self) -> LaunchExtension {
        match self.entries {
            Entries::Nv(_) => LaunchExtension::Nv,
            Entries::Nvx(_) => LaunchExtension::Nvx,
        }
    }

    /// A storage view as a `cudaSurfaceObject_t`, or a sampled view and a sampler as a `cudaTextureObject_t`.
    pub fn handle(&self, view: &Owned<vk::ImageView>, sampler: Option<&Owned<vk::Sampler>>) -> u64 {
        let info = vk::ImageViewHandleInfoNVX::default().image_view(view.raw);
        let info = match sampler {
            Some(sampler) => info.descriptor_type(vk::DescriptorType::COMBINED_IMAGE_SAMPLER).sampler(sampler.raw),
            None => info.descriptor_type(vk::DescriptorType::STORAGE_IMAGE),
        };
        // SAFETY: both objects are alive, and the view's usage is the one that its caller checked.
        unsafe { (self.view_handle)(self.device.raw().handle(), &info) }.into()
    }
}

/// A module and all its kernels, in Vulkan. It must be idle when it is dropped.
pub(crate) struct RecordedModule {
    pub recorder: Arc<Recorder>,
    raw: u64,
    functions: Vec<u64>,
}

impl RecordedModule {
    /// # Safety
    /// `code` is PTX that CUDA has compiled, with its NUL, or this driver's cache of such PTX.
    pub unsafe fn new(recorder: &Arc<Recorder>, code: &[u8], name: &str, functions: &[Function]) -> Result<Self> {
        let _shared = DRIVER.read_recursive();
        let device = &recorder.device;
        let device_handle = recorder.device.raw().handle();
        let raw = either!(recorder, create = create_cuda_module_nv | create_cu_module_nvx,
            Info = CudaModuleCreateInfoNV | CuModuleCreateInfoNVX, => {
            let mut module = Default::default();
            // SAFETY: the caller vouches that the code is PTX that compiles, or this driver's cache of it.
            unsafe { create(device_handle, &Info::default().data(code), null(), &mut module) }
                .result()
                .call("making a Vulkan CUDA module")?;
            device.name(module, name);
            module.as_raw()
        });
        let mut module = Self { recorder: recorder.clone(), raw, functions: Vec::new() };
        for kernel in functions {
            // A kernel that is lent is left out of the code, and keeps its place as a null handle.
            if kernel.obstacle.is_some() {
                module.functions.push(0);
                continue;
            }
            module.functions.push(either!(recorder, create = create_cuda_function_nv | create_cu_function_nvx,
                Info = CudaFunctionCreateInfoNV | CuFunctionCreateInfoNVX, => {
                let info = Info::default().module(Handle::from_raw(raw)).name(&kernel.name);
                let mut function = Default::default();
                // SAFETY: the module is alive, and CUDA found this name in it.
                unsafe { create(device_handle, &info, null(), &mut function) }
                    .result()
                    .call("making a Vulkan CUDA function")?;
                device.name(function, kernel.name());
                function.as_raw()
            }));
        }
        Ok(module)
    }

    /// The compiled module, which only the NV extension gives out.
    pub fn compiled(&self) -> Option<Vec<u8>> {
        let _shared = DRIVER.read_recursive();
        let Entries::Nv(entries) = &self.recorder.entries else { return None };
        let device = self.recorder.device.raw().handle();
        let module = Handle::from_raw(self.raw);
        let mut size = 0;
        // SAFETY: the module is alive, and the second call has the room that the first asked for.
        unsafe {
            (entries.get_cuda_module_cache_nv)(device, module, &mut size, null_mut()).result().ok()?;
            let mut bytes = vec![0u8; size];
            (entries.get_cuda_module_cache_nv)(device, module, &mut size, bytes.as_mut_ptr().cast()).result().ok()?;
            bytes.truncate(size);
            Some(bytes).filter(|bytes| !bytes.is_empty())
        }
    }

    /// # Safety
    /// - The command buffer is this device's, and is recording outside a render pass.
    /// - `config` and `params` have been checked against the kernel, which is sound with them.
    pub unsafe fn launch(
        &self,
        commands: vk::CommandBuffer,
        kernel: usize,
        config: &LaunchConfig,
        params: &[*const c_void],
    ) {
        let _shared = DRIVER.read_recursive();
        let LaunchConfig { grid_dim: (gx, gy, gz), block_dim: (bx, by, bz), shared_mem_bytes } = *config;
        either!(self.recorder, launch = cmd_cuda_launch_kernel_nv | cmd_cu_launch_kernel_nvx,
            Info = CudaLaunchInfoNV | CuLaunchInfoNVX, => {
            let info = Info::default()
                .function(Handle::from_raw(self.functions[kernel]))
                .grid_dim_x(gx).grid_dim_y(gy).grid_dim_z(gz)
                .block_dim_x(bx).block_dim_y(by).block_dim_z(bz)
                .shared_mem_bytes(shared_mem_bytes)
                .params(params);
            // SAFETY: the caller vouches for the command buffer and the launch. The driver copies the arguments at
            // once.
            unsafe { launch(commands, &info) }
        });
    }
}

impl Drop for RecordedModule {
    fn drop(&mut self) {
        let _shared = DRIVER.read_recursive();
        let device = self.recorder.device.raw().handle();
        // SAFETY: the handles are this module's own, and it is idle.
        unsafe {
            for &function in self.functions.iter().filter(|&&function| function != 0) {
                either!(self.recorder, destroy = destroy_cuda_function_nv | destroy_cu_function_nvx,
                    => destroy(device, Handle::from_raw(function), null()));
            }
            either!(self.recorder, destroy = destroy_cuda_module_nv | destroy_cu_module_nvx,
                => destroy(device, Handle::from_raw(self.raw), null()));
        }
    }
}
