//! Frames of video in linear memory, and the meaning of their samples.

use std::ops::Range;

use crate::Filter;
use crate::error::{Result, ensure};

/// The samples of a frame. Each format has a plane of luma, and one of blue and red chroma in turns, with half as many
/// rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VideoFormat {
    /// A byte for each sample.
    Nv12,
    /// A `u16` for each sample, with ten bits at its top.
    P010,
}

/// The standard whose matrix makes luma and chroma from red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VideoMatrix {
    /// BT.601, for standard definition and JPEG.
    Bt601,
    /// BT.709, for high definition.
    Bt709,
    /// BT.2020, with non-constant luminance.
    Bt2020,
}

/// The levels that samples use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VideoRange {
    /// Luma runs from 16 to 235 in a byte, and chroma to 240. FFmpeg calls this `tv`.
    Limited,
    /// Every level is used. FFmpeg calls this `pc`.
    Full,
}

/// Where a chroma sample lies among its four of luma.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChromaLocation {
    /// Between the two on the left, as is usual in H.264, H.265 and AV1.
    Left,
    /// In the middle, as in JPEG.
    Centre,
    /// On the top left one, as BT.2020 asks.
    TopLeft,
}

/// Where a plane is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plane {
    /// From the start of the memory to its first sample.
    pub offset: usize,
    /// From one row to the next.
    pub pitch: usize,
}

/// A frame of 4:2:0 video in linear memory. Start from [`VideoDesc::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VideoDesc {
    /// The type of its samples.
    pub format: VideoFormat,
    /// Luma samples in a row.
    pub width: u32,
    /// Rows of luma.
    pub height: u32,
    /// The plane of luma.
    pub luma: Plane,
    /// The plane of chroma.
    pub chroma: Plane,
    /// The standard of its colours.
    pub matrix: VideoMatrix,
    /// The levels that it uses.
    pub range: VideoRange,
    /// Where its chroma lies.
    pub chroma_location: ChromaLocation,
    /// How chroma is resampled on the way to an image. On the way from one, it is the mean of the area that it covers.
    pub chroma_filter: Filter,
}

impl VideoFormat {
    fn sample_bytes(self) -> usize {
        if self == Self::Nv12 { 1 } else { 2 }
    }

    fn bits(self) -> i32 {
        if self == Self::Nv12 { 8 } else { 10 }
    }
}

impl VideoDesc {
    /// A frame whose rows have no gaps, and whose chroma follows its luma. It has BT.709's limited range, and chroma
    /// on the left that is filtered linearly.
    pub fn new(format: VideoFormat, width: u32, height: u32) -> Self {
        let pitch = width as usize * format.sample_bytes();
        Self {
            format,
            width,
            height,
            luma: Plane { offset: 0, pitch },
            chroma: Plane { offset: pitch * height as usize, pitch: pitch.next_multiple_of(2 * format.sample_bytes()) },
            matrix: VideoMatrix::Bt709,
            range: VideoRange::Limited,
            chroma_location: ChromaLocation::Left,
            chroma_filter: Filter::Linear,
        }
    }

    /// The same frame as decoders and encoders lay it out: with one pitch in bytes, and its chroma after this many rows.
    pub fn with_pitch(self, pitch: usize, luma_rows: u32) -> Self {
        let chroma = Plane { offset: pitch.saturating_mul(luma_rows as usize), pitch };
        Self { luma: Plane { offset: 0, pitch }, chroma, ..self }
    }

    /// The bytes from the start of its memory to the end of its last sample.
    pub fn bytes(&self) -> usize {
        self.planes().iter().map(|(_, span)| span.end).max().unwrap_or_default()
    }

    /// For luma and chroma: the bytes in a row, and those from the first sample to the last.
    fn planes(&self) -> [(usize, Range<usize>); 2] {
        let [width, height] = [self.width, self.height].map(|side| side as usize);
        [(self.luma, width, height), (self.chroma, width.next_multiple_of(2), height.div_ceil(2))].map(
            |(Plane { offset, pitch }, samples, rows)| {
                let row = samples * self.format.sample_bytes();
                (row, offset..offset.saturating_add(pitch.saturating_mul(rows.saturating_sub(1))).saturating_add(row))
            },
        )
    }

    /// Checks that the frame lies within the memory at these addresses.
    pub(super) fn check(&self, memory: &Range<u64>) -> Result<()> {
        let size = self.format.sample_bytes();
        let room = memory.end.saturating_sub(memory.start);
        let planes = self.planes();
        for ((name, plane), (row, span)) in [("luma", self.luma), ("chroma", self.chroma)].into_iter().zip(&planes) {
            ensure!(plane.pitch >= *row, InvalidSize,
                "the {name} has {row} bytes in a row, and a pitch of {}", plane.pitch; "give the pitch in bytes");
            ensure!((memory.start as usize | plane.offset | plane.pitch).is_multiple_of(size), Misaligned,
                "the {name} is not aligned for {:?}", self.format; "give it an even address and pitch");
            ensure!(span.end as u64 <= room, OutOfBounds,
                "the {name} ends at byte {}, and the memory has {room}", span.end;
                "check the format, and the plane's offset and pitch");
        }
        let [(_, luma), (_, chroma)] = planes;
        ensure!(luma.end <= chroma.start || chroma.end <= luma.start, InvalidValue,
            "the luma at bytes {luma:?} overlaps the chroma at {chroma:?}"; "start the chroma after the last row of luma");
        Ok(())
    }

