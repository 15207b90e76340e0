//! The colour maps.

/// The colours for an array with one channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Colormap {
    /// Black to white, at the image's full precision. The others have 256 colours.
    #[default]
    Grey,
    /// Purple through green to yellow.
    Viridis,
    /// Black through purple to pale yellow.
    Magma,
    /// Black through red to yellow.
    Inferno,
    /// A rainbow with smooth lightness.
    Turbo,
    /// Red through white to blue, for values on both sides of zero.
    RedBlue,
    /// Black, and then colours that differ from their neighbours. The viewer takes each whole number as a label and
    /// ignores the range: 0 is black, and the others go round 255 colours.
    Labels,
    /// A wheel of hues. The viewer shows two channels or a complex number as a vector: its direction is the hue, and its
    /// length is how far the colour is from white.
    Flow,
}

impl Colormap {
    /// Every colour map.
    pub const ALL: &[Self] =
        &[Self::Grey, Self::Viridis, Self::Magma, Self::Inferno, Self::Turbo, Self::RedBlue, Self::Labels, Self::Flow];

    /// One of its 256 colours, as sRGB bytes.
    pub fn color(self, index: u8) -> [u8; 3] {
        let from_crate = |gradient: colorous::Gradient| gradient.eval_rational(index.into(), 256).into_array();
        match self {
            Self::Grey => [index; 3],
            Self::Viridis => from_crate(colorous::VIRIDIS),
            Self::Magma => from_crate(colorous::MAGMA),
            Self::Inferno => from_crate(colorous::INFERNO),
            // colorous only approximates these two.
            Self::Turbo => channels(TURBO[usize::from(index)]),
            Self::RedBlue => interpolate(&RED_BLUE, index),
            Self::Labels => label_color(index),
            Self::Flow => flow_color(index),
        }
    }

    /// The 256 colours of every map in [`Colormap::ALL`], one map after another, as RGBA bytes for a shader or kernel.
    pub fn table() -> Vec<u32> {
        let opaque = |[r, g, b]: [u8; 3]| u32::from_le_bytes([r, g, b, 255]);
        Self::ALL.iter().flat_map(|map| (0..=255).map(move |index| opaque(map.color(index)))).collect()
    }
}

fn channels(rgb: u32) -> [u8; 3] {
    let [_, red, green, blue] = rgb.to_be_bytes();
    [red, green, blue]
}

/// One of 256 colours on the straight lines between evenly spaced stops.
fn interpolate(stops: &[u32], index: u8) -> [u8; 3] {
    let position = f32::from(index) / 255.0 * (stops.len() - 1) as f32;
    let stop = (position as usize).min(stops.len() - 2);
    mix(stops[stop], stops[stop + 1], position - stop as f32)
}

fn mix(from: u32, to: u32, share: f32) -> [u8; 3] {
    let from = channels(from).map(f32::from);
    let to = channels(to).map(f32::from);
    std::array::from_fn(|channel| (from[channel] + (to[channel] - from[channel]) * share).round() as u8)
}

/// The primary and secondary colours, from red round to red.
const HUES: [u32; 7] = [0xff0000, 0xffff00, 0x00ff00, 0x00ffff, 0x0000ff, 0xff00ff, 0xff0000];

/// The wheel of the Middlebury optical flow benchmark (Baker and others, 2011), which has 55 steps.
fn flow_color(index: u8) -> [u8; 3] {
    const STEPS_OF_HUES: [f32; 7] = [0.0, 15.0, 21.0, 25.0, 36.0, 49.0, 55.0];
    let step = f32::from(index) / 255.0 * 55.0;
    let hue = STEPS_OF_HUES[1..6].partition_point(|&start| start <= step);
    mix(HUES[hue], HUES[hue + 1], (step - STEPS_OF_HUES[hue]) / (STEPS_OF_HUES[hue + 1] - STEPS_OF_HUES[hue]))
}

/// After Tableau's ten colours, each is about the golden angle from the last, and in another shade.
fn label_color(index: u8) -> [u8; 3] {
    const GOLDEN_ANGLE: u8 = 97;
    const SHADES: [[f32; 2]; 3] = [[30.0, 240.0], [130.0, 255.0], [20.0, 150.0]];
    let Some(place) = usize::from(index).checked_sub(1) else { return [0; 3] };
    colorous::TABLEAU10.get(place).map(colorous::Color::as_array).unwrap_or_else(|| {
        let [darkest, lightest] = SHADES[place % SHADES.len()];
        let shade = |channel: u8| (darkest + (lightest - darkest) * f32::from(channel) / 255.0) as u8;
        interpolate(&HUES, index.wrapping_mul(GOLDEN_ANGLE)).map(shade)
    })
}

/// RdBu from ColorBrewer, by Cynthia Brewer, Mark Harrower and The Pennsylvania State University (Apache-2.0).
const RED_BLUE: [u32; 11] =
    [0x67001f, 0xb2182b, 0xd6604d, 0xf4a582, 0xfddbc7, 0xf7f7f7, 0xd1e5f0, 0x92c5de, 0x4393c3, 0x2166ac, 0x053061];

