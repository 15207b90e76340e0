//! What a shader reads and writes.

use ash::vk;

use crate::error::Result;
use crate::vulkan::Call;

/// A resource in set 0, bound at its place in the list. Images are in `GENERAL` layout.
#[derive(Clone, Copy)]
pub enum Binding {
    /// A sampled image.
    Sampled(vk::ImageView),
    /// A storage image.
    Storage(vk::ImageView),
    /// A sampler.
    Sampler(vk::Sampler),
    /// All of a storage buffer.
    Buffer(vk::Buffer),
    /// All of a uniform buffer.
    Uniform(vk::Buffer),
    /// A storage buffer from one byte up to another.
    BufferPart(vk::Buffer, [u64; 2]),
}

impl Binding {
    pub(super) fn kind(&self) -> vk::DescriptorType {
        match self {
            Self::Sampled(_) => vk::DescriptorType::SAMPLED_IMAGE,
            Self::Storage(_) => vk::DescriptorType::STORAGE_IMAGE,
            Self::Sampler(_) => vk::DescriptorType::SAMPLER,
            Self::Uniform(_) => vk::DescriptorType::UNIFORM_BUFFER,
            Self::Buffer(_) | Self::BufferPart(..) => vk::DescriptorType::STORAGE_BUFFER,
        }
    }
}

/// A sampler that is destroyed when dropped.
pub struct Sampler {
    device: ash::Device,
    raw: vk::Sampler,
}

impl Sampler {
    /// Makes a sampler.
    ///
    /// # Safety
    /// The settings are valid for the device. The device outlives the sampler, which is idle when it is dropped.
    pub unsafe fn new(device: &ash::Device, info: &vk::SamplerCreateInfo<'_>) -> Result<Self> {
        // SAFETY: the caller vouches for the settings.
        let raw = unsafe { device.create_sampler(info, None) }.call("vkCreateSampler")?;
        Ok(Self { device: device.clone(), raw })
    }

    /// The Vulkan sampler.
    pub fn raw(&self) -> vk::Sampler {
        self.raw
    }

    pub(crate) fn device(&self) -> &ash::Device {
        &self.device
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that the device is alive and the sampler idle.
        unsafe { self.device.destroy_sampler(self.raw, None) }
    }
}
