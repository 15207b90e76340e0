//! What the axes of an array stand for.

use crate::convert::Strided;
use crate::error::{Result, ensure, error};
use crate::{ArrayDesc, Element};

/// The strides, in elements, of an array of this shape that has no gaps and whose last axis changes fastest.
pub fn packed_strides(shape: &[usize]) -> Vec<isize> {
    let product = |sizes: &[usize]| sizes.iter().fold(1isize, |product, &size| product.saturating_mul(size as isize));
    (1..=shape.len()).map(|axis| product(&shape[axis..])).collect()
}

/// The order of a picture's axes, after that of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Height, width, channels.
    Hwc,
    /// Channels, height, width.
    Chw,
    /// Fields of height × width, however few there are.
    Nhw,
}

/// What an array stands for. Leading axes of length 1, such as a batch of one, are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// A field of height × width, a picture with channels, or a batch of those. A batch is shown as a grid, as are more
    /// than four channels. The shape gives the layout unless that is ambiguous.
    Picture(Option<Layout>),
    /// Rows of `x y`, `x y z`, `x y z value`, `x y r g b` or `x y z r g b`. A second array can have their colours: a
    /// value or `r g b` for each.
    Points,
    /// A field of depth × height × width.
    Volume,
}

/// The length and stride of an axis.
type Axis = (usize, isize);
const SINGLE: Axis = (1, 0);

/// An array whose axes are cells or slices, rows, columns and channels. Points are the columns of one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shaped {
    pub array: Strided,
    /// Whether each channel is a cell of its own.
    pub has_maps: bool,
    /// Whether a mask will hide some of its numbers.
    pub is_masked: bool,
}

/// The axes of an array, without those of length 1 that it has in front of `rank` others.
fn axes_of(shape: &[usize], strides: &[isize], rank: usize) -> Result<Vec<Axis>> {
    ensure!(shape.len() == strides.len(), InvalidSize,
        "{} strides were given for {} axes", strides.len(), shape.len(); "");
    ensure!(shape.iter().all(|&size| i32::try_from(size).is_ok()), InvalidSize,
        "an array of shape {shape:?} is too large to show"; "show a part of it");
    let single = shape.iter().take(shape.len().saturating_sub(rank)).take_while(|&&size| size == 1).count();
    Ok(shape.iter().copied().zip(strides.iter().copied()).skip(single).collect())
}

impl Shaped {
    fn new(element: Element, axes: [Axis; 4]) -> Self {
        let shape = axes.map(|(size, _)| size as u32);
        let array = Strided { element, offset: 0, shape, strides: axes.map(|(_, stride)| stride) };
        Self { array, has_maps: false, is_masked: false }
    }

    /// One array of a frame, described from its first element. `place` counts the arrays before it.
    pub fn of(view: View, place: usize, element: Element, shape: &[usize], strides: &[isize]) -> Result<Self> {
        ensure!(view == View::Points || !shape.contains(&0), InvalidSize,
            "an array of shape {shape:?} is empty"; "give each axis a length above 0");
        match view {
            View::Picture(layout) => Self::picture(layout, element, shape, strides),
            View::Points => Self::points(place > 0, element, shape, strides),
            View::Volume => match axes_of(shape, strides, 3)?[..] {
                [slices, rows, columns] => Ok(Self::new(element, [slices, rows, columns, SINGLE])),
                _ => Err(error!(InvalidSize, "an array of shape {shape:?} is not a volume";
                    "give it 3 axes: depth, height and width")),
            },
        }
    }

    /// A picture whose layout is known.
    pub fn of_desc(desc: &ArrayDesc) -> Result<Self> {
        ensure!(desc.height > 0 && desc.width > 0 && desc.channels > 0, InvalidSize,
            "an array of {} × {} × {} is empty", desc.height, desc.width, desc.channels; "give it a pixel");
        Ok(Self { array: desc.strided(), has_maps: false, is_masked: false }.with_maps(false))
    }

    /// Channels that cannot be colours are shown apart.
    fn with_maps(self, is_asked: bool) -> Self {
        let Strided { element, shape: [.., channels], .. } = self.array;
        Self { has_maps: is_asked || channels > 4 || element.is_complex(), ..self }
    }

