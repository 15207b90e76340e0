//! Choosing the extension to record with, by trying it.

use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::recorder::{LaunchExtension, Recorder};
use crate::error::{ErrorKind, Result, ensure};
use crate::kernel::choice_from_env;
use crate::vulkan::Bridge;
use crate::{Format, ImageDesc, ModuleOptions, Reason, Route, Sampling};

const PTX: &str = include_str!("../../../kernels/trial.ptx");

/// The extensions in the order in which they are tried.
fn candidates() -> Result<[LaunchExtension; 2]> {
    use LaunchExtension::{Nv, Nvx};
    let requested = choice_from_env("CUGLASS_EXTENSION", &[("nvx".into(), Nvx), ("nv".into(), Nv)])?;
    Ok(if requested == Some(Nv) { [Nv, Nvx] } else { [Nvx, Nv] })
}

impl Bridge {
    /// Keeps the first extension that runs the trial kernels rightly, or the reason why none does.
    pub(crate) fn choose_recorder(&mut self) -> Result<()> {
        let device = self.backend.queue.device.clone();
        let mut failures = Vec::new();
        for recorder in candidates()?.into_iter().filter_map(|e| Recorder::new(&device, e)) {
            let name = recorder.extension().name().to_string_lossy();
            self.backend.recorder = Ok(Arc::new(recorder));
            match self.trial() {
                Ok(()) => return Ok(()),
                Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Timeout) => return Err(error),
                Err(error) => failures.push(format!("{name} failed its trial: {}", error.problem())),
            }
        }
        let absent = "the device was not made with VK_NVX_image_view_handle and either VK_NV_cuda_kernel_launch \
            or VK_NVX_binary_import";
        self.backend.recorder =
            Err(Reason::Device(if failures.is_empty() { absent.into() } else { failures.join("; ").into() }));
        Ok(())
    }

    fn trial(&mut self) -> Result<()> {
        const SEED: u32 = 0x05ee_d000;
        let shared = self.backend.queue.device.properties.limits.max_compute_shared_memory_size;
        let options =
            ModuleOptions { name: "the trial module".into(), route: Some(Route::Recorded), ..Default::default() };
        ensure!(shared >= options.max_shared_memory, RouteUnavailable,
            "the device has only {shared} bytes of shared memory"; "");
        let module = self.module_with(PTX, &options)?;
        let store = module.kernel("store")?;
        let sample = module.kernel("sample")?;
        let mut buffer = self.buffer::<u32>(8)?;
        let mut image = self.image(ImageDesc::new(Format::R32Uint, 8, 1))?;
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (8, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the arguments and the eight threads that kernels/trial.cu is written for.
        self.launch(|pass| unsafe {
            pass.run(&store, config, (&mut buffer, &mut image, SEED))?;
            pass.run(&sample, config, (&mut buffer, image.texture(Sampling::NEAREST)))
        })?;
        let written = |i: u32| (7 - i) * (7 - i) + SEED;
        let expected: Vec<u32> = (0..8).map(|i| written(i) + 2 * written(7 - i)).collect();
        ensure!(self.read_buffer(&buffer)? == expected, RouteUnavailable, "recorded kernels gave wrong results"; "");
        Ok(())
    }
}
