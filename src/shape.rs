//! The size and shape of an image, and regions within one.

use cudarc::driver::LaunchConfig;

use crate::error::{Result, ensure};
use crate::format::{Format, Packing};

/// The dimensions of an image. The kernel header knows these by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// A row of texels.
    D1 = 0,
    /// A picture.
    D2 = 1,
    /// A volume.
    D3 = 2,
    /// An array of rows.
    Layered1D = 3,
    /// An array of pictures.
    Layered2D = 4,
    /// Six square faces, in the order +X, −X, +Y, −Y, +Z, −Z.
    Cube = 5,
    /// An array of cubes.
    LayeredCube = 6,
}

impl Shape {
    /// Every shape.
    pub const ALL: &[Shape] =
        &[Self::D1, Self::D2, Self::D3, Self::Layered1D, Self::Layered2D, Self::Cube, Self::LayeredCube];

    pub(crate) fn is_1d(self) -> bool {
        matches!(self, Self::D1 | Self::Layered1D)
    }

    pub(crate) fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::LayeredCube)
    }
}

/// An image's format, shape and size. Row 0 is the top row, in CUDA and in Vulkan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageDesc {
    /// The format of the texels.
    pub format: Format,
    /// The dimensions.
    pub shape: Shape,
    /// Texels in a row of level 0.
    pub width: u32,
    /// Rows in level 0.
    pub height: u32,
    /// Slices of a volume, layers of an array, or faces of all cubes together.
    pub depth: u32,
    /// Mip levels.
    pub levels: u32,
}

impl ImageDesc {
    /// A 2D image with one level.
    pub const fn new(format: Format, width: u32, height: u32) -> Self {
        Self { format, shape: Shape::D2, width, height, depth: 1, levels: 1 }
    }

    /// A 2D image in [`Format::Rgba8Unorm`].
    pub const fn rgba8(width: u32, height: u32) -> Self {
        Self::new(Format::Rgba8Unorm, width, height)
    }

    /// A 1D image.
    pub const fn line(format: Format, width: u32) -> Self {
        Self { shape: Shape::D1, ..Self::new(format, width, 1) }
    }

    /// A 3D image.
    pub const fn volume(format: Format, width: u32, height: u32, depth: u32) -> Self {
        Self { shape: Shape::D3, depth, ..Self::new(format, width, height) }
    }

    /// A cube map.
    pub const fn cube(format: Format, side: u32) -> Self {
        Self { shape: Shape::Cube, depth: 6, ..Self::new(format, side, side) }
    }

    /// An array of `count` such images. Neither API has arrays of volumes: a volume gets `count` slices.
    pub const fn with_layers(self, count: u32) -> Self {
        let (shape, depth) = match self.shape {
            Shape::D1 | Shape::Layered1D => (Shape::Layered1D, count),
            Shape::D2 | Shape::Layered2D => (Shape::Layered2D, count),
            Shape::Cube | Shape::LayeredCube => (Shape::LayeredCube, count.saturating_mul(6)),
            Shape::D3 => (Shape::D3, count),
        };
        Self { shape, depth, ..self }
    }

    /// The same image with this many mip levels.
    pub const fn with_levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// The same image with every mip level, down to one texel.
    pub fn mipmapped(self) -> Self {
        let slices = if self.shape == Shape::D3 { self.depth } else { 1 };
        self.with_levels(self.width.max(self.height).max(slices).max(1).ilog2() + 1)
    }

    /// The width, height and depth of a mip level. Only a volume's depth shrinks.
    pub fn extent(&self, level: u32) -> [u32; 3] {
        let shrink = |size: u32| size.unbounded_shr(level).max(1);
        let depth = if self.shape == Shape::D3 { shrink(self.depth) } else { self.depth };
        [shrink(self.width), shrink(self.height), depth]
    }

    /// The whole of a mip level.
    pub fn region(&self, level: u32) -> Region {
        Region { level, origin: [0; 3], extent: self.extent(level) }
    }

