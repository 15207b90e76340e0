//! A frame in host memory, with no overlay.

use std::path::Path;

use super::input::controls::Controls;
use super::output::still;
use super::scene::{Drawing, Subject};
use super::{Style, Viewer, reuse};
use crate::error::{Error, Result};
use crate::vulkan::{Bridge, Image};
use crate::{Format, ImageDesc};

const MOST_KEPT_TEXELS: usize = 4096 * 4096;

/// RGBA texels, in rows from the top.
#[derive(Clone)]
pub struct Picture {
    size: (u32, u32),
    texels: Vec<[u8; 4]>,
}

impl Picture {
    /// Waits for an RGBA8 image, and reads it.
    pub(super) fn read(gpu: &mut Bridge, image: &Image) -> Result<Self> {
        Ok(Self { size: (image.desc().width, image.desc().height), texels: gpu.read_image(image)? })
    }

    pub(super) fn into_texels(self) -> Vec<[u8; 4]> {
        self.texels
    }

    /// Its width and height.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Its texels.
    pub fn texels(&self) -> &[[u8; 4]] {
        &self.texels
    }

    /// The contents of a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        still::encode_png(&mut file, self.size, &self.texels).map_err(Error::other)?;
        Ok(file)
    }

    /// Replaces a file, whole or not at all, with a PNG or, if its name ends in `.jpg` or `.jpeg`, a JPEG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        still::save(path.as_ref(), self.size, &self.texels)
    }
}

impl Viewer {
    /// Draws a checked subject at this size or else at its own, which for a scene is the viewer's.
    pub(crate) fn snapshot(
        &mut self,
        subject: &Subject<'_>,
        style: &Style,
        size: Option<(u32, u32)>,
    ) -> Result<Picture> {
        let own = subject.flat_size().map(Into::into);
        let size = size.or(own).unwrap_or(self.options.size);
        if let Subject::Picture(image) = subject
            && *image.desc() == ImageDesc::new(Format::Rgba8Unorm, size.0, size.1)
        {
            return Picture::read(&mut self.gpu, image);
        }
        self.draw_apart(subject, style, size)?;
        let picture = self.read_apart();
        // The picture of a large array would hold as much memory again as the array.
        if self.snapshot_target.take_if(|_| size.0 as usize * size.1 as usize > MOST_KEPT_TEXELS).is_some() {
            self.gpu.collect()?;
        }
        picture
    }

    /// Submits a checked subject to an image apart from the screen, once the GPU is idle.
    pub(super) fn draw_apart(&mut self, subject: &Subject<'_>, style: &Style, size: (u32, u32)) -> Result<()> {
        let target = reuse(&mut self.snapshot_target, &mut self.gpu, ImageDesc::rgba8(size.0, size.1))?;
        let mut controls = Controls::new(size, 1.0);
        controls.camera = self.controls.camera;
        controls.framing = self.controls.framing;
        controls.aim_at(subject);
        self.wait_for_gpu()?;
        let keeps_alpha = matches!(subject, Subject::Numbers { .. }) && subject.flat_size() == Some(size.into());
        let drawing = Drawing { subject, style, controls: &controls, keeps_alpha };
        // SAFETY: the GPU is idle, and the slot's next user waits for this fence.
        self.in_flight[0] = unsafe { self.scene.draw(&mut self.gpu, 0, &target, &drawing) }?;
        self.snapshot_target = Some(target);
        Ok(())
    }

    /// What was last drawn apart, or with no such frame the screen.
    pub(super) fn read_apart(&mut self) -> Result<Picture> {
        Picture::read(&mut self.gpu, self.snapshot_target.as_ref().unwrap_or(&self.screen))
    }
}
