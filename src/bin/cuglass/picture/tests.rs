use image::{GrayImage, Luma, Rgb, Rgb32FImage, RgbImage, Rgba, RgbaImage};

use super::*;

/// Saves a picture as `from`, takes it through `Picture` and `Output` as `to`, and opens the result.
fn convert(picture: impl Into<DynamicImage>, from: &str, to: &str) -> Result<DynamicImage, Failure> {
    let folder = tempfile::tempdir().unwrap();
    let (from, to) = (folder.path().join(from), folder.path().join(to));
    picture.into().save(&from).unwrap();
    Output::check(&to)?.save(Picture::read(&from)?)?;
    Ok(image::open(to).unwrap())
}

#[test]
fn grey_becomes_equal_channels() {
    let grey = GrayImage::from_fn(256, 1, |x, _| Luma([x as u8]));
    assert_eq!(convert(grey, "a.png", "b.png").unwrap(), RgbImage::from_fn(256, 1, |x, _| Rgb([x as u8; 3])).into());
}

#[test]
fn every_16_bit_value_survives_with_its_alpha() {
    let deep = ImageBuffer::from_fn(256, 256, |x, y| Rgba([(y * 256 + x) as u16, 7, 65535, (x * 256 + y) as u16]));
    assert_eq!(convert(deep.clone(), "a.png", "b.tif").unwrap(), deep.into());
}

#[test]
fn hdr_keeps_its_range_or_gains_the_srgb_curve() {
    let bright = Rgb32FImage::from_pixel(2, 2, Rgb([0.25, 8.0, 0.0]));
    assert_eq!(convert(bright.clone(), "a.hdr", "b.exr").unwrap(), bright.clone().into());
    assert_eq!(convert(bright, "a.exr", "b.bmp").unwrap().into_rgb8()[(0, 0)], Rgb([137, 255, 0]));
    let linear =
        convert(RgbImage::from_pixel(1, 1, Rgb([137, 255, 0])), "a.png", "b.exr").unwrap().into_rgb32f()[(0, 0)];
    assert!((linear[0] - 0.25).abs() < 1e-3 && linear[1] == 1.0, "{linear:?}");
}

#[test]
fn a_phone_picture_is_turned_upright_and_keeps_its_profile() {
    let folder = tempfile::tempdir().unwrap();
    // The name is wrong as well, as it often is after a download.
    let path = folder.path().join("phone.png");
    let mut encoder = JpegEncoder::new_with_quality(std::fs::File::create(&path).unwrap(), 100);
    let quarter_turn_clockwise = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    encoder.set_exif_metadata(quarter_turn_clockwise.to_vec()).unwrap();
    let profile = [&[0; 16][..], b"RGB ", &[1; 200]].concat();
    let white_on_the_left = RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]));
    encode(&white_on_the_left.into(), Some(profile.clone()), encoder).unwrap();

    for name in ["out.png", "out.jpg", "out.webp"] {
        let out = folder.path().join(name);
        Output::check(&out).unwrap().save(Picture::read(&path).unwrap()).unwrap();
        let result = Picture::read(&out).unwrap();
        assert_eq!((result.size(), result.profile.as_ref()), ((16, 32), Some(&profile)), "{name}");
        let pixels = result.pixels.into_rgb8();
        assert!(pixels[(8, 4)][0] > 250 && pixels[(8, 28)][0] < 5, "{name}");
    }
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept.jpg");
    std::fs::write(&path, "precious").unwrap();
    let translucent = RgbaImage::from_pixel(2, 2, Rgba([1, 2, 3, 4]));
    let too_wide_for_jpeg = RgbaImage::from_pixel(70_000, 1, Rgba([255; 4]));
    for pixels in [translucent, too_wide_for_jpeg] {
        let saved = Output::check(&path).unwrap().save(Picture { pixels: pixels.into(), profile: None });
        assert!(matches!(saved, Err(Failure::Input(_))));
        assert_eq!(std::fs::read(&path).unwrap(), b"precious");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_picture_past_the_limit_is_refused_from_its_header() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.ppm");
    for header in ["P6 40000 1 255\n", "P6 32768 32768 65535\n"] {
        std::fs::write(&path, header).unwrap();
        assert!(matches!(Picture::read(&path), Err(Failure::Input(message)) if message.contains("over 32768")));
    }
}
