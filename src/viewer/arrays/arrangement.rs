//! How a frame's arrays are copied into its buffer.

use std::cmp::Reverse;

use super::{Content, Numbers, Shaped, View, packed_strides};
use crate::Element;
use crate::convert::Strided;
use crate::error::{Result, ensure};
use crate::vulkan::{Bridge, Buffer};

const MOST_ARRAYS: usize = 256;
/// Each array starts at a multiple of this many bytes.
const ALIGNMENT: usize = 16;

pub(crate) struct Arrangement {
    /// Each array with its axes in the order of the copy, and the byte of the buffer where that starts.
    pub copies: Vec<(Strided, usize)>,
    pub content: Content,
    /// The size of the buffer.
    pub bytes: usize,
}

/// An array with its axes in the order of its memory, so that a copy of it is as plain as it can be, whether it is
/// transposed, flipped or broadcast. The strides are those of the first array's axes in that copy.
fn as_stored(array: &Strided) -> (Strided, [isize; 4]) {
    let mut order = [0, 1, 2, 3];
    order.sort_by_key(|&axis| Reverse(array.strides[axis].unsigned_abs()));
    let stored = Strided {
        offset: array.index_bounds().0 as usize,
        shape: order.map(|axis| if array.strides[axis] == 0 { 1 } else { array.shape[axis] }),
        strides: order.map(|axis| array.strides[axis].saturating_abs()),
        ..*array
    };
    let mut strides = [0; 4];
    for (axis, stride) in order.into_iter().zip(strides_of_copy(&stored)) {
        strides[axis] = stride.saturating_mul(array.strides[axis].signum());
    }
    (stored, strides)
}

/// The strides of a copy of an array, with no gaps.
fn strides_of_copy(array: &Strided) -> [isize; 4] {
    let strides = packed_strides(&array.shape.map(|size| size as usize));
    std::array::from_fn(|axis| strides[axis])
}

impl Shaped {
    /// The type of its numbers in a frame. What a mask hides becomes NaN, which only floats have.
    pub fn element_in_frame(&self) -> Element {
        if self.is_masked && !self.array.element.is_float() { Element::F64 } else { self.array.element }
    }
}

impl Arrangement {
    pub fn new(view: View, arrays: &[Shaped]) -> Result<Self> {
        let most = match view {
            View::Picture(_) => MOST_ARRAYS,
            View::Points => 2,
            View::Volume => 1,
        };
        ensure!((1..=most).contains(&arrays.len()), InvalidSize,
            "a frame cannot have {} arrays", arrays.len(); "give it 1 to {most}, or stack them as a batch");
        let mut copies = Vec::with_capacity(arrays.len());
        let mut placed = Vec::with_capacity(arrays.len());
        let mut bytes = 0;
        for shaped @ Shaped { array, has_maps, is_masked } in arrays {
            // The host reads points row by row, and a mask has strides of its own.
            let (copy, strides) = match view == View::Points || *is_masked {
                true => (*array, strides_of_copy(array)),
                false => as_stored(array),
            };
            let element = shaped.element_in_frame();
            let start = usize::next_multiple_of(bytes, ALIGNMENT);
            bytes = start.saturating_add(Strided { element, ..copy }.packed_bytes());
            ensure!(u32::try_from(bytes / element.real().bytes()).is_ok(), InvalidSize,
                "an array of shape {:?} is too large to show", array.shape; "keep a frame within 2³² numbers");
            // A flipped axis starts at its far end.
            let lowest = Strided { offset: 0, strides, ..*array }.index_bounds().0;
            copies.push((copy, start));
            placed.push(Numbers {
                element,
                natural_top: array.element.natural_top(),
                first: (start / element.bytes()) as u32 + lowest.unsigned_abs() as u32,
                shape: array.shape,
                strides: strides.map(|stride| stride as u32),
                has_maps: *has_maps,
            });
        }
        let content = match view {
            View::Picture(_) => Content::side_by_side(&placed),
            View::Volume => Content::Volume(placed[0]),
            View::Points => {
                let [count, colours] = [placed[0], placed[placed.len() - 1]].map(|numbers| numbers.shape[2]);
                ensure!(count == colours, InvalidSize, "{count} points cannot have {colours} colours";
                    "give one for each point");
                Content::points(placed[0], placed.get(1).copied())
            }
        };
        Ok(Self { copies, content, bytes: bytes.next_multiple_of(ALIGNMENT).max(ALIGNMENT) })
    }
}

