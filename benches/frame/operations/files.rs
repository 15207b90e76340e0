//! A frame of the viewer's files, beside their encoders alone on texels that the host already has.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use cuglass::ImageDesc;
use cuglass::viewer::{Viewer, ViewerOptions};

use super::{compare, microseconds};
use crate::Args;
use crate::routes::Setup;

/// Smooth colours with a little noise.
fn picture((width, height): (u32, u32)) -> Vec<[u8; 4]> {
    let mut rng = fastrand::Rng::with_seed(1);
    let texel = |i| [(i % width * 250 / width) as u8 + rng.u8(..4), (i / width * 255 / height) as u8, 128, 255];
    (0..width * height).map(texel).collect()
}

/// Microseconds a frame, from the second to the complete file.
fn through_viewer(setup: &Setup, out: &Path, size: (u32, u32), texels: &[[u8; 4]], frames: u64) -> f64 {
    let options = ViewerOptions { size, out: Some(out.into()), frames: Some(frames + 1), ..Default::default() };
    let mut viewer = Viewer::with_bridge(setup.attach(None), options).unwrap();
    let mut image = viewer.gpu().image(ImageDesc::rgba8(size.0, size.1)).unwrap();
    viewer.gpu().write_image(&mut image, texels).unwrap();
    let mut frame = || viewer.next_frame().unwrap().map(|_| viewer.show(&image).unwrap()).is_some();
    frame();
    microseconds(|| while frame() {}) / frames as f64
}

/// The same for ffmpeg, with the viewer's settings.
fn through_ffmpeg(out: &Path, (width, height): (u32, u32), texels: &[[u8; 4]], frames: u64) -> f64 {
    let settings = format!(
        "-y -loglevel error -f rawvideo -pix_fmt rgb0 -r 60 -s {width}x{height} -i - \
         -vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p"
    );
    let mut ffmpeg = Command::new("ffmpeg").args(settings.split(' ')).arg(out).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = ffmpeg.stdin.take().unwrap();
    input.write_all(texels.as_flattened()).unwrap();
    let all = microseconds(move || {
        (0..frames).for_each(|_| input.write_all(texels.as_flattened()).unwrap());
        drop(input);
        assert!(ffmpeg.wait().unwrap().success());
    });
    all / frames as f64
}

pub fn run(setup: &Setup, args: &Args, size: (u32, u32)) {
    let folder = tempfile::tempdir().unwrap();
    let texels = picture(size);
    let png = folder.path().join("%d.png");
    let video = folder.path().join("a.mp4");
    let rgb: Vec<u8> = texels.iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect();
    let encode = || microseconds(|| image::save_buffer(&png, &rgb, size.0, size.1, image::ColorType::Rgb8).unwrap());
    compare(args, "ops/png", size, || through_viewer(setup, &png, size, &texels, 8), encode);
    if Command::new("ffmpeg").arg("-version").output().is_ok() {
        let ours = || through_viewer(setup, &video, size, &texels, 20);
        compare(args, "ops/video", size, ours, || through_ffmpeg(&video, size, &texels, 20));
    } else if args.wants("ops/video") {
        eprintln!("ops/video cannot run without ffmpeg");
    }
}
