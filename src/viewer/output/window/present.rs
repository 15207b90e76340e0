//! Putting a finished picture in a window: the choice of device, the pace, and failures that pass.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::surface::WindowHandle;
use super::swapchain::Swapchain;
use crate::error::{ErrorKind, Result, error, retry};
use crate::viewer::output::{Pacer, USUAL_REFRESH};
use crate::vulkan::{self, Bridge, Image};

/// A swapchain fails now and then while its window is being resized. One that fails for this long is an error.
const FAILURE_TIMEOUT: Duration = Duration::from_secs(5);

/// Presents from the bridge's device or, if that cannot, from another, through host memory.
pub(crate) struct Presenter {
    swapchain: Swapchain,
    /// The other device, and its copy of the picture.
    relay: Option<(Bridge, Option<Image>)>,
    pacer: Pacer,
    failing_since: Option<Instant>,
}

/// A swapchain on another device, and that device's bridge. The same GPU may do, if its owner only left the
/// extensions off.
fn find_relay(window: &Arc<dyn WindowHandle>, size: (u32, u32)) -> Result<Option<(Swapchain, Bridge)>> {
    Ok((0..vulkan::devices()?.len()).find_map(|device| {
        let mut relay = Bridge::headless_without_cuda(Some(device)).ok()?;
        Some((Swapchain::new(&mut relay, window, size).ok()?, relay))
    }))
}

impl Presenter {
    pub fn new(
        gpu: &mut Bridge,
        window: &Arc<dyn WindowHandle>,
        size: (u32, u32),
        refresh: Option<Duration>,
    ) -> Result<Self> {
        let (swapchain, relay) = match Swapchain::new(gpu, window, size) {
            Ok(swapchain) => (swapchain, None),
            Err(cause) => {
                let name = &gpu.vulkan_device().name;
                let (swapchain, relay) = find_relay(window, size)?.ok_or_else(|| {
                    error!(Window, "no Vulkan device can present to this window; for {name}, {}", cause.problem();
                        "install Mesa's software driver (mesa-vulkan-drivers), or draw to a file by setting \
                         CUGLASS_OUT")
                })?;
                log::warn!(
                    "{name} cannot present here ({}), so each frame is staged through host memory to {}",
                    cause.problem(),
                    relay.vulkan_device().name
                );
                (swapchain, Some((relay, None)))
            }
        };
        Ok(Self { swapchain, relay, pacer: Pacer::new(refresh.unwrap_or(USUAL_REFRESH)), failing_since: None })
    }

    /// Presents an RGBA8 image of the window's size. If the swapchain fails, the frame is skipped.
    pub fn present(&mut self, gpu: &mut Bridge, picture: &Image) -> Result<()> {
        let presented = match &mut self.relay {
            None => self.swapchain.present(gpu, picture),
            Some((relay, copy)) => {
                let mut image = crate::viewer::reuse(copy, relay, *picture.desc())?;
                relay.write_image(&mut image, &gpu.read_image::<u32>(picture)?)?;
                self.swapchain.present(relay, copy.insert(image))
            }
        };
        match presented {
            Ok(()) => self.failing_since = None,
            Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::Timeout) => return Err(error),
            Err(error) if self.failing_since.get_or_insert_with(Instant::now).elapsed() > FAILURE_TIMEOUT => {
                return Err(
                    error!(Window, "the window has taken no frame for {FAILURE_TIMEOUT:?}: {}", error.problem();
                    "open it again, or draw to a file by setting CUGLASS_OUT"),
                );
            }
            Err(error) => log::info!("a frame was skipped: {}", error.problem()),
        }
        if !self.swapchain.waits_for_blank() {
            self.pacer.wait();
        }
        Ok(())
    }

    /// Waits for what has been presented, and destroys the swapchain. `gpu` is the bridge that the presenter was made
    /// on, if the viewer still has it.
    pub fn close(mut self, gpu: Option<&mut Bridge>) {
        if let Some(gpu) = self.relay.as_mut().map(|(relay, _)| relay).or(gpu) {
            let _ = retry(|| self.swapchain.release(gpu));
        }
    }
}
