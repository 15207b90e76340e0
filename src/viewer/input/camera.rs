//! The orbit camera.

use bytemuck::{Pod, Zeroable};

/// A camera that circles a point, with y up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// The point that it looks at.
    pub target: [f32; 3],
    /// How far it is from that point.
    pub distance: f32,
    /// Its angle about the y axis, in radians. At 0 it looks along −z.
    pub yaw: f32,
    /// Its angle above the horizon, in radians.
    pub pitch: f32,
    /// The angle from the top of the picture to the bottom, in radians.
    pub field_of_view: f32,
}

impl Default for Camera {
    /// Sees the cube from −1 to 1.
    fn default() -> Self {
        Self { target: [0.0; 3], distance: 4.5, yaw: 0.6, pitch: 0.4, field_of_view: 0.75 }
    }
}

/// A camera as four `float4`s, for kernels and shaders. The ray through `u, v`, each from −1 to 1 and with
/// `v` upward, starts at `eye` and runs along `forward + u * right + v * up`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Lens {
    /// Where the camera is.
    pub eye: [f32; 4],
    /// From the centre of the picture to its right edge.
    pub right: [f32; 4],
    /// From the centre of the picture to its top edge.
    pub up: [f32; 4],
    /// The unit vector along which it looks.
    pub forward: [f32; 4],
}

/// Where a camera's own coordinates lie in the world. It lets a camera of floats frame doubles at any offset and scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Framing {
    origin: [f64; 3],
    /// The world's length of one of the camera's units.
    scale: f64,
    /// Whether it was made around points.
    is_fitted: bool,
}

impl Default for Framing {
    fn default() -> Self {
        Self { origin: [0.0; 3], scale: 1.0, is_fitted: false }
    }
}

/// Leaves out the points that are far from the box which holds all but a hundredth at each end of each axis.
fn without_outliers(mut points: Vec<[f64; 3]>) -> Vec<[f64; 3]> {
    const FEWEST_POINTS: usize = 20;
    /// In multiples of that box's longest side.
    const MARGIN: f64 = 3.0;
    if points.len() < FEWEST_POINTS {
        return points;
    }
    let skipped = points.len().div_ceil(100);
    let ends = [0, 1, 2].map(|axis| {
        [skipped, points.len() - 1 - skipped]
            .map(|rank| points.select_nth_unstable_by(rank, |one, other| one[axis].total_cmp(&other[axis])).1[axis])
    });
    let margin = MARGIN * ends.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    if margin > 0.0 {
        points.retain(|point| {
            point.iter().zip(ends).all(|(along, [low, high])| (low - margin..=high + margin).contains(along))
        });
    }
    points
}

impl Framing {
    /// The framing in which the default camera sees these points, but for outliers. `None` if none is finite.
    pub fn around(points: &[[f64; 3]]) -> Option<Self> {
        let finite = points.iter().copied().filter(|point| point.iter().all(|along| along.is_finite()));
        let points = without_outliers(finite.collect());
        let mut low = *points.first()?;
        let mut high = low;
        for point in points {
            low = std::array::from_fn(|axis| low[axis].min(point[axis]));
            high = std::array::from_fn(|axis| high[axis].max(point[axis]));
        }
        // Halving first keeps the widest range from overflowing.
        let origin = std::array::from_fn(|axis| low[axis] / 2.0 + high[axis] / 2.0);
        let radius = (0..3).map(|axis| high[axis] / 2.0 - low[axis] / 2.0).fold(0.0, f64::hypot).min(f64::MAX);
        let camera = Camera::default();
        let seen = f64::from(camera.distance * (camera.field_of_view / 2.0).sin());
        Some(Self { origin, scale: if radius > 0.0 { radius / seen } else { 1.0 }, is_fitted: true })
    }

    /// How far from a camera the points are taken for outliers, in multiples of its distance. Zooming in does not shorten it.
    pub fn reach(&self, camera: &Camera) -> Option<f32> {
        const DISTANCES: f32 = 5.0;
        self.is_fitted.then(|| DISTANCES * (Camera::default().distance / camera.distance).max(1.0))
    }

    /// Where a camera looks, in the world.
    pub fn target(&self, camera: &Camera) -> [f64; 3] {
        std::array::from_fn(|axis| self.origin[axis] + f64::from(camera.target[axis]) * self.scale)
    }

