//! TIFF files of each kind, written tag by tag.

use cuglass::bytemuck;
use image::{Rgb, RgbImage};

use super::*;

const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const ORIENTATION: u16 = 274;
const SAMPLES: u16 = 277;
const PLANAR: u16 = 284;
const COLOR_MAP: u16 = 320;
const TILE_WIDTH: u16 = 322;
const TILE_HEIGHT: u16 = 323;
const EXTRA_SAMPLES: u16 = 338;
const SAMPLE_FORMAT: u16 = 339;

/// Reads a little-endian file that has these tags of shorts, and these tiles or this one strip.
fn read(size: [u16; 2], tags: &[(u16, &[u16])], chunks: &[Vec<u8>]) -> Result<Picture, Failure> {
    let mut file = b"II*\0....".to_vec();
    let mut offsets = Vec::new();
    for chunk in chunks {
        offsets.push(file.len() as u16);
        file.extend(chunk);
    }
    let lengths = Vec::from_iter(chunks.iter().map(|chunk| chunk.len() as u16));
    let is_tiled = tags.iter().any(|(tag, _)| *tag == TILE_WIDTH);
    let [offsets_tag, lengths_tag] = if is_tiled { [324, 325] } else { [273, 279] };
    let mut tags =
        [tags, &[(256, &size[..1]), (257, &size[1..]), (offsets_tag, &offsets), (lengths_tag, &lengths)]].concat();
    tags.sort();
    let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
    for (tag, values) in tags {
        let mut bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        if bytes.len() > 4 {
            let offset = file.len() as u32;
            file.append(&mut bytes);
            bytes.extend(offset.to_le_bytes());
        }
        bytes.resize(4, 0);
        directory.extend([&tag.to_le_bytes()[..], &[3, 0], &(values.len() as u32).to_le_bytes(), &bytes].concat());
    }
    let start = file.len() as u32;
    file[4..8].copy_from_slice(&start.to_le_bytes());
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, [file, directory, vec![0; 4]].concat()).unwrap();
    Picture::read(saved.path())
}

fn bytes(picture: Result<Picture, Failure>) -> Vec<u8> {
    picture.unwrap().pixels.into_bytes()
}

#[test]
fn floats_and_signed_numbers_reach_kernels_as_they_are() {
    let grey = |bits, format, samples: &[u8]| {
        let picture =
            read([2, 1], &[(BITS, &[bits]), (PHOTOMETRIC, &[1]), (SAMPLE_FORMAT, &[format])], &[samples.into()]);
        picture.unwrap().pixels.into_rgba32f().into_raw()
    };
    let expected = [-3.0, -3.0, -3.0, 1.0, 1000.0, 1000.0, 1000.0, 1.0];
    assert_eq!(grey(32, 3, bytemuck::cast_slice(&[-3f32, 1000.0])), expected);
    assert_eq!(grey(64, 3, bytemuck::cast_slice(&[-3f64, 1000.0])), expected);
    assert_eq!(grey(16, 3, bytemuck::cast_slice(&[-3.0, 1000.0].map(half::f16::from_f32))), expected);
    assert_eq!(grey(16, 2, bytemuck::cast_slice(&[-3i16, 1000])), expected);
    assert_eq!(grey(32, 2, bytemuck::cast_slice(&[-3i32, 1000])), expected);
}

#[test]
fn each_colour_model_becomes_straight_rgba() {
    let pixel = |photometric, extra: &[u16], samples: &[u8]| {
        let bits = vec![8; samples.len()];
        let count = [samples.len() as u16];
        let tags = [
            (BITS, &bits[..]),
            (PHOTOMETRIC, &[photometric]),
            (SAMPLES, &count),
            (530, &[1, 1]),
            (EXTRA_SAMPLES, extra),
        ];
        bytes(read([1, 1], &tags[..tags.len() - usize::from(extra.is_empty())], &[samples.into()]))
    };
    assert_eq!(pixel(0, &[], &[55]), [200, 200, 200, 255]);
    assert_eq!(pixel(1, &[2], &[26, 2]), [26, 26, 26, 2]);
    assert_eq!(pixel(2, &[2], &[128, 64, 0, 128]), [128, 64, 0, 128]);
    assert_eq!(pixel(2, &[1], &[128, 32, 0, 128]), [255, 64, 0, 128]);
    assert_eq!(pixel(2, &[0], &[1, 2, 3, 4]), [1, 2, 3, 255]);
    assert_eq!(pixel(5, &[], &[255, 0, 51, 51]), [0, 204, 163, 255]);
    assert_eq!(pixel(6, &[], &[76, 85, 255]), [254, 0, 0, 255]);
}

