//! A picture as JPEG strips, which are encoded and decoded side by side.

use std::ops::Range;

use parking_lot::Mutex;

use crate::parallel::{self, CORES};
use crate::viewer::output::jpeg;

/// A strip has a multiple of this many rows, as JPEG's blocks have.
const BLOCK_ROWS: usize = 16;
const LEAST_ROWS: usize = 64;
const MOST_THREADS: usize = 8;

/// A way to trade a picture's quality for its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Level {
    /// The texels along each side that become one.
    pub shrink: usize,
    quality: u8,
    /// The size of a photograph, relative to that at the first level.
    weight: f64,
}

/// From the best for a moving picture to the smallest.
const LEVELS: [Level; 9] = [
    Level { shrink: 1, quality: 85, weight: 1.0 },
    Level { shrink: 1, quality: 70, weight: 0.68 },
    Level { shrink: 1, quality: 50, weight: 0.5 },
    Level { shrink: 2, quality: 80, weight: 0.3 },
    Level { shrink: 2, quality: 55, weight: 0.19 },
    Level { shrink: 3, quality: 60, weight: 0.11 },
    Level { shrink: 4, quality: 55, weight: 0.065 },
    Level { shrink: 6, quality: 50, weight: 0.035 },
    Level { shrink: 8, quality: 35, weight: 0.02 },
];

/// For a still picture.
const SHARP: Level = Level { shrink: 1, quality: 96, weight: 3.0 };

/// A JPEG of some rows, from this one on.
pub(super) struct Strip {
    pub top: u32,
    pub jpeg: Vec<u8>,
}

pub(super) struct Encoded {
    pub level: Level,
    pub strips: Vec<Strip>,
}

/// RGBA texels, in rows from the top.
#[derive(Clone, Copy)]
pub(super) struct Texels<'a> {
    pub all: &'a [[u8; 4]],
    pub width: usize,
}

/// The means of squares of texels. Those at the right and the bottom may be cut short.
fn shrunk(rows: &[[u8; 4]], width: usize, shrink: usize) -> Vec<[u8; 4]> {
    let mut means = Vec::with_capacity(rows.len() / shrink / shrink + width);
    let mut columns = vec![[0u16; 4]; width];
    for band in rows.chunks(width * shrink) {
        columns.fill([0; 4]);
        for row in band.chunks(width) {
            let channels = columns.as_flattened_mut().iter_mut().zip(row.as_flattened());
            channels.for_each(|(sum, &channel)| *sum += u16::from(channel));
        }
        means.extend(columns.chunks(shrink).map(|square| {
            let share = 1.0 / (square.len() * band.len() / width) as f32;
            let sums = square.iter().fold([0; 4], |sums, column| std::array::from_fn(|at| sums[at] + column[at]));
            sums.map(|sum: u16| (f32::from(sum) * share + 0.5) as u8)
        }));
    }
    means
}

impl Texels<'_> {
    pub fn height(&self) -> usize {
        self.all.len() / self.width
    }

    fn encode(&self, rows: Range<usize>, level: Level) -> Encoded {
        // The program's own threads keep half of the cores.
        let threads = (*CORES / 2).clamp(1, MOST_THREADS);
        let step =
            rows.len().div_ceil(threads).max(LEAST_ROWS * level.shrink).next_multiple_of(BLOCK_ROWS * level.shrink);
        let strips = Mutex::new(Vec::new());
        parallel::for_each(rows.clone().step_by(step), rows.len().div_ceil(step), |top| {
            let whole = &self.all[top * self.width..(top + step).min(rows.end) * self.width];
            let small = (level.shrink > 1).then(|| shrunk(whole, self.width, level.shrink));
            let texels = small.as_deref().unwrap_or(whole);
            let width = self.width.div_ceil(level.shrink);
            let mut jpeg = Vec::new();
            // Only a side of over 65,535 can fail, and no screen has one.
            if jpeg::encode(&mut jpeg, (width as u32, (texels.len() / width) as u32), texels, level.quality).is_ok() {
                strips.lock().push(Strip { top: top as u32, jpeg });
            }
        });
        Encoded { level, strips: strips.into_inner() }
    }
}