/// Turbo, by Anton Mikhailov, copyright 2019 Google LLC (Apache-2.0), rounded to bytes.
const TURBO: [u32; 256] = [
    0x30123b, 0x321543, 0x33184a, 0x341b51, 0x351e58, 0x36215f, 0x372466, 0x38276d, 0x392a73, 0x3a2d79, 0x3b2f80,
    0x3c3286, 0x3d358b, 0x3e3891, 0x3f3b97, 0x3f3e9c, 0x4040a2, 0x4143a7, 0x4146ac, 0x4249b1, 0x424bb5, 0x434eba,
    0x4451bf, 0x4454c3, 0x4456c7, 0x4559cb, 0x455ccf, 0x455ed3, 0x4661d6, 0x4664da, 0x4666dd, 0x4669e0, 0x466be3,
    0x476ee6, 0x4771e9, 0x4773eb, 0x4776ee, 0x4778f0, 0x477bf2, 0x467df4, 0x4680f6, 0x4682f8, 0x4685fa, 0x4687fb,
    0x458afc, 0x458cfd, 0x448ffe, 0x4391fe, 0x4294ff, 0x4196ff, 0x4099ff, 0x3e9bfe, 0x3d9efe, 0x3ba0fd, 0x3aa3fc,
    0x38a5fb, 0x37a8fa, 0x35abf8, 0x33adf7, 0x31aff5, 0x2fb2f4, 0x2eb4f2, 0x2cb7f0, 0x2ab9ee, 0x28bceb, 0x27bee9,
    0x25c0e7, 0x23c3e4, 0x22c5e2, 0x20c7df, 0x1fc9dd, 0x1ecbda, 0x1ccdd8, 0x1bd0d5, 0x1ad2d2, 0x1ad4d0, 0x19d5cd,
    0x18d7ca, 0x18d9c8, 0x18dbc5, 0x18ddc2, 0x18dec0, 0x18e0bd, 0x19e2bb, 0x19e3b9, 0x1ae4b6, 0x1ce6b4, 0x1de7b2,
    0x1fe9af, 0x20eaac, 0x22ebaa, 0x25eca7, 0x27eea4, 0x2aefa1, 0x2cf09e, 0x2ff19b, 0x32f298, 0x35f394, 0x38f491,
    0x3cf58e, 0x3ff68a, 0x43f787, 0x46f884, 0x4af880, 0x4ef97d, 0x52fa7a, 0x55fa76, 0x59fb73, 0x5dfc6f, 0x61fc6c,
    0x65fd69, 0x69fd66, 0x6dfe62, 0x71fe5f, 0x75fe5c, 0x79fe59, 0x7dff56, 0x80ff53, 0x84ff51, 0x88ff4e, 0x8bff4b,
    0x8fff49, 0x92ff47, 0x96fe44, 0x99fe42, 0x9cfe40, 0x9ffd3f, 0xa1fd3d, 0xa4fc3c, 0xa7fc3a, 0xa9fb39, 0xacfb38,
    0xaffa37, 0xb1f936, 0xb4f836, 0xb7f735, 0xb9f635, 0xbcf534, 0xbef434, 0xc1f334, 0xc3f134, 0xc6f034, 0xc8ef34,
    0xcbed34, 0xcdec34, 0xd0ea34, 0xd2e935, 0xd4e735, 0xd7e535, 0xd9e436, 0xdbe236, 0xdde037, 0xdfdf37, 0xe1dd37,
    0xe3db38, 0xe5d938, 0xe7d739, 0xe9d539, 0xebd339, 0xecd13a, 0xeecf3a, 0xefcd3a, 0xf1cb3a, 0xf2c93a, 0xf4c73a,
    0xf5c53a, 0xf6c33a, 0xf7c13a, 0xf8be39, 0xf9bc39, 0xfaba39, 0xfbb838, 0xfbb637, 0xfcb336, 0xfcb136, 0xfdae35,
    0xfdac34, 0xfea933, 0xfea732, 0xfea431, 0xfea130, 0xfe9e2f, 0xfe9b2d, 0xfe992c, 0xfe962b, 0xfe932a, 0xfe9029,
    0xfd8d27, 0xfd8a26, 0xfc8725, 0xfc8423, 0xfb8122, 0xfb7e21, 0xfa7b1f, 0xf9781e, 0xf9751d, 0xf8721c, 0xf76f1a,
    0xf66c19, 0xf56918, 0xf46617, 0xf36315, 0xf26014, 0xf15d13, 0xf05b12, 0xef5811, 0xed5510, 0xec530f, 0xeb500e,
    0xea4e0d, 0xe84b0c, 0xe7490c, 0xe5470b, 0xe4450a, 0xe2430a, 0xe14109, 0xdf3f08, 0xdd3d08, 0xdc3b07, 0xda3907,
    0xd83706, 0xd63506, 0xd43305, 0xd23105, 0xd02f05, 0xce2d04, 0xcc2b04, 0xca2a04, 0xc82803, 0xc52603, 0xc32503,
    0xc12302, 0xbe2102, 0xbc2002, 0xb91e02, 0xb71d02, 0xb41b01, 0xb21a01, 0xaf1801, 0xac1701, 0xa91601, 0xa71401,
    0xa41301, 0xa11201, 0x9e1001, 0x9b0f01, 0x980e01, 0x950d01, 0x920b01, 0x8e0a01, 0x8b0902, 0x880802, 0x850702,
    0x810602, 0x7e0502, 0x7a0403,
];
