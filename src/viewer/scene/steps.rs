//! The commands that draw each kind of subject.

use super::pipeline::spirv;
use super::readback::{Focus, Probe};
use super::scale::Scale;
use super::view::{Variant, View};
use super::{Drawing, Subject};
use crate::error::Result;
use crate::viewer::PointBlend;
use crate::viewer::arrays::{Content, Grid, Numbers};
use crate::vulkan::Image;
use crate::{Element, Numeric};

/// The most workgroups that search for a range.
pub(super) const MOST_GROUPS: u32 = 1024;
/// The element that tells shaders/volume.wgsl that its image holds positions in the range.
const FILLED: u32 = 255;

/// What a shader binds after the resources that all of them have.
#[derive(Clone, Copy)]
pub(super) enum Inputs {
    None,
    Image,
    /// The subject's 3D image, or the one that an array has filled, and a sampler.
    Voxels,
    Buffer,
    BufferAndLight,
    BufferAndVoxels,
}

#[derive(Clone, Copy)]
pub(super) struct Shader {
    pub name: &'static str,
    pub code: &'static [u8],
    pub inputs: Inputs,
}

macro_rules! shader {
    ($name:literal, $inputs:ident) => {
        Shader { name: $name, code: spirv!($name), inputs: Inputs::$inputs }
    };
}

pub(super) enum Step {
    /// Gives later shaders these settings.
    Set(Box<View>),
    Dispatch(Shader, Variant, [u32; 3]),
    ReadBack,
}

pub(super) struct Steps<'a> {
    drawing: &'a Drawing<'a>,
    /// The size of one binding of the subject's buffer.
    part_bytes: usize,
    pub steps: Vec<Step>,
    pub focus: Focus,
}

/// The workgroups that cover so many columns, rows and slices, with a thread for each.
fn tiles([width, height, depth]: [u32; 3]) -> [u32; 3] {
    [width.div_ceil(16), height.div_ceil(16), depth]
}

/// The workgroups of shaders/common/range.wgsl. A thread has sixteen values or more.
fn searchers(numbers: &Numbers) -> [u32; 3] {
    let [_, rows, columns, _] = numbers.shape;
    let mut room = MOST_GROUPS;
    [columns.div_ceil(32 * 4), rows.div_ceil(8 * 4), numbers.cells()].map(|wanted| {
        let groups = wanted.min(room);
        room /= groups;
        groups
    })
}

/// The first channels of an image, as the shaders see them.
fn numbers_of(image: &Image, channels: u32) -> Numbers {
    let [width, height, depth] = image.desc().extent(0);
    let shape = [depth, height, width, channels];
    Numbers { element: Element::F32, natural_top: 1.0, first: 0, shape, strides: [0; 4], has_maps: false }
}

impl<'a> Steps<'a> {
    pub fn new(drawing: &'a Drawing<'a>, part_bytes: usize) -> Result<Self> {
        let mut this = Self { drawing, part_bytes, steps: Vec::new(), focus: Focus::default() };
        match *drawing.subject {
            Subject::Picture(image) => {
                let format = image.desc().format;
                let scale = Scale::of_picture(matches!(format.numeric(), Numeric::Srgb | Numeric::Float));
                let grid = Grid::new(numbers_of(image, format.channels()), [0; 2]);
                this.add_grid(&grid, scale, [shader!("field_range", Image), shader!("picture", Image)], true);
            }
            Subject::Field(image) => {
                let grid = Grid::new(numbers_of(image, 1), [0; 2]);
                let scale = Scale::new(drawing.style, &grid.numbers)?;
                this.add_grid(&grid, scale, [shader!("field_range", Image), shader!("field", Image)], true);
            }
            Subject::Volume(image) => this.add_volume(&numbers_of(image, 1), None)?,
            Subject::Numbers { content: Content::Pictures { grids, .. }, .. } => {
                for (place, grid) in grids.iter().enumerate() {
                    let scale = Scale::new(drawing.style, &grid.numbers)?;
                    this.add_grid(grid, scale, [shader!("array_range", Buffer), shader!("array", Buffer)], place == 0);
                }
                let Focus { scale, has_bar, probe } = &mut this.focus;
                *has_bar = grids.len() == 1 || probe.is_some() || !scale.is_searched();
            }
            Subject::Numbers { content: Content::Points { positions, values }, .. } => {
                this.add_points(positions, values)?;
            }
            Subject::Numbers { content: Content::Volume(numbers), .. } => {
                this.add_volume(numbers, Some(shader!("volume_fill", BufferAndVoxels)))?;
            }
        }
        Ok(this)
    }

    fn screen(&self) -> [u32; 3] {
        let (width, height) = self.drawing.controls.size;
        [width, height, 1]
    }

    fn variant(&self, numbers: &Numbers, scale: &Scale) -> Variant {
        let is_in_parts = matches!(*self.drawing.subject, Subject::Numbers { bytes, .. } if bytes > self.part_bytes);
        Variant { is_in_parts: is_in_parts.into(), ..Variant::new(numbers, scale) }
    }

