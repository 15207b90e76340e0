//! The viewer's drawing and its files.

use std::path::Path;

use cuglass::viewer::{Camera, Event, Style, Viewer, ViewerOptions};
use cuglass::{Colormap, ErrorKind, Format, ImageDesc, ValueRange};
use image::RgbImage;
use support::device::Validation;
use support::{random_bytes, refused};

use crate::bridge;

const FACING: Camera =
    Camera { target: [0.0; 3], distance: 4.0, yaw: 0.0, pitch: 0.0, field_of_view: std::f32::consts::FRAC_PI_2 };

fn open(out: &Path, size: (u32, u32), frames: u64) -> (Validation, cuglass::Result<Viewer>) {
    let (validation, gpu) = bridge();
    (
        validation,
        Viewer::with_bridge(
            gpu,
            ViewerOptions { size, out: Some(out.into()), frames: Some(frames), ..Default::default() },
        ),
    )
}

/// The picture that a viewer saves after one frame.
fn picture(size: (u32, u32), show: impl FnOnce(&mut Viewer) -> cuglass::Result<()>) -> RgbImage {
    let folder = tempfile::tempdir().unwrap();
    let (_validation, viewer) = open(&folder.path().join("a.png"), size, 1);
    let mut viewer = viewer.unwrap();
    viewer.set_camera(FACING);
    viewer.next_frame().unwrap().unwrap();
    show(&mut viewer).unwrap();
    assert!(viewer.next_frame().unwrap().is_none());
    image::open(folder.path().join("a.png")).unwrap().into_rgb8()
}

fn filled<T: cuglass::bytemuck::Pod>(viewer: &mut Viewer, desc: ImageDesc, texels: &[T]) -> cuglass::vulkan::Image {
    let mut image = viewer.gpu().image(desc).unwrap();
    viewer.gpu().write_image(&mut image, texels).unwrap();
    image
}

#[test]
fn an_image_of_the_same_size_keeps_its_bytes() {
    let rgb = random_bytes(1, 37 * 21 * 3);
    for format in [Format::Rgba8Unorm, Format::Rgba8Srgb] {
        let rgba: Vec<_> = rgb.chunks(3).map(|c| [c[0], c[1], c[2], 255]).collect();
        let shown = picture((37, 21), |viewer| {
            let image = filled(viewer, ImageDesc::new(format, 37, 21), &rgba);
            viewer.show(&image)
        });
        // Lavapipe's sRGB decoding is approximate.
        assert!(
            shown.as_raw().iter().zip(&rgb).all(|(a, b)| a.abs_diff(*b) <= u8::from(format == Format::Rgba8Srgb)),
            "{format:?}"
        );
    }
}

#[test]
fn a_large_image_is_averaged_and_a_float_one_encoded() {
    let shown = picture((4, 4), |viewer| {
        let stripes = filled(viewer, ImageDesc::new(Format::R32Float, 16, 16), &[[0f32, 0.0, 0.0, 1.0]; 64]);
        viewer.show(&stripes)
    });
    assert!(shown.pixels().all(|pixel| pixel.0 == [137; 3]), "{shown:?}");
}

#[test]
fn a_field_has_its_colours_its_nan_and_its_bar() {
    let field = |style: Style| {
        picture((400, 200), |viewer| {
            let image = filled(
                viewer,
                ImageDesc::new(Format::R32Float, 4, 2),
                &[-2.0, 0.0, 8.0, 8.0, f32::NAN, f32::INFINITY, 8.0, 8.0],
            );
            viewer.show_field(&image, &style)
        })
    };
    let auto = field(Style { colormap: Colormap::Magma, ..Default::default() });
    let colour = |index| Colormap::Magma.color(index);
    let spots = [(50, 50), (150, 50), (250, 50), (50, 150), (150, 150)];
    assert_eq!(spots.map(|at| auto[at].0), [colour(0), colour(51), colour(255), [255, 0, 255], colour(255)]);
    assert!(
        (126..=129).any(|index| auto[(384, 100)].0[0].abs_diff(colour(index)[0]) <= 2),
        "the middle of the bar is {:?}",
        auto[(384, 100)]
    );
    let fixed = field(Style {
        range: ValueRange::Fixed(1.0, -4.0),
        colormap: Colormap::Grey,
        color_bar: false,
        ..Default::default()
    });
    assert_eq!([(50, 50), (150, 50), (384, 100)].map(|at| fixed[at].0[0]), [153, 51, 0]);
}

