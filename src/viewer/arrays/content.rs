//! What the numbers in a frame's buffer stand for.

use half::{bf16, f16};

use crate::Element;

/// The texels between the cells of a grid. shaders/common/flat.wgsl has it too.
const GAP: u32 = 2;

/// Where an array's numbers lie in a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Numbers {
    pub element: Element,
    /// That of the array's own type, which a mask may have widened.
    pub natural_top: f32,
    /// The index of the element whose indices are all 0.
    pub first: u32,
    /// Cells or slices, rows, columns and channels.
    pub shape: [u32; 4],
    /// In elements. A negative stride has wrapped.
    pub strides: [u32; 4],
    /// Whether each channel is a cell of its own.
    pub has_maps: bool,
}

impl Numbers {
    /// The cells in each entry of the batch, and the channels in each cell.
    pub fn maps_and_channels(&self) -> (u32, u32) {
        if self.has_maps { (self.shape[3], 1) } else { (1, self.shape[3]) }
    }

    pub fn cells(&self) -> u32 {
        self.shape[0].saturating_mul(self.maps_and_channels().0)
    }

    /// Some of its channels.
    pub fn channels(&self, first: u32, count: u32) -> Self {
        let [cells, rows, columns, _] = self.shape;
        Self { first: self.first + first * self.strides[3], shape: [cells, rows, columns, count], ..*self }
    }
}

/// One array's pictures, in rows of cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grid {
    pub numbers: Numbers,
    /// Its top left texel in the frame.
    pub corner: [u32; 2],
    /// The cells in a row.
    pub columns: u32,
}

impl Grid {
    /// A grid that is about square.
    pub fn new(numbers: Numbers, corner: [u32; 2]) -> Self {
        let [_, height, width, _] = numbers.shape.map(f64::from);
        let columns = (f64::from(numbers.cells()) * height / width).sqrt().ceil() as u32;
        Self { numbers, corner, columns: columns.clamp(1, numbers.cells()) }
    }

    /// The texels from one cell to the next, across and down.
    fn pitch(&self) -> [u32; 2] {
        let [_, height, width, _] = self.numbers.shape;
        [width, height].map(|side| side.saturating_add(GAP))
    }

    /// Its width and height in texels.
    pub fn size(&self) -> [u32; 2] {
        let cells = [self.columns, self.numbers.cells().div_ceil(self.columns)];
        [0, 1].map(|axis| cells[axis].saturating_mul(self.pitch()[axis]) - GAP)
    }

    /// The cell, row and column at a texel of the frame, if one is there.
    pub fn place_of(&self, [x, y]: [u32; 2]) -> Option<[u32; 3]> {
        let [across, down] = self.pitch();
        let x = x.checked_sub(self.corner[0]).filter(|x| x / across < self.columns)?;
        let y = y.checked_sub(self.corner[1])?;
        let [cell, row, column] = [y / down * self.columns + x / across, y % down, x % across];
        let [_, height, width, _] = self.numbers.shape;
        (cell < self.numbers.cells() && row < height && column < width).then_some([cell, row, column])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Pictures {
        grids: Vec<Grid>,
        /// The frame's width and height in texels.
        size: [u32; 2],
    },
    /// Both arrays are one row, with a column for each point.
    Points {
        positions: Numbers,
        values: Numbers,
    },
    Volume(Numbers),
}

impl Content {
    /// Arrays side by side, eight to a row.
    pub fn side_by_side(arrays: &[Numbers]) -> Self {
        const IN_A_ROW: usize = 8;
        const MARGIN: u32 = 2 * GAP;
        let mut grids = Vec::with_capacity(arrays.len());
        let mut size = [0; 2];
        let mut top = 0;
        for row in arrays.chunks(IN_A_ROW) {
            let mut left = 0;
            for &numbers in row {
                let grid = Grid::new(numbers, [left, top]);
                let far_corner = [0, 1].map(|axis| grid.corner[axis].saturating_add(grid.size()[axis]));
                size = [0, 1].map(|axis| far_corner[axis].max(size[axis]));
                left = far_corner[0].saturating_add(MARGIN);
                grids.push(grid);
            }
            top = size[1].saturating_add(MARGIN);
        }
        Self::Pictures { grids, size }
    }

    /// Points whose colours are those of a second array, or else in their own columns. With none, y gives the colour.
    pub fn points(rows: Numbers, colours: Option<Numbers>) -> Self {
        let (axes, own_colours) = match rows.shape[3] {
            columns @ (2 | 3) => (columns, rows.channels(1, 1)),
            4 => (3, rows.channels(3, 1)),
            columns => (columns - 3, rows.channels(columns - 3, 3)),
        };
        let values = colours.map_or(own_colours, |colours| colours.channels(0, colours.shape[3].min(3)));
        Self::Points { positions: rows.channels(0, axes), values }
    }
}

/// The real number that these bytes start with.
pub(crate) fn read_number(element: Element, bytes: &[u8]) -> f64 {
    fn read<T: bytemuck::Pod>(bytes: &[u8]) -> T {
        bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
    }
    match element.real() {
        Element::U8 | Element::Bool => read::<u8>(bytes).into(),
        Element::I8 => read::<i8>(bytes).into(),
        Element::U16 => read::<u16>(bytes).into(),
        Element::I16 => read::<i16>(bytes).into(),
        Element::U32 => read::<u32>(bytes).into(),
        Element::I32 => read::<i32>(bytes).into(),
        Element::U64 => read::<u64>(bytes) as f64,
        Element::I64 => read::<i64>(bytes) as f64,
        Element::F16 => f16::from_bits(read(bytes)).into(),
        Element::Bf16 => bf16::from_bits(read(bytes)).into(),
        Element::F32 => read::<f32>(bytes).into(),
        _ => read(bytes),
    }
}