#[test]
fn packed_bits_are_spread_and_the_picture_is_turned() {
    let reds = |bits, row: &[u8]| {
        let tags = [(BITS, &[bits][..]), (PHOTOMETRIC, &[1]), (ORIENTATION, &[3])];
        Vec::from_iter(bytes(read([3, 1], &tags, &[row.into()])).into_iter().step_by(4))
    };
    assert_eq!(reds(1, &[0b1100_0000]), [0, 255, 255]);
    assert_eq!(reds(4, &[0x1f, 0x80]), [136, 255, 17]);
}

#[test]
fn ycbcr_in_jpeg_becomes_rgb() {
    let mut jpeg = Vec::new();
    let orange = RgbImage::from_pixel(16, 16, Rgb([250, 120, 20]));
    orange.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 100)).unwrap();
    let tags = [(BITS, &[8, 8, 8][..]), (COMPRESSION, &[7]), (PHOTOMETRIC, &[6]), (SAMPLES, &[3])];
    let found = bytes(read([16, 16], &tags, &[jpeg]));
    assert!(found.iter().zip([250, 120, 20, 255].repeat(256)).all(|(a, b)| a.abs_diff(b) <= 2), "{:?}", &found[..4]);
}

#[test]
fn compressed_tiles_are_put_together_at_any_size() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let [width, height] = [rng.u16(1..40), rng.u16(1..40)];
        let is_planar = rng.bool();
        let levels = rng.u8(1..);
        let pixels = RgbImage::from_fn(width.into(), height.into(), |_, _| Rgb([(); 3].map(|()| rng.u8(..levels))));
        let planes: &[&[usize]] = if is_planar { &[&[0], &[1], &[2]] } else { &[&[0, 1, 2]] };
        let mut tiles = Vec::new();
        for channels in planes {
            for top in (0..pixels.height()).step_by(16) {
                for left in (0..pixels.width()).step_by(16) {
                    let pixel = |index: u32| {
                        *pixels.get_pixel_checked(left + index % 16, top + index / 16).unwrap_or(&Rgb([0; 3]))
                    };
                    let tile =
                        (0..256).map(pixel).flat_map(|pixel| channels.iter().map(move |&channel| pixel[channel]));
                    let mut lzw = weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
                    tiles.push(lzw.encode(&Vec::from_iter(tile)).unwrap());
                }
            }
        }
        let planar = [1 + u16::from(is_planar)];
        let layout = [(COMPRESSION, &[5][..]), (PLANAR, &planar), (TILE_WIDTH, &[16]), (TILE_HEIGHT, &[16])];
        let tags = [&layout[..], &[(BITS, &[8, 8, 8]), (PHOTOMETRIC, &[2]), (SAMPLES, &[3])]].concat();
        assert!(read([width, height], &tags, &tiles).unwrap().pixels.into_rgb8() == pixels, "{width} × {height}");
    }
}

#[test]
fn what_cannot_be_decoded_is_named_with_a_way_out() {
    let palette = [(BITS, &[1][..]), (PHOTOMETRIC, &[3]), (COLOR_MAP, &[0; 6])];
    let bands = [(BITS, &[8, 8][..]), (PHOTOMETRIC, &[1]), (SAMPLES, &[2])];
    let jpeg_2000 = [(BITS, &[8][..]), (PHOTOMETRIC, &[1]), (COMPRESSION, &[34712])];
    for (tags, words) in [(palette, "palette"), (bands, "2 bands"), (jpeg_2000, "34712")] {
        let Err(Failure::Input(message)) = read([1, 1], &tags, &[vec![0; 2]]) else { panic!("{words}") };
        assert!(message.contains(words) && message.contains("magick"), "{message}");
    }
}