#[test]
fn points_land_where_the_camera_puts_them() {
    let shown = picture((200, 100), |viewer| {
        let points = viewer.gpu().buffer_from(&[
            [2f32, 2.0, 0.0, 1.0],
            [-1.0, 0.0, 2.0, 0.0],
            [0.0, 0.0, 9.0, 1.0],
            [f32::NAN, 0.0, 0.0, 0.5],
        ])?;
        viewer.show_points(&points, &Style { colormap: Colormap::RedBlue, color_bar: false, ..Default::default() })
    });
    let lit: Vec<_> = shown
        .enumerate_pixels()
        .filter(|(.., pixel)| pixel.0.iter().any(|&channel| channel > 60))
        .map(|(x, y, _)| (x, y))
        .collect();
    assert_eq!(lit, [(124, 24), (125, 24), (124, 25), (125, 25), (74, 49), (75, 49), (74, 50), (75, 50)]);
    assert!(shown[(125, 25)][2] > shown[(125, 25)][0] && shown[(75, 50)][0] > shown[(75, 50)][2]);
}

#[test]
fn a_volume_absorbs_by_beers_law() {
    let shown = picture((65, 65), |viewer| {
        let volume = filled(viewer, ImageDesc::volume(Format::R8Unorm, 4, 4, 4), &[255u8; 64]);
        viewer.show_volume(
            &volume,
            &Style {
                range: ValueRange::Natural,
                colormap: Colormap::Grey,
                color_bar: false,
                strength: 0.25,
                ..Default::default()
            },
        )
    });
    // Through two units at a density of 0.25, white light is 1 − exp(−0.5) = 0.393, which sRGB writes as 168.
    assert!(shown[(32, 32)][0].abs_diff(168) <= 1 && shown[(2, 2)][0] < 10, "{:?}", shown[(32, 32)]);
}

fn count_up(out: &Path, size: (u32, u32)) -> cuglass::Result<()> {
    let (_validation, viewer) = open(out, size, 5);
    let mut viewer = viewer?;
    while let Some(tick) = viewer.next_frame()? {
        assert!((tick.time - tick.index as f32 / 60.0).abs() < 1e-6);
        let image = filled(&mut viewer, ImageDesc::rgba8(1, 1), &[200, 40 * tick.index as u8, 30, 255]);
        viewer.handle(Event::Resized(9, 9));
        viewer.show(&image)?;
    }
    Ok(())
}

#[test]
fn numbered_pictures_hold_each_frame() {
    let folder = tempfile::tempdir().unwrap();
    count_up(&folder.path().join("f-%03d.png"), (8, 8)).unwrap();
    for index in 0..5 {
        let frame = image::open(folder.path().join(format!("f-00{index}.png"))).unwrap().into_rgb8();
        assert_eq!((frame.dimensions(), frame[(4, 4)].0), ((8, 8), [200, 40 * index, 30]));
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 5);
}

#[test]
fn a_last_numbered_picture_that_cannot_be_written_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("4.png")).unwrap();
    refused(count_up(&folder.path().join("%d.png"), (8, 8)), ErrorKind::Output, "4.png");
    assert!(folder.path().join("3.png").is_file());
}

#[test]
#[ignore = "needs ffmpeg, which scripts/test installs"]
fn a_video_of_odd_size_and_name_holds_each_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("-a b $(c);'d.mp4");
    count_up(&path, (33, 33)).unwrap();
    let decoded = std::process::Command::new("ffmpeg")
        .arg("-i")
        .arg(&path)
        .args("-f rawvideo -pix_fmt rgb24 -".split(' '))
        .output()
        .unwrap()
        .stdout;
    assert_eq!((decoded.len(), std::fs::read_dir(folder.path()).unwrap().count()), (5 * 34 * 34 * 3, 1));
    for (index, frame) in (0..).zip(decoded.chunks(34 * 34 * 3)) {
        let centre = &frame[(16 * 34 + 16) * 3..][..3];
        assert!(centre.iter().zip([200, 40 * index, 30]).all(|(a, b)| a.abs_diff(b) < 8), "{centre:?}");
    }
}