    /// The weights of red, green and blue in luma.
    fn weights(&self) -> [f64; 3] {
        let [red, blue] = match self.matrix {
            VideoMatrix::Bt601 => [0.299, 0.114],
            VideoMatrix::Bt709 => [0.2126, 0.0722],
            VideoMatrix::Bt2020 => [0.2627, 0.0593],
        };
        [red, 1.0 - red - blue, blue]
    }

    /// For luma and each chroma: the level of 0, and the levels in a difference of 1.
    fn levels(&self) -> [[f64; 2]; 3] {
        let byte = 2f64.powi(self.format.bits() - 8);
        let [black, luma, chroma] = match self.range {
            VideoRange::Limited => [16.0 * byte, 219.0 * byte, 224.0 * byte],
            VideoRange::Full => [0.0, 256.0 * byte - 1.0, 256.0 * byte - 1.0],
        };
        [[black, luma], [128.0 * byte, chroma], [128.0 * byte, chroma]]
    }

    /// The matrix from red, green, blue and 1 to the levels of luma and of blue and red chroma.
    pub(super) fn encoding(&self) -> [[f32; 4]; 3] {
        let luma @ [red, green, blue] = self.weights();
        let blue_chroma = [-red, -green, 1.0 - blue].map(|weight| weight / (2.0 - 2.0 * blue));
        let red_chroma = [1.0 - red, -green, -blue].map(|weight| weight / (2.0 - 2.0 * red));
        std::array::from_fn(|row| {
            let [zero, scale] = self.levels()[row];
            let [r, g, b] = [luma, blue_chroma, red_chroma][row].map(|weight| weight * scale);
            [r, g, b, zero].map(|entry| entry as f32)
        })
    }

    /// The matrix from the three samples, as they are stored, and 1 to red, green and blue.
    pub(super) fn decoding(&self) -> [[f32; 4]; 3] {
        let [red, green, blue] = self.weights();
        let [to_red, to_blue] = [2.0 - 2.0 * red, 2.0 - 2.0 * blue];
        let level = 2f64.powi(self.format.bits() - 8 * self.format.sample_bytes() as i32);
        let levels = self.levels();
        [[1.0, 0.0, to_red], [1.0, -to_blue * blue / green, -to_red * red / green], [1.0, to_blue, 0.0]].map(|row| {
            let [y, u, v] = [0, 1, 2].map(|column| row[column] / levels[column][1]);
            let constant = -(y * levels[0][0] + u * levels[1][0] + v * levels[2][0]);
            [y * level, u * level, v * level, constant].map(|entry| entry as f32)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn times(matrix: [[f32; 4]; 3], [x, y, z]: [f32; 3]) -> [f32; 3] {
        matrix.map(|[a, b, c, d]| a * x + b * y + c * z + d)
    }

    #[test]
    fn red_has_the_levels_that_the_standards_give_it_and_decodes_to_itself() {
        use {VideoFormat::*, VideoMatrix::*, VideoRange::*};
        for (format, matrix, range, levels) in [
            (Nv12, Bt601, Limited, [81.0, 90.0, 240.0]),
            (Nv12, Bt709, Limited, [63.0, 102.0, 240.0]),
            (P010, Bt709, Limited, [250.0, 409.0, 960.0]),
            (P010, Bt2020, Limited, [294.0, 387.0, 960.0]),
            (Nv12, Bt601, Full, [76.0, 85.0, 256.0]),
        ] {
            let desc = VideoDesc { matrix, range, ..VideoDesc::new(format, 2, 2) };
            assert_eq!(times(desc.encoding(), [1.0, 0.0, 0.0]).map(f32::round), levels);
            let colour = [0.9, 0.2, 0.6];
            let stored = times(desc.encoding(), colour).map(|level| level * if format == P010 { 64.0 } else { 1.0 });
            let decoded = times(desc.decoding(), stored);
            assert!((0..3).all(|channel| (decoded[channel] - colour[channel]).abs() < 1e-5), "{decoded:?}");
        }
    }

    #[test]
    fn a_frame_is_taken_only_within_its_memory() {
        let kind = |desc: VideoDesc, memory| desc.check(&memory).err().map(|error| error.kind());
        let odd = VideoDesc::new(VideoFormat::Nv12, 5, 3);
        assert_eq!((odd.bytes(), odd.with_pitch(7, 4).bytes()), (15 + 12, 28 + 7 + 6));
        assert_eq!(kind(odd, 1..28), None);
        assert_eq!(kind(odd, 1..27), Some(ErrorKind::OutOfBounds));
        assert_eq!(kind(odd.with_pitch(5, 3), 0..99), Some(ErrorKind::InvalidSize));
        assert_eq!(kind(odd.with_pitch(6, 2), 0..99), Some(ErrorKind::InvalidValue));
        assert_eq!(kind(odd.with_pitch(usize::MAX, 3), 0..99), Some(ErrorKind::OutOfBounds));
        assert_eq!(kind(VideoDesc::new(VideoFormat::P010, 4, 2).with_pitch(9, 2), 0..99), Some(ErrorKind::Misaligned));
    }
}
