// What the viewer's shaders share. src/viewer/scene/view.rs fills `View`, and src/viewer/scene/steps.rs the bindings.
#include camera

// Where an array's numbers are, in elements. Sums wrap, so a stride can be negative.
struct Numbers {
    // Cells of a grid or slices of a volume, rows, and columns.
    shape: vec3u,
    first: u32,
    strides: vec3u,
    channel_stride: u32,
    // Feature maps are cells too: each entry of a batch has this many.
    maps: u32,
    map_stride: u32,
    natural_top: f32,
    // Of positions: 2 or 3.
    axes: u32,
}

struct View {
    lens: Lens,
    values: Numbers,
    positions: Numbers,
    // The cell, row and column under the cursor, and the number of channels to read there.
    probe: vec4u,
    // The ends of the range before any value has widened it, as two doubles. NaN stands for none.
    given: vec4u,
    // Where the camera looks, as doubles, and the exponent that sets the unit of length for points.
    centre_lower: vec3u,
    centre_top: u32,
    centre_upper: vec3u,
    // A point further than this from the eye is an outlier, and is not in the range. 0 for no limit.
    reach: f32,
    // Whether values can move the low and the high end.
    finds: vec2u,
    // The texel at the screen's corner, and the picture's size in texels.
    origin: vec2f,
    size: vec2u,
    // The first pixel of the dispatch.
    corner: vec2u,
    // Texels in a pixel.
    step: f32,
    // Cells in a row of a grid.
    columns: u32,
    // Brightness of points, or density of a volume.
    strength: f32,
    radius: f32,
    // How points that overlap are blended.
    blend: u32,
    // Where the colour map starts.
    palette: u32,
    nan: u32,
    is_centred: u32,
    // The workgroups that have looked for the range.
    groups: u32,
    // A part of the buffer has 2 to this power of words.
    part_shift: u32,
    // Whether pixels outside the picture get the background.
    clears: u32,
    // Whether alpha is stored, in place of a chequerboard behind the picture.
    keeps_alpha: u32,
}

struct Found {
    // The ends of the range, as doubles.
    ends: array<vec2u, 2>,
    probe: array<vec2u, 4>,
    // The greater exponent of the ends, and their distance in units of its last place.
    top: u32,
    span: f32,
    // The keys of each workgroup's least and greatest value.
    of_groups: array<vec4u>,
}

@group(0) @binding(0) var screen: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var<uniform> view: View;
@group(0) @binding(2) var<storage, read_write> found: Found;
@group(0) @binding(3) var<storage, read> palettes: array<u32>;

// `Variant` in src/viewer/scene/view.rs. build.rs turns each of these literals into a specialization constant.
fn element() -> u32 { return 0x5bec0000u; }
fn position_element() -> u32 { return 0x5bec0001u; }
fn meaning() -> u32 { return 0x5bec0002u; }
fn channels() -> u32 { return 0x5bec0003u; }
fn is_pair() -> bool { return bool(hidden(0x5bec0004u)); }
fn is_log() -> bool { return bool(hidden(0x5bec0005u)); }
fn is_grid() -> bool { return bool(hidden(0x5bec0006u)); }
fn is_in_parts() -> bool { return bool(hidden(0x5bec0007u)); }
// The compiler would fold a literal's conversion, and does not look into a call.
fn hidden(literal: u32) -> u32 { return literal; }

// A copy of the range that was found. A software renderer is slow to read a buffer inside a loop.
struct Range { low: vec2u, top: u32, span: f32 }
var<private> range: Range;

fn load_range() { range = Range(found.ends[0], found.top, found.span); }

// `Meaning` in src/viewer/scene/scale.rs.
const FIELD = 0u;
const COLOURS = 1u;
const FLOW = 2u;
const LABELS = 3u;
const LINEAR_LIGHT = 4u;

const BACKGROUND = vec3f(0.02, 0.02, 0.035);

fn is_finite(v: f32) -> bool { return (bitcast<u32>(v) & 0x7f800000u) != 0x7f800000u; }

fn encode(c: vec3f) -> vec3f { return select(1.055 * pow(saturate(c), vec3f(1.0 / 2.4)) - 0.055, 12.92 * c, c <= vec3f(0.0031308)); }
fn decode(c: vec3f) -> vec3f { return select(pow((c + 0.055) / 1.055, vec3f(2.4)), c / 12.92, c <= vec3f(0.04045)); }
