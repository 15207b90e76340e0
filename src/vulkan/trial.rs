//! Choosing the extension to record with, by trying it.

use std::sync::Arc;

use cudarc::driver::LaunchConfig;

use super::Bridge;
use super::recorder::{LaunchExtension, Recorder};
use crate::error::{ErrorKind, Result, ensure};
use crate::{Format, ImageDesc, ModuleOptions, Reason, Route};

const PTX: &str = include_str!("../../kernels/trial.ptx");

impl Bridge {
    /// Keeps the first extension that runs the trial kernel rightly, or the reason why none does.
    pub(super) fn choose_recorder(&mut self) -> Result<()> {
        let gpu = self.queue.gpu.clone();
        let mut failures = Vec::new();
        for recorder in [LaunchExtension::Nv, LaunchExtension::Nvx].into_iter().filter_map(|e| Recorder::new(&gpu, e)) {
            let name = recorder.extension().name().to_string_lossy();
            self.recorder = Ok(Arc::new(recorder));
            match self.trial() {
                Ok(()) => return Ok(()),
                Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Timeout) => return Err(error),
                Err(error) => failures.push(format!("{name} failed its trial: {}", error.problem())),
            }
        }
        let absent = "the device was not made with VK_NVX_image_view_handle and either VK_NV_cuda_kernel_launch or VK_NVX_binary_import";
        self.recorder =
            Err(Reason::Device(if failures.is_empty() { absent.into() } else { failures.join("; ").into() }));
        Ok(())
    }

    fn trial(&mut self) -> Result<()> {
        const SEED: u32 = 0x5eed_0000;
        let shared = self.queue.gpu.properties.limits.max_compute_shared_memory_size;
        let options =
            ModuleOptions { name: "the trial module".into(), route: Some(Route::Recorded), ..Default::default() };
        ensure!(shared >= options.max_shared_memory, RouteUnavailable, "the device has only {shared} bytes of shared memory"; "");
        let kernel = self.module_with(PTX, &options)?.kernel("trial")?;
        let (mut buffer, mut image) = (self.buffer::<u32>(8)?, self.image(ImageDesc::new(Format::R32Uint, 8, 1))?);
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (8, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the arguments and the eight threads that kernels/trial.cu is written for.
        self.launch(|pass| unsafe { pass.run(&kernel, config, (&mut buffer, &mut image, SEED)) })?;
        let expected: Vec<u32> = (0..8).rev().map(|i| i * i + SEED).collect();
        ensure!(self.read_buffer(&buffer)? == expected && self.read_image::<u32>(&image)? == expected, RouteUnavailable,
            "a recorded kernel gave wrong results"; "");
        Ok(())
    }
}
