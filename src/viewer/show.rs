//! What the viewer can show, and the checks on each.

use ash::vk;
use bytemuck::Pod;

use super::arrays::{Arrangement, Content, Numbers, Shaped, reuse_numbers};
use super::scene::Subject;
use super::{View, Viewer};
use crate::error::{Result, ensure};
use crate::vulkan::{Buffer, DeviceMemory, Image, Vulkan};
use crate::{ArrayDesc, Colormap, Element, ImageDesc, Mapping, Shape, ValueRange};

/// What a pixel shows where points overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PointBlend {
    /// The mean of their colours, which more points make brighter up to that colour itself.
    #[default]
    Mean,
    /// The sum of their light, so that the densest parts turn white.
    Additive,
    /// The colour of the nearest.
    Opaque,
}

/// How values become colours in a field, a point cloud or a volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style {
    /// The values at the ends of the colour map. By default they are found in each frame; the colours of an array then
    /// have their natural range, widened to any values outside it.
    pub range: ValueRange,
    /// Whether the scale is logarithmic. What is not positive is then at its low end.
    pub log: bool,
    /// The colour map. By default, viridis.
    pub colormap: Colormap,
    /// The RGBA colour of NaN.
    pub nan: [u8; 4],
    /// Whether to show the colour bar.
    pub color_bar: bool,
    /// The brightness of a point, or the density of a volume at the top of its range.
    pub strength: f32,
    /// The width of a point, in logical points.
    pub point_size: f32,
    /// What a pixel shows where points overlap.
    pub point_blend: PointBlend,
}

impl Default for Style {
    fn default() -> Self {
        let nan = Mapping::default().nan;
        Self {
            range: ValueRange::Auto,
            log: false,
            colormap: Colormap::Viridis,
            nan,
            color_bar: true,
            strength: 4.0,
            point_size: 3.0,
            point_blend: PointBlend::Mean,
        }
    }
}

impl Viewer {
    fn check(&self, image: &Image, wanted: Shape) -> Result<()> {
        let ImageDesc { format, shape, .. } = *image.desc();
        self.check_bridge()?;
        image.check_at_rest(&self.gpu)?;
        ensure!(shape == wanted, UnsupportedFormat, "this call shows {wanted:?} images, and the image is {shape:?}";
            "use show_volume for a D3 image; copy a layer or face into a D2 one");
        ensure!(!format.is_integer(), UnsupportedFormat, "a {format:?} image cannot be shown";
            "use a normalised or float image");
        ensure!(image.usage().contains(vk::ImageUsageFlags::SAMPLED), MissingUsage,
            "an image with usage {:?} cannot be shown", image.usage(); "make it with SAMPLED usage");
        Ok(())
    }

    pub(crate) fn show_subject(&mut self, subject: &Subject<'_>, style: &Style) -> Result<()> {
        self.controls.aim_at(subject);
        self.draw(subject, style)
    }

    fn show_flat(&mut self, subject: Subject<'_>, image: &Image, style: &Style, orbits: bool) -> Result<()> {
        self.check(image, Shape::D2)?;
        self.controls.aim_at(&subject);
        self.controls.orbits = orbits;
        self.draw(&subject, style)
    }

    fn show_picture(&mut self, image: &Image, orbits: bool) -> Result<()> {
        self.show_flat(Subject::Picture(image), image, &Style::default(), orbits)
    }

    /// Shows an image. sRGB and float formats hold linear light; others are shown as they are stored.
    pub fn show(&mut self, image: &Image) -> Result<()> {
        self.show_picture(image, false)
    }

    /// Shows an image that you have rendered from [`Tick::camera`](super::Tick::camera). The mouse moves that camera.
    pub fn show_rendering(&mut self, image: &Image) -> Result<()> {
        self.show_picture(image, true)
    }

    /// Shows the first channel of an image through a colour map.
    pub fn show_field(&mut self, image: &Image, style: &Style) -> Result<()> {
        self.show_flat(Subject::Field(image), image, style, false)
    }

    /// Shows an array in device memory: as a field if it has one channel, as colours if it has up to four, and as a grid
    /// of fields if it has more.
    pub fn show_array(&mut self, memory: &impl DeviceMemory<Vulkan>, array: &ArrayDesc, style: &Style) -> Result<()> {
        self.check_bridge()?;
        let Arrangement { copies, content, bytes } = Arrangement::new(View::Picture(None), &[Shaped::of_desc(array)?])?;
        self.scene.limits.check(&content, bytes)?;
        let mut numbers = reuse_numbers(self.numbers.take(), &mut self.gpu, bytes)?;
        self.gpu.gather(memory, &copies[0].0, &mut numbers)?;
        let shown = self.show_subject(&Subject::in_buffer(&numbers, &content), style);
        self.numbers = Some(numbers);
        shown
    }

    /// Shows points as dots of light, straight from their buffer. A point starts with x, y and z as `f32`.
    /// A fourth `f32`, or failing that y, chooses its colour.
    pub fn show_points<T: Pod>(&mut self, points: &Buffer<T>, style: &Style) -> Result<()> {
        self.show_points_apart(points, size_of::<T>(), style)
    }

    /// [`Viewer::show_points`] for as many whole points as the buffer holds, `stride` bytes apart.
    pub fn show_points_apart<T: Pod>(&mut self, points: &Buffer<T>, stride: usize, style: &Style) -> Result<()> {
        self.check_bridge()?;
        points.check_at_rest(&self.gpu)?;
        ensure!(stride >= 12 && stride.is_multiple_of(4), UnsupportedFormat,
            "elements of {stride} bytes cannot be shown as points"; "give each three or more f32");
        let size = points.len() * size_of::<T>();
        let count = size / stride;
        ensure!(count > 0, InvalidSize, "a buffer of {size} bytes holds no point of {stride}"; "give the size of one point");
        ensure!(points.usage().contains(vk::BufferUsageFlags::STORAGE_BUFFER), MissingUsage,
            "a buffer with usage {:?} cannot be shown", points.usage(); "make it with STORAGE_BUFFER usage");
        let rows = Numbers {
            element: Element::F32,
            natural_top: 1.0,
            first: 0,
            shape: [1, 1, count as u32, (stride / 4).min(4) as u32],
            strides: [0, 0, (stride / 4) as u32, 1],
            has_maps: false,
        };
        let content = Content::points(rows, None);
        self.scene.limits.check(&content, size)?;
        self.show_subject(&Subject::in_buffer(points, &content), style)
    }

    /// Shows the first channel of a 3D image as a glowing cloud. Its longest side runs from −1 to 1.
    pub fn show_volume(&mut self, volume: &Image, style: &Style) -> Result<()> {
        self.check(volume, Shape::D3)?;
        self.show_subject(&Subject::Volume(volume), style)
    }
}
