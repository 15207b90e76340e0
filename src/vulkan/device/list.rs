//! Vulkan's devices, and pairing them with CUDA's.

use ash::vk;

use super::Call;
use super::headless::Instance;
use crate::cuda;
use crate::error::{Error, Result, error};
use crate::platform::Platform;
use crate::vulkan::Requirements;

/// A GPU, or a software renderer, as Vulkan sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Its product name.
    pub name: String,
    /// Its driver's name and version.
    pub driver: String,
    /// Discrete, integrated or software.
    pub kind: vk::PhysicalDeviceType,
    /// The identity that it also has in CUDA.
    pub uuid: [u8; 16],
    /// Its version of Vulkan.
    pub api_version: u32,
    /// Those of the bridge's extensions that it offers.
    pub extensions: Vec<&'static std::ffi::CStr>,
}

impl DeviceInfo {
    /// Describes a physical device.
    ///
    /// # Safety
    /// The device belongs to the instance, whose `api_version` is at least [`Requirements::API_VERSION`].
    pub unsafe fn of(instance: &ash::Instance, device: vk::PhysicalDevice) -> Result<Self> {
        let text = |text: Result<&std::ffi::CStr, _>| text.unwrap_or_default().to_string_lossy().into_owned();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut extensions = Vec::new();
        // SAFETY: the device is the instance's, and structs of Vulkan 1.2 go only to a device that has it.
        let properties = unsafe {
            let properties = instance.get_physical_device_properties(device);
            if properties.api_version >= Requirements::API_VERSION {
                let mut query =
                    vk::PhysicalDeviceProperties2::default().push_next(&mut driver).push_next(&mut identity);
                instance.get_physical_device_properties2(device, &mut query);
                extensions = Requirements::offered(instance, device)?.extensions;
            }
            properties
        };
        Ok(Self {
            name: text(properties.device_name_as_c_str()),
            driver: format!("{} {}", text(driver.driver_name_as_c_str()), text(driver.driver_info_as_c_str())),
            kind: properties.device_type,
            uuid: identity.device_uuid,
            api_version: properties.api_version,
            extensions,
        })
    }

    /// Whether this is the same GPU as a CUDA device, and able to share memory with it.
    pub(crate) fn shares_with(&self, cuda: &cuda::DeviceInfo) -> bool {
        self.uuid == cuda.uuid && Requirements::SHARING.iter().all(|name| self.extensions.contains(name))
    }
}

/// Lists the devices that Vulkan can use.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(list(Instance::get()?)?.1)
}

pub(crate) fn list(instance: &Instance) -> Result<(Vec<vk::PhysicalDevice>, Vec<DeviceInfo>)> {
    // SAFETY: the instance is alive and of the right version, and the devices are its own.
    unsafe {
        let handles = match instance.raw.enumerate_physical_devices() {
            // The loader's answer when drivers are installed and none has a device.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            listed => listed.call("vkEnumeratePhysicalDevices")?,
        };
        let infos = handles.iter().map(|&device| DeviceInfo::of(&instance.raw, device)).collect::<Result<_>>()?;
        Ok((handles, infos))
    }
}

/// Finds the first CUDA device that shares memory with a Vulkan device, and returns the place of each
/// in its list. They are matched by UUID, since the two APIs number GPUs differently.
pub fn pair(cuda: &[cuda::DeviceInfo], vulkan: &[DeviceInfo]) -> Result<(usize, usize)> {
    let partner = |(index, cuda)| Some((index, vulkan.iter().position(|vulkan| vulkan.shares_with(cuda))?));
    cuda.iter().enumerate().find_map(partner).ok_or_else(|| unpaired(cuda, vulkan, Platform::detect().vulkan_remedy()))
}

pub(crate) fn unpaired(cuda: &[cuda::DeviceInfo], vulkan: &[DeviceInfo], remedy: &str) -> Error {
    let listed = |names: Vec<String>| if names.is_empty() { "no device".into() } else { names.join(" and ") };
    let in_cuda = listed(cuda.iter().map(|device| format!("{} (device {})", device.name, device.ordinal)).collect());
    let in_vulkan = listed(vulkan.iter().map(|device| format!("{} ({})", device.name, device.driver)).collect());
    error!(NoDevice, "CUDA and Vulkan cannot share memory: CUDA has {in_cuda}, and Vulkan has {in_vulkan}";
        "{remedy}. Options::allow_staged copies through host memory instead")
}
