use image::{GrayImage, Luma, Rgb, Rgb32FImage, RgbImage, Rgba, RgbaImage};

use super::*;

/// Exif data.
const QUARTER_TURN_CLOCKWISE: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";

/// Saves a picture as `from`, takes it through `Picture` and `OutputFile` as `to`, and opens the result.
fn convert(picture: impl Into<DynamicImage>, from: &str, to: &str) -> Result<DynamicImage, Failure> {
    let folder = tempfile::tempdir().unwrap();
    let from = folder.path().join(from);
    let to = folder.path().join(to);
    picture.into().save(&from).unwrap();
    OutputFile::check(&to)?.save(Picture::read(&from)?)?;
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
    encoder.set_exif_metadata(QUARTER_TURN_CLOCKWISE.to_vec()).unwrap();
    let profile = [&[0; 16][..], b"RGB ", &[1; 200]].concat();
    let white_on_the_left = RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]));
    encode(&white_on_the_left.into(), Some(profile.clone()), encoder).unwrap();

    for name in ["out.png", "out.jpg", "out.webp", "out.tif"] {
        let out = folder.path().join(name);
        OutputFile::check(&out).unwrap().save(Picture::read(&path).unwrap()).unwrap();
        let result = Picture::read(&out).unwrap();
        assert_eq!((result.size(), result.profile.as_ref()), ((16, 32), Some(&profile)), "{name}");
        let pixels = result.pixels.into_rgb8();
        assert!(pixels[(8, 4)][0] > 250 && pixels[(8, 28)][0] < 5, "{name}");
    }
}

fn read(name: &str, bytes: &[u8]) -> Result<Picture, Failure> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Picture::read(&folder.path().join(name))
}

#[test]
fn a_small_tiff_keeps_its_profile() {
    let profile = [&[0; 16][..], b"RGB ", &[1; 3000]].concat();
    let mut tiff = std::io::Cursor::new(Vec::new());
    encode(&RgbImage::new(2, 1).into(), Some(profile.clone()), TiffEncoder::new(&mut tiff)).unwrap();
    assert_eq!(read("a.tif", tiff.get_ref()).unwrap().profile, Some(profile));
}

#[test]
fn a_webp_is_turned_upright_with_or_without_a_marker_before_its_exif() {
    for marker in [&b""[..], b"Exif\0\0"] {
        let mut webp = Vec::new();
        let mut encoder = WebPEncoder::new_lossless(&mut webp);
        encoder.set_exif_metadata([marker, QUARTER_TURN_CLOCKWISE].concat()).unwrap();
        RgbImage::new(3, 2).write_with_encoder(encoder).unwrap();
        assert_eq!(read("a.webp", &webp).unwrap().size(), (2, 3));
    }
}

#[test]
fn a_tga_has_the_alpha_that_its_extension_area_says() {
    let header = [0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 32, 0];
    for (attributes_type, expected) in [(0, [128, 32, 0, 255]), (3, [128, 32, 0, 128]), (4, [255, 64, 0, 128])] {
        let footer = [&22u32.to_le_bytes()[..], &[0; 4], b"TRUEVISION-XFILE.\0"].concat();
        let tga = [&header[..], &[0, 32, 128, 128], &[0; 494], &[attributes_type], &footer].concat();
        assert_eq!(read("a.tga", &tga).unwrap().pixels.as_bytes(), expected);
    }
}

#[test]
fn a_damaged_picture_is_read_or_refused() {
    let mut rng = fastrand::Rng::with_seed(2);
    let picture = RgbImage::from_fn(9, 7, |_, _| Rgb([rng.u8(..); 3]));
    for format in [ImageFormat::Tiff, ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
        let mut whole = std::io::Cursor::new(Vec::new());
        picture.write_to(&mut whole, format).unwrap();
        let refusals = (0..150).filter(|_| {
            let mut damaged = whole.get_ref().clone();
            damaged[rng.usize(..whole.get_ref().len())] ^= 1 << rng.u8(..3);
            read("a", &damaged).inspect_err(|failure| assert!(matches!(failure, Failure::Input(_)))).is_err()
        });
        assert!(refusals.count() > 0, "{format:?}");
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
        let saved = OutputFile::check(&path).unwrap().save(Picture { pixels: pixels.into(), profile: None });
        assert!(matches!(saved, Err(Failure::Input(_))));
        assert_eq!(std::fs::read(&path).unwrap(), b"precious");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_picture_past_the_limit_is_refused_from_its_header() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.ppm");
    for header in ["P6 40000 1 255\n", "P6 32768 32768 65535\n", "P5 32768 32768 65535\n"] {
        std::fs::write(&path, header).unwrap();
        assert!(matches!(Picture::read(&path), Err(Failure::Input(message)) if message.contains("over 32768")));
    }
}
