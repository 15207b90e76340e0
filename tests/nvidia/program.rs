//! The `cuglass` program.

use image::{DynamicImage, ImageBuffer, Rgb, RgbImage, Rgba};
use support::program::{command, run};
use support::{random_bytes, same};

const COPY: &str = "#include <cuglass.cuh>
__global__ void copy(cuglass::Surface out, cuglass::Texture in, float time) {
    out.store(cuglass::pixel(), in.load(cuglass::pixel()));
}";

fn simulate(route: &str) -> RgbImage {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), &format!("demo reaction --size 203x117 --frames 40 --route {route}"), &[])
        .expect(0, &[&format!("route:  {route}"), "a frame"]);
    let picture = image::open(folder.path().join("cuglass.png")).unwrap().into_rgb8();
    let bright = picture.pixels().filter(|pixel| pixel.0.iter().any(|&v| v > 150)).count();
    assert!(picture.dimensions() == (203, 117) && (500..20_000).contains(&bright), "{bright} bright pixels");
    picture
}

fn pictures_pass_through_unchanged(route: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("copy.cu"), COPY).unwrap();
    let width = 4099;
    let height = 7;
    let pictures: [(DynamicImage, &str); 4] = [
        (RgbImage::from_fn(2, 4677, |x, y| Rgb([((x + y) % 2 * 255) as u8; 3])).into(), "png"),
        (image::RgbaImage::from_raw(width, height, random_bytes(1, 4099 * 7 * 4)).unwrap().into(), "png"),
        (
            ImageBuffer::from_fn(width, height, |x, y| Rgba([(x * 16 + y) as u16, 1, 65534, (x * 7) as u16])).into(),
            "png",
        ),
        (ImageBuffer::from_fn(width, height, |x, y| Rgb([x as f32, 0.25, y as f32 * 1e4])).into(), "exr"),
    ];
    for (picture, kind) in pictures {
        picture.save(folder.path().join(format!("in.{kind}"))).unwrap();
        run(folder.path(), &format!("run copy.cu --input in.{kind} --out out.{kind} --route {route}"), &[])
            .expect(0, &[route]);
        same(
            image::open(folder.path().join(format!("out.{kind}"))).unwrap().as_bytes(),
            picture.as_bytes(),
            picture.color(),
        );
    }
}

gpu_tests! {
    fn the_simulation_is_the_same_on_every_route() {
        assert!(["lent", "staged"].map(simulate) == [simulate("recorded"), simulate("recorded")]);
    }

    fn every_demo_saves_a_picture() {
        let folder = tempfile::tempdir().unwrap();
        for (demo, route) in [
            ("", "recorded"),
            ("demo nbody", "recorded"),
            ("demo postprocess", "recorded"),
            ("demo volume", "recorded"),
            ("demo ocean", "lent"),
        ] {
            run(folder.path(), &format!("{demo} --size 161x91 --frames 30"), &[])
                .expect(0, &[&format!("route:  {route}"), "saved:  cuglass.png"]);
            let picture = image::open(folder.path().join("cuglass.png")).unwrap().into_rgb8();
            let colours: std::collections::HashSet<_> = picture.pixels().collect();
            assert!(picture.dimensions() == (161, 91) && colours.len() > 200, "{demo}: {} colours", colours.len());
        }
    }

    fn run_keeps_pictures_when_lent() {
        pictures_pass_through_unchanged("lent");
    }

    fn run_keeps_pictures_when_recorded() {
        pictures_pass_through_unchanged("recorded");
    }

    fn run_passes_time_and_size_and_finds_includes() {
        let folder = tempfile::tempdir().unwrap();
        let source = "#include <cuglass.cuh>\r\n#include \"scale.h\"\r\n// caf\u{e9}\r\n__global__ void other() {}\r\n\
            __global__ void clock_face(cuglass::Surface out, cuglass::Texture in, float time) {\r\n\
            out.store(cuglass::pixel(), make_float4(time, out.width, out.height * SCALE, 1)); }";
        let utf16: Vec<u8> = [0xfeff].into_iter().chain(source.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        std::fs::create_dir(folder.path().join("src")).unwrap();
        std::fs::write(folder.path().join("src/k.cu"), utf16).unwrap();
        std::fs::write(folder.path().join("src/scale.h"), "#define SCALE 2\n").unwrap();
        run(folder.path(), "run src/k.cu", &[]).expect(2, &["--entry", "clock_face"]);
        run(folder.path(), "run src/k.cu --entry clock_face --size 5x3 --time 1.5 --frames 61 --out out.exr", &[])
            .expect(0, &["recorded"]);
        assert_eq!(image::open(folder.path().join("out.exr")).unwrap().into_rgb32f()[(4, 2)], Rgb([2.5, 5.0, 6.0]));
    }

    fn a_failed_run_keeps_the_old_output() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("out.png"), "precious").unwrap();
        for (source, env, code, words) in [
            ("\n\nbroken", None, 2, "k.cu(3)"),
            ("__global__ void k(int a) {}", None, 2, "takes 1 arguments"),
            (COPY, Some(("CUGLASS_NVRTC", "absent.so")), 3, "NVRTC"),
        ] {
            std::fs::write(folder.path().join("k.cu"), source).unwrap();
            run(folder.path(), "run k.cu", env.as_slice()).expect(code, &[words]);
            assert_eq!(std::fs::read(folder.path().join("out.png")).unwrap(), b"precious");
        }
    }

    #[cfg(unix)]
    fn ctrl_c_leaves_every_frame_so_far() {
        use std::os::unix::process::{CommandExt, ExitStatusExt};
        let folder = tempfile::tempdir().unwrap();
        let mut program = command();
        program.current_dir(&folder).args("demo reaction --size 64x64 --frames 100000 --out %06d.png".split(' '));
        // A shell starts its background jobs with SIGINT ignored, and their children inherit that.
        let heed_ctrl_c = || {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` may be called between a fork and an exec.
        let mut running = unsafe { program.pre_exec(heed_ctrl_c) }.spawn().unwrap();
        support::display::eventually("frames are written", || folder.path().join("000020.png").exists());
        rustix::process::kill_process(rustix::process::Pid::from_child(&running), rustix::process::Signal::INT)
            .unwrap();
        assert_eq!(running.wait().unwrap().signal(), Some(2));
        for index in 0..std::fs::read_dir(&folder).unwrap().count() {
            assert_eq!(image::open(folder.path().join(format!("{index:06}.png"))).unwrap().width(), 64);
        }
    }

    fn a_limit_on_address_space_is_named() {
        let limited = "ulimit -v 1500000; exec \"$0\" --frames 1";
        let folder = tempfile::tempdir().unwrap();
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-c", limited]).arg(command().get_program()).current_dir(&folder).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(text.contains("ulimit -v") && !text.contains("no GPU"), "{text}");
    }

    fn doctor_finds_every_route_working() {
        let folder = tempfile::tempdir().unwrap();
        run(folder.path(), "doctor", &[])
            .expect(0, &["is Vulkan's", "recorded  works", "lent      works", "staged    works"]);
    }
}
