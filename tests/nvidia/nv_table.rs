//! `VK_NV_cuda_kernel_launch` on a driver that has only its predecessor.
//!
//! Each call is checked against the specification's valid usage and passed on to `VK_NVX_binary_import`.
//! The state is the thread's, so a test that uses this keeps its bridge on one thread.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

use cuglass::ash::vk::{self, Handle};
use cuglass::ash::{self, nv, nvx};
use cuglass::vulkan::Host;

/// NVX has no cache, so this one is the PTX behind a mark.
const CACHE_MARK: &[u8] = b"\x7fCACHE";

#[derive(Default)]
pub struct State {
    lookup: Option<vk::PFN_vkGetDeviceProcAddr>,
    nvx: Option<nvx::binary_import::DeviceFn>,
    max_grid: [u32; 3],
    /// The PTX of each live module.
    modules: HashMap<u64, Vec<u8>>,
    /// The module and the number of parameters of each live function.
    functions: HashMap<u64, (u64, usize)>,
    violations: Vec<&'static str>,
    pub names: Vec<String>,
    pub compiled: usize,
    /// Refuses caches, as a driver may.
    pub refuse_caches: bool,
    /// Drops launches, so that the start-up trial fails.
    pub drop_launches: bool,
    /// The same, for launches through NVX itself.
    pub drop_nvx_launches: bool,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

pub fn with<T>(work: impl FnOnce(&mut State) -> T) -> T {
    STATE.with_borrow_mut(work)
}

/// Fails the test, when dropped, if a rule was broken or an object is left.
pub struct Audit;

impl Drop for Audit {
    fn drop(&mut self) {
        let State { violations, modules, functions, .. } = STATE.take();
        assert!(
            std::thread::panicking() || (violations.is_empty() && modules.is_empty() && functions.is_empty()),
            "{violations:?}"
        );
    }
}

impl State {
    /// Notes the broken rules, and gives the NVX functions only if there are none.
    fn check<const N: usize>(&mut self, rules: [(bool, &'static str); N]) -> Option<nvx::binary_import::DeviceFn> {
        self.violations.extend(rules.iter().filter(|(holds, _)| !holds).map(|(_, rule)| rule));
        self.nvx.clone().filter(|_| self.violations.is_empty())
    }
}

/// Makes a host with NVX look as if it had NV instead.
pub fn install(host: &mut Host) {
    install_beside_nvx(host);
    host.enabled.extensions.retain(|&name| name != nvx::binary_import::NAME);
}

/// Makes a host with NVX look as if it had NV too.
pub fn install_beside_nvx(host: &mut Host) {
    let mut functions = host.instance.fp_v1_0().clone();
    // SAFETY: the physical device is the instance's.
    let limits = unsafe { host.instance.get_physical_device_properties(host.physical_device) }.limits;
    with(|state| {
        state.nvx = Some(nvx::binary_import::Device::new(&host.instance, &host.device).fp().clone());
        state.lookup = Some(std::mem::replace(&mut functions.get_device_proc_addr, lookup));
        state.max_grid = limits.max_compute_work_group_count;
    });
    let real = &host.instance;
    host.instance =
        ash::Instance::from_parts_1_3(real.handle(), functions, real.fp_v1_1().clone(), real.fp_v1_3().clone());
    host.enabled.extensions.push(nv::cuda_kernel_launch::NAME);
    host.enabled.kernel_launch.cuda_kernel_launch_features = vk::TRUE;
}

unsafe extern "system" fn lookup(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string, and ash casts each function back to the type that it has here.
    unsafe {
        let own: *const () = match CStr::from_ptr(name).to_bytes() {
            b"vkCreateCudaModuleNV" => create_module as vk::PFN_vkCreateCudaModuleNV as _,
            b"vkGetCudaModuleCacheNV" => get_cache as vk::PFN_vkGetCudaModuleCacheNV as _,
            b"vkCreateCudaFunctionNV" => create_function as vk::PFN_vkCreateCudaFunctionNV as _,
            b"vkDestroyCudaModuleNV" => destroy_module as vk::PFN_vkDestroyCudaModuleNV as _,
            b"vkDestroyCudaFunctionNV" => destroy_function as vk::PFN_vkDestroyCudaFunctionNV as _,
            b"vkCmdCudaLaunchKernelNV" => launch as vk::PFN_vkCmdCudaLaunchKernelNV as _,
            b"vkSetDebugUtilsObjectNameEXT" => set_name as vk::PFN_vkSetDebugUtilsObjectNameEXT as _,
            b"vkCmdCuLaunchKernelNVX" if with(|state| state.drop_nvx_launches) => {
                ignore_launch as vk::PFN_vkCmdCuLaunchKernelNVX as _
            }
            _ => return with(|state| state.lookup)?(device, name),
        };
        std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(own)
    }
}

unsafe extern "system" fn ignore_launch(_: vk::CommandBuffer, _: *const vk::CuLaunchInfoNVX<'_>) {}

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;
const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::CudaModuleCreateInfoNV<'_>,
    _: Allocator<'_>,
    out: *mut vk::CudaModuleNV,
) -> vk::Result {
    // SAFETY: the pointers are the caller's, under the specification's rules.
    with(|state| unsafe {
        let data = std::slice::from_raw_parts((*info).p_data.cast::<u8>(), (*info).data_size);
        let cached = data.strip_prefix(CACHE_MARK);
        let ptx = cached.unwrap_or(data);
        let whole = CStr::from_bytes_with_nul(ptx).is_ok_and(|ptx| ptx.to_string_lossy().contains(".entry"));
        let nvx = state.check([
            (
                (*info).s_type == vk::StructureType::CUDA_MODULE_CREATE_INFO_NV,
                "VUID-VkCudaModuleCreateInfoNV-sType-sType",
            ),
            ((*info).p_next.is_null(), "VUID-VkCudaModuleCreateInfoNV-pNext-pNext"),
            (whole, "VUID-VkCudaModuleCreateInfoNV-dataSize-09413"),
        ]);
        let Some(nvx) = nvx.filter(|_| cached.is_none() || !state.refuse_caches) else { return FAILED };
        state.compiled += usize::from(cached.is_none());
        let result =
            (nvx.create_cu_module_nvx)(device, &vk::CuModuleCreateInfoNVX::default().data(ptx), null(), out.cast());
        if result == vk::Result::SUCCESS {
            state.modules.insert((*out).as_raw(), ptx.to_vec());
        }
        result
    })
}

unsafe extern "system" fn get_cache(
    _: vk::Device,
    module: vk::CudaModuleNV,
    size: *mut usize,
    data: *mut c_void,
) -> vk::Result {
    // SAFETY: the pointers are the caller's, under the specification's rules.
    with(|state| unsafe {
        let cache = state.modules.get(&module.as_raw()).map(|ptx| [CACHE_MARK, ptx].concat());
        let rules = [
            (cache.is_some(), "VUID-vkGetCudaModuleCacheNV-module-parameter"),
            (!size.is_null(), "VUID-vkGetCudaModuleCacheNV-pCacheSize-09414"),
        ];
        let Some(cache) = state.check(rules).and(cache) else { return FAILED };
        if !data.is_null() {
            if *size < cache.len() {
                return vk::Result::INCOMPLETE;
            }
            data.cast::<u8>().copy_from(cache.as_ptr(), cache.len());
        }
        *size = cache.len();
        vk::Result::SUCCESS
    })
}

unsafe extern "system" fn create_function(
    device: vk::Device,
    info: *const vk::CudaFunctionCreateInfoNV<'_>,
    _: Allocator<'_>,
    out: *mut vk::CudaFunctionNV,
) -> vk::Result {
    // SAFETY: the pointers are the caller's, under the specification's rules.
    with(|state| unsafe {
        let module = (*info).module.as_raw();
        let name = CStr::from_ptr((*info).p_name);
        let ptx = state.modules.get(&module).map(|ptx| String::from_utf8_lossy(ptx).into_owned());
        let signature = ptx
            .as_deref()
            .zip(name.to_str().ok())
            .and_then(|(ptx, name)| ptx.split_once(&format!(".entry {name}("))?.1.split_once(')'));
        let nvx = state.check([
            (
                (*info).s_type == vk::StructureType::CUDA_FUNCTION_CREATE_INFO_NV,
                "VUID-VkCudaFunctionCreateInfoNV-sType-sType",
            ),
            ((*info).p_next.is_null(), "VUID-VkCudaFunctionCreateInfoNV-pNext-pNext"),
            (ptx.is_some(), "VUID-VkCudaFunctionCreateInfoNV-module-parameter"),
            (signature.is_some(), "VUID-VkCudaFunctionCreateInfoNV-pName-parameter"),
        ]);
        let Some((nvx, (params, _))) = nvx.zip(signature) else { return FAILED };
        let forwarded = vk::CuFunctionCreateInfoNVX::default().module(Handle::from_raw(module)).name(name);
        let result = (nvx.create_cu_function_nvx)(device, &forwarded, null(), out.cast());
        if result == vk::Result::SUCCESS {
            state.functions.insert((*out).as_raw(), (module, params.matches(".param ").count()));
        }
        result
    })
}

unsafe extern "system" fn destroy_module(device: vk::Device, module: vk::CudaModuleNV, _: Allocator<'_>) {
    with(|state| {
        let rules = [
            (state.modules.remove(&module.as_raw()).is_some(), "VUID-vkDestroyCudaModuleNV-module-parameter"),
            (
                state.functions.values().all(|(parent, _)| *parent != module.as_raw()),
                "a module went before its functions",
            ),
        ];
        if let Some(nvx) = state.check(rules) {
            // SAFETY: the module was alive.
            unsafe { (nvx.destroy_cu_module_nvx)(device, Handle::from_raw(module.as_raw()), null()) }
        }
    })
}

unsafe extern "system" fn destroy_function(device: vk::Device, function: vk::CudaFunctionNV, _: Allocator<'_>) {
    with(|state| {
        let rules =
            [(state.functions.remove(&function.as_raw()).is_some(), "VUID-vkDestroyCudaFunctionNV-function-parameter")];
        if let Some(nvx) = state.check(rules) {
            // SAFETY: the function was alive.
            unsafe { (nvx.destroy_cu_function_nvx)(device, Handle::from_raw(function.as_raw()), null()) }
        }
    })
}

/// The rules about the command buffer's state are the same for NVX, and the validation layer checks them.
unsafe extern "system" fn launch(commands: vk::CommandBuffer, info: *const vk::CudaLaunchInfoNV<'_>) {
    // SAFETY: the pointers are the caller's, under the specification's rules. The two structs have one layout.
    with(|state| unsafe {
        let info = &*info;
        let count = state.functions.get(&info.function.as_raw()).map(|(_, count)| *count);
        let nvx = state.check([
            (info.s_type == vk::StructureType::CUDA_LAUNCH_INFO_NV, "VUID-VkCudaLaunchInfoNV-sType-sType"),
            (info.p_next.is_null(), "VUID-VkCudaLaunchInfoNV-pNext-pNext"),
            (count.is_some(), "VUID-VkCudaLaunchInfoNV-function-parameter"),
            (info.grid_dim_x <= state.max_grid[0], "VUID-VkCudaLaunchInfoNV-gridDimX-09406"),
            (info.grid_dim_y <= state.max_grid[1], "VUID-VkCudaLaunchInfoNV-gridDimY-09407"),
            (info.grid_dim_z <= state.max_grid[2], "VUID-VkCudaLaunchInfoNV-gridDimZ-09408"),
            (Some(info.param_count) == count, "VUID-VkCudaLaunchInfoNV-paramCount-09409"),
            (
                (0..info.param_count).all(|i| !(*info.p_params.add(i)).is_null()),
                "VUID-VkCudaLaunchInfoNV-pParams-09410",
            ),
            (info.extra_count == 0, "VUID-VkCudaLaunchInfoNV-extraCount-09411"),
            (info.p_extras.is_null(), "VUID-VkCudaLaunchInfoNV-pExtras-09412"),
        ]);
        if let Some(nvx) = nvx.filter(|_| !state.drop_launches) {
            let same = std::mem::transmute::<vk::CudaLaunchInfoNV<'_>, vk::CuLaunchInfoNVX<'_>>(*info);
            (nvx.cmd_cu_launch_kernel_nvx)(
                commands,
                &vk::CuLaunchInfoNVX { s_type: vk::StructureType::CU_LAUNCH_INFO_NVX, ..same },
            );
        }
    })
}

/// Keeps the names of NV objects, which the driver does not know, and drops the rest.
unsafe extern "system" fn set_name(_: vk::Device, info: *const vk::DebugUtilsObjectNameInfoEXT<'_>) -> vk::Result {
    // SAFETY: the pointers are the caller's, under the specification's rules.
    with(|state| unsafe {
        let known = match (*info).object_type {
            vk::ObjectType::CUDA_MODULE_NV => state.modules.contains_key(&(*info).object_handle),
            vk::ObjectType::CUDA_FUNCTION_NV => state.functions.contains_key(&(*info).object_handle),
            _ => return,
        };
        state.check([(known, "VUID-VkDebugUtilsObjectNameInfoEXT-objectType-02590")]);
        state.names.push(CStr::from_ptr((*info).p_object_name).to_string_lossy().into_owned());
    });
    vk::Result::SUCCESS
}
