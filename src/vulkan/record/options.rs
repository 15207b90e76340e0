//! What a render graph tells `record`.

use ash::vk::{self, ImageLayout as Layout};

use crate::bridge::{Resource, Use};
use crate::error::{Result, ensure};
use crate::vulkan::backend::VulkanBackend;

/// The layouts of an image around one pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayouts {
    /// The image's [`raw`](crate::bridge::Image::raw) handle.
    pub image: vk::Image,
    /// The layout that the pass finds it in. `UNDEFINED` discards its contents.
    pub before: Layout,
    /// The layout that the pass leaves it in.
    pub after: Layout,
}

/// Who orders a pass with the commands around it. The barriers between its own kernels are always recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barriers<'a> {
    /// The bridge does. An image that is not listed is found and left in the layout that it rests in.
    Bridge(&'a [ImageLayouts]),
    /// You do. Its images are in `GENERAL` layout, and its kernels read and write in the `COMPUTE_SHADER` stage. A pass
    /// that uses scratch memory, module variables or an automatic range still waits for earlier kernels.
    Caller,
}

/// Settings for [`Bridge::record_with`](crate::vulkan::Bridge::record_with).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordOptions<'a> {
    /// By default, the bridge's.
    pub barriers: Barriers<'a>,
    /// The family of the command buffer's queue, if that is one of
    /// [`Options::other_queue_families`](crate::vulkan::Options::other_queue_families).
    pub queue_family: Option<u32>,
}

impl Default for RecordOptions<'_> {
    fn default() -> Self {
        Self { barriers: Barriers::Bridge(&[]), queue_family: None }
    }
}

/// Checks the layouts that are given for a pass with these resources.
pub(super) fn check_layouts(layouts: &[ImageLayouts], uses: &[Use<VulkanBackend>]) -> Result<()> {
    for (place, &ImageLayouts { image, after, .. }) in layouts.iter().enumerate() {
        let is_used = uses.iter().any(|(used, _)| matches!(used, Resource::Image(used) if used.image.raw == image));
        ensure!(is_used, InvalidValue, "layouts were given for the image {image:?}, which the pass does not use";
            "leave it out, and change its layout yourself");
        ensure!(layouts[..place].iter().all(|earlier| earlier.image != image), InvalidValue,
            "layouts were given twice for the image {image:?}"; "give one pair for the whole pass");
        ensure!(!matches!(after, Layout::UNDEFINED | Layout::PREINITIALIZED), InvalidValue,
            "an image cannot be left in {after:?} layout"; "name the layout of its next use");
    }
    Ok(())
}
