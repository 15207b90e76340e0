//! What the viewer can show, and the checks on each.

use ash::vk;
use bytemuck::Pod;

use super::scene::Subject;
use super::scene::probe::{ArrayProbe, Colouring, Numbers};
use super::scene::readings::{DOUBLES, as_stored, is_doubles};
use super::{Viewer, reuse};
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Buffer, DeviceMemory, Image, Vulkan};
use crate::{ArrayDesc, Colormap, Element, Format, ImageDesc, Mapping, Shape, ValueRange};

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
    /// The values at the ends of the colour map. By default they are found in each frame.
    pub range: ValueRange,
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
            colormap: Colormap::Viridis,
            nan,
            color_bar: true,
            strength: 4.0,
            point_size: 3.0,
            point_blend: PointBlend::Mean,
        }
    }
}

impl Style {
    /// How an array is shown: the image that it becomes, the conversion of it `as_stored`, and that image's style.
    pub(crate) fn for_array(&self, array: &ArrayDesc) -> (ImageDesc, Mapping, Self) {
        let is_field = array.channels == 1;
        let natural = ValueRange::Fixed(0.0, array.element.natural_top().into());
        let given = if let ValueRange::Fixed(..) = self.range { self.range } else { natural };
        let (format, range) = match is_field {
            true if is_doubles(array) => (DOUBLES, ValueRange::Natural),
            true => (Format::R32Float, ValueRange::Raw),
            false => (Format::Rgba8Unorm, given),
        };
        let finds_range = self.range == ValueRange::Auto && array.element != Element::Bool;
        let style = match is_field {
            true => Self { range: if finds_range { self.range } else { given }, ..*self },
            false => Self::plain(),
        };
        (
            ImageDesc::new(format, array.width, array.height),
            Mapping { range, nan: self.nan, ..Default::default() },
            style,
        )
    }

    /// For an image that holds colours.
    fn plain() -> Self {
        Self { range: ValueRange::Natural, color_bar: false, ..Default::default() }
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

    pub(crate) fn show_subject(
        &mut self,
        subject: &Subject<'_>,
        style: &Style,
        array: Option<ArrayProbe>,
    ) -> Result<()> {
        self.controls.aim_at(subject);
        self.draw(subject, style, array)
    }

    fn show_flat(&mut self, subject: Subject<'_>, image: &Image, style: &Style, orbits: bool) -> Result<()> {
        self.check(image, Shape::D2)?;
        self.controls.aim_at(&subject);
        self.controls.orbits = orbits;
        self.draw(&subject, style, None)
    }

    fn show_picture(&mut self, image: &Image, orbits: bool) -> Result<()> {
        self.show_flat(Subject::Picture(image), image, &Style::plain(), orbits)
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

    /// Shows an array in device memory: as a field if it has one channel, and as colours if it has more.
    /// Those have their natural range unless the style fixes one.
    pub fn show_array(&mut self, memory: &impl DeviceMemory<Vulkan>, array: &ArrayDesc, style: &Style) -> Result<()> {
        self.check_bridge()?;
        let colouring = Colouring::of(array, style)?;
        let (desc, mapping, style) = style.for_array(array);
        let mut image = reuse(&mut self.converted, &mut self.gpu, desc)?;
        self.controls.aim_at(&Subject::of_array(&image));
        let probed = colouring.filter(|colouring| !colouring.is_lossless()).zip(self.controls.probed_texel());
        let crop = probed.map(|(colouring, at)| colouring.crop(at));
        let packing = crop.as_ref().map(|crop| (crop, &mut self.probed_numbers));
        self.gpu.convert_and_pack(memory, &as_stored(array), &mut image, &mapping, packing)?;
        let numbers = probed.map(|_| Numbers::InBuffer { buffer: self.probed_numbers.raw(), offset: 0 });
        let probe = colouring.map(|colouring| ArrayProbe { colouring, numbers });
        let shown = self.show_subject(&Subject::of_array(&image), &style, probe);
        self.converted = Some(image);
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
        Self::check_point_count(&self.gpu, count, stride)?;
        let words = stride as u32 / 4;
        let subject = Subject::Points { buffer: points.raw(), count: count as u32, words, has_doubles: false };
        self.show_subject(&subject, style, None)
    }

    pub(crate) fn check_point_count(gpu: &Bridge, count: usize, bytes_in_one: usize) -> Result<()> {
        let most = gpu.vulkan_properties().limits.max_storage_buffer_range as usize / bytes_in_one;
        ensure!(count <= most, InvalidSize, "{count} points are more than a shader can read"; "show at most {most}");
        Ok(())
    }

    /// Shows the first channel of a 3D image as a glowing cloud. Its longest side runs from −1 to 1.
    pub fn show_volume(&mut self, volume: &Image, style: &Style) -> Result<()> {
        self.check(volume, Shape::D3)?;
        self.show_subject(&Subject::Volume(volume), style, None)
    }
}
