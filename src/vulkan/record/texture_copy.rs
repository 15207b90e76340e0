//! Textures that Vulkan can give no handle to. A recorded kernel reads a copy, which is renewed before each launch.
//!
//! Only an image has a handle, so a buffer is copied to one. And CUDA compiles a 1D sample as a 2D one, which reads
//! nothing from a 1D image, so that is copied to a 2D image of one row.

use ash::vk;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::recorder::Recorder;
use crate::bridge::{Resource, get_or_make};
use crate::cuda::Direction;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::kernel::{Binding, LEND_INSTEAD};
use crate::param::{BufferView, ImageView, Param, View};
use crate::vulkan::backend::VulkanBackend;
use crate::vulkan::queue::barrier::{self, BarrierPoint};
use crate::vulkan::resource::memory::Origin;
use crate::vulkan::resource::raw_buffer::RawBuffer;
use crate::vulkan::resource::raw_image::RawImage;
use crate::{ImageDesc, Sampling, Shape};

/// Past this size, the copy takes longer than a hand-off.
const MOST_BYTES: u64 = 32 << 20;
/// The most copies that one buffer keeps, each of another format or shape.
const MOST_COPIES: usize = 4;

/// The copies of a buffer, each with the pitch of the rows that it is filled from.
pub(crate) type BufferCopies = Mutex<Vec<(RawImage, usize)>>;

/// The copy of a 1D image. Vulkan copies between images of different dimensions only through a buffer.
pub(crate) struct RowCopy {
    image: RawImage,
    transit: RawBuffer,
}

/// Makes an image to hold a copy. What keeps Vulkan from making it does not keep CUDA from reading the original.
fn new_image(recorder: &Recorder, desc: &ImageDesc) -> Result<RawImage> {
    RawImage::new(&recorder.device, desc, Origin::Private).map_err(|error| match error.kind() {
        ErrorKind::InvalidSize | ErrorKind::UnsupportedFormat => {
            error!(RouteUnavailable, "a recorded kernel reads this texture from a copy, and {}", error.problem();
                "{LEND_INSTEAD}")
        }
        _ => error,
    })
}

/// The pitch of a view's rows, or 0 if it has only one.
fn pitch_of(view: &BufferView) -> usize {
    if let BufferView::Pitched { pitch, .. } = *view { pitch } else { 0 }
}

impl RawBuffer {
    /// The parameter for a checked texture of this buffer, in a recorded launch. `desc` and `sampling` are the view's.
    pub(crate) fn copied_texture(
        &self,
        recorder: &Recorder,
        view: &BufferView,
        desc: &ImageDesc,
        sampling: Sampling,
    ) -> Result<Param> {
        self.check_copy(Direction::Out)?;
        let mut copies = self.copies.lock();
        let known = copies.iter().position(|(copy, pitch)| copy.desc == *desc && *pitch == pitch_of(view));
        if known.is_none() {
            ensure!(desc.bytes() <= MOST_BYTES, RouteUnavailable,
                "a recorded kernel cannot read more than {} MiB of a buffer as a texture", MOST_BYTES >> 20;
                "keep the texels in an image, or {LEND_INSTEAD}");
            ensure!(copies.len() < MOST_COPIES, RouteUnavailable,
                "recorded kernels cannot read one buffer as more than {MOST_COPIES} kinds of texture";
                "keep the texels in images, or {LEND_INSTEAD}");
            let mut copy = new_image(recorder, desc)?;
            copy.is_fetched = true;
            copies.push((copy, pitch_of(view)));
        }
        // Outside a linear texture, CUDA fetches zero.
        let sampling = if desc.shape == Shape::D1 { sampling.with_border([0.0; 4]) } else { sampling };
        let (copy, _) = &copies[known.unwrap_or(copies.len() - 1)];
        copy.recorded_param(recorder, &ImageView::Texture(sampling), false)
    }
}

impl RawImage {
    /// The parameter for a bare texture object of this 1D image, in a recorded launch.
    pub(crate) fn copied_texture(&self, recorder: &Recorder, sampling: Sampling) -> Result<Param> {
        self.check_copy(Direction::Out)?;
        let copy = get_or_make(&self.row_copy, || {
            let image = new_image(recorder, &ImageDesc { shape: Shape::D2, ..self.desc })?;
            let transit = RawBuffer::new(
                &recorder.device,
                level_stride(&self.desc) * u64::from(self.desc.levels),
                Origin::Private,
            )?;
            Ok(Box::new(RowCopy { image, transit }))
        })?;
        copy.image.recorded_param(recorder, &ImageView::Texture(sampling.along_x_only()), true)
    }
}

/// The bytes between one level and the next in a transit buffer.
fn level_stride(desc: &ImageDesc) -> u64 {
    (desc.region(0).bytes(desc.format) as u64).next_multiple_of(16)
}

/// Renews the copy that a binding reads, if it reads one.
///
/// # Safety
/// The command buffer is recording outside a render pass. The binding's parameter has been made for recording, and an
/// image is in `GENERAL` layout.
pub(super) unsafe fn refresh(commands: vk::CommandBuffer, resource: &Resource<VulkanBackend>, binding: &Binding) {
    match (resource, &binding.view) {
        (Resource::Buffer(buffer), View::Buffer(view)) => {
            let Some((desc, _)) = view.texture(buffer.size) else { return };
            let copies = buffer.copies.lock();
            let found = copies.iter().find(|(copy, pitch)| copy.desc == desc && *pitch == pitch_of(view));
            let (copy, pitch) = found.expect("the parameter was made from the copy");
            let region = copy.copy(&desc.region(0), 0).buffer_row_length(*pitch as u32 / desc.format.block_bytes());
            // SAFETY: the caller vouches for the command buffer. The view has been checked to lie in the buffer.
            unsafe { fill(commands, copy, buffer, &[region]) }
        }
        (Resource::Image(image), View::Image(ImageView::Texture(_))) if binding.is_bare() => {
            let Some(copy) = image.row_copy.get() else { return };
            let desc = &image.desc;
            let region = |level| image.copy(&desc.region(level), level_stride(desc) * u64::from(level));
            let regions: SmallVec<[_; 16]> = (0..desc.levels).map(region).collect();
            let device = &image.image.device;
            // SAFETY: the caller vouches for the command buffer and the layout. The buffer has room for every level.
            unsafe {
                barrier::record(device, commands, BarrierPoint::BeforeCopy, &[]);
                let layout = vk::ImageLayout::GENERAL;
                device.raw().cmd_copy_image_to_buffer(
                    commands,
                    image.image.raw,
                    layout,
                    copy.transit.buffer.raw,
                    &regions,
                );
                fill(commands, &copy.image, &copy.transit, &regions);
            }
        }
        _ => {}
    }
}

/// Replaces all of an image with regions of a buffer, after all earlier commands and before all later ones.
///
/// # Safety
/// The command buffer is recording outside a render pass, and the regions lie in both resources.
unsafe fn fill(commands: vk::CommandBuffer, image: &RawImage, buffer: &RawBuffer, regions: &[vk::BufferImageCopy]) {
    let device = &image.image.device;
    // SAFETY: the caller vouches for the command buffer and the regions. The first barrier sets the layout.
    unsafe {
        barrier::initialise(device, commands, image);
        let layout = vk::ImageLayout::GENERAL;
        device.raw().cmd_copy_buffer_to_image(commands, buffer.buffer.raw, image.image.raw, layout, regions);
        barrier::record(device, commands, BarrierPoint::AfterCopy, &[]);
    }
}