    /// A launch with a thread for each texel of a mip level, rounded up to whole blocks.
    pub fn grid(&self, level: u32) -> LaunchConfig {
        let [width, height, depth] = self.extent(level);
        let (x, y) = if self.shape.is_1d() { (256, 1) } else { (32, 8) };
        LaunchConfig {
            grid_dim: (width.div_ceil(x), height.div_ceil(y), depth),
            block_dim: (x, y, 1),
            shared_mem_bytes: 0,
        }
    }

    /// The size of all its levels, tightly packed.
    pub(crate) fn bytes(&self) -> u64 {
        (0..self.levels).fold(0, |sum, level| sum.saturating_add(self.region(level).bytes(self.format) as u64))
    }

    /// Checks all that does not depend on the device.
    pub fn check(&self) -> Result<()> {
        let Self { format, shape, width, height, depth, levels } = *self;
        ensure!(width.min(height).min(depth) > 0, InvalidSize,
            "an image of {width} × {height} × {depth} has no texels"; "make every dimension at least 1");
        let (fits, rule) = match shape {
            Shape::D1 => (height == 1 && depth == 1, "a height and depth of 1"),
            Shape::Layered1D => (height == 1, "a height of 1"),
            Shape::D2 => (depth == 1, "a depth of 1"),
            Shape::Cube => (width == height && depth == 6, "square faces and a depth of 6"),
            Shape::LayeredCube => (width == height && depth % 6 == 0, "square faces and 6 of them for each layer"),
            Shape::D3 | Shape::Layered2D => (true, ""),
        };
        ensure!(fits, InvalidSize, "a {shape:?} image cannot be {width} × {height} × {depth}"; "give it {rule}");
        let most = self.mipmapped().levels;
        ensure!((1..=most).contains(&levels), InvalidSize,
            "an image of {width} × {height} cannot have {levels} mip levels"; "ask for 1 to {most}");
        let flat_only = matches!(format.packing(), Packing::Depth | Packing::Block);
        ensure!(!flat_only || !(shape.is_1d() || shape == Shape::D3), UnsupportedFormat,
            "{format:?} images cannot be {shape:?}"; "use a 2D or layered 2D image, or a plain colour format");
        Ok(())
    }

    pub(crate) fn check_level(&self, level: u32) -> Result<()> {
        ensure!(level < self.levels, OutOfBounds, "the image has no mip level {level}";
            "its levels run from 0 to {}", self.levels - 1);
        Ok(())
    }

    pub(crate) fn check_surface(&self, level: u32) -> Result<()> {
        ensure!(self.format.packing() != Packing::Block, UnsupportedFormat,
            "a {:?} image is compressed, so kernels cannot use it as a surface", self.format;
            "read it as a texture, and fill it by an upload or a copy");
        ensure!(self.format.is_in_cuda(), UnsupportedFormat,
            "kernels cannot use a {:?} image as a surface", self.format; "read it as a texture");
        self.check_level(level)
    }

    /// Checks that a region lies within the image, and returns its size in memory.
    pub(crate) fn check_region(&self, region: &Region) -> Result<Footprint> {
        let Region { level, origin, extent } = *region;
        self.check_level(level)?;
        ensure!(!extent.contains(&0), InvalidSize, "a region of {extent:?} has no texels";
            "make every dimension at least 1");
        let size = self.extent(level);
        let inside = (0..3).all(|i| origin[i].checked_add(extent[i]).is_some_and(|end| end <= size[i]));
        ensure!(inside, OutOfBounds, "a region of {extent:?} at {origin:?} reaches outside mip level {level}";
            "keep it within {size:?}");
        let side = self.format.block_side();
        let whole = |i: usize| origin[i] % side == 0 && (extent[i] % side == 0 || origin[i] + extent[i] == size[i]);
        ensure!(whole(0) && whole(1), Misaligned,
            "a region of {extent:?} at {origin:?} cuts through the blocks of {:?}", self.format;
            "put its edges on multiples of {side} or on the edge of the level");
        Ok(region.footprint(self.format))
    }
}

