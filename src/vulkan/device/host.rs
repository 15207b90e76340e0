//! The user's Vulkan objects.

use std::any::Any;
use std::sync::Arc;

use ash::vk;

use crate::vulkan::Requirements;

/// The Vulkan objects that a bridge works in. They stay yours: the bridge destroys none of them.
#[derive(Clone)]
pub struct Host {
    /// The instance, made with an `api_version` of at least [`Requirements::API_VERSION`].
    pub instance: ash::Instance,
    /// The physical device.
    pub physical_device: vk::PhysicalDevice,
    /// The device.
    pub device: ash::Device,
    /// The queue that you draw on, with graphics and compute. The bridge submits to it too.
    pub queue: vk::Queue,
    /// That queue's family.
    pub queue_family: u32,
    /// What the device was made with.
    pub enabled: Requirements,
    /// Whether the instance has `VK_EXT_debug_utils`. If so, the bridge names its objects.
    pub debug_names: bool,
    /// Kept until the bridge and all that it made are gone. Put here whatever destroys the device,
    /// and any drop order is safe.
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}