impl Encoded {
    pub fn bytes(&self) -> usize {
        self.strips.iter().map(|strip| strip.jpeg.len()).sum()
    }
}

/// Encodes one client's pictures, each as well as a budget allows.
#[derive(Default)]
pub(super) struct Encoder {
    /// The bytes that a texel of the last picture would have taken at the first level.
    detail: f64,
}

impl Encoder {
    fn level_for(&self, texels: usize, budget: usize) -> Level {
        let fits = |level: &Level| self.detail * texels as f64 * level.weight <= budget as f64;
        LEVELS.into_iter().find(fits).unwrap_or(LEVELS[LEVELS.len() - 1])
    }

    /// A whole picture. One that is far larger than the last has foretold is encoded again.
    pub fn moving(&mut self, picture: Texels<'_>, budget: usize) -> Encoded {
        let count = picture.all.len();
        loop {
            let level = self.level_for(count, budget);
            let encoded = picture.encode(0..picture.height(), level);
            self.detail = encoded.bytes() as f64 / level.weight / count as f64;
            if encoded.bytes() <= budget + budget / 2 || self.level_for(count, budget) == level {
                return encoded;
            }
        }
    }

    /// As many rows from `top` on as a budget allows, with all their detail. Also gives the row after them.
    pub fn sharp(&self, picture: Texels<'_>, top: usize, budget: usize) -> (Encoded, usize) {
        let rows = budget as f64 / (self.detail * SHARP.weight * picture.width as f64);
        let end =
            top.saturating_add((rows as usize / BLOCK_ROWS).max(1).saturating_mul(BLOCK_ROWS)).min(picture.height());
        (picture.encode(top..end, SHARP), end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(width: usize, height: usize) -> Vec<[u8; 4]> {
        bytemuck::pod_collect_to_vec(&support::random_bytes(1, 4 * width * height))
    }

    /// The first and last row that the strips cover, which must follow each other.
    fn covered(mut encoded: Encoded, width: usize) -> Range<usize> {
        encoded.strips.sort_by_key(|strip| strip.top);
        let shrink = encoded.level.shrink;
        let start = encoded.strips[0].top as usize;
        let end = encoded.strips.iter().fold(start, |next, strip| {
            let decoded = image::load_from_memory(&strip.jpeg).unwrap();
            assert_eq!((strip.top as usize, decoded.width() as usize), (next, width.div_ceil(shrink)));
            next + decoded.height() as usize * shrink
        });
        start..end
    }

    #[test]
    fn squares_become_their_means_even_at_the_edges() {
        let grey = |levels: &[u8]| Vec::from_iter(levels.iter().map(|&level| [level; 4]));
        assert_eq!(shrunk(&grey(&[0, 10, 7, 20, 32, 9, 255, 255, 3]), 3, 2), grey(&[16, 8, 255, 3]));
    }

    #[test]
    fn strips_cover_a_picture_of_any_size_at_each_level() {
        for (width, height) in [(1, 1), (33, 700), (301, 65)] {
            let all = noise(width, height);
            for level in LEVELS {
                let rows = covered(Texels { all: &all, width }.encode(0..height, level), width);
                assert_eq!(rows, 0..height.next_multiple_of(level.shrink));
            }
        }
    }

    #[test]
    fn quality_falls_to_fit_a_budget_and_a_still_picture_follows_in_parts() {
        let all = noise(320, 200);
        let picture = Texels { all: &all, width: 320 };
        let mut encoder = Encoder::default();
        assert!(encoder.moving(picture, 8000).bytes() <= 12_000);
        assert_eq!(encoder.moving(picture, 1 << 20).level, LEVELS[0]);
        let mut top = 0;
        while top < 200 {
            let (encoded, end) = encoder.sharp(picture, top, 30_000);
            assert!(encoded.bytes() < 60_000);
            assert_eq!(covered(encoded, 320), top..end);
            top = end;
        }
    }
}