    /// Starts an array: gives the shaders its settings, and has them settle its range.
    fn add_range(&mut self, mut view: View, scale: &Scale, search: Step) {
        if let (true, Step::Dispatch(_, _, groups)) = (scale.is_searched(), &search) {
            view.groups = groups.iter().product();
        }
        view.part_shift = (self.part_bytes / 4).ilog2();
        self.steps.push(Step::Set(view.into()));
        self.steps.extend(scale.is_searched().then_some(search));
        if scale.is_searched() || scale.fixed().is_some() {
            self.steps.push(Step::Dispatch(shader!("range_resolve", None), Variant::default(), [1; 3]));
        }
    }

    fn read_back(&mut self, scale: Scale, probe: Option<Probe>) {
        self.focus = Focus { scale, has_bar: true, probe };
        self.steps.push(Step::ReadBack);
    }

    /// The first grid of a frame draws the background too.
    fn add_grid(&mut self, grid: &Grid, scale: Scale, [search, draw]: [Shader; 2], is_first: bool) {
        let Drawing { subject, controls, .. } = *self.drawing;
        let numbers = &grid.numbers;
        let mut view = View::new(self.drawing, numbers, &scale);
        let (origin, step) = controls.placement();
        view.origin = [0, 1].map(|axis| origin[axis] - grid.corner[axis] as f32);
        view.step = step;
        view.size = grid.size();
        view.columns = grid.columns;
        view.clears = is_first.into();
        let mut pixels = self.screen();
        for axis in (0..2).filter(|_| !is_first) {
            let pixel_at = |texel: u32| (((texel as f32 - view.origin[axis]) / step) as u32).min(pixels[axis]);
            view.corner[axis] = pixel_at(0);
            pixels[axis] = pixel_at(view.size[axis]) + 1 - pixel_at(0);
        }
        let place = controls.probed_texel().and_then(|at| grid.place_of(at.map(i32::cast_unsigned)));
        let probe = place.map(|[cell, row, column]| {
            let own_channels = if scale.is_pair { 2 } else { numbers.maps_and_channels().1 };
            let channels = subject.image().map_or(own_channels, |image| image.desc().format.channels());
            view.probe = [cell, row, column, channels];
            Probe {
                cell: (numbers.cells() > 1).then_some(cell),
                at: [column, row].map(u32::cast_signed),
                values: [0.0, 0.0, 0.0, 1.0],
                channels: channels as usize,
            }
        });
        let variant = self.variant(numbers, &scale);
        self.add_range(view, &scale, Step::Dispatch(search, variant, searchers(numbers)));
        self.steps.push(Step::Dispatch(draw, variant, tiles(pixels)));
        if is_first || probe.is_some() {
            self.read_back(scale, probe);
        }
    }

    fn add_points(&mut self, positions: &Numbers, values: &Numbers) -> Result<()> {
        let scale = Scale::new(self.drawing.style, values)?;
        let mut view = View::new(self.drawing, values, &scale);
        view.positions = positions.into();
        view.centre_on_target(self.drawing);
        let variant = Variant { position_element: positions.element as u32, ..self.variant(values, &scale) };
        let count = positions.shape[2];
        let searchers = [count.div_ceil(256 * 16).min(MOST_GROUPS), 1, 1];
        self.add_range(view, &scale, Step::Dispatch(shader!("points_range", BufferAndLight), variant, searchers));
        let each_point = [count.div_ceil(256).min(256), count.div_ceil(65536), 1];
        if self.drawing.style.point_blend == PointBlend::Opaque {
            self.steps.push(Step::Dispatch(shader!("points_depth", BufferAndLight), variant, each_point));
        }
        self.steps.push(Step::Dispatch(shader!("points", BufferAndLight), variant, each_point));
        let resolve = shader!("points_resolve", BufferAndLight);
        self.steps.push(Step::Dispatch(resolve, Variant::default(), tiles(self.screen())));
        self.read_back(scale, None);
        Ok(())
    }

    /// An array needs a shader that fills an image from it.
    fn add_volume(&mut self, numbers: &Numbers, fill: Option<Shader>) -> Result<()> {
        let scale = Scale::new(self.drawing.style, numbers)?;
        let mut variant = Variant { is_grid: 0, ..self.variant(numbers, &scale) };
        let search = if fill.is_some() { shader!("array_range", Buffer) } else { shader!("volume_range", Voxels) };
        let view = View::new(self.drawing, numbers, &scale);
        self.add_range(view, &scale, Step::Dispatch(search, variant, searchers(numbers)));
        if let Some(fill) = fill {
            let [depth, height, width, _] = numbers.shape;
            self.steps.push(Step::Dispatch(fill, variant, tiles([width, height, depth])));
            variant = Variant { element: FILLED, meaning: variant.meaning, ..Default::default() };
        }
        self.steps.push(Step::Dispatch(shader!("volume", Voxels), variant, tiles(self.screen())));
        self.read_back(scale, None);
        Ok(())
    }
}