/// A box of texels in one mip level. The third coordinate is the slice, layer or face.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The mip level.
    pub level: u32,
    /// The first texel.
    pub origin: [u32; 3],
    /// The size in texels.
    pub extent: [u32; 3],
}

/// Where a region's rows lie in linear memory. Each slice follows the last row of the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// The first row's offset in bytes.
    pub offset: usize,
    /// Bytes from one row to the next, or `None` for no gaps. A compressed format has rows of blocks.
    pub pitch: Option<usize>,
}

impl Rows {
    /// From the start, with no gaps.
    pub const PACKED: Self = Self { offset: 0, pitch: None };

    /// From the start, this many bytes apart.
    pub const fn pitched(pitch: usize) -> Self {
        Self { offset: 0, pitch: Some(pitch) }
    }

    /// Checks that the rows lie within `available` bytes, and returns the pitch.
    pub(crate) fn check(&self, size: &Footprint, available: usize) -> Result<usize> {
        let pitch = self.pitch.unwrap_or(size.row_bytes);
        ensure!((size.row_bytes..1 << 31).contains(&pitch), InvalidSize, "rows cannot lie {pitch} bytes apart";
            "use at least the {} bytes of a row, and under 2 GiB", size.row_bytes);
        let last_row = pitch.saturating_mul(size.rows * size.slices - 1);
        let end = self.offset.saturating_add(last_row).saturating_add(size.row_bytes);
        ensure!(end <= available, OutOfBounds, "the rows end at byte {end}, and the memory has {available}";
            "use more memory or a smaller region");
        Ok(pitch)
    }
}

/// A region's size in tightly packed memory. A row of a compressed format is a row of blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}

impl Footprint {
    pub fn bytes(&self) -> usize {
        self.row_bytes.saturating_mul(self.rows).saturating_mul(self.slices)
    }
}

impl Region {
    /// The size of the region's texels, tightly packed: row after row, then slice after slice.
    pub fn bytes(&self, format: Format) -> usize {
        self.footprint(format).bytes()
    }

    pub(crate) fn footprint(&self, format: Format) -> Footprint {
        let blocks = |i: usize| self.extent[i].div_ceil(format.block_side()) as usize;
        Footprint {
            row_bytes: blocks(0) * format.block_bytes() as usize,
            rows: blocks(1),
            slices: self.extent[2] as usize,
        }
    }

    /// Cuts the region, in memory order, into runs of whole slices or rows of at most `limit` bytes.
    pub(crate) fn split(self, format: Format, limit: usize) -> impl Iterator<Item = Region> {
        let Footprint { row_bytes, rows, .. } = self.footprint(format);
        let slices = (limit / (row_bytes * rows)).max(1);
        let lines = (limit / row_bytes).clamp(1, rows) * format.block_side() as usize;
        let [x, top, front] = self.origin;
        let [width, height, depth] = self.extent;
        (0..depth).step_by(slices).flat_map(move |z| {
            (0..height).step_by(lines).map(move |y| Region {
                level: self.level,
                origin: [x, top + y, front + z],
                extent: [width, (height - y).min(lines as u32), (depth - z).min(slices as u32)],
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_pieces_tile_a_region_in_memory_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let format = Format::ALL[rng.usize(..Format::ALL.len())];
            let region =
                Region { level: 0, origin: [4, 8, 3], extent: [rng.u32(1..50), rng.u32(1..50), rng.u32(1..9)] };
            let Footprint { row_bytes, rows, .. } = region.footprint(format);
            let limit = rng.usize(row_bytes..row_bytes * 200);
            let mut offset = 0;
            for piece in region.split(format, limit) {
                let row = ((piece.origin[1] - 8) / format.block_side()) as usize;
                assert_eq!(offset, ((piece.origin[2] as usize - 3) * rows + row) * row_bytes);
                assert!(piece.bytes(format) <= limit);
                offset += piece.bytes(format);
            }
            assert_eq!(offset, region.bytes(format));
        }
    }
}
