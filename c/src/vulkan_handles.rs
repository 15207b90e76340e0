//! What Vulkan's handles point to in C. The header declares each under the same name.

#![expect(non_camel_case_types, reason = "these are Vulkan's own names")]

use cuglass::ash::vk::Handle;

pub enum VkBuffer_T {}
pub enum VkCommandBuffer_T {}
pub enum VkDevice_T {}
pub enum VkDeviceMemory_T {}
pub enum VkImage_T {}
pub enum VkImageView_T {}
pub enum VkInstance_T {}
pub enum VkPhysicalDevice_T {}
pub enum VkQueue_T {}

/// ash's form of a handle. `name` is the parameter's, for the error if it is null.
pub(crate) fn from_c<H: Handle, T>(handle: *mut T, name: &str) -> cuglass::Result<H> {
    crate::arguments::check_not_null(handle, name).map(|()| H::from_raw(handle.expose_provenance() as u64))
}

pub(crate) fn to_c<T>(handle: impl Handle) -> *mut T {
    std::ptr::with_exposed_provenance_mut(handle.as_raw() as usize)
}
