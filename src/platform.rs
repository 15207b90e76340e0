//! The kind of machine that this is, which decides the advice when a driver is missing.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Platform {
    Wsl,
    Container,
    Native,
}

impl Platform {
    pub fn detect() -> Self {
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let marked = ["/.dockerenv", "/run/.containerenv"].iter().any(|path| Path::new(path).exists());
        if kernel.to_lowercase().contains("microsoft") {
            Self::Wsl
        } else if marked || std::env::var_os("NVIDIA_VISIBLE_DEVICES").is_some() {
            Self::Container
        } else {
            Self::Native
        }
    }

    /// What to do when CUDA has no driver or no device.
    pub fn cuda_remedy(self) -> &'static str {
        match self {
            Self::Wsl => {
                "install NVIDIA's driver in Windows, not in WSL2, and keep /usr/lib/wsl/lib on the library path"
            }
            Self::Container => {
                "on a machine with an NVIDIA GPU, start the container with `--gpus all -e \
                 NVIDIA_DRIVER_CAPABILITIES=all`"
            }
            Self::Native => "install NVIDIA's driver, version 550 or later, on a machine with an NVIDIA GPU",
        }
    }

    /// What to do when CUDA works but Vulkan does not show its GPU.
    #[cfg(feature = "vulkan")]
    pub fn vulkan_remedy(self) -> &'static str {
        match self {
            Self::Wsl => {
                "WSL2 has no NVIDIA Vulkan driver, so memory cannot be shared there: run natively on Windows or Linux"
            }
            Self::Container => {
                "start the container with `-e NVIDIA_DRIVER_CAPABILITIES=all`, and install libvulkan1, libegl1 \
                 and libxext6 in it"
            }
            Self::Native => {
                "install the graphics half of NVIDIA's driver; on a laptop with two GPUs, also choose the NVIDIA one \
                 (on Linux, set __NV_PRIME_RENDER_OFFLOAD=1 and __VK_LAYER_NV_optimus=NVIDIA_only)"
            }
        }
    }
}