#[test]
fn mistakes_are_refused_and_an_old_file_outlives_a_run_with_no_frames() {
    let folder = tempfile::tempdir().unwrap();
    refused(count_up(&folder.path().join("a.txt"), (8, 8)), ErrorKind::Output, "must end in .png");
    refused(count_up(&folder.path().join("absent/a.png"), (8, 8)), ErrorKind::Output, "absent");
    refused(count_up(&folder.path().join("a.png"), (0, 8)), ErrorKind::InvalidSize, "no texels");
    let path = folder.path().join("a.png");
    std::fs::write(&path, "precious").unwrap();
    let (_validation, viewer) = open(&path, (8, 8), 1);
    let (_other_validation, mut other) = bridge();
    let mut viewer = viewer.unwrap();
    let [integers, volume, field] =
        [ImageDesc::new(Format::R8Uint, 1, 1), ImageDesc::volume(Format::R8Unorm, 1, 1, 1), ImageDesc::rgba8(1, 1)]
            .map(|desc| viewer.gpu().image(desc).unwrap());
    let pairs = viewer.gpu().buffer::<[f32; 2]>(1).unwrap();
    refused(viewer.show(&integers), ErrorKind::UnsupportedFormat, "R8Uint");
    refused(viewer.show(&volume), ErrorKind::UnsupportedFormat, "show_volume");
    refused(viewer.show(&other.image(ImageDesc::rgba8(1, 1)).unwrap()), ErrorKind::ForeignResource, "image");
    refused(viewer.show_points(&pairs, &Style::default()), ErrorKind::UnsupportedFormat, "8 bytes");
    refused(
        viewer.show_field(&field, &Style { range: ValueRange::Fixed(0.0, f64::NAN), ..Default::default() }),
        ErrorKind::InvalidValue,
        "NaN",
    );
    drop(viewer);
    assert_eq!(std::fs::read(path).unwrap(), b"precious");
}

#[test]
fn a_viewer_whose_bridge_was_replaced_refuses_to_draw() {
    let folder = tempfile::tempdir().unwrap();
    let (_validation, viewer) = open(&folder.path().join("a.png"), (8, 8), 9);
    let (_other_validation, other) = bridge();
    let mut viewer = viewer.unwrap();
    let own_image = filled(&mut viewer, ImageDesc::rgba8(1, 1), &[1u8, 2, 3, 255]);
    viewer.show(&own_image).unwrap();
    let own = std::mem::replace(viewer.gpu(), other);
    let other_image = viewer.gpu().image(ImageDesc::rgba8(1, 1)).unwrap();
    refused(viewer.show(&other_image), ErrorKind::ForeignResource, "has been replaced");
    *viewer.gpu() = own;
    viewer.show(&own_image).unwrap();
}

#[test]
fn a_panic_leaves_the_last_frame_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.png");
    let (_validation, viewer) = open(&path, (1, 1), 9);
    let simulate = std::panic::AssertUnwindSafe(|| {
        let mut viewer = viewer.unwrap();
        let image = filled(&mut viewer, ImageDesc::rgba8(1, 1), &[1u8, 2, 3, 255]);
        viewer.show(&image).unwrap();
        std::panic::resume_unwind(Box::new(()))
    });
    assert!(std::panic::catch_unwind::<_, ()>(simulate).is_err());
    assert_eq!(image::open(path).unwrap().into_rgb8().into_raw(), [1, 2, 3]);
}

/// The test runs itself again as the process that is ended.
#[test]
#[cfg(unix)]
fn sigterm_leaves_the_last_frame_saved() {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Signal, getpid, kill_process};

    if let Some(path) = std::env::var_os("CUGLASS_TEST_ENDED") {
        let (_validation, viewer) = open(path.as_ref(), (1, 1), 100_000);
        let mut viewer = viewer.unwrap();
        let image = filled(&mut viewer, ImageDesc::rgba8(1, 1), &[1u8, 2, 3, 255]);
        while let Some(tick) = viewer.next_frame().unwrap() {
            viewer.show(&image).unwrap();
            if tick.index == 3 {
                kill_process(getpid(), Signal::TERM).unwrap();
            }
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.png");
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let ended = again.arg("sigterm_leaves").env("CUGLASS_TEST_ENDED", &path).output().unwrap();
    assert_eq!(ended.status.signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(image::open(path).unwrap().into_rgb8().into_raw(), [1, 2, 3]);
}

#[test]
fn turns_that_show_nothing_do_not_use_up_the_frames() {
    let folder = tempfile::tempdir().unwrap();
    let (_validation, viewer) = open(&folder.path().join("a.png"), (1, 1), 2);
    let mut viewer = viewer.unwrap();
    let mut turns = 0;
    while viewer.next_frame().unwrap().is_some() {
        turns += 1;
        if turns > 5 {
            let image = filled(&mut viewer, ImageDesc::rgba8(1, 1), &[turns, 0u8, 0, 255]);
            viewer.show(&image).unwrap();
        }
    }
    assert_eq!(image::open(folder.path().join("a.png")).unwrap().into_rgb8().into_raw(), [7, 0, 0]);
}