/// Whether a buffer that is kept from frame to frame holds one of this size, and wastes little.
pub(crate) fn suits(capacity: usize, bytes: usize) -> bool {
    const NEGLIGIBLE: usize = 16 << 20;
    (bytes..=2 * bytes + NEGLIGIBLE).contains(&capacity)
}

/// Takes the kept buffer if it suits a frame of this size, and otherwise makes one.
pub(crate) fn reuse_numbers(kept: Option<Buffer<u32>>, gpu: &mut Bridge, bytes: usize) -> Result<Buffer<u32>> {
    let kept = kept.filter(|numbers| suits(4 * numbers.len(), bytes));
    kept.map_or_else(|| gpu.buffer(bytes / 4), Ok)
}

/// What a device can show.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    device: String,
    side: u32,
    volume_side: u32,
    /// The size of one binding of a buffer.
    pub part_bytes: usize,
}

impl Limits {
    /// The bindings of one buffer in shaders/common/array.wgsl.
    pub const PARTS: usize = 8;

    pub fn of(gpu: &Bridge) -> Self {
        let limits = gpu.vulkan_properties().limits;
        Self {
            device: gpu.vulkan_device().name.clone(),
            side: limits.max_image_dimension2_d,
            volume_side: limits.max_image_dimension3_d,
            part_bytes: 1 << limits.max_storage_buffer_range.ilog2(),
        }
    }

    /// Checks a frame whose buffer has this size.
    pub fn check(&self, content: &Content, bytes: usize) -> Result<()> {
        let Self { device, side, volume_side, part_bytes } = self;
        match content {
            Content::Pictures { size: [width, height], .. } => {
                ensure!(width.max(height) <= side, InvalidSize,
                    "a picture of {height} × {width} is too large for {device}"; "keep each side within {side}");
            }
            Content::Volume(Numbers { shape: [depth, height, width, _], .. }) => {
                ensure!(depth.max(height).max(width) <= volume_side, InvalidSize,
                    "a volume of {depth} × {height} × {width} is too large for {device}";
                    "keep each side within {volume_side}");
            }
            Content::Points { .. } => {}
        }
        let most = (Self::PARTS * part_bytes).min(4 * u32::MAX as usize);
        ensure!(bytes <= most, InvalidSize, "{bytes} bytes of numbers are more than a shader of {device} can read";
            "show at most {} MiB", most >> 20);
        Ok(())
    }
}

#[test]
fn each_element_is_where_the_frame_says_whatever_the_strides() {
    let indices = |shape: [u32; 4]| {
        let strides = packed_strides(&shape.map(|size| size as usize));
        let at = move |flat: u32| [0, 1, 2, 3].map(|axis| flat / strides[axis] as u32 % shape[axis]);
        (0..shape.iter().product()).map(at)
    };
    let index_of = |array: &Strided, at: [u32; 4]| {
        array.offset as isize + (0..4).map(|axis| at[axis] as isize * array.strides[axis]).sum::<isize>()
    };
    let mut rng = fastrand::Rng::with_seed(10);
    for _ in 0..2000 {
        let shape = [(); 4].map(|()| rng.u32(1..4));
        let array = Strided { element: Element::U16, offset: 99, shape, strides: [(); 4].map(|()| rng.isize(-9..10)) };
        let shaped = Shaped { array, has_maps: false, is_masked: false };
        let Arrangement { copies, content, .. } = Arrangement::new(View::Picture(None), &[shaped; 2]).unwrap();
        let Content::Pictures { grids, .. } = content else { panic!() };
        let (copy, start) = copies[1];
        let copied = Vec::from_iter(indices(copy.shape).map(|at| index_of(&copy, at)));
        let Numbers { first, strides, .. } = grids[1].numbers;
        for at in indices(shape) {
            let index = (0..4).fold(first, |index, axis| index.wrapping_add(at[axis].wrapping_mul(strides[axis])));
            assert_eq!(copied[index as usize - start / 2], index_of(&array, at));
        }
    }
}