    fn picture(layout: Option<Layout>, element: Element, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let [batch, first, middle, last] = match axes_of(shape, strides, 3)?[..] {
            [rows, columns] => return Ok(Self::new(element, [SINGLE, rows, columns, SINGLE])),
            [first, middle, last] => [SINGLE, first, middle, last],
            [batch, first, middle, last] => [batch, first, middle, last],
            _ => {
                return Err(
                    error!(InvalidSize, "an array of rank {} and shape {shape:?} is not a picture", shape.len();
                    "give it 2 axes, 3 with channels, or 4 with a batch"),
                );
            }
        };
        let could_be_colours = |(size, _): Axis| size <= 4;
        ensure!(layout.is_some() || !(could_be_colours(first) && could_be_colours(last)), InvalidValue,
            "an array of shape {shape:?} could have its channels first or last"; "give its layout, hwc or chw");
        let axes = match layout.map_or(could_be_colours(last), |layout| layout == Layout::Hwc) {
            true => [batch, first, middle, last],
            false => [batch, middle, last, first],
        };
        Ok(Self::new(element, axes).with_maps(layout == Some(Layout::Nhw)))
    }

    fn points(are_colours: bool, element: Element, shape: &[usize], strides: &[isize]) -> Result<Self> {
        ensure!(!element.is_complex(), UnsupportedFormat, "points cannot be complex numbers";
            "stack their real and imaginary parts as two columns");
        let [count, columns] = match (are_colours, &axes_of(shape, strides, 2)?[..]) {
            (false, &[count, columns @ (2..=6, _)]) | (true, &[count, columns @ (1 | 3 | 4, _)]) => [count, columns],
            (true, &[count]) => [count, SINGLE],
            (false, _) => {
                return Err(error!(InvalidSize, "an array of shape {shape:?} is not a list of points";
                    "give it the shape [n, 2] or [n, 3]; a value after z, or red, green and blue, can follow"));
            }
            (true, _) => {
                return Err(error!(InvalidSize, "an array of shape {shape:?} is not the colours of points";
                    "give it the shape [n] for values, or [n, 3] for red, green and blue"));
            }
        };
        Ok(Self::new(element, [SINGLE, SINGLE, count, columns]))
    }
}

#[test]
fn a_shape_gives_its_layout_or_says_why_not() {
    let sizes = |view: View, shape: &[usize]| {
        let found = Shaped::of(view, 0, Element::U8, shape, &vec![1; shape.len()]);
        found.map(|found| (found.array.shape, found.has_maps)).map_err(|error| error.to_string())
    };
    let any = View::Picture(None);
    let given = |layout| View::Picture(Some(layout));
    for (view, shape, expected, has_maps) in [
        (any, &[3, 4][..], [1, 3, 4, 1], false),
        (any, &[9, 8, 3], [1, 9, 8, 3], false),
        (any, &[1, 1, 3, 9, 8], [1, 9, 8, 3], false),
        (any, &[16, 3, 9, 8], [16, 9, 8, 3], false),
        (any, &[64, 9, 8], [1, 9, 8, 64], true),
        (any, &[2, 5, 9, 8], [2, 9, 8, 5], true),
        (given(Layout::Chw), &[3, 9, 4], [1, 9, 4, 3], false),
        (given(Layout::Hwc), &[9, 8, 64], [1, 9, 8, 64], true),
        (given(Layout::Nhw), &[3, 9, 8], [1, 9, 8, 3], true),
        (View::Points, &[1, 0, 4], [1, 1, 0, 4], false),
        (View::Volume, &[1, 3, 9, 4], [3, 9, 4, 1], false),
    ] {
        assert_eq!(sizes(view, shape), Ok((expected, has_maps)), "{shape:?}");
    }
    for (view, shape, words) in [
        (any, &[3, 9, 4][..], "give its layout"),
        (any, &[2, 2, 3, 9, 9], "rank 5"),
        (any, &[], "rank 0"),
        (any, &[0, 9], "empty"),
        (any, &[1 << 32, 9], "too large"),
        (View::Points, &[9, 7], "not a list of points"),
        (View::Volume, &[9, 7], "not a volume"),
    ] {
        assert!(sizes(view, shape).unwrap_err().contains(words), "{shape:?}");
    }
}