    /// How far a camera is from its target, in the world.
    pub fn distance(&self, camera: &Camera) -> f64 {
        (f64::from(camera.distance) * self.scale).min(f64::MAX)
    }

    /// A camera in the world's coordinates, rounded to floats.
    pub fn in_world(&self, camera: &Camera) -> Camera {
        Camera {
            target: self.target(camera).map(|along| along as f32),
            distance: self.distance(camera) as f32,
            ..*camera
        }
    }
}

impl Camera {
    /// Its axes in the world: x to the right, y down and z forward, as OpenCV and COLMAP have them.
    fn axes(&self) -> [[f32; 3]; 3] {
        let Lens { right, up, forward, .. } = Self { field_of_view: std::f32::consts::FRAC_PI_2, ..*self }.lens(1, 1);
        [right, up.map(|along| -along), forward].map(|[x, y, z, _]| [x, y, z])
    }

    /// The rows of the matrix from its coordinates, with x to the right, y down and z forward, to the world's.
    pub fn camera_to_world(&self) -> [[f32; 4]; 4] {
        let [x, y, z] = self.axes();
        let eye = self.lens(1, 1).eye;
        let row = |axis: usize| [x[axis], y[axis], z[axis], eye[axis]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    /// The rows of the inverse of [`Camera::camera_to_world`].
    pub fn world_to_camera(&self) -> [[f32; 4]; 4] {
        let eye = self.lens(1, 1).eye;
        let [x, y, z] = self.axes().map(|[x, y, z]| [x, y, z, -(x * eye[0] + y * eye[1] + z * eye[2])]);
        [x, y, z, [0.0, 0.0, 0.0, 1.0]]
    }

    /// The rows of the matrix from its coordinates to the pixels of a picture, whose top left corner is at 0, 0.
    pub fn intrinsics(&self, width: u32, height: u32) -> [[f32; 3]; 3] {
        let [x, y] = [width, height].map(|side| side as f32 / 2.0);
        let focal_length = y / (self.field_of_view / 2.0).tan();
        [[focal_length, 0.0, x], [0.0, focal_length, y], [0.0, 0.0, 1.0]]
    }

    /// The camera's vectors, for a picture of this size.
    pub fn lens(&self, width: u32, height: u32) -> Lens {
        let (sin_yaw, cos_yaw) = self.yaw.sin_cos();
        let (sin_pitch, cos_pitch) = self.pitch.sin_cos();
        let scaled = |[x, y, z]: [f32; 3], by: f32| [x * by, y * by, z * by, 0.0];
        let back = [sin_yaw * cos_pitch, sin_pitch, cos_yaw * cos_pitch];
        let half_height = (self.field_of_view / 2.0).tan();
        Lens {
            eye: scaled(std::array::from_fn(|axis| self.target[axis] + back[axis] * self.distance), 1.0),
            right: scaled([cos_yaw, 0.0, -sin_yaw], half_height * width as f32 / height as f32),
            up: scaled([-sin_yaw * sin_pitch, cos_pitch, -cos_yaw * sin_pitch], half_height),
            forward: scaled(back, -1.0),
        }
    }
}

#[test]
fn the_matrices_see_a_point_where_the_lens_does() {
    fn times<const N: usize, const M: usize>(matrix: [[f32; N]; M], vector: [f32; N]) -> [f32; M] {
        matrix.map(|row| row.iter().zip(vector).map(|(one, other)| one * other).sum())
    }
    let camera = Camera { target: [1.0, -2.0, 0.5], distance: 3.0, yaw: 2.1, pitch: -0.7, field_of_view: 0.9 };
    let Lens { eye, right, up, forward } = camera.lens(640, 480);
    let mut point: [f32; 4] =
        std::array::from_fn(|axis| eye[axis] + 5.0 * (forward[axis] + 0.5 * right[axis] + 0.25 * up[axis]));
    point[3] = 1.0;
    let seen @ [x, y, z, _] = times(camera.world_to_camera(), point);
    let [column, row, depth] = times(camera.intrinsics(640, 480), [x, y, z]);
    let found = [column / depth, row / depth, depth].into_iter().chain(times(camera.camera_to_world(), seen));
    let expected = [480.0, 180.0, 5.0].into_iter().chain(point);
    assert!(found.zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3));
}
